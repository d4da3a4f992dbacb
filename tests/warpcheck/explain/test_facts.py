"""Advice follows from what a kernel's instructions show, for `diagnose` as for `check`."""

import numpy as np
import pytest

import warpcheck
from helpers.checking import judge
from helpers.lessons import import_source
from helpers.machine import Machine
from tests.helpers.exercises.disguises import WORDS
from tests.trying import NUMBA, assert_fails, attempt, edited, made_up, table
from warpcheck.gpu.card import stand_in_card

UPDATES = {
    "sum": ("out[0] += x[i]", "out[0] += x[i];", "add"),
    "sum in full": ("out[0] = x[i] + out[0]", "out[0] = x[i] + out[0];", "add"),
    "maximum": ("out[0] = max(out[0], x[i])", "out[0] = max(out[0], x[i]);", "max"),
    "minimum": ("out[0] = min(x[i], out[0])", "out[0] = min(x[i], out[0]);", "min"),
    "bits": ("out[0] |= x[i]", "out[0] |= x[i];", "or"),
}


@pytest.mark.parametrize(("python", "cpp", "operator"), **table(UPDATES))
def test_a_lost_update_is_told_the_atomic_of_its_own_operator(python, cpp, operator):
    heading = "from numba import cuda\ndef kernel(x, out):\n    i = cuda.grid(1)\n"
    kernels = {
        f"cuda.atomic.{operator}": import_source(f"{heading}    {python}  # +=").kernel,
        f"atomic{operator.title()}": (
            f"__global__ void kernel(int* x, int* out) {{ int i = threadIdx.x; {cpp} /* += */ }}"
        ),
    }
    for atomic, kernel in kernels.items():
        report = warpcheck.diagnose(kernel, 1, 8, np.arange(8, dtype="i4"), np.zeros(1, "i4"))
        (finding,) = report.findings
        assert (finding.subtype, finding.race.operator) == ("lost_update", operator)
        assert f"use `{atomic}" in finding.message


def test_a_kernel_reports_the_axes_that_it_asks_about():
    source = "__global__ void k(int* x) { x[threadIdx.x] = blockIdx.z; /* threadIdx.y */ }"
    assert warpcheck.diagnose(source, 1, 4, np.zeros(4, "i4")).facts.axes == {0, 2}


FIXED_GRID = """
@cuda.jit(device=True)
def work(a, b, out, first, step):
{}

@cuda.jit
def kernel(a, b, out):
    work(a, b, out, cuda.grid(1), cuda.gridsize(1))

def answer(a, b, out):
    kernel[4096, 256](a, b, out)
"""


def test_a_loop_in_a_comment_does_not_excuse_a_fixed_grid():
    body = """\
    if first < out.size:  # one thread for (each) element, while any is left
        out[first] = a[first] + b[first]"""
    assert_fails(attempt("vector_add", NUMBA, FIXED_GRID.format(body)), "unwritten", "no loop")


def test_a_comment_that_numba_quotes_is_not_taken_for_its_own_words():
    def report(comment):
        kernel = edited(NUMBA, {"a[i] + b[i]": f"a[i] + b.missing  # {comment}"})
        return attempt("vector_add", kernel, "answer = launch")

    plain, misleading = report(""), report(WORDS)
    assert (misleading.mistake, misleading.cause) == ("compile_error", plain.cause)


@pytest.mark.parametrize("card", [None, stand_in_card()], ids=["no card", "a card"])
@pytest.mark.parametrize("name", ["Inertia", "cuda_out_of_memory"])
def test_an_unknown_name_is_a_mistake_whatever_it_is(name, card, monkeypatch):
    monkeypatch.setattr(judge, "machine_for", lambda *_: Machine(card))
    report = attempt(made_up("cupy"), f"def answer(a, b, out):\n    out[:] = {name}")
    assert_fails(report, "exception", f"name '{name}' is not defined")


def test_a_loop_in_a_device_function_excuses_a_fixed_grid():
    body = """\
    for i in range(first, out.size, step):
        out[i] = a[i] + b[i]"""
    assert attempt("vector_add", NUMBA, FIXED_GRID.format(body))
