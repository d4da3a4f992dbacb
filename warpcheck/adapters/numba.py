"""Numba's private names. Without numba-cuda, as on macOS, they are those of Numba's own copy."""

import ast
import inspect
import sys
import textwrap
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from types import FunctionType
from typing import TYPE_CHECKING, Any

import numpy as np

from warpcheck.adapters import Library, first_line, is_kind

if TYPE_CHECKING:
    from numba.cuda.cudadrv.devicearray import DeviceNDArray
    from numba.cuda.dispatcher import CUDADispatcher
    from numba.types import Type

DISPATCHER = "numba.cuda.dispatcher"
NUMBA = Library(
    "numba-cuda",
    "numba-cuda",
    "0.30.4",
    compilers=(
        (DISPATCHER, "CUDADispatcher.compile"),
        (DISPATCHER, "CUDADispatcher.compile_device"),
        ("numba.core.dispatcher", "Dispatcher.compile"),
    ),
)
KEPT_SIGNATURES = "_kept_signatures"  # on a simulated kernel that was made after the takeover
KEPT_OPTIONS = "_kept_options"  # likewise
JIT_OPTIONS = ("device", "fastmath", "max_registers", "launch_bounds", "inline", "forceinline")
# Asking a device array for one of these is asking for its address.
ADDRESS_ATTRIBUTES = ("__cuda_array_interface__", "__dlpack__", "gpu_data", "device_ctypes_pointer")


def restore_numpy_row_stack() -> None:
    """numba-cuda 0.30 refers to `np.row_stack`, which NumPy 2.5 removed."""
    vars(np).setdefault("row_stack", np.vstack)


# Kernels


def is_kernel(value: object) -> bool:
    """Whether `cuda.jit` made this, with the simulator on or off. A device function counts."""
    return is_kind(value, "CUDADispatcher") or is_simulated(value)


def is_simulated(value: object) -> bool:
    return is_kind(value, "FakeCUDAKernel")


def is_declared_function(value: object) -> bool:
    """Whether `cuda.declare_device` made this. With the simulator on, it gives None instead."""
    return is_kind(value, "ExternFunction")


def jit_options(kernel: "CUDADispatcher") -> dict[str, object]:
    """The keywords with which `cuda.jit` would make this kernel again."""
    if is_simulated(kernel):
        known = {name: NUMBA.attribute(kernel, f"_{name}") for name in ("device", "fastmath")}
        return known | getattr(kernel, KEPT_OPTIONS, {})
    options = NUMBA.attribute(kernel, "targetoptions")
    return {name: options[name] for name in JIT_OPTIONS if name in options}


def most_threads(kernel: "CUDADispatcher") -> int | None:
    """The first of its `launch_bounds`."""
    bounds = jit_options(kernel).get("launch_bounds")
    return bounds[0] if isinstance(bounds, tuple) else bounds  # type: ignore[return-value]


def written_signatures(function: FunctionType) -> list[object] | None:
    """Those in the function's decorator, or None if its source does not tell."""
    try:
        tree: Any = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
        if not (given := getattr(tree.decorator_list[-1], "args", None)):
            return []
        written = eval(ast.unparse(given[0]), dict(function.__globals__))
    except Exception:  # no source, no decorator, or a variable of an enclosing function
        return None
    return written if isinstance(written, list) else [written]


def explicit_signatures(kernel: "CUDADispatcher") -> list[object] | None:
    """Those that `cuda.jit` was given, or None if the simulator has dropped them for good."""
    if is_simulated(kernel):
        kept = vars(kernel).get(KEPT_SIGNATURES)
        return written_signatures(kernel.py_func) if kept is None else kept
    if NUMBA.attribute(kernel, "_can_compile"):
        return []
    device = jit_options(kernel).get("device")
    return [x.signature if device else tuple(types) for types, x in kernel.overloads.items()]


def configured(value: object) -> "tuple[CUDADispatcher, tuple] | None":
    """For `kernel[grid, block]`, the kernel and what to put in its brackets."""
    if not is_kind(value, "_LaunchConfiguration"):
        return None
    names = ("dispatcher", "griddim", "blockdim", "sharedmem")
    kernel, grid, block, shared = (NUMBA.attribute(value, name) for name in names)
    return kernel, (grid, block, 0, shared)


def launches_go_to(
    configure: Callable[..., object], forall: Callable[..., object]
) -> AbstractContextManager[None]:
    """`kernel[...]` and `kernel.forall(...)` call these, with the kernel first."""
    return NUMBA.patched(
        NUMBA.find(DISPATCHER, "CUDADispatcher"),
        configure=lambda *args, **named: configure(*args, **named),
        forall=lambda *args, **named: forall(*args, **named),
        specialize=lambda kernel, *args: kernel,
    )


def device_is(device: object) -> AbstractContextManager[None]:
    """Numba asks the driver for the target of each device function. This answers in its place."""
    return NUMBA.patched(NUMBA.find(DISPATCHER), get_current_device=lambda: device)


@contextmanager
def signatures_go_to(
    declare: "Callable[[CUDADispatcher, tuple], None]", device: object
) -> Iterator[None]:
    """`cuda.jit(signature)` needs no driver: a kernel is declared, and not compiled and loaded."""
    dispatcher = NUMBA.find(DISPATCHER, "CUDADispatcher")
    disable = NUMBA.attribute(dispatcher, "disable_compile")
    with (
        device_is(device),
        NUMBA.patched(
            dispatcher,
            compile=lambda kernel, types: declare(kernel, types),
            disable_compile=lambda kernel, val=True: kernel.overloads and disable(kernel, val),
        ),
    ):
        yield


# Types


def argument_types(kernel: "CUDADispatcher", values: Sequence[object]) -> "tuple[Type, ...]":
    return tuple(map(NUMBA.attribute(kernel, "typeof_pyval"), values))


def converts(kernel: "CUDADispatcher", given: "Type", declared: "Type") -> bool:
    return bool(NUMBA.attribute(kernel, "typingctx").can_convert(given, declared))


class TypedLike:
    """Numba gives this an array's type. It holds no elements, and making it imports no Numba."""

    def __init__(self, array: np.ndarray) -> None:
        flags = array.flags
        self.layout = "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"
        self.dtype, self.ndim, self.readonly = array.dtype, array.ndim, not flags.writeable

    @property
    def _numba_type_(self) -> "Type":
        # numba-cuda has types of its own, so the class comes from what it makes of an array.
        dispatcher = NUMBA.find("numba.cuda", "jit")(lambda: None)
        (like,) = argument_types(dispatcher, [np.empty((0,) * self.ndim, self.dtype)])
        return like.copy(layout=self.layout, readonly=self.readonly)


def extensions() -> Iterator[FunctionType]:
    """The Python functions that `overload` and its kin have made known to the compiler."""
    for module in ("numba.core.typing.templates", "numba.cuda.typing.templates"):
        if module in sys.modules:
            registry = NUMBA.find(module, "builtin_registry")
            templates = [*registry.functions, *registry.attributes]
            found = [value for value, _ in registry.globals]
            found += [getattr(template, "_overload_func", None) for template in templates]
            yield from (value for value in found if isinstance(value, FunctionType))


# Errors


def is_refusal(error: BaseException) -> bool:
    """Whether the compiler objects to the kernel itself, whatever the machine and the card."""
    kinds = ("NumbaError", "UnsupportedBytecodeError")
    return is_kind(error, *kinds) or "void return type" in first_line(error)


def lacks_compiler(error: BaseException) -> bool:
    return is_kind(error, "NvvmSupportError") or "Missing libdevice" in first_line(error)


def places_being_compiled(error: BaseException) -> list[tuple[str, int]]:
    """Many of Numba's errors name no line, but the compiler's frames still hold the statement."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    held = [frame.f_locals.get(name) for frame in frames for name in ("constraint", "inst", "self")]
    places = [getattr(x, "__dict__", {}).get("loc") for x in [error, *reversed(held)]]
    return [(place.filename, place.line) for place in places if place]


# Arrays


def is_device_array(value: object) -> bool:
    return is_kind(value, "DeviceNDArray", "FakeCUDAArray")


def simulated_contents(value: object) -> Any:
    """The NumPy array or record inside one of the simulator's. Anything else is left as it is."""
    return NUMBA.attribute(value, "_ary") if is_kind(value, "FakeCUDAArray") else value


def device_view(memory: "DeviceNDArray", offset: int, like: np.ndarray) -> "DeviceNDArray":
    """The shape and strides of `like`, from element `offset` of a flat device array."""
    make = NUMBA.find("numba.cuda.cudadrv.devicearray", "DeviceNDArray")
    start = NUMBA.attribute(memory[offset:], "gpu_data")
    return make(like.shape, like.strides, like.dtype, gpu_data=start)


# What compiling has fixed


def signature_types(signatures: Sequence[object]) -> list[tuple[tuple, object]]:
    """The argument types and result type of each signature, in any form that `cuda.jit` takes."""
    found = (NUMBA.find("numba.core.sigutils", "normalize_signature")(x) for x in signatures)
    return [(tuple(arguments), result) for arguments, result in found]


def frozen_names(kernel: "CUDADispatcher") -> dict[tuple, dict[str, object]]:
    """For each set of types that it has been compiled for, the outer names as they then were."""
    found = {}
    for types, compiled in kernel.overloads.items():
        blocks = getattr(NUMBA.attribute(compiled, "type_annotation"), "blocks", {})
        values = [getattr(line, "value", None) for block in blocks.values() for line in block.body]
        found[types] = {x.name: x.value for x in values if x and is_kind(x, "Global", "FreeVar")}
    return found


def bytecode_blocks(function: FunctionType) -> dict[int, Any]:
    """Numba's own reading of a function's bytecode, as blocks of simple statements."""
    return NUMBA.find("numba.core.compiler", "run_frontend")(function).blocks


# The simulator


def simulated_kernel() -> Any:
    """The class of what `cuda.jit` makes."""
    return NUMBA.find("numba.cuda.simulator.kernel", "FakeCUDAKernel")


def simulated_launch(kernel: object) -> tuple[tuple, tuple, int] | None:
    """What was last put in a kernel's brackets. None if calling it now would be no launch."""
    names = ("_device", "grid_dim", "block_dim", "dynshared_size")
    device, grid, block, shared = (NUMBA.attribute(kernel, name) for name in names)
    inside = NUMBA.find("numba.cuda.simulator.kernel", "_get_kernel_context")()
    return None if device or inside or grid is None else (tuple(grid), tuple(block), shared)


def release_thread(thread: object) -> bool:
    """If this is one of the simulator's threads, let it out of any barrier, and say so."""
    if simulated := is_kind(thread, "BlockThread"):
        vars(thread)["abort"] = True
        NUMBA.attribute(thread, "syncthreads_event").set()
    return simulated
