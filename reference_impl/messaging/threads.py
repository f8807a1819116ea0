"""Background threads that keep Python alive only for messages that its exit would lose."""

import threading
from collections.abc import Callable


class Background(threading.Thread):
    """A daemon, so that a container that nobody closed cannot stop Python from ending."""

    def __init__(self, target: Callable[[], None], name: str, at_exit: Callable[[], None] | None) -> None:
        super().__init__(target=target, name=name, daemon=True)
        self.at_exit = at_exit


def _finish() -> None:
    for thread in threading.enumerate():
        if isinstance(thread, Background) and thread.at_exit:
            thread.at_exit()


# The hook that concurrent.futures uses. By the time of `atexit`, no listener's thread could be started.
threading._register_atexit(_finish)  # type: ignore[attr-defined]
