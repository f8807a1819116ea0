"""Who took up what, and when: the queue, the workers, the memory and the request threads of a run."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reference_impl.records import NO_WORKER
from sim.analysis.spans import Spans
from sim.model.run import COMPLETED, LAST_BIN, Columns, Run
from sim.scenario.distributions import Floats


class Requests(NamedTuple):
    """Sums over each interval between `edges`."""

    edges: Floats
    polls: Floats
    submits: Floats
    latency: Floats
    busy: Floats  # seconds of request threads

    def between(self, values: Floats, since: float, until: float) -> float:
        totals = np.interp([since, until], self.edges, np.concatenate([[0.0], np.cumsum(values)]))
        return float(totals[1] - totals[0])


class Occupancy:
    def __init__(self, run: Run) -> None:
        self.run = run

    def _of_all_attempts(self, spans: Callable[[Columns], Spans]) -> Spans:
        return Spans.join(spans(self.run.jobs), spans(self.run.earlier))

    @cached_property
    def end(self) -> float:
        """When the last job was over and its client knew."""
        jobs = self.run.jobs
        return float(max(jobs["finished"].max(initial=0.0), np.fmax.reduce(jobs["noticed"], initial=0.0)))

    @cached_property
    def waiting(self) -> Spans:
        """Blocked and spilled jobs wait too."""
        return self._of_all_attempts(lambda jobs: Spans.of(jobs["admitted"], _left_the_queue(jobs)))

    @cached_property
    def running(self) -> Spans:
        return self._of_all_attempts(lambda jobs: Spans.of(jobs["started"], jobs["finished"]))

    @cached_property
    def busy_workers(self) -> Spans:
        """As `running`, without the jobs that their callers ran."""

        def spans(jobs: Columns) -> Spans:
            on_worker = jobs["worker"] != NO_WORKER
            starts = jobs["started"] if on_worker.all() else np.where(on_worker, jobs["started"], np.nan)
            return Spans.of(starts, jobs["finished"])

        return self._of_all_attempts(spans)

    @cached_property
    def waiting_bytes(self) -> Spans:
        def spans(jobs: Columns) -> Spans:
            if not jobs["payload"].any():
                return Spans.of(np.empty(0), np.empty(0))
            starts = np.where(jobs["spilled"], np.nan, jobs["admitted"])
            return Spans.of(starts, _left_the_queue(jobs), jobs["payload"])

        return self._of_all_attempts(spans)

    @cached_property
    def running_bytes(self) -> Spans:
        def spans(jobs: Columns) -> Spans:
            sizes = jobs["payload"] + self.run.stack if self.run.stack else jobs["payload"]
            return Spans.of(jobs["started"], jobs["finished"], sizes)

        return self._of_all_attempts(spans)

    @cached_property
    def result_bytes(self) -> Spans:
        jobs = self.run.jobs
        if self.run.design == "queue" or not jobs["result"].any():
            return Spans.of(np.empty(0), np.empty(0))
        starts = np.where(jobs["outcome"] == COMPLETED, jobs["finished"], np.nan)
        return Spans.of(starts, np.fmin(jobs["noticed"], self._results_dropped_at()), jobs["result"])

    @cached_property
    def all_bytes(self) -> Spans:
        if len(self.run.earlier["job"]) or self.run.stack or self.run.jobs["spilled"].any():
            return Spans.join(self.waiting_bytes, self.running_bytes, self.result_bytes)
        jobs = self.run.jobs  # each payload is in memory for one stretch, which halves the work
        return Spans.join(Spans.of(jobs["admitted"], jobs["finished"], jobs["payload"]), self.result_bytes)

    def _results_dropped_at(self) -> Floats:
        """When a result that nobody claims leaves the memory: by expiry, by a crash, or never."""
        finished: Floats = self.run.jobs["finished"]
        crashes = np.array([crash.time for crash in self.run.crashes] + [np.inf])
        dropped: Floats = crashes[np.searchsorted(crashes, finished)]
        return np.minimum(dropped, finished + (self.run.result_expiry or np.inf), out=dropped)

    def results_missed(self) -> int:
        """Completed jobs whose result was gone by the time their client asked for it."""
        jobs = self.run.jobs
        if self.run.design == "queue" or not (self.run.crashes or self.run.result_expiry):
            return 0
        late = (jobs["noticed"] > jobs["finished"]) & (jobs["noticed"] >= self._results_dropped_at())
        return int(np.count_nonzero(late & (jobs["outcome"] == COMPLETED)))

    @cached_property
    def requests(self) -> Requests | None:
        if (traffic := self.run.traffic) is None:
            return None
        tariff, width = traffic.tariff, traffic.tariff.bin_width
        count = min(LAST_BIN + 1, int(max(self.end, self.run.horizon) / width) + 2)
        edges = np.arange(count + 1, dtype=np.float64) * width
        edges[-1] = max(edges[-1], self.end)

        def seconds(stretches: Spans) -> Floats:
            areas = stretches.areas(0.0, width, count)
            areas[-1] = stretches.area(edges[-2], edges[-1])
            return areas

        polls = traffic.polls[:count] + seconds(Spans.of(*traffic.computed_polls)) / tariff.interval
        submits = traffic.submits[:count]
        busy = polls * tariff.poll_cost + submits * tariff.submit_cost + seconds(Spans.of(*traffic.held))
        return Requests(edges, polls, submits, traffic.latency[:count], busy)


def _left_the_queue(jobs: Columns) -> Floats:
    started: Floats = jobs["started"]
    return np.fmin(started, jobs["finished"]) if np.isnan(started.sum()) else started
