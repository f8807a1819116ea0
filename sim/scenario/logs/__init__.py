"""Replaying a log: file -> cells (rows.py) -> numbers and dates (cells.py) -> jobs (jobs.py).

Those three need Arrow, so log.py, the scenario's table, imports them only when a log is read.
"""

from sim.scenario.logs.log import Log, Replay

__all__ = ["Log", "Replay"]
