"""One HTML page with the animation and a race, which needs no kernel and no network."""

import json

from jinja2 import Environment

from sim.classroom import assets
from sim.classroom.film import film, results_of
from sim.classroom.positions import Game
from sim.scenario import Scenario

PUZZLE = "lost-update"  # small enough for the page to hold every position


def page(scenario: Scenario | None = None) -> str:
    """Without a scenario: the three designs in a burst and a crash, and 200 clients polling."""
    if scenario is None:
        films = {
            "Three designs": film(results_of("burst-and-crash", "all"), start="4min", end="21min", speed=10),
            "Polling": film(results_of("polling-200", None), end="10min", speed=10),
        }
    else:
        films = {"Three designs": film(results_of(scenario, "all"))}
    templates = Environment(autoescape=True)
    templates.policies["json.dumps_function"] = lambda data, **_: json.dumps(data, separators=(",", ":"))
    return templates.from_string(assets.read("page.html")).render(
        stylesheet=assets.stylesheet(),
        script=assets.script("stage", "animation", "stepper", "page"),
        data={"films": films, "positions": Game(PUZZLE).all_positions()},
    )
