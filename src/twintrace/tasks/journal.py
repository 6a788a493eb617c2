"""The records of agent tasks: finding them, and keeping them true."""

import os
import shlex
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from twintrace.model.errors import InvalidError
from twintrace.model.records import ACTIVE, TASK_SCHEMA, Record, Reference, Source, State
from twintrace.model.tasks import Details
from twintrace.store import database
from twintrace.store.run_folder import REPORT
from twintrace.store.run_record import JOB_VARIABLE
from twintrace.system.locks import lock
from twintrace.tasks import paths
from twintrace.tasks.worktrees import Worktree

SOURCE: Source = "agent-task.lifecycle"
_EVIDENCE = {
    "agent-log": paths.AGENT_LOG,
    "gate-log": paths.GATE_LOG,
    "prompt": paths.PROMPT,
    "scenario": paths.SCENARIO,
    "report": f"{paths.REPLAY}/{REPORT}",
}


def details_of(record: Record) -> Details | None:
    """Nothing, if the record is damaged or from another version."""
    try:
        return msgspec.convert(record.details, Details) if record.details.get("schema") == TASK_SCHEMA else None
    except msgspec.ValidationError:
        return None


def series_records(series: str) -> list[Record]:
    """As they are, the first attempt first."""
    query = f"SELECT {database.COLUMNS} FROM records WHERE source = ? AND id BETWEEN ? AND ?"
    with database.reading() as store:
        rows = store.execute(query, (SOURCE, series, f"{series}.")).fetchall()
        found = [database.as_it_is(store, database.record_from(*row)) for row in rows]
    members = [record for record in found if paths.place_in_series(record.id)[0] == series]
    return sorted(members, key=lambda record: paths.place_in_series(record.id))


def find(identifier: str) -> Record:
    """A cook's id stands for its latest attempt."""
    identifier = as_text(identifier)
    if record := database.get(SOURCE, identifier) or next(reversed(series_records(identifier)), None):
        return record
    recent = ", ".join(record.id for record in database.latest(SOURCE, 5)) or "none"
    raise InvalidError(f'there is no agent task "{identifier}" (the latest: {recent})')


def as_text(text: str) -> str:
    """Names of files may be any bytes."""
    return text.encode(errors="replace").decode()


@contextmanager
def holding(series: str) -> Iterator[None]:
    """One command at a time works on a series and its worktree."""
    with lock(paths.lock_path(series)) as had:
        # After a kill, the lock is free a moment before the agent has ended.
        if not had or any(record.state in ACTIVE for record in series_records(series)):
            raise InvalidError(f"{series} is still at work; wait for it, or use `twintrace agent-task cancel`")
        yield


def artifacts_of(identifier: str, details: Details | None) -> list[Reference]:
    found = _files(identifier, {"patch": paths.PATCH})
    if details and details.changed_files:
        branch = paths.branch_of(details.plan.series)
        found.append(
            Reference(f"{identifier}:branch", "branch", f"git+{Path(details.plan.repository).as_uri()}@{branch}")
        )
    return found


def evidence_of(identifier: str) -> list[Reference]:
    return _files(identifier, _EVIDENCE)


def _files(identifier: str, names: dict[str, str]) -> list[Reference]:
    files = {kind: paths.task_path(identifier) / name for kind, name in names.items()}
    return [Reference(f"{identifier}:{kind}", kind, path.as_uri()) for kind, path in files.items() if path.is_file()]


@dataclass
class Task:
    """A record in the hands of the one command that may write it."""

    record: Record
    details: Details

    @classmethod
    def queue(cls, details: Details, owner: str, after: "Task | None" = None) -> "Task":
        """`after` has ended, and is stored in the same step, so that a cook never looks finished between attempts."""
        plan = details.plan
        identifier, worktree = paths.task_id(plan, details.attempt), Worktree.planned(plan)
        record = Record(
            source=SOURCE,
            id=identifier,
            kind="agent-task",
            state="queued",
            created_at=database.timestamp(),
            run_id=identifier,
            owner=owner,
            command=shlex.join(plan.command),
            cwd=str(worktree.path),
            context=worktree.context,
        )
        task = cls(record, details)
        task.folder.mkdir(parents=True, exist_ok=True)
        with database.writing() as store:
            if after:
                database.insert(store, after.stamped())
                # The cook's id goes to the record with the latest time, which is kept in milliseconds.
                time.sleep(0.002)
            task._join_job(store, after)
            database.insert(store, task.stamped())
        return task

    def _join_job(self, store: sqlite3.Connection, after: "Task | None") -> None:
        job = database.select(store, "daemon.jobs-json", os.environ.get(JOB_VARIABLE, ""))
        if job and job.run_id in (None, after and after.record.id):
            self.record.job_id = job.id
            database.insert(store, replace(job, run_id=self.record.id))

    @property
    def folder(self) -> Path:
        return paths.task_path(self.record.id)

    def stamped(self) -> Record:
        record = self.record
        record.updated_at = database.timestamp()
        record.finished_at = None if record.state in ACTIVE else record.updated_at
        record.artifacts, record.evidence = artifacts_of(record.id, self.details), evidence_of(record.id)
        record.details = msgspec.to_builtins(self.details)
        return record

    def note(self, progress: str) -> None:
        self.record.progress = as_text(progress)[:200]
        database.put(self.stamped())

    def end(self, state: State, sentence: str) -> None:
        """It is not stored yet."""
        self.record.state, self.record.progress, self.details.sentence = state, None, as_text(sentence)
