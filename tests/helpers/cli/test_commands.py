import json
import shlex
import sys
from unittest import mock

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from helpers import lessons
from helpers.benchmarks import Benchmark, all_benchmarks
from helpers.benchmarks.contest import Contest
from helpers.cli import bench, doctor, lab, main, record
from helpers.lessons import copies, recordings
from helpers.machine import Machine, installation


@pytest.fixture
def lesson(tmp_path, monkeypatch):
    monkeypatch.setattr(lessons, "FOLDER", tmp_path)
    monkeypatch.setattr(recordings, "FOLDER", tmp_path / "recorded")
    printed = new_output("stream", text="see /tmp/ipykernel_1/23.py and /home/me/lib/x.py\n")
    widget = new_output("display_data", {"image/png": "AA==", record.WIDGET_VIEW: {}})
    cells = [
        new_markdown_cell("Words."),
        new_code_cell("# needs: gpu\nx = 1", outputs=[printed, widget], execution_count=1),
    ]
    nbformat.write(new_notebook(cells=cells), tmp_path / "00_first.ipynb")
    return tmp_path / "00_first.ipynb"


def edit(path, index, source):
    notebook = nbformat.read(path, as_version=4)
    notebook.cells[index].source = source
    nbformat.write(notebook, path)


def test_copies_start_clean_and_are_never_overwritten(lesson, tmp_path):
    (copy,) = copies.copy_missing(tmp_path / "mine")
    assert nbformat.read(copy, as_version=4).cells[1].outputs == []
    edit(copy, 1, "my work")
    edit(lesson, 1, "an update")
    assert copies.copy_missing(tmp_path / "mine") == []
    assert lessons.code_cells(copy) == ["my work"]


def test_after_an_update_a_fresh_copy_goes_beside_the_learners(lesson, tmp_path):
    mine = tmp_path / "mine"
    (copy,) = copies.copy_missing(mine)
    edit(copy, 1, "my work")
    assert copies.outdated(mine) == []
    edit(lesson, 1, "an update")
    assert copies.outdated(mine) == [lesson]
    assert main(["fresh", "0", "--dir", str(mine)]) == 0
    assert lessons.code_cells(copy) == ["my work"]
    assert lessons.code_cells(mine / "00_first-2.ipynb") == ["an update"]
    assert copies.outdated(mine) == []


def test_fresh_goes_to_the_folder_that_lab_was_given(lesson, tmp_path, monkeypatch):
    monkeypatch.delenv("COURSE_LESSONS", raising=False)
    never_returns = mock.patch("os.execv", side_effect=SystemExit)
    with mock.patch.dict("os.environ"), never_returns, pytest.raises(SystemExit):
        main(["lab", "--dir", str(tmp_path / "mine")])
    edit(tmp_path / "mine" / lesson.name, 1, "my work")
    assert main(["fresh", "0"]) == 0 and (tmp_path / "mine/00_first-2.ipynb").exists()


def test_a_truncated_copy_is_called_damaged_and_its_whole_cells_are_rescued(lesson, tmp_path):
    mine = tmp_path / "my lessons"
    (copy,) = copies.copy_missing(mine)
    edit(copy, 0, "my notes, in µs {")
    cut = copy.read_bytes().partition(b"x = 1")[0]
    copy.write_bytes(cut)
    assert copies.copy_missing(mine) == []
    (advice,) = lab.news(mine)
    assert advice.startswith("00_first.ipynb is damaged")

    command = shlex.split(advice.split("`")[1])
    assert main(command[command.index("fresh") :]) == 0
    assert copy.read_bytes() == cut
    rescued = lessons.read(mine / "00_first-rescued.ipynb")
    assert [cell.source for cell in rescued.cells] == ["my notes, in µs {"]
    assert lessons.code_cells(mine / "00_first-2.ipynb") == lessons.code_cells(lesson)
    assert copies.outdated(mine) == []


@pytest.mark.parametrize("contents", [b"", b"\0\xff" * 9, b"[]", b'{"cells": [{"cell_'])
def test_a_copy_with_no_whole_cell_gets_only_a_clean_one(contents, lesson, tmp_path, capsys):
    (copy,) = copies.copy_missing(tmp_path / "mine")
    copy.write_bytes(contents)
    assert main(["fresh", "0", "--dir", str(copy.parent)]) == 0
    assert "is damaged" in capsys.readouterr().out and copy.read_bytes() == contents
    assert {path.name for path in copy.parent.iterdir()} == {copy.name, "00_first-2.ipynb"}


@pytest.mark.parametrize(
    ("environment", "folder", "on_path", "on_hub", "typed"),
    [
        ("checkout/.venv", "checkout", True, False, "./course"),
        ("checkout/.venv", ".", True, False, "{0}/checkout/course"),
        ("checkout/.venv", ".", True, True, "course"),
        ("conda", "checkout", True, False, "course"),
        ("not-activated", ".", False, False, "{0}/not-activated/bin/python -m helpers"),
    ],
)
def test_advice_names_the_command_of_this_installation(
    environment, folder, on_path, on_hub, typed, tmp_path, monkeypatch
):
    scripts = tmp_path / environment / "bin"
    scripts.mkdir(parents=True)
    (scripts / "course").touch(0o755)
    (tmp_path / "checkout").mkdir(exist_ok=True)
    monkeypatch.setattr(installation, "LAUNCHER", tmp_path / "checkout" / "course")
    monkeypatch.setattr(installation, "SCRIPTS", scripts)
    monkeypatch.setattr(sys, "prefix", str(scripts.parent))
    monkeypatch.setattr(sys, "executable", str(scripts / "python"))
    monkeypatch.setenv("PATH", str(scripts if on_path else tmp_path))
    monkeypatch.delenv("JUPYTERHUB_USER", raising=False)
    if on_hub:
        monkeypatch.setenv("JUPYTERHUB_USER", "pupil")
    monkeypatch.chdir(tmp_path / folder)
    assert installation.course_command("fresh", "05") == f"{typed.format(tmp_path)} fresh 05"


def test_record_check_names_lessons_whose_code_changed(lesson, capsys):
    assert main(["record", "--check"]) == 1
    record.save(lesson, nbformat.read(lesson, as_version=4), "NVIDIA X", {})
    edit(lesson, 0, "Other words.")
    assert main(["record", "--check"]) == 0
    capsys.readouterr()
    edit(lesson, 1, "# needs: gpu\nx = 2")
    assert main(["record", "--check"]) == 1
    assert "00_first.ipynb: its code has changed" in capsys.readouterr().out


def test_a_recording_keeps_stills_and_drops_folders(lesson):
    record.save(lesson, nbformat.read(lesson, as_version=4), "NVIDIA X", {})
    card, (printed, widget) = recordings.find("# needs: gpu\nx = 1\n")
    assert card == "NVIDIA X"
    assert printed["text"] == "see <cell> and …/x.py\n"
    assert list(widget["data"]) == ["image/png"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["record"], "needs a GPU"),
        (["record", "--without-gpu"], "Name the lessons"),
        (["bench"], "need a GPU"),
        (["record", "77"], "no lesson '77'"),
        (["bench", "add_fortran"], "Choose from: add_numba"),
        (["bench", "--json", "no/such/rows.json"], "no folder"),
    ],
)
def test_commands_say_why_they_cannot_run(arguments, words, monkeypatch, capsys):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert main(arguments) == 1
    assert words in capsys.readouterr().err


@pytest.mark.parametrize("error", [1e-2, float("nan")])
def test_a_wrong_kernel_gets_no_rate(error):
    contest = Contest((8,), int, int, "library", 1, "GB/s", error, tolerance=1e-6)
    row = bench.measure(Benchmark("wrong", lambda: contest), Machine(None))
    assert row["rate"] is None and "the error is" in row["failure"]
    json.dumps(row, allow_nan=False)


def test_benchmark_ids_are_unique():
    ids = [benchmark.id for benchmark in all_benchmarks()]
    assert len(ids) == len(set(ids))
    assert {"add_numba", "add_cupy", "add_triton", "add_cute", "add_one_cute"} <= set(ids)


@pytest.mark.gpu
def test_bench_saves_its_rows(tmp_path):
    assert main(["bench", "add_numba", "--json", str(tmp_path / "rows.json")]) == 0
    (row,) = json.loads((tmp_path / "rows.json").read_text())
    assert row["ratio"] == row["rate"] / row["library_rate"]
    assert set(bench.FIELDS) <= set(row)


@pytest.mark.slow
def test_doctor_tries_all_four_languages_and_the_tracer_of_cpp(capsys, tmp_path, monkeypatch):
    (tmp_path / "helpers.py").touch()  # a project's own
    monkeypatch.chdir(tmp_path)
    assert main(["doctor"]) == 0
    printed = capsys.readouterr().out
    assert printed.count("\nok ") == 5 and "traced CUDA C++" in printed


def test_doctor_turns_a_traceback_into_cause_and_remedy():
    problem = doctor.explain("Traceback:\n  File x\nRuntimeError: Failed to find C compiler.\n")
    assert problem.cause == "RuntimeError: Failed to find C compiler."
    assert "gcc" in problem.remedy
