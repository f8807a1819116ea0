"""The container's own threads, and what becomes of their work when a script ends without closing it."""

import atexit
import threading
import weakref
from collections.abc import Callable

AtExit = Callable[[], None]


class Background(threading.Thread):
    """A daemon, so that an idle container cannot keep Python alive. Its unfinished work can: `at_exit`."""

    def __init__(self, target: Callable[[], None], name: str, at_exit: AtExit) -> None:
        super().__init__(target=target, name=name, daemon=True)
        self.at_exit = at_exit

    def has_ended(self, timeout: float | None) -> bool:
        self.join(timeout)
        return not self.is_alive()


def _finish() -> None:
    threads = threading.enumerate()
    for at_exit in dict.fromkeys(thread.at_exit for thread in threads if isinstance(thread, Background)):
        at_exit()


# Exit hooks run last first, and the one that deletes temporary files is registered by the first finalizer
# of the process. Make sure of that now, so that the jobs still find their store.
weakref.finalize(Background, lambda: None)
atexit.register(_finish)
