"""The course's exercises: every `Exercise` in a module named lesson_NN of this package."""

import difflib
import functools
import importlib
import pkgutil
from collections import Counter
from typing import Any

from helpers.checking import Exercise
from helpers.checking.overview import Overview
from helpers.checking.progress import record
from helpers.checking.report import CheckReport, Shown, show_hint, show_solution
from helpers.exercises.starters import STARTERS
from warpcheck.spec.verdict import PASSED

hints_shown: Counter[str] = Counter()


def check(exercise_id: str, answer: Any) -> CheckReport:
    """Try `answer`, your host function, on the exercise's cases, and report what is wrong.

    The report's `status` is "passed", "failed", "not_attempted" or "needs_gpu". The answer runs in
    another process, so nothing that it does can harm this one. Where the task asks for host code in
    C++, `answer` is that text. An answer that passes is saved, for `answers`.
    """
    from helpers.checking import saved
    from helpers.checking.judge import is_starter, judge

    exercise = find(exercise_id)
    verdict = judge(exercise, answer)
    if not is_starter(answer, STARTERS.get(exercise.id)):
        verdict.notes += record(exercise.id, verdict)
    if verdict.status == PASSED:
        verdict.notes += saved.keep(exercise, answer)
    return CheckReport(exercise, verdict)


def answers(*exercise_ids: str) -> dict[str, Any]:
    """Your latest passing answer to each exercise, by its id, or else the course's solution.

    It also shows a table of whose code each one is.
    """
    from IPython.display import display

    from helpers.checking import saved

    found = [saved.fetch(find(exercise_id)) for exercise_id in exercise_ids]
    lesson_of = {x.id: number for number, lesson in by_lesson().items() for x in lesson}
    display(saved.table(found, lesson_of))
    return {each.exercise.id: each.answer for each in found}


def hint(exercise_id: str) -> Shown:
    """The exercise's next hint. Each call gives a stronger one."""
    exercise = find(exercise_id)
    hints_shown[exercise.id] += 1
    return show_hint(exercise, min(hints_shown[exercise.id], len(exercise.hints)))


def solution(exercise_id: str) -> Shown:
    """A solution of the exercise, with its explanation."""
    return show_solution(find(exercise_id))


def progress() -> Overview:
    """What you have solved, lesson by lesson."""
    return Overview(by_lesson())


def lesson_numbers() -> list[str]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return sorted(name.removeprefix("lesson_") for name in names if name.startswith("lesson_"))


@functools.cache
def of_lesson(number: str) -> list[Exercise]:
    module = importlib.import_module(f"{__name__}.lesson_{number}")
    return [value for value in vars(module).values() if isinstance(value, Exercise)]


def by_lesson() -> dict[str, list[Exercise]]:
    return {number: of_lesson(number) for number in lesson_numbers()}


def find(exercise_id: str) -> Exercise:
    if not isinstance(exercise_id, str):
        kind = type(exercise_id).__name__
        raise TypeError(f'The exercise\'s id comes first, such as "vector_add". This is a {kind}.')
    ids = []
    for number in lesson_numbers():
        for exercise in of_lesson(number):
            if exercise.id == exercise_id:
                return exercise
            ids.append(exercise.id)
    close = difflib.get_close_matches(exercise_id, ids, n=1)
    guess = f"Did you mean {close[0]!r}? " if close else ""
    raise ValueError(
        f"There is no exercise {exercise_id!r}. {guess}The exercises are: {', '.join(ids)}."
    )
