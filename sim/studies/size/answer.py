"""What `size` gives back, and how it is put into words."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from sim.analysis.metrics import format_metric
from sim.analysis.steady_state import outrun
from sim.report import Report, Reported
from sim.result import Result
from sim.scenario import Scenario
from sim.scenario.units import format_share, format_size, format_time
from sim.simulation import simulate
from sim.studies.size.requirements import Check, Requirement, Verdict
from sim.studies.size.trials import Changes, Judge, Trial

if TYPE_CHECKING:
    from sim.plots.style import Figure

VERDICTS = {Verdict.MEETS: "met", Verdict.UNSURE: "unsure", Verdict.FAILS: "missed"}
CAUSES = {  # what else to change, by a part of the metric's name
    "response": "The jobs themselves take that long; see job.service and cpu.cores.",
    "wait": "That wait is for a request thread, a send or a restart, not for a worker.",
    "memory": "The payloads of the jobs in the system need that much; see job.payload and pool.queue.",
    "throughput": "The load offers no more than that, or cpu.cores allow no more.",
    "poll": "That depends on polling.strategy and polling.interval.",
    "notice": "That depends on polling.strategy and polling.interval.",
    "request": "That depends on [requests] and [polling].",
    "lost": "A crash loses the jobs in memory; the queue design keeps them.",
    "failed": "That depends on job.failure_rate and [retry].",
}


class Question(NamedTuple):
    scenario: Scenario
    requirements: Sequence[Requirement]
    replications: int
    confidence: float
    queue: bool
    heap: bool


class Headroom(NamedTuple):
    share: float  # of the load, which may come on top
    changes: Changes  # that load
    beyond: Trial | None  # one step more; None if the search ended first


@dataclass(frozen=True, eq=False, repr=False)
class Sizing(Reported):
    question: Question
    judge: Judge
    best: Trial  # the answer, or else the nearest miss
    others: Sequence[Trial]  # one step smaller in each setting, or else the best pool for each requirement
    headroom: Headroom | None = None
    conflict: bool = False  # no requirement is out of reach by itself

    @property
    def verdict(self) -> str:
        """One of "found", "unreachable" and "inconclusive"."""
        names = {Verdict.MEETS: "found", Verdict.FAILS: "unreachable", Verdict.UNSURE: "inconclusive"}
        return names[self.best.verdict]

    @property
    def recommended(self) -> Changes | None:
        """Keys and values for `Scenario.replace`."""
        return dict(self.best.changes) if self.best.meets else None

    @cached_property
    def result(self) -> Result:
        """The simulation of the answer, or of the nearest miss."""
        return simulate(self.judge.configured(self.best.changes), self.judge.replications)

    @cached_property
    def neighbours(self) -> list[Trial]:
        """The best pool and some on either side of it, with the same queue."""
        best = self.best
        checks = best.checks[:-1] if "memory.heap" in best.changes else best.checks  # it fits one pool only
        requirements = [check.requirement for check in checks]
        stride = max(1, best.pool // 20)
        pools = {best.pool + step * stride for step in range(-3, 4)} | {trial.pool for trial in self.others}
        fixed = {key: value for key, value in best.changes.items() if key == "pool.queue"}
        sizes = (self.judge.width(pool) | fixed for pool in sorted(pools) if pool > 0)
        return [self.judge.decide(changes, requirements) for changes in sizes]

    def plot(self) -> "Figure":
        """Each requirement against the pool size, around the answer."""
        from sim.plots.sizing import requirements_by_pool

        return requirements_by_pool(self)

    def write_html(self, path: str | PathLike[str], source: Sequence[str] | None = None) -> None:
        """One page that needs no other file. `source` is what names the scenario on the command line."""
        from sim.studies.size.page import page

        Path(path).write_text(page(self, source), encoding="utf-8")

    @property
    def headline(self) -> str:
        if self.best.meets:
            return f"The smallest that will do is {_setting(self.best)}"
        if self.best.verdict == Verdict.UNSURE:
            return "No pool could be shown to meet the requirements, but one may"
        return "No pool meets the requirements"

    @property
    def findings(self) -> list[str]:
        parts = (
            (self._smaller(), self._bearable(), self._warnings()) if self.best.meets else [self._why_not()]
        )
        return [f"{self.headline}.", *chain(*parts)]

    def _smaller(self) -> Iterator[str]:
        for trial in self.others:
            yield f"With {_setting(trial)}, {self._flaw(trial)}."

    def _bearable(self) -> Iterator[str]:
        assert self.headroom is not None
        share, changes, beyond = self.headroom
        clients = changes.get("clients.count")
        load = f"{format_share(share)} more load" + (f" ({clients:,} clients)" if clients else "")
        if beyond is None:
            yield f"It bears at least {load}."
        elif share:
            yield f"It bears {load}. Past that, {self._flaw(beyond)}."
        else:
            step = "one more client" if clients else "1% more"
            yield f"It bears no more load: with {step}, {self._flaw(beyond)}."
        if self.question.heap and share:
            yield "The heap is sized for the present load, and more load may need more."

    def _warnings(self) -> Iterator[str]:
        """Ways to meet a requirement that nobody wants."""
        best = self.best
        limited = {requirement.metric.removesuffix("_share") for requirement in self.question.requirements}
        for outcome in ("rejected", "cancelled"):
            if outcome not in limited and (share := best.mean(f"{outcome}_share")) > 0:
                yield (
                    f"{format_share(share)} of the jobs are {outcome}, which keeps the waits short. "
                    f'If that matters, add a requirement such as "{outcome}_share<=0.1%".'
                )
        if warning := outrun(self.judge.configured(best.changes), best.mean("completed")):
            yield warning

    def _why_not(self) -> Iterator[str]:
        best, trials = self.best, [self.best, *self.others]
        if best.overload:
            yield f"Whatever the pool, the system is overloaded: {best.overload}."
            return
        if best.verdict == Verdict.UNSURE:
            yield f"With {_setting(best)}, {self._flaw(best)}. Raise the replications or the duration."
            return
        if self.conflict:
            yield "Each requirement can be met by itself, but not all at once. Relax one."
        for trial in sorted(trials, key=lambda trial: trial.pool):
            if self.conflict:
                yield f"With {_setting(trial)}, {self._flaw(trial)}."
                continue
            ((requirement, mean, _, _),) = trial.checks
            cause = next((cause for part, cause in CAUSES.items() if part in requirement.metric), "")
            reached = f"{format_metric(requirement.metric, mean)}, with {_setting(trial)}"
            yield f"{requirement.text} is out of reach: at best it is {reached}. {cause}".strip()

    def _flaw(self, trial: Trial) -> str:
        if trial.overload:
            return f"the system is overloaded: {trial.overload}"
        if trial.refusal:
            return f"it cannot be simulated: {trial.refusal.rstrip('.')}"
        return " and ".join(_miss(check) for check in trial.checks if check.verdict == trial.verdict)

    @property
    def notes(self) -> list[str]:
        """What was assumed, and how the confidence is meant."""
        scenario, best = self.judge.scenario, self.best
        notes = list(best.notes)
        if (given := self.question.scenario.horizon) != scenario.horizon:
            notes.append(
                f"Runs of {format_time(given)} are too short to settle, so they were made longer. "
                "To size for that time alone, from an empty start, set warmup = 0."
            )
        if "pool.max_size" in best.changes:
            notes.append("The pool was given one fixed width, so max_size equals size.")
        if any("memory" in check.requirement.metric for check in best.checks):
            notes.append("Memory counts payloads and results only. What the application needs comes on top.")
        if self.judge.is_exact:
            notes.append(
                "Nothing here is random, so the figures are exact for this load. Another may differ."
            )
        elif best.samples:
            confidence, length = format_share(self.question.confidence), format_time(scenario.horizon)
            notes.append(
                f"A requirement is met when its bound is, at {confidence} confidence. "
                "The bound is on the mean over runs; for a peak, on a single run. "
                f"{best.replications:,} replications of {length}, seed {scenario.seed}."
            )
        return notes

    def report(self) -> Report:
        exact, rows = self.judge.is_exact, []
        for trial in (self.best, *self.others):
            shown = [check for check in trial.checks if trial is self.best or check.verdict != Verdict.MEETS]
            for at, check in enumerate(shown if trial.samples else ()):
                values = [check.mean] if exact else [check.mean, check.bound]
                figures = (format_metric(check.requirement.metric, value) for value in values)
                setting = _setting(trial, short=True) if at == 0 else ""
                rows.append([setting, check.requirement.text, *figures, VERDICTS[check.verdict]])
        header = ["", "requirement", *(["value"] if exact else ["estimate", "bound"]), ""]
        scenario = self.question.scenario
        asked = f"Required: {', '.join(requirement.text for requirement in self.question.requirements)}"
        return Report(scenario.heading, asked, self.findings, header, rows, self.notes)

    def to_dict(self) -> dict[str, Any]:
        """For JSON, in seconds and bytes."""
        headroom = self.headroom and {
            "share": self.headroom.share,
            "settings": self.headroom.changes,
            "beyond": self.headroom.beyond and _trial_dict(self.headroom.beyond),
        }
        others = [_trial_dict(trial) for trial in self.others]
        return {
            "scenario": self.question.scenario.name,
            "verdict": self.verdict,
            "recommended": self.recommended,
            "confidence": self.question.confidence,
            "exact": self.judge.is_exact,
            "best": _trial_dict(self.best),
            "next_smaller": others if self.best.meets else [],
            "alternatives": [] if self.best.meets else others,
            "headroom": headroom,
            "findings": self.findings,
            "notes": self.notes,
        }


def _miss(check: Check) -> str:
    requirement, is_missed = check.requirement, check.verdict == Verdict.FAILS
    if math.isinf(check.bound) and not is_missed:
        return f"{requirement.text} is not assured, as the backlog is still growing when the run ends"
    value = format_metric(requirement.metric, check.mean if is_missed else check.bound)
    if value == format_metric(requirement.metric, requirement.limit):
        value = "a hair past the limit"
    return f"{requirement.text} is {'missed at' if is_missed else 'not assured, as it may be'} {value}"


def _setting(trial: Trial, short: bool = False) -> str:
    """Such as "a pool of 14 workers and 20 waiting places", or in short "pool 14, queue 20"."""
    parts = [f"pool {trial.pool:,}" if short else f"a pool of {trial.pool:,}"]
    if not short and "pool.queue" in trial.changes:
        parts[0] += f" worker{'s' * (trial.pool != 1)}"
    if (places := trial.changes.get("pool.queue")) is not None:
        count = places if isinstance(places, str) else f"{places:,}"
        parts.append(f"queue {count}" if short else f"{count} waiting place{'s' * (places != 1)}")
    if heap := trial.changes.get("memory.heap"):
        parts.append(f"{'heap' if short else 'a heap of'} {format_size(heap)}")
    return ", ".join(parts) if short or len(parts) == 1 else f"{', '.join(parts[:-1])} and {parts[-1]}"


def _trial_dict(trial: Trial) -> dict[str, Any]:
    def entry(check: Check) -> dict[str, Any]:
        requirement = check.requirement
        names = {"requirement": requirement.text, "metric": requirement.metric, "limit": requirement.limit}
        return names | {"mean": check.mean, "bound": check.bound, "verdict": VERDICTS[check.verdict]}

    return {
        "settings": trial.changes,
        "verdict": VERDICTS[trial.verdict],
        "replications": trial.replications,
        "reason": trial.overload or trial.refusal,
        "checks": [entry(check) for check in trial.checks],
    }
