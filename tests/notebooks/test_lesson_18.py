"""The pictures, rule and matmuls of lessons 18 and 18b, on inputs that the cells leave out."""

import itertools

import pytest

import helpers
from helpers import lessons, plots

# Rows, depth and cols: single elements, odd sizes, a last tile that moves up, and a split depth.
SMALL = [(1, 1, 1), (1, 1100, 7), (3, 37, 71), (16, 64, 64), (67, 40, 72), (130, 24, 40)]
LARGE = [(1, 8192, 2048), (2, 2048, 6144), (7, 4104, 1000), (13, 4099, 1001), (100, 4200, 520)]
LARGE += [(640, 1024, 4096), (253, 520, 4600), (1352, 256, 3592), (105, 512, 5000)]  # in two pieces
# A wave and the room of an H100, an RTX 4090 and a T4.
CARDS = [(132, 227 * 1024), (128, 99 * 1024), (120, 64 * 1024 // 3)]


@pytest.mark.parametrize(
    "draw, texts",
    [
        (plots.prefill_and_decode, {"weights", "Decoding: writing the answer"}),
        (plots.rounded_weights, {"-0.52", "-5"}),
        (plots.launch_gaps, {"launch 4", "replay"}),
        (plots.last_to_finish, {"ticket 2", "is the last: adds the three parts"}),
        (lambda: plots.waves_of_programs([4, 14], 12), {"33% busy", "58% busy", "wave 2", "13"}),
        (lambda: plots.byte_as_half(133), {"sign", "512"}),
    ],
)
def test_diagrams_name_their_parts(draw, texts):
    picture = draw()
    assert texts <= {text.get_text() for text in picture.axes[0].texts}
    assert picture.png().startswith(b"\x89PNG")


def test_number_lines_are_drawn_to_one_scale():
    lines = plots.number_lines({"even": range(3), "float": [0, 1, 2, 8]}).axes[0].collections
    assert [list(line.get_positions()) for line in lines] == [[0, 0.5, 1], [0, 0.125, 0.25, 1]]


@pytest.fixture(scope="module")
def lesson():
    names = "matmul", "int8_matmul", "quantize", "dequantize", "capture", "error"
    return lessons.load("18", *names)


@pytest.mark.parametrize(("wave", "room"), CARDS)
def test_the_rule_fits_the_room_and_splits_only_within_a_wave(lesson, wave, room):
    lengths = 1, 15, 100, 640, 4096, 14336
    for rows, depth, cols, size in itertools.product(lengths, lengths, lengths, (1, 2)):
        tiles = lesson.choose_tiles(rows, depth, cols, wave, room, size, extras=wave == 132)
        width = tiles.width + tiles.extra
        assert tiles.stages * tiles.step * (2 * tiles.height + size * width) <= room
        assert tiles.splits == 1 or not tiles.extra
        programs = -(-rows // tiles.height) * -(-cols // width) * tiles.splits
        assert tiles.splits == 1 or (programs <= wave and tiles.splits * tiles.step <= depth)


def test_a_tile_taller_than_the_rows_is_kept_for_wide_results(lesson):
    def height(cols):
        return lesson.choose_tiles(80, 4096, cols, 132, 227 * 1024, extras=True).height

    assert [height(cols) for cols in (14336, 18944, 32000, 128256)] == [64, 64, 128, 128]


@pytest.mark.parametrize("room", [227 * 1024 // 4, 99 * 1024 // 4, 64 * 1024 // 3])
def test_a_crowd_for_an_odd_width_fits_every_card(lesson, room):
    for rows in 1, 7, 100, 463:
        tiles = lesson.choose_tiles(rows, 768, 50257, 400, room, narrowest=64, widest=64)
        assert tiles.width == 64 and tiles.stages * tiles.step * 2 * (tiles.height + 64) <= room


@pytest.mark.parametrize(
    "a_shape, b_shape, dtype, constraint",
    [
        ((2, 8), (9, 8), "float16", "no product"),
        ((1, 2, 8), (8, 8), "float16", "no product"),
        ((2, 8), (8, 8), "float32", "Expected one of"),
        ((0, 8), (8, 8), "float16", "at least one"),
        ((2**16, 8), (8, 2**15), "float16", "under 2"),
    ],
)
def test_matmul_names_the_constraint(lesson, a_shape, b_shape, dtype, constraint):
    import torch

    a, b = (torch.empty(s, dtype=getattr(torch, dtype), device="meta") for s in (a_shape, b_shape))
    with pytest.raises((ValueError, TypeError), match=constraint):
        lesson.matmul(a, b)


def check_both_matmuls(lesson, shapes, device):
    import torch

    torch.manual_seed(0)
    for rows, depth, cols in shapes:
        a, b = (torch.randn(depth, n, device=device).half() for n in (rows, cols))
        a = a.T
        b[:, 1:2] = 0
        q, scales = lesson.quantize(b)
        rounded = lesson.dequantize(q, scales)
        assert ((rounded - b).abs() <= 0.501 * scales).all()
        for ours, weights in (lesson.matmul(a, b), b), (lesson.int8_matmul(a, q, scales), rounded):
            assert lesson.error(ours, a.double() @ weights.double()) < 5e-4, (rows, depth, cols)
        a, b = a.bfloat16(), b.bfloat16()
        assert lesson.error(lesson.matmul(a, b), a.double() @ b.double()) < 4e-3


def test_matmuls_are_right_in_the_interpreter():
    run = helpers.start_script(
        "import helpers\nhelpers.setup('triton')",
        check_both_matmuls,
        "names = 'matmul', 'int8_matmul', 'quantize', 'dequantize', 'error'",
        f"check_both_matmuls(helpers.lessons.load('18', *names), {SMALL}, 'cpu')",
        env={"CUDA_VISIBLE_DEVICES": "", "COURSE_REQUIRE_GPU": "0"},
    )
    assert run.exit_code == 0, run.output


def test_the_tickets_order_the_parts(lesson):
    import torch

    a, b = torch.randn(19, 100).half(), torch.randn(100, 40).half()
    out, parts = torch.empty(19, 40).half(), torch.empty(3, 19, 40)
    tickets = torch.zeros(4, dtype=torch.int32)
    arguments = a, b, out, parts, tickets, 19, 100, 40, 16, 32, 16, 3
    assert not helpers.diagnose_triton(lesson.matmul_kernel, (2, 2, 3), *arguments).findings
    assert lesson.error(out, a.double() @ b.double()) < 5e-4
    assert not tickets.any()


@pytest.mark.gpu
@pytest.mark.parametrize("shape", SMALL + LARGE, ids=str)
def test_matmuls_are_right_on_a_gpu(lesson, shape):
    check_both_matmuls(lesson, [shape], "cuda")


@pytest.mark.gpu
def test_every_byte_is_widened_exactly(lesson):
    import torch

    q = torch.arange(-128, 128, device="cuda").to(torch.int8).view(16, 16)
    identity, ones = torch.eye(16, device="cuda").half(), torch.ones(16, device="cuda")
    assert torch.equal(lesson.int8_matmul(identity, q, ones), q.half())


@pytest.mark.gpu
def test_a_chain_of_split_matmuls_replays_to_the_same_bits(lesson):
    """Each launch may begin early, and reuses the memory and the counters of the one before."""
    import torch

    torch.manual_seed(0)
    a, w = torch.randn(1, 2048, device="cuda").half(), torch.randn(2048, 2048, device="cuda")
    w = (w / 2048**0.5).half()
    small = lesson.quantize(w)

    def chain(wait=lambda: None):
        x = a
        for multiply, weights in [(lesson.matmul, [w])] * 8 + [(lesson.int8_matmul, small)] * 4:
            x = multiply(x, *weights)
            wait()
        return x

    graph, result = lesson.capture(chain)
    for _ in range(200):
        a.normal_()
        graph.replay()
        assert torch.equal(result, chain(wait=torch.cuda.synchronize))


@pytest.mark.gpu
@pytest.mark.parametrize("in_graphs", [False, True])
def test_split_matmuls_in_two_streams_keep_their_tickets_apart(lesson, in_graphs):
    import torch

    tiles, streams = lesson.Tiles(16, 32, 32, 8, 2), [torch.cuda.Stream() for _ in range(2)]
    inputs = [[torch.randn(n, 4096, device="cuda").half() for n in (16, 64)] for _ in streams]
    works = [lambda a=a, b=b: [lesson.matmul(a, b.T, tiles) for _ in range(50)] for a, b in inputs]
    wanted = [work()[0] for work in works]
    if in_graphs:  # both are captured in torch's one default stream for that
        graphs, made = [torch.cuda.CUDAGraph() for _ in works], []
        for graph, work in zip(graphs, works, strict=True):
            with torch.cuda.graph(graph):
                made.append(work())
        works = [lambda g=g, m=m: g.replay() or m for g, m in zip(graphs, made, strict=True)]
    results = []
    for stream in streams:
        with torch.cuda.stream(stream):
            torch.cuda._sleep(200_000_000)  # so that both queues are full when they start
    for stream, work in zip(streams, works, strict=True):
        with torch.cuda.stream(stream):
            results.append(work())
    torch.cuda.synchronize()
    for outs, right in zip(results, wanted, strict=True):
        assert all(torch.equal(out, right) for out in outs)
