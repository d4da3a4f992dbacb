"""CuTeDSL's raw errors and aborts as causes, for checks and for ordinary cells."""

import linecache
import re

from warpcheck.explain import errors
from warpcheck.source.origins import Quote, quote
from warpcheck.spec.verdict import Failure

# What MLIR's verifier refuses has already been traced, so only its message names the line.
VERIFIER_ERROR = re.compile(r'error: .*\("(?P<file>[^"]+)":(?P<line>\d+):\d+\): (?P<reason>.+)')
DYNAMIC = "A dynamic value, known only when the compiled code runs, is used where"
CAUSES = {
    r"ArithValue'>' object cannot be interpreted as an integer": (
        f"{DYNAMIC} Python needs a number while tracing: as the index of a list, in `int`, `float` "
        "or `math`, or in the `range` of a function without `@cute.jit`. Index a tensor instead, "
        "convert with `value.to(cutlass.Float32)`, use `cute.math`, or add the decorator."
    ),
    r"ufunc does not support argument \d+ of type (B?Float|Int)\d+": (
        f"{DYNAMIC} NumPy needs a number while tracing. Use `cute.math` instead."
    ),
    r"Unable to convert dynamic `\w+` value to bool": (
        f"{DYNAMIC} Python needs True or False while tracing. Only a function under `@cute.jit` "
        "or `@cute.kernel` can branch on one: is the decorator missing?"
    ),
    r"`range_constexpr` requires constexpr|const_expr\(.*received a dynamic": (
        f"{DYNAMIC} `range_constexpr` or `const_expr` needs a static one. Use a plain `range` or "
        "`if`, which becomes part of the compiled code."
    ),
    r"dynamic size is not supported|dynamic layout doesn't support (load|store)": (
        f"{DYNAMIC} a size has to be static: registers are given out while compiling. Give the "
        "tile or fragment a constant shape, and let only its position be dynamic."
    ),
    r"Expected Coord.* got .*slice\(": (
        "A CuTe tensor takes no slice such as `a:b`. `None` keeps a whole mode, and "
        "`cute.local_tile` cuts out a piece."
    ),
    r"Expected Coord.* got (\?|\(.*\?|\d+\.\d)": (
        "An index is not an integer. Is there a `/` where `//` belongs?"
    ),
    r"Expected an MLIR object \(got None\)|An MLIR function requires a Context"
    r"|'_Tensor' object has no attribute 'value'|layout property is not supported in runtime": (
        "Layouts, launches and the functions of `cute` exist only while CuTeDSL is tracing, and "
        "this line is run by plain Python. Move it into a `@cute.jit` function, and call that."
    ),
    r"Operation creation failed": (
        'CuTeDSL refuses this line with no more than "Operation creation failed". Usually shapes '
        "do not fit: a tensor has fewer modes than the tile or the coordinate that is used on it. "
        "`print` each tensor to see its layout."
    ),
    r"operand #\d+ does not dominate this use": (
        'CuTeDSL stops with an internal error of its own: "operand does not dominate this use". '
        "One thing that sets it off is indexing a loaded tile, as in `v[k]`, under a dynamic `if` "
        "inside `range_constexpr`. Read the elements into variables before the `if`."
    ),
    r"Unknown function cutlass_": (
        "CuTeDSL could not build this for the CPU. Shared memory exists only in a kernel, and bf16 "
        "arithmetic may be missing here: try `float32`."
    ),
    r"statement encountered a user-defined Python object": (
        "The body of a dynamic `if` or loop uses an object that CuTeDSL cannot carry into it, such "
        "as a `@cute.struct` from `allocate`. Take the tensors that you need out of that object "
        "before the `if` or the loop, and use only those inside."
    ),
    r"is not decorated with jit decorator": (
        "`cute.compile` takes a function under `@cute.jit`. Is the decorator missing?"
    ),
}
# By what a process that has ended left in its log.
CRASHES = {
    r"LLVM ERROR: +Error: unsupported operation": (
        "CuTeDSL does that when it is asked to compile, for the CPU, what only a GPU can do. Most "
        "of `cute.arch`, and the tensor cores, work only inside a `@cute.kernel`, and "
        "`cute.compile` takes the `@cute.jit` host function that launches it."
    ),
    r"(?s)Segmentation fault.* in run_compiled_program": (
        "That was in compiled CuTeDSL code. Is an index far out of bounds, or is a `Constexpr` "
        "argument passed to what `cute.compile` returned?"
    ),
}


def cause_of(error: BaseException) -> str | None:
    text = "\n".join(f"{getattr(link, 'message', '')}\n{link}" for link in errors.chain(error))
    text = re.sub(r"#(?!\d).*", "", text)  # it quotes the learner's line, comment and all
    return next((cause for pattern, cause in CAUSES.items() if re.search(pattern, text)), None)


def crash_cause(log: str) -> str:
    """A sentence to follow the news of a crash, if CuTeDSL has caused it."""
    return "".join(f" {cause}" for pattern, cause in CRASHES.items() if re.search(pattern, log))


def refusal(error: BaseException) -> Failure | None:
    links = errors.chain(error)
    root = links[-1]
    found = VERIFIER_ERROR.search(f"{error}\n{root}")
    unverified = quote([(found["file"], int(found["line"]))]) if found else []
    if cause := cause_of(error):
        return Failure("compile_error", cause, quotes=unverified or errors.raised_at(error))
    if not any(type(link).__module__.startswith("cutlass") for link in links):
        return None
    message = str(getattr(root, "message", None) or f"{type(root).__name__}: {root}")
    if found:
        return errors.compile_failure("CuTeDSL", None, found["reason"], unverified)
    if isinstance(root, NameError):
        message += ". A name set inside an `if` or a loop needs a value before it as well."
    return errors.compile_failure(
        "CuTeDSL", None, message, refused_line(root) or errors.raised_at(error)
    )


def refused_line(error: BaseException) -> list[Quote]:
    """What the preprocessor refuses has not run, so the error names a file and a snippet."""
    filename, snippet = getattr(error, "filename", None), getattr(error, "snippet", None)
    if not filename or not snippet:
        return []
    start = "".join(snippet.partition("\n")[0].split())
    lines = enumerate(linecache.getlines(filename), 1)
    return quote((filename, n) for n, text in lines if "".join(text.split()).startswith(start))
