package probe;

import jakarta.ejb.*;
import java.util.concurrent.Future;

/** A singleton with asynchronous methods, under the default lock and under a read lock. */
@Singleton
@Asynchronous
public class Single {
    public Future<String> hold(Gate gate, int job) {
        gate.pass(job);
        return new AsyncResult<>("done");
    }

    @Lock(LockType.READ)
    public Future<String> holdReading(Gate gate, int job) {
        return hold(gate, job);
    }
}
