"""A progress bar for a terminal or a notebook, which appears only if the work turns out to be long."""

import html
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

QUIET_FOR = 1.0
REDRAW_EVERY = 0.1


@contextmanager
def progress_bar(label: str, total: float, show: bool = True) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the amount done so far. The bar leaves nothing behind."""
    due = time.monotonic() + QUIET_FOR
    draw: Callable[[float], None] | None = None

    def report(done: float) -> None:
        nonlocal draw, due
        if show and time.monotonic() >= due:
            draw = draw or stack.enter_context(_bar(label, total))
            draw(done)
            due = time.monotonic() + REDRAW_EVERY

    with ExitStack() as stack:
        yield report


def _bar(label: str, total: float) -> AbstractContextManager[Callable[[float], None]]:
    from rich.console import Console

    return (_notebook_bar if Console().is_jupyter else _terminal_bar)(label, total)


@contextmanager
def _terminal_bar(label: str, total: float) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(escape(label), total=total)
        yield lambda done: bar.update(task, completed=done)


@contextmanager
def _notebook_bar(label: str, total: float) -> Iterator[Callable[[float], None]]:
    from IPython.display import DisplayHandle

    handle = DisplayHandle()
    handle.display({"text/plain": ""}, raw=True)
    bar = f'{html.escape(label)} <progress max="{total}" value='
    try:
        yield lambda done: handle.update({"text/html": f'{bar}"{done}"></progress>'}, raw=True)
    finally:
        handle.update({"text/plain": ""}, raw=True)
