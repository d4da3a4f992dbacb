"""Let a notebook run top to bottom where some of its cells cannot."""

import ast
import re
import sys
from dataclasses import dataclass, field
from typing import Any

from helpers import exercises, lessons
from helpers.lessons import recordings
from helpers.machine import TOOLS, Machine, cuda_torch_advice, describe, torch_lacks_cuda
from helpers.machine.installation import course_command
from helpers.notebook.colab import in_colab
from warpcheck.gpu import gpu_required
from warpcheck.gpu.card import GPUUnavailable

OUT_OF_MEMORY = re.compile(
    r"OutOfMemory|OUT_OF_MEMORY|CUDA.*out of memory|ALLOC_FAILED|MemoryAlloc"
)
# How a cell shows that it uses a language. Numba has a build everywhere.
SIGNS = {
    "cupy": r"(from|import) cupy|compile_cuda|options_for",
    # A kernel may also be borrowed from another lesson, or be inside the course's own operator.
    # A lesson in Triton calls the CUDA driver only to launch its kernels.
    "triton": r"(from|import) (triton|cuda\.bindings)|torch\.compile\(|lessons\.load\(.*triton"
    r"|torch\.ops\.course",
    "cute": r"(from|import) cutlass\b",
    "cutlass": r"(from|import) cutlass_|cutlass_builds|options_for|#include <(cute|cutlass)/",
    # Not a language, but the part of torch that a build without CUDA lacks.
    "torch.cuda": r"(device *[=(] *|\.to\()[\"']cuda|machine\.device|\.cuda\(|pin_memory"
    r"|load_inline|torch\.cuda\.(?!is_available)|torch\.from_dlpack",
}
CUDA_TORCH = "a torch that was built with CUDA"
CHANGED = (
    " There is no recorded result, because the cell has been edited, or the lesson has changed "
    "since you copied it. Undo the edit, or {}."
)
NOT_RECORDED = " The course has no recorded result for it."
ANSWERS = re.compile(r"helpers\.answers\(\s*[\"'](\w+)")
LOAD = re.compile(r"lessons\.load\(\s*[\"'](\w+)")


@dataclass
class CellGuard:
    """An IPython input transformer that swaps a cell this machine cannot run for a notice.

    `unbuilt` maps each language with no build for this system to the words that say so.
    """

    machine: Machine
    unbuilt: dict[str, str]
    undefined: dict[str, str] = field(default_factory=dict)
    has_side_effects = True  # keeps IPython from calling it on half-typed input

    def __post_init__(self) -> None:
        if self.machine.card and torch_lacks_cuda():
            self.unbuilt = self.unbuilt | {"torch.cuda": CUDA_TORCH}

    def __call__(self, lines: list[str]) -> list[str]:
        source = "".join(lines)
        try:
            unmet = [need for need in recordings.cell_needs(source) if not self.machine.has(need)]
        except ValueError as unknown:
            raise ValueError(f"{unknown} If you did not write that, {fresh_lesson()}.") from None
        if unmet:
            return [notice_call(source, " and ".join(map(describe, unmet)), self.causes(unmet))]
        if not self.unbuilt:
            return lines
        return self.without_unbuilt(source).splitlines(keepends=True)

    def causes(self, unmet: list[str]) -> str:
        """What is wrong with the tools, if they are all that the cell lacks."""
        if not set(unmet) <= set(TOOLS):
            return ""
        problems = filter(None, map(self.machine.tool_problem, unmet))
        return " ".join(f"{problem.cause} {problem.remedy}" for problem in problems)

    def without_unbuilt(self, source: str) -> str:
        """Drop the statements that use a missing library, or a name that a dropped one defined."""
        try:
            statements = lessons.split_statements(source)
        except SyntaxError:
            return source
        kept, lack = [], ""
        assigned: set[str] = set()
        for node, statement in statements:
            bound, read = lessons.names_bound_and_read(statement)
            reasons = [why for name, why in self.unbuilt.items() if uses(statement, name)]
            reasons += [self.undefined[name] for name in read if name in self.undefined]
            # What follows a dropped statement may count on its effects, unless both are imports.
            if reasons or (lack and not isinstance(node, ast.Import | ast.ImportFrom)):
                lack = lack or reasons[0]
                # It may also have been about to fill in what this cell has made for it.
                self.undefined.update(dict.fromkeys(bound | (read & assigned), lack))
            else:
                kept.append(statement + "\n")
                assigned |= bound if isinstance(node, ast.Assign) else set()
                for name in bound:
                    self.undefined.pop(name, None)
        advice = cuda_torch_advice() if lack == CUDA_TORCH else ""
        return "".join(kept) + notice_call(source, lack, advice) if lack else source


def uses(statement: str, language: str) -> bool:
    if re.search(SIGNS[language], statement):
        return True
    try:
        named = lessons.CHECK.findall(statement) + ANSWERS.findall(statement)
        checked = [exercises.find(name).language for name in named]
        lenders = [lessons.find_lesson(name) for name in LOAD.findall(statement)]
    except (ValueError, lessons.UnknownName):  # the call itself will say that there is none
        return False
    if any(f'helpers.setup("{language}")' in lessons.code_cells(path)[0] for path in lenders):
        return True  # borrowed from a lesson that has no other language
    return language in checked or (language == "cute" and "layout" in checked)


def fresh_lesson() -> str:
    if in_colab():
        return "open a current copy of the lesson"
    return (
        f"put a current copy beside yours with `{course_command('fresh')}` and the lesson's number"
    )


def notice_call(source: str, lack: str, causes: str = "") -> str:
    return f"__import__('helpers').notebook.cells.replay({source!r}, {lack!r}, {causes!r})\n"


def replay(source: str, lack: str, causes: str = "") -> None:
    """Say what a cell needs, then show its recorded outputs under the name of their card."""
    from IPython.display import display

    notice = f"This cell needs {lack}. {causes}".strip()
    if gpu_required():
        raise GPUUnavailable(f"{notice} COURSE_REQUIRE_GPU is set, so there is no fallback.")
    card, outputs = recordings.find(source) or recordings.saved_in_lesson(source) or ("", [])
    if outputs:
        notice += f" Below is what the lesson's original code gave on an {card}."
    elif card:
        notice += " It prints nothing there, so there is no result to show."
    elif recordings.cell_needs(source):
        notice += NOT_RECORDED if recordings.in_a_lesson(source) else CHANGED.format(fresh_lesson())
    display({"text/plain": notice, "text/markdown": f"> {notice}"}, raw=True)
    for output in outputs:
        if output["output_type"] == "stream":
            print(output["text"], end="", flush=True)
        else:
            display(output["data"], metadata=output["metadata"], raw=True)


def explain_out_of_memory(result: Any) -> None:
    """Each library words this differently, and none says what to do."""
    error = result.error_in_exec
    if error and OUT_OF_MEMORY.search(f"{type(error).__name__} {error}"):
        menu = "Runtime > Manage sessions" if in_colab() else "Kernel menu"
        print(
            "The GPU is out of memory; your code may well be right. Shut down the notebooks that "
            f"you have finished with ({menu}), or restart this one. On a shared card, try "
            "again in a moment.",
            file=sys.stderr,
        )


def watch_cells(machine: Machine, unbuilt: dict[str, str], in_cute_lesson: bool = False) -> None:
    from IPython.core.getipython import get_ipython

    from warpcheck import magic

    shell = get_ipython()
    if shell is None:
        return
    others = [step for step in shell.input_transformers_cleanup if not isinstance(step, CellGuard)]
    guard = CellGuard(machine, unbuilt)
    shell.input_transformers_cleanup[:] = [guard, *others]
    magic.register(shell, lambda: machine.card if machine.card and machine.has("nvcc") else None)
    if explain_out_of_memory not in shell.events.callbacks["post_run_cell"]:
        shell.events.register("post_run_cell", explain_out_of_memory)
    if in_cute_lesson:
        from helpers.notebook import cute_cells  # needs IPython

        cute_cells.watch(shell)
    if not machine.card:
        # Triton's interpreter would otherwise leak its own __file__ here, which breaks CuTeDSL.
        shell.user_ns.setdefault("__file__", None)
