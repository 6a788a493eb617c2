"""A run folder from a stranger runs no command, and leads to nothing outside itself."""

import hashlib
import json
import os
import shutil

import pytest
from click.testing import CliRunner
from repository import Repository
from support import Command, act

from twintrace.cli import twintrace as command_line

EPS = b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n%%EndComments\nshowpage\n%%EOF\n"
READERS = [
    *("reduce", "replay", "report", "report --single-file page.html", "verify", "accept"),
    *(f"export --to {form}" for form in ("perfetto", "playwright", "gif")),
]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    twintrace = Command(tmp_path_factory.mktemp("made"))
    twintrace.page("app", "<button onclick='missing()'>Go</button>")
    twintrace.write("scenarios/s.json", {"actions": [act(0, "activate", "button")]})
    store = {"TWINTRACE_DATA_DIR": str(tmp_path_factory.mktemp("store"))}
    assert twintrace("run", "scenarios", "--candidate", "app", "--out", "suite", **store).returncode == 1
    assert twintrace("reduce", "suite/runs/s", **store).returncode == 0
    return twintrace.folder


@pytest.fixture(autouse=True)
def here(made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Repository(tmp_path).commit({"twintrace.json": json.dumps({"schema": "twintrace.project/1", "dir": "."})})
    shutil.copytree(made / "suite", "suite")
    for name in ("run", "mine"):
        shutil.copytree(made / "suite/runs/s", name)
    before = state(tmp_path / "mine")
    yield tmp_path
    assert state(tmp_path / "mine") == before
    assert not list(tmp_path.rglob("ran*"))


def state(folder):
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.rglob("*")}


def edit(path, change):
    path.write_text(json.dumps(change(json.loads(path.read_text()))))


def invoke(*words):
    result = CliRunner().invoke(command_line, words, catch_exceptions=False)
    return result.exit_code, result.output


def refusals(folder, commands):
    results = {command: invoke(*command.split(), folder) for command in commands}
    assert {command: code for command, (code, _) in results.items()} == dict.fromkeys(commands, 2)
    return [output for _, output in results.values()]


@pytest.mark.parametrize(
    "name", ["manifest.json", "raw", "raw/original.comparison.json", "reduced.scenario.json", "report"]
)
@pytest.mark.parametrize("kind", ["link", "pipe"])
def test_a_link_or_a_pipe_in_it_is_refused(here, name, kind):
    path = here / "run" / name
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    path.symlink_to(here / "mine" / name) if kind == "link" else os.mkfifo(path)
    outputs = [*refusals("run", READERS), invoke("agent-task", "cook", "--gate", "run", "--", "touch", "ran")[1]]
    assert [output for output in outputs if "is a link or a special file" not in output] == []


def test_a_half_made_change_cannot_be_a_way_out(here):
    (here / "run/.twintrace-pending").symlink_to("hiding")
    (here / "run/hiding").mkdir()
    (here / "run/hiding" / hashlib.sha256(b"report/index.html").hexdigest()).symlink_to(here / "mine/manifest.json")
    refusals("run", ["report"])


@pytest.mark.parametrize("name", ["../mine/reduction.json", "HERE/mine/reduction.json", "link/reduction.json", "a\0b"])
def test_its_manifest_cannot_name_a_file_outside(here, made, name):
    (here / "run/link").symlink_to("../mine")
    name = name.replace("HERE", str(here))
    edit(here / "run/manifest.json", lambda old: old | {"files": old["files"] | {name: old["files"]["reduction.json"]}})
    refusals("run", ["verify"])
    assert invoke("run", str(made / "scenarios/s.json"), "--candidate", str(made / "app"), "--out", "run")[0] == 2


@pytest.mark.parametrize("link", ["runs", "runs/s"])
def test_a_suite_cannot_link_to_a_run_outside(here, made, link):
    (here / "theirs").mkdir()
    (here / "theirs/s").symlink_to(here / "mine")
    shutil.rmtree(here / "suite" / link)
    (here / "suite" / link).symlink_to(here / link.replace("runs", "theirs"))
    refusals("suite", ["report", "verify", "accept"])
    assert invoke("run", str(made / "scenarios"), "--candidate", str(made / "app"), "--out", "suite")[0] == 2


@pytest.mark.parametrize(
    "ref",
    ["git:--output=ran", "git:$(touch ran)", "git:HEAD; touch ran", "git:a\0b", "sh@-c", "file:///", "$(touch ran)"],
)
def test_no_build_that_it_names_is_a_command(here, ref):
    build = {"ref": ref, "called": ref, "url": "", "sha256": None, "command": ["touch", "ran"], "build": "touch ran"}
    edit(here / "run/manifest.json", lambda old: old | {"candidate": build, "reproduce": "touch ran"})
    (here / "run/twintrace.json").write_text(json.dumps({"schema": "twintrace.project/1", "serve": "touch ran"}))
    refusals("run", ["reduce", "replay"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"seq": ', '"seq": 999'),
        ('"actionsDone": ', '"actionsDone": 9'),
        ('"index": -1', '"index": 7'),
        ('"candidate": {', '"baseline": {'),
    ],
)
def test_a_verdict_that_points_at_nothing_is_refused(here, old, new):
    for path in here.glob("run/raw/*.comparison.json"):
        path.write_text(path.read_text().replace(old, new))
    refusals("run", [command for command in READERS if command.startswith(("report", "export"))])


def test_a_picture_is_only_ever_one_of_its_own(here):
    def elsewhere(film):
        film["tracks"]["candidate"][0]["path"] = "../../mine/manifest.json"
        return film

    edit(here / "run/raw/reduced.film.json", elsewhere)
    refusals("run", ["report", "report --single-file page.html", "export --to gif"])


def test_no_picture_is_handed_to_another_program(here, monkeypatch):
    (here / "gs").write_text(f"#!/bin/sh\n: > {here}/ran\n")
    (here / "gs").chmod(0o755)
    monkeypatch.setenv("PATH", f"{here}:{os.environ['PATH']}")
    pictures = {f"report/pictures/{path.name}": path for path in (here / "run/report/pictures").iterdir()}
    for path in pictures.values():
        path.write_bytes(EPS)
    hashes = dict.fromkeys(pictures, hashlib.sha256(EPS).hexdigest())
    edit(here / "run/manifest.json", lambda old: old | {"files": old["files"] | hashes})
    assert "is not a PNG" in refusals("run", ["export --to gif"])[0]
