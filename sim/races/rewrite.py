"""Rewrites a function so that it calls `hooks` wherever it may touch shared memory.

    total = account.balance      total = hooks.attribute(site, account, "balance")
    cache[key] = value           hooks.Items(site, hooks.global_read(site, "cache") or cache)[key] = value

The order of evaluation stays the same, and no hook stands between a Python function and its caller.
"""

import ast
from typing import Any

from sim.races.scopes import Comprehension, Function, Scope, bound_name, shows
from sim.races.sites import Site

HOOKS = "\0hooks"  # constants that stand for objects until the code is compiled
_LOAD, _STORE = ast.Load(), ast.Store()
_NEVER_A_CONTAINER = (ast.Constant, ast.JoinedStr, ast.Lambda)


class Rewriter(ast.NodeTransformer):
    def __init__(
        self, scopes: dict[ast.AST, Scope], file: str, user: bool, owner: str, rebound: set[str]
    ) -> None:
        """`owner` is the enclosing class. Of a library's globals only the `rebound` are watched."""
        self.scopes, self.file, self.user, self.owner, self.rebound = scopes, file, user, owner, rebound
        self.scope: Any = None
        self.sites: dict[str, Site] = {}
        self.harmless = False

    def make(self, kind: type[Any], at: Any, **fields: Any) -> Any:
        ends = {"end_lineno": at.end_lineno, "end_col_offset": at.end_col_offset}
        return kind(**fields, lineno=at.lineno, col_offset=at.col_offset, **ends)

    def constant(self, value: Any, at: Any) -> Any:
        return self.make(ast.Constant, at, value=value)

    def method(self, subject: Any, name: str, at: Any, *arguments: Any) -> Any:
        function = self.make(ast.Attribute, at, value=subject, attr=name, ctx=_LOAD)
        return self.make(ast.Call, at, func=function, args=list(arguments), keywords=[])

    def hook(self, name: str, at: Any, *arguments: Any, about: Any = None, **details: Any) -> Any:
        """A call of `hooks.NAME(site, ...)`, where the site is named after `about` or else `at`."""
        token = f"\0site {len(self.sites)}"
        about = about or at
        span = (about.lineno, about.col_offset, about.end_lineno, about.end_col_offset)
        self.sites[token] = Site(self.file, at.lineno, self.user, span, self.harmless, **details)
        return self.method(self.constant(HOOKS, at), name, at, self.constant(token, at), *arguments)

    def mangled(self, name: str, at: Any) -> Any:
        private = self.owner.lstrip("_") and name.startswith("__") and not name.endswith("__")
        return self.constant(f"_{self.owner.lstrip('_')}{name}" if private else name, at)

    def variable(self, name: str, at: Any, storing: bool = True) -> Any:
        """A `hooks.Variable` for `name`, or None if no other thread can reach it."""
        owner = self.scope.owner(name)
        if owner is None:
            watched = storing or self.user or name in self.rebound
            return self.hook("global_variable", at, self.mangled(name, at)) if watched else None
        if not owner.is_shared(name):
            return None
        nothing = ast.arguments(posonlyargs=[], args=[], kwonlyargs=[], kw_defaults=[], defaults=[])
        finder = self.make(ast.Lambda, at, args=nothing, body=self.make(ast.Name, at, id=name, ctx=_LOAD))
        return self.hook("closure_variable", at, finder)

    # Variables, attributes and items

    def visit_Name(self, node: ast.Name) -> Any:
        loads = isinstance(node.ctx, ast.Load)
        variable = self.variable(node.id, node, storing=not loads)
        if variable is None:
            return node
        if not loads:
            return self.make(
                ast.Subscript, node, value=variable, slice=self.constant(None, node), ctx=node.ctx
            )
        variable.func.attr = variable.func.attr.replace("_variable", "_read")
        return self.make(ast.BoolOp, node, op=ast.Or(), values=[variable, node])

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        subject, name = self.visit(node.value), self.mangled(node.attr, node)
        if isinstance(node.ctx, ast.Load):
            return self.hook("attribute", node, subject, name)
        return self.make(
            ast.Subscript, node, value=self.hook("Attributes", node, subject), slice=name, ctx=node.ctx
        )

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        node.value = self.hook("Items", node, self.visit(node.value), about=node.value)
        node.slice = self.visit(node.slice)
        return node

    def visit_NamedExpr(self, node: ast.NamedExpr) -> Any:
        node.value = self.visit(node.value)
        if variable := self.variable(node.target.id, node.target):
            node.value = self.method(variable, "announce", node, node.value)
        return node

    def visit_Assign(self, node: ast.Assign) -> Any:
        draws = isinstance(node.value, ast.Call | ast.BinOp) and isinstance(self.scope.node, ast.FunctionDef)
        self.harmless = (
            self.user and draws and all(getattr(t, "id", "") in self.scope.only_shown for t in node.targets)
        )
        value, self.harmless = self.visit(node.value), False
        for target in node.targets:
            value = self.unpacked(target, node.value, value)
        node.value, node.targets = value, [self.visit(target) for target in node.targets]
        return node

    def unpacked(self, target: ast.expr, original: ast.expr, value: Any) -> Any:
        if not isinstance(target, ast.Tuple | ast.List):
            return value
        nested = _is_nested(target)
        if isinstance(original, ast.Tuple) and not nested:
            return value
        return self.hook("scanned", original, value, self.constant(nested, original))

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        if node.value is not None:
            node.value, target = self.visit(node.value), self.visit(node.target)
            if target is not node.target or not isinstance(target, ast.Name):
                return self.make(ast.Assign, node, targets=[target], value=node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        operation = self.constant("i" + type(node.op).__name__, node)
        target, value = self.visit(node.target), self.visit(node.value)
        if isinstance(target, ast.Name):
            old = self.make(ast.Name, target, id=target.id, ctx=_LOAD)
            new = self.hook("operate", node, operation, old, value, about=target)
            return self.make(ast.Assign, node, targets=[target], value=new)
        target.value, target.ctx = self.hook("Updating", node, target.value, about=node.target), _STORE
        operand = self.make(ast.Tuple, node, elts=[operation, value], ctx=_LOAD)
        return self.make(ast.AugAssign, node, target=target, op=ast.Add(), value=operand)

    # Operators and truth

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        name = self.constant(type(node.op).__name__, node)
        return self.hook("operate", node, name, self.visit(node.left), self.visit(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            node.operand = self.tested(node.operand)
        elif not isinstance(node.operand, ast.Constant):
            node.operand = self.hook("scanned", node.operand, self.visit(node.operand))
        return node

    def visit_Compare(self, node: ast.Compare) -> Any:
        operands = [node.left, *node.comparators]
        visited = [self.visit(operand) for operand in operands]
        identity = any(isinstance(op, ast.Is | ast.IsNot) for op in node.ops)
        if len(node.ops) == 1 and not identity:
            name = type(node.ops[0]).__name__
            about = operands[1] if name.endswith("In") else node
            return self.hook("operate", node, self.constant(name, node), *visited, about=about)
        if len(node.ops) > 1:
            wrapper = "scanned" if identity else "Link"
            visited = [self.hook(wrapper, old, new) for old, new in zip(operands, visited, strict=True)]
        node.left, node.comparators = visited[0], visited[1:]
        return node

    def tested(self, node: ast.expr) -> Any:
        """`node`, whose truth value is about to be taken."""
        if isinstance(node, ast.BoolOp):
            node.values = [self.tested(value) for value in node.values]
            return node
        decided = isinstance(node, (ast.Compare, *_NEVER_A_CONTAINER))
        if decided or (isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)):
            return self.visit(node)
        return self.hook("tested", node, self.visit(node))

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        node.values = [*map(self.tested, node.values[:-1]), self.visit(node.values[-1])]
        return node

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        node.test, node.body, node.orelse = (
            self.tested(node.test),
            self.visit(node.body),
            self.visit(node.orelse),
        )
        return node

    def visit_FormattedValue(self, node: Any) -> Any:
        node.value = self.hook("scanned", node.value, self.visit(node.value), self.constant(True, node))
        node.format_spec = node.format_spec and self.visit(node.format_spec)
        return node

    def visit_Starred(self, node: ast.Starred) -> Any:
        value = self.visit(node.value)
        node.value = self.hook("spread", node.value, value) if isinstance(node.ctx, ast.Load) else value
        return node

    def visit_keyword(self, node: ast.keyword) -> Any:
        value = self.visit(node.value)
        node.value = value if node.arg else self.hook("spread", node.value, value, self.constant(True, node))
        return node

    def visit_Dict(self, node: ast.Dict) -> Any:
        node.values = [
            self.visit(value) if key else self.hook("scanned", value, self.visit(value))
            for key, value in zip(node.keys, node.values, strict=True)
        ]
        node.keys = [key and self.visit(key) for key in node.keys]
        return node

    def visit_Call(self, node: ast.Call) -> Any:
        callee, outer, inner = node.func, self.harmless, shows(node)
        private = len(node.args) == 1 and isinstance(node.args[0], ast.GeneratorExp) and not node.keywords
        alone = private or not (node.args or node.keywords)
        node.func = self.hook("call", node, self.visit(callee), about=callee, private=alone, calls=True)
        self.harmless = inner
        node.args, node.keywords = self.block(node.args), self.block(node.keywords)
        self.harmless = outer
        if private:  # nobody else has the generator, but C code may look into what it yields
            source: Any = node.args[0]
            source.elt = self.hook("scanned", source.elt, source.elt, self.constant(True, node))
        return node

    def visit_YieldFrom(self, node: ast.YieldFrom) -> Any:
        node.value = self.hook("delegate", node.value, self.visit(node.value))
        return node

    # Statements

    def block(self, nodes: list[Any]) -> list[Any]:
        visited = [self.visit(node) for node in nodes]
        return [part for new in visited for part in (new if isinstance(new, list) else (new,))]

    def visit_If(self, node: ast.If) -> Any:
        node.test, node.body, node.orelse = (
            self.tested(node.test),
            self.block(node.body),
            self.block(node.orelse),
        )
        return node

    def visit_Assert(self, node: ast.Assert) -> Any:
        error = self.hook("failed", node, *([self.visit(node.msg)] if node.msg else []))
        failure = self.make(ast.Raise, node, exc=error, cause=None)
        return self.make(
            ast.If, node, test=self.tested(node.test), body=[self.make(ast.Pass, node)], orelse=[failure]
        )

    def visit_While(self, node: ast.While) -> Any:
        name = f".loop{len(self.sites)}"
        variables = None if self.scope.yields else self.scope.unshared()
        variables = variables and tuple(self.mangled(variable, node).value for variable in variables)
        loop = self.hook("Loop", node, about=node.test, variables=variables)
        start = self.make(
            ast.Assign, node, targets=[self.make(ast.Name, node, id=name, ctx=_STORE)], value=loop
        )
        again = self.method(
            self.make(ast.Name, node.test, id=name, ctx=_LOAD),
            "again",
            node.test,
            self.method(self.constant(HOOKS, node), "variables", node.test),
        )
        node.test = self.make(ast.BoolOp, node.test, op=ast.And(), values=[again, self.tested(node.test)])
        node.body, node.orelse = self.block(node.body), self.block(node.orelse)
        return [start, node]

    def iterated(self, source: ast.expr, target: ast.expr) -> Any:
        unpacks = self.constant(isinstance(target, ast.Tuple | ast.List) and 1 + _is_nested(target), source)
        private = isinstance(source, ast.GeneratorExp) or (
            isinstance(source, ast.Call)
            and getattr(source.func, "id", "") in ("enumerate", "zip", "reversed")
        )
        return self.hook("iterate", source, self.visit(source), unpacks, private=private)

    def visit_For(self, node: ast.For) -> Any:
        node.iter = self.iterated(node.iter, node.target)
        node.target, node.body, node.orelse = (
            self.visit(node.target),
            self.block(node.body),
            self.block(node.orelse),
        )
        return node

    def visit_withitem(self, node: ast.withitem) -> Any:
        node.context_expr = self.hook("manage", node.context_expr, self.visit(node.context_expr))
        node.optional_vars = node.optional_vars and self.visit(node.optional_vars)
        return node

    def rebinding(self, nodes: Any, at: Any) -> list[Any]:
        """Statements that report the shared variables which `nodes` have just bound."""
        variables = [self.variable(name, at) for name in map(bound_name, nodes) if name]
        return [self.make(ast.Expr, at, value=self.method(v, "rebound", at)) for v in variables if v]

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> Any:
        return [node, *self.rebinding(node.names, node)]

    visit_ImportFrom = visit_Import

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> Any:
        expected = node.type and any(getattr(n, "id", "") == "AssertionError" for n in ast.walk(node.type))
        forgive = [self.make(ast.Expr, node, value=self.hook("forgive", node))] if expected else []
        node.type = node.type and self.visit(node.type)
        node.body = [*forgive, *self.rebinding([node], node), *self.block(node.body)]
        return node

    def visit_Match(self, node: ast.Match) -> Any:
        node.subject = self.hook("matched", node.subject, self.visit(node.subject))
        for case in node.cases:
            case.guard = case.guard and self.tested(case.guard)
            case.body = [*self.rebinding(ast.walk(case.pattern), case.pattern), *self.block(case.body)]
        return node

    # Scopes

    def visit_FunctionDef(self, node: Any) -> Any:
        if isinstance(node, ast.ClassDef):
            node.bases, node.keywords = self.block(node.bases), self.block(node.keywords)
        else:
            node.args.defaults = self.block(node.args.defaults)
            node.args.kw_defaults = [default and self.visit(default) for default in node.args.kw_defaults]
        if not isinstance(node, ast.Lambda):
            node.decorator_list = [self.hook("call", d, self.visit(d)) for d in node.decorator_list]
            if variable := self.variable(node.name, node):
                node.decorator_list.insert(
                    0, self.make(ast.Attribute, node, value=variable, attr="announce", ctx=_LOAD)
                )
        return self.enter(node)

    visit_AsyncFunctionDef = visit_Lambda = visit_ClassDef = visit_FunctionDef

    def enter(self, node: Function | ast.ClassDef) -> Any:
        outer, self.scope = (self.scope, self.owner, self.harmless), self.scopes[node]
        self.owner = node.name if isinstance(node, ast.ClassDef) else self.owner
        self.harmless = False
        if isinstance(node, ast.Lambda):
            node.body = self.visit(node.body)
        else:
            # A shared variable is assigned through a hook, so something else must make it local.
            names = [self.make(ast.Name, node, id=name, ctx=_STORE) for name in self.shared_names()]
            declare = self.make(ast.Assign, node, targets=names, value=self.constant(None, node))
            never = self.make(ast.If, node, test=self.constant(False, node), body=[declare], orelse=[])
            node.body = self.block(node.body) + ([never] if names else [])
        self.scope, self.owner, self.harmless = outer
        return node

    def shared_names(self) -> list[str]:
        return [
            name
            for name in self.scope.bindings
            if self.scope.owner(name) is self.scope and self.scope.is_shared(name)
        ]

    def visit_ListComp(self, node: Comprehension) -> Any:
        first = node.generators[0]
        if not first.is_async:
            first.iter = self.iterated(first.iter, first.target)
        outer, self.scope = self.scope, self.scopes[node]
        for clause in node.generators:
            if clause is not first and not clause.is_async:
                clause.iter = self.iterated(clause.iter, clause.target)
            clause.target, clause.ifs = self.visit(clause.target), [self.tested(test) for test in clause.ifs]
        for name in self.shared_names():  # `for i in (i,)` makes it local, as above
            same = self.make(ast.Tuple, node, elts=[self.make(ast.Name, node, id=name, ctx=_LOAD)], ctx=_LOAD)
            node.generators.append(
                ast.comprehension(self.make(ast.Name, node, id=name, ctx=_STORE), same, [], 0)
            )
        for field in ("key", "value") if isinstance(node, ast.DictComp) else ("elt",):
            setattr(node, field, self.visit(getattr(node, field)))
        self.scope = outer
        return node

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp


def _is_nested(target: ast.Tuple | ast.List) -> bool:
    return any(isinstance(part, ast.Tuple | ast.List) for part in target.elts)
