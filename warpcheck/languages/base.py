"""What the languages have in common. By itself, `Language` calls plain Python functions."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np

from warpcheck.explain.conclusions import TRACED
from warpcheck.explain.findings import ANY_TASK
from warpcheck.gpu import Machine, needs
from warpcheck.languages.recording import Recording
from warpcheck.spec import Spec
from warpcheck.spec.buffers import Buffer
from warpcheck.spec.comparison import Labelled
from warpcheck.spec.verdict import Failure

# With a Spec's own `call`, the answer may be a kernel, which is launched and not called.
Answer = Any
NO_COMPILER = "Not compiled: NVIDIA's compiler is not installed here."


class Inert:
    """Stands in for a stream, an event or a device, none of which the CPU has any use for."""

    cuda_stream = ptr = handle = id = index = 0

    def __init__(self, *_: object, **__: object) -> None: ...

    def __enter__(self) -> "Inert":
        return self

    def __exit__(self, *_: object) -> None: ...

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return (lambda *_: 0.0) if name == "elapsed_time" else Inert


class Device:
    """How a language's arrays get to a real GPU and back."""

    tune = False  # whether an autotuner may take its time

    def in_use(self) -> AbstractContextManager:
        return nullcontext()

    def upload(self, buffer: Buffer) -> tuple[Any, Any]:
        """The array for the answer, and the whole allocation that it is a view of."""
        raise NotImplementedError

    def download(self, memory: Any, host: np.ndarray) -> None:
        raise NotImplementedError

    def for_library(self, arguments: list) -> list:
        """The library of arrays that goes with the language, and then the arguments as its own."""
        raise NotImplementedError

    def repeatable(self, work: Callable[[], object]) -> Callable[[], object]:
        """The answer's work, in the form in which it is timed."""
        return work


class Language:
    """Calls an answer. Without the GPU, it stands in for the library, and fills a Recording."""

    device_class = Device
    has_values = True  # whether kernels give their results without a GPU
    assurance = TRACED
    comfortable_size = 0  # the longest vector that is quick to trace
    own_kernels_only = False  # whether it is a mistake to let a library do the work
    task = ANY_TASK
    hasty = False  # whether only failing matters, so that nothing is compiled

    def __init__(self, spec: Spec, machine: Machine) -> None:
        self.spec, self.machine, self.device = spec, machine, self.device_class()
        fallback = max((8, 0), needs.oldest_capability(spec.need))
        usable = machine.card if machine.has(spec.need) else None
        self.capability = usable.capability if usable else fallback
        self.call = Recording({})
        self.compiles = True  # False once a compiler turns out to be missing
        self.notes: set[str] = set()

    def invoke(self, answer: Answer, arguments: list[object]) -> object:
        return self.spec.call(answer, *arguments) if self.spec.call else answer(*arguments)

    def to_numpy(self, value: object) -> object:
        if isinstance(value, Labelled):
            return Labelled({name: self.to_numpy(part) for name, part in value.items()})
        if isinstance(value, tuple | list):
            return (list if isinstance(value, list) else tuple)(map(self.to_numpy, value))
        return value

    def compile_failure(self, error: BaseException) -> Failure | None:
        return None

    def not_compiled(self) -> None:
        self.compiles = False
        self.notes.add(NO_COMPILER)

    def without_gpu(self) -> AbstractContextManager:
        """While this lasts, the library needs no GPU, and its launches come to `self.call`."""
        return nullcontext()

    def made_empty(self, array: np.ndarray) -> None:
        self.call.leftovers.made(array)

    def other_configurations(self) -> Iterator[object]:
        """Steps through the further configurations that an autotuner may choose."""
        return iter(())

    def stand_in(self, buffer: Buffer) -> object:
        return buffer.array

    def stand_in_may_cause(self, error: BaseException) -> bool:
        """Whether the answer might not have raised this on a GPU."""
        return bool(self.call.gaps)

    @contextmanager
    def recording(self, call: Recording) -> Iterator[dict[str, object]]:
        self.call = call
        yield {name: self.stand_in(buffer) for name, buffer in call.buffers.items()}
