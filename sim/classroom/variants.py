"""A few named variants of one scenario, in one small table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sim.analysis.metrics import METRICS, format_metric, known_metric
from sim.report import Report, Reported
from sim.result import Result
from sim.scenario import Scenario
from sim.simulation import simulate


def side_by_side(
    scenario: Scenario, variants: Mapping[str, Mapping[str, Any]], *metrics: str, replications: int = 3
) -> "Variants":
    """A row for each set of changes. Unlike the rows of a sweep, each may change other keys."""
    shown = [known_metric(metric) for metric in metrics or ("wait_p95",)]
    results = {name: simulate(scenario.replace(changes), replications) for name, changes in variants.items()}
    return Variants(results, shown, replications)


@dataclass(frozen=True, eq=False, repr=False)
class Variants(Reported):
    results: dict[str, Result]
    metrics: list[str]
    replications: int

    def mean(self, variant: str, metric: str) -> float:
        return self.results[variant].estimates[metric].mean

    def report(self) -> Report:
        header = ["", *(METRICS[metric].label for metric in self.metrics)]
        rows = [
            [name, *(format_metric(metric, self.mean(name, metric)) for metric in self.metrics)]
            for name in self.results
        ]
        return Report("", "", [], header, rows, [f"Means of {self.replications} replications."])
