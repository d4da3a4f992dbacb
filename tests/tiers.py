"""Which cases of a sweep CI has time for. `./course test --all` runs every one."""

import pytest


def case(*values, id, in_ci):
    return pytest.param(*values, id=id, marks=[] if in_ci else [pytest.mark.slow(ci=False)])
