"""The one helper that the puzzles share."""

import threading
from collections.abc import Callable


def together(*jobs: Callable[[], object]) -> None:
    """Run each job in a thread of its own, and wait for them all."""
    threads = [threading.Thread(target=job) for job in jobs]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
