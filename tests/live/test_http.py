"""The remote view, through real requests to a server of the test's own on loopback."""

import gc
import http.client
import json
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reference_impl import (
    AsyncResult,
    Container,
    DeploymentError,
    Future,
    SessionContext,
    asynchronous,
    raises,
    remote,
    resource,
    stateful,
    stateless,
)
from reference_impl.remote_view import RemoteServer, RemoteView


@dataclass
class Page:
    number: int


class Gate:
    def __init__(self):
        self.entered, self.open = threading.Semaphore(0), threading.Event()


def act(how):
    if how == "declared":
        raise LookupError("no such customer")
    if how == "fault":
        raise RuntimeError("password=hunter2")
    return object() if how == "unwritable" else how


@stateless
class Desk:
    context: SessionContext = resource()
    gate: Gate = resource("gate")

    @remote
    @asynchronous
    def hold(self) -> Future[bool]:
        self.gate.entered.release()
        self.gate.open.wait()
        return AsyncResult(self.context.was_cancel_called())

    @remote
    @asynchronous
    @raises(LookupError)
    def later(self, how: str) -> Future[object]:
        return AsyncResult(act(how))

    @remote
    @raises(LookupError)
    def now(self, how: str) -> object:
        return act(how)

    @remote
    @asynchronous
    def turn(self, page: "Page", by: int = 1) -> Future[Page]:
        return AsyncResult(Page(page.number + by))

    @remote
    def total(self, *numbers: int):
        return sum(numbers)

    @remote
    @asynchronous
    def forget(self) -> None:
        self.gate.entered.release()

    def local_only(self):
        return "secret"


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def start(view=None, **pool):
            gate = Gate()
            container = stack.enter_context(
                Container(Desk, resources={"gate": gate}, **{"pool_size": 1} | pool)
            )
            server = stack.enter_context(RemoteServer(RemoteView(container, **view or {}), port=0))
            stack.callback(gate.open.set)

            def ask(method, path, body=None, headers=None):
                body = json.dumps(body) if isinstance(body, dict | list) else body
                with closing(http.client.HTTPConnection(server.url.removeprefix("http://"))) as connection:
                    connection.request(method, path, body, headers or {})
                    reply = connection.getresponse()
                    text = reply.read().decode()
                data = json.loads(text) if reply.headers["Content-Type"] == "application/json" else text
                return SimpleNamespace(status=reply.status, headers=reply.headers, json=data)

            def call(name, body=None):
                return ask("POST", f"/Desk/{name}", body).headers["Location"]

            def skip(seconds):
                now = container.history.now
                container.history.now = lambda: now() + seconds

            return SimpleNamespace(
                ask=ask, call=call, skip=skip, gate=gate, container=container, server=server
            )

        yield start


def test_a_call_answers_202_and_its_status_follows_the_job(serve):
    it = serve()
    replies = [it.ask("POST", "/Desk/hold") for _ in range(3)]
    assert [reply.status for reply in replies] == [202] * 3
    first, _, third = (reply.headers["Location"] for reply in replies)
    running, waiting = it.ask("GET", first), it.ask("GET", third)
    assert (running.status, running.json["state"]) == (200, "running")
    assert waiting.json == {"state": "waiting", "ahead": 1}
    assert all(int(reply.headers["Retry-After"]) >= 1 for reply in [*replies, running, waiting])
    it.gate.open.set()
    for _ in range(2):  # an answer may get lost, so it can be asked for again
        done = it.ask("GET", f"{third}?wait=60")
        assert done.json == {"state": "completed", "result": False}
        assert "Retry-After" not in done.headers
    assert [job.polls for job in it.container.jobs()] == [1, 0, 3]


def test_retry_after_grows_with_the_place_in_the_queue_and_stays_below_the_expiry(serve):
    it = serve({"expiry": 100})
    it.server.view._tickets._typical = 10.0  # as if jobs had taken ten seconds
    pauses = [int(it.ask("POST", "/Desk/hold").headers["Retry-After"]) for _ in range(13)]
    assert pauses[1:4] == [10, 15, 20]
    assert max(pauses) == 50


def test_a_wait_that_runs_out_or_whose_server_stops_gives_the_state(serve):
    it = serve()
    job = it.call("hold")
    assert it.ask("GET", f"{job}?wait=0.01").json["state"] == "running"
    with ThreadPoolExecutor() as thread:
        waiting = thread.submit(it.ask, "GET", f"{job}?wait=3600")
        it.server.view.stop_waiting()
        assert waiting.result().json["state"] == "running"
    for wait in ("soon", "-1", "nan", "1e9"):
        assert it.ask("GET", f"{job}?wait={wait}").status == 400


def test_delete_cancels_a_waiting_job_flags_a_running_one_and_frees_an_ended_one(serve):
    it = serve(queue=1)
    running, waiting = it.call("hold"), it.call("hold")
    assert it.ask("DELETE", waiting).json == it.ask("GET", waiting).json == {"state": "cancelled"}
    assert it.ask("POST", "/Desk/hold").status == 202  # its place is free
    assert it.ask("DELETE", running).status == 202
    it.gate.open.set()
    assert it.ask("GET", f"{running}?wait=60").json == {"state": "completed", "result": True}
    assert it.ask("DELETE", running).json["result"] is True
    assert it.ask("GET", running).status == 404


def test_a_full_queue_answers_503(serve):
    it = serve(queue=1)
    replies = [it.ask("POST", "/Desk/hold") for _ in range(3)]
    assert [reply.status for reply in replies] == [202, 202, 503]
    assert "Location" not in replies[2].headers
    assert int(replies[2].headers["Retry-After"]) >= 1


def test_polls_are_answered_while_a_caller_runs_its_own_job(serve):
    it = serve(queue=0, overflow="caller-runs")
    first = it.call("hold")
    with ThreadPoolExecutor() as thread:
        second = thread.submit(it.ask, "POST", "/Desk/hold")
        assert it.gate.entered.acquire(timeout=60) and it.gate.entered.acquire(timeout=60)
        assert it.ask("GET", first).json["state"] == "running"
        it.gate.open.set()
        assert (second.result().status, second.result().json["state"]) == (202, "completed")


def test_an_unclaimed_result_expires_and_leaves_memory_but_a_running_job_stays(serve):
    it = serve({"expiry": 100}, pool_size=2)
    ended = it.call("turn", [{"number": 1}])
    ticket = it.server.view._tickets.find(ended.removeprefix("/jobs/"))
    result = weakref.ref(ticket.future.result())
    del ticket
    running = it.call("hold")
    it.ask("GET", f"{ended}?wait=60")
    it.skip(30)
    assert it.ask("GET", ended).status == 200
    it.skip(70)
    assert it.ask("GET", ended).status == 404
    assert it.ask("GET", running).status == 200
    it.gate.open.set()
    it.container.close()
    gc.collect()
    assert result() is None


def test_at_the_limit_of_jobs_claimed_results_make_room_and_unclaimed_ones_do_not(serve):
    it = serve({"max_jobs": 2})
    claimed, unclaimed = it.call("later", ["a"]), it.call("later", ["b"])
    assert it.ask("POST", "/Desk/later", ["c"]).status == 503
    it.ask("GET", f"{claimed}?wait=60")
    assert it.ask("POST", "/Desk/later", ["c"]).status == 202
    assert it.ask("GET", claimed).status == 404
    assert it.ask("GET", f"{unclaimed}?wait=60").json["result"] == "b"


def test_job_ids_are_long_and_random(serve):
    it = serve()
    ids = [it.call("later", ["x"]).removeprefix("/jobs/") for _ in range(30)]
    assert all(len(id) >= 22 for id in ids)
    assert all(len(set(column)) > 5 for column in list(zip(*ids, strict=True))[:21])
    assert it.ask("GET", "/jobs/0").status == 404
    assert ids[0] not in json.dumps(it.ask("GET", "/").json)


def test_arguments_follow_the_annotations(serve):
    it = serve()
    job = it.call("turn", {"page": {"number": 4}, "by": 2})
    assert it.ask("GET", f"{job}?wait=60").json["result"] == {"number": 6}
    assert it.ask("POST", "/Desk/total", [1, 2, 3]).json == {"result": 6}


def test_fire_and_forget_has_no_location(serve):
    it = serve()
    reply = it.ask("POST", "/Desk/forget")
    assert (reply.status, reply.headers["Location"]) == (202, None)
    assert it.gate.entered.acquire(timeout=60)


def test_only_remote_methods_can_be_reached(serve):
    it = serve()
    for path in (
        "/Desk/local_only",
        "/Desk/__init__",
        "/Desk/gate",
        "/Desk/_title",
        "/Nobody/now",
        "/Desk/now/",
    ):
        assert it.ask("POST", path).status == 404
    assert "local_only" not in json.dumps(it.ask("GET", "/").json)
    assert "POST" in it.ask("GET", "/Desk/now").json["error"]


def test_a_declared_exception_reaches_the_client(serve):
    it = serve()
    told = {"error": "no such customer", "type": "LookupError"}
    at_once = it.ask("POST", "/Desk/now", ["declared"])
    assert (at_once.status, at_once.json) == (422, told)
    assert it.ask("GET", it.call("later", ["declared"]) + "?wait=60").json == {"state": "failed", **told}


@pytest.mark.parametrize(("how", "logged"), [("fault", "hunter2"), ("unwritable", "Return plain data")])
def test_a_fault_goes_to_the_log_and_not_to_the_client(serve, caplog, how, logged):
    it = serve()
    told = {"error": "The call failed in the server. Its log says why.", "type": "BeanError"}
    at_once = it.ask("POST", "/Desk/now", [how])
    assert (at_once.status, at_once.json) == (500, told)
    assert it.ask("GET", it.call("later", [how]) + "?wait=60").json == {"state": "failed", **told}
    assert logged in caplog.text


@pytest.mark.parametrize(
    ("body", "names"),
    [
        ("page=1", "not JSON"),
        ("'{page:1}'", "not JSON"),
        (b"\xff\xfe", "not JSON"),
        ("[NaN]", "not JSON"),
        pytest.param("[" * 100_000, "not JSON", id="deep"),
        ("7", "single value"),
        ("{}", "'page'"),
        ('{"page": {"number": 1}, "bye": 1}', "'bye'"),
        ('{"page": {"number": "x"}}', "page.number"),
    ],
)
def test_a_bad_body_is_explained_and_nothing_runs(serve, body, names):
    it = serve()
    reply = it.ask("POST", "/Desk/turn", body)
    assert reply.status == 400
    assert names in reply.json["error"]
    assert it.container.counts().submitted == 0


def test_a_body_as_powershell_saves_it_is_read(serve):
    assert serve().ask("POST", "/Desk/now", '["é"]\r\n'.encode("utf-8-sig")).json == {"result": "é"}


def test_no_body_makes_the_server_fail(serve):
    it = serve()
    leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
    keys = st.sampled_from(["page", "by", "number", "self", ""])
    values = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=6)

    @settings(max_examples=150)
    @given(values.map(json.dumps) | st.binary())
    def check(body):
        assert it.ask("POST", "/Desk/turn", body).status in (202, 400)

    check()


def test_a_large_body_is_refused_by_its_declared_length_or_as_it_comes(serve):
    it = serve({"max_body": 100})
    assert it.ask("POST", "/Desk/now", ["x" * 96]).status == 200
    assert it.ask("POST", "/Desk/now", None, {"Content-Length": "101"}).status == 413
    assert it.ask("POST", "/Desk/now", iter([b" " * 60] * 2)).status == 413


def test_it_is_on_loopback_and_closed_to_web_pages(serve):
    it = serve()
    assert it.server.url.startswith("http://127.0.0.1:")
    assert it.ask("GET", "/", headers={"Host": "localhost:8000"}).status == 200
    assert it.ask("GET", "/", headers={"Host": "page.example"}).status == 400
    assert it.ask("POST", "/Desk/hold", headers={"Origin": "https://page.example"}).status == 403
    assert it.container.counts().submitted == 0


def test_a_taken_port_is_named(serve):
    it = serve()
    port = int(it.server.url.rpartition(":")[2])
    with pytest.raises(DeploymentError, match=f"port {port}"):
        RemoteServer(it.container, port=port)


@stateless
class Local:
    def work(self): ...


@stateful
@remote
class Cart:
    def add(self): ...


@stateless
@remote
class Odd:
    def take(self, gate: Gate): ...


@pytest.mark.parametrize(
    ("bean", "why"), [(Local, "@remote"), (Cart, "no sessions"), (Odd, "parameter gate")]
)
def test_what_cannot_be_served_is_refused_at_the_start(bean, why):
    with Container(bean) as container, pytest.raises(DeploymentError, match=why):
        RemoteView(container)
