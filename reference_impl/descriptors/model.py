"""What a set of descriptors says, as plain data."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from reference_impl.descriptors.document import Document, Node

T = TypeVar("T")

UNNAMED = "(unnamed)"


class Binding(NamedTuple):
    name: str  # the global name
    file: str


@dataclass
class Reference:
    """A logical name of one bean."""

    name: str
    element: str
    declared_in: str | None = None  # None: only a binding mentions it
    java_type: str | None = None
    link: str | None = None  # the message-destination that stands for its global name
    binding: Binding | None = None

    @property
    def kind(self) -> str | None:
        """Our class for its Java type, if we have one."""
        package, _, name = (self.java_type or "").rpartition(".")
        if package in ("javax.jms", "jakarta.jms"):
            if name in ("Queue", "Destination"):
                return "Queue"
            if name.removeprefix("XA") in ("ConnectionFactory", "QueueConnectionFactory"):
                return "ConnectionFactory"
        return "Database" if self.java_type == "javax.sql.DataSource" else None


@dataclass
class MethodRule(Generic[T]):
    """A setting for the methods that a descriptor's <method> picks out."""

    name: str  # or "*"
    parameters: list[str] | None  # None: every overload
    value: T
    file: str

    def __str__(self) -> str:
        return self.name if self.parameters is None else f"{self.name}({', '.join(self.parameters)})"


@dataclass
class DescribedBean:
    name: str
    file: str  # the first to mention it
    # One of session (of no stated type), stateless, stateful, singleton, message-driven and entity.
    kind: str | None = None
    class_name: str | None = None
    references: dict[str, Reference] = field(default_factory=dict)
    jndi_name: Binding | None = None  # for a message-driven bean, GlassFish's way to give the destination
    destination: Binding | None = None
    destination_link: str | None = None
    connection_factory: Binding | None = None
    # By the name of the setting in the container: asynchronous, transaction, lock, access_timeout.
    rules: dict[str, list[MethodRule[object]]] = field(default_factory=dict)
    steady_pool_size: int | None = None
    max_pool_size: int | None = None
    unsupported: list[str] = field(default_factory=list)  # what it would be wrong to deploy without

    def add_rule(self, setting: str, method: Node, value: object) -> None:
        listed = method.all("method-params")
        parameters = [it.text for it in listed[0].all("method-param")] if listed else None
        rule = MethodRule(method.require("method-name"), parameters, value, method.file)
        self.rules.setdefault(setting, []).append(rule)

    def refuse(self, node: Node, what: str) -> None:
        self.unsupported.append(str(node.error(f"{what} The container does not support that.")))


class Ignored(NamedTuple):
    file: str
    bean: str | None
    what: str


@dataclass
class Descriptors:
    files: list[Document] = field(default_factory=list)
    beans: dict[str, DescribedBean] = field(default_factory=dict)
    destinations: dict[str, Binding] = field(default_factory=dict)  # by message-destination-name
    ignored: dict[Ignored, None] = field(default_factory=dict)  # an ordered set
    mistakes: list[str] = field(default_factory=list)

    def bean(self, node: Node) -> DescribedBean:
        """The bean that this element is about."""
        name = node.get("ejb-name")
        if name is None:
            self.mistakes.append(str(node.error(f"a <{node.tag}> has no <ejb-name>. Add the bean's name.")))
        node.within = name = name or UNNAMED
        return self.beans.setdefault(name, DescribedBean(name, node.file))

    def ignore(self, node: Node, what: str) -> None:
        self.ignored[Ignored(node.file, node.within or None, what)] = None

    def add_file(self, document: Document) -> None:
        self.files.append(document)
        for parent, tag, meant in document.root.unread():
            if parent.within in self.beans and self.beans[parent.within].kind == "entity":
                continue
            self.ignore(parent, tag)
            if meant:
                self.mistakes.append(str(parent.error(f"<{tag}> is no known element. Write <{meant}>.")))

    def follow_links(self) -> None:
        """A link reads NAME, or JAR#NAME when the destination is declared in another module."""

        def target(link: str | None) -> Binding | None:
            return self.destinations.get(link.rpartition("#")[2]) if link else None

        for bean in self.beans.values():
            bean.destination = target(bean.destination_link) or bean.destination
            for reference in bean.references.values():
                reference.binding = reference.binding or target(reference.link)

    def unbound(self) -> Iterator[tuple[DescribedBean, Reference]]:
        for bean in self.beans.values():
            yield from ((bean, it) for it in bean.references.values() if it.binding is None)

    def problems(self) -> list[str]:
        """What would stop a deployment, as far as the files alone can show."""
        found = [*self.mistakes, *(text for bean in self.beans.values() for text in bean.unsupported)]
        for bean, reference in self.unbound():
            where = (
                f"<message-destination> {reference.link}" if reference.link else f"its <{reference.element}>"
            )
            found.append(
                f"{reference.declared_in}: {reference.name} of {bean.name} is unbound. "
                f"Give {where} a <jndi-name> in sun-ejb-jar.xml or glassfish-ejb-jar.xml."
            )
        return found
