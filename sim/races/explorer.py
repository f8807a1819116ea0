"""Search a program's schedules and give a verdict, or replay one schedule."""

import math
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import Literal

from sim.errors import InputError
from sim.races.execution import Execution
from sim.races.explanation import Failure, explain
from sim.races.linearise import smoothed
from sim.races.report import Report
from sim.races.schedule import Everywhere, Replay, schedule_of
from sim.races.session import MAX_STEPS, Findings, Session
from sim.races.strategies import UNREPEATABLE, Bounded, Exhaustive, Random

Search = Literal["exhaustive", "random"]
TIME_LIMIT = 30.0
_RANDOM_SCHEDULES = 1000
_SIMPLER_RUNS, _SIMPLER_SECONDS = 1000, 5.0  # at most, to look for a failure with fewer preemptions


def explore(
    program: Callable[[], object],
    *,
    stop_at_first: bool = True,
    search: Search = "exhaustive",
    seed: int = 0,
    max_schedules: int | None = None,
    time_limit: float = TIME_LIMIT,
    max_steps: int = MAX_STEPS,
) -> Report:
    """Run `program`, a function without arguments, in one schedule after another.

    The verdict is "fails", with the simplest failing schedule; "safe", if an exhaustive search saw
    everything and nothing failed; or "inconclusive", with the reason. `search="random"` draws
    `max_schedules` schedules (1,000 unless given) from `seed`, and so never says "safe".
    """
    if search not in ("exhaustive", "random"):
        raise InputError(f"There is no search {search!r}. Choose 'exhaustive' or 'random'.")
    limits = {
        "max_schedules": 1 if max_schedules is None else max_schedules,
        "time_limit": time_limit,
        "max_steps": max_steps,
    }
    for name, limit in limits.items():
        if not isinstance(limit, int | float) or not limit > 0:
            raise InputError(f"{name} must be a number above zero, not {limit!r}.")
    started = monotonic()
    deadline = started + time_limit
    most = max_schedules or (_RANDOM_SCHEDULES if search == "random" else math.inf)
    session = Session(program, max_steps)

    def look() -> Findings:
        strategy = Random(seed) if search == "random" else Exhaustive()
        findings = session.search(strategy, deadline, stop_at_first, most)
        if findings.failing and stop_at_first:
            return findings
        if not findings.finished and not findings.gaps:
            findings.gaps.append(_cut_short(findings, search, monotonic() > deadline, time_limit))
        elif not (findings.schedules or findings.gaps):
            findings.gaps.append("came to an end in no schedule")
        return findings

    with session.opened():
        findings, repeats = _look_twice(session, look, deadline)
        if session.once:  # it has set something up that we cannot put back, so only one schedule met that
            first = min(session.once, key=lambda site: (site.file, site.line))
            findings.gaps.append(
                f"does not repeat itself: only its first run got to line {first.line} of "
                f"{Path(first.file).name}. Set up or reset what that depends on inside the function"
            )
        failure = _simplest(session, findings)
    reasons = findings.doubts or findings.gaps
    if failure:
        verdict: Literal["fails", "safe", "inconclusive"] = "fails"
    elif reasons or findings.failing or not repeats:
        verdict, reasons = "inconclusive", reasons if repeats and reasons else [_unrepeatable(session)]
    else:
        verdict = "safe"
    return Report(
        verdict,
        findings.schedules,
        _sentence(reasons[0]) if verdict == "inconclusive" else "",
        failure,
        dict(findings.outcomes),
        dict(findings.failures),
        findings.threads,
        monotonic() - started,
    )


def _look_twice(session: Session, look: Callable[[], Findings], deadline: float) -> tuple[Findings, bool]:
    """Search, and say whether the program repeats itself.

    If it leaves state behind, its later runs are not first calls, and may hide or invent a failure.
    Then we search again, putting that state back after each run. Only both together make a proof.
    """
    repeats = session.repeats(deadline)
    if session.doubts:
        return Findings(doubts=session.doubts), True
    findings = look() if repeats or not session.disturbed else Findings()
    repeats &= UNREPEATABLE not in findings.doubts
    if not session.disturbed:
        return findings, repeats
    keep = session.leftovers.now()
    session.leftovers.restore()
    session.restoring = True
    fresh = look()
    repeats &= bool(findings.failing) == bool(fresh.failing)
    if repeats and (findings.schedules, findings.outcomes) == (fresh.schedules, fresh.outcomes):
        session.final_state = keep  # it only collects results there
    fresh.gaps += findings.gaps
    return fresh, repeats


def _unrepeatable(session: Session) -> str:
    if not session.disturbed:
        return f"{UNREPEATABLE}. It may depend on a file, an address or other state from outside the function"
    names = ", ".join(f"`{name}`" for name in list(dict.fromkeys(session.disturbed))[:4])
    return (
        f"does not repeat itself: each run starts from what the last one left in {names}. "
        "Set that up inside the function"
    )


def _cut_short(findings: Findings, search: Search, late: bool, time_limit: float) -> str:
    if search == "random" and not late:
        return f"passed {findings.schedules:,} random schedules, which proves nothing about the others"
    limit = f"the time limit of {time_limit:g} s" if late else "max_schedules"
    return (
        f"passed the {findings.schedules:,} schedules that were run before {limit} was reached. "
        "Raise the limit, use fewer threads or rounds, or try a random search"
    )


def _sentence(reason: str) -> str:
    return f"The program {reason}."


def _simplest(session: Session, findings: Findings) -> Failure | None:
    """The failure with the fewest preemptions, if a replay confirms it.

    This is a search of its own, without reduction: a bound on top of sleep sets could miss one.
    """
    run = findings.failing
    if run is None or (findings.doubts and findings.doubts != [UNREPEATABLE]):
        return None
    shown = _confirmed(session, schedule_of(run))
    # If the search saw every schedule and just one hangs, the best order of that one is the best of all.
    alone = findings.finished and sum(findings.failures.values()) == 1 and not findings.spins
    alone = alone and run.fault is not None and run.fault.error is None
    schedule = shown and shown.preemptions_before_fault() > (0 if alone else 1) and smoothed(shown)
    if shown and schedule:
        shown = min(_confirmed(session, schedule) or shown, shown, key=Execution.preemptions_before_fault)
    fewest, known = True, alone and schedule
    if shown and not known and (preemptions := shown.preemptions_before_fault()):
        simpler = session.search(
            Bounded(preemptions - 1), monotonic() + _SIMPLER_SECONDS, True, _SIMPLER_RUNS
        )
        fewest = simpler.finished
        if simpler.failing and (better := _confirmed(session, schedule_of(simpler.failing))):
            shown, fewest = better, True
    failure = explain(shown) if shown else None
    if failure:
        failure.fewest = fewest
    return failure


def _confirmed(session: Session, schedule: str) -> Execution | None:
    try:
        run = replayed(session, schedule)
    except InputError:
        return None
    return run if run.fault and not run.doubts else None


def replayed(session: Session, schedule: str) -> Execution:
    chooser = Replay(schedule)
    session.any_worker = chooser.any_worker
    run = session.record(chooser, Everywhere(), monotonic() + TIME_LIMIT)
    if not (chooser.fitted or run.doubts):
        raise InputError(
            "That schedule does not fit this program: it gives a turn to a thread that cannot run. "
            "If the program has changed since, explore it again."
        )
    return run


def replay(program: Callable[[], object], schedule: str, *, max_steps: int = MAX_STEPS) -> Report:
    """Run `program` once, in the schedule that a failure's report gave."""
    started = monotonic()
    session = Session(program, max_steps)
    session.restoring = True
    with session.opened():
        run = replayed(session, schedule)
    failure = None if run.doubts else explain(run)
    reason = [
        *run.doubts,
        *run.blind_spots,
        "passes in this schedule, which proves nothing about the others",
    ][0]
    return Report(
        "fails" if failure else "inconclusive",
        int(run.complete),
        "" if failure else _sentence(reason),
        failure,
        threads=len(run.tasks),
        seconds=monotonic() - started,
    )
