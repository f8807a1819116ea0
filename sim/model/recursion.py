"""The SimPy model's job table without events, where service is first come, first served.

A job starts when the earliest-free worker is free (the Kiefer-Wolfowitz recursion), so its whole fate is
known the moment it reaches the pool. The same holds for a request at the request threads. All that is left
is to take the requests in the order in which they are sent, by time and then by client:

    open arrivals (sorted)   \\
    ring (already in order)   >--> earliest-free request thread --> submit: earliest-free worker
    heap (all others)        /                                      poll: is it finished by now?

Whatever needs more than that stays in SimPy alone. Many settings matter only once the queue is full, a job
fails or a client cancels, so the recursion sets out, and gives way to SimPy if one of those happens.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from heapq import heapify, heappop, heappush
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from reference_impl.records import NO_WORKER
from sim.model import polling
from sim.model.draws import Draws
from sim.model.earliest_free import POLLS, SUBMITS, all_free, postpone_first, tally
from sim.model.limits import RECURSION, estimate, jobs_that_fit
from sim.model.polling import RUNNING, Schedule, free_polls, next_gap
from sim.model.run import COLUMNS, COMPLETED, FAILED, LAST_BIN, REJECTED, Columns, Run, Tariff, Traffic
from sim.scenario import Scenario
from sim.scenario.distributions import Floats

TOLD, FORGOTTEN, COMPUTED, POLLED = range(4)  # how a client learns of the end
OUT_OF_DRAWS, OUT_OF_STEPS, NEEDS_EVENTS = -1, -2, -3
WORKER_BITS = (1 << 32) - 1  # of a key in the heap of workers; the bits above them break ties
BRIEF = 1.0  # seconds for which Ctrl-C may go unheard


def may_apply(scenario: Scenario) -> bool:
    """False if the scenario needs SimPy whatever is drawn."""
    pool, strategy = scenario.pool, scenario.polling.strategy
    return not (
        strategy == "blocking"
        or callable(strategy)
        or scenario.crashes.at
        or scenario.cores_can_run_short
        or (scenario.design == "async" and pool.grow_first and pool.widest > pool.size)
        or (scenario.design == "queue" and strategy == "informed" and scenario.queue.send_cost)
    )


class _Pool(NamedTuple):
    workers: int
    places: int  # -1: unbounded
    rejects: bool  # when they are all taken; otherwise the run then needs events


class _Table(NamedTuple):
    submitted: Floats
    admitted: Floats
    started: Floats
    finished: Floats
    noticed: Floats
    polls: Any
    client: Any
    worker: Any


@njit(cache=True, nogil=True)
def _recurse(
    arrivals: Floats,
    first_submits: Floats,
    service: Floats,
    think: Floats,
    patience: Floats,
    horizon: float,
    pool: _Pool,
    learns: int,
    tariff: Tariff,
    plan: Schedule,
    most_steps: int,
    out: _Table,
    counts: Floats,
    stop: Any,
) -> int:
    """Fill `out` and `counts`, and give the number of jobs."""
    workers, places, rejects = pool
    clients = len(first_submits) + len(arrivals) * (learns == POLLED)
    job_of = np.full(clients, -1, np.int32)  # the job that each client polls for
    heap = [(np.inf, -1)] + [(time, client) for client, time in enumerate(first_submits) if time < horizon]
    heapify(heap)
    ring_time, ring_client = np.empty(clients + 1), np.empty(clients + 1, np.int32)
    head = tail = 0
    newest = (-np.inf, -1)

    free_at, free_worker = all_free(workers)
    free_threads, thread_numbers = all_free(tariff.threads)
    tickets = np.empty(len(service) * plan.informed, np.int32)
    jobs = accepted = begun = front = 0

    for _ in range(most_steps):
        sent, client = heap[0]
        in_ring = head != tail and (ring_time[head], np.int64(ring_client[head])) < (sent, client)
        if in_ring:
            sent, client = ring_time[head], ring_client[head]
        if jobs < len(arrivals) and arrivals[jobs] < sent:
            sent, client, job = arrivals[jobs], jobs, -1
        elif client < 0:
            return jobs
        else:
            job = job_of[client]
            if in_ring:
                head = head + 1 if head < clients else 0
            else:
                heappop(heap)

        kind, cost = (SUBMITS, tariff.submit_cost) if job < 0 else (POLLS, tariff.poll_cost)
        # This is `book`, spelt out: numba would count references to its arrays, at half as much time again.
        start = max(sent, free_threads[0]) if tariff.threads else sent
        reply = start + cost
        if tariff.threads:
            postpone_first(free_threads, thread_numbers, reply, 0)
        tally(counts, kind, sent, start, cost, tariff.bin_width)

        if places >= 0 or plan.informed:  # jobs begin in order, so one pointer follows the queue's front
            while front < jobs and not out.started[front] > reply:
                begun += out.worker[front] != NO_WORKER
                front += 1

        noticed = reply
        if job >= 0:
            if stop[0]:
                break
            out.polls[job] += 1
            waits_on = out.finished[job] > reply
        else:
            if jobs == len(service):
                return OUT_OF_DRAWS
            job, jobs, waits_on = jobs, jobs + 1, False
            out.client[job], out.submitted[job], out.admitted[job] = client, sent, reply
            free, worker = free_at[0], free_worker[0] & WORKER_BITS
            if free > reply and 0 <= places <= accepted - begun:
                if not rejects:
                    return NEEDS_EVENTS
                out.started[job], out.finished[job], out.worker[job] = np.nan, reply, NO_WORKER
            else:
                started = max(free, reply)
                if len(patience) and started > reply + patience[job]:
                    return NEEDS_EVENTS
                finished = started + service[job]
                # A job of no length sends an idle worker behind all that have come free in this instant.
                turn = (job + 1) * (WORKER_BITS + 1) if finished == reply else 0
                postpone_first(free_at, free_worker, finished, turn + worker)
                out.started[job], out.finished[job], out.worker[job] = started, finished, worker
                if plan.informed:
                    tickets[job] = accepted
                accepted += 1
                if learns == TOLD:
                    noticed = finished
                elif learns == COMPUTED:
                    out.polls[job] = free_polls(reply, tariff.interval, finished)
                    noticed = reply + out.polls[job] * tariff.interval
                waits_on = learns == POLLED

        if waits_on:
            ahead, running_for = RUNNING, reply - out.started[job]
            if plan.informed and running_for < 0:
                ahead = tickets[job] - begun
            job_of[client] = job
            due = (reply + next_gap(plan, job, out.polls[job], ahead, running_for), client)
            if head == tail or due > newest:
                ring_time[tail], ring_client[tail] = newest = due
                tail = tail + 1 if tail < clients else 0
            else:
                heappush(heap, due)
        else:
            out.noticed[job] = noticed
            if len(first_submits) and noticed + think[job] < horizon:
                job_of[client] = -1
                heappush(heap, (noticed + think[job], client))
    return OUT_OF_STEPS


def run_recursion(draws: Draws) -> Run | None:
    """None if something happens that needs events. It does not watch the heap."""
    scenario, tariff = draws.scenario, Tariff.of(draws.scenario)
    learns = COMPUTED if tariff.polls_are_computed else POLLED
    if not scenario.polling.asks_again:
        learns = FORGOTTEN if scenario.polling.strategy == "none" else TOLD
    if (filled := _fill_table(draws, tariff, learns)) is None:
        return None
    jobs, counts = filled

    count, ran = len(jobs["worker"]), jobs["worker"] != NO_WORKER
    outcome = np.full(count, COMPLETED, np.int8)
    if scenario.job.failure_rate:
        outcome[draws.luck.take(count) < scenario.job.failure_rate] = FAILED
        if (scenario.design == "queue" or scenario.retry.times) and FAILED in outcome:
            return None
    outcome[~ran] = REJECTED
    if learns == FORGOTTEN:
        jobs["noticed"][ran] = np.nan
    jobs |= {
        "job": np.arange(count, dtype=np.int32),
        "payload": draws.payload.take(count),
        "outcome": outcome,
        "attempts": ran.astype(np.int32),
        "spilled": np.broadcast_to(scenario.design == "queue", count),
        "result": draws.result.take(count),
        "tries": np.broadcast_to(np.int32(1), count),
    }
    nothing = np.empty((2, 0))
    computed = (jobs["admitted"], jobs["noticed"]) if learns == COMPUTED else nothing
    traffic = Traffic(tariff, counts[0], counts[1], counts[2], held=nothing, computed_polls=computed)
    return Run.of(scenario, {name: jobs[name] for name in COLUMNS}, traffic)


def _pool(scenario: Scenario, jobs: int) -> _Pool:
    pool = scenario.pool
    workers = min(pool.size if scenario.design == "async" else scenario.workers or jobs, jobs)
    too_many = 2 * jobs_that_fit(scenario)  # a crash is all but certain by then, so why go on
    if scenario.design == "async" and pool.queue is not None and pool.queue <= too_many:
        rejects = pool.overflow == "reject" and pool.widest == pool.size and not scenario.retry.times
        return _Pool(workers, pool.queue, rejects)
    return _Pool(workers, int(too_many) if too_many < jobs else -1, False)


def _fill_table(draws: Draws, tariff: Tariff, learns: int) -> tuple[Columns, Floats] | None:
    """How many jobs closed load will submit is not known beforehand: if the draws run out, start again."""
    scenario, clients = draws.scenario, len(draws.first_submits)
    can_cancel = scenario.design == "async" and scenario.job.patience is not None
    plan = polling.schedule(draws).for_numba()
    work = estimate(scenario)
    room = int(1.2 * work.jobs) + clients if clients else len(draws.arrivals)
    while True:
        # Always writable arrays, or numba would compile a second version for a constant's read-only one.
        needs = (draws.service, True), (draws.think, clients), (draws.patience, can_cancel)
        service, think, patience = (
            np.require(stream.take(room if needed else 0), requirements=["C", "W"])
            for stream, needed in needs
        )
        columns: list[Any] = [*np.empty((5, room)), np.zeros(room, np.int64), *np.empty((2, room), np.int32)]
        out, counts = _Table(*columns), np.zeros((3, LAST_BIN + 1))
        load = (draws.arrivals, draws.first_submits, service, think, patience, scenario.horizon)
        system = (_pool(scenario, room), learns, tariff, plan)
        fill = partial(_recurse, *load, *system, RECURSION.steps, out, counts)
        count = fill(np.zeros(1, bool)) if RECURSION.seconds(work) < BRIEF else _interruptibly(fill)
        if count == NEEDS_EVENTS:
            return None
        if count >= 0:
            table = out._asdict() | {"service": service}
            return {name: column[:count] for name, column in table.items()}, counts
        RECURSION.check_steps(np.inf if count == OUT_OF_STEPS else 0)
        RECURSION.check_jobs(room + 1)
        room = min(2 * room, RECURSION.jobs)


def _interruptibly(fill: Callable[[Any], int]) -> int:
    """Compiled code does not hear Ctrl-C, so it runs on another thread and is told to stop."""
    stop = np.zeros(1, bool)
    with ThreadPoolExecutor(1) as thread:
        try:
            filling = thread.submit(fill, stop)
            while not wait([filling], timeout=0.2).done:  # Windows interrupts no endless wait
                pass
            return filling.result()
        finally:
            stop[0] = True
