"""The result of an exploration."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from sim.races.explanation import Failure

if TYPE_CHECKING:
    from rich.console import RenderableType


@dataclass(repr=False)
class Report:
    verdict: Literal["fails", "safe", "inconclusive"]
    schedules: int  # complete schedules that were run; inequivalent, if the search was exhaustive
    reason: str = ""  # why it is inconclusive
    failure: Failure | None = None
    outcomes: dict[Any, int] = field(default_factory=dict)  # passing schedules, by what the program returned
    failures: dict[str, int] = field(default_factory=dict)  # failing schedules, by kind
    threads: int = 1  # the most in any schedule, the program's own included
    seconds: float = 0.0

    @property
    def schedule(self) -> str | None:
        """The failing schedule, for `replay`."""
        return self.failure.schedule if self.failure else None

    @property
    def summary(self) -> str:
        if self.failure:
            return self.failure.message
        if self.verdict == "inconclusive":
            return self.reason
        if self.threads == 1:
            return "The program starts no thread, so it has one schedule, which passes."
        if self.schedules == 1:
            return "All its schedules are equivalent, and they pass."
        return f"All {self.schedules:,} inequivalent schedules pass."

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `beanlab race --json` prints it."""
        return {
            "verdict": self.verdict,
            "schedules": self.schedules,
            "summary": self.summary,
            "reason": self.reason or None,
            "schedule": self.schedule,
            "failure": self.failure and self.failure.to_dict(),
            "failures": self.failures,
            "threads": self.threads,
            "seconds": self.seconds,
        }

    def __repr__(self) -> str:
        return f"<Report {self.verdict}: {self.summary}>"

    def __str__(self) -> str:
        from sim.races.display import as_text

        return as_text(self)

    def __rich__(self) -> "RenderableType":
        from sim.races.display import for_terminal

        return for_terminal(self)

    def _repr_html_(self) -> str:
        from sim.races.display import as_html

        return as_html(self)
