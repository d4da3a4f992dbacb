"""Matmul in float16 on the tensor cores, in Triton, and the fused layer."""

from collections.abc import Callable
from functools import partial
from typing import Any

from helpers import lessons
from helpers.benchmarks import Benchmark
from helpers.benchmarks.contest import Contest, relative_error
from helpers.benchmarks.matmul import SIZES, TOLERANCES, Size, at_each_size, matmul, operands
from helpers.machine import inspect_machine


def autotuned(kernel: str, *tensors: Any) -> Callable[[], object]:
    lesson = lessons.load("11b", kernel, "launch", "tuned", "LARGE", "MODEST")
    configs = lesson.LARGE if inspect_machine().has("ampere") else lesson.MODEST
    return partial(lesson.launch, lesson.tuned(getattr(lesson, kernel), configs), *tensors)


def tensor_rung(*tensors: Any) -> Callable[[], object]:
    """The lesson's last rung for this card."""
    machine = inspect_machine()
    if machine.card and machine.has("tma, 209 KB shared"):
        persistent = lessons.load("11b", "matmul_persistent").matmul_persistent
        return partial(persistent, *tensors, machine.card.multiprocessors)
    return autotuned("tensor_kernel", *tensors)


def fused_layer(size: Size, epilogue: bool = False) -> Contest:
    """For torch, cuBLAS fuses the bias, and with `epilogue` the GELU too."""
    import torch
    from torch.nn.functional import gelu

    a, b, out = operands(size, "float16")
    bias = torch.randn_like(b[0])
    work = autotuned("layer_kernel", a, b, out, bias)
    work()
    exact_b, in_one = b.double(), partial(torch._addmm_activation, bias, a, b, use_gelu=True)
    return Contest(
        size,
        work,
        library=in_one if epilogue else lambda: gelu(torch.addmm(bias, a, b)),
        library_name="cuBLAS's GELU epilogue" if epilogue else "torch.addmm, then gelu",
        amount=2 * size[0] * size[1] * size[2],
        unit="TFLOP/s",
        error=relative_error(out, lambda rows: gelu(a[rows].double() @ exact_b + bias)),
        tolerance=TOLERANCES["float16"],
    )


BENCHMARKS = [
    *at_each_size("hgemm_triton", partial(matmul, tensor_rung, "float16"), target=0.97),
    *at_each_size("hgemm_fused", fused_layer, target=1.0),
    Benchmark("hgemm_fused_epilogue", partial(fused_layer, SIZES[""], epilogue=True)),
]
