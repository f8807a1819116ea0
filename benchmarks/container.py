"""Empty asynchronous calls beside ThreadPoolExecutor, and memory over a million of them.

Both sides have 4 workers and one client that submits a batch and waits for all of it. Each of the
container's calls also borrows an instance, runs in a transaction and gets a row in the job table.
"""

import gc
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from reference_impl import AsyncResult, Container, Future, asynchronous, stateless

WORKERS = 4
CALLS = 30_000
ROUNDS = 7


@stateless
class Empty:
    @asynchronous
    def answer(self, number: int) -> Future[int]:
        return AsyncResult(number)

    @asynchronous
    def forget(self, number: int) -> None:
        pass


def answer(number: int) -> int:
    return number


def container_futures() -> None:
    with Container(Empty, pool_size=WORKERS) as container:
        bean = container.lookup(Empty)
        for future in [bean.answer(number) for number in range(CALLS)]:
            future.get()


def executor_futures() -> None:
    with ThreadPoolExecutor(WORKERS) as executor:
        for future in [executor.submit(answer, number) for number in range(CALLS)]:
            future.result()


def container_forget() -> None:
    with Container(Empty, pool_size=WORKERS) as container:
        bean = container.lookup(Empty)
        for number in range(CALLS):
            bean.forget(number)


def executor_forget() -> None:
    with ThreadPoolExecutor(WORKERS) as executor:
        for number in range(CALLS):
            executor.submit(answer, number)


def rate(run: Callable[[], None]) -> float:
    gc.collect()
    start = time.perf_counter()
    run()
    return CALLS / (time.perf_counter() - start)


def speed() -> None:
    print(f"Calls a second, median of {ROUNDS} alternating rounds of {CALLS:,}")
    print(f"{'':18}{'container':>11}{'executor':>11}{'ratio':>8}{'target':>8}")
    for title, ours, theirs, target in [
        ("with a Future", container_futures, executor_futures, 0.6),
        ("fire and forget", container_forget, executor_forget, 1.0),
    ]:
        rounds = [(rate(ours), rate(theirs)) for _ in range(ROUNDS)]
        container, executor = map(statistics.median, zip(*rounds, strict=True))
        print(f"{title:18}{container:11,.0f}{executor:11,.0f}{container / executor:7.2f}x{target:7.1f}x")


def memory() -> None:
    print("\nLive memory blocks, half the calls with a Future (target: flat)")
    with Container(Empty, pool_size=WORKERS) as container:
        bean = container.lookup(Empty)
        for batch in range(1, 1001):
            futures = [bean.answer(number) for number in range(500)]
            for number in range(500):
                bean.forget(number)
            container.wait_until_idle()
            del futures
            if batch in (100, 250, 500, 1000):
                gc.collect()
                print(f"after {batch * 1000:>9,} calls {sys.getallocatedblocks():>12,}")


if __name__ == "__main__":
    speed()
    memory()
