"""What a scenario is and what limits it, in plain words."""

from collections.abc import Iterator
from math import isnan

from reference_impl.records import NO_WORKER
from sim.analysis.intervals import Interval
from sim.analysis.metrics import format_metric
from sim.analysis.steady_state import outrun
from sim.model.run import Run
from sim.scenario import Scenario
from sim.scenario.units import counted, format_number, format_share, format_size, format_time

SATURATED = 0.95
CRASHES_NAMED = 3


def describe(scenario: Scenario) -> str:
    if scenario.clients is not None:
        load = counted(scenario.clients.count, "client")
    elif scenario.replay is not None:
        load = "A replayed log"
    else:
        assert scenario.arrivals is not None
        rate = scenario.arrivals.constant_rate
        load = "A changing load" if rate is None else f"Arrivals at {format_number(rate)}/s"
        load += " with bursts" if scenario.arrivals.bursts else ""
    pool = scenario.pool
    queue = "an unbounded queue"
    if pool.queue is not None:
        queue = f"{counted(pool.queue, 'waiting place')} ({pool.overflow})"
    width = f"{pool.size:,}" + (f" to {pool.widest:,}" if pool.widest > pool.size else "")
    design = {
        "async": f"a pool of {width} with {queue}",
        "queue": f"a message queue with {counted(scenario.workers or 0, 'listener')}",
        "rogue": "a rogue thread for each",
    }[scenario.design]
    return f"{load}, jobs of {format_time(scenario.mean_service)} on average, {design}."


class Findings:
    def __init__(
        self, scenario: Scenario | None, run: Run, estimates: dict[str, Interval], overload: str | None
    ) -> None:
        self.scenario, self.run, self.overload = scenario, run, overload
        self.mean = {name: estimate.mean for name, estimate in estimates.items()}
        self.shown = {name: format_metric(name, value) for name, value in self.mean.items()}

    def all(self) -> Iterator[str]:
        if not self.mean["submitted"]:
            yield "No job was submitted. Raise the duration or the load."
            return
        if self.overload:
            yield (
                f"The system is overloaded and has no steady state. {self.overload}. The backlog grows for "
                "as long as the load lasts, so there is no mean wait, and the peaks depend on the duration."
            )
        yield from self._crashes()
        requests_limit = self.mean["request_utilization"] >= SATURATED
        if requests_limit:
            yield (
                f"The request threads are the limit. They are {self.shown['request_utilization']} busy with "
                f"{self.shown['requests_per_s']} requests a second, and a request takes "
                f"{self.shown['request_latency_mean']}."
            )
        if not self.overload:
            yield from self._workers(is_only_limit=not requests_limit)
        yield from self._losses()
        yield from self._polling()
        yield from self._memory()

    def _crashes(self) -> Iterator[str]:
        if not self.mean["crashes"]:
            return
        crashes = self.run.crashes
        by_heap = not crashes or any(crash.heap_in_use for crash in crashes)
        cause = f"The heap of {format_size(self.run.heap or 0)} fills up, and the" if by_heap else "The"
        times = ", ".join(format_time(crash.time) for crash in crashes[:CRASHES_NAMED])
        more = f" and {len(crashes) - CRASHES_NAMED:,} more times" if len(crashes) > CRASHES_NAMED else ""
        when = f"at {times}{more}" if crashes else "not at all"
        yield (
            f"{cause} server crashes. In the first replication it does so {when}. On average a run has "
            f"{counted(self.mean['crashes'], 'crash', 'crashes')}, "
            f"and loses {counted(self.mean['lost'], 'job')}."
        )

    def _workers(self, is_only_limit: bool) -> Iterator[str]:
        mean, shown, scenario = self.mean, self.shown, self.scenario
        cores = scenario.cpu.cores if scenario else None
        if cores and mean["threads_peak"] > cores and not isnan(mean["response_mean"]):
            yield (
                f"Up to {shown['threads_peak']} jobs share {counted(cores, 'core')}. Each is then slowed "
                f"down, and a response takes {shown['response_mean']} on average."
            )
        if self.run.workers is None:
            yield f"Nothing bounds the threads. Up to {shown['threads_peak']} run at once."
            return
        busy = f"{shown['utilization']} busy"
        waits = f"A job waits {shown['wait_mean']} on average, and one in 20 more than {shown['wait_p95']}."
        if isnan(mean["wait_mean"]):
            waits = "No job that was submitted after the warm-up has started, so no wait was measured."
        if mean["utilization"] >= SATURATED:
            yield f"The pool is {'the' if is_only_limit else 'a'} limit: its workers are {busy}. {waits}"
        elif mean["waited_share"] >= 0.05:
            crowded = f"{shown['waited_share']} of the jobs find no free worker"
            yield f"The pool is {busy} on average, and {crowded}. {waits}"
        elif mean["rejected_share"] > 0.01 or not is_only_limit:
            yield f"The pool is {busy}."
        else:
            yield f"The pool keeps up: it is {busy}, and {shown['waited_share']} of the jobs have to wait."
        if scenario and (warning := outrun(scenario, mean["completed"])):
            yield warning
        if scenario and scenario.design == "async" and (scenario.pool.max_size or 0) > scenario.pool.widest:
            yield (
                f"The pool never grows to its max_size of {scenario.pool.max_size}. It grows only when the "
                "queue is full, and an unbounded queue never is."
            )

    def _losses(self) -> Iterator[str]:
        if self.mean["rejected_share"] > 0:
            yield f"{self.shown['rejected_share']} of the jobs are rejected."
        jobs = self.run.jobs
        overflowed = {
            "are run by their callers": (jobs["worker"] == NO_WORKER) & (jobs["started"] >= 0),
            "are spilled to disk": jobs["spilled"] & (self.run.design == "async"),
        }
        for fate, flags in overflowed.items():
            if flags.any():
                yield f"In the first replication, {format_share(float(flags.mean()))} of the jobs {fate}."
        if self.mean["cancelled_share"] > 0:
            yield f"{self.shown['cancelled_share']} of the jobs are cancelled while they wait."
        if self.mean["results_missed"] > 0:
            yield f"On average {self.shown['results_missed']} results are gone when their client asks."

    def _polling(self) -> Iterator[str]:
        shown = self.shown
        if self.mean["polls_per_job"] > 1 and not isnan(self.mean["notice_lag_mean"]):
            yield (
                f"Polling makes {shown['polls_per_s']} requests a second, {shown['polls_per_job']} for each "
                f"job. A client learns of its result {shown['notice_lag_mean']} late."
            )

    def _memory(self) -> Iterator[str]:
        parts = {"waiting payloads": "waiting", "running jobs": "running", "unclaimed results": "results"}
        if self.mean["memory_peak"] > 0:
            largest = max(parts, key=lambda part: self.mean[f"memory_{parts[part]}_peak"])
            heap = f" against a heap of {format_size(self.run.heap)}" if self.run.heap else ""
            yield f"Memory peaks at {self.shown['memory_peak']}{heap}. The largest part is {largest}."
