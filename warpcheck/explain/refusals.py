"""Cut what a compiler says down to the line and the words that matter."""

import ast
import re
from collections.abc import Collection
from types import FunctionType
from typing import TYPE_CHECKING

from warpcheck.adapters import numba, triton
from warpcheck.explain import errors
from warpcheck.source.origins import Quote, current_line, quote
from warpcheck.spec.verdict import Failure
from warpcheck.trace.model.findings import Finding

if TYPE_CHECKING:
    from triton import JITFunction

ARRAY_TYPE = re.compile(r"(?:readonly )?array\((\w+), (\d)d, \w\)")
SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%"}
SYMBOLS |= {"pow": "**", "lshift": "<<", "rshift": ">>", "and_": "&", "or_": "|", "xor": "^"}
OPERATORS = SYMBOLS | {f"i{name.strip('_')}": f"{symbol}=" for name, symbol in SYMBOLS.items()}
OPERATORS |= {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
PLAIN_WORDS = {
    "void return type": "a kernel cannot return a value. Store it in an array instead.",
    "Only accept returning of array": (
        "a device function can return only an array that it was given, and no slice or field of "
        'one. Take that part in the caller, or give the function `inline="always"`.'
    ),
    "NRT required": (
        "this needs a new array, which a kernel cannot allocate. Even a copy from one slice to "
        "another does. Work on one element at a time, in a loop."
    ),
}


class Jargon(Failure):
    """Numba's refusal, which knows only types, and not the names in the source."""

    def __init__(self, kernel: str, words: str, quotes: list[Quote]) -> None:
        cause = f"Numba cannot compile `{kernel}`: {words}"
        super().__init__("compile_error", cause, quotes=quotes)
        self.kernel = kernel

    def reword(self, findings: list[Finding]) -> None:
        """Where the tracer refuses the same line as the compiler, it has the plainer words."""
        for finding in findings:
            if finding.kind == "error" and finding.line in dict(self.verdict.quotes):
                self.verdict.cause = f"Numba cannot compile `{self.kernel}`. {finding.message}"


def in_words(numba_type: str) -> str:
    if array := ARRAY_TYPE.fullmatch(numba_type):
        return f"a {array[2]}D array of {array[1]}"
    if repeated := re.fullmatch(r"UniTuple\((\w+) x (\d+)\)", numba_type):
        return f"a tuple of {repeated[2]} {repeated[1]}"
    if numba_type.startswith("Tuple("):
        return f"a tuple of {' and '.join(map(in_words, listed_types(numba_type)))}"
    name = re.sub(r"Literal\[(\w+)\].*", r"\1", numba_type)
    return f"{'an' if name[0] in 'aeio' else 'a'} {name}"


def listed_types(call: str) -> list[str]:
    """The arguments in `name(a, b(c, d))`."""
    return [
        x.strip()
        for x in re.findall(r"(?:[^,()]|\((?:[^()]|\([^()]*\))*\))+", call.partition("(")[2][:-1])
    ]


def no_such_call(call: str) -> str:
    name, given = (
        call.partition("(")[0].removeprefix("static_"),
        [*map(in_words, listed_types(call))],
    )
    if name not in ("getitem", "setitem"):
        operands = " and ".join(given) or "nothing"
        return f"a kernel cannot use `{OPERATORS.get(name, name)}` on {operands}."
    stores = f" and stores {given[2]} there" if name == "setitem" else ""
    return (
        f"this indexes {given[0]} with {given[1]}{stores}. An index must be an integer, with one "
        "for each axis at most, and an element holds one number."
    )


def of_numba(error: Exception, function: FunctionType) -> Failure:
    """Numba's messages run to pages. Their first lines and first place are what matters."""
    message = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    code = function.__code__
    places = [(name, int(n)) for name, n in re.findall(r'File "(.+)", line (\d+)', message)]
    places += numba.places_being_compiled(error)
    places += [(name, int(n)) for name, n in re.findall(r" at (\S+) \((\d+)\)", message)]
    quotes = quote(places) or quote([(code.co_filename, code.co_firstlineno + 1)])
    noise = r"Failed in .*pipeline.*|Internal error at .*"
    lines = [line.strip() for line in re.sub(noise, "", message).splitlines() if line.strip()]
    text = lines[0] if lines else type(error).__name__
    if call := re.search(r"found for signature:\s*\n *>>> (.*)", message):
        text = no_such_call(call[1].strip())
        if not re.match(r"(array|shared_array|local_array)\(", call[1]):
            return Jargon(function.__name__, text, quotes)
        text += (
            " The shape of a shared or local array must be a constant: a number, or a name set "
            "outside the kernel. Work out even a sum there, as in `WIDTH = THREADS + 2`."
        )
    elif found := re.match(r"Invalid use of (.*) with parameters", text):
        return Jargon(
            function.__name__, f"this calls {in_words(found[1])}, which is no function.", quotes
        )
    elif "values to unpack" in text or re.match("Unknown attribute|Cannot unify", text):
        return Jargon(function.__name__, ARRAY_TYPE.sub(lambda x: in_words(x[0]), text), quotes)
    text = next((words for jargon, words in PLAIN_WORDS.items() if jargon in text), text)
    return errors.compile_failure("Numba", function.__name__, text, quotes)


def of_triton(
    error: BaseException, kernel: "JITFunction | None", ones: Collection[str] = ()
) -> Failure:
    """Triton counts lines from the `def`, in a chain of errors with one for each function.

    `ones` are the arguments that the launch has made constants, since they are 1.
    """
    scope = [kernel, *triton.outer_values(kernel)] if kernel else []
    functions: dict[str | None, JITFunction] = {
        triton.source(value): value for value in scope if triton.is_jit_function(value)
    }
    places, message, on_line = [], "", list[ast.AST]()
    for link in errors.chain(error):
        if not triton.is_refusal(link):
            message = str(link) or message
            continue
        source, line, words = triton.refusal_parts(link)
        message = words or message
        if function := functions.get(source):
            places.append((function.fn.__code__.co_filename, triton.def_line(function) + line - 1))
        if function or not kernel:
            nodes = ast.walk(ast.parse(source or ""))
            on_line = [node for node in nodes if getattr(node, "lineno", 0) == line]
    quotes = quote(reversed(places)) or errors.raised_at(error) or current_line()
    indexes = any(isinstance(node, ast.Subscript) for node in on_line)
    if indexes and re.search("_semantic|__setitem__", message):
        message = (
            "a pointer cannot be indexed. Read with `tl.load(pointer + i)`, and write with "
            "`tl.store(pointer + i, value)`."
        )
    name = kernel.__name__ if kernel else None
    failure = errors.compile_failure("Triton", name, message or type(error).__name__, quotes)
    used = {node.id for node in on_line if isinstance(node, ast.Name)}
    for one in sorted(used.intersection(ones)) if re.search("'int'|constexpr", message) else ():
        failure.verdict.cause += (
            f" `{one}` is 1 here, and a launch turns an argument of 1 into a plain constant. "
            f"`tl.cast({one}, ...)` takes both kinds."
        )
    return failure


def of_nvrtc(log: str, kernel: object = None) -> Failure:
    name = getattr(kernel, "name", None)
    log = re.sub(r"\n +(argument types are:)", r"; \1", log)  # or it would pass for the source
    found = re.search(r"(\S+)\((\d+)\): (?:catastrophic )?error[^:]*: (.*)\n(.*)", log + "\n\n")
    if not found:
        return errors.compile_failure("NVRTC", name, log, [])
    part, line, message, text = found.groups()
    if own := str(getattr(kernel, part, "")).splitlines()[int(line) - 1 :]:
        text = own[0]  # the snippet, without what it was wrapped in
    where = "its source" if part.endswith(".cu") else f"its `{part}`"
    quotes = [(int(line), text.strip())] if text.strip() else []
    message = f"{message.rstrip(':')}, on line {line} of {where}."
    return errors.compile_failure("NVRTC", name, message, quotes)
