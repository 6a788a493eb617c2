"""`activity` and `runs`, beside real commands that run, end and are killed."""

import json
import os
import shlex
import signal
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing

import psutil
import pytest
from repository import Repository
from support import wait_for

from twintrace.activity.queries import list_activity
from twintrace.model.records import Context, Record, Reference
from twintrace.store import database
from twintrace.system.owners import owning
from twintrace.system.paths import data_folder

WAITING = "until [ -e go ]; do sleep 0.05; done"


def data(process):
    return json.loads(process.out)["data"]


def running():
    return wait_for(lambda: [item for item in list_activity().items if item.progress])[0]


def beside(twintrace, *arguments):
    """`twintrace(...)` would wait for the other processes of the test to end."""
    process = twintrace.start(*arguments)
    process.out, process.err = process.communicate(timeout=60)
    return process


def test_an_empty_store_is_read_without_being_made(twintrace):
    result = twintrace("activity")
    assert (data(result)["zero_executing_work"], data(result)["items"], list(data_folder().iterdir())) == (True, [], [])
    assert twintrace("activity", "--text").out.splitlines() == [
        "activity: total=0 executing=0 (running=0 queued=0) open_resources=0 failed=0 stale=0",
        "Nothing to show.",
    ]
    assert not data(twintrace("activity", HOMEBOY_ACTIVITY_FEDERATE_RUNNERS="Off"))["runner_federation"]["enabled"]


def test_watch_shows_progress_times_out_and_ends_with_the_run(twintrace):
    bench = twintrace.start("bench", WAITING, WAITING, "--runs", 1, "--max-seconds", 0, "--regression-threshold", 10**6)
    item = running()
    assert (item.kind, item.state, list_activity().zero_executing_work) == ("bench", "running", False)
    late = beside(twintrace, "activity", "watch", item.id, "--timeout", "100ms", "--interval", "1hour")
    assert (late.returncode, data(late)["timed_out"], data(late)["poll_count"]) == (124, True, 2)
    assert late.err.splitlines()[0].endswith(f"{item.id} running: warming up")
    watch = twintrace.start("activity", "watch", item.id, "--interval", "50ms", "--notify")
    watch.stderr.readline()
    twintrace.write("go", "")
    bench.wait()
    assert (twintrace.finish(watch).returncode, data(watch)["state"], "method" in data(watch)["notify"]) == (
        0,
        "succeeded",
        True,
    )


def test_a_killed_run_is_stale_once_all_that_it_started_has_gone(twintrace):
    # Without our environment, and in a session of its own, it escapes the guard.
    bench = twintrace.start("bench", f"env -i setsid sh -c 'echo $$ > pid; {WAITING}' & {WAITING}", "true")
    item = running()
    survivor = psutil.Process(
        int(wait_for(lambda: (twintrace.folder / "pid").exists() and (twintrace.folder / "pid").read_text()))
    )
    bench.kill()
    bench.wait()
    wait_for(
        lambda: (
            {process.pid for process in twintrace.processes()}
            <= {survivor.pid, *(each.pid for each in survivor.children())}
        )
    )
    assert (list_activity().items[0].state, list_activity().zero_executing_work) == ("running", False)
    assert data(beside(twintrace, "runs", "reconcile"))["count"] == 0

    os.killpg(survivor.pid, signal.SIGKILL)
    wait_for(lambda: not twintrace.processes())
    report, watched = data(twintrace("activity")), twintrace("activity", "watch", item.id)
    assert (report["items"][0]["state"], report["counts"]["stale"], report["zero_executing_work"]) == ("stale", 1, True)
    assert (watched.returncode, data(watched)["state"], data(watched)["poll_count"]) == (1, "stale", 1)
    assert database.latest("observation.sqlite", active=True)
    for command in report["next_actions"]:
        assert twintrace(*shlex.split(command)[1:]).returncode == 0, command
    assert not database.latest("observation.sqlite", active=True)
    assert (data(twintrace("runs", "list"))["runs"][0]["status"], list((data_folder() / "owners").iterdir())) == (
        "stale",
        [],
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ["show", "nobody"],
        ["watch", "nobody"],
        *(["watch", "x", "--timeout", text] for text in ("5", "0s", "1.5s", "1w")),
    ],
)
def test_bad_input(twintrace, arguments):
    result = twintrace("activity", *arguments)
    envelope = json.loads(result.out)
    assert (result.returncode, envelope["diagnostics"]["code"], "data" in envelope) == (
        2,
        "validation.invalid_argument",
        False,
    )
    assert arguments[-1] in envelope["summary"]


def test_the_limit_bounds_the_whole_response_and_text_cannot_steer_a_terminal(twintrace):
    with database.writing() as store:
        for number in range(300):
            name, when = f"run-{number:03}x", f"2020-01-01T00:00:00.{number:03}Z"
            fields = {"created_at": when, "finished_at": when, "run_id": name, "command": "x" * 9000}
            database.insert(
                store, Record(source="observation.sqlite", id=name, kind="a\x1b[2J\nb", state="failed", **fields)
            )
    result = twintrace("activity")
    assert len(result.out) < 32_000
    assert [number for number in range(300) if f"run-{number:03}x" in result.out] == list(range(280, 300))
    assert data(result)["truncation"] == {"items_omitted": 280, "stale_items_omitted": 0, "next_actions_omitted": 40}
    assert len(data(twintrace("activity", "list", "--limit", 0))["items"]) == 1
    lines = twintrace("activity", "list", "--limit", 1, "--text").out.splitlines()
    assert lines[1].startswith("truncated: 299 more")
    assert lines[3].split("  ")[:3] == ["run-299x", "failed", "a\\x1b[2J b"]


def test_the_default_output_is_small_even_when_each_item_is_a_detached_cook(twintrace):
    with owning() as owner, database.writing() as store:
        for number in range(30):
            name, job, now = f"cook-{number:012}-attempt-1-abcdef", str(uuid.uuid4()), database.timestamp()
            context = Context(repository="/home/someone/projects/shop", worktree=f"shop@twintrace/cook-{number:012}")
            fields = {
                "state": "running",
                "created_at": now,
                "updated_at": now,
                "run_id": name,
                "job_id": job,
                "owner": owner,
            }
            database.insert(
                store, Record(source="daemon.jobs-json", id=job, kind="agent-task", transport="daemon", **fields)
            )
            task = Record(
                source="agent-task.lifecycle", id=name, kind="agent-task", context=context, progress="x" * 100, **fields
            )
            database.insert(store, task)
        store.commit()
        result = twintrace("activity")
    assert [item["state"] for item in data(result)["items"]] == ["running"] * 20
    assert len(result.out) < 32_000


def test_prune_takes_old_runs_and_what_they_kept_but_no_run_folder(twintrace):
    twintrace.write("homeboy.json", {"id": "shop"})
    twintrace.write("traces/boot.trace.sh", 'echo app.ready >> "$TWINTRACE_EVENTS"')
    twintrace.write("s.json", {"actions": [{"at": 0, "type": "press", "key": "Tab"}]})
    assert twintrace("trace", ".", "boot").returncode == 0
    twintrace("run", "s.json", "--candidate", twintrace.page("app", ""), "--out", "out", "--no-screenshots")
    run, trace = (each["id"] for each in data(twintrace("runs", "list"))["runs"])
    kept = data(twintrace("runs", "artifacts", trace))["artifacts"][0]["files"]
    assert any(file.endswith("trace.json") for file in kept)
    assert data(twintrace("runs", "show", run))["run"]["metadata"]["verdict"] == "pass"
    assert data(twintrace("runs", "prune", "--apply"))["count"] == 0
    assert data(twintrace("runs", "prune", "--older-than", "1ms"))["ids"]
    assert all(map(os.path.exists, kept))
    assert data(twintrace("runs", "prune", "--older-than", "1ms", "--apply"))["count"] == 2
    assert (any(map(os.path.exists, kept)), list_activity().counts["total"]) == (False, 0)
    assert twintrace("verify", "out").returncode == 0


def test_prune_takes_a_jobs_folder_once_and_nothing_that_is_not_named_for_it(twintrace):
    files = [data_folder() / "jobs/j/out.log", data_folder() / "jobs/j/err.log", data_folder() / "jobs/other/out.log"]
    files.append(twintrace.folder / "j/mine.txt")
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    logs = [Reference(file.name, "log", file.as_uri()) for file in files]
    database.put(
        Record(source="daemon.jobs-json", id="j", kind="run", state="failed", created_at="2020", artifacts=logs)
    )
    assert data(twintrace("runs", "prune", "--apply"))["artifact_count"] == 1
    assert [file.exists() for file in files] == [False, False, True, True]


def test_prune_takes_a_task_once_its_worktree_is_closed(twintrace):
    (repository := Repository(twintrace.folder)).commit({"app.txt": "broken"})
    task = data(twintrace("agent-task", "run", "--", "touch", "new.txt"))["id"]
    assert data(twintrace("runs", "prune", "--older-than", "1ms", "--apply"))["count"] == 0
    assert twintrace("worktree", "close", task).returncode == 0
    assert data(twintrace("runs", "prune", "--apply"))["count"] == 0
    assert task in data(twintrace("runs", "prune", "--older-than", "1ms", "--apply"))["ids"]
    assert (list(data_folder().glob("tasks/*")), database.latest("worktree.provider")) == ([], [])
    assert "new.txt" in repository.git("ls-tree", f"twintrace/{task}")


def test_prune_takes_old_files_that_no_record_names(twintrace):
    names = [f"{folder}/{age}.json" for age in ("old", "new") for folder in ("work", "runners/lab/deliveries")]
    files = [data_folder() / name for name in names]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
        os.utime(file, (0, 0) if file.stem == "old" else None)
    assert data(twintrace("runs", "prune", "--older-than", "1ms", "--apply"))["artifact_count"] == 2
    assert [file.exists() for file in files] == [False, False, True, True]


WRITER = """
from twintrace.store.run_record import record_run
for _ in range(25):
    with record_run("write") as run:
        print("began", run.id, flush=True)
        run.conclude(0)
    print("ended", run.id, flush=True)
"""


def test_twenty_writers_of_which_some_are_killed_lose_nothing():
    writers = [subprocess.Popen([sys.executable, "-c", WRITER], stdout=subprocess.PIPE, text=True) for _ in range(20)]
    lines, totals = [], []
    for number, writer in enumerate(writers[::3]):
        lines += [writer.stdout.readline() for _ in range(1 + 3 * number)]
        writer.kill()
    while any(writer.poll() is None for writer in writers):
        report = list_activity()
        assert not report.partial
        totals.append(report.counts["total"])
    lines += [line for writer in writers for line in writer.stdout]
    assert [writer.returncode for number, writer in enumerate(writers) if number % 3] == [0] * 13
    report = list_activity(1000, everything=True)
    states = {item.id: item.state for item in report.items}
    for step, name in map(str.split, lines):
        assert states[name] in ("succeeded", "stale" if step == "began" else "")
    assert (totals, report.counts["total"], report.zero_executing_work) == (sorted(totals), len(states), True)
    assert report.counts["stale"] <= 7


def test_reading_neither_waits_for_a_writer_nor_changes_the_store(twintrace):
    database.put(
        Record(source="observation.sqlite", id="r", kind="run", state="running", created_at="2020", owner="gone")
    )
    before = database.store_path().read_bytes()
    with closing(sqlite3.connect(database.store_path(), isolation_level=None)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        writer.execute("DELETE FROM records")
        for arguments in (["list", "--all"], ["show", "r"]):
            assert data(twintrace("activity", *arguments))["items"][0]["state"] == "stale"
        writer.execute("ROLLBACK")
    twintrace("activity", "watch", "r")
    assert database.store_path().read_bytes() == before
