"""Rules T1 to T12 of docs/rules.md, and the locking policy."""

import sqlite3
from contextlib import closing, suppress

import pytest

from reference_impl import (
    AsyncResult,
    BeanError,
    Database,
    DeadlockError,
    DeploymentError,
    ExecutionError,
    Future,
    IllegalStateError,
    OwnLockError,
    SessionContext,
    StaleReadError,
    TransactionRequiredError,
    TransactionRolledBackError,
    application_exception,
    asynchronous,
    raises,
    resource,
    singleton,
    stateless,
    transaction,
)


class Writer:
    db: Database = resource()
    context: SessionContext = resource()

    def _note(self, text):
        self.db.execute("insert into notes values (?)", (text,))


def bean_with(attribute):
    @stateless
    @transaction(attribute)
    class Bean(Writer):
        def run(self, action):
            return action(self)

    return Bean


@stateless
class Plain(Writer):
    def write(self, text, error=None):
        self._note(text)
        if error is not None:
            raise error

    @raises(LookupError)
    def declared(self, text, error):
        self.write(text, error)

    def run(self, action):
        return action(self)

    @asynchronous
    def later(self, action) -> Future[object]:
        return AsyncResult(action(self))


def test_t1_a_method_without_marks_is_required(deploy, notes):
    container = deploy(Plain)
    bean = container.lookup(Plain)
    bean.write("own transaction")
    with container.transaction() as callers:
        bean.write("joined")
        callers.rollback_only = True
    assert notes(container) == ["own transaction"]


@pytest.mark.parametrize(
    ("attribute", "alone", "inside"),
    [
        ("REQUIRED", "new", "joins"),
        ("REQUIRES_NEW", "new", "new"),
        ("SUPPORTS", "none", "joins"),
        ("NOT_SUPPORTED", "none", "none"),
        ("MANDATORY", TransactionRequiredError, "joins"),
        ("NEVER", "none", BeanError),
    ],
)
def test_t2_the_six_attributes(deploy, notes, attribute, alone, inside):
    """Told apart by what survives: the write of a method that fails, and of one whose caller rolls back."""

    def observe(with_caller):
        container = deploy(bean := bean_with(attribute))

        def call(text):
            def action(self):
                self._note(text)
                if text == "failed":
                    raise OSError

            try:
                container.lookup(bean).run(action)
            except BeanError as error:
                return None if error.__cause__ else type(error)

        for text in ("returned", "failed"):
            if with_caller:
                with container.transaction() as callers:
                    callers.rollback_only = True
                    refusal = call(text)
            else:
                refusal = call(text)
        return (
            refusal or {(): "joins", ("returned",): "new", ("returned", "failed"): "none"}[*notes(container)]
        )

    assert (observe(False), observe(True)) == (alone, inside)


@pytest.mark.parametrize("overflow", [None, "caller-runs"])
def test_t3_the_callers_transaction_does_not_enter_an_asynchronous_call(deploy, notes, gate, overflow):
    container = deploy(Plain, pool_size=1, queue=0, overflow=overflow)
    bean = container.lookup(Plain)
    if overflow:
        bean.later(lambda self: gate.stop())
    with container.transaction() as callers:
        bean.later(lambda self: self._note("job")).get()
        bean.write("caller")
        assert bean.later(lambda self: self.db.execute("select * from notes")).get() == [("job",)]
        callers.rollback_only = True
    assert notes(container) == ["job"]


@pytest.mark.parametrize("attribute", ["MANDATORY", "SUPPORTS", "NEVER"])
def test_t4_an_asynchronous_method_cannot_depend_on_a_callers_transaction(deploy, attribute):
    @stateless
    class Bean:
        @asynchronous
        @transaction(attribute)
        def run(self) -> None: ...

    with pytest.raises(
        DeploymentError, match=rf"Bean\.run is {attribute}.*REQUIRED, REQUIRES_NEW, NOT_SUPPORTED"
    ):
        deploy(Bean)


def test_t5_a_failed_commit_is_a_bean_error_even_through_a_future(deploy, notes):
    def spoil(self):
        self._note("twice")
        with suppress(sqlite3.IntegrityError):  # SQLite ends the transaction, and the bean pays no heed
            self.db.execute("insert or rollback into notes values ('twice')")

    container = deploy(Plain, schema="create table notes (text unique)")
    bean = container.lookup(Plain)
    with pytest.raises(BeanError, match=r"could not commit.*UNIQUE"):
        bean.run(spoil)
    with pytest.raises(ExecutionError) as caught:
        bean.later(spoil).get()
    assert type(caught.value.__cause__) is BeanError
    assert notes(container) == []
    assert container.counts().failed == 1


@application_exception
class Inherited(Exception): ...


@application_exception(inherited=False)
class NotInherited(Inherited): ...


@application_exception(rollback=True)
class Undoing(Exception): ...


def subclass(base):
    return type(f"Sub{base.__name__}", (base,), {})


@pytest.mark.parametrize(
    ("error", "is_application"),
    [
        (LookupError, True),
        (KeyError, True),
        (ValueError, False),
        (Inherited, True),
        (subclass(Inherited), True),
        (NotInherited, True),
        (subclass(NotInherited), False),
    ],
)
def test_t6_application_exceptions_are_declared_or_marked(deploy, error, is_application):
    with pytest.raises(error if is_application else BeanError):
        deploy(Plain).lookup(Plain).declared("text", error())


def test_t7_an_application_exception_commits_and_keeps_the_instance(deploy, notes, caplog):
    container = deploy(Plain)
    bean = container.lookup(Plain)
    instance = bean.run(lambda self: [self])

    def doomed(self):
        self.context.set_rollback_only()
        self.write("rollback only", Inherited())

    with pytest.raises(Inherited):
        bean.write("kept", Inherited())
    with pytest.raises(Undoing):
        bean.write("undone", Undoing())
    with pytest.raises(Inherited):
        bean.run(doomed)
    assert notes(container) == ["kept"]
    assert bean.run(lambda self: [self]) == instance
    assert not caplog.records


@pytest.mark.parametrize(("attribute", "kept"), [("REQUIRED", []), ("NOT_SUPPORTED", ["text"])])
def test_t8_a_system_exception_is_logged_rolled_back_and_discards_the_instance(
    deploy, notes, caplog, attribute, kept
):
    container = deploy(cls := bean_with(attribute))
    bean = container.lookup(cls)
    instance = bean.run(lambda self: [self])
    with pytest.raises(BeanError, match=r"Bean\.run failed with ZeroDivisionError") as caught:
        bean.run(lambda self: (self._note("text"), 1 / 0))
    assert type(caught.value) is BeanError and type(caught.value.__cause__) is ZeroDivisionError
    assert notes(container) == kept
    assert bean.run(lambda self: [self]) != instance
    assert [record.getMessage() for record in caplog.records] == ["System exception in Bean.run"]


def test_t9_a_system_exception_dooms_the_callers_transaction(deploy, notes):
    def outer(self):
        self._note("outer")
        with pytest.raises(TransactionRolledBackError):
            self.context.business_object().write("inner", OSError())
        return self.context.get_rollback_only()

    container = deploy(Plain)
    assert container.lookup(Plain).run(outer) is True
    assert notes(container) == []


def test_t10_rollback_only_undoes_the_work_and_still_returns(deploy, notes):
    container = deploy(Plain)
    result = container.lookup(Plain).run(
        lambda self: (self._note("text"), self.context.set_rollback_only(), 7)
    )
    assert result[-1] == 7
    assert notes(container) == []


@pytest.mark.parametrize("attribute", ["SUPPORTS", "NOT_SUPPORTED", "NEVER"])
@pytest.mark.parametrize("service", ["set_rollback_only", "get_rollback_only"])
def test_t11_rollback_only_needs_a_transaction_that_is_sure_to_be_there(deploy, attribute, service):
    def action(self):
        with pytest.raises(IllegalStateError, match="REQUIRED, REQUIRES_NEW or MANDATORY"):
            getattr(self.context, service)()
        return "refused"

    container = deploy(cls := bean_with(attribute))
    assert container.lookup(cls).run(action) == "refused"
    if attribute != "NEVER":
        with container.transaction():
            assert container.lookup(cls).run(action) == "refused"


def test_t11_a_bean_cannot_begin_a_transaction_of_its_own(deploy):
    container = deploy(Plain)
    with pytest.raises(BeanError) as caught:
        container.lookup(Plain).run(lambda self: container.transaction().__enter__())
    assert type(caught.value.__cause__) is IllegalStateError


def test_t12_a_rollback_does_not_restore_fields(deploy):
    @singleton
    class Counter(Writer):
        count = 0

        def add(self):
            self.count += 1
            self.context.set_rollback_only()
            return self.count

    counter = deploy(Counter).lookup(Counter)
    assert [counter.add(), counter.add()] == [1, 2]


def test_jobs_that_read_compute_and_then_write_run_side_by_side(deploy, gate, notes):
    def job(self):
        self.db.execute("select * from settings")
        gate.stop()
        self._note("done")

    container = deploy(Plain, schema="create table notes (text); create table settings (value)")
    futures = [container.lookup(Plain).later(job) for _ in range(8)]
    gate.expect(8)
    gate.open()
    assert [future.get() for future in futures] == [None] * 8
    assert notes(container) == ["done"] * 8


def increment(self, between=lambda: None):
    (count,) = self.db.execute("select text from notes").fetchone()
    between()
    self.db.execute("update notes set text = ?", (count + 1,))


def test_a_stale_read_fails_by_name_instead_of_losing_an_update(deploy, gate, notes):
    container = deploy(Plain)
    container.execute("insert into notes values (0)")
    slow = container.lookup(Plain).later(lambda self: increment(self, gate.stop))
    gate.expect(1)
    container.lookup(Plain).run(increment)
    gate.open()
    assert type(slow.exception().__cause__) is StaleReadError
    assert notes(container) == [1]


@pytest.mark.parametrize("lock_first", [False, True])
def test_concurrent_increments_lose_no_update(deploy, notes, lock_first):
    container = deploy(Plain, pool_size=8)
    container.execute("insert into notes values (0)")
    bean = container.lookup(Plain)
    futures = [bean.later(lambda self: (lock_first and self.db.lock(), increment(self))) for _ in range(200)]
    succeeded = sum(future.exception() is None for future in futures)
    assert notes(container) == [succeeded]
    assert succeeded == 200 or not lock_first


def test_a_new_transaction_under_its_own_callers_write_lock_fails_at_once(deploy, notes):
    container = deploy(Plain, inner := bean_with("REQUIRES_NEW"))
    with container.transaction():
        container.lookup(Plain).write("outer")
        with pytest.raises(BeanError) as caught:
            container.lookup(inner).run(lambda self: self._note("inner"))
    assert type(caught.value.__cause__) is OwnLockError
    assert notes(container) == ["outer"]


def test_a_writer_that_waits_for_a_job_that_writes_fails_instead_of_hanging(deploy, notes):
    def write_then_wait(self, action):
        self._note("caller")
        return bean.later(action).get()

    container = deploy(Plain)
    bean = container.lookup(Plain)
    with pytest.raises(DeadlockError, match=r"holds the store's write lock, and now waits for Plain\.later"):
        bean.run(lambda self: write_then_wait(self, lambda job: job._note("job")))
    container.wait_until_idle()
    assert bean.run(lambda self: write_then_wait(self, lambda job: "only reads")) == "only reads"
    assert notes(container) == ["job", "caller"]


@pytest.mark.parametrize("settings", [{}, {"queue": 0, "overflow": "block"}], ids=["queued", "blocked"])
def test_a_writer_that_waits_behind_workers_that_write_fails_instead_of_hanging(deploy, notes, settings):
    container = deploy(Plain, pool_size=1, **settings)
    bean = container.lookup(Plain)
    with pytest.raises(DeadlockError), container.transaction():
        bean.write("caller")
        bean.later(lambda job: job._note("job"))
        bean.later(id).get()
    assert container.wait_until_idle()
    assert notes(container) == ["job"]


def test_a_writers_timed_wait_still_times_out(deploy, gate):
    container = deploy(Plain)
    with container.transaction():
        container.lookup(Plain).write("caller")
        with pytest.raises(TimeoutError):
            container.lookup(Plain).later(lambda job: gate.stop()).get(timeout=0.02)


def test_a_writer_that_waits_for_a_singleton_that_writes_fails_instead_of_hanging(
    deploy, gate, threads, notes
):
    @singleton
    class Audit(Writer):
        def note(self, text):
            gate.stop()
            self._note(text)

    container = deploy(Audit)
    audit = container.lookup(Audit)
    other = threads.submit(audit.note, "other")
    gate.expect(1)
    with pytest.raises(DeadlockError, match=r"waits for Audit\.note"), container.transaction():
        container.execute("insert into notes values ('victim')")
        gate.open()
        audit.note("victim")
    other.result()
    audit.note("afterwards")
    assert notes(container) == ["other", "afterwards"]


def test_the_write_lock_needs_a_transaction(deploy):
    with pytest.raises(BeanError, match=r"IllegalStateError.*Make the method REQUIRED"):
        deploy(cls := bean_with("NOT_SUPPORTED")).lookup(cls).run(lambda self: self.db.lock())


def test_after_commit_runs_once_others_can_see_the_work_and_never_after_a_rollback(deploy, caplog):
    container = deploy(Plain)
    bean, seen = container.lookup(Plain), []

    def work(self, text):
        self._note(text)
        self.context.after_commit(lambda: 1 / 0)
        self.context.after_commit(
            lambda: seen.append(bean.later(lambda job: job.db.execute("select * from notes")))
        )

    with container.transaction() as callers:
        bean.run(lambda self: work(self, "undone"))
        callers.rollback_only = True
    bean.run(lambda self: work(self, "kept"))
    assert [future.get() for future in seen] == [[("kept",)]]
    assert "failed after its transaction had committed" in caplog.text
    with pytest.raises(BeanError, match="has been made already"):
        bean.run(lambda self: self.context.after_commit(print("", end="")))


def test_ctrl_c_in_a_method_rolls_back_and_stays_ctrl_c(deploy, notes):
    container = deploy(Plain)
    with pytest.raises(KeyboardInterrupt):
        container.lookup(Plain).write("interrupted", KeyboardInterrupt())
    with pytest.raises(OSError), container.transaction():
        container.execute("insert into notes values ('client')")
        raise OSError
    container.lookup(Plain).write("next")
    assert notes(container) == ["next"]


def test_the_store_is_an_ordinary_sqlite_file(deploy, tmp_path):
    for text in ("first", "second"):
        with deploy(Plain, store=tmp_path / "app.db") as container:
            container.lookup(Plain).write(text)
    with closing(sqlite3.connect(tmp_path / "app.db")) as connection:
        assert connection.execute("select * from notes").fetchall() == [("first",), ("second",)]


def test_two_containers_share_no_transaction(deploy, notes):
    first, second = deploy(Plain), deploy(Plain)
    with first.transaction() as callers:
        second.lookup(Plain).write("elsewhere")
        callers.rollback_only = True
    assert (notes(first), notes(second)) == ([], ["elsewhere"])
