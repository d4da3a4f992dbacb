"""The sort, the sparse product and the wind tunnel, on inputs that the cells leave out."""

import base64
import io
import re

import numpy as np
import pytest
from PIL import Image
from simulated import in_own_process

import helpers
from helpers import exercises, lessons, plots


@in_own_process("numba")
def test_the_sort_is_stable_at_every_edge_of_a_tile(device):
    from numba import cuda

    lesson, rng = lessons.load("15b", "make_sorter"), np.random.default_rng(0)
    for n, low in (1, 0), (4096, 0), (4097, 2**32 - 1), (5000, 2**32 - 3):
        keys = rng.integers(low, 2**32, n, dtype=np.uint32)
        out, order = cuda.device_array_like(keys), cuda.device_array(n, np.int32)
        lesson.make_sorter(n)(cuda.to_device(keys), out, order)
        np.testing.assert_array_equal(order.copy_to_host(), np.argsort(keys, kind="stable"))
        np.testing.assert_array_equal(out.copy_to_host(), np.sort(keys))


def test_a_pass_of_the_sort_has_no_faults():
    lesson = lessons.load("15b", "make_sorter")
    keys = np.random.default_rng(0).integers(2**32, size=4500, dtype=np.uint32)
    table, totals = np.zeros((256, 2), np.uint32), np.zeros(256, np.uint32)
    order, out, out_order = np.arange(4500, dtype=np.uint32), 0 * keys, 0 * keys
    reports = [
        helpers.diagnose(lesson.count_kernel, 2, 256, keys, 8, table),
        helpers.diagnose(lesson.scan_kernel, 256, 256, table, totals),
        helpers.diagnose(
            lesson.scatter_kernel, 2, 256, keys, order, 8, table, totals, out, out_order
        ),
    ]
    assert [report.findings for report in reports] == [[], [], []]
    np.testing.assert_array_equal(out_order, np.argsort(keys >> 8 & 255, kind="stable"))


@in_own_process("numba", "cupy")
def test_equal_shares_take_any_rows_and_the_solver_any_right_side(device):
    from numba import cuda

    lesson = lessons.load("16b", "make_product", "plain_product", "even_matrix", "solve")
    rng, share = np.random.default_rng(0), lesson.SHARE
    for lengths in [0, 0], [1], [share, 0, share], [0] * 70 + [3 * share + 1] + [0, 33, 32] * 40:
        count, x = sum(lengths), rng.random(len(lengths), np.float32)
        columns = rng.integers(len(lengths), size=count, dtype=np.int32)
        offsets = np.cumsum([0, *lengths], dtype=np.int32)
        matrix, y = lesson.CSR(offsets, columns, rng.random(count, np.float32)), cuda.to_device(x)
        lesson.make_product(lesson.CSR(*map(cuda.to_device, matrix)))(cuda.to_device(x), y)
        np.testing.assert_allclose(y.copy_to_host(), lesson.plain_product(matrix, x), rtol=1e-5)

    multiply = lesson.make_product(lesson.CSR(*map(cuda.to_device, lesson.even_matrix(3))))
    for value in 0, 1:  # solved in no step, and in one
        x, _ = lesson.solve(multiply, np.full(27, value, np.float32), look_every=3)
        np.testing.assert_allclose(x, value / 0.1, rtol=1e-3)


def tunnel():
    from numba import cuda

    lesson = lessons.load("16c", "after", "whirls", "viscosity_seen", "blowing", "plate")
    step = exercises.find("tunnel_walls").solution()

    def run(steps, start, kind, omega, wind=0.0):
        kind = cuda.to_device(kind.astype(np.uint8))
        return lesson.after(steps, lambda f, out: step(f, kind, out, omega, wind), start)

    return lesson, run


@in_own_process("numba", "cupy")
def test_whirls_decay_at_the_rate_of_theory(device):
    lesson, run = tunnel()
    start, fluid = lesson.whirls(48).astype(np.float32), np.zeros((48, 48))
    for omega in 0.8, 1.6:
        settled = run(20, start, fluid, omega)  # the start lacks the whirls' own stresses
        seen = lesson.viscosity_seen(settled, run(40, settled, fluid, omega), 40)
        assert seen == pytest.approx((1 / omega - 0.5) / 3, rel=0.02)


@in_own_process("numba", "cupy")
def test_a_channel_has_the_parabola_that_its_pressure_calls_for(device):
    lesson, run = tunnel()
    kind, omega = np.zeros((8, 24)), 1.07
    kind[:, 0], kind[[0, -1]] = 2, 1
    f = run(120, lesson.blowing(kind, 0.01), kind, omega, 0.01)
    gradient = (
        f[:, 4, 11].sum(dtype=float) - f[:, 4, 13].sum(dtype=float)
    ) / 6  # pressure is density / 3
    height, viscosity = np.arange(6) + 0.5, (1 / omega - 0.5) / 3
    wanted = gradient / (2 * viscosity) * height * (6 - height)
    np.testing.assert_allclose(lesson.velocity(f)[0][1:-1, 12], wanted, rtol=0.02)


@in_own_process("numba", "cupy")
def test_walls_keep_the_mass_and_take_the_momentum_that_the_drag_reports(device):
    from numba import cuda

    lesson, run = tunnel()
    kind = lesson.plate(*(np.indices((20, 30))[::-1] - 10) / 8).astype(np.uint8)
    start = lesson.blowing(kind, 0.1)
    before = run(30, start, kind, 1.5)
    after, drag = run(1, before, kind, 1.5), cuda.to_device(np.zeros(1, np.float32))
    exercises.find("tunnel_drag").solution()(cuda.to_device(after), cuda.to_device(kind), drag)
    assert after.sum(dtype=float) == pytest.approx(start.sum(dtype=float), rel=1e-6)
    lost = np.dot(lesson.EAST, (before.astype(float) - after).sum(axis=(1, 2)))
    assert lost > 0.01 and drag.copy_to_host()[0] == pytest.approx(lost, rel=1e-3)


def test_the_smokes_random_numbers_are_even_and_unrelated():
    from numba import cuda

    uniform = lessons.load("16c", "uniform").uniform

    @cuda.jit
    def draw(out):
        who, when = cuda.grid(2)
        out[when, who] = uniform(who, when)

    helpers.diagnose(draw, (4, 64), (64, 1), out := np.zeros((64, 256), np.float32))
    assert out.min() >= 0 and out.max() < 1 and len(np.unique(out)) > 0.99 * out.size
    np.testing.assert_allclose(np.histogram(out, 8, (0, 1))[0], out.size / 8, rtol=0.1)
    for a, b in (out[1:], out[:-1]), (out[:, 1:], out[:, :-1]), (out[1:, :-1], out[:-1, 1:]):
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.03


def test_a_film_moves_stays_under_a_megabyte_and_keeps_its_title_as_text():
    rng, solid = np.random.default_rng(0), np.zeros((160, 512), bool)
    frames = [(3 * rng.standard_normal(solid.shape), np.zeros((2, 5))) for _ in range(60)]
    page = plots.flow_film(frames, solid, title="<b>", card="CPU")._repr_html_()
    gif = Image.open(io.BytesIO(base64.b64decode(re.search('base64,([^"]+)', page)[1])))
    assert len(page) < 10**6 and 1 < gif.n_frames < 60 and "<b>&lt;b&gt;</b>" in page


def test_the_pictured_network_and_passes_really_sort():
    texts = [text.get_text() for text in plots.bitonic_network([3, 1, 4, 2]).axes[0].texts]
    assert texts[-5:] == ["runs of 4", "1", "2", "3", "4"]
    texts = [text.get_text() for text in plots.radix_passes([21, 12, 11]).axes[0].texts]
    assert texts[-3:] == ["11", "12", "21"]
