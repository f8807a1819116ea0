"""However shared data is reached, a race on it is found, and a lock around the same code is proved right."""

import sqlite3
import textwrap
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from sim.races import explore, together

TEMPLATE = """
import array, bisect, collections, contextlib, contextvars, copy, dataclasses, functools, heapq, io
import itertools, json, operator, os, pickle, queue, random, sqlite3, threading, types, weakref
from sim.races import together

class Box:
    n = 0

def program():
{setup}
    lock = threading.Lock()
    def work():
{declare}
        {guard}:
{work}
    together(work, work)
    assert {check}
"""
WINS = "len(won) == 1"

# Name: set-up, what two threads each do, and what must hold at the end.
CASES = {
    "attribute": ("b = Box(); b.n = 0", "b.n += 1", "b.n == 2"),
    "attribute that begins in the class": ("b = Box()", "b.n += 1", "b.n == 2"),
    "class attribute": ("class C:\n    n = 0", "C.n += 1", "C.n == 2"),
    "class attribute through an instance": (
        "class B:\n    n = 0\nclass C(B): pass",
        "B.n = C().n + 1",
        "B.n == 2",
    ),
    "class attribute through vars": ("class C:\n    n = 0", "C.n = vars(C)['n'] + 1", "C.n == 2"),
    "global": ("global g; g = 0", "global g; g += 1", "g == 2"),
    "global through globals": ("global g; g = 0", "globals()['g'] = g + 1", "g == 2"),
    "global named like a built-in": ("global sum; sum = 0", "global sum; sum = sum + 1", "sum == 2"),
    "closure": ("n = 0", "nonlocal n; n += 1", "n == 2"),
    "closure in a tuple target": ("n = 0", "nonlocal n; n, _ = n + 1, 0", "n == 2"),
    "closure as a loop target": ("n = 0", "nonlocal n; x = 0\nfor n in [n + 1]: pass", "n == 2"),
    "closure by walrus": ("n = 0", "nonlocal n; (n := n + 1)", "n == 2"),
    "annotated": ("b = Box()", "b.n: int = b.n + 1", "b.n == 2"),
    "slots": ("class C:\n    __slots__ = ('n',)\nc = C(); c.n = 0", "c.n += 1", "c.n == 2"),
    "private name": (
        "class C:\n    __n = 0\n    def add(self): self.__n += 1\nc = C()",
        "c.add()",
        "c._C__n == 2",
    ),
    "getattr and setattr": ("b = Box()", "setattr(b, 'n', getattr(b, 'n') + 1)", "b.n == 2"),
    "hasattr": ("b = Box(); won = []", "if not hasattr(b, 'x'): b.x = 1; won.append(1)", WINS),
    "instance dictionary": ("b = Box(); b.n = 0", "b.__dict__['n'] = b.n + 1", "b.n == 2"),
    "attrgetter": ("b = Box(); b.n = 0", "b.n = operator.attrgetter('n')(b) + 1", "b.n == 2"),
    "attrgetter on a path": (
        "b = Box(); b.c = Box(); b.c.n = 0",
        "b.c.n = operator.attrgetter('c.n')(b) + 1",
        "b.c.n == 2",
    ),
    "object.__setattr__": ("b = Box()", "object.__setattr__(b, 'n', b.n + 1)", "b.n == 2"),
    "function attribute": ("def f(): pass\nf.n = 0", "f.n += 1", "f.n == 2"),
    "module attribute": ("m = types.ModuleType('m'); m.n = 0", "m.n += 1", "m.n == 2"),
    "namespace": ("s = types.SimpleNamespace(n=0)", "s.n += 1", "s.n == 2"),
    "property": (
        "class C:\n    _n = 0\n    @property\n    def n(self): return self._n\n"
        "    @n.setter\n    def n(self, value): self._n = value\nc = C()",
        "c.n += 1",
        "c.n == 2",
    ),
    "callable object": (
        "class C:\n    n = 0\n    def __call__(self): self.n += 1\nc = C()",
        "c()",
        "c.n == 2",
    ),
    "operator method": (
        "class C:\n    n = 0\n    def __lshift__(self, k): self.n += k\nc = C()",
        "c << 1",
        "c.n == 2",
    ),
    "super": (
        "class B:\n    n = 0\n    def add(self): self.n += 1\n"
        "class C(B):\n    def add(self): super().add()\nc = C()",
        "c.add()",
        "c.n == 2",
    ),
    "dataclass equality": (
        "@dataclasses.dataclass\nclass P:\n    x: int\np = P(0); won = []",
        "if p == P(0): p.x = 1; won.append(1)",
        WINS,
    ),
    "dataclass replace": (
        "@dataclasses.dataclass\nclass P:\n    x: int\np = P(0)",
        "p.x = dataclasses.replace(p).x + 1",
        "p.x == 2",
    ),
    "match": ("b = Box(); b.n = 0; won = []", "match b:\n    case Box(n=0): b.n = 1; won.append(1)", WINS),
    "dict.get": ("d = {}", "d['k'] = d.get('k', 0) + 1", "d['k'] == 2"),
    "unbound dict.get": ("d = {}", "d['k'] = dict.get(d, 'k', 0) + 1", "d['k'] == 2"),
    "aliased method": ("d = {}; get = d.get", "d['k'] = get('k', 0) + 1", "d['k'] == 2"),
    "partial": ("d = {}; get = functools.partial(d.get, 'k', 0)", "d['k'] = get() + 1", "d['k'] == 2"),
    "not in": ("d = {}; won = []", "if 'k' not in d: d['k'] = 1; won.append(1)", WINS),
    "in a view": ("d = {}; won = []; keys = d.keys()", "if 'k' not in keys: d['k'] = 1; won.append(1)", WINS),
    "in values": ("d = {'k': 0}; won = []", "if 0 in d.values(): d['k'] = 1; won.append(1)", WINS),
    "in ordered values": (
        "d = collections.OrderedDict(k=0); won = []",
        "if 0 in d.values(): d['k'] = 1; won.append(1)",
        WINS,
    ),
    "mapping proxy": ("d = {'k': 0}; p = types.MappingProxyType(d)", "d['k'] = p['k'] + 1", "d['k'] == 2"),
    "equal keys": ("d = {1: 0}", "d[1.0] = d[True] + 1", "d[1] == 2"),
    "keys with their own equality": (
        "@dataclasses.dataclass(frozen=True)\nclass K:\n    k: int\nd = {K(1): 0}",
        "d[K(1)] += 1",
        "d[K(1)] == 2",
    ),
    "KeyError": ("d = {}; won = []", "try: d['k']\nexcept KeyError: d['k'] = 1; won.append(1)", WINS),
    "del": ("d = {'k': 1}", "if 'k' in d: del d['k']", "True"),
    "dict display": ("d = {'k': 0}", "d['k'] = {**d}['k'] + 1", "d['k'] == 2"),
    "keywords": ("d = {'k': 0}", "d['k'] = (lambda k: k + 1)(**d)", "d['k'] == 2"),
    "dict iteration": ("d = {}; won = []", "if not [k for k in d.copy()]: d['k'] = 1; won.append(1)", WINS),
    "dict items in a loop": ("d = {'k': 0}", "for k, v in d.items(): d[k] = v + 1", "d['k'] == 2"),
    "format_map": ("d = {'k': 0}", "d['k'] = int('{k}'.format_map(d)) + 1", "d['k'] == 2"),
    "format of a field": ("b = Box(); b.n = 0", "b.n = int('{0.n}'.format(b)) + 1", "b.n == 2"),
    "defaultdict": ("d = collections.defaultdict(int)", "d['k'] += 1", "d['k'] == 2"),
    "defaultdict's factory": ("won = []; d = collections.defaultdict(lambda: won.append(1))", "d['k']", WINS),
    "Counter": ("c = collections.Counter(k=0)", "c.update({'k': 1})", "c['k'] == 2"),
    "UserDict": ("d = collections.UserDict(k=0)", "d['k'] += 1", "d['k'] == 2"),
    "environment": ("os.environ['RACE'] = ''", "os.environ['RACE'] += 'x'", "os.environ.pop('RACE') == 'xx'"),
    "weak dictionary": ("d = weakref.WeakKeyDictionary({Box: 0})", "d[Box] += 1", "d[Box] == 2"),
    "index": ("a = [0]", "a[0] += 1", "a == [2]"),
    "negative index": ("a = [0]", "a.append(a[-1] + 1)", "a == [0, 1, 2]"),
    "slice": ("a = [0]", "a[:] = [a[:][0] + 1]", "a == [2]"),
    "len": ("a = []", "a.append(len(a))", "a == [0, 1]"),
    "truth": ("won = []", "if not won: won.append(1)", WINS),
    "truth by or": ("won = []", "won or won.append(1)", WINS),
    "truth in a conditional": ("won = []", "None if won else won.append(1)", WINS),
    "truth of a loop": ("a = [1]", "while a: a.pop()", "True"),
    "bool": ("won = []", "if bool(won) is False: won.append(1)", WINS),
    "equality": ("won = []", "if won == []: won.append(1)", WINS),
    "nested equality": ("won = []; d = {'k': [won]}", "if d == {'k': [[]]}: won.append(1)", WINS),
    "chained comparison": ("won = []", "if [] <= won <= []: won.append(1)", WINS),
    "concatenation": ("a = []", "a.append(len(a + []))", "a == [0, 1]"),
    "in place": ("a = []", "b = a; b += [len(a)]", "a == [0, 1]"),
    "list iteration": ("a = [0]", "for x in a: a[0] = x + 1", "a == [2]"),
    "enumerate": ("a = [0]", "for i, x in enumerate(a): a[i] = x + 1", "a == [2]"),
    "zip": ("a = [0]", "for i, x in zip(range(1), a): a[i] = x + 1", "a == [2]"),
    "reversed": ("a = [0]", "for x in reversed(a): a[0] = x + 1", "a == [2]"),
    "map": ("a = [0]", "a[0] = next(map(int, a)) + 1", "a == [2]"),
    "chain": ("a = [0]", "a[0] = sum(itertools.chain([], a)) + 1", "a == [2]"),
    "chain.from_iterable": (
        "a = [0]",
        "it = itertools.chain.from_iterable([a]); a[0] = sum(it) + 1",
        "a == [2]",
    ),
    "method given to map": ("a = []", "list(map(a.append, [len(a)]))", "a == [0, 1]"),
    "function given to map": ("a = []", "a.append(sum(map(len, [a])))", "a == [0, 1]"),
    "map that is consumed later": (
        "a = []",
        "m = map(len, [a]); n = len(a)\nfor x in m: assert x == n\na.append(1)",
        "True",
    ),
    "dir": ("b = Box(); won = []", "if 'x' not in dir(b): b.x = 1; won.append(1)", WINS),
    "dataclass made anew": (
        "@dataclasses.dataclass\nclass P:\n    x: int\np = P(0)",
        "p.__init__(p.x + 1)",
        "p.x == 2",
    ),
    "generator": ("a = [0]", "a[0] = sum(x for x in a) + 1", "a == [2]"),
    "generator of containers": ("won = []", "if not any(x for x in [won]): won.append(1)", WINS),
    "yield from": ("a = [0]\ndef items(): yield from a", "a[0] = next(items()) + 1", "a == [2]"),
    "shared generator": ("def numbers():\n    yield 1\n    yield 2\ng = numbers()", "next(g)", "True"),
    "unpacking": ("a = [0]", "(x,) = a; a[0] = x + 1", "a == [2]"),
    "unpacking in a loop": ("a = [0]", "for (x,) in [a]: a[0] = x + 1", "a == [2]"),
    "unpacking in with": ("a = [0]", "with contextlib.nullcontext(a) as (x,): a[0] = x + 1", "a == [2]"),
    "star": ("a = [0]", "a[0] = max(*a, 0) + 1", "a == [2]"),
    "dict from pairs": ("pair = ['k', 0]", "pair[1] = dict([pair])['k'] + 1", "pair[1] == 2"),
    "f-string": ("won = []", "if f'{won}' == '[]': won.append(1)", WINS),
    "join": ("won = []", "if not ''.join(won): won.append('x')", WINS),
    "sorted with a key": ("a = [0]", "a[0] = sorted(a, key=lambda x: -x)[0] + 1", "a == [2]"),
    "copy": ("a = [0]", "a[0] = copy.copy(a)[0] + 1", "a == [2]"),
    "deepcopy": ("b = Box(); b.a = [0]", "b.a[0] = copy.deepcopy(b).a[0] + 1", "b.a == [2]"),
    "json": ("d = {'k': [0]}", "d['k'][0] = json.loads(json.dumps(d))['k'][0] + 1", "d['k'] == [2]"),
    "pickle": ("d = {'k': [0]}", "d['k'][0] = pickle.loads(pickle.dumps(d))['k'][0] + 1", "d['k'] == [2]"),
    "heapq": ("a = [1]", "if a: heapq.heappop(a)", "True"),
    "bisect": ("a = []", "bisect.insort(a, len(a))", "a == [0, 1]"),
    "set": ("s = set(); won = []", "if 1 not in s: s.add(1); won.append(1)", WINS),
    "set algebra": ("s = set(); won = []", "if {1} - s: s.add(1); won.append(1)", WINS),
    "deque": ("q = collections.deque([1])", "if q: q.popleft()", "True"),
    "list subclass": ("class L(list): pass\nwon = L()", "if not won: won.append(1)", WINS),
    "subclass made from a list": ("class L(list): pass\na = [0]", "a[0] = L(a)[0] + 1", "a == [2]"),
    "bytearray": ("a = bytearray(1)", "a[0] += 1", "a[0] == 2"),
    "memoryview": ("a = array.array('i', [0]); v = memoryview(a)", "v[0] = a[0] + 1", "a[0] == 2"),
    "StringIO": ("s = io.StringIO(); won = []", "if not s.getvalue(): print(1, file=s); won.append(1)", WINS),
    "lru_cache": ("won = []\n@functools.lru_cache\ndef f(): won.append(1)", "f()", WINS),
    "context manager": (
        "b = Box()\n@contextlib.contextmanager\ndef adding():\n    n = b.n\n    yield\n    b.n = n + 1",
        "with adding(): pass",
        "b.n == 2",
    ),
    "Context.run": ("b = Box()\ndef add(): b.n += 1", "contextvars.copy_context().run(add)", "b.n == 2"),
    "queue's size": ("q = queue.Queue(); q.put(1)", "if not q.empty(): q.get_nowait()", "True"),
    "queue's items": ("q = queue.Queue()", "q.put(len(q.queue))", "list(q.queue) == [0, 1]"),
    "simple queue": ("q = queue.SimpleQueue(); q.put(1)", "if not q.empty(): q.get_nowait()", "True"),
    "event": ("e = threading.Event(); won = []", "if not e.is_set(): e.set(); won.append(1)", WINS),
    "database": (
        "db = sqlite3.connect(':memory:', check_same_thread=False); db.execute('create table t (n)')\n"
        "weakref.finalize(lock_owner := Box(), db.close)",
        "db.execute('insert into t values (?)', db.execute('select count(*) from t').fetchone())",
        "db.execute('select sum(n) from t').fetchone() == (1,)",
    ),
}


def build(cell, name, guard):
    setup, work, check = CASES[name]
    declare, work = work.split("; ", 1) if work.startswith(("global ", "nonlocal ")) else ("pass", work)
    indented = {"setup": (setup, 4), "declare": (declare, 8), "work": (work, 12)}
    parts = {key: textwrap.indent(text, " " * depth) for key, (text, depth) in indented.items()}
    return cell(TEMPLATE.format(**parts, check=check, guard=guard))


@pytest.mark.parametrize("name", CASES)
def test_the_race_is_found(cell, name):
    report = explore(build(cell, name, "if True"))
    assert report.verdict == "fails", report
    assert report.failure.preemptions == 1


@pytest.mark.parametrize("name", CASES)
def test_a_lock_is_proved_to_cure_it(cell, name):
    report = explore(build(cell, name, "with lock"))
    assert (report.verdict, report.schedules) == ("safe", 2), report


def test_a_file_is_shared(tmp_path):
    path = tmp_path / "count"

    def program():
        path.write_text("", encoding="utf-8")

        def add():
            if not path.read_text(encoding="utf-8"):
                with open(path, "a", encoding="utf-8") as file:
                    file.write("x")

        together(add, add)
        assert path.read_text(encoding="utf-8") == "x"

    assert explore(program).verdict == "fails"


def test_numpy_views_share_their_memory():
    numpy = pytest.importorskip("numpy")

    def program():
        whole = numpy.zeros(2)
        part = whole[:1]

        def add():
            part[0] = whole.sum() + 1

        together(add, add)
        assert whole[0] == 2

    assert explore(program).verdict == "fails"


def test_a_lambda_made_in_a_comprehension_shares_its_variable():
    def program():
        with ThreadPoolExecutor(1) as pool:
            futures = [pool.submit(lambda: i) for i in range(2)]  # noqa: B023
            return tuple(future.result() for future in futures)

    assert set(explore(program).outcomes) == {(0, 1), (1, 1)}


def test_a_helper_in_another_file_is_followed(tmp_path, monkeypatch):
    (tmp_path / "race_helper.py").write_text(
        "total = 0\ndef add():\n    global total\n    total += 1\n", "utf-8"
    )
    monkeypatch.syspath_prepend(tmp_path)

    def program():
        import race_helper

        race_helper.total = 0
        together(race_helper.add, race_helper.add)
        assert race_helper.total == 2

    assert explore(program).verdict == "fails"


def test_connections_wait_for_each_others_write_lock(tmp_path):
    def program():
        with closing(sqlite3.connect(tmp_path / "app.db")) as db:
            db.executescript("pragma synchronous = off; drop table if exists t; create table t (n)")

        def insert(n):
            with closing(sqlite3.connect(tmp_path / "app.db")) as own, own:
                own.execute("insert into t values (?)", (n,))

        with closing(sqlite3.connect(tmp_path / "app.db")) as db, ThreadPoolExecutor(1) as pool:
            job = pool.submit(insert, 1)
            db.execute("insert into t values (2)")
            db.commit()
            job.result()
            return tuple(n for (n,) in db.execute("select n from t"))

    report = explore(program)
    assert (report.verdict, set(report.outcomes)) == ("safe", {(1, 2), (2, 1)})
