"""Cut an exception down to the learner's line and the words that matter."""

import re
import traceback

from warpcheck.adapters import first_line
from warpcheck.source.origins import Quote, is_learners, quote
from warpcheck.spec.verdict import Failure

MAX_DETAIL_LINES = 12
NO_DRIVER = re.compile(
    r"CudaSupportError|cudaError(InsufficientDriver|NoDevice)|Found no NVIDIA driver|libcuda\.so"
    r"|No CUDA GPUs|active drivers|not compiled with CUDA|Error at driver init"
)
DECORATORS = {"numba": "@cuda.jit", "triton": "@triton.jit"}
GPU_FAULTS = {
    r"illegal.?(memory|address)": (
        "The GPU stopped the kernel at an illegal address: it reads or writes far out of bounds. "
        "Is a guard missing, or an index wrong?"
    ),
    r"misaligned.?address": (
        "The GPU stopped the kernel at a misaligned address. A wide load or store needs an "
        "address that is a multiple of its size."
    ),
    r"launch.?out.?of.?resources|too many resources|OutOfResources": (
        "The GPU refused the launch: a block needs more registers or shared memory than it has."
    ),
    r"invalid.?(configuration|value)": (
        "The GPU refused the launch. A grid needs at least one block, so round it up, and a block "
        "has at most 1,024 threads."
    ),
}


def chain(error: BaseException) -> list[BaseException]:
    """An exception and its causes, the root cause last."""
    errors = [error]
    while (cause := cause_of(errors[-1])) and cause not in errors:
        errors.append(cause)
    return errors


def cause_of(error: BaseException) -> BaseException | None:
    own = vars(error).get("cause")  # CuTeDSL's way
    return error.__cause__ or (own if isinstance(own, BaseException) else None)


def raised_at(error: BaseException) -> list[Quote]:
    """The learner's line that is nearest to where the error began."""
    for link in reversed(chain(error)):
        frames = reversed(list(traceback.walk_tb(link.__traceback__)))
        if quotes := quote((frame.f_code.co_filename, line) for frame, line in frames):
            return quotes
    return []


def raised_by_learner(error: BaseException) -> bool:
    frames = list(traceback.walk_tb(chain(error)[-1].__traceback__))
    return bool(frames) and is_learners(frames[-1][0].f_code.co_filename)


def wants_gpu(error: BaseException) -> bool:
    return any(NO_DRIVER.search(headline_of(link)) for link in chain(error))


def is_from_gpu(error: BaseException) -> bool:
    """torch's functions leave no frame of their own, so its errors name CUDA instead."""
    if isinstance(error, NameError | AttributeError | LookupError):
        return False  # these quote the learner's names
    return not raised_by_learner(error) or "CUDA" in headline_of(error).upper()


def ran_out_of_memory(error: BaseException) -> bool:
    return is_from_gpu(error) and bool(re.search(r"(?i)out.?of.?memory", repr(error)))


def headline_of(error: BaseException) -> str:
    return f"{type(error).__name__}: {first_line(error)}"


def tidy(message: str) -> str:
    lines = [line.rstrip() for line in re.sub(r"\x1b\[[\d;]*m", "", message).splitlines()]
    return "\n".join([line[:300] for line in lines if line.strip()][:MAX_DETAIL_LINES])


def compile_failure(
    compiler: str, kernel: str | None, message: str, quotes: list[Quote]
) -> Failure:
    headline, _, rest = tidy(message).partition("\n")
    cause = f"{compiler} cannot compile {f'`{kernel}`' if kernel else 'it'}: {headline.strip()}"
    return Failure("compile_error", cause, quotes=quotes, detail=rest)


def library_failure(evidence: str, quotes: list[Quote] | None = None) -> Failure:
    cause = (
        f"{evidence}, so a library call or a host loop does the work. "
        "The task is to do that in a kernel of your own."
    )
    return Failure("no_kernel", cause, quotes=quotes or [])


def exception_failure(error: BaseException, on_gpu: bool, language: str) -> Failure:
    kind, quotes = type(error).__name__, raised_at(error)
    if isinstance(error, SystemExit):
        return Failure("exit", "Your function called `exit`. It should just return.", quotes=quotes)
    headline, _, rest = tidy(str(error)).partition("\n")
    if on_gpu and is_from_gpu(error):
        for pattern, cause in GPU_FAULTS.items():
            if re.search(pattern, f"{kind} {error}", re.IGNORECASE):
                return Failure("gpu_fault", cause, detail=f"{kind}: {headline}")
    cause = (
        f"Your function raised {kind}: {headline}" if headline else f"Your function raised {kind}"
    )
    if isinstance(error, NameError):
        cause += ". Has the cell that defines it been run?"
    elif "'function' object is not subscriptable" in headline and language in DECORATORS:
        cause += f". Only a kernel can be launched. Is `{DECORATORS[language]}` missing above it?"
    elif "builtin_function_or_method" in headline:
        cause += (
            ". A method is used without being called. For a torch tensor, `size` is one: "
            "the number of elements is `out.numel()`."
        )
    elif "'_Tensor' object has no attribute 'size'" in headline:
        cause += ". In CuTeDSL, the number of elements is `cute.size(tensor)`."
    elif "DeviceArray" in headline or "must be of ArrayType" in headline:
        cause += ". The arguments are arrays on the GPU: only a kernel can compute with them."
    return Failure("exception", cause, quotes=quotes, detail=rest)
