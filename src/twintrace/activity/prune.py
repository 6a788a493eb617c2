"""Forgetting old work, with the files that were kept for it."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from twintrace.activity.runs import MAX_LISTED, RUNS, Json, path_of
from twintrace.model.records import ACTIVE, Record
from twintrace.store import database
from twintrace.system import owners
from twintrace.system.paths import data_folder
from twintrace.tasks import journal, worktrees
from twintrace.tasks.paths import files_of_series, place_in_series, task_path

_DAY = 86400


def prune_runs(older_than_seconds: float = 30 * _DAY, *, apply: bool = False) -> Json:
    """Forgets the runs, jobs and tasks that ended that long ago, with what they kept. Without `apply`, only says so."""
    before = time.time() - min(older_than_seconds, 10**9)
    limit = database.timestamp(int(before * 1000))
    query = f"SELECT {database.COLUMNS} FROM records WHERE source IN (?, 'daemon.jobs-json') AND sort_at < ?"
    with database.reading() as store:
        rows = store.execute(query, (RUNS, limit)).fetchall()
        old = [
            each for row in rows if (each := database.as_it_is(store, database.record_from(*row))).state not in ACTIVE
        ]
    found = [path for record in old for path in _kept_by(record)]
    for series, members in _finished_series(limit).items():
        old += members
        found += [*files_of_series(series), *(task_path(each.id) for each in members if each.source == journal.SOURCE)]
    kept = {path for path in (*found, *_unrecorded(before)) if os.path.lexists(path)}
    if apply:
        # Files first: a record without them says so, but files without a record could never be pruned.
        for path in kept:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
        with database.writing() as store:
            store.executemany(
                "DELETE FROM records WHERE source = ? AND id = ?", [(each.source, each.id) for each in old]
            )
        for record in old:
            if record.state == "stale" and not owners.is_alive(record.owner):
                owners.forget(record.owner)
    return {
        "command": "runs.prune",
        "applied": apply,
        "count": len(old),
        "artifact_count": len(kept),
        "ids": [each.id for each in old[:MAX_LISTED]],
    }


def _kept_by(record: Record) -> Iterator[Path]:
    """What twintrace made for this record alone. A run folder is the user's, and so is anything not named for it."""
    for reference in record.artifacts:
        path = path_of(reference)
        if path and reference.kind == "artifacts" and path.name == record.id:
            yield path
        elif path and record.source != RUNS and path.is_relative_to(data_folder()):
            yield from islice((each for each in (*reversed(path.parents), path) if each.stem == record.id), 1)


def _finished_series(limit: str) -> dict[str, list[Record]]:
    """A task's attempts go together, and only once its worktree is closed: until then it may be taken up again."""
    every: dict[str, list[Record]] = {}
    for task in database.latest(journal.SOURCE):
        every.setdefault(place_in_series(task.id)[0], []).append(task)
    for record in database.latest(worktrees.SOURCE):
        if worktree := worktrees.Worktree.recorded(record):
            every.setdefault(worktree.series, []).append(record)
    return {
        series: members
        for series, members in every.items()
        if all(each.state not in ACTIVE and (each.updated_at or each.created_at) < limit for each in members)
    }


def _unrecorded(before: float) -> Iterator[Path]:
    """The folders of failed runs, and the notes that say where a runner's results belong.

    Nothing says whether one is in use, so none goes on the day that it was made.
    """
    for pattern in ("work/*", "runners/*/deliveries/*.json"):
        for path in data_folder().glob(pattern):
            with suppress(FileNotFoundError):
                is_in_use = path.is_dir() and (path / "events").is_fifo()
                if path.lstat().st_mtime < min(before, time.time() - _DAY) and not is_in_use:
                    yield path
