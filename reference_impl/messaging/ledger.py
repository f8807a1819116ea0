"""Messages as rows of the container's job table."""

import time
from collections.abc import Callable

from reference_impl.messaging.messages import Envelope
from reference_impl.records import JobRecord, Outcome

NewRecord = Callable[[float], JobRecord | None]
Settle = Callable[[JobRecord, Outcome], None]

# A backlog belongs on disk. Beyond this many, a message gets its row only when it is delivered.
_MOST_WAITING = 100_000


class Ledger:
    """It needs no lock: a message passes from its sender to a listener through a commit."""

    def __init__(
        self,
        record: NewRecord | None = None,
        settle: Settle | None = None,
        clock: Callable[[], float] | None = None,
    ) -> None:
        self.clock = clock or time.monotonic
        self._new_record = record
        self._settle = settle
        self._open: dict[str, JobRecord] = {}

    def sent(self, envelope: Envelope) -> None:
        if len(self._open) < _MOST_WAITING:
            self._add(envelope)

    def started(self, envelope: Envelope, deliveries: int, listener: int, waited: float) -> None:
        record = self._open.get(envelope.id)
        if record is None and (record := self._add(envelope)):  # sent by another process, or an earlier one
            record.submitted -= max(waited, 0.0)
        if record:
            record.started, record.attempts, record.worker = self.clock(), deliveries, listener

    def settle(self, message_id: str, outcome: Outcome) -> None:
        record = self._open.pop(message_id, None)
        if record and self._settle:
            self._settle(record, outcome)

    def lose_all(self) -> None:
        for message_id in list(self._open):
            self.settle(message_id, "lost")

    def _add(self, envelope: Envelope) -> JobRecord | None:
        record = self._new_record(len(envelope.body)) if self._new_record else None
        if record:
            record.spilled = True
            self._open[envelope.id] = record
        return record
