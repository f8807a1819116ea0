"""The exercises of the course. Each student gets numbers of their own.

    me = Exercises("s1234567")
    me.question("5b")
    me.check("5b", workers=17)

There is a module for each notebook, and `exercise` has what they share. A check works out the truth by
a formula, a simulation, a run or an exploration, so no answer and no repair is written down here.
"""

import unicodedata
from collections.abc import Callable
from importlib import import_module
from typing import Any, ClassVar

from sim.classroom.exercises.exercise import Dice, Exercise, Feedback
from sim.errors import InputError

LESSONS = ("tour", "transactions", "cache", "messages", "futures", "pool", "memory", "polling", "sizing")
PLACEHOLDER = "your student id"


def exercises_of(lesson: int) -> dict[str, type[Exercise]]:
    """Those of one notebook, by names such as "5a"."""
    found: dict[str, type[Exercise]] = import_module(f"{__name__}.{LESSONS[lesson]}").EXERCISES
    return found


def catalogue() -> dict[str, type[Exercise]]:
    return {name: kind for lesson in range(len(LESSONS)) for name, kind in exercises_of(lesson).items()}


def seed_of(student: str) -> str:
    """The same for every way of typing one id."""
    return " ".join(unicodedata.normalize("NFKC", student).casefold().split())


class Exercises:
    """One student's questions. The same id gives the same numbers on every machine."""

    on_check: ClassVar[Callable[[str, Feedback], None] | None] = None  # how `beanlab mark` listens in

    def __init__(self, student: str | int) -> None:
        if not isinstance(student, str | int) or not str(student).strip():
            raise InputError(f'{student!r} is no student id. Give yours in quotes: Exercises("s1234567").')
        self.student = str(student).strip()

    def __repr__(self) -> str:
        return f"Exercises({self.student!r})"

    def question(self, name: str) -> Any:
        """It shows itself in a notebook, and holds its numbers as attributes."""
        name = str(name).strip().lower()
        lessons = {str(lesson): lesson for lesson in range(len(LESSONS))}
        known = exercises_of(lessons[name[0]]) if name[:1] in lessons else catalogue()
        if name not in known:
            raise InputError(f"There is no exercise {name!r}. Choose from {', '.join(known)}.")
        seed = seed_of(self.student)
        # A stored question stays on the screen until its cell is run again, and looks like one's own.
        whose = "sample numbers, until you run it with your id" if seed == PLACEHOLDER else "your own numbers"
        return known[name](name, Dice(f"{seed}/{name}"), whose)

    def check(self, name: str, /, *answers: object, **named_answers: object) -> Feedback:
        """Say whether an answer is right, and give a hint if it is not. Try as often as you like."""
        feedback: Feedback = self.question(name).check(*answers, **named_answers)
        if Exercises.on_check:
            Exercises.on_check(self.student, feedback)
        return feedback
