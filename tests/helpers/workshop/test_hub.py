"""A real JupyterHub with real logins. COURSE_SCREENSHOTS=DIR keeps pictures of its pages."""

import csv
import io
import json
import os
import pwd
import re
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
import pytest
import requests

from helpers import lessons
from helpers.checking import progress
from helpers.cli import main
from helpers.cli.hub import require_free_ports
from helpers.workshop import accounts, processes
from helpers.workshop.class_page import told_apart
from tests.helpers.workshop.hubs import Hub, needs_root, new_name, public_folder, public_install
from tests.servers import CHROMIUM, OFFLINE, free_port, needs_chromium
from warpcheck.spec.verdict import Verdict

MOST_PROCESSES = 100 + 8 * os.cpu_count()


def test_without_root_it_refuses_and_says_why(monkeypatch, capsys):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert main(["hub"]) == 1
    assert "each other's files" in capsys.readouterr().err


@pytest.mark.parametrize("names", [["root"], ["has space"], ["twin", "twin"]])
def test_bad_or_taken_names_are_refused(names):
    with pytest.raises(accounts.Unsafe, match=names[0]):
        accounts.check_new_names(names)


@pytest.mark.parametrize("offset", range(3))
def test_a_port_in_use_is_named(offset):
    port = free_port(in_a_row=3)
    require_free_ports("127.0.0.1", port)
    taken = socket.create_server(("127.0.0.1", port + offset))
    with taken, pytest.raises(OSError, match=f"port {port + offset} .* in use"):
        require_free_ports("127.0.0.1", port)


def test_learners_are_dealt_round_the_gpus(monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    monkeypatch.setattr(accounts, "learners", lambda folder: ["a", "b", "c"])
    dealt = [accounts.environment_for(name, tmp_path, True) for name in "abc"]
    assert [env["CUDA_VISIBLE_DEVICES"] for env in dealt] == ["2", "5", "2"]
    assert len({env["COURSE_PROGRESS"] for env in dealt}) == 3


def test_namesakes_are_told_apart():
    names = told_apart({"one": "Pupil A", "two": "pupil a", "three": "Pupil B", "four": ""})
    assert list(names.values()) == ["Pupil A (one)", "pupil a (two)", "Pupil B", "four"]


@pytest.fixture(scope="module")
def hub():
    """Running, with two learners and a teacher who were added after it started."""
    with public_folder() as root:
        hub = Hub(public_install(root), root / "room")
        hub.env["CUDA_VISIBLE_DEVICES"] = "4,7"
        hub.first, hub.second, hub.teacher = new_name(), new_name(), new_name()
        with hub.running("--memory=0.7", f"--processes={MOST_PROCESSES}"):
            hub.enrol("--add", hub.first.capitalize(), hub.second)
            hub.enrol("--add-teacher", hub.teacher)
            yield hub


@pytest.fixture
def other(hub):
    """A hub that is not running yet, with one learner."""
    other = Hub(hub.python, hub.room.with_name(new_name()))
    other.env["PATH"] += f"{os.pathsep}{hub.room}/hub/node_modules/.bin"  # saves an install
    other.name = new_name()
    accounts.prepare(other.room)
    other.passwords[other.name] = accounts.add(other.room, other.name)
    return other


@pytest.fixture
def page():
    from playwright.sync_api import expect, sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.set_default_timeout(120_000)
        expect.set_options(timeout=60_000)
        yield page
        browser.close()


def type_login(page, hub, name, typed=None):
    page.goto(hub.url)
    page.fill("[name=username]", typed or name)
    page.fill("[name=password]", hub.passwords[name])
    page.keyboard.press("Enter")


def photograph(page, name):
    if folder := os.environ.get("COURSE_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)


def soon(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.2)
    return condition()


def new_token(hub, browser, name):
    browser.get(f"{hub.url}/hub/token")
    headers = {"X-XSRFToken": browser.cookies.get("_xsrf", path="/hub/")}
    token = browser.post(f"{hub.url}/hub/api/users/{name}/tokens", headers=headers).json()["token"]
    assert opens(hub, token)
    return token


def opens(hub, token):
    with requests.Session() as script:
        script.trust_env = False
        return script.get(f"{hub.url}/hub/api/user", headers={"Authorization": f"token {token}"}).ok


@pytest.mark.slow
@needs_root
def test_each_learner_gets_their_own_copies_progress_and_gpu(hub):
    browsers = {name: hub.open_lab(name) for name in (hub.first, hub.second)}
    for (name, browser), gpu in zip(browsers.items(), "47", strict=True):
        listing = browser.get(f"{hub.url}/user/{name}/api/contents").json()["content"]
        assert {item["name"] for item in listing} >= {p.name for p in lessons.all_lessons()}
        code = (
            "from helpers.checking.progress import location\n"
            "print(location().parent.name, end=' ', flush=True)\n"
            "!echo $CUDA_VISIBLE_DEVICES"
        )
        assert hub.run_cell(browser, name, code) == f"{name} {gpu}"

    peek = f"import os\nprint(os.listdir({str(hub.room / 'learners' / hub.second)!r}))"
    assert hub.run_cell(browsers[hub.first], hub.first, peek) == "PermissionError"
    assert browsers[hub.first].get(f"{hub.url}/user/{hub.second}/api/contents").status_code == 403


@pytest.mark.slow(ci=False)
@needs_root
@needs_chromium
def test_a_learner_who_types_a_capital_gets_in_and_has_a_terminal(hub, page):
    type_login(page, hub, hub.second, typed=f"{hub.second.capitalize()} ")
    page.locator(".jp-Notebook h1").wait_for()
    page.locator("[data-command='launcher:create']:visible").first.click()
    with page.expect_websocket(lambda socket: "terminals" in socket.url) as terminal:
        page.locator(".jp-LauncherCard", has_text="Terminal").click()
    frames = []
    terminal.value.on("framereceived", lambda frame: frames.append(frame))
    page.locator(".jp-Terminal .xterm-screen").click()
    page.wait_for_timeout(2000)
    page.keyboard.type("course fresh 03\n")
    assert soon(lambda: page.wait_for_timeout(100) or "Wrote" in "".join(frames)), frames
    photograph(page, "terminal")
    assert list((hub.room / "learners" / hub.second / "lessons").glob("03_*-2.ipynb"))


@pytest.mark.slow
@needs_root
@needs_chromium
def test_at_the_last_learners_address_one_gets_ones_own_lessons_and_restarts_there(hub, page):
    hub.open_lab(hub.first)
    page.goto(f"{hub.url}/user/{hub.first}/lab/tree/01_threads_blocks_grids.ipynb")
    page.fill("[name=username]", hub.second)
    page.fill("[name=password]", hub.passwords[hub.second])
    page.keyboard.press("Enter")
    page.wait_for_url(f"**/user/{hub.second}/lab/**")
    page.locator(".jp-Notebook").wait_for()
    with page.expect_popup() as opened:  # as the button of JupyterLab's dialog does
        page.evaluate("window.open('/hub/spawn', '_blank') && 0")
    assert soon(lambda: page.wait_for_timeout(100) or opened.value.is_closed())


@pytest.mark.slow
@needs_root
def test_nobody_else_gets_in(hub):
    assert hub.log_in(hub.first, hub.passwords[hub.second])[1].status_code == 403
    assert hub.log_in("unlisted", hub.passwords[hub.first])[1].status_code == 403
    # A real account with the right password, but not one of this workshop's.
    outsider = new_name()
    accounts.prepare(hub.room.with_name("elsewhere"))
    password = accounts.add(hub.room.with_name("elsewhere"), outsider)
    assert hub.log_in(outsider, password)[1].status_code == 403
    result = hub.run("--remove", hub.first, outsider)
    assert result.returncode == 1 and f"nobody called {outsider}" in result.stderr
    assert pwd.getpwnam(outsider) and pwd.getpwnam(hub.first)


@pytest.mark.slow
@needs_root
def test_it_listens_on_loopback_only(hub):
    server = next(p for p in psutil.Process().children() if f"{hub.room}/hub" == p.cwd())
    everything = [server, *server.children()]
    listening = {c.laddr for p in everything for c in p.net_connections() if c.status == "LISTEN"}
    assert {address.ip for address in listening} == {"127.0.0.1"}
    assert {address.port for address in listening} > set(range(hub.port, hub.port + 3))


@pytest.mark.slow
@needs_root
def test_a_second_hub_on_the_same_folder_leaves_the_first_alone(hub):
    result = hub.run(f"--port={free_port(in_a_row=3)}")
    assert result.returncode == 1 and "already running" in result.stderr
    assert hub.log_in("unlisted", "wrong")[1].status_code == 403


@pytest.mark.slow
@needs_root
def test_a_stale_pid_file_neither_hides_a_taken_port_nor_ends_another_program(other):
    with subprocess.Popen(["sleep", "120"]) as bystander:
        (other.room / "hub" / "jupyterhub-proxy.pid").write_text(str(bystander.pid))
        with socket.create_server(("127.0.0.1", other.port)):
            result = other.run()
        survived = bystander.poll() is None
        bystander.kill()
    assert result.returncode == 1 and f"cannot listen on port {other.port}" in result.stderr
    assert survived and "may log in" not in result.stdout


@pytest.mark.slow(ci=False)
@needs_root
@needs_chromium
def test_a_new_account_inherits_nothing_from_a_removed_one_of_its_name(other, page):
    name, home = other.name, other.room / "learners" / other.name
    with other.running() as server:
        type_login(page, other, name)
        page.wait_for_url(f"**/user/{name}/lab/**")
        page.goto("about:blank")
        token = new_token(other, other.log_in(name)[0], name)
        left = psutil.Process(server.pid).children()
        server.kill()  # which leaves the proxy and the learner's server running
    try:
        old = pwd.getpwnam(name)
        (home / "diary.txt").write_text("private")
        subprocess.run(["userdel", "--force", name], check=True)
        assert f"{name} has no account" in other.enrol("--add", name).stderr
        assert pwd.getpwnam(name).pw_uid != old.pw_uid and not (home / "diary.txt").exists()
        assert len(list(other.room.glob("removed/*/*/diary.txt"))) == 1
        with other.running():
            assert soon(lambda: old.pw_uid not in processes.by_account())
            browser = other.open_lab(name)
            page.goto(f"{other.url}/user/{name}/lab")
            assert "/hub/login" in page.url and not opens(other, token)
            assert browser.get(f"{other.url}/user/{name}/api/contents").ok
        assert not [p for p in left if p.is_running() and p.status() != "zombie"]
    finally:
        processes.stop(lambda: [p for p in left if p.is_running() and p.status() != "zombie"])


@pytest.mark.slow
@needs_root
def test_a_new_password_and_a_removal_each_end_the_server_and_every_login(hub):
    name = new_name()
    hub.enrol("--add", name)
    uid, home = pwd.getpwnam(name).pw_uid, hub.room / "learners" / name

    def as_passwd_does():
        hub.passwords[name] = accounts.new_password(name)

    for change in (
        lambda: hub.enrol("--reset", name),
        as_passwd_does,
        lambda: hub.run("--remove", name),
    ):
        browser, password = hub.open_lab(name), hub.passwords[name]
        token = new_token(hub, browser, name)
        (home / "lessons" / "mine.txt").touch()
        change()
        assert soon(lambda: uid not in processes.by_account())
        assert soon(lambda token=token: not opens(hub, token))
        assert "/hub/login" in browser.get(f"{hub.url}/hub/spawn").url
    assert hub.log_in(name, password)[1].status_code == 403
    assert name not in accounts.taken_names() and not home.exists()
    (kept,) = hub.room.glob(f"removed/*/{name}/lessons/mine.txt")
    assert not accounts.a_stranger_can("test", "-e", kept)


@pytest.mark.slow(ci=False)
@needs_root
@pytest.mark.parametrize("changed_again", [False, True])
def test_a_login_waits_for_the_old_server_to_stop(hub, changed_again):
    name = new_name()
    hub.enrol("--add", name)
    hub.open_lab(name)
    uid = pwd.getpwnam(name).pw_uid
    for process in processes.by_account()[uid]:
        process.suspend()  # so the hub takes ten seconds to stop it
    password = accounts.new_password(name)
    with ThreadPoolExecutor() as pool:
        login = pool.submit(hub.log_in, name, password)
        if changed_again:
            time.sleep(3)
            accounts.new_password(name)
        page = login.result()[1]
    if changed_again:
        assert page.status_code == 403
    else:
        assert "Your server is starting up" in page.text or "/lab/tree/00_" in page.url
    assert hub.run("--remove", name).returncode == 0


@pytest.mark.slow
@needs_root
def test_files_are_deleted_only_when_asked(other):
    assert "goes with --remove" in other.run("--reset", other.name, "--delete-files").stderr
    assert other.run("--remove", other.name, "--delete-files").returncode == 0
    assert other.name not in accounts.taken_names() and not list(other.room.rglob(other.name))


@pytest.mark.slow(ci=False)
@needs_root
def test_a_hang_up_leaves_nothing_behind(other):
    with other.running() as server:
        code = (
            "import os, subprocess\n"
            "subprocess.Popen(['sleep', '100'], start_new_session=True)\n"
            "print(os.environ['JUPYTER_RUNTIME_DIR'])"
        )
        sockets = Path(other.run_cell(other.open_lab(other.name), other.name, code))
        assert sockets.is_dir()
        children = psutil.Process(server.pid).children(recursive=True)
        assert len(children) == 5  # the proxy, the class's page, and the learner's three
        server.send_signal(signal.SIGHUP)
        with suppress(subprocess.TimeoutExpired):
            server.wait(50)  # a stalled shutdown is asked for again after 20 s
        assert server.poll() is not None, other.log.read_text()
        assert soon(lambda: not [c for c in children if c.is_running() and c.status() != "zombie"])
    assert not sockets.exists()


@pytest.mark.slow
@needs_root
@needs_chromium
def test_a_class_list_gives_slips_though_a_learner_has_opened_their_home(other, page, tmp_path):
    home, first = other.room / "learners" / other.name, new_name()
    home.chmod(0o755)
    (tmp_path / "class.csv").write_text(f"First name;Surname\n{first};Zoë <b>\n", "utf-8")
    result = other.enrol("--add", tmp_path / "class.csv", "--url", "https://hub.example.org")
    assert "closed again" in result.stderr and home.stat().st_mode & 0o777 == 0o700
    slips, login = Path(result.stderr.split()[-1]), f"{first}-zoe-b"
    assert not accounts.a_stranger_can("test", "-r", slips)
    page.goto(slips.as_uri())
    assert page.locator("h2").all_inner_texts() == [f"{first} Zoë <b>"]
    shown = page.locator("dd").all_inner_texts()
    assert shown == ["https://hub.example.org", login, other.passwords[login]]
    again = other.enrol("--add", tmp_path / "class.csv")
    assert again.stdout == "" and "has an account already" in again.stderr


@pytest.mark.slow
@needs_root
def test_a_runaway_meets_its_caps_and_the_neighbour_carries_on(hub):
    assert re.search(f"Memory +0.7 GB.*\n +Processes +{MOST_PROCESSES} ", hub.log.read_text())
    runaway, neighbour = hub.open_lab(hub.first), hub.open_lab(hub.second)
    code = "import time\nheld = b'x' * 800_000_000\ntime.sleep(10)\nprint('No cap.')"
    assert hub.run_cell(runaway, hub.first, code) == "The kernel died."
    code = (
        "import subprocess\n"
        f"sleepers = [subprocess.Popen(['sleep', '10']) for _ in range({MOST_PROCESSES})]"
    )
    assert hub.run_cell(runaway, hub.first, code) == "BlockingIOError"
    assert hub.run_cell(neighbour, hub.second, "!echo fine") == "fine"
    hub.enrol("--reset", hub.first)
    assert pwd.getpwnam(hub.first).pw_uid not in processes.by_account()


@pytest.mark.slow
@needs_root
def test_only_a_teacher_opens_the_class_page(hub):
    stranger = requests.Session()
    stranger.trust_env = False
    learner, teacher = hub.open_lab(hub.second), hub.log_in(hub.teacher)[0]
    token = {"Authorization": f"token {new_token(hub, learner, hub.second)}"}
    for url in f"{hub.url}/services/class/", f"{hub.url}/services/class/class.csv":
        assert hub.first in teacher.get(url).text and hub.teacher not in teacher.get(url).text
        assert "/hub/login" in stranger.get(url).url
        assert learner.get(url).status_code == 403
        assert hub.first not in stranger.get(url, headers=token).text
    assert teacher.get(f"{hub.url}/user/{hub.second}/api/contents").status_code == 403


@pytest.mark.slow(ci=False)
@needs_root
@needs_chromium
def test_the_class_page_follows_the_room(hub, page, monkeypatch):
    from playwright.sync_api import expect

    first, second = (hub.room / "learners" / x / "progress.json" for x in (hub.first, hub.second))
    type_login(page, hub, hub.teacher)
    expect(page.locator("#stuck")).to_contain_text("Nobody")
    expect(page.locator("tbody th")).to_contain_text(sorted([hub.first, hub.second]))
    page.evaluate("window.notReloaded = true")

    monkeypatch.setenv("COURSE_PROGRESS", str(first))
    errors = []
    page.on("console", lambda note: note.type == "error" and errors.append(note.text))
    progress.record("mma_linear", Verdict("needs_gpu", ""))
    for label in "race", "race", "out_of_bounds":
        progress.record(
            "vector_add", Verdict("failed", f"It read past `x` in {first.parent}", label)
        )
    markup = "=1+1<img src=x onerror=alert(1)>"
    entry = {"attempts": 4, "mistakes": {markup: 4}, "last_cause": markup}
    entry["last_at"] = (datetime.now(UTC) - timedelta(minutes=5)).isoformat()
    second.write_text(json.dumps({"version": 1, "exercises": {"reverse_vector": entry}}))
    stuck = [f"{hub.first} failed vector_add 3 times: out_of_bounds just now", f"times: {markup}"]
    expect(page.locator("#stuck li")).to_contain_text(stuck)
    expect(page.locator("#mistakes")).to_contain_text("1 race most often in vector_add")
    expect(page.locator("#waiting li")).to_have_text([f"mma_linear: {hub.first}"])
    assert page.locator("img").count() == 0 and page.evaluate("window.notReloaded")
    assert page.locator("#stuck small code").all_inner_texts() == ["x"] and errors == []
    photograph(page, "class")
    entry["last_at"] = (datetime.now(UTC) - timedelta(days=1)).isoformat()
    second.write_text(json.dumps({"version": 1, "exercises": {"reverse_vector": entry}}))
    expect(page.locator("#stuck li")).to_contain_text(stuck[:1])
    expect(page.locator("#stuck li")).to_have_count(1)

    with page.expect_download() as download:
        page.get_by_text("Download CSV").click()
    rows = csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig")))
    tried = {x["exercise"]: (x["state"], x["mistake"]) for x in rows if x["attempts"] != "0"}
    assert tried == {
        "vector_add": ("failed", "out_of_bounds"),
        "mma_linear": ("waits for a GPU", ""),
        "reverse_vector": ("failed", f"'{markup}"),
    }

    second.unlink()
    second.symlink_to(first)
    expect(page.locator("#skipped li")).to_have_text([f"{hub.second}: It is a link."])
    page.get_by_text("Hide names").click()
    expect(page.locator("#stuck li")).to_contain_text(["Row 1 failed vector_add"])
    with page.expect_download() as download:
        page.get_by_text("Download CSV").click()
    for text in page.content(), download.value.path().read_text():
        assert "It is a link" in text and hub.first not in text and hub.second not in text

    hub.enrol("--reset", hub.teacher)
    page.wait_for_url("**/hub/login*")
