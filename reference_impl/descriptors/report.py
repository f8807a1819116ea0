"""What `beanlab descriptors` shows."""

from collections.abc import Iterator
from typing import Any

from reference_impl.descriptors.document import without_passwords
from reference_impl.descriptors.model import Binding, DescribedBean, Descriptors

_LABELS = {"asynchronous": "async", "access_timeout": "timeout (s)"}


def summary(descriptors: Descriptors) -> dict[str, Any]:
    """Everything that was read, as JSON can hold it."""
    return {
        "files": [
            {"file": it.root.file, "root": it.root.tag, "version": it.version} for it in descriptors.files
        ],
        "beans": [_bean(bean) for bean in descriptors.beans.values()],
        "unbound": [
            {"bean": bean.name, "name": reference.name, "file": reference.declared_in}
            for bean, reference in descriptors.unbound()
        ],
        "ignored": [ignored._asdict() for ignored in descriptors.ignored],
        "problems": [without_passwords(problem) for problem in descriptors.problems()],
    }


def _name(binding: Binding | None) -> str | None:
    return without_passwords(binding.name) if binding else None


def _bean(bean: DescribedBean) -> dict[str, Any]:
    listens = bean.kind == "message-driven"
    return {
        "name": bean.name,
        "kind": bean.kind,
        "class": bean.class_name,
        "jndi_name": _name(bean.jndi_name),
        "destination": _name(bean.jndi_name or bean.destination if listens else bean.destination),
        "destination_link": bean.destination_link,
        "connection_factory": _name(bean.connection_factory),
        "references": [
            {"name": it.name, "element": it.element, "type": it.java_type, "bound_to": _name(it.binding)}
            for it in bean.references.values()
        ],
        "methods": [
            {"method": str(rule), "setting": setting, "value": rule.value}
            for setting, rules in bean.rules.items()
            for rule in rules
        ],
        "steady_pool_size": bean.steady_pool_size,
        "max_pool_size": bean.max_pool_size,
    }


def lines(found: dict[str, Any]) -> Iterator[str]:
    """A summary as plain text."""
    for file in found["files"]:
        yield f"{file['file']}: {file['root']}, EJB {file['version'] or 'version not stated'}"
    for bean in found["beans"]:
        yield ""
        yield f"{bean['name']}  ({bean['kind'] or 'kind not stated'})"
        yield from (f"  {label:<13}{text}" for label, text in _rows(bean))
    if not found["beans"]:
        yield "\nNo beans are described."
    groups: dict[tuple[str, str | None], list[str]] = {}
    for ignored in found["ignored"]:
        groups.setdefault((ignored["file"], ignored["bean"]), []).append(ignored["what"])
    if groups:
        yield "\nIgnored"
    for (file, bean), elements in groups.items():
        yield f"  {f'{bean} in ' if bean else ''}{file}: {', '.join(elements)}"
    if found["problems"]:
        yield "\nTo mend before deployment"
    yield from (f"  {problem}" for problem in found["problems"])


def _rows(bean: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if bean["class"]:
        yield "class", bean["class"]
    if bean["destination"]:
        yield "listens on", bean["destination"]
    elif bean["destination_link"]:
        yield "listens on", f"{bean['destination_link']} -> UNBOUND"
    elif bean["kind"] == "message-driven":
        yield "listens on", "UNBOUND, unless @message_driven names a queue"
    if bean["jndi_name"] and bean["kind"] != "message-driven":
        yield "jndi-name", f"{bean['jndi_name']}  (used only as a message-driven bean's destination)"
    if bean["connection_factory"]:
        yield "through", bean["connection_factory"]
    for it in bean["references"]:
        yield "reference", f"{it['name']} -> {it['bound_to'] or 'UNBOUND'}  ({it['type'] or it['element']})"
    for it in bean["methods"]:
        value = "" if it["value"] is True else f": {it['value']}"
        yield _LABELS.get(it["setting"], it["setting"]), it["method"] + value
    sizes = {"steady": bean["steady_pool_size"], "max": bean["max_pool_size"]}
    if stated := [f"{label} {size}" for label, size in sizes.items() if size is not None]:
        yield "pool", ", ".join(stated)
