"""Which variable a name in a function means, and whether another thread could reach it."""

import ast
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_LEVELS = ("debug", "info", "warning", "error")


class Scope:
    def __init__(self, node: ast.AST | None, parent: "Scope | None") -> None:
        self.node, self.parent = node, parent
        self.parameters: set[str] = set()
        self.bindings: Counter[str] = Counter()
        self.globals: set[str] = set()
        self.nonlocals: set[str] = set()
        self.used: set[str] = set()
        self.captured: set[str] = set()  # by a function or generator, which may run in another thread
        self.yields = False

    @cached_property
    def only_shown(self) -> set[str]:
        """Its own variables whose values go nowhere but into `sleep`, `print` and the log."""
        names = {name for name in self.bindings if self.owner(name) is self}
        todo = [(self.node, False)]
        while todo:
            node, shown = todo.pop()
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and not shown:
                names.discard(node.id)
            if isinstance(node, ast.AugAssign):
                names.discard(getattr(node.target, "id", ""))
            if isinstance(node, ast.Call):
                todo += [(node.func, False), *[(a, shows(node)) for a in (*node.args, *node.keywords)]]
            elif node:
                shown &= isinstance(node, ast.BinOp | ast.JoinedStr | ast.FormattedValue)
                todo += [(child, shown) for child in ast.iter_child_nodes(node)]
        return names

    def owner(self, name: str) -> "Scope | None":
        """The scope whose variable `name` is; None for a global."""
        scope: Scope | None = self
        while scope is not None:
            if scope is self or not isinstance(scope.node, ast.ClassDef):
                if name in scope.globals:
                    return None
                if name not in scope.nonlocals and (name in scope.bindings or name in scope.parameters):
                    return scope
            scope = scope.parent
        return None

    def is_shared(self, name: str) -> bool:
        """Of its own variables: a parameter that is never assigned is a constant."""
        return name in self.captured and name in self.bindings

    def unshared(self) -> tuple[str, ...]:
        return tuple(name for name in self.bindings if self.owner(name) is self and not self.is_shared(name))


def shows(call: ast.Call) -> bool:
    """Whether the values of its arguments decide nothing."""
    name = getattr(call.func, "id", getattr(call.func, "attr", ""))
    owner = getattr(getattr(call.func, "value", None), "id", "").lower()
    return name in ("sleep", "print") or (owner in ("logging", "logger", "log") and name in _LEVELS)


def inside(node: ast.AST) -> Iterator[ast.AST]:
    """The parts of a function, class or comprehension that run in its own scope."""
    if isinstance(node, ast.Lambda):
        yield node.body
    elif isinstance(node, Comprehension):
        first, *rest = node.generators
        yield from (first.target, *first.ifs, *rest)
        yield from (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,)
    elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield from node.body


def _outside(node: Function | Comprehension | ast.ClassDef) -> list[ast.AST]:
    if isinstance(node, Comprehension):
        return [node.generators[0].iter]
    if isinstance(node, ast.ClassDef):
        return [*node.decorator_list, *node.bases, *node.keywords]
    decorators = getattr(node, "decorator_list", [])
    return [*decorators, *node.args.defaults, *filter(None, node.args.kw_defaults)]


def bound_name(node: ast.AST) -> str | None:
    """The variable that `node` binds without being an assignment."""
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    if isinstance(node, ast.MatchMapping):
        return node.rest
    if isinstance(node, ast.ExceptHandler | ast.MatchAs | ast.MatchStar | ast.ClassDef | Function):
        return getattr(node, "name", None)
    return None


def analyse(function: Function, free: tuple[str, ...]) -> dict[ast.AST, Scope]:
    """The scope of `function` and of all that is nested in it. `free` are its closure's variables."""
    closure = Scope(None, None)
    closure.bindings.update(name for name in free if name != "__class__")
    closure.parameters.update(free)
    scopes: dict[ast.AST, Scope] = {}

    def enter(node: ast.AST, parent: Scope) -> None:
        scope = scopes[node] = Scope(node, parent)
        if isinstance(node, Function):
            a = node.args
            every = (*a.posonlyargs, *a.args, *a.kwonlyargs, a.vararg, a.kwarg)
            scope.parameters.update(parameter.arg for parameter in every if parameter)
        for part in inside(node):
            visit(part, scope)

    def visit(node: ast.AST, scope: Scope) -> None:
        if isinstance(node, ast.Name):
            scope.used.add(node.id)
            if not isinstance(node.ctx, ast.Load):
                scope.bindings[node.id] += 1
            return
        if isinstance(node, ast.NamedExpr):
            home = scope
            while isinstance(home.node, Comprehension) and home.parent:
                home = home.parent
            home.bindings[node.target.id] += 1
            scope.used.add(node.target.id)
            visit(node.value, scope)
            return
        if name := bound_name(node):
            scope.bindings[name] += 1
            scope.used.add(name)
        if isinstance(node, ast.Global | ast.Nonlocal):
            (scope.globals if isinstance(node, ast.Global) else scope.nonlocals).update(node.names)
        scope.yields |= isinstance(node, ast.Yield | ast.YieldFrom | ast.Await)
        nested = isinstance(node, Function | Comprehension | ast.ClassDef)
        for child in _outside(node) if nested else ast.iter_child_nodes(node):  # type: ignore[arg-type]
            visit(child, scope)
        if nested:
            enter(node, scope)

    enter(function, closure)
    for scope in scopes.values():
        for name in scope.used:
            owner, between = scope.owner(name), scope
            while owner and between is not owner and between.parent:
                if isinstance(between.node, Function | ast.GeneratorExp):
                    owner.captured.add(name)
                between = between.parent
            if owner and name in scope.nonlocals:
                owner.bindings[name] += 1
    return scopes
