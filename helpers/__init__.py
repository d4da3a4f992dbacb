"""Set-up, timers, pictures and checked exercises for the lessons of Warp by Warp."""

from pathlib import Path

from helpers.compilers import compile_cuda
from helpers.exercises import answers, check, hint, progress, solution
from helpers.notebook import setup
from helpers.notebook.drive import keep_progress_in_drive
from helpers.notebook.printf import show_printf
from helpers.notebook.scripts import start_script
from helpers.timing import Timing, copy_bandwidth, gpu_time, gpu_times, sweep, wall_time
from warpcheck import GPUUnavailable, diagnose, diagnose_triton, verify
from warpcheck.gpu.memory import fit
from warpcheck.source.origins import count_as_installed

__all__ = [
    "GPUUnavailable",
    "Timing",
    "answers",
    "check",
    "compile_cuda",
    "copy_bandwidth",
    "diagnose",
    "diagnose_triton",
    "fit",
    "gpu_time",
    "gpu_times",
    "hint",
    "keep_progress_in_drive",
    "progress",
    "setup",
    "show_printf",
    "solution",
    "start_script",
    "sweep",
    "verify",
    "wall_time",
]

# Even in a checkout, only the exercises' solutions are checked like a learner's code.
count_as_installed(*(part for part in Path(__file__).parent.iterdir() if part.name != "exercises"))
