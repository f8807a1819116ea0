"""Judging a repair. The student gives a part, and the exercise the program that uses and tests it.

So there is no assertion to delete. And only the verdict "safe" passes, so there is no run to be lucky in.
"""

from collections.abc import Callable

from reference_impl import Container, DeploymentError
from sim.classroom.exercises.exercise import WrongAnswerError, require
from sim.errors import InputError
from sim.races import explore

MOST_SCHEDULES = 5_000  # a count and not a time, so that a slow machine gives the same verdict
TIME_LIMIT = 120


def prove(*programs: Callable[[], object], if_stuck: str = "") -> str:
    """Explore each program. One that finds its promise broken says so with `require`."""
    schedules = 0
    for program in programs:
        try:
            report = explore(program, max_schedules=MOST_SCHEDULES, time_limit=TIME_LIMIT)
        except InputError as error:
            raise WrongAnswerError(str(error)) from None
        if failure := report.failure:
            if isinstance(failure.error, WrongAnswerError):
                raise WrongAnswerError(failure.error.hint, report if report.threads > 1 else None)
            if isinstance(failure.error, DeploymentError):
                raise WrongAnswerError(f"The container cannot deploy it. {failure.error}")
            advice = "" if failure.error else if_stuck
            raise WrongAnswerError(f"{failure.message} {advice}".strip(), report)
        require(
            report.verdict == "safe", f"The explorer cannot prove it. {report.reason} Try a simpler repair."
        )
        schedules += report.schedules
    return f"The explorer ran {schedules:,} schedule{'s' * (schedules > 1)}, and any other is equivalent to one of them."


def a_class(part: str, value: object) -> type:
    if not isinstance(value, type):
        raise WrongAnswerError(f"Give the class itself as {part}, without brackets or quotes.")
    return value


def require_a_worker(container: Container, work: str) -> None:
    """For slow work to call: it belongs in a job, on a thread of the container's."""
    call = container.here.call
    require(
        call is not None, f"{work} runs on a thread that the container does not know. Let its pool do it."
    )
    require(container.pool.owns_current_thread(), f"{work} keeps the client waiting. It belongs in a job.")
