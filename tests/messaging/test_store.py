"""The store by itself: locking, shared commits, and files that cannot be used."""

import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reference_impl.store import OwnLockError, Session, StaleReadError, Step, Store, StoreError


def run(store, sql, *parameters):
    with Session(store) as session:
        return session.execute(sql, parameters)


@contextmanager
def accounts(path=None):
    with closing(Store(path)) as store:
        run(store, "create table accounts (name primary key, balance)")
        run(store, "insert into accounts values ('a', 0), ('b', 0)")
        yield store


@pytest.fixture
def bank():
    with accounts() as store:
        yield store


class Open(Step):
    def __init__(self, *names):
        self.names = names

    def apply(self, connection):
        for name in self.names:
            connection.execute("insert into accounts values (?, 0)", (name,))


def commit_step(store, step):
    with Session(store) as session:
        session.defer(step)


def names(store):
    return "".join(name for (name,) in run(store, "select name from accounts order by name"))


def test_a_temporary_store_exists_only_from_first_use_until_closed():
    store = Store()
    Session(store).commit()
    assert "not yet made" in repr(store)
    folder = store.path.parent
    assert folder.exists()
    store.close()
    store.close()
    assert not folder.exists()
    with pytest.raises(StoreError, match="closed"):
        run(store, "select 1")


def test_a_named_store_flushes_every_commit_and_leaves_the_applications_version_alone(store):
    with closing(sqlite3.connect(store)) as db:
        db.executescript("pragma user_version = 7; create table mine (x); insert into mine values (1)")
    with closing(Store(store)) as opened:
        assert opened.writer.connection.execute("pragma synchronous").fetchone() == (2,)  # FULL
        assert run(opened, "pragma user_version") == [(7,)]
        assert run(opened, "select * from mine, beanlab_store") == [(1, 1)]


def test_reads_see_one_snapshot_and_do_not_wait_for_a_writer(bank):
    reader, writer = Session(bank), Session(bank)
    writer.execute("update accounts set balance = 1")
    assert reader.execute("/* first */ select sum(balance) from accounts") == [(0,)]
    writer.commit()
    assert reader.execute("select sum(balance) from accounts") == [(0,)]
    reader.commit()


def test_a_stale_read_fails_at_the_write_and_cannot_be_swallowed(bank):
    session = Session(bank)
    session.execute("select balance from accounts where name = ?", ["a"])
    run(bank, "with one as (select 1) update accounts set balance = 5 where name = 'a'")
    with pytest.raises(StaleReadError, match=r"select balance.*db\.lock\(\)"):
        session.execute("update accounts set balance = 1")
    with pytest.raises(StaleReadError):
        session.commit()
    assert run(bank, "select balance from accounts") == [(5,), (0,)]


def test_a_change_to_other_rows_is_no_conflict(bank):
    with Session(bank) as session:
        session.execute("select balance from accounts where name = :name", {"name": "a"})
        run(bank, "update accounts set balance = 5 where name = 'b'")
        session.execute("update accounts set balance = 1 where name = 'a'")
    assert run(bank, "select balance from accounts") == [(1,), (5,)]


def test_an_answer_that_varies_by_itself_is_no_conflict(bank):
    with Session(bank) as session:
        session.execute("select random() from accounts")
        session.execute("update accounts set balance = 1")
    with Session(bank) as session:
        session.execute("select random()")
        run(bank, "update accounts set balance = 2")
        session.execute("update accounts set balance = balance + 1")
    assert run(bank, "select distinct balance from accounts") == [(3,)]


def test_a_commit_that_breaks_a_foreign_key_fails_alone(bank, eventually):
    run(bank, "create table cards (owner references accounts deferrable initially deferred)")
    with passengers(bank, eventually, Open("d")) as (driver, _):
        driver.execute("insert into cards values ('nobody')")
        with pytest.raises(sqlite3.IntegrityError):
            driver.commit()
    assert names(bank) == "abd"


def test_a_deferred_step_that_rests_on_a_stale_read_fails_too(bank):
    session = Session(bank)
    session.execute("select count(*) from accounts")
    session.defer(Open("c"))
    commit_step(bank, Open("d"))
    with pytest.raises(StaleReadError):
        session.commit()
    assert names(bank) == "abd"


@settings(max_examples=60)
@given(st.permutations([0, 0, 1, 1, 2, 2]), st.lists(st.sampled_from(["aa", "ab", "ba", "bb"]), min_size=3))
def test_any_interleaving_ends_as_the_committed_transactions_would_one_after_another(turns, moves):
    model, seen = {"a": 0, "b": 0}, {}
    with accounts() as bank:
        sessions = [Session(bank) for _ in range(3)]
        for who in turns:
            source, target = moves[who]
            if who not in seen:
                [(seen[who],)] = sessions[who].execute(
                    "select balance from accounts where name = ?", [source]
                )
                continue
            try:
                sessions[who].execute(
                    "update accounts set balance = ? where name = ?", [seen[who] + 1, target]
                )
                sessions[who].commit()
                model[target] = model[source] + 1
            except StaleReadError:
                assert model[source] != seen[who]
        assert dict(run(bank, "select * from accounts")) == model


def test_taking_the_lock_first_serves_read_then_write_work(bank):
    def deposit(_):
        with Session(bank) as session:
            session.lock()
            [(balance,)] = session.execute("select balance from accounts where name = 'a'")
            session.execute("update accounts set balance = ? where name = 'a'", [balance + 1])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(deposit, range(200)))
    assert run(bank, "select max(balance) from accounts") == [(200,)]


def test_a_write_under_the_threads_own_lock_fails_at_once_and_spares_the_caller(bank):
    with Session(bank) as outer:
        outer.execute("insert into accounts values ('c', 0)")
        with pytest.raises(OwnLockError, match="before the caller's first write"):
            run(bank, "delete from accounts")
        with pytest.raises(OwnLockError):
            commit_step(bank, Open("d"))
    assert names(bank) == "abc"


@pytest.mark.parametrize("sql", ["COMMIT", " -- done\n end;", "begin immediate", "; rollback"])
def test_a_bean_cannot_end_its_transaction(bank, sql):
    with pytest.raises(StoreError, match="the container begins and ends"):
        run(bank, sql)


def test_an_sql_error_is_the_beans_to_handle_unless_it_ended_the_transaction(bank):
    with Session(bank) as session:
        session.execute("insert into accounts values ('c', 0)")
        with pytest.raises(sqlite3.IntegrityError):
            session.execute("insert into accounts values ('c', 0)")
    session = Session(bank)
    for sql in ("insert or rollback into accounts values ('c', 0)", "insert into accounts values ('d', 0)"):
        with pytest.raises(sqlite3.IntegrityError):
            session.execute(sql)
    assert names(bank) == "abc"


def test_rows_answer_as_a_cursor_would(bank):
    rows = run(bank, "select name from accounts order by name")
    assert (rows.fetchone(), rows.fetchall(), rows.fetchone(), len(rows)) == (("a",), [("b",)], None, 2)
    assert run(bank, "update accounts set balance = 1").rowcount == 2


@contextmanager
def passengers(store, eventually, *steps):
    """A session that holds the lock, with these steps waiting behind it."""
    with ThreadPoolExecutor(len(steps)) as pool:
        driver = Session(store)
        driver.execute("insert into accounts values ('c', 0)")
        waiting = [pool.submit(commit_step, store, step) for step in steps]
        eventually(lambda: len(store.writer.waiting()) == len(steps))
        yield driver, waiting


def test_waiting_steps_share_one_commit_and_one_that_fails_leaves_nothing(bank, eventually):
    statements = []
    bank.writer.connection.set_trace_callback(statements.append)
    with passengers(bank, eventually, Open("d"), Open("x", "a"), Open("e")) as (driver, waiting):
        driver.commit()
    assert [type(it.exception()) for it in waiting] == [type(None), sqlite3.IntegrityError, type(None)]
    assert statements.count("commit") == 1
    assert names(bank) == "abcde"


def test_waiting_steps_outlive_the_rollback_of_the_transaction_before_them(bank, eventually):
    with passengers(bank, eventually, Open("d"), Open("e")) as (driver, _):
        driver.rollback()
    assert names(bank) == "abde"


def test_ctrl_c_during_a_commit_does_not_make_its_passengers_commit_twice(bank, eventually):
    @contextmanager
    def press_ctrl_c(connection, steps):
        signal.raise_signal(signal.SIGINT)
        yield

    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread gets Ctrl-C")
    with passengers(bank, eventually, Open("d")) as (driver, waiting):
        bank.hooks.append(press_ctrl_c)
        with pytest.raises(KeyboardInterrupt):
            driver.commit()
    assert waiting[0].exception() is None
    assert names(bank) == "abcd"


def test_another_connections_lock_is_waited_for(store, monkeypatch):
    with accounts(store) as bank, closing(sqlite3.connect(store, isolation_level=None)) as other:
        other.executescript("begin immediate; insert into accounts values ('c', 0)")
        monkeypatch.setattr("time.sleep", lambda seconds: other.execute("commit"))
        commit_step(bank, Open("d"))
        assert names(bank) == "abcd"


def make_newer(path):
    with closing(sqlite3.connect(path)) as db:
        db.executescript("update beanlab_store set format = 2; drop table beanlab_receipts")


def drop_a_table(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("drop table beanlab_dead_letters")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (make_newer, "has format 2.*Upgrade beanlab"),
        (drop_a_table, "damaged.*lost beanlab_dead"),
        (lambda path: path.write_bytes(b"name,balance\n" * 100), "not an SQLite file"),
        (lambda path: path.write_bytes(b"x"), "not an SQLite file"),
        (lambda path: path.write_bytes(path.read_bytes()[:10_000]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096), "damaged"),
    ],
)
def test_a_store_that_cannot_be_used_is_named_and_left_as_it_was(store, spoil, message):
    with accounts(store):
        pass
    spoil(store)
    before = store.read_bytes()
    with pytest.raises(StoreError, match=f"{store.name}.*{message}"):
        Store(store)
    assert {path.name: path.read_bytes() for path in store.parent.iterdir()} == {store.name: before}


@pytest.mark.parametrize("place", ["missing/app.db", "."])
def test_a_place_that_cannot_hold_a_store_is_explained(tmp_path, place):
    with pytest.raises(StoreError, match="cannot be opened"):
        Store(tmp_path / place)


def test_a_file_name_is_not_read_as_a_url(tmp_path):
    Store(tmp_path / "my größe #1 100%.db").close()
    assert [path.name for path in tmp_path.iterdir()] == ["my größe #1 100%.db"]
