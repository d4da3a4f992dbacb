"""Run a test's body on the GPU if there is one, and else in the simulators."""

import functools
import inspect
import subprocess
import sys
from pathlib import Path


def in_own_process(*languages):
    """A simulator is chosen once for a process. The test gets the `device` that tensors go on."""

    def decorate(body):
        @functools.wraps(body)
        def test():
            path = Path(inspect.getfile(body))
            script = (
                f"import sys, helpers; sys.path.insert(0, {str(path.parent)!r})\n"
                f"device = helpers.setup(*{languages}).device\n"
                f"import {path.stem}; {path.stem}.{body.__name__}.body(device)"
            )
            done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr

        test.body = body
        del test.__wrapped__  # or pytest would look for a fixture named `device`
        return test

    return decorate
