"""The dashboard's sliders and menus, and the changes to a scenario that they stand for."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, get_args

from reference_impl.admission import Overflow
from sim.scenario import Scenario
from sim.scenario.schema import Strategy
from sim.scenario.units import format_size, format_time
from sim.studies.compare import DESIGNS

CLIENTS = (1, 2, 5, 10, 15, 20, 25, 30, 40, 50, 75, 100, 150, 200, 300, 400, 500, 750, 1000, 1500, 2000)
SCALES = (0.1, 0.25, *(step / 20 for step in range(10, 25)), 1.3, 1.4, 1.5, 1.75, 2, 2.5, 3, 4)
WORKERS = (*range(1, 25), 28, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 256)
PLACES = (0, 1, 2, 5, 10, 20, 30, 50, 75, 100, 150, 200, 300, 500, 1000, 2000, None)
PAYLOADS = (0, 100, 1e3, 1e4, 1e5, 2e5, 5e5, 1e6, 2e6, 3e6, 5e6, 1e7, 2e7, 5e7, 1e8)
HEAPS = (64e6, 128e6, 256e6, 384e6, 512e6, 768e6, 1e9, 2e9, 4e9, 8e9, 16e9, None)
INTERVALS = (0.1, 0.2, 0.3, 0.5, 1, 2, 3, 5, 10, 20, 30, 60)

Stops = Mapping[str, int]  # by key: the index of each control's chosen value


class Control(NamedTuple):
    key: str
    label: str
    values: list[Any]
    texts: list[str]
    start: int  # the scenario's own value
    is_menu: bool


class Controls:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        pool, polling, payload = scenario.pool, scenario.polling, scenario.job.payload
        if scenario.clients is not None:
            load = _slider("clients.count", "Clients", CLIENTS, scenario.clients.count, "{:,}".format)
        else:
            load = _slider(
                "arrivals.scale", "Load", SCALES, scenario.value("arrivals.scale"), "{:.0%}".format
            )
        # A distribution that is given by its mean keeps its shape. Any other gives way to a constant.
        self._payload_key = "job.payload.mean" if "mean" in type(payload).model_fields else "job.payload"
        self.all = [
            _menu("design", "Design", DESIGNS, scenario.design),
            load,
            _slider("pool.size", "Pool", WORKERS, pool.size, _counted("worker")),
            _slider("pool.queue", "Queue", PLACES, pool.queue, _counted("place")),
            _menu("pool.overflow", "Overflow", get_args(Overflow), pool.overflow),
            _slider(self._payload_key, "Payload", PAYLOADS, payload.moments()[0], format_size),
            _slider("memory.heap", "Heap", HEAPS, scenario.memory.heap, format_size),
            _menu("polling.strategy", "Polling", get_args(Strategy), polling.strategy),
            _slider("polling.interval", "Poll every", INTERVALS, polling.interval, format_time),
        ]

    @property
    def start(self) -> Stops:
        return {control.key: control.start for control in self.all}

    def described(self) -> list[dict[str, Any]]:
        """For the browser, which knows a value only by its index and its text."""
        return [{k: v for k, v in control._asdict().items() if k != "values"} for control in self.all]

    def applied(self, stops: Stops) -> Scenario:
        """The scenario with the controls at these stops. A control that has not moved changes nothing."""
        moved = (control for control in self.all if stops[control.key] != control.start)
        changes = {control.key: control.values[stops[control.key]] for control in moved}
        scenario = self.scenario
        if "polling.interval" in changes and "polling" not in scenario.model_fields_set:
            changes.setdefault("polling.strategy", scenario.polling.strategy)  # or a new table would poll
        if size := changes.get("pool.size"):
            if size > (scenario.pool.max_size or size):
                changes["pool.max_size"] = size
            if scenario.queue.listeners is not None:
                changes["queue.listeners"] = size
        return scenario.replace(changes)

    def idle(self, scenario: Scenario) -> list[str]:
        """The keys of the controls that have no effect on this scenario."""
        has_pool, replay = scenario.design == "async", scenario.replay
        is_idle = {
            "pool.size": scenario.design == "rogue",
            "pool.queue": not has_pool,
            "pool.overflow": not has_pool or scenario.pool.queue is None,
            self._payload_key: replay is not None and replay.payload is not None,
            "polling.interval": not scenario.polling.asks_again,
        }
        return [key for key, idle in is_idle.items() if idle]


def _slider(
    key: str, label: str, usual: Iterable[float | None], own: float | None, text: Callable[[float], str]
) -> Control:
    values = sorted({*usual, own}, key=lambda value: (value is None, value))
    texts = ["unbounded" if value is None else text(value) for value in values]
    written = ["unbounded" if value is None else _whole(value) for value in values]
    return Control(key, label, written, texts, values.index(own), is_menu=False)


def _menu(key: str, label: str, choices: Iterable[str], own: object) -> Control:
    values = list(dict.fromkeys([*choices, own]))
    texts = [value if isinstance(value, str) else "your own" for value in values]
    return Control(key, label, values, texts, values.index(own), is_menu=True)


def _counted(noun: str) -> Callable[[float], str]:
    return lambda count: f"{count:,} {noun}{'s' * (count != 1)}"


def _whole(number: float) -> float:
    return int(number) if number == int(number) else number
