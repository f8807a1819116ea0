"""A recorded run as rows for a reader: a row for each source line that did something shared."""

import re
import threading
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePath

from sim.races.execution import BEGINS, SPINS, Execution, Step
from sim.races.journal import Entry
from sim.races.memory import writes
from sim.races.order import Order, conflicts
from sim.races.primitives import Lock
from sim.races.sites import Place, Site
from sim.races.tasks import Task

_SILENT = (BEGINS, SPINS, "ends", "leaves", "goes round", "completes")


@dataclass
class Row:
    thread: int
    file: str
    line: int
    source: str
    events: list[str] = field(default_factory=list)
    marked: bool = False  # the explanation speaks of it


def thread_name(task: Task) -> str:
    """Python numbers its threads across the whole process, so we number them afresh."""
    if not task.number:
        return "main"
    thread = task.thread
    name = str(vars(thread)["_name"])
    if unnamed := re.fullmatch(r"Thread-\d+(?: \((.*)\))?", name):
        own_class = type(thread) is not threading.Thread
        stem = (
            type(thread).__name__
            if own_class
            else unnamed[1]
            if (unnamed[1] or "").isidentifier()
            else "thread"
        )
        return f"{stem}-{task.number}"
    namesakes = sum(vars(other.thread)["_name"] == name for other in task.scheduler.tasks)
    return f"{name}-{task.number}" if namesakes > 1 else name


def subject_name(run: Execution, step: Step) -> str:
    """What the program calls the lock, thread or queue of `step`."""
    subject = step.sync.subject if step.sync else None
    for task in run.tasks:
        if task.thread is subject:
            return thread_name(task)
    if isinstance(subject, threading.Thread):
        return "a thread"
    if step.label:
        return step.label
    for label, other in run.names.values():
        if isinstance(other, threading.Condition) and vars(other)["_lock"] is subject:
            return label
    kind = (
        "lock"
        if isinstance(subject, Lock) or type(subject).__module__ == "_thread"
        else type(subject).__name__
    )
    return f"the {kind}"


def action(run: Execution, step: Step) -> str:
    if step.site and step.site.user:
        step.look()
        verb = "calls" if step.site.calls else "writes" if writes(step.touches) else "reads"
        return f"{verb} {step.site.label}"
    if step.place and step.place.inside:
        return f"goes on in {step.place.inside if step.place.user else 'library code'}"
    return f"{step.verb} {subject_name(run, step)}" if step.sync and step.verb != "ends" else step.verb


def timed_out(step: Step) -> bool:
    return step.ready is not None and not step.ready(step.before)


class Trace:
    def __init__(self, run: Execution, known: Collection[Site] = ()) -> None:
        """`known` are sites to show even if no other thread has come near them yet."""
        self.run = run
        self.end = run.fault.at if run.fault else run.count
        races = [(race.first, race.second) for race in Order(run).races if race.second < len(run.steps)]
        self.races = {(a, b) for a, b in races if run.steps[a].site}
        racy = {run.steps[index].site for race in self.races for index in race}.union(known)
        shared = {entry[2] for pair in conflicts(run) for entry in pair}.union(known)
        self.items = [
            item
            for item in run.journal or ()
            if isinstance(item, Step) or (item.text and item.site in (shared if item.site.user else racy))
        ]
        self.accesses = [item for item in self.items if isinstance(item, Entry)]

    def rows(self, marked: tuple[object, ...] = ()) -> list[Row]:
        rows: list[Row] = []

        def add(task: Task, where: Place | None, event: str, mark: bool = False) -> None:
            if where is None:
                return
            row = Row(task.number, where.file, where.line, where.source)
            if not where.user:
                name = PurePath(where.file).name
                host = "the container" if "reference_impl" in where.file else "a library"
                row.line, row.source = 0, f"({name}:{where.line}) {row.source}" if event else f"(in {host})"
            last = rows[-1] if rows else None
            if (
                last
                and (last.thread, last.line, last.source) == (row.thread, row.line, row.source)
                and len(last.events) < 4
            ):
                row = last
            else:
                rows.append(row)
            row.events += [event] if event else []
            row.marked |= mark

        for item in self.items:
            if item.at >= self.end:
                break
            if isinstance(item, Entry):
                shown = item.site.user or item in marked
                where = Place(item.site.file, item.site.line, item.site.user) if shown else item.place
                add(item.task, where, item.text if shown else "", item in marked)
            elif item.verb not in _SILENT:
                add(item.task, item.place, self._event(item), item in marked)
        return rows

    def _event(self, step: Step) -> str:
        if not step.place or step.place.inside:
            return ""
        if timed_out(step):
            return f"gives up on {subject_name(self.run, step)}"
        return action(self.run, step)
