"""Descriptors of our own writing, deployed on real beans and shown by the command."""

import threading

import pytest

from reference_impl import (
    BeanError,
    ConcurrentAccessError,
    ConnectionFactory,
    DeploymentError,
    Queue,
    SessionContext,
    message_driven,
    post_construct,
    resource,
    singleton,
    stateless,
    transaction,
)
from reference_impl.descriptors import read_descriptors
from reference_impl.examples import DESCRIPTORS, QueuedReports, ReportWorker

STANDARD, SUN = (path.read_text(encoding="utf-8") for path in DESCRIPTORS)
HEAD = '<ejb-jar xmlns="http://java.sun.com/xml/ns/javaee" version="3.1">'


def tag(name, *children, **leaves):
    """tag("ejb", ejb_name="A") is <ejb><ejb-name>A</ejb-name></ejb>."""
    inside = [tag(key.replace("_", "-"), value) for key, value in leaves.items()] + list(children)
    return f"<{name}>{''.join(map(str, inside))}</{name}>"


def ejb_jar(*beans, assembly=""):
    return tag("ejb-jar", tag("enterprise-beans", *beans), tag("assembly-descriptor", assembly))


def glassfish(*beans):
    return tag("glassfish-ejb-jar", tag("enterprise-beans", *beans))


def activation(**properties):
    each = [
        tag(
            "activation-config-property",
            activation_config_property_name=k,
            activation_config_property_value=v,
        )
        for k, v in properties.items()
    ]
    return tag("activation-config", *each)


@stateless
class Probe:
    context: SessionContext = resource()

    def find(self, name):
        return self.context.lookup(name)


@pytest.mark.parametrize("target", ["jms/OpossumQueue", "jms/Elsewhere"])
def test_rebinding_moves_the_messages_without_a_change_of_code(deploy, files, target):
    container = deploy(
        QueuedReports,
        ReportWorker,
        descriptors=files(STANDARD, SUN.replace("jms/OpossumQueue<", f"{target}<")),
    )
    container.messaging.halt()
    container.lookup(QueuedReports).order("ada")
    assert (container.queue(target).depth(), container.queue("jms/AsynchSupportQueue").depth()) == (1, 0)


def test_declared_names_can_be_looked_up(deploy, files):
    texts = [text.replace("QueuedReports", "Probe") for text in (STANDARD, SUN)]
    probe = deploy(Probe, ReportWorker, descriptors=files(*texts)[::-1]).lookup(Probe)
    queue, factory = (
        probe.find("java:comp/env/jms/AsynchSupportQueue"),
        probe.find("jms/AsynchSupportConnectionFactory"),
    )
    assert (type(queue), queue.name) == (Queue, "jms/OpossumQueue")
    assert (type(factory), factory.name) == (ConnectionFactory, "jms/OpossumQueueConnectionFactory")


@pytest.mark.parametrize(
    ("head", "version"),
    [
        (
            '<!DOCTYPE ejb-jar PUBLIC "-//Sun Microsystems, Inc.//DTD Enterprise\n JavaBeans 2.0//EN"'
            ' "x.dtd"><ejb-jar>',
            "2.0",
        ),
        ('<ejb-jar xmlns="http://java.sun.com/xml/ns/j2ee" version="2.1">', "2.1"),
        ('<ejb-jar xmlns="http://java.sun.com/xml/ns/javaee" version="3.0">', "3.0"),
        ('<ejb-jar xmlns="http://xmlns.jcp.org/xml/ns/javaee" version="3.2">', "3.2"),
        ('<ejb-jar xmlns="https://jakarta.ee/xml/ns/jakartaee" version="4.0">', "4.0"),
    ],
)
def test_every_version_reads_alike(files, head, version):
    text = STANDARD.replace(HEAD, head).replace("javax.", "jakarta." if version == "4.0" else "javax.")
    found = read_descriptors(files(text, SUN.replace("sun-ejb-jar", "glassfish-ejb-jar")))
    assert [it.version for it in found.files] == [version, "3.1"]
    assert [(it.kind, it.binding.name) for it in found.beans["QueuedReports"].references.values()] == [
        ("ConnectionFactory", "jms/OpossumQueueConnectionFactory"),
        ("Queue", "jms/OpossumQueue"),
    ]
    assert (found.problems(), found.ignored) == ([], {})


@pytest.mark.parametrize(
    ("declared", "codec"),
    [("UTF-8", "utf-8-sig"), ("ISO-8859-1", "latin-1"), ("windows-1252", "cp1252"), ("UTF-16", "utf-16")],
)
def test_a_file_is_read_in_the_encoding_that_it_declares(files, declared, codec):
    text = (
        SUN.replace("UTF-8", declared)
        .replace(">jms/OpossumQueue<", ">\n  jms/Aufträge\n<")
        .replace("\n", "\r\n")
    )
    assert (
        read_descriptors(files(vendor=text.encode(codec))).beans["ReportWorker"].jndi_name.name
        == "jms/Aufträge"
    )


@pytest.mark.parametrize(
    ("where", "old", "new", "message"),
    [
        (
            "sun",
            "resource-env-ref>",
            "unknown>",
            "ejb-jar.xml: jms/AsynchSupportQueue of QueuedReports is unbound",
        ),
        (
            "sun",
            "SupportQueue",
            "SuportQueue",
            "sun-ejb-jar.xml binds jms/AsynchSuportQueue.*mean jms/AsynchSupportQueue",
        ),
        (
            "both",
            "SupportQueue",
            "SuportQueue",
            r"ejb-jar.xml declares jms/AsynchSuportQueue, but QueuedReports\.jobs asks",
        ),
        (
            "ejb",
            "jms.Queue</resource",
            "jms.Topic</resource",
            "ejb-jar.xml declares jms/AsynchSupportQueue as a javax.jms.Topic",
        ),
        (
            "ejb",
            "QueueConnectionFactory",
            "Queue",
            r"as a javax.jms.Queue, but QueuedReports\.factory is a ConnectionFactory",
        ),
        ("both", "QueuedReports", "QueuedReport", "ejb-jar.xml describes QueuedReport, and no such bean"),
        ("ejb", "Stateless", "Singleton", "ejb-jar.xml says that QueuedReports is a singleton"),
        ("ejb", "onMessage", "onMesage", "ejb-jar.xml names the method onMesage.*mean on_message"),
        ("ejb", ">Required<", ">Needed<", "ejb-jar.xml: <trans-attribute> is 'Needed'. Use one of Required"),
        ("ejb", ">Required<", ">Mandatory<", "on_message is MANDATORY"),
        (
            "ejb",
            "container-transaction>",
            "container-transactions>",
            "no known element. Write <container-transaction>",
        ),
        (
            "ejb",
            "jms.Queue</message",
            "jms.Topic</message",
            "in ReportWorker, the destination is a javax.jms.Topic",
        ),
        (
            "ejb",
            "</message-driven>",
            activation(messageSelector="a=1") + "</message-driven>",
            "messageSelector",
        ),
        ("ejb", "</session>", tag("transaction-type", "Bean") + "</session>", "<transaction-type> is Bean"),
        ("sun", "<jndi-name>jms/OpossumQueueConnectionFactory", "<jndi-name>", "has no <jndi-name>"),
        ("sun", "</ejb>", tag("bean-pool", max_pool_size="many") + "</ejb>", "<max-pool-size> is 'many'"),
        (
            "sun",
            "</enterprise-beans>",
            tag("ejb", ejb_name="ReportWorker", jndi_name="x") + "</enterprise-beans>",
            "bound to x, but",
        ),
    ],
)
def test_a_mistake_fails_the_deployment_naming_the_file_and_the_name(deploy, files, where, old, new, message):
    standard = STANDARD if where == "sun" else STANDARD.replace(old, new)
    vendor = SUN if where == "ejb" else SUN.replace(old, new)
    with pytest.raises(DeploymentError, match=message):
        deploy(QueuedReports, ReportWorker, descriptors=files(standard, vendor))


def test_a_binding_outside_any_bean_is_shown_but_not_deployed(deploy, files, beanlab):
    binding = tag("resource-env-ref", resource_env_ref_name="jms/AsynchSupportQueue", jndi_name="jms/Far")
    paths = files(STANDARD, tag("sun-ejb-jar", binding))
    assert "jms/AsynchSupportQueue -> jms/Far" in beanlab("descriptors", *paths).out
    with pytest.raises(DeploymentError, match="Put it inside <enterprise-beans><ejb>"):
        deploy(QueuedReports, ReportWorker, descriptors=paths)


LINK = tag("message-destination-link", "other.jar#Inbox")


@pytest.mark.parametrize(
    ("inside", "assembly", "vendor"),
    [
        (tag("mapped-name", "jms/Real"), "", ""),
        (activation(destinationLookup="jms/Real", destination="physical"), "", ""),
        (activation(destination="jms/Real", destinationType="jakarta.jms.Queue"), "", ""),
        (activation(destinationLookup="jms/Old"), "", tag("ejb", ejb_name="Worker", jndi_name="jms/Real")),
        (LINK, tag("message-destination", message_destination_name="Inbox", lookup_name="jms/Real"), ""),
        (LINK, "", tag("message-destination", message_destination_name="Inbox", jndi_name="jms/Real")),
        (LINK, "", None),
    ],
)
def test_each_way_to_give_a_listeners_destination(deploy, files, inside, assembly, vendor):
    seen = []

    @message_driven
    class Worker:
        def on_message(self, message):
            seen.append(message.queue)

    paths = files(
        ejb_jar(tag("message-driven", inside, ejb_name="Worker"), assembly=assembly), glassfish(vendor or "")
    )
    if vendor is None:
        with pytest.raises(
            DeploymentError, match=r"ejb-jar\.xml: the destination of Worker \(other\.jar#Inbox\)"
        ):
            deploy(Worker, descriptors=paths)
    else:
        with deploy(Worker, descriptors=paths) as container:
            container.queue("jms/Real").send("hello")
        assert seen == ["jms/Real"]


def test_bean_pool_sets_the_instances_made_at_deployment_and_the_number_of_listeners(deploy, files):
    made = []

    @message_driven("jobs", listeners=8)
    class Worker:
        @post_construct
        def start(self):
            made.append(self)

        def on_message(self, message): ...

    pool = tag("bean-pool", steady_pool_size=2, max_pool_size=3)
    container = deploy(Worker, descriptors=files(vendor=glassfish(tag("ejb", pool, ejb_name="Worker"))))
    assert len(made) == 2
    for number in range(9):
        container.queue("jobs").send(number)
        assert container.wait_until_idle(60)
    assert {job.worker for job in container.jobs()} == {0, 1, 2}


def test_a3_async_method_marks_by_name_and_number_of_parameters(deploy, files):
    threads = {}

    @stateless
    class Mailer:
        def send_later(self, to) -> None:
            threads["later"] = threading.current_thread()

        def send_now(self) -> None:
            threads["now"] = threading.current_thread()

    def described(*parameters):
        listed = tag("method-params", *(tag("method-param", it) for it in parameters))
        method = tag("async-method", listed, method_name="sendLater")
        return files(ejb_jar(tag("session", method, ejb_name="MailerEJB", ejb_class="com.example.Mailer")))

    with deploy(Mailer, descriptors=described("java.lang.String")) as container:
        container.lookup(Mailer).send_later("ada")
        container.lookup(Mailer).send_now()
    assert threads["later"] is not threads["now"] is threading.current_thread()
    with pytest.raises(DeploymentError, match=r"names the method sendLater\(\)"):
        deploy(Mailer, descriptors=described())


def test_container_transaction_overrides_the_mark_and_the_most_precise_entry_wins(deploy, files):
    @stateless
    class Bank:
        @transaction("REQUIRED")
        def star(self): ...
        def named(self): ...
        def exact(self): ...

    def entry(attribute, name, *more):
        method = tag("method", *more, ejb_name="Bank", method_name=name)
        return tag("container-transaction", method, trans_attribute=attribute)

    assembly = entry("RequiresNew", "exact", "<method-params/>") + entry("Never", "exact")
    assembly += entry("NotSupported", "named") + entry("Mandatory", "*")
    assembly += entry("Required", "create", tag("method-intf", "LocalHome"))
    container = deploy(Bank, descriptors=files(ejb_jar(assembly=assembly)))
    methods = container.beans["Bank"].definition.methods
    assert [it.transaction for it in methods.values()] == ["MANDATORY", "NOT_SUPPORTED", "REQUIRES_NEW"]
    with pytest.raises(BeanError, match="MANDATORY"):
        container.lookup(Bank).star()


def test_concurrent_method_sets_a_singletons_lock_and_access_timeout(deploy, files):
    @singleton
    class Cache:
        def read(self, then):
            then()

        def write(self): ...

    def entry(name, lock, timeout):
        limit = tag("access-timeout", timeout=timeout, unit="Microseconds")
        return tag("concurrent-method", tag("method", method_name=name), limit, lock=lock)

    session = tag("session", entry("read", "Read", 2_500_000), entry("write", "Write", 0), ejb_name="Cache")
    container = deploy(Cache, descriptors=files(ejb_jar(session)))
    methods = container.beans["Cache"].definition.methods.values()
    assert [(it.lock, it.access_timeout) for it in methods] == [("READ", 2.5), ("WRITE", 0)]
    cache = container.lookup(Cache)
    with pytest.raises(BeanError) as caught:
        cache.read(cache.write)
    assert isinstance(caught.value.__cause__ or caught.value, ConcurrentAccessError)


def test_ejb_link_chooses_the_bean_behind_a_logical_name(deploy, files):
    link = tag("ejb-local-ref", ejb_ref_name="ejb/Helper", ejb_link="app.jar#Probe")
    probe = deploy(Probe, descriptors=files(ejb_jar(tag("session", link, ejb_name="Probe")))).lookup(Probe)
    assert probe.find("ejb/Helper") is probe


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_no_password_is_printed(beanlab, files, options):
    principal = tag("default-resource-principal", tag("name", "me"), password="hunter2")
    reference = tag("resource-ref", principal, res_ref_name="jms/F", jndi_name="stomp://me:hunter2@host")
    standard = ejb_jar(tag("message-driven", activation(password="hunter2", apiKey="hunter2"), ejb_name="A"))
    result = beanlab(
        "descriptors", *files(standard, glassfish(tag("ejb", reference, ejb_name="A"))), *options
    )
    assert "default-resource-principal" in result.out and "activation property password" in result.out
    assert "hunter2" not in result.out + result.err


def test_names_are_printed_as_text(beanlab, files):
    assert (
        "[bold]A[/bold]"
        in beanlab("descriptors", *files(ejb_jar(tag("session", ejb_name="[bold]A[/bold]")))).out
    )


def test_a_name_that_begins_with_a_tilde_is_looked_for_like_any_other():
    with pytest.raises(DeploymentError, match="Name a descriptor file"):
        read_descriptors("~no-such-ejb-jar.xml")


def test_a_method_has_one_access_timeout(files):
    def with_timeouts(*amounts):
        timeouts = [tag("access-timeout", timeout=amount, unit="Seconds") for amount in amounts]
        concurrent = tag("concurrent-method", tag("method", method_name="*"), *timeouts)
        return read_descriptors(files(ejb_jar(tag("session", concurrent, ejb_name="A"))))

    assert [rule.value for rule in with_timeouts(0, 0).beans["A"].rules["access_timeout"]] == [0]
    with pytest.raises(DeploymentError, match="more than one <access-timeout>"):
        with_timeouts(1, 2)


def test_misplaced_bindings_are_shown_with_each_bean_that_has_the_name(files):
    beans = [
        tag("session", tag("resource-ref", res_ref_name=name[0]), ejb_name=name) for name in ("a1", "a2", "b")
    ]
    stray = tag("resource-ref", res_ref_name="a", jndi_name="there")
    found = read_descriptors(files(ejb_jar(*beans), glassfish(stray, stray)))
    assert [bean.name for bean, _ in found.unbound()] == ["b"]
    assert len(found.mistakes) == 2
