"""The embedded queue beside litequeue and persist-queue, all flushing every commit to disk.

Four threads send, one durable commit a message, while four listeners receive and acknowledge. Ours go
through the whole container: a session bean sends, and a message-driven bean receives.
"""

import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

from litequeue import LiteQueue
from persistqueue import SQLiteAckQueue

from reference_impl import Container, Message, Queue, message_driven, resource, stateless

THREADS, SECONDS, ROUNDS = 4, 0.5, 9
BODY = "x" * 100
DURABLE = "pragma synchronous = full; pragma fullfsync = on"


@stateless
class Sender:
    jobs: Queue = resource("jobs")

    def order(self) -> None:
        self.jobs.send(BODY)


@message_driven("jobs")
class Listener:
    work: Callable[[], object] = resource(default=lambda: None)

    def on_message(self, message: Message) -> None:
        self.work()


def send_for_a_while(send: Callable[[], object]) -> int:
    """Send from THREADS threads for SECONDS, and give the number sent. A slow disk so takes no longer."""
    end = time.perf_counter() + SECONDS

    def repeat(_: int) -> int:
        count = 0
        while time.perf_counter() < end:
            send()
            count += 1
        return count

    with ThreadPoolExecutor(THREADS) as pool:
        return sum(pool.map(repeat, range(THREADS)))


def ours(folder: Path) -> float:
    with Container(Sender, Listener, store=folder / "app.db", listeners=THREADS) as container:
        start = time.perf_counter()
        sent = send_for_a_while(container.lookup(Sender).order)
        container.wait_until_idle()
        elapsed = time.perf_counter() - start
        assert container.counts().completed == sent
    return sent / elapsed


def peer(put: Callable[[], object], take: Callable[[], object]) -> float:
    """Telling its listeners of each message spares the peer every empty poll."""
    waiting: SimpleQueue[bool] = SimpleQueue()

    def listen() -> None:
        while waiting.get():
            take()

    start = time.perf_counter()
    with ThreadPoolExecutor(THREADS) as pool:
        listening = [pool.submit(listen) for _ in range(THREADS)]
        sent = send_for_a_while(lambda: (put(), waiting.put(True)))
        for _ in listening:
            waiting.put(False)
    for listener in listening:
        listener.result()
    return sent / (time.perf_counter() - start)


def litequeue(folder: Path) -> float:
    queue, lock = LiteQueue(folder / "lite.db"), threading.Lock()  # its connection takes one thread at a time
    queue.conn.executescript(DURABLE)

    def put() -> None:
        with lock:
            queue.put(BODY)

    def take() -> None:
        with lock:
            message = queue.pop()
        with lock:
            queue.done(message.message_id)

    rate = peer(put, take)
    queue.close()
    return rate


def persist_queue(folder: Path) -> float:
    queue = SQLiteAckQueue(str(folder), multithreading=True)
    queue._putter.executescript(DURABLE)
    rate = peer(lambda: queue.put(BODY), lambda: queue.ack(id=queue.get(raw=True)["pqid"]))
    queue.close()
    return rate


def fill(store: Path, count: int) -> None:
    with Container(store=store) as container:
        container.execute(
            "with recursive n(i) as (values (1) union all select i + 1 from n where i < ?)"
            " insert into beanlab_messages (place, queue, id, available, kind, body)"
            " select '', 'jobs', 'backlog-' || i, i, 'text', ? from n",
            (count, BODY.encode()),
        )


def from_backlog(store: Path) -> float:
    """The rate at which the head of a backlog is delivered."""
    container = Container(Listener, store=store, listeners=THREADS)
    start = time.perf_counter()
    time.sleep(SECONDS)
    rate = container.counts().completed / (time.perf_counter() - start)
    container.close(drain=False)
    return rate


def listeners(folder: Path) -> tuple[float, float, float]:
    """Seconds for 8 one-second jobs on 8 listeners, their share of a core when idle, and their wake-up."""
    with Container(
        Sender, Listener, store=folder / "slow.db", resources={"work": lambda: time.sleep(1)}
    ) as app:
        start = time.perf_counter()
        for _ in range(8):
            app.lookup(Sender).order()
        app.wait_until_idle()
        eight = time.perf_counter() - start
        start = time.process_time()
        time.sleep(3)
        idle = (time.process_time() - start) / 3
    with Container(Sender, Listener, store=folder / "quick.db") as app:
        for _ in range(200):
            app.lookup(Sender).order()
            app.wait_until_idle()
        return eight, idle, statistics.median(job.started - job.submitted for job in app.jobs())


def hang(store: str) -> None:
    """The process that `takeover` kills."""

    def work() -> None:
        print("working", flush=True)
        time.sleep(60)

    with Container(Sender, Listener, store=store, resources={"work": work}) as container:
        container.lookup(Sender).order()


def takeover(store: Path) -> float:
    """Seconds from the killing of a process until another has its message."""
    delivered = threading.Event()
    with subprocess.Popen([sys.executable, __file__, store], stdout=subprocess.PIPE) as doomed:
        assert doomed.stdout and doomed.stdout.readline()
        with Container(Listener, store=store, resources={"work": delivered.set}):
            doomed.kill()
            start = time.perf_counter()
            delivered.wait()
            return time.perf_counter() - start


def main() -> None:
    contenders = {"beanlab": ours, "litequeue": litequeue, "persist-queue": persist_queue}
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    # Not the system's temporary folder, which may be in memory, where a flush costs nothing.
    with tempfile.TemporaryDirectory(dir=Path.cwd(), prefix=".benchmark-") as name:
        folder = Path(name)
        for _ in range(ROUNDS):
            for contender, run in contenders.items():
                rates[contender].append(run(Path(tempfile.mkdtemp(dir=folder))))
        sizes = (50_000, 1_000_000)
        for size in sizes:
            fill(folder / f"{size}.db", size)
        rounds = [[from_backlog(folder / f"{size}.db") for size in sizes] for _ in range(5)]
        short, long = map(statistics.median, zip(*rounds, strict=True))
        eight, idle, wake = listeners(folder)
        recovery = takeover(folder / "crash.db")

    median = {name: statistics.median(values) for name, values in rates.items()}
    print(f"{THREADS} senders, {THREADS} listeners, sending for {SECONDS} s, median of {ROUNDS} rounds\n")
    table = [(f"{name}, messages/s", f"{rate:,.0f}", "") for name, rate in median.items()]
    table += [
        ("beanlab over the faster peer", f"{median.pop('beanlab') / max(median.values()):.2f}x", ">= 2x"),
        ("backlog of 50,000, deliveries/s", f"{short:,.0f}", ""),
        ("backlog of 1,000,000, deliveries/s", f"{long:,.0f}", ""),
        ("long backlog over short", f"{long / short:.2f}x", "about 1x"),
        ("8 one-second jobs on 8 listeners", f"{eight:.2f} s", "about 1 s"),
        ("8 idle listeners, share of a core", f"{idle:.2%}", "next to none"),
        ("send to delivery, median", f"{wake * 1000:.2f} ms", "at once"),
        ("crash to redelivery", f"{recovery:.2f} s", "<= 5 s"),
    ]
    for label, value, target in [("", "measured", "target"), *table]:
        print(f"{label:<38}{value:>10}   {target}")


if __name__ == "__main__":
    hang(sys.argv[1]) if sys.argv[1:] else main()
