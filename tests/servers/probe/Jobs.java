package probe;

import jakarta.annotation.Resource;
import jakarta.ejb.*;
import java.io.IOException;
import java.sql.*;
import java.util.*;
import java.util.concurrent.Future;
import javax.sql.DataSource;

/** The asynchronous bean under observation. */
@Stateless
public class Jobs {
    @Resource SessionContext context;
    @Resource DataSource database;

    @Asynchronous
    public Future<Map<String, Boolean>> hold(Gate gate, int job) {
        gate.pass(job);
        return new AsyncResult<>(Map.of(
                "was_cancel_called", context.wasCancelCalled(), "interrupted", Thread.interrupted()));
    }

    @Asynchronous
    public Future<long[]> work(long millis) throws InterruptedException {
        long started = System.nanoTime();
        Thread.sleep(millis);
        return new AsyncResult<>(new long[] {started, System.nanoTime()});
    }

    @Asynchronous
    public Future<String> writeThenThrow(String kind) throws IOException {
        insert(database, kind);
        switch (kind) {
            case "application" -> throw new IOException(kind);
            case "system" -> throw new ArithmeticException(kind);
            default -> throw new AssertionError(kind);
        }
    }

    @Asynchronous
    public void throwUnheard(Gate gate) {
        gate.pass(0);
        throw new ArithmeticException("unheard");
    }

    @Asynchronous
    public Future<Thread> thread() {
        return new AsyncResult<>(Thread.currentThread());
    }

    public Map<String, Object> callSelf(boolean throughContainer) throws Exception {
        Future<Thread> future = (throughContainer ? context.getBusinessObject(Jobs.class) : this).thread();
        return Map.of(
                "same_thread", future.get() == Thread.currentThread(),
                "raw_async_result", future instanceof AsyncResult);
    }

    public Object askCancelSynchronously() {
        return Probe.attempt(context::wasCancelCalled);
    }

    @Asynchronous
    public Future<String> writeLater(Gate gate, String row) {
        gate.pass(0);
        insert(database, row);
        return new AsyncResult<>(row);
    }

    public void write(String row) {
        insert(database, row);
    }

    public void createTable() throws SQLException {
        try (Connection connection = database.getConnection()) {
            connection.createStatement().execute("create table if not exists notes (note varchar(99))");
        }
    }

    public boolean isStored(String row) throws SQLException {
        try (Connection connection = database.getConnection();
                PreparedStatement query = connection.prepareStatement("select 1 from notes where note = ?")) {
            query.setString(1, row);
            return query.executeQuery().next();
        }
    }

    static void insert(DataSource source, String row) {
        try (Connection connection = source.getConnection();
                PreparedStatement insert = connection.prepareStatement("insert into notes values (?)")) {
            insert.setString(1, row);
            insert.execute();
        } catch (SQLException error) {
            throw new IllegalStateException(error);
        }
    }
}
