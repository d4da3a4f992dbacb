"""Tell from its syntax tree whether code would make CuTeDSL end the process. It is not imported."""

import ast
import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from types import FunctionType, ModuleType

from warpcheck.adapters.cutedsl import cute_decorator
from warpcheck.source.origins import is_learners
from warpcheck.source.syntax import definition

GPU_ONLY = re.compile(
    r"(thread|block|warp|lane)_idx|(block|grid)_dim|sync_(threads|warp)|shuffle_sync\w*"
    r"|SmemAllocator"
)
MAKES_LAYOUT = re.compile(
    r"cute\.(make_\w*layout|composition|coalesce|complement|\w+_divide|\w+_product)"
)


@dataclass
class CuteFunction:
    """A learner's function. `kind` is "jit", "kernel" or ""; `find` looks up what it calls."""

    tree: ast.FunctionDef
    kind: str
    find: Callable[[str], "CuteFunction | None"]
    objects: set[str]  # the outer names that are no modules, whose methods are not CuTeDSL's
    filename: str = ""


def source_of(value: object) -> CuteFunction | None:
    function = inspect.unwrap(value) if isinstance(value, FunctionType) else None
    if not isinstance(function, FunctionType) or not is_learners(function.__code__.co_filename):
        return None
    if (tree := definition(function)) is None:
        return None
    names = dict(function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            names[name] = cell.cell_contents
    kind = cute_decorator(value) or kind_of(tree)
    return CuteFunction(
        tree,
        kind,
        lambda name: source_of(names.get(name)),
        objects_among(names),
        function.__code__.co_filename,
    )


def objects_among(names: Mapping[str, object]) -> set[str]:
    return {name for name, value in names.items() if not isinstance(value, ModuleType)}


def assigned(nodes: Iterable[ast.AST]) -> set[str]:
    return {x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}


def kind_of(tree: ast.FunctionDef) -> str:
    found = (
        re.match(r"(cutlass\.)?cute\.(jit|kernel)\b", ast.unparse(x)) for x in tree.decorator_list
    )
    return next((match[2] for match in found if match), "")


def evaluated(node: ast.AST) -> Iterator[ast.AST]:
    """The parts of `node`, without inner definitions and branches that tracing may leave out."""
    for child in ast.iter_child_nodes(node):
        static = isinstance(child, ast.If) and any(
            isinstance(x, ast.Call) and ast.unparse(x.func).rpartition(".")[2] == "const_expr"
            for x in ast.walk(child.test)
        )
        if not static and not isinstance(child, ast.FunctionDef | ast.ClassDef | ast.Lambda):
            yield child
            yield from evaluated(child)


def gpu_only_call(
    source: CuteFunction, callers: tuple[str, ...] = ()
) -> tuple[CuteFunction, ast.Call] | None:
    """A call that only a kernel may make, in this function or in those that it calls."""
    local = assigned(ast.walk(source.tree))
    local |= {x.name for x in ast.walk(source.tree) if isinstance(x, ast.FunctionDef)}
    local |= {x.arg for x in source.tree.args.args}
    for call in (node for node in evaluated(source.tree) if isinstance(node, ast.Call)):
        name = ast.unparse(call.func)
        called = None if name in local or name in callers else source.find(name)
        first, *rest = name.split(".")
        is_own = called or first in local or (rest and first in source.objects)
        if not is_own and GPU_ONLY.fullmatch(name.rpartition(".")[2]):
            return source, call
        if (
            called
            and called.kind != "kernel"
            and (found := gpu_only_call(called, (*callers, name)))
        ):
            return found
    return None


def would_abort(source: CuteFunction) -> tuple[str, tuple[str, int]] | None:
    """Why compiling this function for the CPU would end the process, with the file and line."""
    name = source.tree.name
    if source.kind == "kernel":
        cause = (
            f"`cute.compile` is given the kernel `{name}`. Give it the `@cute.jit` host function "
            f"that calls `{name}(...).launch(grid=..., block=...)`."
        )
        return cause, ("", 0)
    if source.kind == "jit" and (found := gpu_only_call(source)):
        where, call = found
        cause = (
            f"`{ast.unparse(call.func)}` works only in a kernel, and `{where.tree.name}` is being "
            "compiled for the CPU. Move that line into a `@cute.kernel`, and launch it from a "
            "`@cute.jit` host function."
        )
        return cause, (where.filename, call.lineno)
    return None


def returns_layout(source: CuteFunction) -> bool:
    def is_layout(node: ast.AST | None) -> bool:
        return isinstance(node, ast.Call) and bool(MAKES_LAYOUT.fullmatch(ast.unparse(node.func)))

    parts = list(evaluated(source.tree))
    values = {ast.unparse(x.targets[0]): x.value for x in parts if isinstance(x, ast.Assign)}
    returned = [x.value for x in parts if isinstance(x, ast.Return) and x.value]
    return any(is_layout(values.get(ast.unparse(value), value)) for value in returned)


def called_arguments(source: CuteFunction, arguments: list[ast.expr]) -> list[str]:
    """Those of the arguments that the function goes on to call."""
    called = {ast.unparse(x.func) for x in evaluated(source.tree) if isinstance(x, ast.Call)}
    pairs = zip(source.tree.args.args, arguments, strict=False)
    return [ast.unparse(argument) for parameter, argument in pairs if parameter.arg in called]


def fatal_statement(cell: ast.Module, names: Mapping[str, object]) -> str | None:
    """Why running this cell would end the notebook's process, if its source shows that it would."""
    defined: dict[str, CuteFunction | None] = {}
    objects = objects_among(names) | assigned(evaluated(cell))

    def find(name: str) -> CuteFunction | None:
        return defined[name] if name in defined else source_of(names.get(name))

    for statement in cell.body:
        if isinstance(statement, ast.FunctionDef):
            defined[statement.name] = CuteFunction(statement, kind_of(statement), find, objects)
            continue
        parts = list(evaluated(ast.Module([statement], [])))
        for call in (node for node in parts if isinstance(node, ast.Call)):
            compiles = ast.unparse(call.func).endswith("cute.compile") and call.args
            source = find(ast.unparse(call.args[0] if compiles else call.func))
            if source is None or not (compiles or source.kind == "jit"):
                continue
            given = map(find, called_arguments(source, call.args[1:] if compiles else call.args))
            for function in source, *(x for x in given if x and x.kind == "jit"):
                if found := would_abort(function):
                    return found[0]
            if not compiles and returns_layout(source):
                return (
                    f"`{source.tree.name}` returns a layout to plain Python, and a layout exists "
                    "only while CuTeDSL is tracing. Print it, or use it, inside the function."
                )
        defined |= dict.fromkeys(assigned(parts))
    return None
