package probe;

import jakarta.ejb.EJB;
import jakarta.json.bind.JsonbBuilder;
import jakarta.servlet.ServletException;
import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.LockSupport;

/** POST /probe/NAME runs one experiment and answers with what it saw. It expects nothing. */
@WebServlet("/*")
public class Probe extends HttpServlet {
    /** More calls than any default pool runs at once. */
    static final int CROWD = 100;

    @EJB Jobs jobs;
    @EJB Single single;
    @EJB Caller caller;

    @Override
    protected void doPost(HttpServletRequest request, HttpServletResponse response) throws ServletException {
        try {
            jobs.createTable();
            Object seen = switch (request.getPathInfo().substring(1)) {
                case "version" -> Map.of(
                        "server", getServletContext().getServerInfo(),
                        "java", System.getProperty("java.version"),
                        "system", System.getProperty("os.name"),
                        "cores", Runtime.getRuntime().availableProcessors());
                case "pool" -> pool();
                case "admission" -> admission();
                case "cancel_queued" -> cancelQueued();
                case "cancel_running" -> cancelRunning();
                case "exceptions" -> exceptions();
                case "self_call" -> Map.of("this", jobs.callSelf(false), "business_object", jobs.callSelf(true));
                case "singleton" -> singleton();
                case "rollback" -> rollback();
                case "threads" -> threads();
                case "timeline" -> timeline(JsonbBuilder.create().fromJson(request.getReader(), long[][].class));
                default -> throw new IllegalArgumentException(request.getPathInfo());
            };
            response.getWriter().write(JsonbBuilder.create().toJson(seen));
        } catch (Exception error) {
            throw new ServletException(error);
        }
    }

    /** What an action gives, or else the chain of what it throws, outermost first. */
    static Object attempt(Callable<Object> action) {
        try {
            return action.call();
        } catch (Exception error) {
            List<String> chain = new ArrayList<>();
            for (Throwable link = error; link != null; link = link.getCause()) {
                chain.add(link.getClass().getSimpleName());
            }
            return chain;
        }
    }

    List<Future<?>> crowd(Gate gate, int calls) {
        List<Future<?>> futures = new ArrayList<>();
        for (int job = 0; job < calls; job++) {
            futures.add(jobs.hold(gate, job));
        }
        return futures;
    }

    static List<Object> drain(Gate gate, List<Future<?>> futures) {
        gate.open();
        return futures.stream().map(future -> attempt(future::get)).toList();
    }

    /** Makes 10,000 calls while none can end. A refusal would throw, and a blocked caller would hang. */
    Object pool() throws Exception {
        Gate gate = new Gate();
        List<Future<?>> futures = crowd(gate, 10_000);
        int width = gate.settled();
        for (int job = width; job < CROWD; job++) {
            gate.letOneGo();
            gate.awaitStarted(job + 1);
        }
        List<Integer> order = List.copyOf(gate.started.subList(width, CROWD));
        long completed = drain(gate, futures).stream().filter(Map.class::isInstance).count();
        return Map.of(
                "width", width, "accepted", futures.size(), "completed", completed,
                "excess_starts_in_order", order.equals(order.stream().sorted().toList()));
    }

    /** What becomes of each of eight calls, made one by one while none can end. */
    Object admission() throws Exception {
        Gate gate = new Gate();
        List<Future<?>> futures = new ArrayList<>();
        List<Object> fates = new ArrayList<>();
        for (int call = 0; call < 8; call++) {
            int job = call;
            fates.add(attempt(() -> {
                futures.add(jobs.hold(gate, job));
                gate.settled();
                return gate.started.contains(job) ? "runs" : "waits";
            }));
        }
        drain(gate, futures);
        return fates;
    }

    Object cancelQueued() throws Exception {
        Gate gate = new Gate();
        List<Future<?>> futures = crowd(gate, CROWD);
        Map<String, Object> seen = new TreeMap<>();
        Future<?> future = jobs.hold(gate, CROWD);
        seen.put("cancel", future.cancel(true));
        seen.put("is_cancelled", future.isCancelled());
        seen.put("is_done", future.isDone());
        seen.put("second_cancel", future.cancel(true));
        drain(gate, futures);
        seen.put("get", attempt(future::get));
        gate.settled();
        seen.put("ran", gate.started.contains(CROWD));
        return seen;
    }

    Object cancelRunning() throws Exception {
        Map<String, Object> all = new TreeMap<>();
        for (String flags : List.of("true", "false", "true,false", "false,true")) {
            Gate gate = new Gate();
            Future<?> future = jobs.hold(gate, 0);
            gate.awaitStarted(1);
            Map<String, Object> seen = new TreeMap<>();
            seen.put("timed_get", attempt(() -> future.get(50, TimeUnit.MILLISECONDS)));
            seen.put("cancel", Arrays.stream(flags.split(",")).map(Boolean::valueOf).map(future::cancel).toList());
            seen.put("is_cancelled", future.isCancelled());
            seen.put("is_done", future.isDone());
            gate.open();
            seen.put("get", attempt(future::get));
            all.put(flags, seen);
        }
        Future<?> ended = jobs.thread();
        ended.get();
        all.put("ended", Map.of(
                "cancel", ended.cancel(true), "is_cancelled", ended.isCancelled(), "is_done", ended.isDone()));
        return all;
    }

    Object exceptions() throws Exception {
        Map<String, Object> seen = new TreeMap<>();
        for (String kind : List.of("application", "system", "error")) {
            Object chain = attempt(jobs.writeThenThrow(kind)::get);
            seen.put(kind, Map.of("chain", chain, "write_kept", jobs.isStored(kind)));
        }
        Gate gate = new Gate();
        gate.open();
        seen.put("fire_and_forget", attempt(() -> {
            jobs.throwUnheard(gate);
            gate.awaitStarted(1);
            return "silent";
        }));
        seen.put("was_cancel_called_in_synchronous_call", jobs.askCancelSynchronously());
        return seen;
    }

    Object singleton() throws Exception {
        Map<String, Object> seen = new TreeMap<>();
        Gate writers = new Gate(), readers = new Gate(), others = new Gate(), slow = new Gate();
        List<Future<?>> futures = new ArrayList<>();
        for (int job = 0; job < 4; job++) {
            futures.add(single.hold(writers, job));
        }
        seen.put("of_four_calls_run_at_once", writers.settled());
        List<Future<?>> crowd = crowd(others, CROWD);
        seen.put("workers_left_for_others", others.settled());
        seen.put("results", drain(writers, futures));
        drain(others, crowd);

        futures.clear();
        for (int job = 0; job < 4; job++) {
            futures.add(single.holdReading(readers, job));
        }
        seen.put("of_four_readers_run_at_once", readers.settled());
        drain(readers, futures);

        Future<?> first = single.hold(slow, 0);
        slow.awaitStarted(1);
        long called = System.nanoTime();
        Future<?> second = single.hold(slow, 1);
        seen.put("waiting_20_s_for_the_lock", attempt(() -> second.get(20, TimeUnit.SECONDS)));
        seen.put("waited_s", Math.round((System.nanoTime() - called) / 1e9));
        drain(slow, List.of(first, second));
        return seen;
    }

    /** The job starts while its caller's transaction is open, and writes after that has rolled back. */
    Object rollback() throws Exception {
        Gate gate = new Gate();
        Object result = drain(gate, List.of(caller.callAndRollBack(gate))).get(0);
        return Map.of("get", result, "callers_write_kept", jobs.isStored("caller"), "jobs_write_kept", jobs.isStored("job"));
    }

    Object threads() throws Exception {
        Map<String, Object> seen = new TreeMap<>();
        for (String who : List.of("own_thread", "started_thread")) {
            Map<String, Object> met = caller.tryAndRollBack(who);
            met.put("captured_write_kept", jobs.isStored(who + " captured"));
            met.put("called_beans_write_kept", jobs.isStored(who + " called"));
            seen.put(who, met);
        }
        return seen;
    }

    /** Takes [when to call, job length] pairs, and gives [submitted, started, finished]; all in ms. */
    Object timeline(long[][] plan) throws Exception {
        List<Future<long[]>> futures = new ArrayList<>();
        long[] submitted = new long[plan.length];
        long zero = System.nanoTime();
        for (int job = 0; job < plan.length; job++) {
            long due = zero + plan[job][0] * 1_000_000;
            while ((submitted[job] = System.nanoTime()) < due) {
                LockSupport.parkNanos(due - submitted[job]);
            }
            futures.add(jobs.work(plan[job][1]));
        }
        List<double[]> rows = new ArrayList<>();
        for (int job = 0; job < plan.length; job++) {
            long[] ran = futures.get(job).get();
            rows.add(new double[] {(submitted[job] - zero) / 1e6, (ran[0] - zero) / 1e6, (ran[1] - zero) / 1e6});
        }
        return rows;
    }
}
