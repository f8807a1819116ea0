"""Random programs, whose outcomes the explorer must find: all of them, and no others.

The answer comes from a search with no reduction that shares no code with the explorer. It tries every
enabled statement in every reachable state, on real dicts and lists and on plain models of the primitives.
"""

import copy
import random
import textwrap
from types import SimpleNamespace

import pytest

from sim.races import explore, replay

# Each makes one access. `r` is the thread's own list of what it has seen.
MEMORY = [
    *("r.append(s.x)", "r.append(s.y)", "s.x = {n}", "s.y = {n}", "s.x = len(r) + (r[-1] == 1 if r else 0)"),
    *("r.append(getattr(s, 'x'))", "setattr(s, 'y', {n})"),
]
CONTAINERS = [
    *("d[{k}] = {n}", "r.append(d.get({k}))", "r.append({k} in d)", "r.append(d.pop({k}, None))"),
    *("r.append(len(d))", "r.append(d.setdefault({k}, {n}))", "r.append(tuple(d.items()))", "d.clear()"),
    *("d.update({{{k}: {n}}})", "r.append(not d)", "a.append({n})", "a[0] = {n}", "r.append(a[-1])"),
    *("r.append(a[0])", "r.append(len(a))", "r.append(sum(a))", "a.reverse()", "r.append({n} in a)"),
    *("a[-1] = {n}", "r.append(str(a))"),
]
SETUP = "s = SimpleNamespace(x=0, y=0); d = {0: 0}; a = [0]"
RESULT = "(s.x, s.y, tuple(d.items()), tuple(a))"


def step(effect, when="True"):
    return when, effect


def locking(name):
    return step(f"m['{name}'] = 1", f"not m['{name}']"), step(f"m['{name}'] = 0")


def statement(draw, kinds, depth=0):
    """Source text, and the model's steps for it. A step may set `skip` to jump over those after it."""
    kind, n = draw.choice(kinds), draw.randint(1, 2)
    if kind in ("memory", "containers") or depth == 2:
        text = draw.choice(CONTAINERS if kind == "containers" else MEMORY).format(n=n, k=draw.randint(0, 1))
        return text, [step(text)]
    if kind in ("if", "lock", "try"):
        text, inner = statement(draw, kinds, depth + 1)
        body, lock = textwrap.indent(text, "    "), draw.choice(["k1", "k2"])
        take, give = locking(lock)
        if kind == "if":
            return f"if s.x == {n - 1}:\n{body}", [
                step(f"skip = 0 if s.x == {n - 1} else {len(inner)}"),
                *inner,
            ]
        if kind == "lock":
            return f"with {lock}:\n{body}", [take, *inner, give]
        attempt = step(f"skip = m['{lock}'] * {len(inner) + 1}; m['{lock}'] = 1")
        return f"if {lock}.acquire(blocking=False):\n{body}\n    {lock}.release()", [attempt, *inner, give]
    take, give = locking("c")
    sleep = step("m['c'] = 0; m['line'].append(me)")
    choices = {
        "event": [
            ("e.set()", [step("m['e'] = True")]),
            ("e.set()", [step("m['e'] = True")]),
            ("e.clear()", [step("m['e'] = False")]),
            ("e.wait()", [step("pass", "m['e']")]),
            ("r.append(e.wait(1))", [step("r.append(m['e'])")]),
            ("r.append(k1.locked())", [step("r.append(bool(m['k1']))")]),
        ],
        "semaphore": [
            ("p.acquire()", [step("m['p'] -= 1", "m['p']")]),
            ("p.release()", [step("m['p'] += 1")]),
            ("r.append(p.acquire(timeout=1))", [step("r.append(m['p'] > 0); m['p'] -= r[-1]")]),
        ],
        "queue": [
            (f"q.put({n})", [step(f"m['q'].append({n})", "len(m['q']) < 2")]),
            (f"q.put({n})", [step(f"m['q'].append({n})", "len(m['q']) < 2")]),
            ("r.append(q.get())", [step("r.append(m['q'].pop(0))", "m['q']")]),
            ("r.append(q.qsize())", [step("r.append(len(m['q']))")]),
            (
                "try:\n    r.append(q.get(timeout=1))\nexcept queue.Empty:\n    r.append(None)",
                [step("r.append(m['q'].pop(0) if m['q'] else None)")],
            ),
        ],
        "condition": [
            ("with c:\n    c.wait()", [take, sleep, step("pass", "me not in m['line']"), take, give]),
            ("with c:\n    c.notify()", [take, step("del m['line'][:1]"), give]),
            (
                "with c:\n    s.y = 1\n    c.notify_all()",
                [take, step("s.y = 1"), step("m['line'] = []"), give],
            ),
        ],
        "spin": [
            (f"while s.x == {n - 1}:\n    pass", [step("pass", f"s.x != {n - 1}")]),
            ("while not e.wait(0.1):\n    pass", [step("pass", "m['e']")]),
            (
                "while True:\n    with k2:\n        if s.y:\n            break",
                [step("pass", "s.y and not m['k2']")],
            ),
        ],
    }
    return draw.choice(choices[kind])


MIXES = [
    ["memory", "memory", "if"],
    ["containers"],
    ["containers", "containers", "lock"],
    ["memory", "lock", "lock", "try"],
    ["memory", "event", "event", "if", "lock"],
    ["memory", "semaphore", "semaphore", "try"],
    ["memory", "queue", "queue", "queue"],
    ["memory", "condition", "condition", "if"],
    ["memory", "memory", "spin", "event"],
    ["memory", "containers", "if", "lock", "try", "event", "semaphore", "queue", "condition"],
]


def generate(seed):
    draw = random.Random(seed)
    sizes = draw.choice([(3, 3), (2, 4), (2, 2, 1), (2, 2, 2), (1, 1, 3), (1, 1, 1, 1)])
    threads = [[statement(draw, MIXES[seed % len(MIXES)]) for _ in range(size)] for size in sizes]
    lines = [
        SETUP,
        "k1, k2, c = threading.Lock(), threading.Lock(), threading.Condition()",
        "e, p, q = threading.Event(), threading.Semaphore(1), queue.Queue(2)",
        f"seen = [[] for _ in range({len(threads)})]",
    ]
    for number, thread in enumerate(threads):
        lines += [f"def t{number}(r=seen[{number}]):", *(textwrap.indent(text, "    ") for text, _ in thread)]
    lines += [
        f"together({', '.join(f't{n}' for n in range(len(threads)))})",
        f"return repr((seen, {RESULT}))",
    ]
    imports = "import queue, threading\nfrom types import SimpleNamespace\nfrom sim.races import together\n"
    source = imports + "def program():\n" + textwrap.indent("\n".join(lines), "    ") + "\n"
    return source, [[one for _, steps in thread for one in steps] for thread in threads]


def every_outcome(threads):
    """What the program can return, and whether it can hang."""
    code = [[(compile(w, "", "eval"), compile(e, "", "exec")) for w, e in steps] for steps in threads]
    start = {"m": {"k1": 0, "k2": 0, "c": 0, "e": False, "p": 1, "q": [], "line": []}}
    exec(SETUP, {"SimpleNamespace": SimpleNamespace}, start)
    start |= {"seen": [[] for _ in threads], "at": [0] * len(threads)}
    outcomes, hangs, visited, todo = set(), False, set(), [start]
    while todo:
        state = todo.pop()
        waiting = [me for me, steps in enumerate(code) if state["at"][me] < len(steps)]
        able = [me for me in waiting if eval(code[me][state["at"][me]][0], {"me": me}, state)]
        hangs |= bool(waiting) and not able
        if not waiting:
            outcomes.add(eval(f"repr((seen, {RESULT}))", {}, state))
        for me in able:
            after = copy.deepcopy(state)
            names = after | {"me": me, "r": after["seen"][me], "skip": 0}
            exec(code[me][after["at"][me]][1], {}, names)
            after["at"][me] += 1 + names["skip"]
            if repr(after) not in visited:
                visited.add(repr(after))
                todo.append(after)
    return outcomes, hangs


def check(cell, seed):
    source, threads = generate(seed)
    outcomes, hangs = every_outcome(threads)
    program = cell(source)
    report = explore(program, stop_at_first=False, time_limit=200)
    assert (set(report.outcomes), report.verdict) == (outcomes, "fails" if hangs else "safe"), source
    if hangs:
        assert replay(program, report.schedule).failure.kind == report.failure.kind, source


@pytest.mark.parametrize("seed", range(60))
def test_same_outcomes_as_a_search_without_reduction(cell, seed):
    check(cell, seed)


@pytest.mark.slow
@pytest.mark.parametrize("first", range(100, 2100, 200))
def test_same_outcomes_on_thousands_of_programs(cell, first):
    for seed in range(first, first + 200):
        check(cell, seed)
