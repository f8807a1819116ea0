"""The situations that the Jakarta TCK's asynchronous tests set up, in tests of our own, named after them."""

import concurrent.futures
import threading

import pytest

from reference_impl import (
    AsyncResult,
    BeanError,
    ExecutionError,
    Future,
    NoSuchBeanError,
    SessionContext,
    access_timeout,
    asynchronous,
    raises,
    remote,
    resource,
    singleton,
    stateful,
    stateless,
)


class SumError(Exception):
    pass


@singleton
class Results:
    def __init__(self):
        self.sums = []

    def report(self, value):
        self.sums.append(value)

    def reported(self):
        return self.sums


@pytest.fixture(params=[stateless, stateful, singleton], ids=lambda kind: kind.__name__)
def kind(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["local", "remote"])
def is_remote(request):
    return request.param


@pytest.fixture
def container(deploy, gate, kind):
    @remote
    class Unmarked:
        def inherited(self):
            raise SumError("inherited")

    @remote
    @asynchronous
    class Marked(Unmarked):
        def whole_class(self, fail=False) -> Future[bool]:
            if fail:
                raise RuntimeError("whole class")
            return AsyncResult(True)

        def whole_class_silent(self) -> None:
            raise RuntimeError

        def own_future(self) -> Future[str]:
            class Homemade(concurrent.futures.Future):
                def result(self, timeout=None):
                    return "home-made"

            return Homemade()

    @kind
    @remote
    class Sums(Marked):
        results: Results = resource()
        context: SessionContext = resource()
        has_failed = False

        @asynchronous
        def add_away(self, a, b) -> None:
            self.results.report(a + b)

        @asynchronous
        def add(self, a, b) -> Future[int]:
            return AsyncResult(self.add_now(a, b))

        def add_now(self, a, b):
            gate.stop(threading.current_thread())
            return a + b

        @raises(SumError)
        def fail_now(self):
            raise SumError("now")

        @asynchronous
        def fail_silently(self) -> None:
            self.fail(RuntimeError)

        @asynchronous
        @raises(SumError)
        def fail(self, error) -> Future[None]:
            self.has_failed = True
            raise error("as asked")

        def met_failure(self):
            return self.has_failed

        @asynchronous
        def identity(self, value) -> Future[object]:
            return AsyncResult(value)

        @asynchronous
        def flags(self) -> Future[list[bool]]:
            before = self.context.was_cancel_called()
            gate.stop()
            return AsyncResult([before, self.context.was_cancel_called()])

        def overwrite(self, items):
            items[0] = "changed"

        @asynchronous
        def overwrite_later(self, items) -> Future[None]:
            return AsyncResult(self.overwrite(items))

    return deploy(Sums, Results, pool_size=4)


@pytest.fixture
def sums(container, is_remote):
    return container.lookup("Sums", remote=is_remote)


def check_instance(sums, kind):
    if kind is stateful:
        with pytest.raises(NoSuchBeanError):
            sums.met_failure()
        assert type(sums.identity(1).exception()) is NoSuchBeanError
    else:
        assert {sums.met_failure() for _ in range(50)} == {kind is singleton}


def test_add_away(container, sums):
    sums.add_away(4, 5)
    container.wait_until_idle()
    assert container.lookup(Results).reported() == [9]


def test_add_return(sums, gate):
    gate.open()
    assert sums.add(4, 5).get() == 9


def test_add_return_wait_millis(sums, gate):
    future = sums.add(4, 5)
    assert not future.is_done()
    gate.open()
    assert future.get() == future.get(timeout=0) == 9
    assert future.is_done()
    assert not (future.is_cancelled() or future.cancel(True) or future.cancel(False))


def test_add_sync_return(sums, gate):
    gate.open()
    assert sums.add_now(4, 5) == 9
    assert gate.arrived == [threading.current_thread()]


def test_add_sync_throw_exception(sums):
    with pytest.raises(SumError, match="now"):
        sums.fail_now()


def test_void_runtime_exception(container, sums, kind):
    assert sums.fail_silently() is None
    container.wait_until_idle()
    check_instance(sums, kind)


@pytest.mark.parametrize("error", [RuntimeError, AssertionError], ids=["runtime_exception", "error"])
def test_future(sums, kind, error):
    with pytest.raises(ExecutionError) as caught:
        sums.fail(error).get()
    assert type(caught.value.__cause__) is BeanError
    assert type(caught.value.__cause__.__cause__) is error
    check_instance(sums, kind)


def test_future_exception(sums):
    with pytest.raises(ExecutionError) as caught:
        sums.fail(SumError).get()
    assert repr(caught.value.__cause__) == "SumError('as asked')"


def test_future_value_list(sums):
    values = [["a", "b"], [], None]
    assert [sums.identity(value).get() for value in values] == values


@pytest.mark.parametrize("may_interrupt", [True, False])
def test_cancel_may_interrupt_if_running(sums, gate, may_interrupt):
    future = sums.flags()
    gate.expect(1)
    assert not future.cancel(may_interrupt)
    gate.open()
    assert future.get() == [False, may_interrupt]


def test_pass_by_value_or_reference(sums, is_remote):
    sums.overwrite(items := ["mine"])
    assert items == ["mine" if is_remote else "changed"]


def test_pass_by_value_or_reference_async(sums, is_remote):
    sums.overwrite_later(items := ["mine"]).get()
    assert items == ["mine" if is_remote else "changed"]


def test_add_return_concurrent(sums, gate):
    futures = [sums.add(number, 1) for number in range(50)]
    gate.open()
    assert [future.get() for future in futures] == list(range(1, 51))


def test_bean_class_level_return_type(sums):
    assert sums.whole_class().get() is True


def test_bean_class_level_runtime_exception(container, sums, is_remote):
    assert container.lookup("Sums", remote=is_remote).whole_class_silent() is None
    with pytest.raises(ExecutionError) as caught:
        sums.whole_class(fail=True).get()
    assert repr(caught.value.__cause__.__cause__) == "RuntimeError('whole class')"


def test_custom_future_impl(sums):
    future = sums.own_future()
    assert future.get() == future.get() == "home-made"


def test_bean_class_level_sync_method(sums):
    with pytest.raises(BeanError, match="inherited"):
        sums.inherited()


DESCRIPTOR = """<ejb-jar xmlns="https://jakarta.ee/xml/ns/jakartaee" version="4.0"><enterprise-beans><session>
<ejb-name>Described</ejb-name><async-method><method-name>{}</method-name>{}</async-method>
</session></enterprise-beans></ejb-jar>"""
TWO_INTS = "<method-params><method-param>int</method-param><method-param>int</method-param></method-params>"


@pytest.mark.parametrize(
    ("method", "parameters", "arguments"),
    [
        pytest.param("nothing", "", (), id="all_views"),
        pytest.param("two", "", (1, 2), id="all_params"),
        pytest.param("nothing", "<method-params/>", (), id="no_params"),
        pytest.param("two", TWO_INTS, (1, 2), id="int_params"),
        pytest.param("timed", "", (), id="timeout_descriptor_bean"),
    ],
)
def test_a3_marked_in_a_descriptor(deploy, tmp_path, kind, is_remote, method, parameters, arguments):
    @remote
    class Base:
        def timed(self) -> None:
            raise RuntimeError

    if kind is not stateless:
        access_timeout(5)(Base.timed)

    @kind
    @remote
    class Described(Base):
        def nothing(self) -> None:
            raise RuntimeError

        def two(self, a: int, b: int) -> None:
            raise RuntimeError

        def unmarked(self) -> None:
            raise RuntimeError

    (tmp_path / "ejb-jar.xml").write_text(DESCRIPTOR.format(method, parameters), encoding="utf-8")
    container = deploy(Described, descriptors=[tmp_path / "ejb-jar.xml"])
    with pytest.raises(BeanError):
        container.lookup(Described, remote=is_remote).unmarked()
    assert getattr(container.lookup(Described, remote=is_remote), method)(*arguments) is None
    container.wait_until_idle()
    assert container.counts().failed == 1
