"""The race explorer: runs ordinary threaded Python in every schedule, or in simulated time.

explorer, report      explore() and replay(), and what they return
stepper, puzzles      be the scheduler; broken programs with their repairs
clock                 one run under the strict virtual clock

tasks                 real threads that pass a baton
primitives, threads   models of locks, queues and futures; `patches` puts them in place
rewrite, hooks        make memory accesses visible; `memory` says which conflict
execution, order      one run, and its races
strategies, session   the searches
"""

from sim.races.clock import StuckError, run_in_virtual_time, sleep_until
from sim.races.explanation import Failure
from sim.races.explorer import explore, replay
from sim.races.puzzles import PUZZLES, Puzzle, puzzle, together
from sim.races.report import Report
from sim.races.stepper import Stepper

__all__ = [
    "PUZZLES",
    "Failure",
    "Puzzle",
    "Report",
    "Stepper",
    "StuckError",
    "explore",
    "puzzle",
    "replay",
    "run_in_virtual_time",
    "sleep_until",
    "together",
]
