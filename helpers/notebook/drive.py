"""Keep a Colab learner's progress in Google Drive, which outlives the runtime."""

import importlib
from pathlib import Path

from helpers.checking import progress, saved
from helpers.notebook.colab import in_colab

MOUNT = Path("/content/drive")


def keep_progress_in_drive() -> None:
    """Save your progress and answers in Google Drive. Call it once in each new Colab runtime.

    What you have done in this runtime is added to what Drive already holds.
    """
    if not in_colab():
        raise RuntimeError(
            f"This is only for Colab. Here, progress stays in {progress.location()}."
        )
    try:
        importlib.import_module("google.colab.drive").mount(str(MOUNT))
    except Exception as error:  # Colab has no one class for a refusal
        raise RuntimeError(
            f"Drive could not be opened ({error}), so your progress is still in this runtime "
            "only. Run this again, and allow all the access that Colab asks for."
        ) from error
    if not is_in_drive():
        target = file_in_drive()
        saved.copy_all(progress.location(), target)  # first, so that a failure can be tried again
        for note in progress.move(progress.location(), target):
            print(note)
    print(advice())


def is_in_drive() -> bool:
    return progress.location().is_relative_to(MOUNT.resolve())


def file_in_drive() -> Path:
    ours = MOUNT / "MyDrive" / "warp-by-warp" / "progress.json"
    # Where the manual once told learners to point COURSE_PROGRESS.
    former = MOUNT / "MyDrive" / "progress.json"
    if ours.exists() or not former.exists():
        return ours
    try:
        progress.read(former)
    except (ValueError, OSError):  # some other program's
        return ours
    return former


def advice() -> str:
    if is_in_drive():
        return f"Your progress is kept in {progress.location()}."
    return "Your progress ends with this runtime. To keep it: helpers.keep_progress_in_drive()"
