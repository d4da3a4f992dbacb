"""The file that remembers what is solved. docs/checker.md describes its format."""

import json
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from warpcheck.spec.verdict import FAILED, NOT_ATTEMPTED, PASSED, Verdict

VERSION = 1
LOCK_SECONDS = 10
CAUSE_LETTERS = 300
FIELD_TYPES = {"solved": bool, "attempts": int, "mistakes": dict, "last_status": str}


class Damaged(ValueError):
    """The file is not a progress file, or no longer a whole one."""


class TooNew(ValueError):
    """A later version of the course wrote the file."""


def location() -> Path:
    if chosen := os.environ.get("COURSE_PROGRESS"):
        return Path(chosen).expanduser().resolve()
    data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    return Path(data, "warp-by-warp", "progress.json").resolve()


def answers_folder(path: Path) -> Path:
    """Named after the progress file, since two learners' files may lie side by side."""
    return path.with_name(f"{path.stem}-answers")


def read(path: Path) -> dict[str, Any]:
    """The contents of a progress file, checked. This changes nothing, and needs no lock."""
    try:
        return parse(path.read_bytes(), path)
    except FileNotFoundError:
        return {"version": VERSION, "exercises": {}}


def parse(contents: bytes, path: Path | str) -> dict[str, Any]:
    """`path` is what a complaint calls the file."""
    try:
        data = json.loads(contents)
    except (ValueError, RecursionError) as error:
        raise Damaged(f"{path} is damaged: it is not valid JSON.") from error
    if not isinstance(data, dict) or type(data.get("version")) is not int:
        raise Damaged(f"{path} is damaged: it has no version.")
    if data["version"] > VERSION:
        raise TooNew(f"{path} is from a newer version of the course, and is left as it is.")
    entries = data.get("exercises")
    if not isinstance(entries, dict) or not all(map(is_entry, entries.values())):
        raise Damaged(f"{path} is damaged: its exercises are not in the expected form.")
    return data


def is_entry(entry: Any) -> bool:
    return (
        isinstance(entry, dict)
        and all(
            isinstance(entry[name], kind) for name, kind in FIELD_TYPES.items() if name in entry
        )
        and all(isinstance(count, int) for count in entry.get("mistakes", {}).values())
    )


def record(exercise_id: str, verdict: Verdict) -> list[str]:
    """Add an attempt. Returns what the learner should know about the file, and never raises."""
    if verdict.status == NOT_ATTEMPTED:
        return []
    notes: list[str] = []
    try:
        path = location()
        with locked(path):
            data = read_or_start_afresh(path, notes)
            update(data["exercises"].setdefault(exercise_id, {}), verdict)
            write(path, data)
    except TooNew as problem:
        notes.append(f"This result is not saved: {problem} Update the course to go on with it.")
    except (OSError, RuntimeError) as problem:
        notes.append(
            f"This result is not saved ({problem}). COURSE_PROGRESS can name another file."
        )
    return notes


def read_or_start_afresh(path: Path, notes: list[str]) -> dict[str, Any]:
    try:
        return read(path)
    except Damaged as problem:
        kept = path.rename(free_name(path, "damaged"))
        notes.append(f"{problem} It is kept as {kept.name}, beside a new one.")
        return read(path)


def move(source: Path, target: Path) -> list[str]:
    """Add one file's progress to another's, and leave a link to that one in its place.

    Returns what the learner should know about the files.
    """
    notes: list[str] = []
    with locked(source), locked(target):
        ours, theirs = (read_or_start_afresh(path, notes) for path in (source, target))
        entries = theirs["exercises"]
        for name, entry in ours["exercises"].items():
            entries[name] = merged(entries[name], entry) if name in entries else entry
        write(target, ours | theirs)
        source.unlink(missing_ok=True)
        source.symlink_to(target)
    return notes


def merged(one: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    """One exercise's entry, from those that separate runs of attempts have left."""
    entries = one, other
    older, newer = sorted(entries, key=lambda entry: str(entry.get("last_at", "")))
    both = older | newer
    both["solved"] = any(entry.get("solved") for entry in entries)
    both["attempts"] = sum(entry.get("attempts", 0) for entry in entries)
    both["mistakes"] = Counter(older.get("mistakes")) + Counter(newer.get("mistakes"))
    if times := [str(entry["solved_at"]) for entry in entries if "solved_at" in entry]:
        both["solved_at"] = min(times)
    return both


def update(entry: dict[str, Any], verdict: Verdict) -> None:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    if verdict.status == PASSED:
        entry.setdefault("solved_at", now)
    entry["solved"] = entry.get("solved", False) or verdict.status == PASSED
    entry["attempts"] = entry.get("attempts", 0) + 1
    entry["last_status"], entry["last_at"] = verdict.status, now
    mistakes = entry.setdefault("mistakes", {})
    if verdict.status == FAILED:
        mistakes[verdict.label] = mistakes.get(verdict.label, 0) + 1
        entry["last_mistake"], entry["last_cause"] = verdict.label, verdict.cause[:CAUSE_LETTERS]


@contextmanager
def locked(path: Path, *others: Path) -> Iterator[None]:
    """The lock of the progress file at `path` also covers the `others` that go with it."""
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock", timeout=LOCK_SECONDS):
        for covered in path, *others:
            remove_drafts(covered)
        yield


def remove_drafts(path: Path) -> None:
    """Under the lock nobody is writing, so any draft is that of a writer that was killed."""
    draft = re.compile(re.escape(f".{path.name}.") + "[a-z0-9_]{8}")  # as `mkstemp` names them
    with suppress(OSError):
        for other in path.parent.iterdir():
            if draft.fullmatch(other.name):
                other.unlink()


def free_name(path: Path, why: str) -> Path:
    number = 1
    while (target := path.with_name(f"{path.name}.{why}-{number}")).exists():
        number += 1
    return target


def write(path: Path, data: dict[str, Any]) -> None:
    replace_text(path, json.dumps(data, indent=2) + "\n")


def replace_text(path: Path, text: str) -> None:
    """Whenever this is cut short, the file is either the old one or the new one."""
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(handle, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            os.chmod(draft, path.stat().st_mode)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
