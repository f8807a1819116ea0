"""A process for the crash tests to kill: orders.py MODE STORE QUEUE [BROKER].

It prints "ready", and then the key of each order that it has been told is committed.
"""

import itertools
import logging
import os
import sys
import threading
import time
import uuid

from reference_impl import Container, Database, Queue, SessionContext, message_driven, resource, stateless

mode, store, name, *broker = sys.argv[1:]
SCHEMA = "create table if not exists orders (item); create table if not exists done (item)"
KINDS = ["plain", "unlisted", "flaky", "plain", "rolled-back", "plain", "unlisted", "poison"]


def say(text):
    os.write(1, f"{text}\n".encode())


@stateless
class Shop:
    db: Database = resource()
    context: SessionContext = resource()
    jobs: Queue = resource(name)

    def order(self, key):
        self.jobs.send(key)
        if not key.startswith("unlisted"):  # those have no SQL, and so share other threads' commits
            self.db.execute("insert into orders values (?)", (key,))
        if key.startswith("rolled-back"):
            self.context.set_rollback_only()


@message_driven(name)
class Worker:
    db: Database = resource()

    def on_message(self, message):
        if mode == "hang":
            say(f"working {message.delivery_count}")
            sys.stdin.readline()
        time.sleep(0.002)
        self.db.execute("insert into done values (?)", (message.body,))
        if mode == "die":
            os._exit(1)
        assert not message.body.startswith("poison")
        assert message.redelivered or not message.body.startswith("flaky")


def keep_ordering(shop):
    for kind in itertools.cycle(KINDS):
        key = f"{kind}-{uuid.uuid4().hex}"
        shop.order(key)
        if kind != "rolled-back":
            say(key)
        time.sleep(0.02 if broker else 0.004)


logging.disable()
settings = {"redelivery_delay": 0.005, "listeners": 4, "max_deliveries": 3}
with Container(Shop, Worker, store=store, schema=SCHEMA, broker=next(iter(broker), None), **settings) as app:
    say("ready")
    if mode == "load":
        for _ in range(2):
            threading.Thread(target=keep_ordering, args=(app.lookup(Shop),), daemon=True).start()
    if mode in ("load", "hang"):
        threading.Event().wait()
