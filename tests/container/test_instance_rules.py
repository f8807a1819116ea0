"""Rules S1 to S9 and R1 to R5 of docs/rules.md, and the life of an instance."""

import threading

import pytest

from reference_impl import (
    AsyncResult,
    BeanError,
    ConcurrentAccessError,
    ConcurrentAccessTimeoutError,
    ConnectionFactory,
    Database,
    DeploymentError,
    Future,
    IllegalLoopbackError,
    NoSuchBeanError,
    Queue,
    SessionContext,
    UnmanagedThreadError,
    access_timeout,
    asynchronous,
    lock,
    post_construct,
    pre_destroy,
    remove,
    resource,
    singleton,
    stateful,
    stateless,
)


class Runner:
    context: SessionContext = resource()

    def run(self, action):
        return action(self)


class Locked(Runner):
    @lock("READ")
    def read(self, action):
        return action(self)


def declare(kind, base=Runner, **options):
    return kind(**options)(type("Bean", (base,), {}))


def waiting_for(container):
    """How many threads stand in line for the singleton's lock."""
    return len(container.beans["Bean"].shared._lock._line)


def test_s1_simultaneous_stateless_calls_get_different_instances(deploy, gate, threads):
    bean = deploy(declare(stateless)).lookup("Bean")
    calls = [threads.submit(bean.run, gate.stop) for _ in range(5)]
    gate.expect(5)
    gate.open()
    assert [call.result() for call in calls] == [None] * 5
    assert len(set(gate.arrived)) == 5
    assert bean.run(lambda self: self in gate.arrived)  # and whoever calls next gets one of them


def test_s2_calls_on_one_stateful_bean_take_turns(deploy, gate, threads):
    container = deploy(declare(stateful), access_timeout=0)
    mine, yours = container.lookup("Bean"), container.lookup("Bean")
    first = threads.submit(mine.run, gate.stop)
    gate.expect(1)
    with pytest.raises(ConcurrentAccessError):
        mine.run(id)
    assert yours.run(id) != id(gate.arrived[0])
    gate.open()
    first.result()
    assert mine.run(id) == id(gate.arrived[0])


def test_s2_no_call_loops_back_into_the_same_instance(deploy):
    def loop(self):
        return id(self), self.context.business_object().run(id)

    outer, inner = deploy(declare(stateless)).lookup("Bean").run(loop)
    assert outer != inner
    with pytest.raises(IllegalLoopbackError):
        deploy(declare(stateful)).lookup("Bean").run(loop)


@pytest.mark.parametrize("kind", [stateless, stateful, singleton])
def test_s3_what_a_system_exception_does_to_each_kind(deploy, kind):
    destroyed = []

    @kind
    class Bean(Runner):
        @pre_destroy
        def stop(self):
            destroyed.append(self)

    container = deploy(Bean)
    bean = container.lookup(Bean)
    [failed] = bean.run(lambda self: [self])
    with pytest.raises(BeanError):
        bean.run(lambda self: 1 / 0)
    if kind is stateful:
        with pytest.raises(NoSuchBeanError, match=r"system exception in Bean\.run"):
            bean.run(id)
    else:
        assert (bean.run(id) == id(failed)) == (kind is singleton)
    container.close()
    assert (failed in destroyed) == (kind is singleton)


def test_s4_an_asynchronous_singleton_runs_one_at_a_time_while_the_rest_hold_workers(deploy, gate, until):
    @singleton
    class Bean:
        @asynchronous
        def job(self) -> Future[None]:
            return AsyncResult(gate.stop())

    container = deploy(Bean, pool_size=3)
    futures = [container.lookup(Bean).job() for _ in range(3)]
    gate.expect(1)
    until(lambda: waiting_for(container) == 2)
    assert (len(gate.arrived), container.counts().busy) == (1, 3)
    gate.open()
    assert [future.get() for future in futures] == [None] * 3


def test_s5_readers_share_and_a_writer_excludes_in_order_of_arrival(deploy, gate, threads, until):
    container = deploy(declare(singleton, Locked))
    bean = container.lookup("Bean")

    def call(method, name):
        return threads.submit(method, lambda self: gate.stop(name))

    calls = [call(bean.read, "readers"), call(bean.read, "readers")]
    gate.expect(2)
    for place, (method, name) in enumerate(
        [(bean.run, "writer"), (bean.read, "late"), (bean.read, "late")], 1
    ):
        calls.append(call(method, name))
        until(lambda place=place: waiting_for(container) == place)
    gate.allow("readers")
    gate.expect(3)
    assert (gate.arrived[2:], waiting_for(container)) == (["writer"], 2)
    gate.allow("writer")
    gate.expect(5)


def test_s5_a_methods_lock_beats_its_classs_which_covers_only_its_own_methods(deploy):
    @singleton
    @lock("READ")
    class Bean(Runner):
        def by_class(self): ...

        @lock("WRITE")
        def by_method(self): ...

    methods = deploy(Bean).beans["Bean"].definition.methods
    assert {name: method.lock or "WRITE" for name, method in methods.items()} == {
        "run": "WRITE",
        "by_class": "READ",
        "by_method": "WRITE",
    }


def test_s6_access_timeouts(deploy, gate, threads, until):
    @singleton
    class Bean(Runner):
        @access_timeout(0)
        def impatient(self): ...

        @access_timeout(0.01)
        def brief(self): ...

        @access_timeout(-1)
        def patient(self):
            return "in"

    container = deploy(Bean, access_timeout=0)
    bean = container.lookup(Bean)
    threads.submit(bean.run, gate.stop)
    gate.expect(1)
    with pytest.raises(ConcurrentAccessError) as caught:
        bean.impatient()
    assert type(caught.value) is ConcurrentAccessError
    with pytest.raises(ConcurrentAccessTimeoutError, match=r"Bean\.brief waited 0\.01 s"):
        bean.brief()
    patient = threads.submit(bean.patient)
    until(lambda: waiting_for(container) == 1)
    gate.open()
    assert patient.result() == "in"


def test_s6_a_timeout_below_minus_one_is_invalid(deploy):
    @singleton
    class Bean:
        @access_timeout(-2)
        def run(self): ...

    with pytest.raises(DeploymentError, match=r"Bean\.run has the access timeout -2"):
        deploy(Bean)


@pytest.mark.parametrize(
    ("path", "allowed"),
    [("run run", True), ("run read", True), ("read read", True), ("read run", False), ("run read run", True)],
)
def test_s7_loopback_on_a_singleton(deploy, path, allowed):
    bean = deploy(declare(singleton, Locked), access_timeout=0).lookup("Bean")

    def follow(method, *rest):
        return getattr(bean, method)(lambda self: follow(*rest) if rest else "arrived")

    if allowed:
        assert follow(*path.split()) == "arrived"
    else:
        with pytest.raises(IllegalLoopbackError, match="holds the READ lock"):
            follow(*path.split())
    assert follow("run") == "arrived"  # and every lock has been given back


def test_s8_a_bean_managed_singleton_gets_no_locks(deploy, gate, threads):
    bean = deploy(declare(singleton, bean_managed=True)).lookup("Bean")
    for _ in range(3):
        threads.submit(bean.run, gate.stop)
    gate.expect(3)
    assert len(set(gate.arrived)) == 1


@pytest.mark.parametrize("bean_managed", [False, True])
def test_s9_calls_wait_until_a_singleton_has_started(deploy, gate, threads, bean_managed):
    @singleton(bean_managed=bean_managed)
    class Bean(Runner):
        @post_construct
        def start(self):
            gate.stop()
            self.ready = True

    bean = deploy(Bean).lookup(Bean)
    calls = [threads.submit(bean.run, lambda self: self.ready) for _ in range(4)]
    gate.expect(1)
    assert not any(call.done() for call in calls)
    gate.open()
    assert [call.result() for call in calls] == [True] * 4
    assert len(gate.arrived) == 1


def test_s9_a_singleton_that_fails_to_start_is_gone(deploy):
    attempts = []

    class Failing(Runner):
        @post_construct
        def start(self):
            attempts.append(1)
            raise OSError("no licence")

    bean = deploy(declare(singleton, Failing)).lookup("Bean")
    for _ in range(2):
        with pytest.raises(NoSuchBeanError, match=r"could not start.*no licence") as caught:
            bean.run(id)
        assert type(caught.value.__cause__) is OSError
    assert len(attempts) == 1
    with pytest.raises(DeploymentError, match=r"Bean could not start.*no licence"):
        deploy(declare(singleton, Failing, startup=True))


def test_s9_a_singleton_cannot_call_itself_while_it_starts(deploy):
    @singleton
    class Bean(Runner):
        @post_construct
        def start(self):
            self.context.business_object().run(id)

    with pytest.raises(NoSuchBeanError, match="IllegalLoopbackError"):
        deploy(Bean).lookup(Bean).run(id)


@pytest.mark.parametrize(
    "service",
    [
        lambda self: self.context.caller,
        lambda self: self.context.lookup(Database),
        lambda self: self.context.business_object(),
        lambda self: self.context.set_rollback_only(),
        lambda self: self.context.was_cancel_called(),
        lambda self: self.db.execute("select 1"),
        lambda self: self.db.executemany("insert into notes values (?)", [(1,)]),
        lambda self: self.db.lock(),
        lambda self: self.jobs.send("job"),
    ],
)
def test_r1_nothing_stops_a_bean_from_starting_a_thread_but_it_gets_no_service(deploy, threads, service):
    @stateless
    class Bean(Runner):
        db: Database = resource()
        jobs: Queue = resource("jms/Jobs")

    error = deploy(Bean).lookup(Bean).run(lambda self: threads.submit(service, self).exception())
    assert type(error) is UnmanagedThreadError
    assert "no transaction" in str(error) and "@asynchronous" in str(error)


def test_r1_such_a_thread_can_call_a_bean_but_as_a_stranger(deploy, threads, notes):
    def note(self):
        self.context.lookup(Database).execute("insert into notes values (?)", (self.context.caller,))

    def start(self):
        threads.submit(self.context.business_object().run, note).result()
        self.context.set_rollback_only()

    container = deploy(declare(stateless))
    with container.caller("ada"):
        container.lookup("Bean").run(start)
    assert notes(container) == ["anonymous"]


def test_r2_a_class_attribute_is_not_guarded_and_is_shared_even_between_containers(deploy):
    cls = declare(stateless)
    cls.seen = []
    for name in "ab":
        deploy(cls).lookup(cls).run(lambda self, name=name: self.seen.append(name))
    assert cls.seen == ["a", "b"]


def test_r3_a_bean_managed_singleton_may_synchronise_for_itself(deploy, threads):
    @singleton(bean_managed=True)
    class Meeting:
        def __init__(self):
            self.barrier = threading.Barrier(2, timeout=60)

        def meet(self):
            return self.barrier.wait()

    meeting = deploy(Meeting).lookup(Meeting)
    assert sorted(threads.map(lambda _: meeting.meet(), range(2))) == [0, 1]


def test_r4_a_bean_hands_out_its_business_object_and_never_self(deploy):
    bean = deploy(declare(stateless)).lookup("Bean")
    with pytest.raises(BeanError, match=r"Bean\.run returned self.*business_object"):
        bean.run(lambda self: self)
    with pytest.raises(BeanError, match=r"passed self to Bean\.run.*business_object"):
        bean.run(lambda self: bean.run(action=self))
    assert bean.run(lambda self: self.context.business_object()) is bean


def test_r5_a_bean_has_no_way_to_listen_or_to_send_in_the_background():
    offered = {name for cls in (Queue, ConnectionFactory) for name in dir(cls) if not name.startswith("_")}
    assert "send" in offered
    assert not [name for name in offered if any(word in name for word in ("listen", "receive", "async"))]


def test_callbacks_run_bases_first_with_resources_in_a_transaction_of_their_own(deploy, notes, tmp_path):
    class Base(Runner):
        db: Database = resource()

        @post_construct
        def _first(self):
            self.db.execute("insert into notes values ('base')")

    @stateless
    class Bean(Base):
        @post_construct
        def second(self):
            self.db.execute("insert into notes values ('bean')")

        @pre_destroy
        def last(self):
            self.db.execute("insert into notes values ('end')")

    with deploy(Bean, store=tmp_path / "app.db") as container:
        container.lookup(Bean).run(lambda self: self.context.set_rollback_only())
        assert not hasattr(container.lookup(Bean), "second")
    assert notes(deploy(store=tmp_path / "app.db")) == ["base", "bean", "end"]


def test_singletons_outlast_the_beans_that_use_them_and_a_failing_callback_stops_nothing(deploy, caplog):
    events = []

    @singleton(startup=True)
    class Audit:
        @post_construct
        def start(self):
            events.append("started")

        def note(self, text):
            events.append(text)

        @pre_destroy
        def stop(self):
            events.append("stopped")

    @stateless
    class User(Runner):
        audit: Audit = resource()

        @pre_destroy
        def stop(self):
            self.audit.note("goodbye")
            raise OSError

    with deploy(Audit, User) as container:
        assert events == ["started"]
        container.lookup(User).run(id)
    assert events == ["started", "goodbye", "stopped"]
    assert "@pre_destroy of User failed" in caplog.text


def test_a_stateful_session_ends_with_remove_or_with_the_container(deploy):
    ended = []

    @stateful
    class Cart:
        def __init__(self):
            self.items = []

        def add(self, item):
            self.items.append(item)

        @remove
        def check_out(self):
            return self.items

        @pre_destroy
        def stop(self):
            ended.append(self.items)

    with deploy(Cart) as container:
        paid, abandoned = container.lookup(Cart), container.lookup(Cart)
        paid.add("tea")
        abandoned.add("cake")
        assert paid.check_out() == ["tea"]
        assert ended == [["tea"]]
        with pytest.raises(NoSuchBeanError, match=r"Cart\.check_out"):
            paid.add("milk")
    assert ended == [["tea"], ["cake"]]
