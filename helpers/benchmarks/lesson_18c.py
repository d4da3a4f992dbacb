"""Attention over a paged cache against a copy, and a grouped matmul against torch's."""

from functools import partial

from helpers import lessons
from helpers.benchmarks import Benchmark
from helpers.benchmarks.contest import Contest, relative_error
from warpcheck.gpu.memory import fit


def paged_attention(texts: int, longest: int, heads: int, kv_heads: int, dim: int) -> Contest:
    """The texts have from an eighth of `longest` tokens to all of it."""
    import torch

    lesson = lessons.load("18c", "paged_attention", "plain_attention", "random_cache")
    torch.manual_seed(0)
    texts = fit(texts, bytes_each=longest * kv_heads * dim * 12)
    lengths = torch.randint(longest // 8, longest + 1, (texts,)).tolist()
    k, v, table, counts = lesson.random_cache(lengths, kv_heads, dim, "cuda")
    q = torch.randn(texts, heads, dim, dtype=k.dtype, device="cuda")
    work = partial(lesson.paged_attention, q, k, v, table, counts)
    error = relative_error(
        work(),
        lambda rows: lesson.plain_attention(q[rows].double(), k, v, table[rows], counts[rows]),
    )
    # Reading the keys and writing them again moves as many bytes as reading keys and values.
    keys = k.flatten()[: sum(lengths) * kv_heads * dim]
    copy = partial(torch.empty_like(keys).copy_, keys)
    size = texts, longest, heads, kv_heads, dim
    return Contest(size, work, copy, "copy", 2 * keys.nbytes, "GB/s", error, 5e-4)


def grouped_matmul(rows: int, experts: int, depth: int, cols: int) -> Contest:
    """Each token chooses two experts, some of which are more popular than others."""
    import torch

    lesson = lessons.load("18c", "grouped_matmul", "looped_matmul", "route")
    torch.manual_seed(0)
    each = rows // experts
    experts = fit(experts, bytes_each=10 * (depth * cols + each * (depth + 2 * cols)))
    rows = each * experts
    scores = torch.randn(rows // 2, experts) + 0.3 * torch.randn(experts)
    offsets = lesson.route(scores.cuda())[1]
    x = torch.randn(rows, depth, dtype=torch.bfloat16, device="cuda")
    w = torch.randn(experts, cols, depth, dtype=torch.bfloat16, device="cuda")
    work = partial(lesson.grouped_matmul, x, w, offsets)
    exact = lesson.looped_matmul(x.double(), w.double(), offsets)
    return Contest(
        (rows, experts, depth, cols),
        work,
        partial(torch.nn.functional.grouped_mm, x, w.mT, offs=offsets[1:].clone()),
        library_name="torch's grouped_mm",
        amount=2 * rows * depth * cols,
        unit="TFLOP/s",
        error=relative_error(work(), lambda part: exact[part]),
        tolerance=3e-3,  # rounding the result to bfloat16 gives about half of this
    )


BENCHMARKS = [
    Benchmark("paged_attention", partial(paged_attention, 64, 4096, 32, 8, 128), target=0.88),
    Benchmark("paged_attention_other", partial(paged_attention, 200, 3001, 9, 3, 64)),
    Benchmark("grouped_matmul", partial(grouped_matmul, 32768, 64, 2048, 1536), 1.0, "ampere"),
    Benchmark("grouped_matmul_other", partial(grouped_matmul, 8192, 8, 4096, 3584), needs="ampere"),
]
