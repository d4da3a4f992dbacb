"""Run a cell of the book as a notebook would, and give back what it shows."""

import contextlib
import html
import io
import json
import linecache
import os
import sys
import traceback
import warnings
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from types import ModuleType
from typing import Any

from pyodide.code import eval_code

import helpers
import warpcheck
from helpers import exercises
from helpers.book.browser import numba_names
from helpers.checking import progress
from helpers.checking.judge import is_starter, judge
from helpers.exercises.starters import STARTERS
from warpcheck.adapters.numba import launches_go_to
from warpcheck.gpu.card import stand_in_card
from warpcheck.languages.base import NO_COMPILER
from warpcheck.languages.numba.arrays import DeviceArray, host_functions
from warpcheck.source.origins import count_as_installed, is_learners, quote
from warpcheck.spec.verdict import FAILED, NOT_ATTEMPTED, Verdict
from warpcheck.views.markup import SPACED, panel, paragraphs, preformatted
from warpcheck.views.report import Report
from warpcheck.views.verdicts import STATUS_HEADINGS, VerdictReport

MOST_PRINTED, MOST_REPORTS = 10_000, 3
NOT_COMPILED = (
    "Numba's compiler was not run, since a browser has none. It may refuse a kernel that the "
    "tracer takes."
)
PRELUDES = json.loads(files("helpers.book.browser").joinpath("preludes.json").read_text())


class Printed(io.StringIO):
    def write(self, text: str) -> int:
        if (room := MOST_PRINTED - self.tell()) > 0:
            super().write(text if len(text) < room else f"{text[:room]}\n(and more)")
        return len(text)


class Cell:
    """One run. `entry` is the exercise's in a progress file, which a check brings up to date."""

    count = 0

    def __init__(self, key: str, entry: dict[str, Any]) -> None:
        self.key, self.entry = key, entry
        self.verdict: Verdict | None = None
        self.reports: list[Report | VerdictReport] = []
        self.launches = 0
        self.module = sys.modules["__main__"] = ModuleType("__main__")
        vars(helpers).update(check=self.check, diagnose=self.diagnose)
        vars(self.module)["helpers"] = helpers

    def execute(self, source: str) -> object:
        Cell.count += 1
        name = f"<cell {Cell.count}>"
        linecache.cache[name] = (len(source), None, source.splitlines(True), name)
        return eval_code(source, vars(self.module), filename=name)

    def check(self, exercise_id: str, answer: object) -> None:
        if exercise_id != self.key:
            raise ValueError(f"This cell cannot check {exercise_id!r}. Go to its own exercise.")
        exercise = exercises.find(exercise_id)
        self.verdict = verdict = judge(exercise, answer, run=lambda job: job())
        verdict.notes = [x for x in verdict.notes if x != NO_COMPILER]  # ours says why
        if verdict.status != NOT_ATTEMPTED and not is_starter(answer, STARTERS.get(exercise_id)):
            progress.update(self.entry, verdict)
        self.reports.append(VerdictReport(exercise.title, verdict))

    def diagnose(self, kernel: object, grid: Any, block: Any, *args: object, **more: Any) -> None:
        values = [x._contents if isinstance(x, DeviceArray) else x for x in args]
        report = warpcheck.diagnose(kernel, grid, block, *values, **more)
        self.launches += 1
        self.reports.append(report)
        self.reports.sort(key=lambda x: not getattr(x, "findings", True))
        del self.reports[MOST_REPORTS:]

    def configure(
        self, kernel: object, grid: Any, block: Any, stream: object = 0, sharedmem: int = 0
    ) -> Callable[..., None]:
        return lambda *args: self.diagnose(kernel, grid, block, *args, shared_bytes=sharedmem)

    def forall(self, kernel: object, tasks: int, tpb: int = 256) -> Callable[..., None]:
        return self.configure(kernel, -(-tasks // tpb), tpb)

    def html(self, source: str) -> str:
        for definition in PRELUDES.get(self.key, ()):
            with contextlib.suppress(ImportError, NameError, AttributeError):  # another language's
                self.execute(definition)
        error, printed = "", Printed()
        with (
            contextlib.redirect_stdout(printed),
            contextlib.redirect_stderr(printed),
            launches_go_to(self.configure, self.forall),
        ):
            try:
                if (value := self.execute(source)) is not None:
                    print(repr(value))
            except BaseException as raised:
                error = error_html(raised)
        parts = [error, *(report._repr_html_() for report in self.reports)]
        if self.launches > MOST_REPORTS:
            parts.append(paragraphs(f"Those are {MOST_REPORTS} of {self.launches:,} launches."))
        if text := printed.getvalue():
            parts += [paragraphs("Your code printed:"), preformatted(html.escape(text))]
        if self.key in PRELUDES and not (self.verdict or error):
            call = f'`helpers.check("{self.key}", your_function)`'
            parts.append(paragraphs(f"Nothing was checked. End the cell with {call}."))
        is_numba = self.verdict and exercises.find(self.key).language == "numba"
        if is_numba or self.launches:
            parts.append(f'<p style="{SPACED};opacity:0.75">{NOT_COMPILED}</p>')
        return "".join(parts) or paragraphs("The code ran, and launched no kernel.")


def error_html(error: BaseException) -> str:
    places = [(x.filename, x.lineno or 0) for x in traceback.extract_tb(error.__traceback__)]
    message = str(error)
    if isinstance(error, SyntaxError) and is_learners(error.filename or ""):
        places, message = [(error.filename or "", error.lineno or 0)], error.msg
    if isinstance(error, ModuleNotFoundError):
        message = (
            f"The browser has NumPy, `numba.cuda` and Python's own modules, and no `{error.name}`."
        )
    lines = "".join(f"line {number} | {text}" for number, text in quote(reversed(places)))
    words = paragraphs(f"{type(error).__name__}: {message}")
    return panel(STATUS_HEADINGS[FAILED][2], words + preformatted(html.escape(lines)))


def run(key: str, source: str, stored_entry: str) -> str:
    """As JSON. A stored entry that makes no sense is started afresh."""
    entry = json.loads(stored_entry)
    cell = Cell(key, entry if progress.is_entry(entry) else {})
    shown = cell.html(source)
    status, mistake = (cell.verdict.status, cell.verdict.label) if cell.verdict else ("", "")
    return json.dumps({"html": shown, "entry": cell.entry, "status": status, "mistake": mistake})


warnings.simplefilter("ignore")
os.environ["CUDA_VISIBLE_DEVICES"] = ""
count_as_installed(Path(json.__file__).parents[1])  # here the standard library is an archive
numba_names.install(host_functions(stand_in_card((8, 0)), lambda *_: None, lambda _: None))
