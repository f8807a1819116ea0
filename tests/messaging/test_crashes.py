"""Real processes, killed without warning."""

import random
import sqlite3
import time
from collections import Counter
from contextlib import closing

import pytest

from reference_impl import Database, message_driven, resource


def worker_on(name):
    @message_driven(name)
    class Worker:
        db: Database = resource()

        def on_message(self, message):
            self.db.execute("insert into done values (?)", (f"{message.body} {message.delivery_count}",))

    return Worker


def kill(process):
    """SIGKILL, or TerminateProcess on Windows. Gives the orders that it had confirmed."""
    assert process.poll() is None
    process.kill()
    return set(process.stdout.read().decode().split()) - {"ready"}


def audit(spawn, confirmed, store, *route):
    """Let one more process finish the work, and then account for every order."""
    assert spawn("finish", store, *route).wait() == 0
    with closing(sqlite3.connect(store)) as db:
        assert db.execute("pragma integrity_check").fetchall() == [("ok",)]
        listed = {key for (key,) in db.execute("select item from orders")}
        done = [key for (key,) in db.execute("select item from done")]
        dead = [body.decode() for (body,) in db.execute("select body from beanlab_dead_letters")]
        assert db.execute("select count(*) from beanlab_messages").fetchall() == [(0,)]
    fates = Counter(done + dead)
    assert set(fates.values()) == {1}
    assert confirmed <= fates.keys()
    assert listed == {key for key in fates if not key.startswith("unlisted")}
    assert not [key for key in fates if key.startswith("rolled-back")]
    assert not [key for key in done if key.startswith("poison")]
    assert done
    assert not list(store.parent.glob("*-owner-*"))
    print(f"{len(confirmed)} orders confirmed, {len(done)} done, {len(dead)} dead letters")


def at_work(process):
    lines = [process.stdout.readline() for _ in range(10)]
    assert all(lines), "the process ended by itself"
    return {line.decode().strip() for line in lines} - {"ready"}


def soak(spawn, kills, store, name, broker=None):
    """Keep two processes on one store, and kill one again and again: mostly at work, some at start."""
    route = [name, broker.url] if broker else [name]
    chance, confirmed = random.Random(1), set()
    processes = [spawn("load", store, *route) for _ in range(2)]
    for round in range(kills):
        victim = processes.pop(chance.randrange(2))
        if round == 0 or chance.random() < 0.85:
            confirmed |= at_work(victim)
        time.sleep(chance.uniform(0, 0.1))
        confirmed |= kill(victim)
        if broker and round % 5 == 2:
            confirmed |= at_work(processes[0])
            broker.kill()
            broker.start()
        processes.append(spawn("load", store, *route))
    for process in processes:
        confirmed |= kill(process)
    audit(spawn, confirmed, store, *route)


@pytest.mark.parametrize("kills", [4, pytest.param(200, marks=[pytest.mark.slow, pytest.mark.timeout(900)])])
def test_every_committed_order_takes_effect_once_or_is_a_dead_letter(spawn, store, name, kills):
    soak(spawn, kills, store, name)


@pytest.mark.slow
def test_that_holds_on_a_broker_which_is_killed_too(spawn, store, name, broker):
    soak(spawn, 15, store, name, broker)


def test_a_claim_holds_while_its_process_lives_and_is_taken_over_when_it_dies(
    spawn, deploy, eventually, store, name
):
    other = spawn("hang", store, name)
    assert other.stdout.readline().strip() == b"ready"
    deploy(store=store).queue(name).send("job")  # which the other process must notice by itself
    assert other.stdout.readline().strip() == b"working 1"

    container = deploy(worker_on(name), store=store)
    assert container.wait_until_idle(60)  # this calls the roll, and finds the owner alive
    assert container.execute("select item from done") == []
    kill(other)
    assert eventually(lambda: container.execute("select item from done")) == [("job 2",)]


def test_a_message_that_kills_its_process_ends_as_a_dead_letter(spawn, deploy, store, name):
    container = deploy(store=store)
    container.queue(name).send("deadly")
    assert [spawn("die", store, name).wait() for _ in range(4)] == [1, 1, 1, 0]
    [letter] = container.queue(name).dead_letters()
    assert (letter.delivery_count, letter.error) == (3, "The process ended during the delivery.")
    assert container.execute("select item from done") == []


@pytest.mark.slow
def test_a_broker_gives_a_dead_process_message_to_another_store_and_only_to_it(
    spawn, deploy, store, name, broker
):
    other = spawn("hang", store, name, broker.url)
    assert other.stdout.readline().strip() == b"ready"
    deploy(broker=broker.url).queue(name).send("job")
    assert other.stdout.readline().strip() == b"working 1"
    kill(other)

    for where, expected in [(None, [("job 1",)]), (store, [])]:
        container = deploy(worker_on(name), store=where, broker=broker.url)
        assert container.wait_until_idle(60)
        assert container.execute("select item from done") == expected
