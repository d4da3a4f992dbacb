"""Show a check's report, a hint or a solution, as text and as HTML."""

from dataclasses import dataclass

from helpers.checking.exercise import Exercise
from warpcheck.spec.verdict import FAILED, NOT_ATTEMPTED, PASSED, Verdict
from warpcheck.views.markup import SPACED, folded, inline, panel, paragraphs, preformatted
from warpcheck.views.verdicts import VerdictReport

BLUE = "#2E8BC9"


def highlighted(code: str) -> str:
    from pygments import highlight, style, token
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import PythonLexer

    class MidTones(style.Style):
        """These read on white and on black."""

        styles = {
            token.Keyword: BLUE,
            token.Comment: "#8A8A8A",
            token.Literal: "#1A9C74",
            token.Name.Decorator: "#C76A9F",
        }

    formatter = HtmlFormatter(style=MidTones, noclasses=True, nowrap=True)
    return highlight(code, PythonLexer(), formatter).rstrip()


def solution_html(exercise: Exercise) -> str:
    return preformatted(highlighted(exercise.solution_code()[0])) + paragraphs(exercise.explanation)


def hints_html(exercise: Exercise) -> str:
    """Each hint holds the next, so they can only be opened in order."""
    nested, total = "", len(exercise.hints)
    for number in range(total, 0, -1):
        nested = folded(
            f"Hint {number} of {total}", paragraphs(exercise.hints[number - 1]) + nested
        )
    return nested


@dataclass(frozen=True, repr=False)
class Shown:
    """Something with a plain form and a rich one."""

    text: str
    html: str

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return self.html


def show_hint(exercise: Exercise, number: int) -> Shown:
    heading, text = f"Hint {number} of {len(exercise.hints)}", exercise.hints[number - 1]
    if number == len(exercise.hints):
        text += f'\n\nThat is the last hint. `helpers.solution("{exercise.id}")` shows a solution.'
    body = f'<p style="{SPACED}"><b>{heading}</b></p>{paragraphs(text)}'
    return Shown(f"{heading}: {text}", panel(BLUE, body))


def show_solution(exercise: Exercise) -> Shown:
    heading = f"A solution: {exercise.title}"
    text = f"{heading}\n\n{exercise.solution_code()[0]}\n\n{exercise.explanation}"
    body = f'<p style="{SPACED}"><b>{inline(heading)}</b></p>{solution_html(exercise)}'
    return Shown(text, panel(BLUE, body))


class CheckReport(VerdictReport):
    """The result of `helpers.check`. It is true only if `status` is "passed"."""

    def __init__(self, exercise: Exercise, verdict: Verdict) -> None:
        super().__init__(exercise.title, verdict)
        self._exercise, self.exercise = exercise, exercise.id

    def _heading(self) -> str:
        return f"{super()._heading()} ({self.exercise})"

    def _help_html(self) -> str:
        solution = solution_html(self._exercise)
        if self.status == PASSED:
            return folded("Compare with our solution", solution)
        return hints_html(self._exercise) + folded("Solution", solution)

    def __repr__(self) -> str:
        if self.status not in (FAILED, NOT_ATTEMPTED):
            return super().__repr__()
        return f'{super().__repr__()}\nFor help: helpers.hint("{self.exercise}")'
