"""Each puzzle fails for its stated reason, replays and can be stepped through. Each repair is proved."""

import json

import pytest

from sim.errors import InputError
from sim.races import PUZZLES, Stepper, explore, puzzle, replay

# Words of the report, and the fewest preemptions that make it fail.
REASONS = {
    "rogue-refused": ("UnmanagedThreadError", 0),
    "rogue-escaped": ("outlived the rollback", 0),
    "rogue-cache": ("self.cache.get('ada', {})", 1),
    "rogue-deadlock": ("waits for the bean's lock in self.catalogue.add(customer)", 1),
    "rogue-leak": ("wrote self.customer = 'bob'", 0),
    "rogue-lost-work": ("Nothing makes main wait for rogue", 0),
    "job-before-commit": ("before its caller had committed", 1),
    "lost-update": ("read sold → 0", 1),
    "check-then-act": ("read '12A' in seats → False", 1),
    "two-stage-update": ("money in neither account", 1),
    "sleep-and-hope": ("before load-1 wrote settings['pool']", 0),
    "half-built": ("before it was filled", 1),
    "changed-while-read": ("dictionary changed size during iteration", 1),
    "home-made-lock": ("both threads are inside", 2),
    "lock-order": ("waits for locks['bob'], which", 1),
    "philosophers": ("waits for forks[0], which", 1),
    "lost-wake-up": ("when nobody was waiting", 1),
    "stolen-wake-up": ("pop from empty list", 1),
    "pool-starvation": ("waits for pool.submit(chapter)", 0),
}


@pytest.mark.parametrize("name", PUZZLES)
def test_it_fails_for_its_reason(name):
    broken, (words, preemptions) = PUZZLES[name].broken, REASONS[name]
    failure = explore(broken).failure
    assert (failure.kind, failure.preemptions) == (PUZZLES[name].kind, preemptions)
    assert words in failure.message + failure.explanation

    again = replay(broken, failure.schedule).failure
    assert (again.message, again.explanation, again.rows) == (
        failure.message,
        failure.explanation,
        failure.rows,
    )

    *before, last = Stepper(broken).follow(failure.schedule)
    assert {state["verdict"] for state in before} == {"running"}
    assert (last["verdict"], last["message"]) == ("fails", failure.message)
    assert json.loads(json.dumps(last)) == last


@pytest.mark.parametrize("name", PUZZLES)
def test_its_repair_is_safe(name):
    report = explore(PUZZLES[name].repaired, time_limit=200)
    assert report.verdict == "safe", report


def test_names_as_typed():
    assert puzzle(" Lost_Update") is PUZZLES["lost-update"]
    with pytest.raises(InputError, match="Did you mean lost-update"):
        puzzle("lost-updat")
