"""A failure in words: what went wrong, and which accesses collided or who waits for whom."""

import traceback
from collections import defaultdict
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from pathlib import PurePath
from typing import Any

from sim.races import memory
from sim.races.execution import Execution, Fault, Kind, Step
from sim.races.executors import IDLE
from sim.races.journal import Entry
from sim.races.primitives import Mutex
from sim.races.schedule import schedule_of
from sim.races.sites import Origin, Place, Site, origin_of
from sim.races.trace import Row, Trace, subject_name, thread_name, timed_out


@dataclass
class Failure:
    kind: Kind
    message: str  # what went wrong, and where
    explanation: str  # why
    schedule: str  # replays it
    preemptions: int
    threads: list[str]
    rows: list[Row] = field(repr=False)
    error: BaseException | None = None
    fewest: bool = False  # it is known that no failure has fewer preemptions

    def to_dict(self) -> dict[str, Any]:
        plain = {name: value for name, value in vars(self).items() if name != "error"}
        return plain | {"rows": [asdict(row) for row in self.rows]}


def explain(run: Execution, shared: Collection[Site] = ()) -> Failure | None:
    """The failure of a run that kept a journal."""
    fault = run.fault
    if fault is None:
        return None
    trace = Trace(run, shared)
    if fault.error is None:
        stuck = [step for step in run.unfinished if step.verb != IDLE]
        stuck = [step for step in stuck if not step.task.daemon or (step.place and step.place.user)]
        message, why = _HANGS[fault.kind], _who_waits(run, stuck)
        rows = trace.rows(tuple(step for step in run.steps if step.verb == "notifies nobody on"))
        rows += [_last_row(step.task.number, step.place, waiting(run, step)) for step in stuck]
    else:
        where = fault.place or _raised_at(fault.error)
        text = traceback.format_exception_only(fault.error)[0].strip()
        if fault.kind == "assertion":
            text = f"{where.source if where else text}" if not str(fault.error) else str(fault.error)
            message = f"An assertion fails in {thread_name(fault.task)}{_at(where)}: {text}"
        else:
            unheard = ", and nobody asks its future" if fault.future else ""
            message = f"{thread_name(fault.task)} raises an exception{_at(where)}{unheard}: {text}"
        why, marked = _collision(trace, fault)
        rows = trace.rows(marked)
        last = _last_row(fault.task.number, where, f"raises {type(fault.error).__name__}")
        if rows and (rows[-1].thread, rows[-1].line) == (last.thread, last.line):
            last.events[:0] = rows.pop().events
        rows.append(last)
    threads = [thread_name(task) for task in run.tasks]
    return Failure(
        fault.kind, message, why, schedule_of(run), run.preemptions_before_fault(), threads, rows, fault.error
    )


_HANGS = {
    "deadlock": "Deadlock: no thread can go on.",
    "lost wake-up": "Lost wake-up: a thread waits for a notification that will never come.",
    "livelock": "Livelock: a thread goes round a loop for ever.",
}


def _last_row(thread: int, where: Place | None, event: str) -> Row:
    where = where or Place("", 0, False)
    return Row(thread, where.file, where.line, where.source, [event], marked=True)


def _raised_at(error: BaseException) -> Place | None:
    """The innermost line of the user's own in its traceback, else the innermost that is not ours."""
    places = []
    for frame, line in traceback.walk_tb(error.__traceback__):
        origin = origin_of(frame.f_code, frame.f_globals)
        if origin is not Origin.OWN:
            places.append(Place(frame.f_code.co_filename, line, origin in (Origin.USER, Origin.SEEN_USER)))
    return max(reversed(places), key=lambda where: where.user, default=None)


def _line(where: Place | None) -> str:
    if where is None:
        return "an unknown line"
    return f"line {where.line}" if where.user else f"{PurePath(where.file).name}, line {where.line}"


def _at(where: Place | None) -> str:
    return f" at {_line(where)}" if where else ""


def waiting(run: Execution, step: Step) -> str:
    if step.round:
        return "spins for ever"
    if step.place and step.place.inside:
        return f"waits {f'for {step.place.wants} ' if step.place.wants else ''}in {step.place.inside}"
    name = subject_name(run, step)
    if isinstance(step.sync, Mutex) and (owner := step.before[0]):
        holder = "it" if owner is step.task else thread_name(owner)
        theirs = [name, *[s.label for s in run.steps if s.sync is step.sync and s.task is owner]][-1]
        alias = f" as {theirs}" if theirs not in ("", name) else ""
        return f"waits for {name}, which {holder} {'holds' + alias if owner.pending else 'never released'}"
    wants = {"joins": "for {} to finish", "is woken by": "on {}", "gets from": "for an item in {}"}
    return "waits " + (wants | {"puts into": "for room in {}"}).get(step.verb, "for {}").format(name)


def _who_waits(run: Execution, stuck: list[Step]) -> str:
    clauses = []
    for step in [step for step in stuck if step.verb != "joins" or step.task.number] or stuck:
        clause = f"{thread_name(step.task)} ({_line(step.place)}) {waiting(run, step)}"
        early = [
            s
            for s in run.steps
            if s.verb == "notifies nobody on" and s.sync and step.sync and s.sync.subject is step.sync.subject
        ]
        if early and step.place and not step.place.inside:
            notifier = f"{thread_name(early[-1].task)} notified ({_line(early[-1].place)})"
            clause += f", which {notifier} when nobody was waiting"
        clauses.append(clause)
    return "; ".join(clauses) + "."


def _did(entry: Entry) -> str:
    verb, _, rest = entry.text.partition(" ")
    past = {"reads": "read", "writes": "wrote", "deletes": "deleted", "changes": "changed", "takes": "took"}
    deed = f"{past[verb]} {rest}" if verb in past else f"called {entry.text}"
    return f"{deed} ({_line(Place(entry.site.file, entry.site.line, entry.site.user))})"


def _collision(trace: Trace, fault: Fault) -> tuple[str, tuple[object, ...]]:
    expired = [step for step in trace.run.steps if step.at < fault.at and timed_out(step)]
    if expired and type(fault.error).__name__ in ("TimeoutError", "Empty", "Full", "BrokenBarrierError"):
        return _timeout(expired[-1])
    trio, pair = _interleaved(trace), _closest_pair(trace, fault)
    if trio and (trio[0].site.user or not pair or not (pair[0].site.user or pair[1].site.user)):
        first, between, last = trio
        return (
            f"{thread_name(first.task)} {_did(first)}, but {thread_name(between.task)} {_did(between)} "
            f"before {thread_name(first.task)} {_did(last)}."
        ), trio
    if pair:
        first, last = pair
        return f"{thread_name(first.task)} {_did(first)} before {thread_name(last.task)} {_did(last)}.", pair
    if expired:
        return _timeout(expired[-1])
    ended = {step.task for step in trace.run.steps if step.verb == "ends" and step.at < fault.at}
    started = {step.sync for step in trace.run.steps if step.verb == "starts" and step.at < fault.at}
    busy = [thread_name(task) for task in trace.run.tasks[1:] if task.life in started and task not in ended]
    if busy and not fault.task.number:
        return f"Nothing makes main wait for {' and '.join(busy)}, which had not finished yet.", ()
    return "No two accesses collide: it goes wrong without any race on shared memory.", ()


def _timeout(step: Step) -> tuple[str, tuple[object, ...]]:
    return f"{thread_name(step.task)} gave up waiting ({_line(step.place)}): any timeout may fire.", (step,)


def _interleaved(trace: Trace) -> tuple[Entry, Entry, Entry] | None:
    """Another thread's access between two of one thread, in a way that no serial order would give."""
    by_owner: defaultdict[int, list[Entry]] = defaultdict(list)
    best, best_rank = None, (False, False, False)
    for last in trace.accesses:
        if last.at >= trace.end:
            break
        earlier = by_owner[id(last.touches[0][0])]
        rivals: list[Entry] = []
        for first in reversed(
            earlier if earlier and any(e.task is not last.task for e in earlier[-8:]) else ()
        ):
            if first.task is not last.task:
                rivals += [first] if len(rivals) < 4 and memory.conflict(first.touches, last.touches) else []
            elif first.touches[0][1] == last.touches[0][1] or None in (
                first.touches[0][1],
                last.touches[0][1],
            ):
                for between in rivals:
                    races = (first.step, between.step) in trace.races or (
                        between.step,
                        last.step,
                    ) in trace.races
                    rank = (first.site.user, not first.writes and last.writes, races)
                    if rank > best_rank and any(rank[1:]) and memory.conflict(first.touches, between.touches):
                        best, best_rank = (first, between, last), rank
                break
        earlier.append(last)
    return best


def _closest_pair(trace: Trace, fault: Fault) -> tuple[Entry, Entry] | None:
    """Two conflicting accesses: at best a race, of the failing thread, and just before the failure."""
    before = [entry for entry in trace.accesses if entry.at < trace.end]
    near = before[-60:] + trace.accesses[len(before) :][:60]
    pairs = [
        (first, last)
        for index, first in enumerate(near)
        for last in near[index + 1 :]
        if first.at < trace.end
        and first.task is not last.task
        and memory.conflict(first.touches, last.touches)
    ]

    def rank(pair: tuple[Entry, Entry]) -> tuple[bool, bool, int, int]:
        own = [entry.at for entry in pair if entry.task is fault.task and entry.at < trace.end]
        races = (pair[0].step, pair[1].step) in trace.races
        return pair[0].site.user or pair[1].site.user, races, max(own, default=-1), pair[0].at - pair[1].at

    telling = [pair for pair in pairs if rank(pair)[1] or (pair[0].site.user and pair[1].site.user)]
    return max(telling, key=rank, default=None)
