"""CuPy answers. Without the GPU, NumPy stands in for CuPy, and the tracer runs the kernels."""

import functools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import cupy
import numpy as np

from warpcheck.adapters.cupy import CUPY
from warpcheck.explain import refusals
from warpcheck.gpu import Machine
from warpcheck.languages.base import Device, Inert, Language
from warpcheck.languages.cupy import kernels
from warpcheck.languages.cupy.arrays import array_functions, ndarray
from warpcheck.languages.recording import Recording
from warpcheck.spec import Spec
from warpcheck.spec.buffers import Buffer
from warpcheck.spec.cases import Output
from warpcheck.spec.launches import LaunchRecord
from warpcheck.spec.verdict import Failure

KERNELS = ("RawKernel", "RawModule", "ElementwiseKernel", "ReductionKernel")


class CuPyDevice(Device):
    def upload(self, buffer: Buffer) -> tuple[cupy.ndarray, cupy.ndarray]:
        memory, array = cupy.asarray(buffer.memory), buffer.array
        start = memory.data + buffer.offset * array.itemsize
        return cupy.ndarray(array.shape, array.dtype, start, array.strides), memory

    def download(self, memory: cupy.ndarray, host: np.ndarray) -> None:
        memory.get(out=host)

    def for_library(self, arguments: list) -> list:
        return [cupy, *arguments]


class CuPy(Language):
    device_class = CuPyDevice
    comfortable_size = 300_000

    def __init__(self, spec: Spec, machine: Machine) -> None:
        super().__init__(spec, machine)
        self.has_values = spec.traceable
        if not spec.traceable:
            self.notes.add(
                "Not traced: a race or a read out of bounds shows only if it changes a value."
            )

    @contextmanager
    def without_gpu(self) -> Iterator[None]:
        ours = {kind: functools.partial(getattr(kernels, kind), self) for kind in KERNELS}
        inert = dict.fromkeys(("Device", "Event", "get_current_stream"), Inert)
        stream = type("Stream", (Inert,), {"null": Inert()})
        with (
            CUPY.patched(cupy, **array_functions(self.made_empty) | ours | {"fuse": self.fuse}),
            CUPY.patched(cupy.cuda, Stream=stream, **inert),
            CUPY.patched(cupy.cuda.runtime, deviceSynchronize=Inert),
        ):
            yield

    def fuse(self, function: Callable | None = None, **_: object) -> Callable:
        """A fused function is one kernel, which CuPy can only build on a GPU."""
        if function is None:
            return self.fuse

        def fused(*args: Any) -> object:
            arrays = [np.asarray(x) for x in args if isinstance(x, ndarray)]
            self.call.launched(LaunchRecord(function.__name__, (), ()), arrays)
            self.compiles = False
            self.notes.add("Not traced: NumPy stands in for `cupy.fuse` on the CPU.")
            if self.call.skip:
                return cupy.empty_like(function(*map(np.copy, args)))
            return function(*args)

        return fused

    def stand_in(self, buffer: Buffer) -> ndarray:
        return buffer.array.view(ndarray)

    @contextmanager
    def recording(self, call: Recording) -> Iterator[dict[str, object]]:
        call.host_read = True  # NumPy does not tell
        with super().recording(call) as arrays:
            yield arrays
        if call.skip or call.cut_short or all(launch.has_run for launch in call.launches):
            return
        for name, buffer in call.buffers.items():
            if isinstance(buffer.spec, Output) and not buffer.changed().any():
                cause = f"`{name}` is never written: no kernel is given it. Pass it to the kernel."
                raise Failure("unwritten", cause)

    def stand_in_may_cause(self, error: BaseException) -> bool:
        """NumPy is not quite CuPy, and the values are garbage after a launch that is not traced."""
        if isinstance(error, NameError):
            return False
        lacking = isinstance(error, AttributeError) and isinstance(
            error.obj, ndarray | SimpleNamespace | Inert
        )
        untraced = not all(launch.has_run for launch in self.call.launches)
        return (
            bool(self.machine.card)
            or lacking
            or (isinstance(error, TypeError) and bool(re.search(r"\bInert\b", str(error))))
            or (isinstance(error, AssertionError) and untraced)
        )

    def compile_failure(self, error: BaseException) -> Failure | None:
        refused = type(error).__name__ == "CompileException"
        return refusals.of_nvrtc(str(error)) if refused else None

    def to_numpy(self, value: Any) -> object:
        if isinstance(value, np.ndarray):
            return np.asarray(value)
        return (
            value.get() if hasattr(value, "__cuda_array_interface__") else super().to_numpy(value)
        )
