"""A passed answer is kept as a file, and `helpers.answers` hands it to a later lesson."""

import errno
import os
import subprocess
import sys

import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

import helpers
from helpers import exercises, lessons
from helpers.checking import progress, saved
from helpers.checking.export import as_python
from helpers.checking.judge import fingerprint_of
from warpcheck.spec.verdict import PASSED, Verdict

EXERCISE = exercises.find("vector_add")
ALL = [exercise for lesson in exercises.by_lesson().values() for exercise in lesson]


def defined(source):
    return lessons.import_source(source).f


def returning(number):
    return defined(f"def f():\n    return {number}")


def file():
    return progress.answers_folder(progress.location()) / "vector_add.py"


@pytest.mark.parametrize("exercise", ALL, ids=lambda exercise: exercise.id)
def test_every_solution_is_written_as_the_same_code(exercise):
    code, name = exercise.solution_code()
    solution = getattr(lessons.import_source(code), name)
    again = lessons.import_source(as_python(solution)).answer
    assert fingerprint_of(again) == fingerprint_of(solution)


SOURCES = {
    "a constant that changed": "N = 1\ndef f():\n    return N\nN *= 7",
    "a default from before": "N = 7\ndef f(n=N, *, m=N - 7):\n    return n + m\nN = 0",
    "one of two lambdas": "g, f = (lambda: 1), (lambda: g() + (lambda: 6)())",
    "constant lambdas": "g, h = (lambda: 3), (lambda: 2 + 2)\nf = lambda: g() + h()\n_ = lambda: 0",
    "closures that share names": (
        "def make(n):\n    def get():\n        return n\n    return get\n"
        "a, b = make(3), make(4)\ndef f():\n    return a() + b()"
    ),
    "a redefinition": "def f():\n    return 3\nold = f\ndef f():\n    return old() + 4",
    "a decorator of their own": (
        "import functools\ndef plus(g):\n    @functools.wraps(g)\n    def wrapper():\n"
        "        return g() + 1\n    return wrapper\n@plus\ndef f():\n    return 6"
    ),
    "a partial, and a cache": (
        "from functools import cache, partial\n@cache\ndef g(n):\n"
        "    return n and 1 + g(n - 1)\nf = partial(g, 7)"
    ),
    "NumPy's values": (
        "import numpy as np\nT, V = np.float32, {'a': (np.int32(3), np.arange(5), -np.inf)}\n"
        "def f():\n    return T(V['a'][0] + V['a'][1][4] + (V['a'][2] > 0))"
    ),
    "a class and a named tuple": (
        "from collections import namedtuple\nP = namedtuple('P', 'x y')\np = P(3, 4)\n"
        "class C:\n    def get(self):\n        return p.x + p.y\ndef f():\n    return C().get()"
    ),
    "text that is not ASCII": "answer = 'é×\\n3456'\ndef f():\n    return len('é' + answer) - 1",
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_the_file_does_what_was_checked(source):
    assert saved.keep(EXERCISE, defined(source)) == []
    assert saved.fetch(EXERCISE).answer() == 7


def test_kernels_that_were_wrapped_by_calls_and_modules_of_their_own_come_along():
    code = exercises.find("choose_token").solution_code()[0].replace("@triton.jit\n", "")
    code = code.replace(", triton.next_power_of_2(cols))", ")")
    code += "\nconfigs = [triton.Config({'BLOCK': 4096}, num_warps=8)]"
    code += "\nchoose_kernel = triton.autotune(configs, ['cols'])(triton.jit(choose_kernel))"
    mine = lessons.import_source(code).__name__
    answer = defined(f"import {mine} as mine\ndef f(*args):\n    mine.choose_tokens(*args)")
    assert helpers.check("choose_token", answer)
    del sys.modules[mine]
    fetched = saved.fetch(exercises.find("choose_token"))
    assert fetched.whose.startswith("yours, passed") and helpers.check("choose_token", fetched[1])


def test_a_notebook_keeps_its_latest_pass_and_another_runs_it(tmp_path):
    code = exercises.find("choose_token").solution_code()[0]
    kernel = code[: code.index("def choose_tokens")]
    check = "helpers.check('choose_token', choose_tokens).status"
    use = (
        "import torch\nchoose = helpers.answers('choose_token', 'quantize_rows')['choose_token']\n"
        "x, out = torch.eye(5)[[3]].to(machine.device), torch.zeros(1).long().to(machine.device)\n"
        "choose(x, x, out, 0.0)\nout.item()"
    )
    redefined = kernel.replace("row, col =", "# mine\n    row, col =")
    wrong = kernel.replace("argmax", "argmin")
    outputs = []
    for cells in [code, redefined, "def half_written(:", check, wrong, check], [use]:
        cells = ["import helpers\nmachine = helpers.setup('triton')", *cells]
        notebook = new_notebook(cells=[*map(new_code_cell, cells)])
        NotebookClient(notebook, kernel_name="python3", allow_errors=True).execute(cwd=tmp_path)
        outputs += [x.data["text/plain"] for c in notebook.cells for x in c.outputs if "data" in x]
    passed, failed, table, chosen = outputs
    assert (passed, failed, chosen) == ("'passed'", "'failed'", "3")
    assert "yours, passed on" in table and "the course's: you have not passed" in table
    assert "# mine" in file().with_name("choose_token.py").read_text()


def test_a_full_disk_keeps_the_earlier_answer(monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    saved.keep(EXERCISE, returning(1))
    monkeypatch.setattr(os, "fsync", full)
    (note,) = saved.keep(EXERCISE, returning(2))
    assert "not saved" in note and "No space" in note
    assert saved.fetch(EXERCISE).answer() == 1 and [*file().parent.iterdir()] == [file()]


def test_a_killed_writer_keeps_the_earlier_answer_and_its_draft_is_cleared():
    saved.keep(EXERCISE, returning(1))
    script = (
        "import os\nfrom helpers import exercises\nfrom helpers.checking import saved\n"
        "os.fsync = lambda _: os._exit(9)\nsaved.keep(exercises.find('vector_add'), 'text')"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert saved.fetch(EXERCISE).answer() == 1
    saved.keep(EXERCISE, returning(2))
    assert [*file().parent.iterdir()] == [file()]


def test_an_answer_with_no_source_form_is_named_and_replaces_nothing():
    saved.keep(EXERCISE, returning(1))
    source = "import random\nDICE = random.Random(0)\ndef f():\n    return DICE.random()"
    (note,) = saved.keep(EXERCISE, defined(source))
    assert "`DICE`, of type Random" in note and saved.fetch(EXERCISE).answer() == 1


@pytest.mark.parametrize("damage", [lambda x: x[:-14], lambda x: b"", lambda x: b"\xff\0" + x])
def test_a_damaged_file_is_named_and_outlives_the_next_pass(damage):
    saved.keep(EXERCISE, returning(1))
    file().write_bytes(damaged := damage(file().read_bytes()))
    assert saved.fetch(EXERCISE).whose.startswith(f"the course's: {file()} is damaged")
    (note,) = saved.keep(EXERCISE, returning(2))
    assert file().with_name("vector_add.py.changed-1").read_bytes() == damaged
    assert "changed-1" in note and saved.fetch(EXERCISE).answer() == 2


def test_an_editors_line_endings_change_nothing_and_an_edit_is_shown():
    saved.keep(EXERCISE, returning(1))
    file().write_bytes(b"\xef\xbb\xbf" + file().read_bytes().replace(b"\n", b"\r\n"))
    assert saved.fetch(EXERCISE).whose.startswith("yours, passed on")
    file().write_bytes(file().read_bytes().replace(b"return 1", b"return 5"))
    fetched = saved.fetch(EXERCISE)
    assert fetched.answer() == 5 and "has changed since it passed" in fetched.whose


def test_a_file_of_version_1_opens_and_a_later_one_is_left_alone():
    file().parent.mkdir()
    stamp = (
        "# Saved answer, version 1, passed 2026-12-31T09:00:00+00:00, checksum 282567b96c79590f\n"
    )
    file().write_text(stamp + "\nanswer = 7\n")
    assert saved.fetch(EXERCISE)[1:] == (7, "yours, passed on 2026-12-31")
    file().write_text(later := stamp.replace("version 1", "version 2"))
    assert "newer version" in saved.fetch(EXERCISE).whose
    assert "newer version" in saved.keep(EXERCISE, returning(1))[0] and file().read_text() == later


def test_an_exercise_solved_before_answers_were_saved_says_what_to_do():
    progress.record("vector_add", Verdict(PASSED, ""))
    assert "check again" in saved.fetch(EXERCISE).whose
