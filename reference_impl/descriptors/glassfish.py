"""Reads sun-ejb-jar.xml and glassfish-ejb-jar.xml, which bind logical names to global ones."""

from reference_impl.definitions import logical_name
from reference_impl.descriptors.document import Document, Node
from reference_impl.descriptors.model import Binding, DescribedBean, Descriptors, Reference
from reference_impl.descriptors.standard import REFERENCES, read_activation
from reference_impl.messaging.listeners import MAX_LISTENERS

_NAME_TAGS = {element: tags[0] for element, tags in REFERENCES.items()} | {"ejb-ref": "ejb-ref-name"}


def read(document: Document, found: Descriptors) -> None:
    root = document.root
    for node in root.each("enterprise-beans", "ejb"):
        _bean(node, found.bean(node), found)
    for node in root.each("enterprise-beans", "message-destination"):
        found.destinations[node.require("message-destination-name")] = _binding(node, None, found)
    parents = [root, *root.all("enterprise-beans")]
    _misplaced([node for parent in parents for element in _NAME_TAGS for node in parent.all(element)], found)


def _bean(node: Node, bean: DescribedBean, found: Descriptors) -> None:
    if node.get("jndi-name"):
        bean.jndi_name = _binding(node, bean.jndi_name, found)
    for element in _NAME_TAGS:
        for child in node.all(element):
            _bind(child, bean, found)
    for child in node.all("mdb-connection-factory"):
        bean.connection_factory = _binding(child, bean.connection_factory, found)
    for child in node.all("mdb-resource-adapter"):
        read_activation(child, bean, found)
    for pool in node.all("bean-pool"):
        steady, most = (
            pool.number(f"<{tag}>", pool.get(tag), 0, MAX_LISTENERS)
            for tag in ("steady-pool-size", "max-pool-size")
        )
        bean.max_pool_size = most or bean.max_pool_size  # 0 sets no limit
        bean.steady_pool_size = min(steady, most) if steady and most else steady


def _bind(node: Node, bean: DescribedBean, found: Descriptors) -> None:
    name = logical_name(node.require(_NAME_TAGS[node.tag]))
    reference = bean.references.setdefault(name, Reference(name, node.tag))
    reference.binding = _binding(node, reference.binding, found)


def _binding(node: Node, earlier: Binding | None, found: Descriptors) -> Binding:
    """This element's <jndi-name>. It overrides ejb-jar.xml, but may not contradict its own kind."""
    binding = Binding(node.require("jndi-name"), node.file)
    overridable = {document.root.file for document in found.files if document.is_standard}
    if earlier and earlier.name != binding.name and earlier.file not in overridable:
        raise node.error(
            f"a <{node.tag}> is bound to {binding.name}, "
            f"but {earlier.file} binds it to {earlier.name}. Keep one."
        )
    return binding


def _misplaced(nodes: list[Node], found: Descriptors) -> None:
    """Bindings outside any <ejb>. Each is shown with the beans that it seems meant for, but not deployed."""
    bindings: dict[str, dict[str, Node]] = {}  # by logical name, then by global name
    for node in nodes:
        name, target = logical_name(node.require(_NAME_TAGS[node.tag])), node.require("jndi-name")
        bindings.setdefault(name, {})[target] = node
        found.mistakes.append(
            f"{node.file}: the binding of {name} to {target} belongs to no bean. "
            "Put it inside <enterprise-beans><ejb>, after that bean's <ejb-name>."
        )
    for bean in found.beans.values():
        for name in list(bean.references):
            for node in bindings.get(name, {}).values():
                _bind(node, bean, found)
