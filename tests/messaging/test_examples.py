"""The queued report service, and the crash of all three designs."""

import pytest

from reference_impl.examples import DESCRIPTORS, SCHEMA, QueuedReports, ReportWorker, crash, crash_all


def quick(customer, pages):
    return f"{pages} for {customer}"


@pytest.mark.parametrize(
    ("descriptors", "on_broker"),
    [((), False), (DESCRIPTORS, False), pytest.param(DESCRIPTORS, True, marks=pytest.mark.slow)],
)
def test_the_queued_service_runs_unchanged_however_it_is_bound(deploy, request, descriptors, on_broker):
    broker = (
        {"jms/OpossumQueueConnectionFactory": request.getfixturevalue("broker").url} if on_broker else None
    )
    container = deploy(
        QueuedReports,
        ReportWorker,
        schema=SCHEMA,
        descriptors=descriptors,
        broker=broker,
        resources={"render": quick},
    )
    container.lookup(QueuedReports).order("ada", 3)
    assert container.wait_until_idle(60)
    assert container.execute("select * from reports") == [("ada", "3 for ada")]
    assert container.execute("select queue from beanlab_receipts") == [("jms/OpossumQueue",)] * on_broker


def test_only_the_queue_survives_a_crash():
    found = crash_all(orders=12)
    for design in ("rogue", "async"):
        assert not found[design].holds
        assert found[design]["done_after"] == 0
        assert found[design]["lost"] == 12 - found[design]["done_before"] > 0
    queue = found["queue"]
    assert queue.holds
    assert (queue["lost"], queue["done_twice"], queue["done_before"] + queue["done_after"]) == (0, 0, 12)
    assert 1 <= queue["redelivered"] <= 4
    assert [line.split()[0] for line in repr(found).splitlines()] == ["design", "rogue", "async", "queue"]


@pytest.mark.parametrize("arguments", [{"design": "thread"}, {"orders": 1}, {"orders": 10**6}])
def test_a_crash_that_cannot_be_staged_is_refused(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        crash(**arguments)
