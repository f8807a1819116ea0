"""The worker pool: admission, the four overflow policies, memory, live counts and the job table."""

import dataclasses
import gc
import math
import sys
import tempfile
import threading
import weakref

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sim
from reference_impl import (
    AsyncResult,
    BeanError,
    Container,
    ExecutionError,
    Future,
    JobRecord,
    PoolSettings,
    RejectedError,
    asynchronous,
    stateless,
)
from reference_impl.payloads import payload_of


class Payload:
    """Something to hold a weak reference to."""

    def __init__(self, size=1000):
        self.data = bytes(size)


@pytest.fixture
def spill_files(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return lambda: list(tmp_path.glob("beanlab-spill-*"))


def shape(container):
    counts = container.counts()
    return counts.workers, counts.busy, counts.queued


def test_the_pool_grows_only_once_the_queue_is_full_and_the_new_job_overtakes(held, gate):
    container, bean = held(pool_size=1, max_size=2, queue=2)
    shapes = []
    for name in "abcd":
        bean.job(name)
        shapes.append(shape(container))
    assert shapes == [(1, 1, 0), (1, 1, 1), (1, 1, 2), (2, 2, 2)]
    with pytest.raises(RejectedError):
        bean.job("e")
    gate.expect(2)
    assert set(gate.arrived) == {"a", "d"}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, (16, 16, 24)),
        ({"pool": "GlassFish"}, (16, 16, 24)),
        ({"pool": "glassfish", "pool_size": 33}, (33, 33, 7)),
        ({"pool": "glassfish", "queue": 10}, (30, 30, 10)),
        ({"pool": "wildfly"}, (10, 10, 30)),
        ({"pool": "tomee", "queue": "unbounded"}, (5, 5, 35)),
        ({"pool": PoolSettings(2, max_size=6, grow_first=True)}, (6, 6, 34)),
    ],
)
def test_how_wide_forty_jobs_run(held, settings, expected):
    container, bean = held(**settings)
    for number in range(40):
        bean.forget(number)
    assert shape(container) == expected


def test_a_job_goes_to_the_worker_that_has_been_idle_longest(held, gate):
    _, bean = held(pool_size=3)
    futures = {name: bean.job(name) for name in "abc"}
    for name in "bca":
        gate.allow(name)
        futures[name].get()
    assert [bean.job(name).record.worker for name in "xyz"] == [1, 2, 0]


def test_extra_workers_retire_and_their_numbers_are_not_used_again(held, gate, until):
    container, bean = held(pool_size=1, max_size=3, queue=0, keep_alive=0)
    futures = [bean.job(name) for name in "abc"]
    for count, future, name in zip([2, 1, 1], futures, "abc", strict=True):
        gate.allow(name)
        future.get()
        until(lambda count=count: container.counts().workers == count)
    assert [bean.job(name).record.worker for name in "xy"] == [2, 3]


def test_a_client_that_has_its_result_finds_the_worker_free(held, gate):
    gate.open()
    _, bean = held(pool_size=1, queue=0)
    assert [bean.job(number).get() for number in range(500)] == list(range(500))


def test_a_cancelled_job_frees_its_place_at_once(held):
    container, bean = held(pool_size=1, queue=1)
    bean.job("running")
    assert bean.job("waiting", bytes(100)).cancel()
    assert container.counts().bytes_waiting == 0
    bean.job("next")
    assert shape(container) == (1, 1, 1)


@pytest.mark.parametrize("queue", [0, 1])
def test_blocked_callers_get_in_in_order_of_arrival(held, gate, threads, until, queue):
    container, bean = held(pool_size=1, queue=queue, overflow="block")
    for number in range(1 + queue):
        bean.job(number)
    callers = []
    for number in range(1 + queue, 6):
        callers.append(threads.submit(bean.job, number, bytes(10)))
        until(lambda: container.counts().blocked == len(callers))
    assert container.counts().bytes_waiting == 10 * len(callers)
    gate.allow(0)
    callers[0].result()
    assert container.counts().blocked == len(callers) - 1
    gate.open()
    container.close()
    assert gate.arrived == list(range(6))


def test_a_cancellation_lets_a_blocked_caller_in(held, threads, until):
    container, bean = held(pool_size=1, queue=1, overflow="block")
    bean.job("running")
    waiting = bean.job("waiting")
    caller = threads.submit(bean.job, "blocked")
    until(lambda: container.counts().blocked == 1)
    waiting.cancel()
    assert not caller.result().running()
    assert shape(container) == (1, 1, 1)


def test_a_blocked_caller_is_rejected_at_the_timeout(held):
    container, bean = held(pool_size=1, queue=0, overflow="block", block_timeout=0.01)
    bean.job("running")
    with pytest.raises(RejectedError, match=r"No place came free in 0\.01 s"):
        bean.job("blocked", bytes(10))
    counts = container.counts()
    assert (counts.blocked, counts.rejected, counts.bytes_waiting) == (0, 1, 0)


def test_with_caller_runs_the_call_returns_a_finished_future(held, gate):
    container, bean = held(pool_size=1, queue=0, overflow="caller-runs")
    bean.job("running")
    gate.allow("mine")
    future = bean.job("mine")
    assert (future.done(), future.get(), future.record.worker, future.record.attempts) == (
        True,
        "mine",
        -1,
        1,
    )
    assert shape(container) == (1, 1, 0)


def test_spilled_arguments_leave_memory_and_come_back(held, gate, spill_files):
    container, bean = held(pool_size=1, queue=0, overflow="spill")
    bean.job("running")
    payload = Payload(100_000)
    original, future = weakref.ref(payload), bean.echo("spilled", payload=payload)
    del payload
    assert original() is None
    assert [file.stat().st_size > 100_000 for file in spill_files()] == [True]
    assert (container.counts().spilled, container.counts().bytes_waiting) == (1, 0)
    gate.open()
    assert future.get().data == bytes(100_000)
    assert future.record.spilled and not spill_files()


def test_spilled_jobs_hold_no_place_and_keep_their_turn(held, gate, spill_files):
    container, bean = held(pool_size=1, queue=1, overflow="spill")
    futures = {name: bean.job(name) for name in "abcd"}
    futures["b"].cancel()
    futures["c"].cancel()
    assert len(spill_files()) == 1
    futures |= {name: bean.job(name) for name in "ef"}
    assert [name for name, future in futures.items() if future.record.spilled] == ["c", "d", "f"]
    gate.open()
    container.close()
    assert gate.arrived == list("adef")


def test_handles_and_local_classes_survive_spilling(held, gate):
    @dataclasses.dataclass
    class Local:
        value: object

    _, bean = held(pool_size=1, queue=0, overflow="spill")
    first = bean.job("running")
    payload = Local([bean, first, lambda: None])
    future = bean.echo("spilled", payload)
    gate.open()
    assert future.get() == payload and future.get() is not payload


def test_what_cannot_be_spilled_is_rejected_and_what_cannot_be_read_back_fails(held, gate, spill_files):
    container, bean = held(pool_size=1, queue=0, overflow="spill")
    bean.job("running")
    with pytest.raises(RejectedError, match=r"cannot pickle.*Pass arguments that pickle can write"):
        bean.job("lock", threading.Lock())
    assert not spill_files()
    future = bean.job("spilled")
    spill_files()[0].unlink()
    gate.open()
    with pytest.raises(ExecutionError, match="could not be read back"):
        future.get()
    assert [job.outcome for job in container.jobs()] == ["completed", "rejected", "failed"]


@pytest.mark.parametrize("ending", ["completed", "cancelled", "closed"])
def test_a_job_lets_go_of_its_arguments_while_its_future_lives(held, gate, threads, ending):
    container, bean = held(pool_size=1)
    bean.job("running")
    payload = Payload()
    original, future = weakref.ref(payload), bean.job("job", payload)
    del payload
    assert original() is not None
    if ending == "completed":
        gate.open()
        future.get()
    elif ending == "cancelled":
        future.cancel()
    else:
        container.pool.shut(drain=False)
    assert future.done() and original() is None


def test_a_failed_job_lets_go_of_its_arguments_though_its_traceback_lives(deploy):
    @stateless
    class Bean:
        @asynchronous
        def run(self, payload) -> Future[None]:
            try:
                self._look_at(payload)
            except KeyError as error:
                raise ExceptionGroup("several", [error]) from None

        def _look_at(self, payload):
            raise KeyError

    payload = Payload()
    original, future = weakref.ref(payload), deploy(Bean).lookup(Bean).run(payload)
    del payload
    assert isinstance(future.exception(), BeanError)
    gc.collect()
    assert original() is None


def test_a_system_without_threads_rejects_the_call(held, gate, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    container, bean = held()
    with monkeypatch.context() as patch, pytest.raises(RejectedError, match="no worker could be started"):
        patch.setattr(threading.Thread, "start", refuse)
        bean.job("a")
    gate.open()
    assert bean.job("b").get() == "b"
    assert shape(container) == (1, 0, 0)


def test_live_counts_and_the_job_table(held, gate, threads):
    container, bean = held(pool_size=1, queue=2)
    running = bean.job(0, bytes(100))
    with container.caller("ada", client=7):
        bean.forget(1, "x" * 20)
    cancelled = threads.submit(bean.job, 2, bytes(3)).result()
    with pytest.raises(RejectedError):
        bean.job(3)
    assert dataclasses.asdict(container.counts()) == {
        "workers": 1,
        "busy": 1,
        "queued": 2,
        "spilled": 0,
        "blocked": 0,
        "bytes_waiting": 23,
        "bytes_running": 100,
        "submitted": 4,
        "completed": 0,
        "failed": 0,
        "rejected": 1,
        "cancelled": 0,
    }
    assert not running.is_done() and not running.is_done() and cancelled.cancel()
    gate.open()
    running.get()
    container.close()
    table = container.job_table()
    assert table[["job", "client", "polls", "payload", "outcome", "worker", "attempts"]].values.tolist() == [
        [0, 0, 2, 100, "completed", 0, 1],
        [1, 7, 0, 20, "completed", 0, 1],
        [2, 1, 0, 3, "cancelled", -1, 0],
        [3, 0, 0, 0, "rejected", -1, 0],
    ]
    first, second = container.jobs()[:2]
    assert 0 <= first.submitted <= first.started <= first.finished <= min(first.noticed, second.started)
    assert math.isnan(second.noticed) and table.started.isna().tolist() == [False, False, True, True]


@pytest.mark.parametrize("calls", [0, 3])
def test_the_job_table_has_the_simulators_columns_and_types(held, gate, calls):
    gate.open()
    container, bean = held()
    for number in range(calls):
        bean.job(number).get()
    scenario = {"duration": 10, "arrivals": {"rate": 1}, "job": {"service": 1}, "pool": {"size": 2}}
    predicted = sim.simulate(sim.Scenario.from_dict(scenario), replications=1, engine="simpy").jobs
    table = container.job_table()
    assert list(table) == [field.name for field in dataclasses.fields(JobRecord)]
    assert [dtype.kind for dtype in table.dtypes] == [dtype.kind for dtype in predicted[list(table)].dtypes]
    assert table.outcome.dtype == predicted.outcome.dtype


def test_the_simulators_metrics_serve_a_real_run(held, gate):
    container, bean = held(pool_size=1, queue=2)
    futures = [bean.job(number, bytes(1000)) for number in range(3)]
    with pytest.raises(RejectedError):
        bean.job(3)
    gate.open()
    container.close()
    metrics = sim.observe(container.jobs(), workers=1).metrics["mean"]
    assert metrics[["completed", "rejected", "queue_peak", "memory_peak"]].tolist() == [3, 1, 2, 3000]
    waits = [future.record.started - future.record.submitted for future in futures]
    assert metrics["wait_mean"] == pytest.approx(sum(waits) / 3)


def test_the_history_is_bounded_and_the_totals_are_not(held, gate):
    gate.open()
    container, bean = held(history=3)
    for number in range(10):
        bean.job(number).get()
    assert [job.job for job in container.jobs()] == [7, 8, 9]
    assert container.counts().completed == 10


@dataclasses.dataclass(slots=True)
class Slotted:
    data: bytes


@pytest.mark.parametrize(
    "make",
    [
        lambda: bytes(10**6),
        lambda: np.zeros(125_000),
        lambda: memoryview(bytes(10**6)),
        lambda: pd.DataFrame({"x": np.zeros(125_000)}),
        lambda: [bytes(10_000) for _ in range(100)],
        lambda: {"pages": {"scan": bytes(10**6)}, "title": "x"},
        lambda: {bytes([number]) * 10_000 for number in range(100)},
        lambda: [float(number) for number in range(31_000)],
        lambda: [bytes(10**6)] * 100,
        lambda: Payload(10**6),
        lambda: Slotted(bytes(10**6)),
    ],
)
def test_a_megabyte_is_measured_as_one_however_it_is_wrapped(make):
    assert payload_of([make()]) == pytest.approx(10**6, rel=0.05)


def test_measuring_ends_on_cycles_and_on_deep_nesting():
    loop = []
    loop.append(loop)
    deep = []
    for _ in range(5000):
        deep = [deep]
    assert payload_of([loop]) == sys.getsizeof(loop)
    assert payload_of([deep]) > 0


@given(
    size=st.integers(1, 3),
    extra=st.integers(0, 2),
    queue=st.integers(0, 3),
    steps=st.lists(
        st.tuples(st.sampled_from(["submit", "submit", "finish", "cancel"]), st.integers(0, 9)), max_size=30
    ),
)
def test_any_sequence_of_events_matches_a_plain_model_of_the_jdk_pool(size, extra, queue, steps):
    @stateless
    class Bean:
        @asynchronous
        def job(self, release) -> Future[None]:
            return AsyncResult(release.wait(60))

    workers, running, waiting, releases = 0, [], [], {}
    with Container(Bean, pool_size=size, max_size=size + extra, queue=queue) as container:
        try:
            for step, pick in steps:
                if step == "submit":
                    grows = workers < size or (
                        len(running) == workers < size + extra and len(waiting) == queue
                    )
                    workers += grows
                    line = running if len(running) < workers else waiting if len(waiting) < queue else None
                    try:
                        future = container.lookup(Bean).job(release := threading.Event())
                        releases[future] = release
                        line.append(future)
                    except RejectedError:
                        assert line is None
                elif step == "finish" and running:
                    releases[future := running.pop(pick % len(running))].set()
                    future.get()
                    running += [waiting.pop(0)] if waiting else []
                elif step == "cancel" and waiting:
                    assert waiting.pop(pick % len(waiting)).cancel()
                assert shape(container) == (workers, len(running), len(waiting))
                assert {future for future in releases if future.running()} == set(running)
        finally:
            for release in releases.values():
                release.set()
