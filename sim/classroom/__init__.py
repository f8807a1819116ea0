"""For the lecture room: `dashboard()`, `animate()` and `stepper(program)` in a notebook.

Python works out what to show, as plain data, and the scripts in web/ draw it. `beanlab demo` hands the
same data to the same scripts in a page of its own.

    controls.py  rehearsal.py  readings.py    the dashboard: its sliders, its runs, its figures
    film.py                                   the animation
    positions.py                              the stepper
    widgets.py  page.py                       the three in Jupyter, and the page
    exercises/  marking/                      the course's exercises, and `beanlab mark`
    figures.py log.py outage.py variants.py   small aids that keep the notebooks' cells short
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sim.classroom.exercises import Exercises as Exercises
    from sim.classroom.figures import bars as bars
    from sim.classroom.log import server_log as server_log
    from sim.classroom.outage import pull_the_plug as pull_the_plug
    from sim.classroom.variants import side_by_side as side_by_side
    from sim.classroom.widgets import animate as animate
    from sim.classroom.widgets import dashboard as dashboard
    from sim.classroom.widgets import stepper as stepper

_HOMES = {
    "animate": "widgets",
    "dashboard": "widgets",
    "stepper": "widgets",
    "Exercises": "exercises",
    "bars": "figures",
    "pull_the_plug": "outage",
    "server_log": "log",
    "side_by_side": "variants",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"sim.classroom has no {name!r}. It has {', '.join(__dir__())}.")
    return getattr(import_module(f"sim.classroom.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
