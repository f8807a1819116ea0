package probe;

import jakarta.annotation.Resource;
import jakarta.ejb.*;
import jakarta.transaction.TransactionSynchronizationRegistry;
import java.util.*;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import javax.naming.InitialContext;
import javax.sql.DataSource;

/** A bean that hands work on, the right way and the wrong way, and then rolls its transaction back. */
@Stateless
public class Caller {
    @Resource SessionContext context;
    @Resource(name = "jdbc/notes", lookup = "java:comp/DefaultDataSource") DataSource database;
    @Resource TransactionSynchronizationRegistry transactions;
    @EJB Jobs jobs;

    public Future<String> callAndRollBack(Gate gate) throws InterruptedException {
        Jobs.insert(database, "caller");
        Future<String> future = jobs.writeLater(gate, "job");
        gate.awaitStarted(1);
        context.setRollbackOnly();
        return future;
    }

    /** Tries the same things on the bean's own thread, as a control, or on a thread that it starts. */
    public Map<String, Object> tryAndRollBack(String who) throws InterruptedException {
        Map<String, Object> met = new TreeMap<>();
        Runnable tries = () -> {
            met.put("look_up_own_name", works(() -> new InitialContext().lookup("java:comp/env/jdbc/notes")));
            met.put("look_up_through_context", works(() -> context.lookup("jdbc/notes")));
            met.put("look_up_global_name", works(() -> new InitialContext().lookup("java:global/probe/Jobs")));
            met.put("in_callers_transaction", Probe.attempt(() -> transactions.getTransactionKey() != null));
            met.put("ask_rollback_only", works(context::getRollbackOnly));
            met.put("captured_data_source", works(() -> {
                Jobs.insert(database, who + " captured");
                return null;
            }));
            met.put("call_bean", works(() -> {
                jobs.write(who + " called");
                return null;
            }));
        };
        if (who.equals("own_thread")) {
            tries.run();
        } else {
            Thread thread = new Thread(tries);
            thread.start();
            thread.join();
        }
        context.setRollbackOnly();
        return met;
    }

    private static Object works(Callable<Object> action) {
        return Probe.attempt(() -> {
            action.call();
            return "works";
        });
    }
}
