"""The choice of slow tests and of stand-in cards, and a scratch progress file for each test."""

import argparse
import os
import tempfile

import pytest

from tests.cards import CARDS

# These compile kernels or start processes by the dozen. They wait for --all, unless they are named.
THOROUGH = [
    "tests/helpers/cli/test_colab.py",
    "tests/launcher/*",
    "tests/mutants/*",
    "tests/notebooks/test_lesson_*",
    "tests/notebooks/test_science_lessons.py",
    "tests/notebooks/test_serving_and_training.py",
    "tests/warpcheck/languages/*",
    "tests/warpcheck/programs/*",
    "tests/warpcheck/trace/test_cuda_cpp_against_gpu.py",
    "tests/warpcheck/trace/test_cuda_files.py",
    "tests/warpcheck/trace/test_tensor_cores.py",
    "tests/warpcheck/verifying/test_gradients.py",
    "tests/warpcheck/verifying/test_harshness.py",
    "tests/warpcheck/views/test_diagnose_display.py",
    "tests/warpcheck/worker/*",
]


def card_names(text):
    names = list(CARDS) if text == "all" else text.split(",")
    if not set(names) <= set(CARDS):
        raise argparse.ArgumentTypeError(f"{text!r} is not `all`, or some of {','.join(CARDS)}.")
    return names


def pytest_addoption(parser):
    parser.addoption("--cards", type=card_names, help="stand-in cards: all, or such as sm_75,sm_90")
    parser.addoption("--all", action="store_true", help="also run the tests that are marked slow")


def pytest_collection_modifyitems(config, items):
    if config.getoption("all") or config.getoption("cards"):
        return
    is_named = config.getoption("keyword") or config.args_source == config.ArgsSource.ARGS

    def waits(item):
        return item.get_closest_marker("slow") or (
            not is_named and any(map(item.path.match, THOROUGH))
        )

    config.hook.pytest_deselected(items=[*filter(waits, items)])
    items[:] = [item for item in items if not waits(item)]


def pytest_configure(config):
    """For notebooks, whose kernels get no fixtures."""
    folder, patch = tempfile.TemporaryDirectory(prefix="progress_"), pytest.MonkeyPatch()
    patch.setenv("COURSE_PROGRESS", os.path.join(folder.name, "progress.json"))
    config.add_cleanup(folder.cleanup)
    config.add_cleanup(patch.undo)


@pytest.fixture(autouse=True)
def progress_file(tmp_path, monkeypatch):
    monkeypatch.setenv("COURSE_PROGRESS", str(tmp_path / "progress.json"))
