"""One report service built with a rogue thread and built right, and demonstrations of the difference.

Each demonstration runs on real threads and returns its `Evidence`. The six in `FAILURES` take
`design="rogue"` or `"async"`; the three in `MISUSES` take `repaired=False` or `True`. `crash_all`
kills both designs, and the third that uses a queue.
"""

from reference_impl.examples.cache import shared_cache
from reference_impl.examples.crashes import crash, crash_all
from reference_impl.examples.deadlock import lock_deadlock
from reference_impl.examples.escaped import escaped_write
from reference_impl.examples.evidence import Evidence
from reference_impl.examples.leak import leaked_field
from reference_impl.examples.misuse import job_before_commit, pool_starvation, serial_singleton
from reference_impl.examples.queued import DESCRIPTORS, QueuedReports, ReportWorker
from reference_impl.examples.refused import refused_resource
from reference_impl.examples.reports import AsyncReports, BatchReports, RogueReports
from reference_impl.examples.unbounded import lost_work
from reference_impl.examples.work import SCHEMA, render

FAILURES = (refused_resource, escaped_write, shared_cache, lock_deadlock, leaked_field, lost_work)
MISUSES = (job_before_commit, serial_singleton, pool_starvation)

__all__ = [
    "DESCRIPTORS",
    "FAILURES",
    "MISUSES",
    "SCHEMA",
    "AsyncReports",
    "BatchReports",
    "Evidence",
    "QueuedReports",
    "ReportWorker",
    "RogueReports",
    "crash",
    "crash_all",
    "escaped_write",
    "job_before_commit",
    "leaked_field",
    "lock_deadlock",
    "lost_work",
    "pool_starvation",
    "refused_resource",
    "render",
    "serial_singleton",
    "shared_cache",
]
