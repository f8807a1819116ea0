package probe;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;

/** Holds jobs until they are let go, and notes who came. A local call shares it with its caller. */
public class Gate {
    final List<Integer> started = new CopyOnWriteArrayList<>();
    final AtomicInteger inside = new AtomicInteger();
    private final Semaphore permits = new Semaphore(0, true);

    void pass(int job) {
        started.add(job);
        inside.incrementAndGet();
        permits.acquireUninterruptibly();
        inside.decrementAndGet();
    }

    void letOneGo() {
        permits.release();
    }

    void open() {
        permits.release(1_000_000);
    }

    /** How many jobs are held, once no new one has come for a second. */
    int settled() throws InterruptedException {
        for (int seen = -1; seen != started.size(); Thread.sleep(1000)) {
            seen = started.size();
        }
        return inside.get();
    }

    void awaitStarted(int count) throws InterruptedException {
        while (started.size() < count) {
            Thread.sleep(1);
        }
    }
}
