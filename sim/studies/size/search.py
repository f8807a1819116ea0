"""Two searches over whole numbers, for when every look costs a simulation."""

import math
from collections.abc import Callable, Iterator


def first(holds: Callable[[int], bool], guess: int, low: int, high: int, step: int = 1) -> int:
    """The least number from `low` to `high` that holds, if all above it do too; `high + 1` if none does.

    It strides away from the guess, twice as far each time, and then halves the bracket. A right guess
    costs two looks. Whatever the shape, the answer was seen to hold and the number below it not to.
    """
    below, above = low - 1, high + 1
    number = min(max(guess, low), high)
    while above - below > 1:
        if holds(number):
            above, number = number, max(number - step, low)
        else:
            below, number = number, min(number + step, high)
        step *= 2
        if not below < number < above or (below >= low and above <= high):
            number = (below + above) // 2
    return above


def valley(
    height: Callable[[int], float], is_last: Callable[[int], bool], guess: int, step: int, high: int
) -> Iterator[int]:
    """Numbers from 1 to `high` to look at, closing in on the lowest `height`. Stop as soon as one will do.

    More workers are not always better: they share cores, and each holds a payload. So the pools that
    will do may lie in a narrow valley, which doubling alone would step over.
    """
    heights = {}
    number = guess
    while True:
        yield number
        heights[number] = height(number)
        if number == high or is_last(number):
            break
        number, step = min(number + step, high), 2 * step
    while True:
        seen = [0, *sorted(heights)]
        at = min(range(1, len(seen)), key=lambda at: heights[seen[at]])
        neighbour = max(seen[at - 1], seen[min(at + 1, len(seen) - 1)], key=lambda n: abs(n - seen[at]))
        if abs(neighbour - seen[at]) <= 1 or heights[seen[at]] == math.inf:
            return
        yield (number := (neighbour + seen[at]) // 2)
        heights[number] = height(number)
