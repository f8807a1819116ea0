"""What if? Simulate every combination of some keys' values.

study.py     `sweep` itself: start reading here
values.py    lists and ranges, with units
cells.py     one configuration and its simulation, which local.py or cluster.py runs
journal.py   the finished cells, for resuming
table.py     the DataFrame that comes back; summary.py shows it with units
"""

from sim.studies.sweep.study import sweep
from sim.studies.sweep.table import Sweep

__all__ = ["Sweep", "sweep"]
