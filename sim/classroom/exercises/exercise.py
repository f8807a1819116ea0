"""What every exercise is made of: dice, a question, a judge, and feedback."""

import hashlib
import inspect
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

if TYPE_CHECKING:
    from sim.races import Report
    from sim.scenario import Scenario

T = TypeVar("T")
Status = Literal["right", "wrong", "blank"]

CUSTOMERS = ("ada", "bob", "cleo", "dev", "emil", "fay", "gus", "hana", "ivo", "june", "kofi", "lena")
_LOOKS = {
    "right": ("Right", "#009E73"),
    "wrong": ("Not yet", "#D55E00"),
    "blank": ("No answer yet", "#8A8A8A"),
}


class Dice:
    """Choices that follow from a seed. Unlike `random.choice`, no version of Python can change them."""

    def __init__(self, seed: str) -> None:
        self._state = seed.encode(errors="replace")

    def pick(self, options: Sequence[T]) -> T:
        self._state = hashlib.sha256(self._state).digest()
        return options[int.from_bytes(self._state) % len(options)]

    def between(self, least: int, most: int, step: int = 1) -> int:
        return self.pick(range(least, most + 1, step))

    def several(self, options: Sequence[T], count: int) -> list[T]:
        left = list(options)
        return [left.pop(self.pick(range(len(left)))) for _ in range(count)]


class WrongAnswerError(Exception):
    """Raised by a judge. The hint is for the student, and a failing schedule is shown below it."""

    def __init__(self, hint: str, evidence: "Report | None" = None) -> None:
        super().__init__(hint)
        self.hint, self.evidence = hint, evidence


@dataclass(frozen=True, repr=False)
class Feedback:
    exercise: str
    status: Status
    message: str
    evidence: "Report | None" = None

    def __bool__(self) -> bool:
        return self.status == "right"

    def __repr__(self) -> str:
        return f"{self.exercise}: {_LOOKS[self.status][0]}. {self.message}\n{self.evidence or ''}".rstrip()

    def _repr_html_(self) -> str:
        verdict, colour = _LOOKS[self.status]
        message, evidence = re.sub("`(.+?)`", r"<code>\1</code>", escape(self.message)), ""
        if self.evidence:
            evidence = f"<details><summary>See the schedule</summary>{self.evidence._repr_html_()}</details>"
        return (
            f'<div class="tex2jax_ignore" style="border-left: 6px solid {colour}; padding: 4px 12px">'
            f"<b>{self.exercise}: {verdict}.</b> {message}{evidence}</div>"
        )


class Exercise:
    """A subclass draws its numbers in `draw`, puts them into `text`, and has a method `judge`.

    The parameters of `judge` are the parts of the answer. It returns what to say about a right answer,
    and raises `WrongAnswerError` at a wrong one.
    """

    kind: ClassVar[Literal["predict", "size", "break", "repair", "bind"]]
    title: ClassVar[str]
    judge: Callable[..., str]

    def __init__(self, name: str, dice: Dice, whose: str) -> None:
        self.name, self._whose = name, whose
        self.draw(dice)

    def draw(self, dice: Dice) -> None:
        raise NotImplementedError

    def text(self) -> str:
        """The question, in Markdown."""
        raise NotImplementedError

    def _repr_markdown_(self) -> str:
        heading = f"**{self.name}. {self.title}** ({self.kind}; {self._whose})"
        return f"{heading}\n\n{inspect.cleandoc(self.text())}"

    def __repr__(self) -> str:
        return self._repr_markdown_().replace("**", "")

    def check(self, /, *answers: object, **named_answers: object) -> Feedback:
        signature = inspect.signature(self.judge)
        try:
            parts = signature.bind(*answers, **named_answers).arguments
        except TypeError:
            form = ", ".join(f"{part}=..." for part in signature.parameters)
            return Feedback(self.name, "wrong", f'Give the answer as check("{self.name}", {form}).')
        if missing := [part for part, value in parts.items() if value is ... or value is None]:
            return Feedback(self.name, "blank", f"Fill in {listed(missing)}, and run this cell again.")
        try:
            return Feedback(self.name, "right", self.judge(**parts))
        except WrongAnswerError as wrong:
            return Feedback(self.name, "wrong", wrong.hint, wrong.evidence)


def require(condition: object, hint: str) -> None:
    if not condition:
        raise WrongAnswerError(hint)


def number(part: str, value: Any, least: float = 0, most: float = 1e9) -> float:
    """An answer that should be a number. NumPy's will do, and so will "12"."""
    try:
        result = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    require(not math.isnan(result), f"Give {part} as one plain number without a unit, such as 12.")
    require(least <= result <= most, f"Give {part} as a number from {least:,g} to {most:,.0f}.")
    return result


def whole(part: str, value: Any, least: int = 0, most: int = 10**9) -> int:
    result = number(part, value, least, most)
    require(result.is_integer(), f"Give {part} as a whole number.")
    return int(result)


def compare_counts(**parts: tuple[object, int, str]) -> None:
    """Each part is an answer, the truth and a hint. The first that is wrong gets its hint."""
    wrong = [part for part, (answer, truth, _) in parts.items() if whole(part, answer) != truth]
    if wrong:
        right = [part for part in parts if part not in wrong]
        praise = f"You have {listed(right)} right. " if right else ""
        raise WrongAnswerError(f"{praise}Look at {wrong[0]} again. {parts[wrong[0]][2]}")


def listed(items: Sequence[object]) -> str:
    *first, last = map(str, items)
    return f"{', '.join(first)} and {last}" if first else last


def scenario_of(name: str, keys: Mapping[str, Any]) -> "Scenario":
    from sim.scenario import Scenario  # not at the top: an exercise on threads needs no NumPy

    return Scenario.from_dict(keys, f"exercise {name}")
