"""Every exercise: its stub in the notebook, its solution, and the answers in wrong_NN.py."""

import ast
import functools
import importlib
import importlib.util
import re

import nbformat
import pytest
from answers import Right, Wrong
from disguises import disguise, essence

import helpers
from helpers import exercises, lessons
from helpers.checking import sizes
from helpers.checking.judge import fingerprint_of
from helpers.checking.progress import location
from helpers.machine import inspect_machine
from tests.tiers import case
from warpcheck.spec.cases import lengths

EXERCISES = [
    pytest.param(number, exercise, id=f"lesson_{number}-{exercise.id}")
    for number, lesson in exercises.by_lesson().items()
    for exercise in lesson
]


@pytest.fixture(scope="module", autouse=True)
def parse_each_lesson_once():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lessons, "statements", functools.cache(lessons.statements))
        yield


def listed_answers(number):
    name = f"wrong_{number}"
    return importlib.import_module(name).ANSWERS if importlib.util.find_spec(name) else []


def answers_of_kind(kind):
    return [
        pytest.param(
            answer,
            id=f"lesson_{number}-{answer.exercise}-{answer.name}",
            marks=[pytest.mark.gpu] if getattr(answer, "gpu", False) else [],
        )
        for number in exercises.lesson_numbers()
        for answer in listed_answers(number)
        if type(answer) is kind
    ]


def can_run(exercise):
    return exercise.on_host or inspect_machine(exercise.language).has(exercise.need)


def best_status(exercise):
    """What a right answer gets on this machine."""
    return "passed" if exercise.passes_without_gpu or can_run(exercise) else "needs_gpu"


@functools.cache
def checks_in(path):
    """For each cell tagged `exercise`: the id and the answer that it checks."""
    found = []
    for cell in nbformat.read(path, as_version=4).cells:
        if "exercise" in cell.metadata.get("tags", ()):
            last = ast.parse(cell.source).body[-1]
            assert ast.unparse(last).startswith("helpers.check("), f"{path.name}: {cell.source}"
            exercise_id, answer = last.value.args
            found.append((exercise_id.value, ast.unparse(answer)))
    return found


def stub_of(number, exercise):
    path = lessons.find_lesson(number)
    answers = [answer for name, answer in checks_in(path) if name == exercise.id]
    assert len(answers) == 1, f"{path.name} needs one cell tagged `exercise` for {exercise.id}."
    names = lessons.names_bound_and_read(answers[0])[1]
    return eval(answers[0], vars(lessons.load(number, *names)))


@pytest.mark.parametrize(("number", "exercise"), EXERCISES)
def test_stub(number, exercise):
    report = helpers.check(exercise.id, stub := stub_of(number, exercise))
    allowed = {"not_attempted" if exercise.task == "write" else "failed"}
    if best_status(exercise) == "needs_gpu":
        allowed.add("needs_gpu")
    assert report.status in allowed, report
    entry = f'"{exercise.id}": "{fingerprint_of(stub)}"'
    assert not location().exists(), f"The stub counts as an attempt: put {entry} in starters.py."


@pytest.mark.parametrize(("number", "exercise"), EXERCISES)
def test_solution(number, exercise):
    report = helpers.check(exercise.id, Right(exercise.id, "solution").load())
    print(report)
    assert report.status == best_status(exercise), report
    assert not re.search("Not checked|to go on", str(report)), "The solution must be traceable."


@pytest.mark.parametrize("answer", answers_of_kind(Right))
def test_other_right_answer(answer):
    report = helpers.check(answer.exercise, answer.load())
    print(report)
    assert report.status == best_status(exercises.find(answer.exercise)), report


@pytest.mark.parametrize("answer", answers_of_kind(Wrong))
def test_wrong_answer(answer):
    if answer.gpu and not can_run(exercises.find(answer.exercise)):
        pytest.skip("needs a newer GPU")
    report = helpers.check(answer.exercise, answer.load())
    print(report)
    assert (report.status, report.mistake) == ("failed", answer.mistake), report
    for words in [answer.says] if isinstance(answer.says, str) else answer.says:
        assert words.lower() in report.cause.lower(), report


def disguised_answers():
    """All are slow together, so only each lesson's first wrong one is always tried."""
    for number, lesson in exercises.by_lesson().items():
        wrong = [x for x in listed_answers(number) if isinstance(x, Wrong) and not x.gpu]
        for answer in [*wrong, *(Right(exercise.id, "solution") for exercise in lesson)]:
            name = f"lesson_{number}-{answer.exercise}-{answer.name}"
            yield case(answer, id=name, in_ci=answer is wrong[0])


@pytest.mark.parametrize("answer", list(disguised_answers()))
def test_comments_docstrings_and_names_change_no_verdict_and_no_cause(answer):
    plain, changed = (helpers.check(answer.exercise, answer.load(x)) for x in (str, disguise))
    assert (changed.status, changed.mistake) == (plain.status, plain.mistake), changed
    assert essence(changed.cause) == essence(plain.cause)


@pytest.mark.parametrize("number", exercises.lesson_numbers(), ids="lesson_{}".format)
def test_lesson_is_complete(number):
    ids = [exercise.id for exercise in exercises.of_lesson(number)]
    wrong = [answer.exercise for answer in listed_answers(number) if isinstance(answer, Wrong)]
    assert [name for name in ids if wrong.count(name) < 2] == [], "Each needs two wrong answers."
    assert sorted(name for name, _ in checks_in(lessons.find_lesson(number))) == sorted(ids)


@pytest.mark.parametrize(("number", "exercise"), EXERCISES)
def test_each_size_is_grown_or_excused(number, exercise):
    varying = [] if exercise.on_host or exercise.threads else sizes.tied_lengths(exercise.cases)
    grown = {f"{name}.shape[{axis}]" for size in exercise.spec.sizes for name, axis in size.axes}
    excused = {name for name, why in exercise.fixed_sizes.items() if why}
    assert [group for group in varying if (grown | excused).isdisjoint(group)] == []
    assert excused <= lengths(exercise.cases[0]).keys() - grown


def test_ids_are_unique():
    ids = [exercise.id for lesson in exercises.by_lesson().values() for exercise in lesson]
    assert len(ids) == len(set(ids))
