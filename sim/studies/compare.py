"""The same jobs through all three designs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

from sim.analysis.metrics import METRICS, format_estimate, format_metric
from sim.report import Report, Reported
from sim.result import Result
from sim.scenario import Scenario
from sim.scenario.units import counted
from sim.simulation import Engine, simulate

if TYPE_CHECKING:
    import pandas as pd

    from sim.plots.style import Figure

DESIGNS = ("rogue", "queue", "async")
COMPARED = [
    *("wait_mean", "response_mean", "response_p95", "threads_peak", "memory_peak", "crashes"),
    *("submitted", "completed", "lost", "rejected", "failed", "cancelled", "repeated", "retried"),
]
_ONLY_IF_ANY = ("crashes", "failed", "cancelled", "retried")


def compare(
    scenario: Scenario | str | PathLike[str], replications: int = 10, engine: Engine = "auto"
) -> "Comparison":
    """Simulate a scenario once for each design. Job number k is the same job in all three."""
    scenario = Scenario.of(scenario)
    results = {name: simulate(scenario.replace({"design": name}), replications, engine) for name in DESIGNS}
    return Comparison(scenario, results)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Reported):
    scenario: Scenario
    results: dict[str, Result]

    @cached_property
    def table(self) -> "pd.DataFrame":
        """The means, a row a metric and a column a design. `results[design].metrics` has the intervals."""
        import pandas as pd

        means = {name: result.metrics["mean"] for name, result in self.results.items()}
        return pd.DataFrame(means).loc[COMPARED]

    def _means(self, metric: str) -> dict[str, float]:
        return {name: result.estimates[metric].mean for name, result in self.results.items()}

    @property
    def findings(self) -> list[str]:
        return list(self._findings())

    def _findings(self) -> Iterator[str]:
        def each(metric: str) -> str:
            return ", ".join(f"{name} {format_metric(metric, v)}" for name, v in self._means(metric).items())

        crashed = [name for name, crashes in self._means("crashes").items() if crashes]
        if "queue" in crashed and any(self._means("lost").values()):
            yield f"A crash loses no job of the queue design. Jobs lost: {each('lost')}."
        elif crashed and "queue" not in crashed:
            yield f"The heap fills up and crashes with {' and '.join(crashed)}. Jobs lost: {each('lost')}."
        threads = self._means("threads_peak")
        if threads["rogue"] > threads["async"]:
            many, few = (format_metric("threads_peak", threads[name]) for name in ("rogue", "async"))
            yield f"Rogue threads run up to {many} jobs at once, and the pool {few}. Nothing bounds them."
        else:
            yield "No more jobs run at once on rogue threads than in the pool."
        if any(self._means("memory_peak").values()):
            yield f"A message waits on disk, and the others in memory. Peak memory: {each('memory_peak')}."
        if self._means("repeated")["queue"]:
            yield "The queue runs an interrupted or failed job again, so its jobs must bear repeating."
        for name, result in self.results.items():
            if result.overload:
                yield f"The {name} design has no steady state: {result.overload}."

    def plot(self) -> "Figure":
        """Threads and memory over the first replication, and what became of the jobs."""
        from sim.plots.comparison import comparison

        runs = {name: result.run for name, result in self.results.items()}
        estimates = {name: result.estimates for name, result in self.results.items()}
        return comparison(runs, estimates, self.findings[0].split(". ")[0])

    def to_dict(self) -> dict[str, Any]:
        designs = {name: result.to_dict() for name, result in self.results.items()}
        return {"scenario": self.scenario.name, "designs": designs, "findings": self.findings}

    def report(self) -> Report:
        def cell(result: Result, metric: str) -> str:
            mean, _, high = result.estimates[metric]
            return format_estimate(metric, mean, high, result.steady)

        rows = [
            [METRICS[metric].label, *(cell(result, metric) for result in self.results.values())]
            for metric in COMPARED
            if metric not in _ONLY_IF_ANY or any(self._means(metric).values())
        ]
        notes = dict.fromkeys(note for result in self.results.values() for note in result.notes)
        first = self.results["async"]
        basis = f"Means of {counted(len(first.measured), 'replication')} with 95% intervals."
        method = (
            f"{'Nothing here is random.' if first.is_exact else basis} Response times are those of the jobs "
            "that ran to their end, so losing the slow ones flatters a design."
        )
        return Report(self.scenario.heading, "", self.findings, ["", *DESIGNS], rows, [*notes, method])
