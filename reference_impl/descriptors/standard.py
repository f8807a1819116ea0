"""Reads ejb-jar.xml, of any version from 2.0 to 4.0."""

from reference_impl.definitions import logical_name
from reference_impl.descriptors.document import Document, Node
from reference_impl.descriptors.model import Binding, DescribedBean, Descriptors, Reference
from reference_impl.messaging.listeners import MAX_LISTENERS

# The element that declares a reference, and its children that give the name and the Java type.
REFERENCES = {
    "resource-ref": ("res-ref-name", "res-type"),
    "resource-env-ref": ("resource-env-ref-name", "resource-env-ref-type"),
    "message-destination-ref": ("message-destination-ref-name", "message-destination-type"),
}
_SESSION_TYPES = {"Stateless": "stateless", "Stateful": "stateful", "Singleton": "singleton"}
_ATTRIBUTES = {
    "Required": "REQUIRED",
    "RequiresNew": "REQUIRES_NEW",
    "Supports": "SUPPORTS",
    "NotSupported": "NOT_SUPPORTED",
    "Mandatory": "MANDATORY",
    "Never": "NEVER",
}
_NANOSECONDS = {
    "Days": 86_400 * 10**9,
    "Hours": 3_600 * 10**9,
    "Minutes": 60 * 10**9,
    "Seconds": 10**9,
    "Milliseconds": 10**6,
    "Microseconds": 10**3,
    "Nanoseconds": 1,
}


def read(document: Document, found: Descriptors) -> None:
    root = document.root
    for node in root.each("enterprise-beans", "session"):
        _session(node, _bean(node, found))
    for node in root.each("enterprise-beans", "message-driven"):
        _message_driven(node, _bean(node, found), found)
    for node in root.each("enterprise-beans", "entity"):
        found.bean(node).kind = "entity"
        found.ignore(node, "the whole entity bean")
    for node in root.each("assembly-descriptor", "message-destination"):
        name = node.require("message-destination-name")
        if binding := _own_binding(node):
            found.destinations[name] = binding
    for node in root.each("assembly-descriptor", "container-transaction"):
        node.require("trans-attribute")
        attribute = node.choice("trans-attribute", _ATTRIBUTES)
        for method in node.all("method"):
            bean = found.bean(method)
            if bean.kind == "entity":
                continue
            if method.get("method-intf") in ("Home", "LocalHome"):
                found.ignore(method, f"the home method {method.require('method-name')}")
            else:
                bean.add_rule("transaction", method, attribute)


def _bean(node: Node, found: Descriptors) -> DescribedBean:
    """What session beans and message-driven beans have in common."""
    bean = found.bean(node)
    bean.class_name = node.get("ejb-class") or bean.class_name
    if node.choice("transaction-type", {"Container": False, "Bean": True}):
        bean.refuse(node, "<transaction-type> is Bean.")
    for element, (name_tag, type_tag) in REFERENCES.items():
        for child in node.all(element):
            name = logical_name(child.require(name_tag))
            link = child.get("message-destination-link") if element == "message-destination-ref" else None
            reference = Reference(name, element, node.file, child.get(type_tag), link, _own_binding(child))
            known = bean.references.setdefault(name, reference)
            if (known.java_type, known.link, known.binding) != (reference.java_type, link, reference.binding):
                raise node.error(f"{name} is declared twice, in different ways. Keep one declaration.")
    for child in node.all("ejb-ref") + node.all("ejb-local-ref"):
        name = logical_name(child.require("ejb-ref-name"))
        if link := child.get("ejb-link"):  # without one, the annotation's class finds the bean
            binding = Binding(link.rpartition("#")[2], node.file)
            bean.references[name] = Reference(name, child.tag, node.file, binding=binding)
    return bean


def _own_binding(node: Node) -> Binding | None:
    name, mapped = node.get("lookup-name"), node.get("mapped-name")
    return Binding(chosen, node.file) if (chosen := name or mapped) else None


def _session(node: Node, bean: DescribedBean) -> None:
    bean.kind = node.choice("session-type", _SESSION_TYPES) or "session"
    for method in node.all("async-method"):
        bean.add_rule("asynchronous", method, True)
    for concurrent in node.all("concurrent-method"):
        lock = concurrent.choice("lock", {"Read": "READ", "Write": "WRITE"})
        timeout = _access_timeout(concurrent)
        for method in concurrent.all("method"):
            if lock:
                bean.add_rule("lock", method, lock)
            if timeout is not None:
                bean.add_rule("access_timeout", method, timeout)


def _access_timeout(concurrent: Node) -> float | None:
    seconds = set()
    for timeout in concurrent.all("access-timeout"):
        amount = timeout.number("<timeout>", timeout.require("timeout"), -1, 2**63 - 1) or 0
        unit = timeout.choice("unit", _NANOSECONDS) or _NANOSECONDS["Milliseconds"]
        seconds.add(-1 if amount < 0 else amount * unit / 10**9)
    if len(seconds) > 1:
        raise concurrent.error("<concurrent-method> has more than one <access-timeout>. Keep one.")
    return seconds.pop() if seconds else None


def _message_driven(node: Node, bean: DescribedBean, found: Descriptors) -> None:
    bean.kind = "message-driven"
    bean.destination = _own_binding(node)
    bean.destination_link = node.get("message-destination-link")
    if not (node.get("messaging-type") or ".jms.MessageListener").endswith(".jms.MessageListener"):
        bean.refuse(node, f"<messaging-type> is {node.get('messaging-type')}, which is not JMS.")
    _check_destination_type(node, bean, node.get("message-destination-type"))
    _check_destination_type(node, bean, node.get("message-driven-destination", "destination-type"))  # EJB 2.0
    if node.get("message-selector"):
        bean.refuse(node, "there is a <message-selector>.")
    read_activation(node, bean, found)


def read_activation(node: Node, bean: DescribedBean, found: Descriptors) -> None:
    """Only the values that we use are read at all: another may be a password."""
    properties = {
        it.require("activation-config-property-name"): it
        for it in node.each("activation-config", "activation-config-property")
    }
    for name, setting in sorted(properties.items()):  # so the standard destinationLookup beats destination
        value = setting.get("activation-config-property-value")
        match name.lower():
            case "destination" | "destinationlookup" if value:
                bean.destination = Binding(value, node.file)
            case "connectionfactorylookup" if value:
                bean.connection_factory = Binding(value, node.file)
            case "destinationtype":
                _check_destination_type(node, bean, value)
            case "maxsession" | "maxsessions":
                bean.max_pool_size = node.number(name, value, 1, MAX_LISTENERS)
            case "messageselector" if value:
                bean.refuse(node, "there is a messageSelector.")
            case _:
                found.ignore(node, f"activation property {name}")


def _check_destination_type(node: Node, bean: DescribedBean, java_type: str | None) -> None:
    if java_type and java_type.rpartition(".")[2] not in ("Queue", "Destination"):
        bean.refuse(node, f"the destination is a {java_type}, not a queue.")
