"""Rules A1 to A22 of docs/rules.md."""

import concurrent.futures
import gc
import threading
import weakref

import pytest

from reference_impl import (
    AsyncResult,
    BeanError,
    CancelledError,
    Database,
    DeploymentError,
    ExecutionError,
    Future,
    IllegalStateError,
    RejectedError,
    SessionContext,
    application_exception,
    asynchronous,
    raises,
    remote,
    resource,
    singleton,
    stateful,
    stateless,
)


def test_a1_the_caller_goes_on_while_another_thread_runs_the_body(deploy, gate):
    @stateless
    class Bean:
        @asynchronous
        def where(self) -> Future[threading.Thread]:
            gate.stop()
            return AsyncResult(threading.current_thread())

    future = deploy(Bean).lookup(Bean).where()
    gate.expect(1)
    assert not future.is_done()
    gate.open()
    assert future.get() is not threading.current_thread()


@pytest.mark.parametrize(
    "returns", [int, "list[Future[int]]", AsyncResult[int], Future[int] | None, "Future[int] | None"]
)
def test_a2_the_return_type_is_none_or_future(deploy, returns):
    @stateless
    class Bean:
        @asynchronous
        def run(self) -> returns: ...

    with pytest.raises(DeploymentError, match=r"Bean\.run is asynchronous and returns .* Write `-> Future"):
        deploy(Bean)


def test_a2_fire_and_forget_declares_no_application_exception(deploy):
    @stateless
    class Bean:
        @asynchronous
        @raises(KeyError)
        def run(self) -> None: ...

    with pytest.raises(DeploymentError, match=r"Bean\.run is fire and forget"):
        deploy(Bean)


def test_a3_the_mark_is_on_the_method_or_on_the_class(deploy):
    @stateless
    class ByMethod:
        @asynchronous
        def run(self) -> Future[str]:
            return AsyncResult(threading.current_thread().name)

    @asynchronous
    @stateless
    class ByClass:
        def run(self) -> Future[str]:
            return AsyncResult(threading.current_thread().name)

    container = deploy(ByMethod, ByClass, pool_size=1)
    assert [container.lookup(bean).run().get() for bean in (ByMethod, ByClass)] == ["worker-0"] * 2


def test_a4_a_class_mark_covers_only_the_methods_that_the_class_declares(deploy):
    class Top:
        def top(self) -> str:
            return threading.current_thread().name

    @asynchronous
    class Middle(Top):
        def middle(self) -> Future[str]:
            return AsyncResult(threading.current_thread().name)

    @stateless
    class Bottom(Middle):
        def bottom(self) -> str:
            return threading.current_thread().name

    bean = deploy(Bottom).lookup(Bottom)
    assert bean.top() == bean.bottom() == threading.current_thread().name
    assert bean.middle().get() == "worker-0"


@pytest.mark.parametrize("kind", [stateless, stateful, singleton])
@pytest.mark.parametrize("is_remote", [False, True])
def test_a5_every_kind_of_session_bean_and_every_view(deploy, kind, is_remote):
    @kind
    @remote
    class Bean:
        @asynchronous
        def run(self) -> Future[str]:
            return AsyncResult(threading.current_thread().name)

    assert deploy(Bean).lookup(Bean, remote=is_remote).run().get() == "worker-0"


def test_a6_the_beans_future_only_carries_the_value(deploy, gate):
    carrier = concurrent.futures.Future()

    @stateless
    class Bean:
        @asynchronous
        def run(self) -> concurrent.futures.Future[int]:
            gate.stop()
            return carrier

    container = deploy(Bean)
    gate.open()
    future = container.lookup(Bean).run()
    gate.expect(1)
    assert type(future) is Future
    assert container.counts().busy == 1  # the worker waits for a carrier that is still pending
    carrier.set_result(7)
    assert future.get() == 7


@pytest.mark.parametrize("method", ["cancel", "is_done", "is_cancelled", "done", "cancelled"])
def test_a7_only_a_plain_get_works_on_an_async_result(method):
    carrier = AsyncResult(5)
    assert carrier.get() == carrier.result() == 5
    with pytest.raises(IllegalStateError):
        getattr(carrier, method)()
    with pytest.raises(IllegalStateError):
        carrier.get(timeout=1)


def test_a8_a_call_that_cannot_be_taken_fails_at_once_and_never_runs(held, gate):
    container, bean = held(pool_size=1, queue=0)
    bean.job("first")
    with pytest.raises(RejectedError, match=r"Held\.job was rejected: all 1 workers are busy") as caught:
        bean.job("second")
    assert isinstance(caught.value, BeanError)
    gate.open()
    container.close()
    assert gate.arrived == ["first"]


def test_a9_get_repeats_itself_and_a_timed_get_can_be_retried(held, gate, deploy):
    _, bean = held()
    future = bean.job("a")
    with pytest.raises(TimeoutError, match="ask again"):
        future.get(timeout=0)
    gate.open()
    assert future.get(timeout=60) == future.get() == "a"

    @stateless
    class Failing:
        @asynchronous
        @raises(TimeoutError)
        def run(self) -> Future[int]:
            raise TimeoutError("the bean's own")

    failed = deploy(Failing).lookup(Failing).run()
    for _ in range(2):
        with pytest.raises(ExecutionError, match="the bean's own"):
            failed.get()


@pytest.mark.parametrize("may_interrupt", [False, True])
def test_a10_a_call_cancelled_before_dispatch_never_runs(held, gate, may_interrupt):
    container, bean = held(pool_size=1)
    bean.job("running")
    future = bean.job("waiting")
    assert future.cancel(may_interrupt)
    assert future.is_cancelled() and future.is_done()
    assert future.cancel(may_interrupt)  # as on WildFly
    with pytest.raises(CancelledError):
        future.get()
    gate.open()
    container.close()
    assert gate.arrived == ["running"]


@pytest.mark.parametrize("attempts", [[True], [True, False], [False, True]])
def test_a11_cancel_with_may_interrupt_after_dispatch_only_sets_the_flag(held, gate, attempts):
    _, bean = held()
    future = bean.was_asked_to_stop("a")
    gate.expect(1)
    assert {future.cancel(may_interrupt=attempt) for attempt in attempts} == {False}
    assert not future.is_cancelled() and not future.is_done()
    gate.open()
    assert future.get() is True
    assert not future.is_cancelled()


def test_a12_a_plain_cancel_after_dispatch_is_invisible(held, gate):
    _, bean = held()
    future = bean.was_asked_to_stop("a")
    gate.expect(1)
    assert not future.cancel(may_interrupt=False)
    gate.open()
    assert future.get() is False


def test_a13_cancel_after_completion_changes_nothing(held, gate):
    gate.open()
    future = held()[1].job("a")
    future.get()
    assert not future.cancel(True) and not future.cancel(False)
    assert (future.is_cancelled(), future.is_done(), future.get()) == (False, True, "a")


def test_a14_the_flag_belongs_to_one_call(held, gate):
    _, bean = held(pool_size=1)
    first, second = bean.was_asked_to_stop("a"), bean.was_asked_to_stop("b")
    first.cancel(may_interrupt=True)
    gate.open()
    assert (first.get(), second.get()) == (True, False)


def test_a14_the_flag_exists_only_where_there_is_a_future(deploy):
    refusals = []

    @stateless
    class Bean:
        context: SessionContext = resource()

        def synchronous(self) -> None:
            with pytest.raises(IllegalStateError) as caught:
                self.context.was_cancel_called()
            refusals.append(str(caught.value))

        @asynchronous
        def forget(self) -> None:
            self.synchronous()

        @asynchronous
        def nested(self) -> Future[None]:
            return AsyncResult(self.context.business_object().synchronous())

    container = deploy(Bean, pool_size=1)
    bean = container.lookup(Bean)
    bean.synchronous()
    bean.forget()
    bean.nested().get()
    assert [refusal.split()[4] for refusal in refusals] == [
        "Bean.synchronous,",
        "Bean.forget,",
        "Bean.synchronous,",
    ]


@application_exception
class Overdrawn(Exception):
    pass


@stateless
class Thrower:
    @asynchronous
    def throw(self, error) -> Future[None]:
        raise error


def test_a15_an_application_exception_is_the_direct_cause(deploy):
    error = Overdrawn("by 5")
    with pytest.raises(ExecutionError, match="Overdrawn: by 5") as caught:
        deploy(Thrower).lookup(Thrower).throw(error).get()
    assert caught.value.__cause__ is error


@pytest.mark.parametrize(
    "error", [KeyError("k"), MemoryError(), SystemExit(1), KeyboardInterrupt()], ids=repr
)
def test_a16_a_system_exception_is_wrapped_once_more(deploy, error):
    with pytest.raises(ExecutionError) as caught:
        deploy(Thrower).lookup(Thrower).throw(error).get()
    assert type(caught.value.__cause__) is BeanError
    assert caught.value.__cause__.__cause__ is error


def test_a17_fire_and_forget_is_silent_but_logged_rolled_back_and_discarded(deploy, notes, caplog):
    instances = []

    @stateless
    class Bean:
        db: Database = resource()

        @asynchronous
        def run(self, error) -> None:
            instances.append(self)
            self.db.execute("insert into notes values (?)", (str(error),))
            raise error

    container = deploy(Bean, pool_size=1)
    assert container.lookup(Bean).run(OSError("system")) is None
    container.lookup(Bean).run(Overdrawn("application"))
    container.wait_until_idle()
    assert notes(container) == ["application"]
    assert instances[0] is not instances[1]
    container.close()
    assert [record.getMessage() for record in caplog.records] == [
        "Fire-and-forget call of Bean.run failed"
    ] * 2
    assert "OSError: system" in caplog.text


def test_a18_the_caller_travels_with_the_call(deploy, gate):
    @stateless
    class Bean:
        context: SessionContext = resource()

        @asynchronous
        def ask(self) -> Future[str]:
            gate.stop()
            return AsyncResult(self.context.business_object().who())

        def who(self) -> str:
            return self.context.caller

    container = deploy(Bean, pool_size=1)
    bean = container.lookup(Bean)
    futures = []
    for name in ("ada", "bob"):
        with container.caller(name):
            assert bean.who() == name
            futures.append(bean.ask())
    futures.append(bean.ask())
    gate.open()
    assert [future.get() for future in futures] == ["ada", "bob", "anonymous"]


def test_a19_a_call_on_self_bypasses_the_container(deploy, notes):
    @stateless
    class Bean:
        context: SessionContext = resource()
        db: Database = resource()

        @asynchronous
        def note(self, text) -> Future[str]:
            self.db.execute("insert into notes values (?)", (text,))
            return AsyncResult(threading.current_thread().name)

        def both_ways(self):
            self.context.set_rollback_only()
            return self.note("on self"), self.context.business_object(Bean).note("through the container")

    container = deploy(Bean)
    direct, managed = container.lookup(Bean).both_ways()
    assert (type(direct), direct.get()) == (AsyncResult, threading.current_thread().name)
    assert (type(managed), managed.get()) == (Future, "worker-0")
    assert notes(container) == ["through the container"]


def test_a20_local_calls_share_arguments_and_remote_calls_copy_them(deploy, gate):
    @stateless
    @remote
    class Bean:
        @asynchronous
        def extend(self, items) -> Future[list]:
            gate.stop()
            items.append("bean")
            return AsyncResult(items)

    container = deploy(Bean)
    shared, copied = [], []
    local, far = (
        container.lookup(Bean).extend(shared),
        container.lookup(Bean, remote=True).extend(items=copied),
    )
    shared.append("client")
    copied.append("client")
    gate.open()
    assert local.get() is shared and shared == ["client", "bean"]
    assert far.get() == ["bean"] and copied == ["client"]


def test_a21_a_result_lives_exactly_as_long_as_its_future(deploy):
    class Report:
        pass

    @stateless
    class Bean:
        @asynchronous
        def run(self) -> Future[Report]:
            return AsyncResult(Report())

    container = deploy(Bean, pool_size=1)
    future = container.lookup(Bean).run()
    report = weakref.ref(future.get())
    container.lookup(Bean).run().get()  # so the worker has left the first job for certain
    gc.collect()
    assert report() is not None
    del future
    assert report() is None


def test_a22_closing_without_draining_cancels_pending_calls(held, gate, threads):
    container, bean = held(pool_size=1)
    running, waiting = bean.was_asked_to_stop("running"), bean.job("waiting")
    closing = threads.submit(container.close, drain=False)
    with pytest.raises(CancelledError):
        waiting.get()
    gate.open()
    closing.result()
    assert running.get(timeout=0) is True
    assert gate.arrived == ["running"]
