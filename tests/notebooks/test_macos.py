"""Every lesson runs on macOS's packages: Numba with its own simulator, torch, and no more."""

import os
import subprocess

import macos
import nbformat
import pytest
from nbclient import NotebookClient

from helpers import lessons
from tests.tiers import case

pytestmark = pytest.mark.slow
IN_CI = ("03", "04", "12", "18")  # one for each language


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return macos.make_python(tmp_path_factory.mktemp("macos"))


def environment():
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return env | {"CUDA_VISIBLE_DEVICES": "", "COURSE_REQUIRE_GPU": "0"}


def test_the_other_packages_are_absent(python):
    code = """
from importlib.util import find_spec
from numba import cuda
names = "cuda", "cupy", "cutlass", "cutlass_library", "numba_cuda", "nvidia", "triton", "torch"
print(*filter(find_spec, names), "numba_cuda" in cuda.__file__)
"""
    found = subprocess.check_output([python, "-c", code], env=environment(), text=True)
    assert found == "torch False\n"


@pytest.mark.parametrize(
    "path", [case(x, id=x.stem, in_ci=lessons.number(x) in IN_CI) for x in lessons.all_lessons()]
)
def test_a_lesson_runs(path, python, tmp_path):
    notebook = lessons.without_outputs(path)
    client = NotebookClient(notebook, kernel_name="python3", timeout=300)
    client.create_kernel_manager().kernel_spec.argv[0] = str(python)
    client.execute(cwd=tmp_path, env=environment())

    shown = nbformat.writes(notebook)
    assert "The checker itself failed" not in shown
    only_numba = 'helpers.setup("numba")' in lessons.code_cells(path)[0]
    assert ("has no build for macOS" not in shown) == only_numba
    if lessons.number(path) == "12":  # nearly all its pictures come from CuTeDSL
        assert shown.count('"image/png"') == path.read_text().count('"image/png"')


def test_right_numba_answers_are_traced_and_not_compiled(python):
    """Numba's own copy of its CUDA compiler refuses right kernels, such as one that calls `max`."""
    code = """
import helpers
from helpers import exercises, lessons
helpers.setup("numba")
for name in "vector_add", "clear_bank_conflicts", "repair_row_maxima":
    source, answer = exercises.find(name).solution_code()
    report = helpers.check(name, getattr(lessons.import_source(source), answer))
    assert report.status == "passed" and "Not compiled" in str(report), str(report)
"""
    subprocess.run([python, "-c", code], env=environment(), check=True)
