"""Messages as rows of the container's job table."""

from reference_impl.history import History
from reference_impl.messaging.messages import Envelope
from reference_impl.records import JobRecord, Outcome

# A backlog belongs on disk. Beyond this many, a message gets its row only when it is delivered.
_MOST_WAITING = 100_000


class Ledger:
    """It needs no lock of its own: a message passes from its sender to a listener through a commit."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._open: dict[str, JobRecord] = {}

    def sent(self, envelope: Envelope) -> None:
        if len(self._open) < _MOST_WAITING:
            self._add(envelope)

    def started(self, envelope: Envelope, deliveries: int, listener: int, waited: float) -> None:
        record = self._open.get(envelope.id)
        if record is None:  # sent by another process, or an earlier one
            record = self._add(envelope)
            record.submitted -= max(waited, 0.0)
        record.started, record.attempts, record.worker = self._history.now(), deliveries, listener

    def settle(self, message_id: str, outcome: Outcome) -> None:
        if record := self._open.pop(message_id, None):
            with self._history.lock:
                self._history.settle(record, outcome)

    def lose_all(self) -> None:
        for message_id in list(self._open):
            self.settle(message_id, "lost")

    def _add(self, envelope: Envelope) -> JobRecord:
        with self._history.lock:
            record = self._history.open(len(envelope.body))
        record.spilled = True
        self._open[envelope.id] = record
        return record
