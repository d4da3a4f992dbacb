"""The cells that run in the book, in Chromium."""

import importlib
import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from helpers import cli, exercises, lessons
from helpers.book import downloads, live
from tests.helpers.book.reading import as_cell, open_exercise, run, type_into
from tests.servers import needs_chromium
from tests.tiers import case
from tests.trying import edited

pytestmark = [needs_chromium, pytest.mark.slow]
LESSONS = {
    number: found
    for number, lesson in exercises.by_lesson().items()
    if (found := list(filter(live.is_live, lesson)))
}
EXAMPLES = live.examples((live.ROOT / "docs/playground.md").read_text())
REVERSE = exercises.find("reverse_vector")


def verdict(cell):
    return cell.get_attribute("data-status"), cell.get_attribute("data-mistake")


@pytest.mark.parametrize("number", [case(x, id=x, in_ci=x == "01") for x in LESSONS])
def test_answers_get_the_verdict_that_they_get_in_a_notebook(reader, number, monkeypatch):
    """test_exercises.py holds the notebook's checker to the same lists."""
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "exercises")
    listed = importlib.import_module(f"wrong_{number}").ANSWERS
    for exercise in LESSONS[number]:
        cell = open_exercise(reader, number, exercise.id)
        said = run(cell, as_cell(exercise)).inner_text()
        assert verdict(cell) == ("passed", ""), said
        assert ("compiler was not run" in said) == (exercise.language == "numba")
        wrong = [x for x in listed if x.exercise == exercise.id and hasattr(x, "mistake")]
        for answer in [x for x in wrong if x.edit and not x.gpu][:2]:
            code = edited(exercise.solution_code()[0], answer.edit)
            said = run(cell, as_cell(exercise, code)).inner_text()
            assert verdict(cell) == ("failed", answer.mistake), (answer.name, said)


def test_from_the_front_page_to_a_solved_exercise_and_a_progress_file(reader, tmp_path, capsys):
    fetched = []
    reader.context.on("request", lambda request: fetched.append(request.url))
    reader.goto("")
    reader.get_by_text("Write your first kernel").click()
    cell = reader.locator(".live#reverse_vector")
    expect(cell.locator(".cm-content")).to_contain_text("your code")
    assert not [url for url in fetched if "/python/" in url]

    expect(run(cell)).to_contain_text("Not attempted")
    report = run(cell, as_cell(REVERSE).replace("if i <", "if i <="))
    expect(report).to_contain_text("Failed")
    expect(report.get_by_role("button", name="thread").first).to_be_visible()
    expect(run(cell, as_cell(REVERSE))).to_contain_text("Passed")

    reader.reload()
    expect(cell.locator(".solved")).to_have_text("✓ Solved")
    expect(cell.locator(".cm-content")).not_to_contain_text("your code")
    with reader.expect_download() as download:
        cell.get_by_text("Download progress").click()
    download.value.save_as(tmp_path / "handed/pupil.json")
    entry = json.loads((tmp_path / "handed/pupil.json").read_text())["exercises"]["reverse_vector"]
    assert (entry["solved"], entry["attempts"]) == (True, 2)
    assert cli.main(["progress", str(tmp_path / "handed")]) == 0
    assert "pupil" in capsys.readouterr().out


@pytest.mark.slow(ci=False)
def test_stop_ends_an_endless_answer_and_a_full_storage_is_said(reader):
    cell = open_exercise(reader, "01", "reverse_vector")
    reader.evaluate("""() => { Storage.prototype.setItem = () => {
        throw new DOMException("", "QuotaExceededError") } }""")
    type_into(cell, "while True: print(1)")
    expect(cell.get_by_role("alert")).to_contain_text("not saved, because this browser's storage")
    reader.keyboard.press("Shift+Enter")
    expect(cell.get_by_role("status")).to_contain_text("Running")
    cell.get_by_text("Stop", exact=True).click()
    expect(run(cell, "x = (")).to_contain_text("SyntaxError")
    expect(run(cell, "x = 1")).to_contain_text("Nothing was checked")
    run(cell, as_cell(REVERSE))
    with reader.expect_download() as download:
        cell.get_by_text("Download progress").click()
    assert "reverse_vector" in download.value.path().read_text()


def test_the_playground_runs_its_examples_and_a_link_runs_nothing_until_asked(reader):
    reader.goto("docs/playground.html")
    cell = reader.locator(".live")
    signs = ["Out of bounds", "Race", "Race", "no faults", "[496.]"]
    for title, sign in zip(EXAMPLES, signs, strict=True):
        cell.get_by_label("Examples").select_option(title)
        expect(run(cell)).to_contain_text(sign)

    theirs = "print('<b>é & #')"
    type_into(cell, theirs)
    cell.get_by_text("Copy a link").click()
    link = cell.get_by_label("The link").input_value()
    type_into(cell, "mine = 1")
    reader.goto(link)
    expect(cell.get_by_role("status")).to_contain_text("has not run")
    assert cell.locator(".cm-content").inner_text() == theirs and not reader.workers
    expect(run(cell).locator("pre")).to_have_text("<b>é & #")
    type_into(cell, "changed = 1")
    reader.goto("docs/playground.html")
    expect(cell.locator(".cm-content")).to_have_text("mine = 1")


def test_a_search_opens_at_its_match(reader):
    for query, lesson, match in [
        ("tl.load", "05_", ":target ~ div .highlight, .highlight:has(:target), :target"),
        ("uncoalesced", "", "article .highlighted"),
    ]:
        reader.goto(f"search.html?q={query}")
        reader.locator("#search-results li > a").first.click()
        assert lesson in reader.url
        expect(reader.locator(match).first).to_be_in_viewport()


def test_python_takes_under_25_mb_and_other_languages_say_where_to_go(site):
    assert sum(path.stat().st_size for path in (site / "live/python").iterdir()) < 25e6
    page = (site / "notebooks" / f"{lessons.find_lesson('05').stem}.html").read_text()
    assert page.count("A browser cannot run Triton") == len(exercises.of_lesson("05"))


def test_a_download_with_another_checksum_is_refused(tmp_path):
    (tmp_path / "package").write_text("something else")
    with pytest.raises(downloads.Unavailable, match="checksum"):
        downloads.download((tmp_path / "package").as_uri(), "0" * 64)
