"""The libraries' private names, which any release may change: one module for each library.

Nothing else in the project reaches for such a name, so a library that has moved one is met with a
plain message and not with a wrong verdict.
"""

import functools
import importlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import metadata
from typing import Any
from unittest import mock


class UnsupportedVersion(RuntimeError):
    """The installed version of a library lacks something that warpcheck builds on."""


@dataclass(frozen=True)
class Library:
    """`version` is the one that warpcheck is tested with.

    `compilers` are the functions in which it spends its time compiling: a module and a dotted name.
    """

    name: str
    distribution: str
    version: str
    compilers: tuple[tuple[str, str], ...] = ()

    def lacks(self, what: str) -> UnsupportedVersion:
        try:
            installed = f"{self.name} {metadata.version(self.distribution)}"
        except metadata.PackageNotFoundError:
            installed = f"The installed {self.name}"
        return UnsupportedVersion(
            f"{installed} has no `{what}`, which warpcheck builds on. It needs {self.name} "
            f"{self.version}: run `pip install {self.distribution}=={self.version}`, and restart "
            "Python or the notebook's kernel."
        )

    def find(self, module: str, name: str = "") -> Any:
        """A module, or a dotted name in it."""
        try:
            parts = filter(None, name.split("."))
            return functools.reduce(getattr, parts, importlib.import_module(module))
        except (ImportError, AttributeError) as error:
            raise self.lacks(f"{module}.{name}".rstrip(".")) from error

    def attribute(self, owner: object, name: str) -> Any:
        try:
            return getattr(owner, name)
        except AttributeError as error:
            raise self.lacks(
                f"{getattr(owner, '__name__', type(owner).__name__)}.{name}"
            ) from error

    @contextmanager
    def patched(self, owner: object, **replacements: object) -> Iterator[None]:
        """Replace attributes for a while. Each has to exist, or the patch would do nothing."""
        with ExitStack() as stack:
            for name, replacement in replacements.items():
                self.attribute(owner, name)
                stack.enter_context(mock.patch.object(owner, name, replacement))
            yield


def is_kind(value: object, *class_names: str) -> bool:
    """`isinstance` by the class's name, which needs no import and also knows the simulators'."""
    return any(kind.__name__ in class_names for kind in type(value).__mro__)


def first_line(error: BaseException) -> str:
    """A compiler's later lines quote the source, whose comments could say anything."""
    return next(iter(str(error).strip().splitlines()), "")
