"""The commands that read the store, when it is full."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from random import Random
from unittest.mock import patch

from floors import beside_starting, compared, ours, python
from measure import Row, twintrace
from tracing import component
from workloads import EMIT, PASSED

from twintrace.model.records import TASK_SCHEMA, Record
from twintrace.store import database
from twintrace.system.owners import owning

RECORDS = 100_000
GIVEN = f"{RECORDS:,} records"
DELETE = """import sqlite3, sys
with sqlite3.connect(sys.argv[1]) as store:
    store.execute("DELETE FROM records WHERE source != 'agent-task.lifecycle'")"""


def fill(alive: str) -> None:
    """Mostly runs, with jobs and tasks. One in a thousand was killed, and a few are running."""
    random = Random(1)
    with database.writing() as store:
        for number in range(RECORDS):
            source = random.choices(["observation.sqlite", "daemon.jobs-json", "agent-task.lifecycle"], [8, 1, 1])[0]
            when, name = f"2026-01-01T00:00:00.{number:06}Z", f"run-{number:012}"
            state = "running" if number % 1000 == 0 else random.choice(["succeeded", "succeeded", "failed"])
            fields = {"created_at": when, "updated_at": when, "finished_at": None if state == "running" else when}
            fields |= {"owner": alive if number % 20_000 == 0 else f"gone{number}", "details": {"schema": TASK_SCHEMA}}
            command = f"twintrace run scenarios/{number}.json --baseline git:main --candidate git:."
            database.insert(
                store, Record(source=source, id=name, run_id=name, kind="run", state=state, command=command, **fields)
            )


def full_store(work: Path) -> Iterator[Row]:
    with patch.dict(os.environ, TWINTRACE_DATA_DIR=str(work / "full")), owning() as alive:
        fill(alive)
        run = next(each.id for each in database.latest("observation.sqlite", 100) if each.state == "succeeded")
        yield beside_starting("`activity`", GIVEN, ours("activity", says=f'"total":{RECORDS}'))
        sizes = [len(twintrace("activity", *more).encode()) / 1000 for more in ((), ("--all",))]
        yield Row("The output of `activity`", GIVEN, sizes[0], "The same items in full", sizes[1], "kB")
        looking = (ours("activity", word, run, says=run) for word in ("show", "watch"))
        yield beside_starting("`activity show`, `watch`", GIVEN, *looking)
        looking = (ours("runs", *words, says=run) for words in (["list"], ["show", run], ["artifacts", run]))
        yield beside_starting("`runs list`, `show`, `artifacts`", GIVEN, *looking)
        yield beside_starting(
            "`runs list --kind`, of which there is none",
            GIVEN,
            ours("runs", "list", "--kind", "perf", says='"count": 0'),
        )
        yield beside_starting("`trace`", GIVEN, ours("trace", component(work, "stored", EMIT), "it", says=PASSED))
        reconciling = (ours(group, "reconcile", says='"success": true') for group in ("runs", "agent-task"))
        yield beside_starting("`runs reconcile`, `agent-task reconcile`", GIVEN, *reconciling)
        deleting = python(DELETE, shutil.copy(database.store_path(), work / "copy.sqlite"))
        pruning = ours("runs", "prune", "--older-than", "1s", "--apply", says='"applied": true')
        yield compared("`runs prune --apply`", GIVEN, pruning, "One `DELETE` in SQLite", deleting, 1)
        if database.get("observation.sqlite", run):
            raise SystemExit(f"{run} was not pruned")


SECTIONS = {"store": full_store}
