"""What a release saved still opens. Each folder here was written by the release of its name, in `/srv`.

`runs.sql` is a dump of its store. The reports' pages are left out, since they hold the built viewer.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support import Command

RELEASES = sorted(each.parent for each in Path(__file__).parent.glob("*/runs.sql"))
SENTENCE = 'At 0 ms, after action 1 (activate button "Buy"), the page threw: ReferenceError: missing is not defined.'
SPAN = ("--span", "boot:boot.start:boot.end")


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def twintrace(request, tmp_path, monkeypatch):
    """Runs in a copy of the project, with a copy of the data folder."""
    home = tmp_path / "srv"
    shutil.copytree(request.param, home)
    for file in home.rglob("*"):
        if file.is_file():
            file.write_bytes(file.read_bytes().replace(b"/srv/", f"{home}/".encode()))
    with closing(sqlite3.connect(home / "data/runs.sqlite")) as store:
        store.executescript((home / "runs.sql").read_text())
    monkeypatch.setenv("TWINTRACE_DATA_DIR", str(home / "data"))
    return Command(home / "shop")


def data_of(result):
    assert result.returncode == 0, result.out + result.err
    return json.loads(result.out)["data"]


def test_the_store(twintrace):
    before = data_of(twintrace("activity", "--limit", 50))["items"]
    assert sorted((item["kind"], item["state"]) for item in before) == [
        ("agent-task", "succeeded"),
        ("explore", "failed"),
        ("reduce", "succeeded"),
        ("run", "failed"),
        ("suite", "failed"),
        ("trace", "succeeded"),
        ("trace", "succeeded"),
        ("worktree", "stale"),
    ]
    data_of(twintrace("trace", ".", "boot", "--ignore-baseline"))
    after = data_of(twintrace("activity", "--limit", 50))["items"]
    assert ({item["id"] for item in before} < {item["id"] for item in after}, len(after)) == (True, 9)


def test_a_task(twintrace):
    (folder,) = (twintrace.folder.parent / "data/tasks").iterdir()
    task = data_of(twintrace("agent-task", "status", folder.name))
    assert (task["state"], task["changed_files"]) == ("succeeded", 1)


@pytest.mark.parametrize("folder", ["saved/run", "saved/suite", "saved/found"])
def test_a_report_is_made_again(twintrace, folder):
    assert twintrace("report", folder).returncode == 0
    (page,) = (twintrace.folder / folder).glob("**/report/index.html")
    assert "missing is not defined" in page.read_text()
    assert twintrace("verify", page.parents[1]).returncode == 0


@pytest.mark.parametrize("folder", ["saved/run", "saved/suite/runs/buy", "saved/found/findings/1-no-errors"])
def test_a_failure_is_reduced_and_replayed(twintrace, folder):
    assert SENTENCE in twintrace("reduce", folder, "--reproduction-runs", 1).out
    shutil.copy(twintrace.folder / "old/index.html", twintrace.folder / "new")
    assert twintrace("replay", folder).returncode == 0


def test_an_accepted_finding_still_matches(twintrace):
    run = ("run", "scenarios/buy.json", "--candidate", "new", "--no-screenshots")
    assert [twintrace(*run, *more).returncode for more in ((), ("--accepted", "saved/accepted.json"))] == [1, 0]


def test_a_baseline_and_a_series_are_compared_with(twintrace):
    slower = twintrace("trace", ".", "boot", *SPAN, "--repeat", 5, "--output", "slower.json", DELAY="0.3")
    assert (slower.returncode, json.loads(slower.out)["data"]["baseline_comparison"]["regression"]) == (1, True)
    compared = [
        twintrace("trace", "compare", "saved/series.json", after).returncode
        for after in ("saved/series.json", "slower.json")
    ]
    assert compared == [0, 1]
