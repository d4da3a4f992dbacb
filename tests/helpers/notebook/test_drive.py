"""`helpers.keep_progress_in_drive`, with a folder for Drive and a stand-in for google.colab."""

import json
import sys
from types import SimpleNamespace

import pytest

import helpers
from helpers import exercises
from helpers.checking import progress, saved
from helpers.notebook import colab, drive
from warpcheck.spec.verdict import FAILED, PASSED, Verdict

SOLVED = {
    "solved": True,
    "attempts": 2,
    "last_status": "passed",
    "last_at": "2020-01-02T00:00:00+00:00",
    "solved_at": "2020-01-02T00:00:00+00:00",
    "mistakes": {"race": 1},
    "note": "kept",
}
EARLIER = json.dumps({"version": 1, "owner": "me", "exercises": {"both": SOLVED, "old": SOLVED}})


@pytest.fixture
def my_drive(tmp_path, monkeypatch):
    """What Drive holds. As in Colab, it shows at the mount point only once it is mounted."""
    cloud = tmp_path / "cloud"
    (cloud / "MyDrive" / "warp-by-warp").mkdir(parents=True)

    def mount(mountpoint):
        assert mountpoint == str(drive.MOUNT)
        if not drive.MOUNT.exists():
            drive.MOUNT.symlink_to(cloud)

    monkeypatch.setattr(drive, "MOUNT", tmp_path / "drive")
    monkeypatch.setitem(sys.modules, "google.colab", SimpleNamespace())
    monkeypatch.setitem(sys.modules, "google.colab.drive", SimpleNamespace(mount=mount))
    return cloud / "MyDrive"


def attempt(name, status=PASSED):
    assert progress.record(name, Verdict(status, "", "race")) == []


def test_progress_from_drive_and_from_this_runtime_both_survive(my_drive):
    file = my_drive / "warp-by-warp" / "progress.json"
    file.write_text(EARLIER)
    attempt("both", FAILED)
    attempt("new")
    helpers.keep_progress_in_drive()
    attempt("later")
    helpers.keep_progress_in_drive()  # counts nothing twice

    data = progress.read(file)
    entries = data["exercises"]
    assert data["owner"] == "me" and entries["old"] == SOLVED
    assert {name for name in entries if entries[name]["solved"]} == {"old", "both", "new", "later"}
    changed = {"attempts": 3, "mistakes": {"race": 2}, "last_status": FAILED}
    changed |= {"last_mistake": "race", "last_cause": ""}
    assert entries["both"] == SOLVED | changed | {"last_at": entries["both"]["last_at"]}


def test_a_new_runtime_finds_what_the_last_one_left(my_drive, tmp_path, monkeypatch):
    (my_drive / "warp-by-warp").rmdir()
    helpers.keep_progress_in_drive()
    attempt("vector_add")
    monkeypatch.setenv("COURSE_PROGRESS", str(tmp_path / "next" / "progress.json"))
    assert helpers.progress().solved == []
    helpers.keep_progress_in_drive()
    assert helpers.progress().solved == ["vector_add"]


@pytest.mark.parametrize(("text", "used"), [(EARLIER, True), ('{"chapter": 3}', False)])
def test_a_file_at_the_top_of_drive_is_used_only_if_it_is_ours(text, used, my_drive):
    (my_drive / "progress.json").write_text(text)
    attempt("new")
    helpers.keep_progress_in_drive()
    assert (progress.location() == my_drive / "progress.json") is used
    assert used or (my_drive / "progress.json").read_text() == text


def test_a_file_that_the_learner_chose_in_drive_stays_the_one(my_drive, monkeypatch):
    monkeypatch.setenv("COURSE_PROGRESS", str(drive.MOUNT / "MyDrive" / "mine.json"))
    helpers.keep_progress_in_drive()
    assert progress.location() == my_drive / "mine.json"


def test_a_damaged_file_in_drive_is_set_aside(my_drive, capsys):
    (my_drive / "warp-by-warp" / "progress.json").write_text("{cut")
    attempt("vector_add")
    helpers.keep_progress_in_drive()
    assert "damaged" in capsys.readouterr().out and helpers.progress().solved == ["vector_add"]
    assert (my_drive / "warp-by-warp" / "progress.json.damaged-1").read_text() == "{cut"


def test_nothing_is_lost_when_drive_is_refused_or_its_file_is_newer(my_drive, monkeypatch):
    def refuse(mountpoint):
        raise ValueError("mount failed")

    file = my_drive / "warp-by-warp" / "progress.json"
    file.write_text('{"version": 2}')
    attempt("vector_add")
    with pytest.raises(progress.TooNew):
        helpers.keep_progress_in_drive()
    monkeypatch.setattr(sys.modules["google.colab.drive"], "mount", refuse)
    with pytest.raises(RuntimeError, match="mount failed.*still in this runtime"):
        helpers.keep_progress_in_drive()
    assert helpers.progress().solved == ["vector_add"] and file.read_text() == '{"version": 2}'


def test_the_set_up_cell_names_the_call_until_it_is_made(my_drive, monkeypatch, capsys):
    monkeypatch.setattr("os.environ", {"COURSE_PROGRESS": str(progress.location())})
    monkeypatch.setattr(colab, "install_lacking", lambda languages: None)
    helpers.setup()
    assert "helpers.keep_progress_in_drive()" in capsys.readouterr().out
    helpers.keep_progress_in_drive()
    capsys.readouterr()
    helpers.setup()
    assert f"is kept in {my_drive}" in capsys.readouterr().out


def test_outside_colab_it_says_where_progress_is():
    with pytest.raises(RuntimeError, match="only for Colab.*progress.json"):
        helpers.keep_progress_in_drive()


def test_saved_answers_follow_the_progress_to_drive(my_drive, monkeypatch, tmp_path):
    before, after = exercises.of_lesson("03")[:2]
    saved.keep(before, "from before")
    helpers.keep_progress_in_drive()
    saved.keep(after, "from after")

    monkeypatch.setenv("COURSE_PROGRESS", str(tmp_path / "next runtime" / "progress.json"))
    saved.keep(after, "the latest")
    helpers.keep_progress_in_drive()
    assert helpers.answers(before.id, after.id) == {
        before.id: "from before",
        after.id: "the latest",
    }
    assert len([*(my_drive / "warp-by-warp" / "progress-answers").iterdir()]) == 2
