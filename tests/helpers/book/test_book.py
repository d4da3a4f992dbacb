"""The book: the real one, on disk and in a browser, and small ones with faults."""

import functools
import os
import re
import subprocess
import sys
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from helpers import cli, exercises, lessons
from helpers.lessons import bootstrap
from launcher import plan
from tests.servers import needs_chromium

ROOT = lessons.FOLDER.parent
SET_UP = f"try:\n    import helpers\nexcept ModuleNotFoundError:\n{bootstrap.UNSTAMPED}pass"


@functools.cache
def parsed(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def test_the_course_builds_with_no_fault(built):
    assert built[1] == []


def test_every_link_leads_somewhere_and_nothing_is_fetched_from_elsewhere(site):
    @functools.cache
    def anchors(page):
        return {"top", *(tag["id"] for tag in parsed(page).select("[id]"))}

    broken = []
    for page in site.rglob("*.html"):
        for tag in parsed(page).select("a[href], link[href], [src]"):
            address = urlsplit(tag.get("href") or tag["src"])
            target = (page.parent / unquote(address.path)).resolve() if address.path else page
            if address.scheme == "data" or (address.scheme and tag.name == "a"):
                continue
            here = not address.netloc and target.is_file() and target.is_relative_to(site)
            if not here or (address.fragment and unquote(address.fragment) not in anchors(target)):
                broken.append((page.name, address.geturl()))
    assert broken == []


def test_every_lesson_and_doc_is_in_the_navigation(site):
    listed = [link["href"] for link in parsed(site / "index.html").select(".sidebar-tree a")]
    in_order = [f"notebooks/{lesson.stem}.html" for lesson in lessons.all_lessons()]
    docs = {f"docs/{path.stem}.html" for path in ROOT.glob("docs/*.md")}
    assert listed[: len(in_order)] == in_order and docs <= set(listed)


@pytest.mark.parametrize("lesson", lessons.all_lessons(), ids=lambda path: path.stem)
def test_a_lesson_has_its_hints_solutions_and_stills(site, lesson):
    page, cells = parsed(site / "notebooks" / f"{lesson.stem}.html"), lessons.read(lesson).cells
    sources = [cell.source for cell in cells if "exercise" in cell.metadata.get("tags", [])]
    for source, box in zip(sources, page.select(".help"), strict=True):
        exercise = exercises.find(re.search(r'check\(\s*"(\w+)', source)[1])
        assert box.text.count("Hint ") == len(exercise.hints) and not box.select(
            "[open] .highlight"
        )
        assert box.select(".highlight pre")[-1].text.strip() == exercise.solution_code()[0].strip()
    sliders = [cell for cell in cells if "explore(" in cell.source and cell.get("execution_count")]
    assert len(page.select(".outputs:has(img) .remark")) == len(sliders)


@needs_chromium
def test_a_reader_finds_a_lesson_and_unfolds_its_help(reader):
    from playwright.sync_api import expect

    reader.goto("")
    reader.locator(".sidebar-search").fill("row-major strides")
    reader.keyboard.press("Enter")
    reader.locator("#search-results a", has_text="02 · Row-major").first.click()
    expect(reader.locator(".formula math").first).to_be_visible()
    with reader.expect_download() as download:
        reader.get_by_text("Download the notebook").click()
    assert download.value.path().read_bytes() == lessons.find_lesson("02").read_bytes()

    box = reader.locator(".help").first
    for summary, hidden in ("Hint 1 of", "summary:has-text('Hint 2')"), ("Solution", ".highlight"):
        expect(box.locator(hidden)).to_be_hidden()
        box.locator("summary", has_text=summary).click()
        expect(box.locator(hidden)).to_be_visible()

    expect(reader.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    reader.locator(".theme-toggle:visible").click()
    expect(reader.locator("body")).to_have_css("background-color", re.compile(r"rgb\(\d\d, "))
    reader.locator(".next-page").click()
    expect(reader.locator("h1")).to_contain_text("03")


@needs_chromium
@pytest.mark.slow(ci=False)
def test_no_page_is_wider_than_a_phone(reader, site):
    reader.set_viewport_size({"width": 360, "height": 740})
    too_wide = []
    for page in sorted(site.rglob("*.html")):
        reader.goto(page.relative_to(site).as_posix())
        reader.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        if reader.evaluate("document.body.scrollWidth > innerWidth"):
            too_wide.append(page.name)
        if page.stem in ("index", "glossary"):
            wrapper = reader.locator(".table-wrapper").first
            assert wrapper.evaluate("table => table.scrollWidth <= table.clientWidth + 1"), page
    assert too_wide == []
    reader.locator(".mobile-header .nav-overlay-icon").click()
    reader.locator(".sidebar-tree a", has_text="01 ·").click()
    reader.wait_for_url("**/01_*")


@pytest.fixture
def small(tmp_path, monkeypatch):
    """Writes a course of one lesson with these cells, and runs `course book` on it."""
    for folder in "notebooks", "docs":
        (tmp_path / folder).mkdir()
    (tmp_path / "README.md").write_text("# Small\n\n| [One](notebooks/01_one.ipynb) |\n|---|\n")
    (tmp_path / "docs/new.md").write_text("# New\n\n## A heading\n")
    monkeypatch.setattr(lessons, "FOLDER", tmp_path / "notebooks")

    def build(*cells, first=()):
        opening = [new_markdown_cell("# 01 · One\n\nText."), new_code_cell(SET_UP)]
        nbformat.write(new_notebook(cells=[*opening, *cells]), lessons.FOLDER / "01_one.ipynb")
        assert not first or cli.main(first) == 0
        parsed.cache_clear()
        return cli.main(["book", "--out", str(tmp_path / "site")])

    return build


def test_each_broken_link_is_named_and_fails_the_build(small, capsys):
    broken = ["02_two.ipynb", "../docs/old.md", "../docs/new.md#no-heading", "#nowhere"]
    text = " ".join(f"[a]({target})" for target in [*broken, "../docs/new.md#a-heading"])
    assert small(new_markdown_cell(f"{text} ![b](lost.png)")) == 1
    faults = [line for line in capsys.readouterr().err.splitlines() if "01_one.ipynb" in line]
    for name in "02_two", "docs/old", "no-heading", "nowhere", "lost.png":
        assert sum(name in fault for fault in faults) == 1, name
    assert len(faults) == 5


def test_an_unknown_exercise_fails_the_build(small, capsys):
    assert small(new_code_cell('helpers.check("typo", f)', metadata={"tags": ["exercise"]})) == 1
    assert re.search("01_one.*no exercise 'typo'", capsys.readouterr().err)


def test_a_cell_is_shown_as_it_is_and_never_run(small, tmp_path):
    source = f'open("{tmp_path}/ran", "w")\ntext = """\n```\n# no heading\n"""'
    printed = new_output("stream", name="stdout", text="\x1b[1m<b>\n```\n")
    prices = new_markdown_cell("From $5 to $7, and $x^2$.")
    assert small(new_code_cell(source, outputs=[printed]), prices) == 0
    page = parsed(tmp_path / "site/notebooks/01_one.html")
    assert page.select(".highlight pre")[-1].text.strip() == source
    assert page.select_one(".printed").text == "<b>\n```" and not (tmp_path / "ran").exists()
    assert "From $5 to $7" in page.text and len(page.select("math")) == 1


def test_colab_gets_a_stand_alone_copy_until_the_course_is_stamped(small, tmp_path):
    assert small() == 0
    assert "packed = " in (tmp_path / "site/colab/01_one.ipynb").read_text()
    assert small(first=["colab", "--repo", "https://github.com/owner/name"]) == 0
    link = parsed(tmp_path / "site/notebooks/01_one.html").find("a", string="Open in Colab")
    assert link["href"].endswith("google.com/github/owner/name/blob/main/notebooks/01_one.ipynb")
    assert not (tmp_path / "site/colab").exists()
    assert not any(parsed(page).select("img") for page in (tmp_path / "site").rglob("*.html"))


def test_a_folder_of_other_files_is_left_alone(small, tmp_path, capsys):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/notes.txt").write_text("mine")
    assert small() == 1 and "Name another folder" in capsys.readouterr().err
    assert [path.name for path in (tmp_path / "site").iterdir()] == ["notes.txt"]


WITH_NOTHING_ELSE = """\
import sys
from importlib import metadata
from pathlib import Path
from packaging.utils import canonicalize_name

for module, names in metadata.packages_distributions().items():
    if {canonicalize_name(name) for name in names} <= set(sys.argv[2:]):
        sys.modules.setdefault(module, None)
sys.modules.pop("mako", None)  # Pygments imports every plug-in that is installed, and this has one

def no_network(event, _):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise OSError("no network")

sys.addaudithook(no_network)

from helpers import cli, exercises, lessons
exercises.by_lesson()
lessons.FOLDER = Path(sys.argv[1], "notebooks")
sys.exit(cli.main(["book", "--out", f"{sys.argv[1]}/again"]))
"""


def test_it_builds_with_no_network_and_no_other_stage(small, tmp_path):
    assert small(new_markdown_cell("$$x^2$$ [Triton](https://triton-lang.org)")) == 0
    others = [each.name for each in plan.packages("12") if each.stage not in ("first", "book")]
    said = subprocess.check_output(
        [sys.executable, "-c", WITH_NOTHING_ELSE, tmp_path, *others],
        cwd=ROOT,
        env=os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")},
        text=True,
    )
    assert "only for reading" in said and "no network" in said
    assert (tmp_path / "site/live").exists() and not (tmp_path / "again/live").exists()
