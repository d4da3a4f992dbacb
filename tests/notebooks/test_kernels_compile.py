"""Every lesson's kernels, as far as the driver of each card. See docs/cards.md."""

import re
import subprocess
import sys

import nbformat
import pytest

from helpers import lessons
from helpers.lessons.recordings import cell_needs
from helpers.machine import TOOLS, Machine
from tests.cards import CARDS
from tests.tiers import case

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="Triton has no build here"),
]

ROOT = lessons.FOLDER.parent
LONGEST = ("13", "16c", "19")


def spread(lesson):
    """The T4; the RTX 50 where cards differ; and the H100 for cells that neither is offered."""
    cells = lessons.code_cells(lesson)
    needs = [set(cell_needs(cell)) for cell in cells]
    features = set().union(*(of_cell for of_cell in needs if of_cell.isdisjoint(TOOLS))) - {"gpu"}
    cards = ["sm_75"]
    if features or any("machine.has(" in cell for cell in cells):
        cards.append("sm_120")
    if not all(map(Machine(CARDS["sm_120"]).has, features)):
        cards.append("sm_90")
    return cards


def pytest_generate_tests(metafunc):
    if "lesson" in metafunc.fixturenames:
        chosen = metafunc.config.getoption("cards")
        pairs = [
            case(n, card, id=f"{n}-{card}", in_ci=card == "sm_75" and n not in LONGEST)
            for n, lesson in ((lessons.number(x), x) for x in lessons.all_lessons())
            for card in chosen or spread(lesson)
        ]
        metafunc.parametrize(("lesson", "card"), pairs)


def run(notebook, card):
    command = [sys.executable, "-m", "tests.cards", str(notebook), card]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_kernels_reach_the_driver(lesson, card):
    status, report = run(lesson, card)
    if status:
        pytest.fail(report, pytrace=False)


@pytest.fixture
def faults_of(tmp_path):
    def faults_of(card, languages, *cells):
        cells = [f"import helpers\nmachine = helpers.setup(*{languages})", *cells]
        notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
        nbformat.write(notebook, tmp_path / "lesson.ipynb")
        status, report = run(tmp_path / "lesson.ipynb", card)
        faults = report.split(f"FAULT on {card}: ")[1:]
        assert status == bool(faults), report
        return faults

    return faults_of


def assert_faults(faults, *patterns):
    assert len(faults) == len(patterns), faults
    for fault, pattern in zip(faults, patterns, strict=True):
        assert re.search(pattern, fault, re.DOTALL), fault


def test_cupy_compiles_with_its_own_flags_and_the_driver_keeps_its_limits(faults_of):
    from cuda.bindings import nvrtc

    kernels = '''
import cupy
SOURCE = """extern "C" __global__ void k(float* x) {
    __shared__ float fixed[256];
    extern __shared__ float more[];
    fixed[threadIdx.x] = more[threadIdx.x] = *x;
    __syncthreads();
    *x = fixed[1] + more[2];
}"""
kernel, x = cupy.RawKernel(SOURCE, "k"), cupy.zeros(1, "f4")
'''
    faults = faults_of(
        "sm_120",
        ["cupy"],
        kernels,
        "kernel((1,), (256,), (x,), shared_mem=47 * 1024)",
        "kernel((1,), (256,), (x,), shared_mem=47 * 1024 + 1)",
        "kernel.max_dynamic_shared_size_bytes = 98 * 1024",
        "kernel.max_dynamic_shared_size_bytes = 98 * 1024 + 1",
        "kernel((1, 65536), (256,), (x,))",
        "forgotten = cupy.ElementwiseKernel('T x', 'T y', 'y = x', 'forgotten')",
        "cupy.RawKernel(SOURCE, 'k', ('-default-device',))((1,), (256,), (x,))",
    )
    given_twice = (
        ["Cell 8 .*default-execution-space"] if nvrtc.nvrtcVersion()[1:] <= (12, 8) else []
    )
    assert_faults(
        faults,
        "Cell 3 .*allowed 48,128",
        "Cell 5 .*needs 101,377 bytes of shared memory, and the limit is 101,376",
        "Cell 6 .*cannot have a grid",
        *given_twice,
        "`forgotten` is defined, and never reaches the driver",
    )


def test_python_kernels_meet_the_arguments_and_the_card_of_their_launch(faults_of):
    kernels = """
import numpy as np, torch, triton, triton.language as tl
from numba import cuda

@cuda.jit
def first(x):
    x[0] = x[1, 1]

@triton.jit
def square(x, SIDE: tl.constexpr):
    tile = x + tl.arange(0, SIDE)[:, None] * SIDE + tl.arange(0, SIDE)[None, :]
    total = tl.zeros((SIDE, SIDE), tl.float32)
    for step in range(8):
        total = tl.dot(tl.load(tile + step * SIDE), tl.load(tile + 2 * step * SIDE), total)
    tl.store(tile, total)

@triton.jit
def for_hopper(x):
    tl.store(x, 0)

x = torch.zeros(2**20, dtype=torch.float16, device="cuda")
"""
    faults = faults_of(
        "sm_86",
        ["numba", "triton"],
        kernels,
        "first[1, 1](cuda.to_device(np.zeros((2, 2))))",
        "assert first[1, 1](cuda.to_device(np.zeros(2)))",
        "square[(1,)](x, 128, num_stages=2)",
        "helpers.gpu_time(lambda: square[(1,)](x, 128, num_stages=3))",
        "# needs: wgmma\nfor_hopper[(1,)](x)",
    )
    assert_faults(faults, "Cell 3 .*TypingError", "Cell 5 .*shared memory.*limit: 101376")


def test_a_cute_kernel_must_fit_and_be_built_for_the_card(faults_of):
    kernels = """
import cutlass, torch
from cutlass import cute
from cutlass.cute.runtime import from_dlpack
from cutlass.utils import SmemAllocator

@cute.kernel
def kernel(x, size: cutlass.Constexpr):
    tile = SmemAllocator().allocate_tensor(cutlass.Int8, cute.make_layout(size), 16)
    x[0] = tile[0]

@cute.jit
def launch(x, size: cutlass.Constexpr):
    kernel(x, size).launch(grid=(1, 1, 1), block=(1, 1, 1))

x = from_dlpack(torch.zeros(1, dtype=torch.int8, device="cuda"))
"""
    faults = faults_of(
        "sm_89",
        ["cute"],
        kernels,
        "launch(x, 99 * 1024)",
        "launch(x, 100 * 1024)",
        "cute.compile(launch, x, 16, options='--gpu-arch sm_90a')(x)",
    )
    assert_faults(faults, "Cell 3 .*needs 102,400 bytes", "Cell 4 .*built for sm_90a")
