"""The dashboard, the animation and the stepper as Jupyter widgets."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any

from sim.errors import InputError

try:
    from anywidget import AnyWidget
    from traitlets import Dict, List
except ModuleNotFoundError:
    raise InputError('The widgets need Jupyter. Install it with: pip install "beanlab[notebooks]"') from None

from sim.classroom import assets
from sim.classroom.controls import Controls, Stops
from sim.classroom.film import Source, film, results_of, scenario_of
from sim.classroom.positions import Game
from sim.classroom.readings import Reading
from sim.classroom.rehearsal import Rehearsal, Take, takes
from sim.result import Result
from sim.scenario import Scenario
from sim.scenario.units import format_time
from sim.simulation import simulate
from sim.studies.compare import DESIGNS, Comparison

# Clients that never pause would answer every rejection with a new job at once, and drown all else.
USUAL_DASHBOARD = "polling-200", {"clients.think": {"dist": "exponential", "mean": "30s"}}


def dashboard(scenario: Scenario | str | PathLike[str] | None = None) -> "Dashboard":
    """Sliders for clients, pool, queue, payload and polling. Each change simulates the scenario anew."""
    return Dashboard(Scenario.load(*USUAL_DASHBOARD) if scenario is None else scenario_of(scenario))


def animate(
    source: Source = "burst-and-crash",
    designs: str | Sequence[str] | None = None,
    start: float | str = 0,
    end: float | str | None = None,
    speed: float | None = None,
) -> "Animation":
    """Play a scenario or a result. `designs="all"` shows the three side by side on the same jobs.

    `start` and `end` are times such as "5min", and `speed` is the simulated seconds for each real one.
    """
    results = results_of(source, designs)
    return Animation(results, film(results, start, end, speed))


def stepper(program: Callable[[], object] | str = "lost-update") -> "RaceStepper":
    """Be the scheduler of a function without arguments, or of the puzzle of that name."""
    return RaceStepper(Game(program))


def _module(mount: str, *files: str) -> str:
    return assets.script(*files) + f"\nexport default {{ render: ({{ el, model }}) => {mount} }};\n"


class _Widget(AnyWidget):
    _css = assets.stylesheet()

    def _still(self) -> dict[str, Any]:
        """What stands in for the widget where there is no kernel, by mime type."""
        raise NotImplementedError

    def _repr_mimebundle_(self, **options: Any) -> Any:
        bundle = super()._repr_mimebundle_(**options)
        return bundle and (bundle[0] | self._still(), bundle[1])

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: run this cell in JupyterLab to use it>"


class Animation(_Widget):
    _esm = _module('mountAnimation(el, model.get("film"))', "stage", "animation")
    film = Dict().tag(sync=True)

    def __init__(self, results: Sequence[Result], film: dict[str, Any]) -> None:
        super().__init__(film=film)
        self.results = {result.run.design: result for result in results}

    def _still(self) -> dict[str, Any]:
        first = next(iter(self.results.values()))
        if first.scenario is None or len(self.results) < len(DESIGNS):
            return {"image/png": first.plot()._repr_png_()}
        compared = Comparison(first.scenario, {name: self.results[name] for name in DESIGNS})
        return {"image/png": compared.plot()._repr_png_()}


class RaceStepper(_Widget):
    _esm = _module("mountStepper(el, model)", "stepper")
    position = Dict().tag(sync=True)

    def __init__(self, game: Game) -> None:
        super().__init__(position=game.position())
        self._game = game
        self.on_msg(lambda _, move, __: self._move(move))

    @property
    def schedule(self) -> str:
        """The steps so far, as `replay` and `beanlab race --replay` take them."""
        return str(self.position["schedule"])

    def _move(self, move: str) -> None:
        if move in self.position["moves"]:  # keys may be pressed for threads that cannot run
            self.position = self._game.position(self.position["moves"][move])

    def _still(self) -> dict[str, Any]:
        return {"text/html": self._game.report._repr_html_()}


class Dashboard(_Widget):
    _esm = _module("mountDashboard(el, model)", "dashboard")
    controls: List[dict[str, Any]] = List().tag(sync=True)
    stops = Dict().tag(sync=True)  # from the browser
    view = Dict().tag(sync=True)  # to the browser

    def __init__(self, scenario: Scenario) -> None:
        self._controls, self._rehearsal = Controls(scenario), Rehearsal()
        take = takes(scenario)[-1]
        self._now = self._earlier = Reading(simulate(scenario, take.replications))
        simulate(Scenario.load("pool-size", {"duration": "1min"}), 1)  # so that no slider waits for numba
        self._shown = self._controls.start, take, True
        super().__init__(controls=self._controls.described(), stops=self._controls.start)
        self._show(*self._shown)
        self.observe(self._moved, "stops")
        self.on_msg(lambda *_: self._rehearsal.then(self._pin))

    @property
    def scenario(self) -> Scenario:
        """The scenario as the controls stand."""
        return self._controls.applied(self.stops)

    @property
    def result(self) -> Result:
        """The result for `scenario`. It waits for a run that is under way."""
        self._rehearsal.wait()
        if error := self.view["error"]:
            raise InputError(error)
        return self._now.result

    def close(self) -> None:
        if hasattr(self, "_rehearsal"):
            self._rehearsal.stop()
        super().close()

    def _moved(self, change: Any) -> None:
        self._rehearsal.start(lambda: self._simulate(change.new))

    def _simulate(self, stops: Stops) -> None:
        try:
            planned = takes(self._controls.applied(stops))
            for take, result in self._rehearsal.results(planned):
                self._now = Reading(result)
                self._show(stops, take, take is planned[-1])
        except Exception as error:  # this thread has no cell to raise it in
            message = str(error) if isinstance(error, InputError) else repr(error)
            self.view = self.view | {"stops": stops, "idle": [], "final": True, "error": message}

    def _pin(self) -> None:
        if self.view["final"] and not self.view["error"]:
            self._earlier = self._now
            self._show(*self._shown)

    def _show(self, stops: Stops, take: Take, final: bool) -> None:
        self._shown = stops, take, final
        scenario = self._controls.applied(stops)
        self.view = self._now.shown(self._earlier, scenario.horizon or 1.0) | {
            "stops": stops,
            "idle": self._controls.idle(scenario),
            "final": final,
            "error": "",
            "method": _method(take, final),
        }

    def _still(self) -> dict[str, Any]:
        return {"image/png": self._now.result.plot()._repr_png_()}


def _method(take: Take, final: bool) -> str:
    if take.caveat:
        return f"A sketch, with {take.caveat}. The real run follows."
    length = format_time(take.scenario.horizon)
    if take.replications == 1:
        return f"One run of {length}." + ("" if final else " More follow.")
    return f"Means of {take.replications} runs of {length}, ± 95% interval. Curves: the first run."
