"""Matmuls with few rows, in float16 and with int8 weights, against float16 cuBLAS."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from helpers import lessons
from helpers.benchmarks import Benchmark
from helpers.benchmarks.contest import Contest, Series, relative_error
from helpers.benchmarks.matmul import TOLERANCES, Size, operands
from helpers.timing import gpu_time
from warpcheck.gpu.memory import enter_context

# The weights that pass between two uses of one matrix would fill the L2 cache this many times.
CACHE_FILLS = 4
# Enough calls in a graph that its launch, and the timer's events, add under 1% to its time.
CALLS = 64
ENOUGH = 2 * 10**12  # operations, which take long enough in fewer calls
# Of public models: the width, that of q, k and v together, the gated layer's, and the vocabulary.
MODELS = {
    "GPT-2": (768, 2304, 3072, 50257),
    "SmolLM2-135M": (576, 960, 1536, 49152),
    "Qwen2.5-0.5B": (896, 1152, 4864, 151936),
    "Llama-3.2-1B": (2048, 3072, 8192, 128256),
    "Phi-3-mini": (3072, 9216, 8192, 32064),
    "Qwen2.5-7B": (3584, 4608, 18944, 152064),
    "Llama-2-7B": (4096, 12288, 11008, 32000),
    "Llama-3-8B": (4096, 6144, 14336, 128256),
    "Llama-2-13B": (5120, 15360, 13824, 32000),
}


def in_graph(
    capture: Callable[..., Any], multiply: Callable[..., Any], copies: Sequence[tuple[Any, ...]]
) -> tuple[Callable[[], None], Any]:
    """The replay of a graph that multiplies each of `copies` in turn, and its last result."""

    def work() -> Any:
        for arguments in copies:
            result = multiply(*arguments)
        return result

    graph, result = capture(work)
    graph.operands = copies  # a graph knows only their addresses, and would not keep them alive
    return graph.replay, result


def against_cublas(size: Size, int8: bool) -> Contest:
    """A model reads each weight once a token, so no call may find its operands in the cache."""
    import torch

    lesson = lessons.load("18", "capture", "matmul", "quantize", "dequantize", "int8_matmul")
    m, n, k = size
    count = 1 + -(-CACHE_FILLS * enter_context().l2_cache // (k * n * (1 if int8 else 2)))
    laps = -(-min(CALLS, -(-ENOUGH // (2 * m * n * k))) // count)
    theirs = [operands(size, "float16")[:2] for _ in range(count)]
    ours = [(a, *lesson.quantize(b)) for a, b in theirs] if int8 else theirs
    multiply = lesson.int8_matmul if int8 else lesson.matmul
    work, result = in_graph(lesson.capture, multiply, ours * laps)
    library, _ = in_graph(lesson.capture, torch.matmul, theirs * laps)
    result.fill_(torch.nan)
    work()
    a, *weights = ours[-1]
    exact = (lesson.dequantize(*weights) if int8 else weights[0]).double()
    return Contest(
        size,
        work,
        library,
        library_name="float16 cuBLAS" if int8 else "cuBLAS",
        amount=2 * m * n * k * count * laps,
        unit="TFLOP/s",
        error=relative_error(result, lambda rows: a[rows].double() @ exact),
        tolerance=TOLERANCES["float16"],
    )


def model_shapes(seed: int, count: int = 40) -> list[Size]:
    """M, N and K: one of a model's five matrices, and 1 to 2,048 rows, evenly by the logarithm."""
    dice, shapes = random.Random(seed), []
    for _ in range(count):
        width, qkv, wide, words = dice.choice([*MODELS.values()])
        matrices = (qkv, width), (width, width), (wide, width), (width, wide), (words, width)
        shapes.append((round(2 ** dice.uniform(0, 11)), *dice.choice(matrices)))
    return shapes


def many_shapes(seed: int) -> Series:
    brief: dict[str, Any] = {
        "milliseconds": lambda work: gpu_time(work, budget_ms=10).ms,
        "rounds": 3,
    }
    return Series.of(replace(against_cublas(size, False), **brief) for size in model_shapes(seed))


def benchmark(name: str, size: Size, target: float | None = None) -> Benchmark:
    return Benchmark(name, partial(against_cublas, size, name.startswith("int8")), target)


BENCHMARKS = [
    benchmark("hgemm_decode", (16, 4096, 14336), target=0.97),
    benchmark("hgemm_decode_wide", (16, 14336, 4096), target=0.97),
    benchmark("hgemm_128", (128, 4096, 4096), target=0.97),
    benchmark("hgemm_512", (512, 4096, 4096), target=0.97),
    benchmark("hgemm_small", (1024, 1024, 1024), target=0.97),
    Benchmark("hgemm_models", partial(many_shapes, seed=0), target=1.0, floor=0.85),
    Benchmark("hgemm_models_other", partial(many_shapes, seed=3), target=1.0, floor=0.85),
    benchmark("int8_decode", (16, 4096, 14336), target=1.5),
    # Shapes nearby, to show that the rule is not fitted to those above.
    benchmark("hgemm_decode_one", (1, 8192, 2048)),
    benchmark("hgemm_decode_other", (8, 5120, 13824)),
    benchmark("hgemm_decode_ragged", (13, 4104, 11000)),
    benchmark("hgemm_48", (48, 4096, 4096)),
    benchmark("hgemm_128_ragged", (100, 4000, 4200)),
    benchmark("hgemm_100", (100, 4096, 4096)),
    benchmark("hgemm_256", (256, 4096, 4096)),
    benchmark("hgemm_512_other", (384, 5120, 5120)),
    benchmark("hgemm_640", (640, 4096, 4096)),
    benchmark("hgemm_small_other", (768, 1280, 1536)),
    benchmark("int8_decode_one", (1, 8192, 2048)),
    benchmark("int8_decode_wide", (16, 14336, 4096)),
]
