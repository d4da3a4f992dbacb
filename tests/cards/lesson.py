"""Run the cells that a card is offered, with stand-ins for all that lies beyond the driver."""

import ast
import importlib
import inspect
import io
import re
import sys
import traceback
from contextlib import redirect_stdout
from functools import partial
from types import ModuleType

import nbformat

import helpers
from helpers.lessons import recordings
from helpers.machine import TOOLS, Machine
from tests.cards import in_helpers
from tests.cards.definitions import CPP_KERNEL, Definitions
from tests.cards.solutions import launch_described, launch_solution
from tests.cards.unknown import replace

ABOUT_COMPILED_CODE = re.compile(r"compile_cuda|ptx|\.asm\b")


class IgnoreResults(ast.NodeTransformer):
    """No kernel runs, so an assert is evaluated for its launches, and most verdicts are void."""

    def visit_Assert(self, node):
        if ABOUT_COMPILED_CODE.search(ast.unparse(node.test)):
            return node
        return ast.copy_location(ast.Expr(node.test), node)


def install_stand_ins(driver, text):
    """Returns the set that gathers the names of kernels which are compiled only to be shown."""
    real_setup, real_compile, shown = helpers.setup, helpers.compile_cuda, set()

    def setup(*languages):
        machine = real_setup(*languages)  # in Colab, this installs the libraries
        if not machine.card:
            raise RuntimeError(f"The lesson refuses the card: {machine.problems}")
        torch = ["torch"] if "torch" in text or {"triton", "cute"} & {*languages} else []
        model = ["checkpoints"] if "helpers.checkpoints" in text else []
        for library in torch + model + [x for x in languages if x != "cutlass"]:
            importlib.import_module(f"tests.cards.in_{library}").install(driver)
        return machine

    def compile_cuda(code, *args, **options):
        if isinstance(code, str):
            shown.update(CPP_KERNEL.findall(code))
        try:
            return real_compile(code, *args, **options)
        except ValueError:  # a mistake made on purpose, if the lesson catches this
            shown.add(getattr(code, "name", None))
            raise

    in_helpers.install(driver)
    replace(helpers, setup=setup, compile_cuda=compile_cuda, check=partial(launch_solution, driver))
    replace(helpers, verify=launch_described)
    return shown


def run_cell(source, path, namespace):
    path.write_text(source + "\n", encoding="utf-8")  # Triton and CuTeDSL read kernels from files
    inspect.modulesbyfile[str(path)] = "lesson"  # or CuTeDSL searches all modules for each line
    with redirect_stdout(io.StringIO()):
        exec(compile(IgnoreResults().visit(ast.parse(source)), path, "exec"), namespace)


def explain(error, folder):
    """The lesson's own lines, the line that raised, and each error of the chain."""
    *callers, last = traceback.extract_tb(error.__traceback__)
    frames = [frame for frame in callers if frame.filename.startswith(str(folder))]
    lines = traceback.format_list([*frames, last])
    while error:
        lines += traceback.format_exception_only(error)
        error = error.__cause__
    return "".join(lines).replace(f"{folder}/", "")


def run_lesson(path, driver):
    """The lesson's faults on the driver's card. The stand-ins stay, so a process does this once."""
    notebook = nbformat.read(path, as_version=4)
    cells = {
        index: cell
        for index, cell in enumerate(notebook.cells)
        # Whole programs are nvcc's work, and test_whole_programs.py takes them there.
        if cell.cell_type == "code" and not cell.source.startswith("%%cuda")
    }
    shown = install_stand_ins(driver, "\n".join(cell.source for cell in cells.values()))
    module = sys.modules["lesson"] = ModuleType("lesson")
    machine, faults, withheld = Machine(driver.card), [], []
    for index, cell in cells.items():
        needs = recordings.cell_needs(cell.source)
        is_extension = "load_inline(" in cell.source  # and so is this
        if is_extension or not all(machine.has(need) for need in needs if need not in TOOLS):
            withheld.append(cell.source)
        elif not any(need in TOOLS for need in needs):
            try:
                run_cell(cell.source, driver.folder / f"cell_{index}.py", vars(module))
            except Exception as error:
                faults.append(f"Cell {index} fails.\n{explain(error, driver.folder)}")
    # An exercise's stub gives way to its solution.
    taught = [c.source for c in cells.values() if "exercise" not in c.metadata.get("tags", [])]
    launched = shown | {launch.kernel for launch in driver.launches}
    return faults + list(Definitions(taught).faults(launched, withheld))
