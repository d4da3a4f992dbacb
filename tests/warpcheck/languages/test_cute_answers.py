"""CuTeDSL without a run on a GPU: what is known of kernels, and its errors as causes."""

import math

import nbformat
import pytest
from nbclient import NotebookClient

from helpers import exercises
from helpers.checking import judge
from helpers.machine import Machine, inspect_machine
from tests.trying import assert_fails, attempt, edited, table
from warpcheck.explain.unrun import most_bytes_stored
from warpcheck.gpu.card import Card

IMPORTS = """\
import math
import cutlass
import numpy as np
from cutlass import cute
from cutlass.cute.runtime import from_dlpack
"""
TABLE = """\
@cute.kernel
def table(a, b, out, start: cutlass.Int32):
    i = start + cute.arch.block_idx()[0] * 256 + cute.arch.thread_idx()[0]
    if i < cute.size(out):
        row, column = i // out.shape[1], i % out.shape[1]
        out[row, column] = a[row] + b[column]
"""
LAUNCH = (
    "table(a, b, out, 0).launch(grid=(cute.ceil_div(cute.size(out), 256), 1, 1), block=(256, 1, 1))"
)
ONE_BLOCK = "table(a, b, out, start).launch(grid=(1, 1, 1), block=(256, 1, 1))"


def host(*lines, decorator="@cute.jit\n"):
    body = "".join(f"    {line}\n" for line in lines)
    return f"{IMPORTS}{TABLE}{decorator}def answer(a, b, out):\n{body}"


def best_status():
    return "passed" if inspect_machine("cute").has("cute") else "needs_gpu"


def test_an_unrun_kernel_is_told_what_was_checked():
    report = attempt("cute_outer_sum", host(LAUNCH))
    assert report.status == best_status()
    for words in "stores to global", "room for the data", 'helpers.solution("cute_outer_sum")':
        assert (words in report.cause) == (report.status == "needs_gpu")


def test_a_kernel_that_stores_nothing_fails():
    source = edited(host(LAUNCH), {"out[row, column] = ": "total = "})
    assert_fails(attempt("cute_outer_sum", source), "unwritten", "no store")


@pytest.mark.parametrize("loop", ["range", "cutlass.range_constexpr"])
def test_small_launches_in_a_loop_are_not_too_small(loop):
    source = host(f"for start in {loop}(0, cute.size(out), 256):", f"    {ONE_BLOCK}")
    assert attempt("cute_outer_sum", source).status == best_status()


def test_small_launches_are_added_up():
    source = host("for start in cutlass.range_constexpr(0, 512, 256):", f"    {ONE_BLOCK}")
    assert_fails(attempt("cute_outer_sum", source), "unwritten", "at most 512 elements")


STORES = {
    "none": ("ld.global.b32 %r1, [%rd1];\nst.shared.b32 [%r2], %r1;\n// st.global.b32", 0),
    "two": ("@%p1 st.global.b16 [%rd1], %rs1;\n@!%p1 st.global.v4.b32 [%rd1], {%r1};", 18),
    "generic": ("st.f64 [%rd1], %fd1;", 8),
    "atomic": ("{ atom.global.add.noftz.f16x2 %r1, [%rd1], %r2; }", 4),
    "after a loop": ("$L__BB0_1:\n@%p1 bra $L__BB0_1;\nst.global.b32 [%rd1], %r1;", 4),
    "skipped": ("@%p1 bra $L__BB0_2;\nst.global.b32 [%rd1], %r1;\n$L__BB0_2:\nret;", 4),
    "in a loop": ("$L__BB0_1:\nst.global.b32 [%rd1], %r1;\nbra.uni $L__BB0_1;", math.inf),
    "TMA in": ("cp.async.bulk.tensor.2d.shared::cluster.global.tile [%r1], [%rd1];", 0),
    "TMA out": ("cp.async.bulk.tensor.2d.global.shared::cta.tile [%rd1], [%r1];", math.inf),
    "TMA adds": ("cp.reduce.async.bulk.tensor.2d.global.shared::cta.add [%rd1];", math.inf),
}


@pytest.mark.parametrize(("ptx", "most"), **table(STORES))
def test_the_bound_on_a_threads_stores(ptx, most):
    assert most_bytes_stored(ptx) == most


def test_compiling_the_kernel_itself_is_named():
    lines = "tensors = [from_dlpack(x) for x in (a, b, out)]", "cute.compile(table, *tensors, 0)"
    report = attempt("cute_outer_sum", host(*lines, decorator=""))
    assert_fails(report, "gpu_only", "the kernel `table`", "`@cute.jit` host", lines[1])


def test_a_kernel_under_the_wrong_decorator_is_named():
    source = edited(host("table(a, b, out, 0)"), {"@cute.kernel": "@cute.jit"})
    assert_fails(attempt("cute_outer_sum", source), "gpu_only", "only in a kernel", "i = start +")


def test_a_method_of_ones_own_may_be_named_like_one_of_cutes():
    plan = "class Plan:\n    def block_dim(self):\n        return 256, 1, 1\nplan = Plan()\n"
    source = host(edited(LAUNCH, {"block=(256, 1, 1)": "block=plan.block_dim()"}))
    assert attempt("cute_outer_sum", plan, source).status == best_status()


def test_a_layout_in_plain_host_code_is_named():
    report = attempt("cute_outer_sum", host("cute.make_layout((2, 3))", decorator=""))
    assert_fails(report, "compile_error", "Move it into a `@cute.jit`", "cute.make_layout((2, 3))")


def work(line):
    return f"{IMPORTS}@cute.jit\ndef answer(i, x):\n    {line}\n"


DYNAMIC = {
    "list": ("x[i] = [1.0, 2.0][i]", "Python needs a number"),
    "float": ("x[i] = float(i)", "Python needs a number"),
    "NumPy": ("x[i] = np.sqrt(x[i])", "NumPy needs a number"),
    "unrolled": ("for j in cutlass.range_constexpr(i): x[j] = 1.0", "plain `range`"),
    "tile": ("x[i] = cute.local_tile(x, (i + 1,), (0,)).load()[0]", "constant shape"),
    "fragment": ("cute.make_rmem_tensor((i,), cutlass.Float32).fill(0.0)", "constant shape"),
    "slice": ("x[i : i + 2] = 1.0", "no slice"),
}


@pytest.mark.parametrize(("line", "words"), **table(DYNAMIC))
def test_a_dynamic_value_in_the_wrong_place_is_named(line, words):
    assert_fails(attempt("cute_thread_fade", work(line)), "compile_error", words, line)


CRASHES = {
    "abort": ("x[i] = cute.arch.fmax(x[i], 0.0)", "what only a GPU can do"),
    "wild index": ("x[cutlass.Int64(i + 1) << 44] = 1.0", "far out of bounds"),
}


@pytest.mark.parametrize(("line", "words"), **table(CRASHES))
def test_a_crash_gets_a_cause(line, words):
    assert_fails(attempt("cute_thread_fade", work(line)), "crash", words)


def test_a_thread_that_changes_an_input_fails():
    source = f"{IMPORTS}@cute.jit\ndef answer(i, x, out):\n    if i == 0:\n        x[0] = 7.0\n"
    assert_fails(attempt("cute_thread_transpose", source), "input_changed")


@pytest.mark.parametrize(("capability", "driver"), [((7, 5), (13, 0)), ((8, 6), (12, 4))])
def test_a_threads_work_passes_where_cutedsl_cannot_launch(monkeypatch, capability, driver):
    card = Card("Made up", capability, driver, 2**34, 40, 2**22, 2**16, 1024, 2**16)
    monkeypatch.setattr(judge, "machine_for", lambda *_: Machine(card))
    exercise = exercises.find("cute_thread_fours")
    verdict = judge.judge(exercise, exercise.solution())
    assert verdict.status == "passed" and "thread by thread on the CPU with no" in verdict.cause
    assert "no write out of bounds or race" in verdict.cause
    assert "Reads are not checked" in verdict.cause


def test_cutedsls_internal_error_is_named_and_the_advice_works():
    source = f"""{IMPORTS}
@cute.jit
def answer(i, x, out):
    if i < cute.size(out):
        v = cute.local_tile(x, (4,), (i,)).load()
        total = cutlass.Float32(0.0)
        for k in cutlass.range_constexpr(4):
            if 4 * i + k < cute.size(x):
                total += v[k]
        out[i] = total
"""
    report = attempt("cute_thread_fours", source)
    assert_fails(report, "compile_error", "internal error", "before the `if`", "total += v[k]")
    advised = edited(source, {"+= v[k]": "+= value", "if 4 *": "value = v[k]\n            if 4 *"})
    assert attempt("cute_thread_fours", advised).status == "passed"


def test_cells_get_causes_and_the_notebook_lives():
    setup = "import helpers\nhelpers.setup('cute')\n"
    setup += f"{IMPORTS}{TABLE}"
    setup += "x = from_dlpack(np.zeros((2, 2), np.float32))\n"
    compiles = f"@cute.jit\ndef host(a, b, out):\n    {LAUNCH}\n_ = cute.compile(host, x, x, x)"
    cells = {
        "cute.compile(table, x, x, x, 0)": "is given the kernel `table`",
        "@cute.kernel\ndef new(x):\n    x[0] = 1.0\ncute.compile(new, x)": "the kernel `new`",
        "@cute.jit\ndef who(x):\n    x[cute.arch.thread_idx()[0]] = 1.0": "",
        "@cute.jit\ndef outer(x):\n    who(x)\nouter(x)": "`cute.arch.thread_idx` works only in",
        "@cute.jit\ndef make():\n    return cute.make_layout(4)\nprint(make())": "returns a layout",
        "@cute.jit\ndef run(f: cutlass.Constexpr, x):\n    f(x)\nrun(who, x)": "only in a kernel",
        "cute.make_layout((2, 3))": "Move it into a `@cute.jit`",
        "cute.size(x)": "Move it into a `@cute.jit`",
        "@cute.jit\ndef root(a: cutlass.Float32):\n    math.sqrt(a)\nroot(2.0)": "`cute.math`",
        "plan = type('Plan', (), {'grid_dim': lambda _: 1})()\n"
        "@cute.jit\ndef size():\n    plan.grid_dim()\nsize()": "",
        compiles: "",
        "table = host\n_ = cute.compile(table, x, x, x) if False else None": "",
    }
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, [setup, *cells])))
    NotebookClient(notebook, kernel_name="python3", allow_errors=True).execute()
    for cell in notebook.cells[1:]:
        shown = "".join(x.get("text") or "".join(x.get("traceback", "")) for x in cell.outputs)
        assert cells[cell.source] in shown if cells[cell.source] else not shown, shown
