"""A race as a game: each position says what to show, and to which position each button leads.

A position is named by the threads chosen so far. The widget works one out when it is asked for, and the
demonstration page carries all of them.
"""

import ast
import inspect
import linecache
import textwrap
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from sim.races import Stepper, explore, puzzle
from sim.races.sites import is_users

SEARCH_TIME = 10.0  # seconds spent looking for a failing schedule of a program that may have none

Choices = tuple[int, ...]
Position = dict[str, Any]


class Block(NamedTuple):
    """The lines of a function or a method."""

    file: str
    first: int
    last: int
    owner: str  # the class of a method


class Game:
    def __init__(self, program: Callable[[], object] | str) -> None:
        if isinstance(program, str):
            chosen = puzzle(program)
            self.title, program = chosen.story, chosen.broken
            self.report = explore(program)
        else:
            described = inspect.isfunction(program) and (inspect.getdoc(program) or program.__name__)
            self.title = (described or "A race").splitlines()[0]
            self.report = explore(program, time_limit=SEARCH_TIME)
        self._stepper = Stepper(program)
        states = self._stepper.follow(self.report.schedule) if self.report.schedule else [self._stepper.state]
        self._guided = {tuple(state["choices"]): state for state in states}
        self._failing: Choices = tuple(states[-1]["choices"])
        # The code in which the threads meet comes first, and stays put from the first move on.
        places = [place for state in states for place in _places(state)]
        own = getattr(program, "__code__", None)
        self._blocks = _blocks(sorted(places, key=lambda place: place[0] == 0))
        if own is not None and not self.report.schedule:
            self._blocks = _blocks([(0, own.co_filename, own.co_firstlineno)]) | self._blocks

    def position(self, choices: Choices = ()) -> Position:
        state = self._guided.get(choices) or self._play(choices)
        self._blocks |= _blocks(_places(state))
        moves = {str(each["id"]): (*choices, each["id"]) for each in state["threads"] if each["can_run"]}
        if choices:
            moves |= {"undo": choices[:-1], "reset": ()}
        shared = _common(choices, self._failing)
        if self.report.schedule and state["verdict"] != "fails":
            moves["guide"] = self._failing[: shared + (shared == len(choices))]
        ending = [state["message"], state["explanation"]]
        if state["verdict"] == "passes":
            ending[1] = "Another one fails. Can you find it?" if self.report.schedule else self.report.summary
        return {
            "title": self.title,
            "choices": choices,
            "moves": moves,
            "astray": shared < len(choices),
            "verdict": state["verdict"],
            "ending": ending,
            "schedule": state["schedule"],
            "values": list(state["values"].items()),
            "threads": [
                {key: thread[key] for key in ("id", "name", "status", "action")}
                for thread in state["threads"]
            ],
            "trace": [
                {
                    "thread": row["thread"],
                    "text": "; ".join(row["events"]),
                    "source": row["source"],
                    "marked": row["marked"],
                }
                for row in state["trace"]
            ],
            "listing": [_listing(block, state) for block in self._blocks],
        }

    def all_positions(self) -> dict[str, Position]:
        """By their choices, joined with commas. Their number explodes: this is for the smallest programs."""
        positions, due = {}, [self.position()]
        while due:
            position = due.pop()
            positions[",".join(map(str, position["choices"]))] = position
            due += [self.position(to) for move, to in position["moves"].items() if move.isdigit()]
        return positions

    def _play(self, choices: Choices) -> dict[str, Any]:
        stepper = self._stepper
        # A guided move may stop where a free one would go on, so the guided part is never redone by `step`.
        if _common(choices, self._failing) > _common(stepper.state["choices"], self._failing):
            stepper.follow(self.report.schedule or "")
        shared = _common(choices, stepper.state["choices"])
        for _ in stepper.state["choices"][shared:]:
            stepper.undo()
        for thread in choices[shared:]:
            stepper.step(thread)
        return stepper.state


def _common(first: Iterable[int], second: Iterable[int]) -> int:
    """The length of their common beginning."""
    same = [a == b for a, b in zip(first, second, strict=False)]
    return [*same, False].index(False)


def _places(state: dict[str, Any]) -> list[tuple[int, str, int]]:
    """Thread, file and line: where each thread has been, and where it is."""
    been = [(row["thread"], row["file"], row["line"]) for row in state["trace"]]
    return been + [(thread["id"], thread["file"], thread["line"]) for thread in state["threads"]]


def _blocks(places: Iterable[tuple[int, str, int]]) -> dict[Block, None]:
    """The blocks around these places, each once and in their order."""
    return {
        block: None
        for _, file, line in places
        if line and is_users(file)
        for block in _outline(file, "".join(linecache.getlines(file)))
        if block.first <= line <= block.last
    }


@lru_cache(maxsize=32)
def _outline(file: str, source: str) -> list[Block]:
    blocks = []
    for node in ast.parse(source).body:
        owner, members = (node.name, node.body) if isinstance(node, ast.ClassDef) else ("", [node])
        for member in members:
            first = min(each.lineno for each in (member, *getattr(member, "decorator_list", ())))
            blocks.append(Block(file, first, member.end_lineno or first, owner))
    return blocks


def _listing(block: Block, state: dict[str, Any]) -> dict[str, Any]:
    source = textwrap.dedent("".join(linecache.getlines(block.file)[block.first - 1 : block.last]))
    marked = {(row["file"], row["line"]) for row in state["trace"] if row["marked"]}
    lines = [
        {
            "number": number,
            "text": text,
            "threads": [t["id"] for t in state["threads"] if (t["file"], t["line"]) == (block.file, number)],
            "marked": (block.file, number) in marked,
        }
        for number, text in enumerate(source.rstrip().split("\n"), block.first)
    ]
    return {"owner": block.owner, "lines": lines}
