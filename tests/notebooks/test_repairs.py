"""A lesson must still run after the learner makes the repairs that its text prescribes.

`tests/notebooks/repairs/NN.toml` lists them for lesson NN:

    [[repair]]
    cell = "def no_barrier"  # picks the cell; not needed if only one cell has `old`
    old = "if i < x.size:"   # must stand once in that cell
    new = "..."
    shows = "no faults"      # optional: what the cell must then print
"""

import re
import tomllib
from pathlib import Path

import pytest
from nbclient import NotebookClient

from helpers import lessons
from tests.tiers import case

LISTS = sorted(Path(__file__).with_name("repairs").glob("*.toml"))
IN_CI = ("00", "01", "02", "03", "05", "07", "08")


def repair(cells, old, new, cell="", shows=""):
    found = [each for each in cells if old in each.source and cell in each.source]
    places = sum(each.source.count(old) for each in found)
    assert places == 1, f"{old!r} should stand in one place, and stands in {places}."
    found[0].source = found[0].source.replace(old, new)
    return found[0], shows


def printed(cell):
    return "".join(o.get("text") or o.get("data", {}).get("text/plain", "") for o in cell.outputs)


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", [case(x, id=f"lesson_{x.stem}", in_ci=x.stem in IN_CI) for x in LISTS]
)
def test_a_lesson_runs_to_its_end_after_its_repairs(path, tmp_path):
    notebook = lessons.without_outputs(lessons.find_lesson(path.stem))
    # Exercises have their own tests, and no other cell may depend on one.
    notebook.cells = [
        cell
        for cell in notebook.cells
        if cell.cell_type == "code" and "exercise" not in cell.metadata.get("tags", [])
    ]
    repairs = tomllib.loads(path.read_text(encoding="utf-8"))["repair"]
    repaired = [repair(notebook.cells, **each) for each in repairs]
    NotebookClient(notebook, kernel_name="python3", timeout=600).execute(cwd=tmp_path)
    for cell, shows in repaired:
        assert shows in printed(cell), cell.source


@pytest.mark.parametrize("path", lessons.all_lessons(), ids=lambda path: path.stem)
def test_no_cell_counts_on_a_report_having_a_fault(path):
    """After the repair that is an IndexError. End the cell with the report itself."""
    lines = "\n".join(lessons.code_cells(path)).splitlines()
    # An assert's message is worked out only when there is a fault.
    unguarded = [line for line in lines if not re.match(r"\s*assert not \S+\.findings,", line)]
    assert [line for line in unguarded if re.search(r"findings\[-?\d+\]", line)] == []
