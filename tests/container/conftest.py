"""Gates to order threads with, and containers that are closed whatever a test does."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from reference_impl import AsyncResult, Container, Future, SessionContext, asynchronous, resource, stateless

PATIENCE = 60  # only a failing test ever waits this long


class Gate:
    """Beans stop at it until the test lets them through, all together or one name at a time."""

    def __init__(self):
        self.arrived = []
        self._allowed = set()
        self._open = False
        self._changed = threading.Condition()

    def stop(self, name=None):
        with self._changed:
            self.arrived.append(name)
            self._changed.notify_all()
            assert self._changed.wait_for(lambda: self._open or name in self._allowed, PATIENCE)

    def expect(self, count):
        with self._changed:
            assert self._changed.wait_for(lambda: len(self.arrived) >= count, PATIENCE), self.arrived

    def allow(self, name):
        with self._changed:
            self._allowed.add(name)
            self._changed.notify_all()

    def open(self):
        with self._changed:
            self._open = True
            self._changed.notify_all()


@pytest.fixture
def gate():
    return Gate()


@pytest.fixture
def threads():
    """Further clients: `threads.submit(function, ...)` runs it on a thread of its own."""
    with ThreadPoolExecutor(64, thread_name_prefix="client") as executor:
        yield executor


@pytest.fixture
def deploy(gate, threads):
    containers = []

    def deploy(*beans, **settings):
        settings.setdefault("schema", "create table if not exists notes (text)")
        containers.append(Container(*beans, **settings))
        return containers[-1]

    yield deploy
    gate.open()
    for container in containers:
        container.close(drain=False)


@pytest.fixture(scope="session")
def until():
    """Wait for a state that no gate can report, such as a caller blocked inside the container."""

    def until(condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.001)

    return until


@pytest.fixture(scope="session")
def notes():
    return lambda container: [text for (text,) in container.execute("select text from notes order by rowid")]


@pytest.fixture
def held(deploy, gate):
    """A container whose bean's jobs all stop at the gate. Gives the container and the bean."""

    @stateless
    class Held:
        context: SessionContext = resource()

        @asynchronous
        def job(self, name, payload=None) -> Future[object]:
            gate.stop(name)
            return AsyncResult(name)

        @asynchronous
        def echo(self, name, payload) -> Future[object]:
            gate.stop(name)
            return AsyncResult(payload)

        @asynchronous
        def forget(self, name, payload=None) -> None:
            gate.stop(name)

        @asynchronous
        def was_asked_to_stop(self, name) -> Future[bool]:
            gate.stop(name)
            return AsyncResult(self.context.was_cancel_called())

        def synchronous(self, name):
            gate.stop(name)
            return name

    def held(**settings):
        container = deploy(Held, **settings)
        return container, container.lookup(Held)

    return held
