"""Each exercise's latest passing answer, as a Python file. docs/checker.md describes its form."""

import hashlib
import html
import importlib.util
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from helpers import lessons
from helpers.checking import progress
from helpers.checking.exercise import Exercise
from helpers.checking.export import as_python
from helpers.checking.report import BLUE, Shown
from warpcheck.views.markup import panel

VERSION = 1
STAMP = re.compile(r"^# Saved answer, version (\d+), passed (\S+), checksum (\w+)$", re.MULTILINE)
COURSES = "the course's"


class Fetched(NamedTuple):
    exercise: Exercise
    answer: Any
    whose: str


class Stamp(NamedTuple):
    version: int
    passed: str
    intact: bool  # whether the code below it is still what passed


def checksum(code: str) -> str:
    lines = [line.rstrip() for line in code.splitlines() if line.strip()]
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]


def read(path: Path) -> str:
    return importlib.util.decode_source(path.read_bytes())


def stamp_of(path: Path) -> Stamp:
    with suppress(SyntaxError, UnicodeError):  # it is not text
        if found := STAMP.search(text := read(path)):
            return Stamp(int(found[1]), found[2], checksum(text[found.end() :]) == found[3])
    return Stamp(VERSION, "", intact=False)


def keep(exercise: Exercise, answer: object) -> list[str]:
    """Save an answer that has passed. Returns what the learner should know, and never raises."""
    try:
        code, now = as_python(answer), datetime.now(UTC).isoformat(timespec="seconds")
        compile(code, exercise.id, "exec")
        heading = f'# Your answer to "{exercise.title}", from Warp by Warp.\n'
        heading += f"# Saved answer, version {VERSION}, passed {now}, checksum {checksum(code)}\n\n"
        return store(progress.location(), f"{exercise.id}.py", heading + code)
    except Exception as problem:  # whatever it is, the verdict and the earlier answer must stand
        return [f"This answer is not saved for later lessons: {problem}."]


def store(progress_file: Path, name: str, text: str) -> list[str]:
    path, notes = progress.answers_folder(progress_file) / name, []
    with progress.locked(progress_file, path):
        path.parent.mkdir(exist_ok=True)
        old = stamp_of(path) if path.exists() else None
        if old and old.version > VERSION:
            raise progress.TooNew(f"{path} is from a newer version of the course")
        if old and not old.intact:
            kept = shutil.copy(path, progress.free_name(path, "changed"))
            notes.append(f"{path} had been changed or damaged. It is kept as {Path(kept).name}.")
        progress.replace_text(path, text)
    return notes


def copy_all(source: Path, target: Path) -> None:
    """From one progress file to another. Where both have an answer, the later one wins."""
    for path in progress.answers_folder(source).glob("*.py"):
        ours, theirs = stamp_of(path), progress.answers_folder(target) / path.name
        if ours.passed and (not theirs.exists() or stamp_of(theirs).passed <= ours.passed):
            with suppress(progress.TooNew):
                store(target, path.name, read(path))


def fetch(exercise: Exercise) -> Fetched:
    path = progress.answers_folder(progress.location()) / f"{exercise.id}.py"
    try:
        stamp = stamp_of(path)
        if stamp.version > VERSION:
            why = f"{path} is from a newer version of the course"
        else:
            answer = lessons.import_source(read(path)).answer
            state = f"passed on {stamp.passed[:10]}"
            if not stamp.intact:
                state = f"but {path} has changed since it passed"
            return Fetched(exercise, answer, f"yours, {state}")
    except FileNotFoundError:
        why = "run your passing answer's check again, to save it" if is_solved(exercise) else ""
    except Exception as problem:  # the file is code, so it can raise anything
        why = f"{path} is damaged or cannot run here ({type(problem).__name__}: {problem})"
    code, name = exercise.solution_code()
    solution = getattr(lessons.import_source(code), name)
    return Fetched(exercise, solution, f"{COURSES}: {why or 'you have not passed it yet'}")


def is_solved(exercise: Exercise) -> bool:
    with suppress(ValueError, OSError, KeyError):
        return bool(progress.read(progress.location())["exercises"][exercise.id]["solved"])
    return False


def table(found: Sequence[Fetched], lesson_of: Mapping[str, str]) -> Shown:
    rows = [("Lesson", "Exercise", "Whose code runs")]
    rows += [(lesson_of[x.exercise.id], x.exercise.title, x.whose) for x in found]
    width = max(len(title) for _, title, _ in rows)
    text = "\n".join(f"{number:7} {title:{width}}  {whose}" for number, title, whose in rows)
    markup = ""
    for row in rows:
        tag = "td" if markup else "th"
        cells = (f'<{tag} style="text-align:left">{html.escape(cell)}</{tag}>' for cell in row)
        markup += f"<tr>{''.join(cells)}</tr>"
    return Shown(text, panel(BLUE, f"<table>{markup}</table>"))
