"""`activity` on a full store."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from random import Random
from unittest.mock import patch

from measure import Row, seconds, twintrace

from twintrace.host import records
from twintrace.host.owners import owning
from twintrace.model.records import TASK_SCHEMA, Record

RECORDS = 100_000
IMPORTS = "import click, msgspec, sqlite3"


def fill(alive: str) -> None:
    """Mostly runs, with jobs and tasks. One in a thousand was killed, and a few are running."""
    random = Random(1)
    with records.writing() as store:
        for number in range(RECORDS):
            source = random.choices(["observation.sqlite", "daemon.jobs-json", "agent-task.lifecycle"], [8, 1, 1])[0]
            when, name = f"2026-01-01T00:00:00.{number:06}Z", f"run-{number:012}"
            state = "running" if number % 1000 == 0 else random.choice(["succeeded", "succeeded", "failed"])
            fields = {"created_at": when, "updated_at": when, "finished_at": None if state == "running" else when}
            fields |= {"owner": alive if number % 20_000 == 0 else f"gone{number}", "details": {"schema": TASK_SCHEMA}}
            command = f"twintrace run scenarios/{number}.json --baseline git:main --candidate git:."
            records.insert(
                store, Record(source=source, id=name, run_id=name, kind="run", state=state, command=command, **fields)
            )


def activity(work: Path) -> Iterator[Row]:
    with patch.dict(os.environ, TWINTRACE_DATA_DIR=str(work / "full")), owning() as alive:
        fill(alive)
        floor = partial(subprocess.run, [sys.executable, "-c", IMPORTS], check=True)
        for words, says in (
            (["activity"], f'"total":{RECORDS}'),
            (["activity", "show", "run-000000054321"], "run-000000054321"),
        ):
            ours = seconds(partial(twintrace, *words, says=says), 40)
            yield Row(
                f"`{' '.join(words[:2])}`, {RECORDS:,} records", ours, f'`python -c "{IMPORTS}"`', seconds(floor, 40)
            )
        yield Row("The default output of `activity`", len(twintrace("activity").encode()) / 1000, "the limit", 32, "kB")
