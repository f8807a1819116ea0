"""Broken programs, each with its repair. Read them in `beans`, `data` and `waiting`."""

import difflib
import importlib
from collections.abc import Callable
from dataclasses import dataclass

from sim.errors import InputError
from sim.races.execution import Kind
from sim.races.puzzles.threads import together

__all__ = ["PUZZLES", "Puzzle", "puzzle", "together"]


@dataclass(frozen=True)
class Puzzle:
    name: str
    story: str  # what the program does, without giving the fault away
    kind: Kind  # how it fails
    repair: str
    _where: str  # module and function; the container is imported only for the puzzles that use it

    @property
    def broken(self) -> Callable[[], None]:
        return self._function("")

    @property
    def repaired(self) -> Callable[[], None]:
        return self._function("_repaired")

    def _function(self, suffix: str) -> Callable[[], None]:
        module, name = self._where.split(".")
        function: Callable[[], None] = getattr(importlib.import_module(f"{__name__}.{module}"), name + suffix)
        return function


_ALL = [
    Puzzle(
        "rogue-refused",
        "A bean's own thread saves a report through the injected database.",
        "exception",
        "An asynchronous method runs on a thread that the container manages.",
        "beans.refused",
    ),
    Puzzle(
        "rogue-escaped",
        "A bean's own thread opens its own connection, and the caller rolls back.",
        "assertion",
        "Start an asynchronous job once the caller has committed.",
        "beans.escaped_write",
    ),
    Puzzle(
        "rogue-cache",
        "Two threads started by a bean each build a report, unless it is in the shared cache.",
        "assertion",
        "Keep the cache in a singleton, whose lock makes checking and claiming one step.",
        "beans.shared_cache",
    ),
    Puzzle(
        "rogue-deadlock",
        "A bean's thread guards the cache with a lock, while a client reads it through a singleton.",
        "deadlock",
        "Let the singleton's lock be the only one.",
        "beans.two_locks",
    ),
    Puzzle(
        "rogue-leak",
        "A bean's thread reads the customer from a field, and the next customer calls.",
        "assertion",
        "An asynchronous call keeps its instance until it ends.",
        "beans.leaked_field",
    ),
    Puzzle(
        "rogue-lost-work",
        "A bean's thread files a report, and the container closes.",
        "assertion",
        "The container drains its own pool before it closes.",
        "beans.lost_work",
    ),
    Puzzle(
        "job-before-commit",
        "A bean saves an order, and has an asynchronous job index it.",
        "assertion",
        "Start the job after the commit.",
        "beans.job_before_commit",
    ),
    Puzzle(
        "lost-update",
        "Two tills each count a ticket.",
        "assertion",
        "Hold one lock from the read to the write.",
        "data.lost_update",
    ),
    Puzzle(
        "check-then-act",
        "Two customers book a seat, if it is free.",
        "assertion",
        "Check and act in one step.",
        "data.check_then_act",
    ),
    Puzzle(
        "two-stage-update",
        "A transfer and an audit, with every access under the lock.",
        "assertion",
        "Hold the lock until the books balance again.",
        "data.two_stage_update",
    ),
    Puzzle(
        "sleep-and-hope",
        "The main thread gives a loader a whole second.",
        "assertion",
        "Wait for the event, not for the clock.",
        "data.sleep_and_hope",
    ),
    Puzzle(
        "half-built",
        "A price list is made on first use, with double-checked locking.",
        "assertion",
        "Build it first, and publish it last.",
        "data.half_built",
    ),
    Puzzle(
        "changed-while-read",
        "One thread greets everybody, while another logs somebody in.",
        "exception",
        "Loop over a copy.",
        "data.changed_while_read",
    ),
    Puzzle(
        "home-made-lock",
        "Each of two threads waits until the other's flag is down, then raises its own.",
        "assertion",
        "Raise the flag first, and let a turn break the tie.",
        "data.home_made_lock",
    ),
    Puzzle(
        "lock-order",
        "Ada pays Bob while Bob pays Ada, and each account has a lock.",
        "deadlock",
        "Take locks in one agreed order.",
        "waiting.lock_order",
    ),
    Puzzle(
        "philosophers",
        "Three philosophers each take the left fork, then the right.",
        "deadlock",
        "Seat only two at a time.",
        "waiting.philosophers",
    ),
    Puzzle(
        "lost-wake-up",
        "A thread waits for a result, unless it is there already.",
        "lost wake-up",
        "Check under the condition's lock.",
        "waiting.lost_wake_up",
    ),
    Puzzle(
        "stolen-wake-up",
        "Two workers each wait for one of two jobs.",
        "exception",
        "Check again after waking: `while`, not `if`.",
        "waiting.stolen_wake_up",
    ),
    Puzzle(
        "pool-starvation",
        "Two workers each bind a book, and hand its chapter to the same pool.",
        "deadlock",
        "Never wait for your own pool.",
        "waiting.pool_starvation",
    ),
]
PUZZLES = {entry.name: entry for entry in _ALL}


def puzzle(name: str) -> Puzzle:
    key = name.strip().lower().replace("_", "-").replace(" ", "-")
    if key not in PUZZLES:
        close = difflib.get_close_matches(key, PUZZLES, n=1)
        hint = f"Did you mean {close[0]}?" if close else "`beanlab race` lists them."
        raise InputError(f"There is no puzzle {name!r}. {hint}")
    return PUZZLES[key]
