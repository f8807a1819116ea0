"""Queues, the listeners that serve message-driven beans, and the bridge to a STOMP broker.

Every message is a row of the store, whichever way it travels:

    send --commit--> embedded row ----------------------------------> dispatcher --> listener
    send --commit--> outbox row --relay--> broker --receiver--> inbox row --^

So there is one mechanism for claiming, counting, redelivering and giving up, and it commits together
with the bean's own work.
"""

from reference_impl.messaging.messages import MAX_BODY, DeadLetter, Message, MessagingError
from reference_impl.messaging.queues import ConnectionFactory, Queue
from reference_impl.messaging.service import Messaging

__all__ = ["MAX_BODY", "ConnectionFactory", "DeadLetter", "Message", "Messaging", "MessagingError", "Queue"]
