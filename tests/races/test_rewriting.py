"""Rewritten code must do what the original does. The original is the oracle."""

import argparse
import dataclasses
import difflib
import fractions
import statistics
import textwrap
import tomllib
from types import FunctionType

import pytest

from sim.races import explore, together
from sim.races.sites import Origin, origin_of
from sim.races.source import rewritten

TRICKY = '''
import contextlib, enum
from sim.races import together

class Base:
    __hidden = 1
    def who(self, __n=2):
        return self.__hidden, __n, __class__.__qualname__

def factorial(n):
    """Calls itself through a global."""
    return n and n * factorial(n - 1) or 1

def work():
    order = []
    def note(value):
        order.append(value)
        return value
    class Child(Base):
        scale = 3
        doubled = [2 * k for k in range(scale)]
        def who(self):
            return super().who(), order[:0]
    class Colour(enum.Enum):
        RED = 1
    table = {1: [0]}
    note(table)[note(1)][note(0)] += note(5)
    i, row = 0, [0, 0]
    i, row[i] = 1, 7
    late = [lambda: k + j for k, j in [(1, 2), (3, 4)] if k]
    gone = 1
    peek = lambda: gone
    del gone
    try:
        peek()
    except NameError as error:
        caught = (lambda: type(error))() is NameError
    def echo():
        got = yield from inner()
        yield got
    def inner():
        return (yield 1)
    talk = echo()
    next(talk)
    match {"a": [1, 2, 3]}:
        case {"a": [first, *rest]} if first:
            matched = first, rest
    with contextlib.nullcontext((1, 2)) as (x, y):
        pass
    n = 0
    while (n := n + 1) < 3:
        continue
    else:
        n += 10
    pair = (lambda a: a + 1, lambda a: (lambda: a * 2)())
    return repr((
        order, row, [f() for f in late], caught, talk.send(9), matched, x, y, n, Child().who(), Child.doubled,
        factorial(5), factorial.__doc__, 1 < note(2) < 1 < note(99), 1 in [1] in [[1]],
        None is None is not 0.5.hex,
        f"{n!r:>{x + 3}}", {**table, 2: -x}, [*row, *"ab"], pair[0](1), pair[1](4), Colour(1).name,
        row[::-1], dict(a=1, **{"b": 2}), note.__qualname__, "%s" % row, 7 // 2 ** 2 | 8,
    ))

def program():
    results = []
    together(lambda: results.append(work()))
    return results[0]
'''


def test_tricky_syntax_keeps_its_meaning(cell):
    program = cell(TRICKY)
    assert list(explore(program).outcomes) == [program()]


def test_library_code_keeps_its_meaning():
    def work():
        return repr(
            (
                textwrap.fill("a long-running job in a managed container", 12),
                difflib.SequenceMatcher(None, "rogue thread", "rouge threads").get_opcodes(),
                statistics.variance([fractions.Fraction(1, n) for n in range(1, 5)]),
                tomllib.loads('[pool]\nsize = 16\nnames = ["a", "b"]'),
            )
        )

    def program():
        results = []
        together(lambda: results.append(work()))
        return results[0]

    expected = work()
    assert list(explore(program).outcomes) == [expected]


@pytest.mark.slow
@pytest.mark.parametrize("module", [argparse, dataclasses, difflib, fractions, statistics])
def test_whole_modules_can_be_rewritten(module):
    members = [*vars(module).values()]
    members += [part for member in members if isinstance(member, type) for part in vars(member).values()]
    functions = [member for member in members if type(member) is FunctionType]
    functions = [f for f in functions if origin_of(f.__code__, f.__globals__) is Origin.LIBRARY]
    assert len(functions) > 20
    for function in functions:
        old, new = function.__code__, rewritten(function.__code__, function.__globals__)
        for name in ("co_qualname", "co_argcount", "co_kwonlyargcount", "co_freevars"):
            assert getattr(new, name) == getattr(old, name)
