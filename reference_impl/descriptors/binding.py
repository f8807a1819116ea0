"""Lays what the descriptors say over the beans' own marks, and refuses what does not fit."""

import difflib
from collections.abc import Iterable, Iterator

from reference_impl.definitions import BeanDefinition, Method, logical_name
from reference_impl.descriptors.document import DescriptorError, plain
from reference_impl.descriptors.model import UNNAMED, DescribedBean, Descriptors, MethodRule

_RESOURCES = ("Queue", "ConnectionFactory", "Database")


def apply_descriptors(descriptors: Descriptors, beans: Iterable[BeanDefinition]) -> None:
    """Change the definitions in place, or raise one error that lists every mistake."""
    beans = list(beans)
    by_name = {bean.cls.__name__: bean for bean in beans} | {bean.name: bean for bean in beans}
    mistakes: list[str] = []
    taken: dict[str, str] = {}
    for described in descriptors.beans.values():
        if described.kind == "entity" or described.name == UNNAMED:
            continue
        bean = by_name.get(described.name) or by_name.get((described.class_name or "").rpartition(".")[2])
        if bean is None:
            mistakes.append(
                f"{described.file} describes {described.name}, and no such bean is deployed; there are: "
                f"{', '.join(bean.name for bean in beans) or 'none'}. "
                "Correct the <ejb-name>, or pass the bean to Container(...)."
            )
        elif taken.setdefault(bean.name, described.name) != described.name:
            mistakes.append(
                f"{described.file}: {taken[bean.name]} and {described.name} both describe {bean.name}. "
                "Give each a class of its own."
            )
        else:
            for part in (_kind, _references, _methods, _pool_and_destination):
                mistakes += part(described, bean)
    if mistakes := mistakes + descriptors.problems():
        raise DescriptorError("\n".join(mistakes))


def _kind(described: DescribedBean, bean: BeanDefinition) -> Iterator[str]:
    is_some_session_bean = described.kind == "session" and bean.kind != "message-driven"
    if described.kind not in (None, bean.kind) and not is_some_session_bean:
        yield (
            f"{described.file} says that {described.name} is a {described.kind} bean, "
            f"but its class is {bean.kind}. Make them agree."
        )


def _references(described: DescribedBean, bean: BeanDefinition) -> Iterator[str]:
    used = {}  # logical name -> where the code uses it, and as what
    if destination := bean.options.get("destination"):
        used[logical_name(destination)] = (f"the destination of {bean.name}", "Queue")
    for injection in bean.references:
        kind = getattr(injection.kind, "__name__", str(injection.kind))
        if injection.name is None and injection.attribute in described.references:
            injection.name = injection.attribute
        used[logical_name(injection.name or injection.attribute)] = (
            f"{bean.name}.{injection.attribute}",
            kind,
        )
    undeclared = [name for name in used if name not in described.references and used[name][1] in _RESOURCES]
    for name, reference in described.references.items():
        if reference.binding:
            bean.bindings[name] = reference.binding.name
        if reference.kind:
            bean.declared[name] = reference.kind
        if name in used:
            user, kind = used[name]
            if reference.java_type and kind in _RESOURCES and kind != reference.kind:
                yield (
                    f"{reference.declared_in} declares {name} as a {reference.java_type}, "
                    f"but {user} is a {kind}. Correct the type or the name."
                )
        elif reference.declared_in is None and reference.binding:
            hint = _hint(name, [*used, *described.references], "Correct it, or declare it in ejb-jar.xml.")
            yield f"{reference.binding.file} binds {name}, which {bean.name} does not have. {hint}"
        else:  # declared for look-ups alone, unless the code has misspelt it and would get a queue of its own
            for near in difflib.get_close_matches(name, undeclared, 1, cutoff=0.85):
                yield (
                    f"{reference.declared_in} declares {name}, but {used[near][0]} asks for {near}. "
                    "Correct one of them, or declare both."
                )


def _hint(name: str, known: Iterable[str], otherwise: str) -> str:
    near = difflib.get_close_matches(name, [it for it in known if it != name], 1)
    return f"Did you mean {near[0]}?" if near else otherwise


def _methods(described: DescribedBean, bean: BeanDefinition) -> Iterator[str]:
    for setting, rules in described.rules.items():
        matched = {"*"}
        for method in bean.methods.values():
            fitting = [rule for rule in rules if _fits(rule, method)]
            if not fitting:
                continue
            matched |= {rule.name for rule in fitting}
            best = max(fitting, key=_precision)
            if any(_precision(rule) == _precision(best) and rule.value != best.value for rule in fitting):
                yield f"{best.file} gives {method} more than one {setting}. Keep one."
            # Java allows <lock>Write</lock> on a stateful bean, where it says nothing new.
            if not (setting == "lock" and bean.kind == "stateful" and best.value == "WRITE"):
                setattr(method, setting, best.value)
        for rule in rules:
            if rule.name not in matched:
                matched.add(rule.name)
                hint = _hint(rule.name, bean.methods, "Correct the name or the number of parameters.")
                yield f"{rule.file} names the method {rule}, which {bean.name} does not have. {hint}"


def _precision(rule: MethodRule[object]) -> int:
    """A name with parameters beats a name alone, which beats *."""
    return 0 if rule.name == "*" else 1 if rule.parameters is None else 2


def _fits(rule: MethodRule[object], method: Method) -> bool:
    if rule.name != "*" and plain(rule.name) != plain(method.name):
        return False
    try:
        if rule.parameters is not None:
            method.signature.bind("self", *rule.parameters)
    except TypeError:
        return False
    return True


def _pool_and_destination(described: DescribedBean, bean: BeanDefinition) -> Iterator[str]:
    bean.steady_pool_size = described.steady_pool_size or bean.steady_pool_size
    bean.max_pool_size = described.max_pool_size or bean.max_pool_size
    if bean.kind != "message-driven":
        return
    options = bean.options
    options["listeners"] = described.max_pool_size or options["listeners"]
    if described.connection_factory:
        options["factory"] = described.connection_factory.name
    if destination := described.jndi_name or described.destination:
        options["destination"] = destination.name
    elif described.destination_link or not options["destination"]:
        link = f" ({described.destination_link})" if described.destination_link else ""
        yield (
            f"{described.file}: the destination of {described.name}{link} is unbound. "
            "Give the bean a <jndi-name> in sun-ejb-jar.xml or glassfish-ejb-jar.xml."
        )
