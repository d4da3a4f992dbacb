"""The table that `helpers.progress()` shows."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from helpers.checking import progress
from helpers.checking.exercise import Exercise
from helpers.machine import inspect_machine, no_build
from warpcheck.gpu import needs
from warpcheck.spec.verdict import FAILED, NEEDS_GPU, NOT_ATTEMPTED, PASSED
from warpcheck.views.markup import SPACED, inline, paragraphs
from warpcheck.views.verdicts import STATUS_HEADINGS

WORDS = {PASSED: "solved", FAILED: "tried", NEEDS_GPU: "needs a GPU", NOT_ATTEMPTED: "not tried"}
CELL_STYLE = "text-align:left;vertical-align:top;padding:0.3em 0.8em"


def out_of_reach(exercises: Iterable[Exercise]) -> dict[str, str]:
    """By id, what this machine lacks for those exercises that no answer can pass here."""
    machine_for = functools.cache(inspect_machine)
    lacks = {}
    for exercise in exercises:
        library = "cute" if exercise.language == "layout" else exercise.language
        if why := no_build(library):
            lacks[exercise.id] = why
        elif not exercise.passes_without_gpu and (
            unmet := machine_for(library).unmet(exercise.need)
        ):
            lacks[exercise.id] = needs.describe(", ".join(unmet))
    return lacks


class Overview:
    """`solved` lists the ids of the exercises that have ever passed.

    `out_of_reach` has the others that cannot be passed on this machine, with what each needs.
    """

    def __init__(self, lessons: Mapping[str, Sequence[Exercise]]) -> None:
        self._lessons, self._note = lessons, ""
        self._entries: dict[str, Any] = {}
        try:
            self._entries = progress.read(progress.location())["exercises"]
            if (folder := progress.answers_folder(progress.location())).is_dir():
                self._note = f"Your passing answers are saved in `{folder}`."
        except progress.Damaged as problem:
            self._note = f"{problem} The next check sets it aside and starts a new one."
        except (progress.TooNew, OSError) as problem:
            self._note = f"Your progress cannot be read: {problem}"
        exercises = [exercise for lesson in lessons.values() for exercise in lesson]
        self.solved = [exercise.id for exercise in exercises if self._state(exercise) == PASSED]
        self.total = len(exercises)
        self.out_of_reach = out_of_reach(x for x in exercises if x.id not in self.solved)

    def _state(self, exercise: Exercise) -> str:
        entry = self._entries.get(exercise.id, {})
        if entry.get("solved"):
            return PASSED
        last = entry.get("last_status")
        return last if last in (FAILED, NEEDS_GPU) else NOT_ATTEMPTED

    def _in_reach(self, exercises: Sequence[Exercise]) -> list[Exercise]:
        return [exercise for exercise in exercises if exercise.id not in self.out_of_reach]

    def _tally(self, exercises: Sequence[Exercise]) -> str:
        return f"{sum(exercise.id in self.solved for exercise in exercises)} of {len(exercises)}"

    @property
    def _heading(self) -> str:
        apart = len(self.out_of_reach)
        more = f", and {apart} more that cannot be passed on this machine" if apart else ""
        return f"{len(self.solved)} of {self.total - apart} exercises solved{more}"

    def _apart(self) -> dict[str, list[tuple[str, Exercise]]]:
        """The exercises out of reach, each with its lesson, under a heading for what they need."""
        groups: dict[str, list[tuple[str, Exercise]]] = {}
        for number, exercises in self._lessons.items():
            for exercise in (x for x in exercises if x.id in self.out_of_reach):
                heading = f"Not on this machine, for lack of {self.out_of_reach[exercise.id]}"
                groups.setdefault(heading, []).append((number, exercise))
        return groups

    def _line(self, exercise: Exercise) -> str:
        state = self._state(exercise)
        return f"  {STATUS_HEADINGS[state][0]} {exercise.id}: {WORDS[state]}"

    def __repr__(self) -> str:
        lines = [self._heading, *filter(None, [self._note])]
        for number, exercises in self._lessons.items():
            if here := self._in_reach(exercises):
                lines += [f"Lesson {number}: {self._tally(here)}", *map(self._line, here)]
        for heading, group in self._apart().items():
            lines += [f"{heading}:", *(f"{self._line(x)} (lesson {n})" for n, x in group)]
        return "\n".join(lines)

    def _item(self, exercise: Exercise) -> str:
        state = self._state(exercise)
        mark, _, colour = STATUS_HEADINGS[state]
        remark = f" <i>({WORDS[state]})</i>" if state in (FAILED, NEEDS_GPU) else ""
        title = inline(f"{exercise.title} `{exercise.id}`")
        return f'<b style="color:{colour}" title="{WORDS[state]}">{mark}</b> {title}{remark}'

    def _repr_html_(self) -> str:
        rows = [row("th", "Lesson", "Solved", "Exercises")]
        for number, exercises in self._lessons.items():
            if here := self._in_reach(exercises):
                rows.append(
                    row("td", number, self._tally(here), "<br>".join(map(self._item, here)))
                )
        parts = [
            f'<p style="{SPACED}"><b>{self._heading}</b></p>',
            paragraphs(self._note),
            table(rows),
        ]
        for heading, group in self._apart().items():
            parts += [
                paragraphs(f"{heading}:"),
                table(row("td", n, self._item(x)) for n, x in group),
            ]
        return "".join(parts)


def row(tag: str, *cells: str) -> str:
    return "<tr>" + "".join(f'<{tag} style="{CELL_STYLE}">{x}</{tag}>' for x in cells) + "</tr>"


def table(rows: Iterable[str]) -> str:
    return f'<table style="margin-left:0">{"".join(rows)}</table>'
