"""Judging a repair. The student gives a part, and the exercise the program that uses and tests it.

So there is no assertion to delete. And only the verdict "safe" passes, so there is no run to be lucky in.
"""

from collections.abc import Callable, Sized
from dataclasses import replace

from reference_impl import BeanError, Container, DeploymentError, ExecutionError
from reference_impl.errors import summary
from sim.classroom.exercises.exercise import WrongAnswerError, require
from sim.classroom.log import server_log
from sim.errors import InputError
from sim.races import Failure, Report, explore

MOST_SCHEDULES = 2_000  # a count and not a time, so that a slow machine gives the same verdict
TIME_LIMIT = 60


def prove(*programs: Callable[[], object], if_stuck: str = "", if_raised: str = "") -> str:
    """Explore each program. One that finds its promise broken says so with `require`."""
    schedules = 0
    for program in programs:
        try:
            with server_log(show=False):
                report = explore(program, max_schedules=MOST_SCHEDULES, time_limit=TIME_LIMIT)
        except InputError as error:
            raise WrongAnswerError(str(error)) from None
        if report.failure:
            raise _objection(report, report.failure, if_stuck, if_raised)
        require(
            report.verdict == "safe", f"The explorer cannot prove it, so keep it simpler. {report.reason}"
        )
        schedules += report.schedules
    return f"No schedule fails. The explorer ran {schedules:,}, and every other is equivalent to one of them."


def _objection(report: Report, failure: Failure, if_stuck: str, if_raised: str) -> WrongAnswerError:
    error = failure.error
    while isinstance(error, BeanError | ExecutionError) and error.__cause__:
        error = error.__cause__
    if error is None:
        return WrongAnswerError(
            f"{failure.message} {if_stuck}".strip(), replace(report, failure=_for_a_student(failure))
        )
    if isinstance(error, DeploymentError):
        return WrongAnswerError(f"The container cannot deploy it. {error}")
    if isinstance(error, WrongAnswerError):
        hint = error.hint
    else:
        hint = f"It raises {summary(error).rstrip('.')}. {if_raised}".strip()
    shown = _for_a_student(replace(failure, message="This schedule shows it."))
    return WrongAnswerError(hint, replace(report, failure=shown) if report.threads > 1 else None)


def _for_a_student(failure: Failure) -> Failure:
    """Without the container's own steps, which have no line number. The fault is never among them."""
    rows = [row for row in failure.rows if row.line and row.file != require.__code__.co_filename]
    blames_them = any(row.marked and not row.line for row in failure.rows)
    return replace(failure, rows=rows, explanation="" if blames_them else failure.explanation)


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


def require_called(calls: Sized, work: str, times: int = 1) -> None:
    """A bean that makes up the result has no race left, and is no repair."""
    require(len(calls) >= times, f"`{work}` is left out. The slow work still has to be done, in a job.")
