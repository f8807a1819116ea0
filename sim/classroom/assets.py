"""The scripts and styles in web/, joined into the single texts that a widget or a page needs."""

from pathlib import Path

from sim.plots import style

WEB = Path(__file__).with_name("web")
_COLOURS = style.COLOURS | {
    "waiting": style.ORANGE,
    "results": style.PURPLE,
    "polls": style.SKY,
    "submits": style.GREY,
}


def read(name: str) -> str:
    return (WEB / name).read_text(encoding="utf-8")


def script(*names: str) -> str:
    """The files share one scope and import nothing, so that they need neither a bundler nor a server."""
    return "\n".join(read(f"{name}.js") for name in ("parts", *names))


def stylesheet() -> str:
    """One for all views, since a notebook loads those of its widgets in any order."""
    names = ("parts", "animation", "dashboard", "stepper")
    colours = " ".join(f"--{name}-base: {colour};" for name, colour in _COLOURS.items())
    return "\n".join([f".beanlab {{ {colours} }}", *(read(f"{name}.css") for name in names)])
