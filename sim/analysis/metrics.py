"""The figures of one run. docs/metrics.md defines each."""

from difflib import get_close_matches
from math import nan
from typing import Literal, NamedTuple

import numpy as np

from reference_impl.records import OUTCOMES
from sim.analysis.occupancy import Occupancy
from sim.errors import InputError
from sim.model.run import CANCELLED, COMPLETED, FAILED, REJECTED, Columns
from sim.scenario.distributions import Floats
from sim.scenario.table import plain_key
from sim.scenario.units import format_number, format_share, format_size, format_time


class Metric(NamedTuple):
    unit: Literal["count", "share", "rate", "time", "size"]
    label: str
    needs_steady_state: bool = False  # under overload it grows with the length of the run


METRICS = {
    "submitted": Metric("count", "jobs submitted"),
    "completed": Metric("count", "jobs completed"),
    "failed": Metric("count", "jobs failed"),
    "rejected": Metric("count", "jobs rejected"),
    "cancelled": Metric("count", "jobs cancelled"),
    "lost": Metric("count", "jobs lost"),
    "repeated": Metric("count", "jobs run more than once"),
    "retried": Metric("count", "jobs submitted again"),
    "results_missed": Metric("count", "results missed"),
    "crashes": Metric("count", "crashes"),
    "rejected_share": Metric("share", "share rejected"),
    "cancelled_share": Metric("share", "share cancelled"),
    "waited_share": Metric("share", "share that had to wait"),
    "throughput": Metric("rate", "completed a second"),
    "utilization": Metric("share", "workers busy"),
    "threads_peak": Metric("count", "most running at once"),
    "wait_mean": Metric("time", "mean wait", True),
    "wait_p50": Metric("time", "median wait", True),
    "wait_p95": Metric("time", "95% wait at most", True),
    "wait_p99": Metric("time", "99% wait at most", True),
    "response_mean": Metric("time", "mean response time", True),
    "response_p95": Metric("time", "95% respond within", True),
    "queue_mean": Metric("count", "mean queue", True),
    "queue_peak": Metric("count", "longest queue"),
    "memory_peak": Metric("size", "peak memory"),
    "memory_waiting_peak": Metric("size", "peak waiting payloads"),
    "memory_running_peak": Metric("size", "peak running payloads"),
    "memory_results_peak": Metric("size", "peak unclaimed results"),
    "requests_per_s": Metric("rate", "requests a second"),
    "polls_per_s": Metric("rate", "polls a second"),
    "polls_per_job": Metric("count", "polls a job"),
    "notice_lag_mean": Metric("time", "mean notice lag"),
    "request_utilization": Metric("share", "request threads busy"),
    "request_latency_mean": Metric("time", "mean request latency"),
}


def known_metric(name: str) -> str:
    if (metric := plain_key(name)) in METRICS:
        return metric
    close = get_close_matches(metric, METRICS, n=2)
    guess = f" Did you mean {' or '.join(close)}?" if close else ""
    raise InputError(f"{name} is not a metric.{guess} The metrics are {', '.join(METRICS)}.")


def format_metric(name: str, value: float) -> str:
    formats = {"time": format_time, "size": format_size, "share": format_share}
    return formats.get(METRICS[name].unit, format_number)(value)


def format_estimate(name: str, mean: float, high: float = nan, steady: bool = True) -> str:
    """A cell of a table: the mean, and half the width of its interval where that is above 0.1%."""
    if not steady and METRICS[name].needs_steady_state:
        return "no steady state"
    margin = f" ±{format_metric(name, float(f'{high - mean:.2g}'))}" if high - mean > mean / 1000 else ""
    return format_metric(name, mean) + margin


def measure(occupancy: Occupancy, since: float, until: float) -> dict[str, float]:
    """Counts and peaks cover the whole run. The rest covers this time, or the jobs submitted from `since`."""
    jobs = occupancy.run.jobs
    first = np.searchsorted(jobs["submitted"], since) if since else 0
    values = {
        **_counts(occupancy),
        **_per_job({name: column[first:] for name, column in jobs.items()}),
        **_pool(occupancy, since, until),
        **_memory(occupancy),
        **_requests(occupancy, since, until),
    }
    return {name: float(values.get(name, nan)) for name in METRICS}


def _counts(occupancy: Occupancy) -> dict[str, float]:
    run = occupancy.run
    return {
        "submitted": len(run.jobs["job"]),
        **{outcome: _count(run.jobs["outcome"] == code) for code, outcome in enumerate(OUTCOMES)},
        "repeated": _count(run.jobs["attempts"] > 1),
        "retried": _count(run.jobs["tries"] > 1),
        "results_missed": occupancy.results_missed(),
        "crashes": len(run.crashes),
    }


def _per_job(jobs: Columns) -> dict[str, float]:
    outcome = jobs["outcome"]
    ran_to_its_end = outcome <= FAILED

    def of_those(values: Floats) -> Floats:
        return values if ran_to_its_end.all() else values[ran_to_its_end]

    wait_mean, wait_p50, wait_p95, wait_p99 = _summarize(jobs["started"] - jobs["submitted"], 0.5, 0.95, 0.99)
    response_mean, response_p95 = _summarize(of_those(jobs["finished"] - jobs["submitted"]), 0.95)
    rejected = _count(outcome == REJECTED)
    accepted = len(outcome) - rejected
    return {
        "rejected_share": _ratio(rejected, len(outcome)),
        "cancelled_share": _ratio(_count(outcome == CANCELLED), len(outcome)),
        "waited_share": _ratio(accepted - _count(jobs["started"] == jobs["admitted"]), accepted),
        "wait_mean": wait_mean,
        "wait_p50": wait_p50,
        "wait_p95": wait_p95,
        "wait_p99": wait_p99,
        "response_mean": response_mean,
        "response_p95": response_p95,
        "polls_per_job": _ratio(jobs["polls"].sum(), accepted),
        "notice_lag_mean": _summarize(of_those(jobs["noticed"] - jobs["finished"]))[0],
    }


def _pool(occupancy: Occupancy, since: float, until: float) -> dict[str, float]:
    run, length = occupancy.run, until - since
    finished = run.jobs["finished"]
    after_warmup = finished > since if since else True
    completed = _count((run.jobs["outcome"] == COMPLETED) & after_warmup & (finished <= until))
    return {
        "throughput": _ratio(completed, length),
        "utilization": _ratio(occupancy.busy_workers.area(since, until), length * (run.workers or 0)),
        "threads_peak": occupancy.running.peak(),
        "queue_mean": _ratio(occupancy.waiting.area(since, until), length),
        "queue_peak": occupancy.waiting.peak(),
    }


def _memory(occupancy: Occupancy) -> dict[str, float]:
    # The job that bursts the heap is lost in the same instant, so the job table alone would miss it.
    at_crashes = [crash.heap_in_use or 0.0 for crash in occupancy.run.crashes]
    return {
        "memory_peak": max([occupancy.all_bytes.peak(), *at_crashes]),
        "memory_waiting_peak": occupancy.waiting_bytes.peak(),
        "memory_running_peak": occupancy.running_bytes.peak(),
        "memory_results_peak": occupancy.result_bytes.peak(),
    }


def _requests(occupancy: Occupancy, since: float, until: float) -> dict[str, float]:
    if (requests := occupancy.requests) is None or occupancy.run.traffic is None:
        return {}
    polls, submits, latency, busy = (requests.between(values, since, until) for values in requests[1:])
    return {
        "requests_per_s": _ratio(polls + submits, until - since),
        "polls_per_s": _ratio(polls, until - since),
        "request_utilization": min(_ratio(busy, (until - since) * occupancy.run.traffic.tariff.threads), 1.0),
        "request_latency_mean": _ratio(latency, polls + submits),
    }


def _summarize(values: Floats, *levels: float) -> list[float]:
    """The mean and these quantiles, as `np.nanquantile` gives them. It reorders `values`."""
    if np.isnan(total := values.sum()):
        values = values[~np.isnan(values)]
        total = values.sum()
    if not len(values):
        return [nan] * (1 + len(levels))
    summary, settled = [float(total) / len(values)], 0
    for level in levels:  # one at a time, since only then is NumPy's selection vectorised
        below = int(place := level * (len(values) - 1))
        values[settled:].partition(below - settled)
        low, high = values[below], values[min(below + 1, len(values) - 1) :].min()
        summary.append(low + (place - below) * (high - low))
        settled = below
    return summary


def _count(flags: np.typing.NDArray[np.bool_]) -> int:
    return int(np.count_nonzero(flags))


def _ratio(amount: float, whole: float) -> float:
    return amount / whole if whole else nan
