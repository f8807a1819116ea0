"""What an operation on Python's objects reads and writes, and when two of them conflict.

A touch is `(owner, key, kind)`. The owner of an attribute or a global is the dictionary that holds
it, so `x.a`, `getattr(x, "a")` and `vars(x)["a"]` are one cell. Each attribute, dictionary key and
list index is a cell of its own. Where we cannot tell what C code does, we assume that it writes.
"""

import array
import collections
import datetime
import decimal
import enum
import functools
import gc
import itertools
import operator
import re
import threading
import types
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

from sim.races.tasks import here

# Kinds of touch. Those from SET on are writes.
GET = 0  # read one key
LEN = 1  # read the size
SCAN = 2  # read everything
SET = 3  # replace the value at a key
ASSIGN = 4  # set or delete an attribute, whose place among the others does not matter
RESIZE = 5  # add or remove a key
CHANGE = 6  # write anything

Touch = tuple[Any, Any, int]
Touches = tuple[Touch, ...]

# Each kind uses a few cells of its owner. Two uses of a cell conflict unless both READ or both are
# PARTs, that is, writes to separate parts of it.
READ, PART, WRITE = 0, 1, 2
_KEY, _SIZE, _ALL, _ANY = (object() for _ in range(4))
_USES = {
    GET: ((_KEY, READ), (_ANY, READ)),
    LEN: ((_SIZE, READ), (_ANY, READ)),
    SCAN: ((_ALL, READ), (_ANY, READ)),
    SET: ((_KEY, WRITE), (_ALL, PART), (_ANY, READ)),
    ASSIGN: ((_KEY, WRITE), (_ALL, PART), (_SIZE, PART), (_ANY, READ)),
    RESIZE: ((_KEY, WRITE), (_ALL, PART), (_SIZE, WRITE), (_ANY, READ)),
    CHANGE: ((_ANY, WRITE),),
}

# Methods written in C, bound to their object.
BOUND = (types.BuiltinMethodType, *types.BuiltinMethodType.__subclasses__(), types.MethodWrapperType)
UNBOUND = (types.MethodDescriptorType, types.WrapperDescriptorType)
_CALLBACKS = {
    *UNBOUND,
    types.BuiltinFunctionType,
    operator.attrgetter,
    operator.methodcaller,
    functools.partial,
}
NOTHING: Any = object()
FILES = object()  # the one owner that stands for every file and database

PLAIN: frozenset[type] = frozenset({int, float, bool, str, bytes, complex, type(None)})
# Nothing that happens to these through an operator or a method can change them.
CONSTANT: frozenset[type] = PLAIN | {
    *(range, slice, object, type, types.FunctionType, types.MethodType, types.ModuleType, types.CodeType),
    *(types.EllipsisType, types.NotImplementedType, types.GenericAlias, types.UnionType, weakref.ref),
    *(types.TracebackType, types.FrameType, types.MethodDescriptorType, types.WrapperDescriptorType),
    *(datetime.date, datetime.time, datetime.datetime, datetime.timedelta, decimal.Decimal),
    *(re.Pattern, re.Match, property),
}
# Instances of these have no attributes but their methods.
SEALED = PLAIN | {dict, list, set, tuple, frozenset, collections.deque}
CONTAINERS = (dict, list, set, collections.deque, bytearray, array.array)
_ORDERED: collections.OrderedDict[int, int] = collections.OrderedDict()
VIEWS: set[type] = {
    type(view) for d in (dict[int, int](), _ORDERED) for view in (d.keys(), d.values(), d.items())
}
VIEWS.add(types.MappingProxyType)
_LOOKING = (
    filter,
    itertools.chain,
    itertools.compress,
    itertools.accumulate,
    itertools.groupby,
)  # into items
_IMMUTABLE_TYPE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE
_WRITTEN_IN_C = _IMMUTABLE_TYPE | 1 << 7  # or Py_TPFLAGS_DISALLOW_INSTANTIATION


def cells(touches: Touches) -> list[tuple[tuple[int, Any], int]]:
    return [
        ((id(owner), key if cell is _KEY else cell), use)
        for owner, key, kind in touches
        for cell, use in _USES[kind]
    ]


def clash(first: int, second: int) -> bool:
    return first != second or first == WRITE


def conflict(first: Touches, second: Touches) -> bool:
    if not any(a[0] is b[0] and (a[2] >= SET or b[2] >= SET) for a in first for b in second):
        return False
    theirs = cells(second)
    return any(a == b and clash(use, other) for a, use in cells(first) for b, other in theirs)


def same_value(old: Any, new: Any) -> bool:
    return old is new or (type(old) is type(new) and type(old) in PLAIN and old == new)


def writes(touches: Touches) -> bool:
    return any(touch[2] >= SET for touch in touches)


def namespace(subject: Any) -> Any:
    """What holds the attributes of `subject`: its dictionary if it has one, else itself."""
    kind = type(subject)
    if issubclass(kind, threading.local):
        if here.task:
            here.task.scheduler.reuses = False  # its threads would bring their values into the next run
            here.task.identify()
        return threading.local.__getattribute__(subject, "__dict__")
    if kind.__dictoffset__ and not issubclass(kind, type):
        try:
            return object.__getattribute__(subject, "__dict__")
        except (AttributeError, TypeError):
            pass
    return subject


def read_attribute(subject: Any, name: str) -> Touches:
    kind = type(subject)
    if kind is super:
        subject = subject.__self__
        kind = type(subject)
    owner = namespace(subject)
    if owner is not subject and name in owner:
        return ((owner, name, GET),)
    classes = subject.__mro__ if issubclass(kind, type) else kind.__mro__
    return ((owner, name, GET), *[(c, name, GET) for c in classes if not c.__flags__ & _IMMUTABLE_TYPE])


def write_attribute(subject: Any, name: str) -> Touches:
    if name in ("__class__", "__bases__", "__dict__") and here.task:
        here.task.scheduler.blind(f"assigns to {name}, which the explorer does not follow")
    if issubclass(type(subject), type):  # `vars(cls)` shows a dictionary that is not otherwise reached
        return ((subject, name, ASSIGN), (gc.get_referents(vars(subject))[0], name, ASSIGN))
    owner = namespace(subject)
    return ((owner, name, CHANGE if owner is subject and not _is_python(type(subject)) else ASSIGN),)


def read_variable(owner: Any, name: str) -> Touches:
    return ((owner, name, GET),)


def write_variable(owner: Any, name: str) -> Touches:
    return ((owner, name, ASSIGN),)


def _cell_key(key: Any) -> Any:
    """`key` in a form that hashes without running the program's code, or _ANY if there is none."""
    kind: Any = type(key)
    if kind in PLAIN:
        return key
    if kind is tuple:
        parts = tuple(map(_cell_key, key))
        return _ANY if _ANY in parts else parts
    return (_KEY, id(key)) if kind.__eq__ is object.__eq__ else _ANY


def item(subject: Any, key: Any, kind: int) -> Touches:
    """`subject[key]` is read (GET), assigned (SET) or deleted (RESIZE)."""
    if issubclass(type(subject), dict):
        cell = _cell_key(key)
        if cell is not _ANY:
            return ((subject, cell, RESIZE if kind == SET and not dict.__contains__(subject, key) else kind),)
    elif type(key) is int and kind != RESIZE and issubclass(type(subject), list):
        if key >= 0:
            return ((subject, key, kind),)
        return ((subject, key + list.__len__(subject), kind), (subject, None, LEN))
    return reach((subject,), SCAN if kind == GET else CHANGE)


def read_item(subject: Any, key: Any) -> Touches:
    if issubclass(type(subject), collections.defaultdict):
        return read_or_insert(subject, key)
    return item(subject, key, GET)


def read_or_insert(subject: Any, key: Any) -> Touches:
    present = _cell_key(key) is not _ANY and dict.__contains__(subject, key)
    return item(subject, key, GET if present else RESIZE)


def write_item(subject: Any, key: Any) -> Touches:
    return item(subject, key, SET)


def delete_item(subject: Any, key: Any) -> Touches:
    return item(subject, key, RESIZE)


def membership(subject: Any, key: Any) -> Touches:
    if issubclass(type(subject), dict):
        return item(subject, key, GET)
    return reach((subject, key), SCAN, deep=True)


def size(subject: Any, _: object = None) -> Touches:
    return tuple((owner, None, LEN if kind == SCAN else kind) for owner, _, kind in reach((subject,), SCAN))


def scan(values: Iterable[Any], deep: bool) -> Touches:
    return reach(values, SCAN, deep=deep)


def _is_python(kind: type) -> bool:
    """Whether all the state of its instances is in their attributes."""
    for base in kind.__mro__:
        if base.__flags__ & _WRITTEN_IN_C or type(vars(base).get("__new__")) is types.BuiltinFunctionType:
            return base in (object, threading.local) or issubclass(base, BaseException)
    return True


def _effect(function: Any) -> int | None:
    """What a callback written in C does beyond looking into containers, as in `key=attrgetter("age")`.

    SCAN if it reads attributes, and CHANGE if it may write to what it is given.
    """
    kind = type(function)
    if kind is operator.attrgetter:
        return SCAN
    if kind is functools.partial and type(function.func) in (types.FunctionType, types.MethodType):
        return None
    if kind in (operator.methodcaller, functools.partial):
        return CHANGE
    if kind in UNBOUND:
        return None if function.__objclass__ in CONSTANT else CHANGE
    if kind is not types.BuiltinFunctionType or type(function.__self__) is not types.ModuleType:
        return None
    if function.__name__.startswith(("set", "del", "iadd", "ior", "iconcat")):
        return CHANGE
    if function in (vars, getattr, hasattr):
        return SCAN
    return None if function.__module__ in ("builtins", "math", "_operator") else CHANGE


def reach(
    values: Iterable[Any], kind: int, deep: bool = False, objects: bool = False, least: int = GET
) -> Touches:
    """The touches of C code that is handed `values`, and reads (SCAN) or may write (CHANGE) them.

    It follows views and iterators to what they show. If `deep`, it enters the items of containers.
    Instances of Python classes are left to their own methods, unless `objects` says otherwise.
    No touch is weaker than `least`.
    """
    found: list[Touch] = []
    seen: set[int] = set()
    todo = [(value, kind) for value in values]
    for value, how in todo:
        cls, how = type(value), max(how, least)
        if cls in _CALLBACKS and (effect := _effect(value) or GET) > least:
            return reach(values, kind, deep=True, objects=True, least=effect)
        if cls in CONSTANT or id(value) in seen:
            continue
        seen.add(id(value))
        inner: Iterable[Any] = ()
        if issubclass(cls, CONTAINERS):
            found.append((value, None, how))
            inner = gc.get_referents(value) if deep else ()
        elif issubclass(cls, tuple | frozenset):
            inner = gc.get_referents(value) if deep else ()
        elif cls in VIEWS:
            inner, how = gc.get_referents(value), SCAN
        elif cls in BOUND:
            inner, how = (value.__self__,), CHANGE  # it may be called, as by `map(items.append, ...)`
        elif issubclass(cls, (*PLAIN, type, enum.Enum, types.ModuleType)):
            continue
        elif _is_python(cls) or cls is types.SimpleNamespace:
            if objects or cls is types.SimpleNamespace or hasattr(cls, "__dataclass_fields__"):
                found.append((namespace(value), None, how))
                inner = gc.get_referents(value) if deep and (how == SCAN or least) else ()
            elif deep and issubclass(cls, BaseException):
                inner = value.args
        elif hasattr(cls, "__next__"):
            found.append(
                (FILES if hasattr(cls, "close") and not hasattr(cls, "send") else value, None, CHANGE)
            )
            inner, how = [*_sources(value)], SCAN
            deep = deep or cls in _LOOKING or any(type(part) in (*BOUND, type) for part in inner)
        else:
            found.append((_buffer(value), None, how))
            inner = gc.get_referents(value) if objects else ()  # as a csv.writer holds its file
        todo += [(part, how) for part in inner if type(part) not in PLAIN]
    return tuple(found)


def _sources(iterator: Any) -> Iterator[Any]:
    """What an iterator written in C draws from. A generator reports its own accesses."""
    if type(iterator) is not types.GeneratorType:
        for part in gc.get_referents(iterator):
            yield from part if type(part) is tuple else (part,)


def _buffer(value: Any) -> Any:
    """The object whose memory `value` shows, if it is a memoryview or a NumPy view."""
    while True:
        name = "obj" if type(value) is memoryview else "base"
        if type(getattr(type(value), name, None)) is not types.GetSetDescriptorType:
            return value
        if (parent := getattr(value, name)) is None:
            return value
        value = parent
