"""CuPy generates and compiles each kernel with its own options. NumPy's arrays stand for its own.

Its kernel classes are compiled code that asks the CUDA runtime for the device first of all, so
the classes here call the functions that come next.
"""

from functools import cached_property, partial
from pathlib import Path
from types import SimpleNamespace

import cupy
import cupyx.scipy.sparse
import numpy as np
from cupy._core import _carray, _kernel, _reduction, _scalar, core, raw
from cupy.cuda import compiler, function

from tests.cards.unknown import drop_comparisons, make_unknown, replace
from warpcheck.languages.cupy.arrays import array_functions, ndarray

ARRAY, INDEXER, SCALAR = 1, 2, 3  # CuPy's _ArgKind
REDUCTION_THREADS, ELEMENTWISE_THREADS = 512, 128


def on_device(array):
    return np.asarray(array).view(ndarray)


class Module(function.Module):
    names = {}  # of templates' instances; CuPy sets none on a plain module from its cache

    def load(self, cubin):
        self.cubin = cubin + b"\0"  # CuPy cuts the last byte off, and counts on the terminator

    def _set_mapping(self, mapping):
        self.names = mapping or {}


class RawModule:
    def __init__(self, driver, *, code=None, path=None, options=(), name_expressions=None):
        self.driver, self.code, self.path, self.options = driver, code, path, options
        self.templates = name_expressions and tuple(name_expressions)

    @cached_property
    def compiled(self):
        if self.path:
            return SimpleNamespace(cubin=Path(self.path).read_bytes(), names={})
        # Without its cache, which is kept for each device. The flags are RawKernel's defaults.
        build = raw._get_raw_module.__wrapped__
        return build(self.code, None, self.options, "nvrtc", *[False] * 3, self.templates, None)

    def get_function(self, name):
        return RawKernel(self, name)


class Kernel:
    def __reduce__(self):
        """`verify` packs a function to tell its language, and the driver cannot be packed."""
        return str, (self.name,)


class RawKernel(Kernel):
    def __init__(self, module, name):
        self.module, self.name, self.code, self.options = module, name, module.code, module.options

    @cached_property
    def loaded(self):
        compiled = self.module.compiled
        entry = compiled.names.get(self.name, self.name)
        return self.module.driver.load(compiled.cubin, entry, self.name.partition("<")[0])

    def allow_shared(self, size):
        self.module.driver.allow_shared(self.loaded, size)

    max_dynamic_shared_size_bytes = property(fset=allow_shared)

    def __call__(self, grid, block, args, *, shared_mem=0, stream=None):
        self.module.driver.launch(self.loaded, grid, block, shared_mem)


def described(kind, holder, dtype):
    """An argument as CuPy's generator sees it: flat, contiguous and with 32-bit indices."""
    return _kernel._ArgInfo(kind, holder, np.dtype(dtype), int(kind != SCALAR), True, True)


class TypedKernel(Kernel):
    """An ElementwiseKernel or a ReductionKernel, which is generated for its arguments' types."""

    def __init__(self, driver, kind, /, *args, **options):
        self.driver, self.real = driver, kind(*args, **options)

    def __getattr__(self, name):
        return getattr(self.real, name)

    def __call__(self, *args, out=None, size=(), axis=None, keepdims=False):
        inputs, outputs = args[: self.nin], args[self.nin :] if out is None else (out,)
        in_types, out_types, type_map = _kernel._decide_params_type(
            self.in_params,
            self.out_params,
            tuple(x.dtype if isinstance(x, np.ndarray) else None for x in inputs),
            tuple(x.dtype for x in outputs),
        )
        reduces = not hasattr(self.real, "operation")
        pairs = zip(self.in_params + self.out_params, inputs if reduces else args, strict=False)
        shape = np.broadcast_shapes(size, *(np.shape(x) for p, x in pairs if not p.raw))
        arrays = [described(ARRAY, core.ndarray, kind) for kind in in_types + out_types]
        indexer = described(INDEXER, _carray.Indexer, "int32")
        if reduces:
            threads, options = REDUCTION_THREADS, self.options
            stride = described(SCALAR, _scalar.CScalar, "int32")
            type_map = _kernel._TypeMap((*type_map._pairs, ("IndexT", np.dtype("int32"))))
            code = _reduction._ReductionKernel_get_cached_function_code(
                self.nin, self.nout, self._params, (*arrays, indexer, indexer, stride), type_map,
                self.name, threads, self.reduce_type, self.identity, self.map_expr,
                self.reduce_expr, self.post_map_expr, self.preamble, options,
            )  # fmt: skip
            shape = np.broadcast_to(False, shape).any(axis, keepdims=keepdims).shape
        else:
            threads, options = ELEMENTWISE_THREADS, self.kwargs.get("options", ())
            code = _kernel._get_elementwise_kernel_code(
                (*arrays, indexer), type_map, self.params, self.operation, self.name,
                self.preamble, **self.kwargs,
            )  # fmt: skip
        cubin = core.compile_with_cache(code, options).cubin
        self.driver.launch(self.driver.load(cubin, self.name, self.name), (1,), (threads,))
        outputs = outputs or tuple(on_device(np.zeros(shape, kind)) for kind in out_types)
        return outputs[0] if len(outputs) == 1 else outputs


class ElementwiseKernel(TypedKernel):
    """The course knows CuPy's kernels by the names of their classes."""


class ReductionKernel(TypedKernel): ...


def install(driver):
    drop_comparisons(cupy.testing)
    replace(cupy, **array_functions(lambda _: None))
    replace(
        cupy,
        from_dlpack=on_device,
        fuse=lambda function=None, **options: function or cupy.fuse,
        RawModule=partial(RawModule, driver),
        RawKernel=lambda code, name, options=(): RawKernel(
            RawModule(driver, code=code, options=options), name
        ),
        ElementwiseKernel=partial(ElementwiseKernel, driver, cupy.ElementwiseKernel),
        ReductionKernel=partial(ReductionKernel, driver, cupy.ReductionKernel),
    )
    make_unknown(cupy, "get_default_memory_pool")
    make_unknown(cupyx.scipy.sparse, "csr_matrix")
    make_unknown(cupy.cuda, "Stream", "Event", "get_current_stream")
    device = SimpleNamespace(compute_capability="{}{}".format(*driver.card.capability))
    replace(
        compiler,
        device=SimpleNamespace(Device=lambda: device),
        function=SimpleNamespace(Module=Module),
        _get_arch=compiler._get_arch.__wrapped__,
        _get_arch_for_options_for_nvrtc=compiler._get_arch_for_options_for_nvrtc.__wrapped__,
    )
