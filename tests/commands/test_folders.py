import http.client
import shutil
import signal
import subprocess
import sys
import zipfile
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from support import EXAMPLES, act

from twintrace.browser.engines.find import find_chromium
from twintrace.scenarios.folders import check_out_folder

RUN = ("run", "s.json", "--candidate", "app", "--out", "out")


@pytest.fixture(autouse=True)
def project(twintrace):
    twintrace.write(
        "s.json", {"actions": [act(0, "press", key="a")], "requirements": [{"kind": "expression", "js": "0"}]}
    )
    twintrace.page("app", "")


def test_a_new_run_removes_only_what_we_wrote_and_nobody_changed(twintrace):
    out = twintrace.folder / "out"
    twintrace.write("out/notes.txt", "mine")
    twintrace(*RUN)
    twintrace("reduce", "out")
    theirs = ["raw/mine.json", "report/pictures/mine.png", "reduced.scenario.json"]
    for name in theirs:
        twintrace.write(f"out/{name}", "mine")
    assert "is kept as reduced.scenario.kept-1.json" in twintrace(*RUN).out
    assert sum(path.is_file() and path.read_bytes() == b"mine" for path in out.rglob("*")) == 4
    assert not (out / "reduction.json").exists()
    assert twintrace("verify", "out").returncode == 0


@pytest.mark.parametrize("name", ["manifest.json", "report/index.html"])
def test_a_folder_that_is_not_a_run_is_left_alone(twintrace, name):
    twintrace.write(f"out/{name}", {"name": "mine"})
    assert "holds no run" in twintrace(*RUN).err
    assert twintrace.read(f"out/{name}") == {"name": "mine"}


def test_no_result_is_written_into_another(twintrace):
    twintrace.page("app", "<button onclick='missing()'>Go</button>")
    assert twintrace("explore", "--candidate", "app", "--sessions", 1, "--out", "found").returncode == 1
    assert twintrace(*RUN[:-1], "suite", "-k", "s", "--no-screenshots").returncode == 1
    assert twintrace(*RUN, "--no-screenshots").returncode == 1
    finding = next(twintrace.folder.glob("found/findings/*"))
    (twintrace.folder / "link").symlink_to(finding)
    before = {path: path.is_file() and path.read_bytes() for path in twintrace.folder.rglob("*")}
    for suite in ((), ("-k", "s")):
        for out in ("found", finding, "link", "found/findings/new", "suite/runs/s", "out/report"):
            result = twintrace(*RUN[:-1], out, *suite)
            assert (result.returncode, "choose another --out" in result.err) == (2, True), out
    assert {path: path.is_file() and path.read_bytes() for path in twintrace.folder.rglob("*")} == before
    for out in ("suite", "out", finding, "suite/runs/s"):
        assert "choose another --out" in twintrace("explore", "--candidate", "app", "--out", out).err
    check_out_folder(twintrace.folder / "found", "an exploration")
    check_out_folder(twintrace.folder / "found/mine", "a run")


def test_a_manifest_cannot_point_out_of_its_folder(twintrace):
    twintrace(*RUN)
    manifest = twintrace.read("out/manifest.json")
    shutil.copy(twintrace.folder / "out/report/index.html", twintrace.folder / "victim")
    twintrace.write("out/manifest.json", {**manifest, "files": {"../victim": manifest["files"]["report/index.html"]}})
    assert "leads out of the run folder" in twintrace(*RUN).err
    assert (twintrace.folder / "victim").exists()


def test_verify_names_what_differs_and_report_needs_no_browser(twintrace):
    twintrace(*RUN)
    report = twintrace.folder / "out/report/index.html"
    before = report.read_bytes()
    report.unlink()
    assert "missing: report/index.html" in twintrace("verify", "out").out
    assert twintrace("report", "out", TWINTRACE_CHROMIUM="/nowhere").returncode == 0
    assert report.read_bytes() == before
    twintrace.write("out/raw/original.candidate.json", "{}")
    result = twintrace("verify", "out")
    assert (result.returncode, result.out.splitlines()[0]) == (1, "changed: raw/original.candidate.json")


def test_serve_gives_its_folder_to_this_machine_and_nothing_more(twintrace):
    twintrace(*RUN)
    (twintrace.folder / "out/link").symlink_to("../s.json")
    (twintrace.folder / "out/raw/index.html").symlink_to("../../s.json")
    process = twintrace.start("serve", "out", "--port", 0)
    url = urlsplit(process.stdout.readline().split()[-1])

    def status(path, **headers):
        with closing(http.client.HTTPConnection(url.netloc)) as connection:
            connection.request("GET", path, headers=headers)
            return connection.getresponse().status

    assert [status(path) for path in (url.path, "/../s.json", "/%2e%2e/s.json", "/link", "/raw/")] == [200, *[404] * 4]
    assert status(url.path, Host="example.test") == 403
    process.send_signal(signal.SIGINT)
    assert twintrace.finish(process).returncode == 0


def test_validate(twintrace):
    result = twintrace("validate", "s.json", EXAMPLES / "timeline/fixture.json")
    assert result.out == "s: 1 action, 1 requirement\ntimeline: 9 builds\n"


def test_a_wheel_runs_the_demo_with_no_node_and_carries_its_notices(twintrace):
    folder = twintrace.folder
    # The wheel is built from a copy, because building one writes the bundle into its source tree.
    ignored = shutil.ignore_patterns(".*", "node_modules", "bundled", "real-bugs")
    shutil.copytree(EXAMPLES.parent, folder / "source", ignore=ignored)
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=folder / "source", check=True)
    with zipfile.ZipFile(next(folder.glob("source/dist/*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    notices = (folder / "site/twintrace/bundled/THIRD_PARTY_NOTICES.md").read_text()
    assert all(name in notices for name in ("## ivya", "## react-dom", "## scheduler", "Apache License"))

    (folder / "bin").mkdir()
    for program in ("env", "rm"):
        (folder / "bin" / program).symlink_to(shutil.which(program))
    (folder / "bin/chromium-headless-shell").write_text(f'#!/bin/sh\nPATH=/usr/bin:/bin exec "{find_chromium()}" "$@"')
    (folder / "bin/chromium-headless-shell").chmod(0o755)
    result = twintrace("demo", PYTHONPATH=str(folder / "site"), PATH=str(folder / "bin"), TWINTRACE_CHROMIUM="")
    assert result.returncode == 0
    assert "From 14 actions to 4" in result.out
    assert twintrace.read(".trace/demo/manifest.json")["candidate"]["ref"].startswith(str(folder / "site"))
