"""One look for every figure: large type, and colours that colour-blind readers can tell apart."""

import io
import textwrap
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import matplotlib.figure
import matplotlib.style
from matplotlib.axes import Axes

# The palette of Okabe and Ito.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PURPLE, GREY, INK = "#56B4E9", "#CC79A7", "#8A8A8A", "#222222"
COLOURS = {"async": BLUE, "queue": GREEN, "rogue": VERMILION}
SERIES = (BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY, INK, GREY)

_LOOK = {
    "font.size": 13,
    "axes.titlesize": 14,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": f"cycler(color={list(SERIES)})",
    "grid.color": "#E8E8E8",
    "legend.frameon": False,
    "lines.linewidth": 2.2,
    "text.parse_math": False,
}

P = ParamSpec("P")
T = TypeVar("T")


class Figure(matplotlib.figure.Figure):
    """A figure that pyplot does not keep, so that a notebook shows it once and a loop leaks none."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png", dpi=88)
        return image.getvalue()

    def show(self, warn: bool = True) -> None:
        """Open it in a window."""
        from matplotlib import pyplot

        pyplot.figure(FigureClass=lambda **_: self)  # type: ignore[arg-type]
        pyplot.show()


def styled(draw: Callable[P, T]) -> Callable[P, T]:
    """Draw in our look, and leave the user's matplotlib settings as they are."""

    @wraps(draw)
    def in_style(*args: P.args, **kwargs: P.kwargs) -> T:
        with matplotlib.style.context(["default", _LOOK]):
            return draw(*args, **kwargs)

    return in_style


def new_figure(
    title: str, rows: int = 1, columns: int = 1, size: tuple[float, float] = (10, 5.5), share_x: bool = False
) -> tuple[Figure, list[Axes]]:
    """Call it in a `@styled` function. The title should state the finding."""
    figure = Figure(figsize=size, layout="constrained", facecolor="white")
    figure.suptitle(textwrap.fill(title, int(7.2 * size[0])), x=0.01, ha="left", size=16, weight="bold")
    panels = list(figure.subplots(rows, columns, sharex=share_x, squeeze=False).flat)
    for panel in panels:
        panel.tick_params(labelsize=12, grid_color=_LOOK["grid.color"])  # ticks are made later, at drawing
    return figure, panels


def mark_limit(panel: Axes, level: float, label: str) -> None:
    """A dashed line across the panel, named at its right end."""
    panel.set_ylim(top=max(panel.get_ylim()[1], 1.1 * level))
    panel.axhline(level, color=INK, linestyle="--", linewidth=1.2)
    panel.annotate(label, (1, level), (4, 0), panel.get_yaxis_transform(), "offset points", va="center")
