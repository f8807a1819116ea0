"""Hands waiting messages to idle listeners.

The dispatcher has no thread. It runs at the end of every commit that sent or settled a message, inside
that commit, and claims a message for each idle listener. So a send and its claim, or an acknowledgement
and the next claim, cost one flush between them, and idle listeners never poll.

The listener that has been idle longest goes first. Messages go in the order in which they became
available: by their send, or by the end of their redelivery delay.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from sqlite3 import Connection, Error

from reference_impl.interrupts import wait_interruptibly
from reference_impl.messaging import table
from reference_impl.messaging.ledger import Ledger
from reference_impl.messaging.listeners import Listener, Settlement, Subscription, report_dead_letter
from reference_impl.messaging.messages import log
from reference_impl.records import Outcome
from reference_impl.store import Step, Store, StoreError
from reference_impl.threads import AtExit

Lane = tuple[str, str]  # a place and a queue

_RETRY = 1.0  # seconds between attempts to write to a store that is in trouble


@dataclass
class _Round:
    """What one commit decides. None of it reaches a listener unless that commit succeeds."""

    claims: dict[Listener, table.Row] = field(default_factory=dict)
    ended: list[tuple[table.Row, Outcome]] = field(default_factory=list)
    due: dict[Lane, float | None] = field(default_factory=dict)  # when a lane's first message may go


class Dispatcher:
    def __init__(
        self, store: Store, owner: str, ledger: Ledger, now: Callable[[], float], at_exit: AtExit
    ) -> None:
        self.store = store
        self.owner = owner
        self.now = now
        self.cutoff = math.inf  # a closing container leaves alone what others send after this
        self.observers: list[Callable[[], None]] = []  # told after each round
        self.at_exit = at_exit
        self._ledger = ledger
        self.lock = threading.Lock()  # guards the fields below; never held during SQL
        self._settled = threading.Condition(self.lock)
        self._listeners: list[Listener] = []
        self._idle: dict[Lane, list[Listener]] = {}  # idle longest first
        self._due: dict[Lane, float | None] = {}
        self._in_round = False
        self._stopping = False
        self._trouble: StoreError | None = None
        store.hooks.append(self._around_commit)

    def subscribe(self, subscription: Subscription) -> None:
        listeners = [
            Listener(self, subscription, number) for number in range(subscription.settings.listeners)
        ]
        with self.lock:
            self._listeners += listeners
            self._idle.setdefault(_lane(listeners[0]), []).extend(listeners)

    def idle_lanes(self) -> dict[Lane, float | None]:
        """The lanes that have an idle listener, and when it expects their next message."""
        with self.lock:
            return {lane: self._due.get(lane) for lane, idle in self._idle.items() if idle}

    def next_message(self, listener: Listener) -> table.Row | None:
        """Block a listener until it has a message, or give None when it should end."""
        while True:
            with self.lock:
                while listener.claim is None:
                    if listener.busy:
                        listener.busy = False
                        self._tell_if_settled()
                    if self._stopping and not self._in_round:
                        return None
                    if listener.alarm is None:
                        listener.woken.wait()
                    elif listener.alarm <= self.now():
                        listener.alarm = None
                        break
                    else:
                        listener.woken.wait(min(listener.alarm - self.now(), threading.TIMEOUT_MAX))
                else:
                    row, listener.claim = listener.claim, None
                    return row
            self.insist(table.Wakeup())

    def insist(self, step: Step) -> None:
        """Commit a step for a background thread, which has no caller to tell: a full disk is waited out."""
        while True:
            try:
                self.store.writer.share_commit([step])
                return
            except (StoreError, Error) as error:  # the latter if, say, our table has been dropped
                with self.lock:
                    if self._trouble is None:
                        log.error("Messages cannot be delivered for now. %s", error)
                    self._trouble = StoreError(str(error))
                    self._settled.notify_all()
                    if self._stopping:
                        return
            time.sleep(_RETRY)

    def wait_until_idle(self, timeout: float | None) -> bool:
        with self.lock:
            idle = self._wait_for(lambda: self._trouble is not None or self._is_idle(), timeout)
            if self._trouble:
                raise self._trouble
            return idle

    def halt(self) -> None:
        with self.lock:
            self._stopping = True
            self._settled.notify_all()

    def join(self) -> None:
        """After `halt`, wait for the deliveries under way and for the listeners' threads."""
        with self.lock:
            self._wait_for(lambda: not self._in_round)
            for listener in self._listeners:
                listener.woken.notify()
        for listener in self._listeners:
            if listener.thread:
                wait_interruptibly(listener.thread.has_ended)

    def _wait_for(self, condition: Callable[[], bool], timeout: float | None = None) -> bool:
        return wait_interruptibly(partial(self._settled.wait_for, condition), timeout)

    def _tell_if_settled(self) -> None:
        if self._stopping or self._is_idle():
            self._settled.notify_all()

    def _is_idle(self) -> bool:
        delayed = any(due is not None for due in self._due.values()) and not self._stopping
        return not (self._in_round or delayed or any(listener.busy for listener in self._listeners))

    @contextmanager
    def _around_commit(self, connection: Connection, steps: Sequence[Step]) -> Iterator[None]:
        if not any(isinstance(step, table.Wakeup) for step in steps):
            yield
            return
        settlements = [step for step in steps if isinstance(step, Settlement)]
        decided = _Round(ended=[(step.row, step.outcome) for step in settlements if step.outcome])
        with self.lock:
            self._in_round = not self._stopping  # a listener may end only while nothing can be claimed for it
            free = {} if self._stopping else {lane: list(idle) for lane, idle in self._idle.items()}
        try:
            for step in settlements if free else ():
                free[_lane(step.listener)].append(step.listener)
            for lane, listeners in free.items():
                if listeners:
                    self._claim(connection, lane, listeners, decided)
            yield  # the commit
            self._carry_out(decided, settlements)
        finally:
            with self.lock:
                self._in_round = False
                self._tell_if_settled()
        for observer in self.observers:
            observer()

    def _claim(self, connection: Connection, lane: Lane, listeners: list[Listener], decided: _Round) -> None:
        now = self.now()
        decided.due[lane] = None
        while listeners:
            wanted = len(listeners)
            rows = table.first_waiting(connection, *lane, wanted, self.cutoff, self.owner)
            for row in rows:
                expires = row.envelope.expires
                if row.deliveries and row.available > now:  # a new message is due whatever the clock does
                    if listeners[-1].start():  # it will keep the alarm
                        decided.due[lane] = row.available
                    return
                if expires is not None and expires <= now:
                    table.delete(connection, row.number)
                    decided.ended.append((row, "cancelled"))
                elif row.deliveries >= listeners[0].subscription.settings.max_deliveries:  # by crashes
                    table.bury(connection, row.number)
                    decided.ended.append((row, "failed"))
                elif listeners[0].start():
                    decided.claims[listeners.pop(0)] = table.claim(connection, row, self.owner)
                else:  # make do with those that have a thread
                    self._claim(connection, lane, [it for it in listeners if it.thread], decided)
                    return
            if len(rows) < wanted:
                return

    def _carry_out(self, decided: _Round, settlements: list[Settlement]) -> None:
        for row, outcome in decided.ended:
            self._ledger.settle(row.envelope.id, outcome)
            if outcome == "failed":
                report_dead_letter(row)
        for listener, row in decided.claims.items():
            self._ledger.started(row.envelope, row.deliveries, listener.number, self.now() - row.available)
        with self.lock:
            self._trouble = None
            for step in settlements:
                self._idle[_lane(step.listener)].append(step.listener)
            for listener, row in decided.claims.items():
                self._idle[_lane(listener)].remove(listener)
                listener.claim, listener.busy, listener.alarm = row, True, None
                listener.woken.notify()
            for lane, due in decided.due.items():
                self._due[lane] = due
                if due is not None and all(listener.alarm != due for listener in self._idle[lane]):
                    keeper = self._idle[lane][-1]
                    keeper.alarm = due
                    keeper.woken.notify()


def _lane(listener: Listener) -> Lane:
    return listener.subscription.place, listener.subscription.queue
