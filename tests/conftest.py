import pytest

from helpers.machine import inspect_machine
from warpcheck.gpu import gpu_required
from warpcheck.languages import takeover


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not inspect_machine().card:
        if gpu_required():
            pytest.fail("COURSE_REQUIRE_GPU is set, and there is no usable GPU.")
        pytest.skip("needs a GPU")


@pytest.fixture(autouse=True)
def no_lasting_takeover(monkeypatch):
    """Or one test's `setup` would give a later test's Triton a stand-in for its real driver."""
    monkeypatch.setattr(takeover, "waiting", {})
