"""The simulator against the real container, with real threads, real requests and real time.

plan.py      how much of a scenario fits into the time, and what the simulator predicts for that
host.py      the server, in a process of its own
clients.py   the scenario's clients, over HTTP
trial.py     one run of the two, and whether the machine kept the pace
result.py    measured against predicted, and the verdict; figure.py draws it
"""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from sim.errors import InputError

if TYPE_CHECKING:
    from sim.scenario import Scenario
    from sim.studies.live.result import LiveResult


def verify_live(
    scenario: "Scenario | str", seconds: float = 30.0, speed: float | None = None, progress: bool = True
) -> "LiveResult":
    """Run a scenario for `seconds` against a server on loopback, and compare it with the simulator.

    `speed` is how many of the scenario's seconds pass in a real one. Without it, time is compressed as far
    as a laptop can follow.
    """
    require_http("aiohttp", "psutil")
    from sim.scenario import Scenario
    from sim.studies.live.plan import NoTrialError, make_plan
    from sim.studies.live.result import LiveResult
    from sim.studies.live.trial import run_trial

    scenario = scenario if isinstance(scenario, Scenario) else Scenario.load(scenario)
    try:
        plan = make_plan(scenario, seconds, speed)
        return LiveResult(scenario, plan, run_trial(plan, progress))
    except NoTrialError as error:
        return LiveResult(scenario, obstacle=str(error))


def require_http(*others: str) -> None:
    for package in ("starlette", "uvicorn", *others):
        if find_spec(package) is None:
            raise InputError(f'This needs {package}. In the checkout of beanlab, run: pip install ".[http]"')
