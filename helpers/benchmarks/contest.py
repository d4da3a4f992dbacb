"""One of a lesson's kernels against the library, on the same data in the same run."""

import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from helpers.timing import gpu_time
from warpcheck.gpu.memory import fit

UNITS = {"GB/s": 1e9, "TFLOP/s": 1e12, "tokens/s": 1, "Gkeys/s": 1e9}


@dataclass(frozen=True)
class Contest:
    """`amount` is the bytes, operations or tokens of one call, whichever `unit` counts.

    `error` is that of `work`'s result against float64, and must not exceed `tolerance`.
    """

    size: tuple[int, ...]
    work: Callable[[], object]
    library: Callable[[], object]
    library_name: str
    amount: float
    unit: str
    error: float
    tolerance: float
    milliseconds: Callable[[Any], float] = lambda work: gpu_time(work).ms
    rounds: int = 5

    def rates(self) -> tuple[float, float]:
        """The kernel's rate and the library's. They take turns, since a hot card slows down."""
        # Not `gpu_times`: sharing a clock run by run flatters whichever rival draws more power.
        rounds = [[*map(self.milliseconds, (self.work, self.library))] for _ in range(self.rounds)]
        ours, theirs = (
            1e3 * self.amount / UNITS[self.unit] / statistics.median(times)
            for times in zip(*rounds, strict=True)
        )
        return ours, theirs


@dataclass(frozen=True)
class Series:
    """Many contests as one, whose rates are their geometric means. Each is run as it is made."""

    measured: list[tuple[tuple[int, ...], float, float]]  # a size, and the two rates
    library_name: str
    unit: str
    error: float
    tolerance: float

    @classmethod
    def of(cls, contests: Iterable[Contest]) -> "Series":
        measured, errors = [], []
        for contest in contests:
            measured.append((contest.size, *contest.rates()))
            errors.append(contest.error)
        error = float(np.max(errors))  # which, unlike `max`, keeps a NaN
        return cls(measured, contest.library_name, contest.unit, error, contest.tolerance)

    @property
    def size(self) -> tuple[int]:
        return (len(self.measured),)

    def rates(self) -> tuple[float, float]:
        _, ours, theirs = zip(*self.measured, strict=True)
        return statistics.geometric_mean(ours), statistics.geometric_mean(theirs)

    def ratios(self) -> list[tuple[float, tuple[int, ...]]]:
        return sorted((ours / theirs, size) for size, ours, theirs in self.measured)


def relative_error(result: Any, reference: Callable[[slice], Any], pieces: int = 32) -> float:
    """‖result − reference‖ / ‖reference‖ for torch tensors.

    `reference(rows)` gives those rows in float64, so the whole of it never has to fit in memory.
    """
    step = -(-len(result) // pieces)
    difference = norm = 0.0
    for start in range(0, len(result), step):
        rows = slice(start, start + step)
        expected = reference(rows)
        difference += (result[rows].double() - expected).square().sum().item()
        norm += expected.square().sum().item()
    return float((difference / norm) ** 0.5)


def in_numba(*tensors: Any) -> list[Any]:
    """Numba's views of torch tensors. A synchronising view would make each launch wait."""
    from numba import cuda

    return [cuda.as_cuda_array(tensor, sync=False) for tensor in tensors]


def vector_add(prepare: Callable[[Any, Any, Any], Callable[[], object]]) -> Contest:
    """`prepare(a, b, out)` gets torch tensors, and returns the call that adds them."""
    import torch

    n = fit(2**28, bytes_each=14)
    a, b = torch.randn(n, device="cuda"), torch.randn(n, device="cuda")
    out = torch.full_like(a, torch.nan)
    work = prepare(a, b, out)
    work()
    error = relative_error(out, lambda rows: a[rows].double() + b[rows].double())
    return Contest(
        (n,), work, lambda: torch.add(a, b, out=out), "torch.add", 12 * n, "GB/s", error, 1e-7
    )
