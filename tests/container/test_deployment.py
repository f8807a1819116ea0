"""Mistakes caught at deployment, injection, look-up, and what a client sees of a bean."""

import functools
import inspect
import queue
import re
import sqlite3
import subprocess
import sys
import threading
from abc import ABC, abstractmethod
from contextlib import closing

import pytest

import reference_impl
from reference_impl import (
    BeanError,
    Container,
    Database,
    DeploymentError,
    IllegalStateError,
    NameNotFoundError,
    NoSuchBeanError,
    Queue,
    SessionContext,
    asynchronous,
    remote,
    resource,
    singleton,
    stateful,
    stateless,
)

MISTAKES = [
    ("class Shop: pass", "Shop is not a bean. Mark the class"),
    ("@stateless\nclass Base: pass\nclass Shop(Base): pass", "the mark is not inherited"),
    ("@stateless\n@singleton\nclass Shop: pass", "Shop is both stateless and singleton"),
    ("@stateless\ndef Shop(): pass", "@stateless goes on a class"),
    ("@stateless('Store')\nclass Shop: pass", "A bean's name is name="),
    ("@message_driven\nclass Shop:\n def on_message(self, m): pass", "Shop has no queue to listen to"),
    (
        "@message_driven('q')\nclass Shop: pass",
        "Shop has nothing to deliver messages to. Add `def on_message",
    ),
    (
        "@message_driven('q')\nclass Shop:\n def on_message(self): pass",
        "Shop.on_message must take the message",
    ),
    ("@message_driven('q', listeners=0)\nclass Shop:\n def on_message(self, m): pass", "Shop cannot listen"),
    ("@stateless\nclass Shop:\n def __init__(self, db): pass", "Shop needs arguments for __init__"),
    ("@stateless\nclass Shop:\n def __init__(self, *, db): pass", "Shop needs arguments for __init__"),
    ("@stateless\nclass Shop:\n db: Databse = resource()", "Shop.db cannot be injected. There is no Databse"),
    ("@stateless\nclass Shop:\n db = resource()", "Shop.db cannot be injected"),
    ("@stateless\nclass Shop:\n db: Database = resource", "Shop.db is the function resource. Call it"),
    ("@stateless\nclass Shop:\n db: Database", "Shop.db is only an annotation"),
    ("@stateless\nclass Shop:\n db: Database = resource(Database)", "resource() takes a name"),
    ("@stateless\nclass Shop:\n jobs: Queue = resource(' ')", "Shop.jobs cannot be injected"),
    ("@stateless\nclass Shop:\n __slots__ = ()\n db: Database = resource()", "Shop has __slots__"),
    *(
        (f"@stateless\nclass Shop:\n {marks}\n {header}: {body}", message)
        for marks, header, body, message in [
            (
                "@asynchronous",
                "def sell(self)",
                "pass",
                "Shop.sell is asynchronous and has no return type. Write",
            ),
            (
                "@asynchronous",
                "def _sell(self) -> None",
                "pass",
                "Shop._sell is marked @asynchronous, but only",
            ),
            ("@asynchronous\n @staticmethod", "def sell() -> None", "pass", "Shop.sell is a staticmethod"),
            ("@classmethod\n @asynchronous", "def sell(cls) -> None", "pass", "Shop.sell is a classmethod"),
            ("@property\n @remote", "def sell(self)", "pass", "Shop.sell is a property"),
            ("", "async def sell(self)", "pass", "Shop.sell is `async def`"),
            ("", "def sell(self)", "yield", "Shop.sell is a generator"),
            ("", "def sell()", "pass", "Shop.sell takes no self"),
            ("@transaction", "def sell(self)", "pass", "Shop.sell: @transaction needs a value"),
            (
                "@transaction('new')",
                "def sell(self)",
                "pass",
                "Shop.sell has the transaction attribute 'NEW'. Use",
            ),
            ("@lock('READ')", "def sell(self)", "pass", "Shop.sell has @lock, but the bean is stateless"),
            (
                "@access_timeout(1)",
                "def sell(self)",
                "pass",
                "Shop.sell has @access_timeout, but the bean is stateless",
            ),
            (
                "@remove",
                "def sell(self)",
                "pass",
                "Shop.sell has @remove, but a stateless bean has no session",
            ),
            ("@raises", "def sell(self)", "pass", "@raises takes exception classes"),
            ("@post_construct", "def start(self, size)", "pass", "Shop.start is a lifecycle callback"),
            ("@post_construct\n @asynchronous", "def start(self)", "pass", "Remove @asynchronous"),
        ]
    ),
    ("@singleton\nclass Shop:\n @lock('SHARED')\n def sell(self): pass", "Use READ or WRITE"),
    ("@singleton\nclass Shop:\n @access_timeout('5s')\n def sell(self): pass", "Give seconds"),
    ("@singleton(bean_managed=True)\nclass Shop:\n @lock('READ')\n def sell(self): pass", "is bean-managed"),
    ("@stateless\n@post_construct\nclass Shop: pass", "@post_construct goes on one method"),
]


@pytest.mark.parametrize(("source", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_a_mistake_in_a_definition_is_named_with_its_fix(source, message):
    names = {**vars(reference_impl), "__name__": "reference_impl"}
    with pytest.raises(DeploymentError, match=re.escape(message)):
        exec("from __future__ import annotations\n" + source, names)
        Container(names["Shop"])


def test_all_mistakes_of_a_bean_come_together():
    @stateless
    class Shop(ABC):
        @abstractmethod
        async def sell(self): ...

    with pytest.raises(DeploymentError, match=r"Shop is abstract.*\nShop\.sell is `async def`"):
        Container(Shop)


@stateless
class Prices:
    def of(self, item: str, count: int = 1, *, discount: float = 0.0) -> float:
        """What it costs."""
        return 2 * count - discount

    @remote
    def echo(self, value):
        return value

    @asynchronous
    def refresh(self, source, *, force) -> None: ...


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pool_size": 0}, "pool_size is 0. Give a whole number, 1 or more"),
        ({"pool_size": 2.5}, "pool_size is 2.5"),
        ({"pool_size": "4"}, "pool_size is '4'"),
        ({"pool_size": 4, "max_size": 2}, "max_size is 2. Give a whole number, 4 or more"),
        ({"queue": -1}, "queue is -1"),
        ({"queue": True}, "queue is True"),
        ({"overflow": "drop"}, "Use one of reject, block, caller-runs, spill"),
        ({"keep_alive": float("nan")}, "keep_alive is nan"),
        ({"block_timeout": "30s"}, "Give a number of seconds"),
        ({"pool": 8}, "the number of workers is pool_size"),
        ({"pool": "jboss"}, "one of glassfish, wildfly, tomee"),
        ({"history": -1}, "history is -1"),
        ({"access_timeout": -3}, "access_timeout is -3"),
        ({"schema": "create tabel t (x)"}, "'create tabel t (x);' failed"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(DeploymentError, match=re.escape(message)):
        Container(Prices, **settings)


def test_beans_are_distinct_classes():
    for beans, message in [
        ([Prices()], "takes bean classes"),
        ([[Prices]], "takes bean classes"),
        ([Prices] * 2, "Two beans"),
    ]:
        with pytest.raises(DeploymentError, match=message):
            Container(*beans)


def test_a_schema_may_hold_semicolons_and_comments(deploy, notes):
    schema = """
        create table notes (text);  -- one; two
        create table orders (item);
        create trigger noted after insert on orders begin insert into notes values ('a;b'); end;
        insert into orders values (1) -- no semicolon"""
    assert notes(deploy(schema=schema)) == ["a;b"]


def test_injection_and_look_up_by_type_and_by_name(deploy):
    class Taxes:
        def rate(self):
            return 0.2

    @singleton(name="Vat")
    class LocalTaxes(Taxes):
        pass

    @stateless
    class Shop:
        context: SessionContext = resource()
        by_class: Prices = resource()
        by_text: "LocalTaxes" = resource()
        by_base: Taxes = resource()
        by_name = resource("Vat")
        itself: "Shop" = resource()
        jobs: Queue = resource("jms/Jobs")
        currency: str = resource()
        motto = resource("shop/motto", default="none")

        def check(self):
            lookup = self.context.lookup
            assert self.by_class is lookup(Prices) is lookup("Prices") is container.lookup("Prices")
            assert self.by_text is self.by_base is self.by_name is lookup(Taxes) is container.lookup(Taxes)
            assert self.itself is self.context.business_object(Shop)
            assert self.jobs.name == lookup("java:comp/env/jms/Jobs").name == lookup(Queue, "jms/Jobs").name
            assert isinstance(lookup(Database), Database)
            with pytest.raises(NameNotFoundError, match="There is no 'jms/Other'"):
                lookup("jms/Other")
            with pytest.raises(NoSuchBeanError, match="'Vat' is no Prices"):
                lookup(Prices, "Vat")
            return self.currency, lookup("currency"), self.motto

    container = deploy(Shop, Prices, LocalTaxes, resources={"currency": "EUR"})
    assert container.lookup(Shop).check() == ("EUR", "EUR", "none")


def test_each_instance_gets_a_session_of_its_own_from_a_stateful_bean(deploy):
    @stateful
    class Cart:
        def number(self):
            return id(self)

    @stateful
    class Visit:
        cart: Cart = resource()

        def cart_number(self):
            return self.cart.number()

    container = deploy(Cart, Visit)
    first, second = container.lookup(Visit), container.lookup(Visit)
    assert first.cart_number() == first.cart_number() != second.cart_number()


def test_a_failed_look_up_says_what_there_is(deploy):
    container = deploy(Prices)
    with pytest.raises(NoSuchBeanError, match="No bean 'Price' is deployed; there are: Prices"):
        container.lookup("Price")
    with pytest.raises(NoSuchBeanError, match="run the cell that defines Prices again"):
        container.lookup(stateless(type("Prices", (), {})))


def test_resources_are_not_there_in_init_nor_in_a_home_made_instance(deploy):
    @stateless
    class Early:
        db: Database = resource()

        def __init__(self):
            self.db.execute("select 1")

        def run(self): ...

    with pytest.raises(IllegalStateError, match=r"container\.lookup\(Early\)"):
        Early()
    with pytest.raises(BeanError, match=r"Making an instance of Early failed.*@post_construct"):
        deploy(Early).lookup(Early).run()


def test_a_reference_shows_the_methods_and_hides_the_fields(deploy):
    prices = deploy(Prices).lookup(Prices)
    assert prices.of("tea", count=3, discount=1) == 5
    assert {"of", "echo", "refresh"} <= set(dir(prices))
    assert prices.of.__doc__ == "What it costs."
    assert list(inspect.signature(prices.of).parameters) == ["item", "count", "discount"]
    with pytest.raises(AttributeError, match=r"has no 'table'.*of, echo, refresh"):
        _ = prices.table
    with pytest.raises(AttributeError, match="no fields to set"):
        prices.table = {}


def test_a_decorated_method_is_still_a_business_method(deploy):
    def logged(method):
        @functools.wraps(method)
        def wrapper(*args, **kwargs):
            return method(*args, **kwargs)

        return wrapper

    @stateless
    class Bean:
        @logged
        @asynchronous
        def run(self, ran) -> None:
            ran.append(threading.current_thread().name)

    with deploy(Bean) as container:
        container.lookup(Bean).run(ran := [])
    assert ran == ["worker-0"]


def test_wrong_arguments_are_the_callers_error_at_once(deploy):
    container = deploy(Prices)
    prices = container.lookup(Prices)
    for call in (
        prices.of,
        lambda: prices.of(1, 2, 3),
        lambda: prices.of(1, rebate=1),
        lambda: prices.refresh(1),
    ):
        with pytest.raises(TypeError, match=r"Prices\.\w+\(\): "):
            call()
    assert container.counts().submitted == 0


def test_the_remote_view_has_only_remote_methods_and_needs_arguments_that_copy(deploy):
    container = deploy(Prices, other := stateless(type("Other", (), {})))
    prices = container.lookup(Prices, remote=True)
    assert not hasattr(prices, "of")
    assert prices.echo([prices]) == [prices]
    with pytest.raises(BeanError, match="copies its arguments"):
        prices.echo(threading.Lock())
    with pytest.raises(NoSuchBeanError, match="Other has no remote view"):
        container.lookup(other, remote=True)


@pytest.mark.slow
def test_a_type_checker_sees_a_beans_methods_through_lookup(tmp_path, unavailable):
    client = tmp_path / "client.py"
    client.write_text(
        "from reference_impl import Container\n"
        "from reference_impl.examples import AsyncReports\n"
        "reports = Container(AsyncReports).lookup(AsyncReports)\n"
        "reveal_type(reports.order('ada').get())\n"
        "reports.order(7)\n",
        encoding="utf-8",
    )
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--cache-dir",
        tmp_path / "cache",
        "--follow-imports=silent",
        client,
    ]
    ran = subprocess.run(command, capture_output=True, text=True, cwd=f"{reference_impl.__path__[0]}/..")
    if "No module named mypy" in ran.stderr:
        unavailable("mypy is not installed")
    assert re.search(r'Revealed type is "(builtins\.)?str"', ran.stdout)
    assert 'Argument 1 to "order" of "AsyncReports" has incompatible type "int"' in ran.stdout


def test_an_exported_schema_may_keep_its_begin_and_commit(deploy):
    with closing(sqlite3.connect(":memory:")) as source:
        source.executescript("create table t (x); insert into t values ('a;b')")
        dump = "\n".join(source.iterdump())
    assert deploy(schema=dump).execute("select x from t") == [("a;b",)]


@pytest.mark.parametrize("setting", [{"schema": ["create table t (x)"]}, {"resources": ["render"]}])
def test_a_setting_of_the_wrong_type_is_named(deploy, setting):
    with pytest.raises(DeploymentError, match=rf"{next(iter(setting))} is \[.*Give"):
        deploy(**setting)


def test_pythons_own_queue_class_is_recognised_as_the_wrong_import(deploy):
    @stateless
    class Shop:
        jobs: queue.Queue = resource("jms/Orders")

    with pytest.raises(DeploymentError, match=r"queue\.Queue\. Write `from reference_impl import Queue`"):
        deploy(Shop)


def test_a_bean_that_commits_by_hand_is_told_who_does(deploy):
    with pytest.raises(AttributeError, match="The container commits when the method returns"):
        deploy().resource(Database).commit()
