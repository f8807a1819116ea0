"""The simulator against the real container, job by job, under the race explorer's virtual clock.

scope.py     how much of a scenario can be compared, and what has to be named instead
beans.py     the application that the container runs: a job that takes as long as was drawn for it
desks.py     how a client submits to it and asks after a job, for each design
clients.py   the scenario's clients, as ordinary threads
requests.py  the request threads in front of the container
trial.py     one run of all these, and the job table that comes of it
tables.py    the two tables side by side; result.py gives the verdict

The container's side is driven by the random draws alone, never by a time that the simulator worked out.
"""

from collections.abc import Mapping
from typing import Any

from sim.errors import InputError
from sim.scenario import Scenario
from sim.studies.verify.result import Verification
from sim.studies.verify.scope import NoTwinError, scope_of
from sim.studies.verify.trial import run_trial

__all__ = ["Verification", "verify"]


def verify(
    scenario: Scenario | str,
    *,
    container: Mapping[str, Any] | None = None,
    whole: bool = False,
    progress: bool = True,
) -> Verification:
    """Give the simulator and the real container the same jobs, and compare their job tables.

    `container` changes keys for the container alone, such as {"pool.size": 15}, to see the check catch it.
    A scenario that would take more than some seconds is ended early on both sides, unless `whole` is True.
    """
    scenario = scenario if isinstance(scenario, Scenario) else Scenario.load(scenario)
    changes = _container_changes(scenario, container or {})
    try:
        scope = scope_of(scenario, whole)
        return Verification(scenario, changes, scope, run_trial(scope, changes, progress))
    except NoTwinError as error:
        return Verification(scenario, changes, obstacle=str(error))


def _container_changes(scenario: Scenario, changes: Mapping[str, Any]) -> dict[str, Any]:
    advice = 'Give keys of [pool] or [queue], such as "pool.size".'
    if not isinstance(changes, Mapping):
        raise InputError(f"container cannot be {changes!r}: it is a dict of settings. {advice}")
    changed = scenario.replace(changes)
    for table in Scenario.model_fields.keys() - {"pool", "queue"}:
        if getattr(changed, table) != getattr(scenario, table):
            raise InputError(f"{table} is not a setting of the container, so both sides share it. {advice}")
    return dict(changes)
