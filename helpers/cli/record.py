"""Run lessons on this GPU, and save their outputs and the results that other machines show."""

import argparse
import os
import re
import tempfile
import time
from pathlib import Path
from typing import Any

import nbformat

from helpers import lessons
from helpers.lessons import recordings
from helpers.machine import require_gpu
from helpers.plots.sliders import WHEN_DEAD, WIDGET_VIEW
from warpcheck.gpu.memory import free_memory

CELL_FILE = re.compile(r"/[\w/.-]*ipykernel_\d+/\d+\.py")
FOLDERS = re.compile(r"(?<![\w.<])/(?:tmp|root|home|opt|work|usr|var|mnt)(?:/[\w.+@-]+)*/")
CACHES = [
    "TRITON_CACHE_DIR",
    "CUPY_CACHE_DIR",
    "CUTE_DSL_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "XDG_CACHE_HOME",
]
CLIENT: dict[str, Any] = {
    "kernel_name": "python3",
    "timeout": 600,
    "record_timing": False,
    "coalesce_streams": True,
}
NO_BARS = {"HF_HUB_DISABLE_PROGRESS_BARS": "1"}  # a saved one would stand at 0% for ever


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("lessons", nargs="*", help="lesson numbers (default: all)")
    parser.add_argument(
        "--check", action="store_true", help="only name the lessons whose code has changed since"
    )
    parser.add_argument(
        "--without-gpu",
        action="store_true",
        help="save a run on the CPU, around the recorded results of the cells that need a GPU",
    )


def is_current(path: Path) -> bool:
    recording = recordings.read(path.stem)
    code = recordings.fingerprint(*lessons.code_cells(path))
    return recording is not None and recording["code"] == code


def without_paths(text: str) -> str:
    """Folder names belong to the recording machine, and would only puzzle a reader."""
    return FOLDERS.sub("…/", CELL_FILE.sub("<cell>", text))


def is_for_sliders(data: dict[str, Any]) -> bool:
    return set(data) == {WIDGET_VIEW} or data.get("text/html") == WHEN_DEAD


def tidy_outputs(notebook: Any) -> None:
    notebook.metadata.pop("widgets", None)
    for cell in (cell for cell in notebook.cells if cell.get("outputs")):
        # Sliders are dead without their kernel. The still picture remains.
        cell.outputs = [x for x in cell.outputs if not is_for_sliders(x.get("data", {}))]
        for output in cell.outputs:
            if "text" in output:
                output.text = without_paths(output.text)
            data = output.get("data", {})
            data.pop(WIDGET_VIEW, None)
            for kind in data:
                if kind.startswith("text/"):
                    data[kind] = without_paths(data[kind])


def execute(notebook: Any, **client_options: Any) -> dict[str, float]:
    """Run `notebook` in place, with empty caches as on a first visit. Returns what that cost."""
    import matplotlib
    from nbclient import NotebookClient

    free_before = least_free = free_memory()

    def watch_memory(**_: object) -> None:
        nonlocal least_free
        least_free = min(least_free, free_memory())

    with tempfile.TemporaryDirectory() as scratch:
        env = {name: f"{scratch}/{name.lower()}" for name in [*CACHES, "COURSE_PROGRESS"]}
        env["MPLCONFIGDIR"] = matplotlib.get_cachedir()  # its list of fonts is no lesson's work
        client = NotebookClient(notebook, on_cell_executed=watch_memory, **CLIENT, **client_options)
        start = time.perf_counter()
        client.execute(cwd=scratch, env=os.environ | NO_BARS | env | {"COURSE_REQUIRE_GPU": "1"})
    return {
        "seconds": round(time.perf_counter() - start, 1),
        "gigabytes": round((free_before - least_free) / 1e9, 2),
    }


def save(path: Path, notebook: Any, card: str, cost: dict[str, float]) -> None:
    tidy_outputs(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    replayed = {
        recordings.cell_key(cell.source): cell.outputs
        for cell in code
        if recordings.cell_needs(cell.source)
    }
    nbformat.write(notebook, path)
    fingerprint = recordings.fingerprint(*(cell.source for cell in code))
    recordings.write(path.stem, {"card": card, "code": fingerprint, **cost, "cells": replayed})


def save_run_without_gpu(path: Path) -> None:
    """For a lesson whose data cannot be had on the machine that has the GPU."""
    from nbclient import NotebookClient

    if not is_current(path):
        raise FileNotFoundError(f"{path.name} has no current recording. Make that on a GPU first.")
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as scratch:
        env = {"CUDA_VISIBLE_DEVICES": "", "COURSE_PROGRESS": f"{scratch}/progress.json"}
        client = NotebookClient(notebook, **CLIENT)
        client.execute(cwd=scratch, env=os.environ | NO_BARS | env)
    tidy_outputs(notebook)
    nbformat.write(notebook, path)


def check(paths: list[Path]) -> int:
    stale = [path for path in paths if not is_current(path)]
    for path in stale:
        why = "its code has changed since it was" if recordings.read(path.stem) else "never"
        print(f"{path.name}: {why} recorded")
    print(f"{len(paths) - len(stale)} of {len(paths)} recordings are current.")
    return int(bool(stale))


def run(options: argparse.Namespace) -> int:
    paths = [lessons.find_lesson(name) for name in options.lessons] or lessons.all_lessons()
    if options.check:
        return check(paths)
    lessons.require_checkout("Recording")
    if options.without_gpu:
        if not options.lessons:
            raise lessons.UnknownName("Name the lessons whose GPU outputs this should replace.")
        for path in paths:
            save_run_without_gpu(path)
        return 0
    from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError

    machine = require_gpu("Recording needs a GPU.")
    failed = False
    for path in paths:
        notebook = nbformat.read(path, as_version=4)
        try:
            cost = execute(notebook)
        except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
            print(f"{path.name} failed, and stays as it was:\n{error}", flush=True)
            failed = True
            continue
        save(path, notebook, machine.name, cost)
        print(f"{path.name}: {cost['seconds']} s, {cost['gigabytes']} GB", flush=True)
    return int(failed)
