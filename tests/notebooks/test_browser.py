"""A learner's first hour, in a real JupyterLab. COURSE_SCREENSHOTS=DIR keeps pictures of it."""

import os
import sys
from pathlib import Path

import pytest

from tests.servers import CHROMIUM, OFFLINE, free_port, needs_chromium, serving

LESSON = "01_threads_blocks_grids.ipynb"
ANSWER = """\
@cuda.jit
def reverse_kernel(x, out):
    i = cuda.grid(1)
    if {guard}:
        out[i] = x[out.size - 1 - i]

def reverse(x, out):
    reverse_kernel[(out.size + 31) // 32, 32](x, out)

helpers.check("reverse_vector", reverse)"""

pytestmark = [pytest.mark.slow, needs_chromium]


@pytest.fixture
def page(tmp_path):
    from playwright.sync_api import expect, sync_playwright

    port = free_port()
    command = [sys.executable, "-m", "helpers", "lab", "--dir", tmp_path / "my lessons"]
    command += ["--no-browser", f"--port={port}", "--IdentityProvider.token=test"]
    command += ["--LabApp.expose_app_in_browser=True"]
    env = {**os.environ, "COURSE_PROGRESS": str(tmp_path / "progress.json")}
    env["JUPYTER_CONFIG_DIR"] = str(tmp_path / "config")
    # Off-screen cells are otherwise left out of the page, where a test cannot find them.
    settings = tmp_path / "config/lab/user-settings/@jupyterlab/notebook-extension"
    settings.mkdir(parents=True)
    (settings / "tracker.jupyterlab-settings").write_text('{"windowingMode": "none"}')
    url = f"http://127.0.0.1:{port}"
    with serving(command, f"{url}/api", tmp_path / "log", env=env), sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        page = browser.new_page(viewport={"width": 1300, "height": 1100})
        page.set_default_timeout(180_000)
        expect.set_options(timeout=180_000)
        page.goto(f"{url}/?token=test")
        yield page
        browser.close()


def command(page, name, **arguments):
    page.evaluate("([n, a]) => jupyterapp.commands.execute(n, a).then(() => 0)", [name, arguments])


def type_and_run(page, cell, source):
    cell.locator(".cm-content").first.click()
    page.keyboard.press("Control+A")
    page.keyboard.insert_text(source)
    page.keyboard.press("Control+Enter")


def photograph(page, element, name):
    if folder := os.environ.get("COURSE_SCREENSHOTS"):
        for theme in "Dark", "Light":
            command(page, "apputils:change-theme", theme=f"JupyterLab {theme}")
            page.wait_for_timeout(3000)
            element.evaluate("element => element.scrollIntoView()")
            page.screenshot(path=Path(folder, f"{name}-{theme.lower()}.png"))


def test_a_learner_runs_a_lesson_and_learns_from_a_mistake(page):
    from playwright.sync_api import expect

    expect(page.locator(".jp-Notebook h1")).to_contain_text("Your GPU")
    page.locator(".jp-DirListing-item", has_text=LESSON).dblclick()
    notebook = page.locator(".jp-Notebook", has=page.locator("h1", has_text="Threads"))
    expect(notebook).to_be_visible()
    page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.ready")
    command(page, "notebook:run-all-cells")
    expect(notebook.locator(".jp-CodeCell").last.locator(".jp-OutputArea-output")).to_be_visible()
    expect(notebook.locator("[data-mime-type='application/vnd.jupyter.error']")).to_have_count(0)

    sliders = notebook.locator(".jp-CodeCell", has_text="plots.explore(").first
    picture = sliders.locator(".jp-RenderedImage img")
    expect(picture).to_be_visible()
    before = picture.get_attribute("src")
    sliders.locator(".noUi-target").first.click(position={"x": 15, "y": 2})
    expect(picture).not_to_have_attribute("src", before)
    photograph(page, sliders, "sliders")

    texts = notebook.locator(".jp-CodeCell").all_inner_texts()
    place = next(i for i, text in enumerate(texts) if "def reverse_kernel" in text)
    exercise = notebook.locator(".jp-CodeCell").nth(place)
    report = exercise.locator(".jp-OutputArea")
    expect(report).to_contain_text("Not attempted")
    type_and_run(page, exercise, ANSWER.format(guard="i <= out.size"))
    expect(report).to_contain_text("out of bounds", ignore_case=True)
    expect(report.locator(".stepper .fault").first).to_be_visible()
    report.locator("summary", has_text="Hint").first.click()
    photograph(page, exercise, "failed")
    type_and_run(page, exercise, ANSWER.format(guard="i < out.size"))
    expect(report).to_contain_text("Passed")

    last = notebook.locator(".jp-CodeCell").last
    type_and_run(page, last, "helpers.progress()")
    expect(last.locator(".jp-OutputArea")).to_contain_text("1 of")
    photograph(page, last, "progress")

    command(page, "docmanager:save")
    page.evaluate("() => jupyterapp.serviceManager.sessions.shutdownAll()")
    for _ in range(2):  # The first time, the sliders' state may have been saved with them.
        page.reload()
        expect(picture).to_be_visible()
        expect(sliders).not_to_contain_text("Loading widget")
        expect(notebook).not_to_contain_text("not found")
        command(page, "docmanager:save")
    expect(sliders).to_contain_text("Run this cell to get its sliders.")
    photograph(page, sliders, "dead-sliders")


RACE = """\
import numpy as np, helpers.lessons
helpers.setup("numba")
lesson = helpers.lessons.load("07", "matmul_whole_tiles")
a, b, out = np.ones((3, 32, 32), "f4")
helpers.diagnose(lesson.matmul_whole_tiles, (2, 2), (16, 16), a, b, out, False, True)"""


@pytest.mark.slow(ci=False)
def test_a_race_fits_a_small_window_and_outlives_its_kernel(page):
    from playwright.sync_api import expect

    page.set_viewport_size({"width": 1280, "height": 720})
    expect(page.locator(".jp-Notebook h1")).to_contain_text("Your GPU")
    page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.ready")
    cell = page.locator(".jp-CodeCell").first
    type_and_run(page, cell, RACE)
    stepper, status = cell.locator(".stepper"), cell.get_by_role("status")
    expect(status).to_contain_text("ran line")
    photograph(page, stepper, "race")
    top, tile = stepper.bounding_box()["y"], stepper.locator(".sheet .ringed").first.bounding_box()
    assert tile["y"] - top < page.locator(".jp-Notebook").bounding_box()["height"]

    command(page, "docmanager:save")
    page.evaluate("() => jupyterapp.serviceManager.sessions.shutdownAll()")
    page.reload()
    expect(cell).to_contain_text("Race")
    command(page, "notebook:run-cell")  # an untrusted notebook has only the still until then
    expect(status).to_contain_text("ran line")
    cells = page.locator(".jp-Cell").count()
    stepper.focus()
    page.keyboard.press("b")  # which JupyterLab would take to mean a new cell below
    expect(status).to_contain_text("reached the barrier")
    assert page.locator(".jp-Cell").count() == cells
