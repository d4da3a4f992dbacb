"""The radix sort in Numba, against torch's."""

from functools import partial

from helpers import lessons
from helpers.benchmarks import Benchmark
from helpers.benchmarks.contest import Contest, in_numba
from warpcheck.gpu.memory import fit


def sort(size: int) -> Contest:
    """Both give int64 indices. torch sorts signed keys, so its keys have the top bit flipped."""
    import torch

    n = fit(size, bytes_each=90)
    signed = torch.randint(-(2**31), 2**31, (n,), dtype=torch.int32, device="cuda")
    keys, out, order = signed ^ -(2**31), torch.empty_like(signed), signed.long()
    arrays = in_numba(keys.view(torch.uint32), out.view(torch.uint32), order)
    work = partial(lessons.load("15b", "make_sorter").make_sorter(n), *arrays)
    library = partial(torch.sort, signed, stable=True)
    work()
    values, indices = library()
    wrong = ((out ^ -(2**31) != values) | (order != indices)).sum().item()
    return Contest((n,), work, library, "torch.sort", n, "Gkeys/s", wrong / n, tolerance=0)


BENCHMARKS = [
    Benchmark("sort", partial(sort, 2**26), target=0.7),
    Benchmark("sort_ragged", partial(sort, 10_000_019)),
]
