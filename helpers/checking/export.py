"""Write a live answer out as a Python file that stands alone.

It starts from the objects that were checked, and not from the notebook's cells. So a function that
was redefined, or a constant that was changed, is written as the check saw it.
"""

import ast
import functools
import itertools
import linecache
import math
import sys
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from helpers.lessons import names_bound_and_read
from warpcheck.source.contents import Contents
from warpcheck.source.origins import is_learners_module
from warpcheck.source.syntax import code_objects, original_code, outline, recover_source
from warpcheck.worker import library_objects as recipes
from warpcheck.worker.packing import is_own

LARGEST_ARRAY = 4096  # elements
# Where the lessons import things from. Their own `__module__` is often a private one.
PUBLIC = ["numpy", "numba", "numba.cuda", "triton", "triton.language", "torch", "cutlass", "cupy"]
Definition = ast.FunctionDef | ast.Lambda | ast.ClassDef


class Unwritable(ValueError):
    """Some part of the answer has no form as source code."""


def as_python(answer: object) -> str:
    """The last line is `answer = ...`."""
    writer = Writer()
    last = f"answer = {writer.expression(answer)}"
    parts = ["\n".join(sorted(writer.imports)), *writer.statements, last]
    return "\n\n\n".join(filter(None, parts)) + "\n"


def undecorated(value: Any) -> tuple[Any, int]:
    """What lies under the libraries' decorators, and how many of those there are."""
    recipe = recipes.reduce(value, Contents())
    if recipe and recipe[0] in (recipes.decorate, recipes.jit_numba):
        function, depth = undecorated(recipe[1][-1])
        return function, depth + 1
    if isinstance(value, type(functools.cache(len))):
        function, depth = undecorated(value.__wrapped__)
        return function, depth + 1
    return value, 0


def first_line(node: ast.FunctionDef | ast.ClassDef) -> int:
    return node.decorator_list[0].lineno if node.decorator_list else node.lineno


def compiles_to(node: ast.Lambda, code: CodeType) -> bool:
    """In Python 3.12, a lambda that returns a constant does not record where it stands."""
    _, own, *_ = code_objects(compile(ast.Expression(node), code.co_filename, "eval"))
    return outline(own) == outline(code)


def syntax_of(function: FunctionType) -> tuple[str, ast.FunctionDef | ast.Lambda]:
    """The text of the function's file or cell, and its place in that."""
    recover_source(function)
    code = original_code(function)
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    # Two lambdas may share a line, so take the innermost that holds all of this one's code.
    starts = [(line, col) for line, _, col, end in code.co_positions() if line and end]
    found: list[ast.FunctionDef | ast.Lambda] = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            found += [node] if first_line(node) <= code.co_firstlineno <= node.lineno else []
        elif isinstance(node, ast.Lambda) and code.co_name == "<lambda>":
            span = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
            holds_code = all(span[0] <= at < span[1] for at in starts)
            found += [node] if holds_code and (starts or compiles_to(node, code)) else []
    if not found:
        raise Unwritable(f"the source of `{code.co_name}` cannot be found")
    return text, found[-1]


def scope_of(function: FunctionType, text: str) -> dict[str, Any]:
    """Decorators and annotations may also name what an enclosing function imported."""
    scope: dict[str, Any] = {}
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                path = ".".join(filter(None, [getattr(node, "module", ""), alias.name]))
                parent, _, last = path.rpartition(".")
                found = sys.modules.get(path) or getattr(sys.modules.get(parent), last, None)
                scope |= {alias.asname or alias.name: found} if found is not None else {}
    scope |= function.__globals__
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable that has no value yet
            scope[name] = cell.cell_contents
    return scope


def rewritten(text: str, first: int, node: Definition, changes: dict[Any, str]) -> str:
    """The node's own text from line `first`, comments and all, with some parts replaced."""
    data = text.encode()  # the columns of a syntax tree count bytes
    lines = [0, *itertools.accumulate(map(len, data.splitlines(keepends=True)))]
    at = lines[first - 1] + (node.col_offset if isinstance(node, ast.Lambda) else 0)
    pieces = []
    for part in [*sorted(changes, key=lambda x: (x.lineno, x.col_offset)), None]:
        if part is None:
            pieces.append(data[at : lines[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)])
        elif (start := lines[part.lineno - 1] + part.col_offset) >= at:
            pieces += [data[at:start], changes[part].encode()]
            at = lines[part.end_lineno - 1] + part.end_col_offset
    source = b"".join(pieces).decode()
    if isinstance(node, ast.Lambda):
        return f"({source})"
    if textwrap.dedent(source)[0].isspace():  # a string in it has lines further left
        return ast.unparse(ast.parse(f"if 1:\n{source}").body[0].body)  # type: ignore[attr-defined]
    return textwrap.dedent(source)


def defaults(function: FunctionType, node: ast.FunctionDef | ast.Lambda) -> Iterator[tuple]:
    """Each default as it is written, with the value that it had then."""
    yield from zip(node.args.defaults, function.__defaults__ or (), strict=False)
    for argument, written in zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True):
        if written and function.__kwdefaults__:
            yield written, function.__kwdefaults__[argument.arg]


class Writer:
    def __init__(self) -> None:
        self.imports: set[str] = set()
        self.statements: list[str] = []
        self.bound: dict[str, object] = {"answer": Writer}  # that name is for the last line

    def name_for(self, wanted: str, value: Any) -> str:
        """Write what binds `value`. Two scopes may have used one name, so it may get another."""
        name, number = wanted, 1
        while name in self.bound and self.bound[name] is not value:
            number += 1
            name = f"{wanted}_{number}"
        if name not in self.bound:
            self.bound[name] = value
            if line := import_line(name, value):
                self.imports.add(line)
            else:
                statement = self.definition(name, value) or f"{name} = {self.built(value)}"
                self.statements.append(statement)
        return name

    def expression(self, value: Any) -> str:
        """A definition gets a name, and anything else is written in place."""
        if isinstance(value, ModuleType):
            return self.name_for(value.__name__.rpartition(".")[2], value)
        function, _ = undecorated(value)
        name = getattr(function, "__name__", "")
        if isinstance(function, FunctionType | type) and name.isidentifier():
            return self.name_for(name, value)
        return self.built(value)

    def definition(self, name: str, value: Any) -> str | None:
        if isinstance(value, type):
            return self.class_definition(name, value)
        function, depth = undecorated(value)
        if not is_own(function):
            return None
        text, node = syntax_of(function)
        if isinstance(node, ast.Lambda) or depth > len(node.decorator_list):
            return None
        first = node.decorator_list[-depth].lineno if depth else node.lineno
        source = self.with_its_names(function, text, first, node)
        return source.replace(f"def {node.name}(", f"def {name}(", 1)

    def class_definition(self, name: str, kind: type) -> str | None:
        """A notebook does not record where a class stands, but it does for its methods."""
        members = (getattr(member, "__func__", member) for member in vars(kind).values())
        for method in filter(is_own, members):
            text = "".join(linecache.getlines(method.__code__.co_filename))
            for node in ast.walk(ast.parse(text)):
                if isinstance(node, ast.ClassDef) and node.name == kind.__name__:
                    source = self.with_its_names(method, text, first_line(node), node)
                    return source.replace(f"class {node.name}", f"class {name}", 1)
        return None

    def with_its_names(self, function: Any, text: str, first: int, node: Definition) -> str:
        """A definition's source, after writing all that it refers to."""
        changes: dict[Any, str] = {}
        if not isinstance(node, ast.ClassDef):
            given = [x for x in defaults(function, node) if not isinstance(x[0], ast.Constant)]
            changes = {written: "None" for written, _ in given}
        scope, source = scope_of(function, text), rewritten(text, first, node, changes)
        for name in sorted(names_bound_and_read(source)[1] & scope.keys()):
            value = scope[name]
            if isinstance(value, ModuleType) and is_learners_module(value):
                for part in ast.walk(node):  # their own module may not be there next time
                    if isinstance(part, ast.Attribute) and getattr(part.value, "id", "") == name:
                        changes[part] = self.name_for(part.attr, getattr(value, part.attr))
            elif (new := self.name_for(name, value)) != name:
                uses = (x for x in ast.walk(node) if isinstance(x, ast.Name) and x.id == name)
                changes = dict.fromkeys(uses, new) | changes
        if not isinstance(node, ast.ClassDef):
            changes |= {written: self.expression(value) for written, value in given}
        return rewritten(text, first, node, changes)

    def call(self, module: str, name: str, args: Any = (), options: Any = None) -> str:
        written = [*map(self.expression, args)]
        written += [f"{key}={self.expression(value)}" for key, value in (options or {}).items()]
        return f"{self.expression(sys.modules[module])}.{name}({', '.join(written)})"

    def built(self, value: Any) -> str:
        """An expression that makes another like `value`."""
        kind = type(value)
        if kind is float and not math.isfinite(value):
            return f'float("{value}")'
        if kind is str and "\n" in value and not ('"""' in value or value[-1] in '"\\'):
            return repr(value) if "\r" in value else f'r"""{value}"""'
        if value is None or kind in (bool, int, float, complex, str, bytes, range):
            return repr(value)
        if kind is dict:
            pairs = (f"{self.expression(k)}: {self.expression(v)}" for k, v in value.items())
            return f"{{{', '.join(pairs)}}}"
        if kind in (list, tuple, set):
            items = ", ".join(map(self.expression, value))
            if kind is tuple:
                return f"({items},)" if len(value) == 1 else f"({items})"
            return f"[{items}]" if kind is list else f"set([{items}])"
        if isinstance(value, type) and hasattr(value, "_fields"):
            known = {"defaults": [*value._field_defaults.values()]}  # type: ignore[attr-defined]
            return self.call("collections", "namedtuple", [value.__name__, value._fields], known)
        if hasattr(value, "_fields"):
            return f"{self.expression(kind)}{self.built(tuple(value))}"
        if is_own(value):
            text, node = syntax_of(value)
            return self.with_its_names(value, text, node.lineno, node)
        return self.library_object(value)

    def library_object(self, value: Any) -> str:
        if isinstance(value, np.dtype) and not value.fields:
            return self.call("numpy", "dtype", [value.name])
        if isinstance(value, np.ndarray | np.generic) and value.size <= LARGEST_ARRAY:
            maker = "array" if isinstance(value, np.ndarray) else value.dtype.name
            options = {"dtype": value.dtype.name} if maker == "array" else {}
            return self.call("numpy", maker, [value.tolist()], options)
        if isinstance(value, functools.partial):
            return self.call("functools", "partial", [value.func, *value.args], value.keywords)
        if isinstance(value, type(functools.cache(len))):
            return self.call("functools", "cache", [value.__wrapped__])
        if place := public_place(value):
            return f"{self.expression(sys.modules[place[0]])}.{place[1]}"
        match type(value).__module__.partition(".")[0], type(value).__name__:
            case "triton", "constexpr":
                return self.call("triton.language", "constexpr", [value.value])
            case "triton", "Config":
                options = {k: v for k, v in vars(value).items() if k != "kwargs" and v is not None}
                return self.call("triton", "Config", [value.kwargs], options)
        match recipes.reduce(value, Contents()):
            case recipes.make, (module, name, args, options):
                return self.call(module, name, args, options)
            case recipes.decorate, (module, name, args, options, function):
                return f"{self.call(module, name, args, options)}({self.expression(function)})"
            case recipes.jit_numba, (signatures, options, function):
                args = [[*map(str, signatures)]] if signatures else []
                jit = self.call("numba.cuda", "jit", args, options)
                return f"{jit}({self.expression(function)})"
            case recipes.configure, (kernel, configuration):
                return f"{self.expression(kernel)}[{self.expression(configuration)}]"
        name = next((f"`{k}`" for k, v in self.bound.items() if v is value), "a part of it")
        raise Unwritable(f"{name}, of type {type(value).__name__}, cannot be written as Python")


def public_place(value: Any, wanted: str = "") -> tuple[str, str] | None:
    """A library's module, and the name that it has for `value`."""
    home, own = getattr(value, "__module__", None) or "", getattr(value, "__name__", "")
    if type(value) in (bool, int, float, str, tuple, list, dict, type(None)):
        return None
    for module in [*PUBLIC, home.lstrip("_"), home]:
        found = sys.modules.get(module)
        if found and not is_learners_module(found):
            names = [name for name, offered in vars(found).items() if offered is value]
            if names:
                return module, next((x for x in (wanted, own) if x in names), names[0])
    return None


def import_line(name: str, value: Any) -> str | None:
    if isinstance(value, ModuleType):
        parent, _, last = value.__name__.rpartition(".")
        if last != name:
            return f"import {value.__name__} as {name}"
        return f"from {parent} import {name}" if parent else f"import {name}"
    if place := public_place(value, name):
        return f"from {place[0]} import {place[1]}" + ("" if place[1] == name else f" as {name}")
    return None
