"""Each solution passes, each blank fails, and a usual mistake gets its own hint."""

import inspect
import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sim
from sim.classroom.exercises import Exercises, catalogue
from sim.classroom.exercises.exercise import Dice
from sim.classroom.marking.cells import read_cells

NAMES = list(catalogue())
LONG = {"5b", "5c", "5d"}  # their solutions take seconds
BEANS = "import threading, time\nfrom reference_impl import *\nfrom sim.races import together\n"


def test_there_are_enough_of_each_kind_and_every_notebook_has_its_own(notebooks, solutions):
    kinds = Counter(exercise.kind for exercise in catalogue().values())
    assert min(kinds[kind] for kind in ("predict", "size", "break", "repair")) >= 3
    assert len(NAMES) >= 15
    assert list(solutions) == NAMES
    for lesson, path in enumerate(notebooks):
        cells, own = read_cells(path), [name for name in NAMES if name[0] == str(lesson)]
        assert [name for cell in cells for name in cell.checks] == own
        assert [name for cell in cells for name in cell.questions] == own


@pytest.mark.parametrize("name", [name for name in NAMES if name not in LONG])
def test_the_solution_passes(name, solutions, answer):
    assert answer(solutions[name]).status == "right"


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_solution_passes_for_other_students(name, solutions, answer):
    students = range(1 if name in LONG else 2 if catalogue()[name].kind == "repair" else 12)
    assert [student for student in students if not answer(solutions[name], student)] == []


@pytest.mark.parametrize("name", NAMES)
def test_what_is_handed_out_fails(name, notebooks, answer):
    (cell,) = [cell for cell in read_cells(notebooks[int(name[0])]) if name in cell.checks]
    feedback = answer(BEANS + cell.source)
    assert feedback.status == ("blank" if "=..." in cell.source else "wrong")
    assert "cannot" not in feedback.message  # it fails for its fault, and not for want of a verdict


@pytest.mark.parametrize(
    ("name", "parts", "hint"),
    [
        ("0a", "rogue=q.orders, asynchronous=q.workers, queue=0", "You have rogue and queue right"),
        ("1a", "0, len(q.customers), len(q.customers) - len(q.unpaid)", "Is it the caller's?"),
        ("2a", "[sum(q.amounts)]", "you miss 6"),
        ("2a", "[0]", "No schedule gives 0"),
        ("2b", "q.names * 2 * q.times", "That ends at"),
        ("2b", "q.names[0]", "moves to make, and you give 1"),
        ("3a", "q.sound + q.shaky, q.sound + q.shaky, q.poisoned", "No rollback calls an e-mail back"),
        ("3b", "'<sun-ejb-jar>'", "sun-ejb-jar.xml"),
        ("4a", "len(q.firmly + q.gently), 0, 0", "whether a job has started"),
        ("4b", "q.workers", "so do fewer"),
        ("4b", "1", "a worker is left"),
        ("5a", "q.max_size, q.max_size, 0", "what would make the pool grow"),
        ("5b", "int(q.load)", "grows for ever"),
        ("5b", "int(q.load) + 1", "keeps up on average"),
        ("5b", "100", "so would fewer"),
        ("5c", "0", "That rejects"),
        ("5c", "1000", "the mean wait is"),
        ("5d", "3", "still holds"),
        ("5d", "100", "so would less"),
        ("5d", "1.2", "in percent"),
        ("6a", "q.heap / q.payload / q.per_minute", "give their memory back"),
        ("6b", "q.heap // q.largest", "Running jobs hold"),
        ("6b", "q.heap // q.usual", "worst day"),
        ("6b", "1", "so is a longer queue"),
        ("7a", "q.clients / q.interval", "Some are reading"),
        ("7b", "lambda status: 100", "Ask more often"),
        ("7b", "lambda status: 1.5 * q.most_lag", "no chance of a yes"),
        ("7b", "lambda status: status.typo", "AttributeError"),
        ("7b", "lambda status: 0", "from 0.001"),
        ("8a", "1000", "too many"),
        ("8b", "4", "one job in twenty"),
        ("8b", "200", "so would fewer"),
    ],
)
def test_a_usual_mistake_gets_its_hint(name, parts, hint, answer):
    feedback = answer(f"q = me.question('{name}')\nme.check('{name}', {parts})")
    assert feedback.status == "wrong"
    assert hint in feedback.message


AFTER_COMMIT = r"self.context.after_commit\((.*?\(\)\.\w+), (.*)\)"


@pytest.mark.parametrize(
    ("name", "pattern", "replacement", "hint"),
    [
        ("1b", AFTER_COMMIT, r"\1(\2)", "has not paid, and has a report"),
        ("1b", AFTER_COMMIT, r"self.build(\2)", "keeps the client waiting"),
        ("1b", AFTER_COMMIT, r"together(lambda: self.render(\2))", "does not know"),
        ("1b", AFTER_COMMIT, "pass", "has no report"),
        ("2c", "with own_lock", "if True", "built 2 times"),
        ("2c", r"if customer not in self.reports", "if True", "times"),
        ("2c", r"return self.reports\[customer\]", "return None", "not its report"),
        ("2d", r"with first.lock, second.lock", "if True", "balances end at"),
        ("2d", r"with first.lock, second.lock", "with first.lock, threading.Lock(), first.lock", "Deadlock"),
        ("2d", r", second.lock:\n(.*)\n", r":\n\1\n    with first.lock:\n", "The auditor counts"),
        ("3c", r"if not self.db.execute\(.*", "if True:", "charged twice"),
        ("3c", r'bill\["invoice"\]', 'bill["amount"]', "Go by the number"),
        (
            "3c",
            r"if not self.db.execute\(.*",
            "if bill['invoice'] not in SEEN and not SEEN.add(bill['invoice']):",
            "not sets",
        ),
        ("4c", r"return AsyncResult\(page\)", "return AsyncResult(pages)", "The Future gives"),
        ("4c", r"self.context.was_cancel_called\(\)", "True", "every page is due"),
        ("4d", "@asynchronous", "", "keeps the client waiting"),
        ("4d", "@stateless", "", "cannot deploy"),
        ("6c", AFTER_COMMIT, r"\1(\2)", "before the commit"),
        ("1b", r"self.render\(customer\)", "f'report for {customer}'", "`render` is left out"),
        ("4c", r"self.print_page\(page\)", "pass", "every page is due"),
        ("4d", r"self.write\(title\)", "f'a chapter on {title}'", "`write` is left out"),
        ("6c", r"self.read_text\(document\)", "'the text'", "`read_text` is left out"),
    ],
)
def test_a_spoilt_repair_fails(name, pattern, replacement, hint, solutions, answer):
    spoilt, changes = re.subn(pattern, replacement, solutions[name])
    feedback = answer(BEANS + "SEEN = set()\n" + spoilt)
    assert changes
    assert feedback.status == "wrong"
    assert hint in feedback.message


def test_a_sleep_that_makes_real_runs_lucky_does_not_pass(notebooks, answer):
    (cell,) = [cell for cell in read_cells(notebooks[1]) if "1b" in cell.checks]
    feedback = answer(
        BEANS + cell.source.replace("        if self.db", "        time.sleep(5)\n        if self.db")
    )
    assert "has paid, and has no report" in feedback.message
    assert "See the schedule" in feedback._repr_html_()


@pytest.mark.parametrize("name", ["1b", "4c", "4d", "6c"])
def test_a_failing_schedule_does_not_blame_the_container(name, notebooks, answer):
    (cell,) = [cell for cell in read_cells(notebooks[int(name[0])]) if name in cell.checks]
    evidence = answer(BEANS + cell.source).evidence
    assert any(row.file.startswith("<answer") for row in evidence.failure.rows)
    assert not re.search(r"in the container|\w\.py[:,]", str(evidence))


def test_a_question_says_whether_its_numbers_are_only_a_sample():
    assert "sample numbers" in repr(Exercises("Your student ID").question("5b"))
    assert "your own numbers" in repr(Exercises("ada").question("5b"))


def test_a_repair_that_the_explorer_cannot_see_through_does_not_pass():
    namespace = {}
    exec(
        "def transfer(source, target, amount):\n source.balance -= amount; target.balance += amount",
        namespace,
    )
    assert not Exercises("ada").check("2d", namespace["transfer"])


@pytest.mark.parametrize("name", ["5b", "5c", "5d"])
def test_a_formula_judges_as_the_simulator_measures(name):
    question = Exercises("ada").question(name)
    scenario = question.scenario.replace({"duration": "4h", "pool.size": int(question.load) + 3})
    low, high = sim.simulate(scenario).metrics.loc["wait_p95", ["low", "high"]]
    assert 0.9 * low < question._wait(scenario.pool.size) < 1.1 * high


@settings(max_examples=15)
@given(st.text(min_size=1).filter(str.strip))
def test_every_student_has_sizes_that_can_be_met_and_a_question_that_reads(student):
    me = Exercises(student)
    assert sum(bool(me.check("5b", workers)) for workers in range(8, 28)) == 1
    assert sum(bool(me.check("5c", places)) for places in range(5, 31)) >= 5
    assert sum(bool(me.check("5d", percent)) for percent in range(5, 45)) == 3
    assert all(repr(me.question(name)).startswith(name) for name in NAMES)


def test_the_numbers_follow_from_the_id_however_it_is_typed():
    def questions(student):
        return [repr(Exercises(student).question(name)) for name in NAMES]

    assert questions("s1234567") == questions(" S1234567 ") == questions("\uff531234567")
    assert questions(1234567) == questions("1234567")
    assert (
        sum(a != b for a, b in zip(questions("s1234567"), questions("s1234568"), strict=True))
        >= len(NAMES) - 2
    )
    assert Dice("abc").between(0, 255) == 0xAD  # the last byte of SHA-256("abc") in FIPS 180


@pytest.mark.parametrize("form", [str, float, np.int64, np.float64])
def test_a_number_may_come_in_any_form(form):
    me = Exercises("ada")
    (right,) = [workers for workers in range(1, 30) if me.check("5b", workers)]
    assert me.check("5B", workers=form(right))


@pytest.mark.slow
@pytest.mark.parametrize(
    "nonsense", ["<b>many</b>", -1, float("nan"), 10**400, True, [[]], object(), int, len]
)
def test_nonsense_is_wrong_and_never_a_traceback(nonsense):
    me = Exercises("ada")
    for name in NAMES:
        parts = inspect.signature(me.question(name).judge).parameters
        feedback = me.check(name, **dict.fromkeys(parts, nonsense))
        assert feedback.status == "wrong"
        assert "<b>many" not in feedback._repr_html_()


def test_a_slip_in_the_call_is_explained():
    assert 'check("5a", early=..., later=..., rejected=...)' in Exercises("ada").check("5a", erly=3).message
    with pytest.raises(sim.InputError, match="Choose from 5a, 5b"):
        Exercises("ada").question("5z")
    with pytest.raises(sim.InputError, match="in quotes"):
        Exercises(...)
