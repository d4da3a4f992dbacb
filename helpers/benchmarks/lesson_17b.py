"""Attention's backward pass against cuDNN's, and cross-entropy against torch.compile."""

from functools import partial

from helpers import lessons
from helpers.benchmarks import Benchmark
from helpers.benchmarks.contest import Contest, relative_error
from helpers.benchmarks.lesson_14 import HEADLINE, RAGGED, WIDE
from helpers.machine import inspect_machine
from warpcheck.gpu.memory import fit


def attention_backward(size: tuple[int, int, int, int]) -> Contest:
    """The last head's three gradients are held to float64."""
    import torch
    from torch.nn.attention import SDPBackend

    names = "attention", "HOPPER", "MODEST", "way_back", "library_attention", "plain_attention"
    lesson = lessons.load("17b", *names)
    batch, heads, tokens, dim = size
    tiles = lesson.HOPPER[dim] if inspect_machine().has("wgmma") else lesson.MODEST
    tensors = [torch.randn(size, dtype=torch.bfloat16, device="cuda") for _ in range(4)]
    work = lesson.way_back(partial(lesson.attention, tiles=tiles), *tensors)
    cudnn = partial(lesson.library_attention, backend=SDPBackend.CUDNN_ATTENTION)
    ours = torch.cat([gradient[-1, -1] for gradient in work()])
    last_head = [x[-1, -1].double() for x in tensors]
    exact = torch.cat(lesson.way_back(lesson.plain_attention, *last_head)())
    return Contest(
        size,
        work,
        lesson.way_back(cudnn, *tensors),
        library_name="torch's cuDNN backend",
        amount=5 * batch * heads * tokens**2 * dim,  # five products, each over half the table
        unit="TFLOP/s",
        error=relative_error(ours, lambda rows: exact[rows]),
        tolerance=5e-3,
    )


def cross_entropy(tokens: int, words: int) -> Contest:
    """Ours works in place, so its later runs start from a gradient. They do the same work."""
    import torch

    lesson = lessons.load("17b", "cross_entropy_", "plain_loss", "loss_and_gradient")
    tokens = fit(tokens, bytes_each=12 * words)
    logits = torch.randn(tokens, words, dtype=torch.bfloat16, device="cuda")
    targets, ours = torch.randint(words, (tokens,), device="cuda"), logits.clone()
    lesson.cross_entropy_(ours, targets)

    def exact(rows: slice) -> torch.Tensor:
        return lesson.loss_and_gradient(lesson.plain_loss, logits[rows].double(), targets[rows])[1]

    compiled = torch.compile(lesson.plain_loss, dynamic=False)
    return Contest(
        (tokens, words),
        lambda: lesson.cross_entropy_(ours, targets).sum(),
        partial(lesson.loss_and_gradient, compiled, logits, targets),
        library_name="torch.compile",
        amount=2 * logits.nbytes,
        unit="GB/s",
        error=relative_error(ours, exact, pieces=128),
        tolerance=3e-3,
    )


BENCHMARKS = [
    Benchmark("attention_backward", partial(attention_backward, HEADLINE), 0.9, "ampere"),
    Benchmark("attention_backward_wide", partial(attention_backward, WIDE), 0.8, "ampere"),
    Benchmark("attention_backward_ragged", partial(attention_backward, RAGGED), needs="ampere"),
    Benchmark("cross_entropy", partial(cross_entropy, 8192, 128_256), 1.65, "ampere"),
]
