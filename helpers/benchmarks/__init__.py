"""What `course bench` times. A module `lesson_NN` has that lesson's BENCHMARKS."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

from helpers.benchmarks.contest import Contest, Series


@dataclass(frozen=True)
class Benchmark:
    """`target` is the share of the library's rate to reach; `needs` is as in a `# needs:` line."""

    id: str
    prepare: Callable[[], Contest | Series]
    target: float | None = None
    needs: str = "gpu"
    floor: float = 0  # the share that the worst of a `Series` must reach


def all_benchmarks() -> list[Benchmark]:
    names = sorted(m.name for m in pkgutil.iter_modules(__path__) if m.name.startswith("lesson_"))
    modules = [importlib.import_module(f"{__name__}.{name}") for name in names]
    return [benchmark for module in modules for benchmark in module.BENCHMARKS]
