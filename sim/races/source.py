"""From a function's code to its rewritten code, by way of its source."""

import __future__

import ast
import linecache
import sys
import warnings
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from types import CodeType
from typing import Any

from sim.races.rewrite import HOOKS, Rewriter
from sim.races.scopes import Function, analyse
from sim.races.sites import Origin, mark, origin_of

_rewritten: dict[int, CodeType] = {}  # by the id of the original, which `sites` keeps alive


class UnseenError(Exception):
    """The source of some code is not to be had. The message completes "The source of f ..."."""


def rewritten(code: CodeType, module: dict[str, Any]) -> CodeType:
    if id(code) not in _rewritten:
        with warnings.catch_warnings(action="ignore"):  # whatever the compiler has to say, it has said
            _rewritten[id(code)] = _rewrite(code, module)
    return _rewritten[id(code)]


def _rewrite(code: CodeType, module: dict[str, Any]) -> CodeType:
    from sim.races import hooks

    user = origin_of(code, module) is Origin.USER
    file = module.get("__file__", "") if code.co_filename.startswith("<frozen") else code.co_filename
    linecache.checkcache(file)
    lines = linecache.getlines(file, module)
    if not lines:
        raise UnseenError("cannot be found. Put it in a file or a notebook cell")
    text = "".join(lines)
    # pytest has compiled its asserts in its own way, and from the file as it is now.
    if user and "@pytest_ar" not in module and not _is_current(code, text):
        raise UnseenError("has changed since it was loaded. Import it or run its cell again")
    node = _find(code, lines)
    for field in ("decorator_list", "type_params"):
        setattr(node, field, [])
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kw_defaults)

    path = code.co_qualname.split(".")
    classes = [name for name, after in pairwise(path) if "<" not in name and after != "<locals>"]
    rewriter = Rewriter(
        analyse(node, code.co_freevars), file, user, classes[-1] if classes else "", _rebound(text)
    )
    tree = _nest(rewriter.enter(node), path, code.co_freevars, rewriter)
    compiled = compile(tree, code.co_filename, "exec", _flags(code), dont_inherit=True, optimize=0)
    for name in [name for name in path if name != "<locals>"]:
        compiled = [inner for inner in _children(compiled) if inner.co_name == name][-1]
    if compiled.co_freevars != code.co_freevars:
        raise UnseenError("does not match its code")
    return _bind(compiled, {HOOKS: hooks} | rewriter.sites, Origin.SEEN_USER if user else Origin.SEEN_LIBRARY)


def _flags(code: CodeType) -> int:
    return code.co_flags & __future__.annotations.compiler_flag


def _children(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _descendants(code: CodeType) -> Iterator[CodeType]:
    for child in _children(code):
        yield child
        yield from _descendants(child)


def _is_current(code: CodeType, text: str) -> bool:
    """Whether `text` compiles to `code`: as a whole, as a file does, or bit by bit, as a cell does."""
    try:
        return any(code in _compiled(text, _flags(code), whole) for whole in (True, False))
    except SyntaxError:
        return False


@lru_cache(maxsize=32)
def _compiled(text: str, flags: int, whole: bool) -> list[CodeType]:
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    parts: list[Any] = (
        [text] if whole else [ast.Module([statement], []) for statement in ast.parse(text).body]
    )
    return [
        code for part in parts for code in _descendants(compile(part, "", "exec", flags, dont_inherit=True))
    ]


@lru_cache(maxsize=32)
def _rebound(text: str) -> set[str]:
    """The names in a module's `global` statements."""
    lines = (line.strip() for line in text.splitlines())
    return {name for line in lines if line.startswith("global ") for name in line.replace(",", " ").split()}


def _find(code: CodeType, lines: list[str]) -> Function:
    """A fresh syntax tree of the function. Parsing its own lines alone is tried first, for speed."""
    first = code.co_firstlineno
    candidates: list[Function] = []
    for text in (_block(code, lines), "".join(lines)):
        try:
            tree = ast.parse(text)
        except SyntaxError:
            continue
        if code.co_name != "<lambda>" and text.startswith("\n") and (node := _leading(tree)):
            candidates = [node]
        else:
            candidates = [node for node in ast.walk(tree) if isinstance(node, Function)]
        candidates = [
            node
            for node in candidates
            if getattr(node, "name", "<lambda>") == code.co_name
            and min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))) == first
        ]
        if len(candidates) > 1:  # lambdas on one line: the innermost whose body holds every instruction
            candidates = [node for node in candidates if _holds(node.body, code)][-1:]
        if candidates:
            return candidates[0]
    raise UnseenError("cannot be found. Put it in a function, in a file or a notebook cell")


def _block(code: CodeType, lines: list[str]) -> str:
    """The lines of a `def`, at their own line numbers. If they are not all of it, they do not parse."""
    first = code.co_firstlineno
    if code.co_name == "<lambda>" or not 1 < first <= len(lines):
        return ""
    indent = len(lines[first - 1]) - len(lines[first - 1].lstrip())
    last = max((line for _, _, line in code.co_lines() if line), default=first)
    while last < len(lines) and (lines[last][: indent + 1].isspace() or lines[last].lstrip()[:1] in "#)]}"):
        last += 1
    return "\n" * (first - 2) + ("if 1:\n" if indent else "\n") + "".join(lines[first - 1 : last])


def _leading(tree: ast.Module) -> Function | None:
    node = tree.body[0].body[0] if tree.body and isinstance(tree.body[0], ast.If) else None
    return node if isinstance(node, Function) else None


def _holds(body: Any, code: CodeType) -> bool:
    spans = [((a, c), (b, d)) for a, b, c, d in code.co_positions() if a and b and d and c is not None]
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    return any(start <= first and last <= end for first, last in spans) and (
        not isinstance(body, ast.Lambda) or bool(_children(code))
    )


def _nest(node: Function, path: list[str], free: tuple[str, ...], rewriter: Rewriter) -> ast.Module:
    """Put `node` inside empty functions and classes that give it its own name and closure."""
    inner = rewriter.make(ast.Expr, node, value=node) if isinstance(node, ast.Lambda) else node
    extra: dict[str, Any] = {"decorator_list": []} | (
        {"type_params": []} if sys.version_info >= (3, 12) else {}
    )
    parameters = [rewriter.make(ast.arg, node, arg=name) for name in free]
    for name, after in reversed(list(pairwise(path))):
        if name == "<locals>":
            continue
        if after == "<locals>" or name.startswith("<"):
            signature = ast.arguments(
                posonlyargs=[], args=parameters, kwonlyargs=[], kw_defaults=[], defaults=[]
            )
            inner = rewriter.make(ast.FunctionDef, node, name=name, args=signature, body=[inner], **extra)
            parameters = []
        else:
            inner = rewriter.make(ast.ClassDef, node, name=name, bases=[], keywords=[], body=[inner], **extra)
    return ast.Module([inner], [])


def _bind(code: CodeType, objects: dict[str, Any], origin: Origin) -> CodeType:
    """Swap the rewriter's placeholders for the hooks and the sites themselves."""
    constants = [
        _bind(value, objects, origin) if isinstance(value, CodeType)
        else objects.get(value, value) if isinstance(value, str)
        else value
        for value in code.co_consts
    ]  # fmt: skip
    code = code.replace(co_consts=tuple(constants))
    mark(code, origin)
    return code
