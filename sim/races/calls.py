"""What a call in rewritten code does: which function really runs, and what C code is taken to touch."""

import _thread
import collections
import contextvars
import datetime
import functools
import heapq
import io
import itertools
import operator
import os
import pickle
import queue
import re
import sys
import threading
import traceback
import types
import typing
import weakref
from collections.abc import Callable
from typing import Any

from sim.races import chance, databases, memory, primitives, threads
from sim.races.instrumentation import perform
from sim.races.memory import BOUND, CHANGE, CONSTANT, FILES, RESIZE, SCAN, UNBOUND, Touches, reach
from sim.races.patches import REPLACED
from sim.races.sites import FILE_MODULES, FOREIGN_MODULES, ORIGINS, Origin, Site, origin_of
from sim.races.tasks import here

Footprint = Callable[[Any, tuple[Any, ...]], Touches]  # of the receiver, if any, and the arguments

_METHODS = (types.MethodType, *BOUND)
_ALIASES = (types.GenericAlias, type(typing.Iterable[int]))  # as in `Queue[int]()`
_READY = (Origin.OWN, Origin.SEEN_USER, Origin.SEEN_LIBRARY)
_MODELS: dict[type, dict[str, Callable[..., Any]]] = {
    _thread.LockType: primitives.LOCK_METHODS,
    _thread.RLock: primitives.LOCK_METHODS,
    queue.SimpleQueue: threads.SIMPLE_QUEUE_METHODS,
}


def _nothing(*_: object) -> Touches:
    return ()


def _shallow(_: Any, arguments: tuple[Any, ...]) -> Touches:
    return reach(arguments, SCAN)


def _deep(receiver: Any, arguments: tuple[Any, ...]) -> Touches:
    return reach((receiver, *arguments), SCAN, deep=True)


def _whole(receiver: Any, arguments: tuple[Any, ...]) -> Touches:
    return reach((receiver, *arguments), SCAN, deep=True, objects=True)


def _unknown(receiver: Any, arguments: tuple[Any, ...]) -> Touches:
    return reach((receiver, *arguments), CHANGE, deep=True, objects=True)


def _first_changed(_: Any, arguments: tuple[Any, ...]) -> Touches:
    return reach(arguments[:1], CHANGE) + _deep(None, arguments)


def _configures(receiver: Any, arguments: tuple[Any, ...]) -> Touches:
    return reach((receiver, *getattr(receiver, "__dict__", {}).values()), CHANGE, objects=True)


def _files(receiver: Any, arguments: tuple[Any, ...]) -> Touches:
    return ((FILES, None, CHANGE), *reach(arguments, CHANGE))


def _on_attribute(footprint: Callable[[Any, str], Touches]) -> Footprint:
    return lambda _, arguments: footprint(*arguments[:2]) if len(arguments) > 1 else ()


def _on_key(footprint: Callable[[Any, Any], Touches]) -> Footprint:
    return lambda receiver, arguments: footprint(receiver, arguments[0]) if arguments else ()


# Functions by id. None: it looks at no shared state, or must be called from the caller's own frame.
_FUNCTIONS: dict[int, Footprint | None] = {
    id(function): footprint
    for footprint, functions in {
        None: (
            *(super, locals, globals, vars, eval, exec, sys._getframe, sys.exc_info, sys.exception),
            *(isinstance, issubclass, callable, id, type, object, range, slice, property, staticmethod),
            *(classmethod, functools.partial, weakref.ref, threading.get_ident, threading.local),
            *(types.SimpleNamespace, types.MethodType, contextvars.copy_context, sys.getsizeof),
            *(_thread.allocate_lock, _thread.RLock, queue.SimpleQueue, object.__new__, operator.is_),
        ),
        lambda _, arguments: memory.size(arguments[0]) if arguments else (): (len, bool, operator.not_),
        _shallow: (
            *(list, tuple, set, frozenset, iter, next, enumerate, zip, reversed, int, float, abs, round),
            *(bytes, bytearray, collections.deque, itertools.chain, itertools.islice, itertools.count),
        ),
        _deep: (
            *(dict, collections.defaultdict, collections.OrderedDict, str, repr, ascii, format, hash),
            *(sorted, min, max, sum, any, all, map, filter, divmod, print),
        ),
        _whole: (pickle.dumps, dir),
        _first_changed: (heapq.heappush, heapq.heappop, heapq.heapify, heapq.heapreplace),
        _on_attribute(memory.read_attribute): (getattr, hasattr),
        _on_attribute(memory.write_attribute): (setattr, delattr),
        _files: (open,),
    }.items()
    for function in functions
}
_UNCONTROLLED = {
    id(function): name
    for name, function in {
        "_thread.start_new_thread": _thread.start_new_thread,
        "_thread.start_joinable_thread": getattr(_thread, "start_joinable_thread", None),
        "os.fork": getattr(os, "fork", None),
        "os.system": os.system,
        "sys.settrace": sys.settrace,
        "weakref.proxy": weakref.proxy,
        "input": input,
        "breakpoint": breakpoint,
    }.items()
    if function
}

_ANY_OBJECT: dict[str, Footprint] = {
    "__getattribute__": _on_key(memory.read_attribute),
    "__setattr__": _on_key(memory.write_attribute),
    "__delattr__": _on_key(memory.write_attribute),
}
_ANY_CONTAINER: dict[str, Footprint] = {
    "__getitem__": _on_key(memory.read_item),
    "__setitem__": _on_key(memory.write_item),
    "__delitem__": _on_key(memory.delete_item),
    "__contains__": _on_key(memory.membership),
    "__len__": memory.size,
    "copy": lambda receiver, _: reach((receiver,), SCAN),
    **dict.fromkeys(("keys", "values", "items"), _nothing),
    **dict.fromkeys(("index", "count", "__iter__", "__eq__", "__repr__", "isdisjoint", "issubset"), _deep),
    **dict.fromkeys(("issuperset", "union", "intersection", "difference", "symmetric_difference"), _deep),
    **dict.fromkeys(
        ("append", "appendleft", "add", "discard", "insert", "pop", "popleft", "popitem", "clear"),
        lambda receiver, _: ((receiver, None, CHANGE),),
    ),
}
_DICTIONARY = _ANY_CONTAINER | {
    "get": _on_key(memory.membership),
    "setdefault": _on_key(memory.read_or_insert),
    "pop": _on_key(memory.delete_item),
}
_LIST = _ANY_CONTAINER | {"append": lambda receiver, _: ((receiver, list.__len__(receiver), RESIZE),)}


def _changes_receiver(receiver: Any, arguments: tuple[Any, ...]) -> Touches:
    return ((receiver, None, CHANGE), *_deep(receiver, arguments))


def _method(receiver: Any, name: str) -> Footprint | None:
    kind = type(receiver)
    if name in _ANY_OBJECT:
        return _ANY_OBJECT[name]
    if issubclass(kind, memory.CONTAINERS):
        table = _DICTIONARY if issubclass(kind, dict) else _LIST if issubclass(kind, list) else _ANY_CONTAINER
        return table.get(name, _changes_receiver)
    if kind is str and name.startswith("format") and re.search(r"\{[^{}:]*\.", receiver):  # "{0.balance}"
        return _whole
    if kind in CONSTANT or kind in memory.VIEWS or issubclass(kind, (*memory.PLAIN, tuple, frozenset, type)):
        return _deep
    if kind in (contextvars.ContextVar, contextvars.Token) or _is_console(receiver):
        return None
    if name in ("__init__", "__init_subclass__") or issubclass(kind, BaseException):
        return lambda receiver, _: reach((receiver,), CHANGE, objects=True)
    return _files if kind.__module__ == "_io" and not issubclass(kind, io.StringIO | io.BytesIO) else _unknown


def call(site: Site, function: Any, wrapped: bool = False) -> Any:
    """What to call in place of `function`. For Python code that is `function` itself, rewritten.

    If it is `wrapped` in a partial, it gets more arguments than the site shows.
    """
    task: Any = here.task
    if task is None or not task.scheduler.searching:
        return function
    run = task.scheduler
    kind = type(function)
    plain = function.__func__ if kind is types.MethodType else function
    if run.journal is not None and kind in _METHODS and site.calls:
        run.name(function.__self__, site.label.rpartition(".")[0], site)
    if task.pooled and _asks_who_runs(function):
        task.identify()
    if type(plain) is types.FunctionType and ORIGINS.get(id(plain.__code__)) in _READY:
        if kind is types.MethodType and plain.__code__.co_filename == "<string>":  # a dataclass's, by name
            return _native(task, site, _unknown, function.__self__, function)
        return function
    if (
        kind in _METHODS
        and getattr(plain, "__name__", "") in ("write", "flush")
        and _is_console(function.__self__)
    ):
        return lambda text="": len(text)
    if id(function) in REPLACED:
        return REPLACED[id(function)]
    if site.user and function is id and not site.harmless:
        return functools.partial(chance.address, site)
    if function is traceback.print_exc:
        return functools.partial(_print_exc, task)
    if id(function) in _UNCONTROLLED and not run.over:
        run.refuse(task, f"calls {_UNCONTROLLED[id(function)]}")
    if site.user and (draw := chance.watched(task, site, function)):
        shuffles = getattr(function, "__name__", "") == "shuffle"
        return _native(task, site, _first_changed if shuffles else _shallow, None, draw)
    if type(plain) is types.FunctionType:
        return _python(task, site, function, plain)
    if kind is types.MethodType:  # as a method under `functools.cache` is
        return functools.partial(call(site, plain, True), function.__self__)
    if kind is functools.partial:
        return lambda *a, **k: call(site, function.func, True)(*function.args, *a, **(function.keywords | k))
    if kind in _ALIASES:
        return call(site, function.__origin__)
    if kind in UNBOUND:
        return lambda receiver, *a, **k: call(site, function.__get__(receiver))(*a, **k)
    if id(function) in _FUNCTIONS:
        footprint = _FUNCTIONS[id(function)]
        if function is print:
            function = _print
        return _native(task, site, None if site.private and not wrapped else footprint, None, function)
    if kind in BOUND and not issubclass(type(function.__self__), types.ModuleType | types.NoneType):
        return _bound(task, site, function)
    return _other(task, site, function)


def _asks_who_runs(function: Any) -> bool:
    if type(function) in BOUND and type(function.__self__) is contextvars.ContextVar:
        return True
    return id(function) in map(id, (threading.get_ident, threading.get_native_id, threading.current_thread))


def _python(task: Any, site: Site, function: Any, plain: types.FunctionType) -> Any:
    run = task.scheduler
    origin = ORIGINS.get(id(plain.__code__)) or task.outside(origin_of, plain.__code__, plain.__globals__)
    if origin is Origin.OPAQUE:
        package = plain.__globals__["__name__"].partition(".")[0]
        if package == "typing":
            return function
        footprint = _files if package in FILE_MODULES else _unknown if package == "random" else _deep
        if package == "logging" and plain.__name__.startswith(("add", "remove", "set")):
            footprint = _configures
        return _native(task, site, footprint, getattr(function, "__self__", None), function)
    if origin is Origin.USER or (origin is Origin.LIBRARY and (run.observing or run.instrumentation.eager)):
        task.outside(run.instrumentation.reveal, plain)
    return function


def _bound(task: Any, site: Site, method: Any) -> Any:
    receiver, name = method.__self__, method.__name__
    if type(receiver) in _MODELS:
        model = _MODELS[type(receiver)].get(name)
        return functools.partial(model, task, receiver) if model else method
    if type(receiver) is contextvars.Context and name == "run":
        return lambda function, *a, **k: method(call(site, function), *a, **k)
    if isinstance(receiver, databases.TYPES):
        return databases.patiently(
            task, receiver, _native(task, site, databases.footprint(name), receiver, method)
        )
    _check_module(task, type(receiver).__module__)
    return _native(task, site, _method(receiver, name), receiver, method)


def _other(task: Any, site: Site, function: Any) -> Any:
    """A class, an object with `__call__`, or a function in C that the tables do not know."""
    is_class = issubclass(type(function), type)
    names = ("__new__", "__init__") if is_class else ("__call__",)
    parts = [getattr(function if is_class else type(function), name, None) for name in names]
    written = [part for part in parts if type(part) is types.FunctionType]
    for part in written:
        call(site, part)
    if written or (is_class and (issubclass(function, BaseException) or function.__new__ is object.__new__)):
        return function
    if function is databases.REAL_CONNECT:
        return _native(task, site, _files, None, databases.connector(task))
    module = getattr(function, "__module__", None)
    _check_module(task, module)
    if module in (os.name, "_io", "io", "_sqlite3"):
        return _native(task, site, _files, None, function)
    if module == "_json":  # `default=vars` makes it read objects
        return _native(task, site, _whole, None, function)
    reads = module in ("math", "builtins", "_hashlib", "zlib", "_struct", "datetime", "time")
    reads = reads or (is_class and issubclass(function, (*memory.CONTAINERS, *CONSTANT - {object}, tuple)))
    return _native(task, site, _deep if reads else _unknown, None if is_class else function, function)


def _check_module(task: Any, module: object) -> None:
    if module in FOREIGN_MODULES and not task.scheduler.over:
        task.scheduler.refuse(task, f"uses {str(module).lstrip('_')}")


def _native(task: Any, site: Site, footprint: Footprint | None, receiver: Any, function: Any) -> Any:
    if footprint is None or not (task.scheduler.observing or site.user):
        return function

    def native(*arguments: Any, **keywords: Any) -> Any:
        given = (*arguments, *keywords.values()) if keywords else arguments
        if site.user and keywords.get("key") is id:
            keywords["key"] = call(site, id)
        for argument in given:
            if type(argument) is chance.Unsteady and not (site.harmless or _passes_on(function)):
                argument.decides()
            elif (
                type(argument) in BOUND
                and (id(argument) in REPLACED or type(argument.__self__) in _MODELS)
                and (footprint is _unknown or function in (map, filter, iter))
            ):
                task.scheduler.refuse(task, f"hands {argument.__qualname__} to C code")
        if not task.scheduler.observing or here.task is not task:
            return function(*arguments, **keywords)
        return perform(task, site, footprint, receiver, given, function, *arguments, **keywords)

    return native


def _passes_on(function: Any) -> bool:
    """Whether it only shows or stores a value, and decides nothing on it."""
    return function in _SHOWING or (type(function) in BOUND and function.__name__ == "append")


def _is_console(stream: object) -> bool:
    """A search makes thousands of runs, so what they write there is dropped."""
    task: Any = here.task
    return any(stream is console for console in task.scheduler.consoles)


def _print(*values: Any, file: Any = None, **options: Any) -> None:
    text = io.StringIO()
    print(*values, file=text, **options)
    file = sys.stdout if file is None else file  # the program may have redirected it
    if here.task and not _is_console(file):
        call(_PRINTING, file.write)(text.getvalue())


def _print_exc(task: Any, limit: int | None = None, file: Any = None, chain: bool = True) -> None:
    _print(task.outside(traceback.format_exc, limit, chain), file=file or sys.stderr, end="")


_PRINTING = Site(__file__, 0, False)
_SHOWING = (_print, round, str, repr, format, datetime.timedelta)


class _Managed:
    """A context manager written in C, whose two methods must go through `call`."""

    def __init__(self, site: Site, manager: Any) -> None:
        self.site, self.manager = site, manager

    def __enter__(self) -> Any:
        return call(self.site, self.manager.__enter__)()

    def __exit__(self, *details: Any) -> Any:
        return call(self.site, self.manager.__exit__)(*details)


def manage(site: Site, manager: Any) -> Any:
    task: Any = here.task
    if task is None or not task.scheduler.searching:
        return manager
    if task.scheduler.journal is not None:
        task.scheduler.name(manager, site.label, site)
    kind = type(manager)
    if kind is primitives.Lock:
        return manager
    methods = getattr(kind, "__enter__", None), getattr(kind, "__exit__", None)
    if type(methods[0]) in UNBOUND or type(methods[1]) in UNBOUND:
        return _Managed(site, manager)
    for method in filter(None, methods):
        call(site, method)
    return manager
