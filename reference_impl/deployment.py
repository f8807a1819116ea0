"""From a list of classes to checked definitions, and from a schema to tables."""

import os
import re
import sqlite3
import weakref
from collections.abc import Iterable, Iterator

from reference_impl.beans import Bean
from reference_impl.checks import check
from reference_impl.definitions import BeanDefinition, define
from reference_impl.errors import DeploymentError, log
from reference_impl.messaging import Messaging, MessagingError
from reference_impl.store import Session, Store

Paths = Iterable[str | os.PathLike[str]]

_listeners: weakref.WeakValueDictionary[tuple[object, ...], Bean] = weakref.WeakValueDictionary()
_BRACKET = re.compile(r"\s*(begin|commit|end)(\s+\w+){0,2}\s*;", re.IGNORECASE)


def definitions_of(classes: Iterable[type], descriptors: Paths) -> list[BeanDefinition]:
    definitions: dict[str, BeanDefinition] = {}
    for definition in map(define, classes):
        if definition.name in definitions:
            raise DeploymentError(
                f"Two beans are named {definition.name}. Pass each class once, "
                f"or rename one with @{definition.kind.replace('-', '_')}(name=...)."
            )
        definitions[definition.name] = definition
    if descriptors:
        from reference_impl.descriptors import apply_descriptors, read_descriptors

        apply_descriptors(read_descriptors(descriptors), definitions.values())
    for definition in definitions.values():
        check(definition)
    return list(definitions.values())


def listen(bean: Bean, messaging: Messaging) -> None:
    definition = bean.definition
    options = dict(definition.options)
    destination = definition.global_name(options.pop("destination"))
    _replace_outdated(bean)
    try:
        messaging.listen(destination, bean.deliver, definition.name, **options)
    except (MessagingError, DeploymentError) as error:
        raise DeploymentError(f"{definition.name} cannot listen. {error}") from None


def _replace_outdated(bean: Bean) -> None:
    """In a notebook, the container from a cell's last run may still listen, with the class as it was then."""
    cls, store = bean.definition.cls, bean.container.store
    if store.temporary or "<locals>" in cls.__qualname__:
        return
    key = store.path, cls.__module__, cls.__qualname__, bean.definition.name
    earlier, _listeners[key] = _listeners.get(key), bean
    if earlier and earlier.definition.cls is not cls and not earlier.container.closed:
        log.warning(
            "An open container on %s has an earlier version of %s, and now stops taking messages. "
            "Close a container before you make the next.",
            store.path.name,
            cls.__name__,
        )
        earlier.container.messaging.close(drain=False)


def create_tables(store: Store, schema: str) -> None:
    """Run all of the schema's statements, or none."""
    if not isinstance(schema, str):
        raise DeploymentError(
            f"schema is {schema!r}. Give the SQL itself, as one string with ; between statements."
        )
    with Session(store) as session:
        for statement in _statements(schema):
            if _BRACKET.fullmatch(statement):  # as around an exported schema: it is one transaction anyway
                continue
            try:
                session.execute(statement)
            except sqlite3.Error as error:
                raise DeploymentError(
                    f"The schema's statement {statement.strip()!r} failed: {error}. The schema runs at every "
                    "start, so write `create table if not exists` for a store that is kept."
                ) from None


def _statements(script: str) -> Iterator[str]:
    statement = ""
    for piece in script.split(";"):  # not every semicolon ends a statement: triggers and strings hold some
        statement += piece + ";"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
    if statement:
        yield statement[:-1]
