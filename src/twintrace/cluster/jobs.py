"""The durable job list: a record in the store for each job, and a folder for its output. None of it needs Dask."""

import os
import shlex
import socket
import time
import uuid
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, get_args

from msgspec.structs import replace

from twintrace.core.credentials import mask_argument, mask_urls
from twintrace.model.cluster import JobEntry
from twintrace.model.cluster_requests import CHUNK_BYTES, Follow, FollowReply, Stream, Submit
from twintrace.model.errors import InvalidError
from twintrace.model.records import ACTIVE, Record, Reference, Source, State
from twintrace.store import database
from twintrace.store.reasons import as_sentence, stated_reason
from twintrace.system.files import read_json, tail
from twintrace.system.owners import forget
from twintrace.system.paths import data_folder

SOURCE: Source = "daemon.jobs-json"
STREAMS: tuple[Stream, ...] = get_args(Stream)
GRACE_SECONDS = 10
"""For a command that is asked to end, to take its patches off and close its record."""
INTERRUPTED = "Interrupted: the daemon ended before the job did."
_LAST_BYTES = 4096


def folder_of(identifier: str) -> Path:
    try:
        return data_folder() / "jobs" / str(uuid.UUID(identifier))
    except ValueError:
        raise InvalidError(f"`{identifier}` is not the id of a job, which is a UUID") from None


def cancel_mark(identifier: str) -> Path:
    return folder_of(identifier) / "cancel"


def open_folder() -> str:
    identifier = str(uuid.uuid4())
    folder_of(identifier).mkdir(parents=True, mode=0o700)
    return identifier


def add(job: Submit, owner: str) -> None:
    now, folder = database.timestamp(), folder_of(job.id)
    shown = shlex.join(map(mask_argument, shlex.split(job.shown)))
    for stream in STREAMS:
        (folder / stream).touch()
    database.put(
        Record(
            source=SOURCE,
            id=job.id,
            kind=job.kind,
            state="queued",
            created_at=now,
            updated_at=now,
            job_id=job.id,
            transport="daemon",
            owner=owner,
            command=shown.encode(errors="replace").decode(),
            cwd=job.cwd and job.cwd.encode(errors="replace").decode(),
            artifacts=[Reference(f"{job.id}:{stream}", "log", (folder / stream).as_uri()) for stream in STREAMS],
            details={"schema": "twintrace.job/1", "attempt": 0},
        )
    )


def get(identifier: str) -> Record:
    if job := database.get(SOURCE, folder_of(identifier).name):
        return job
    raise InvalidError(f"there is no job {identifier}; `twintrace daemon status` on its machine lists them")


def advance(identifier: str, state: State, note: str | None = None, /, **details: Any) -> Record | None:
    """A job that has ended stays as it ended."""

    def edit(job: Record) -> Record | None:
        if job.state not in ACTIVE:
            return None
        now = database.timestamp()
        job = replace(job, state=state, updated_at=now, progress=note, details=job.details | details)
        # An attempt that starts anew keeps a run of its own.
        return replace(job, run_id=None) if state in ACTIVE else replace(job, finished_at=now)

    return database.change(SOURCE, identifier, edit)


def note_results(identifier: str) -> None:
    database.change(SOURCE, identifier, lambda job: replace(job, details=job.details | {"has_results": True}))


def active() -> list[Record]:
    return [job for job in database.latest(SOURCE, active=True) if job.state in ACTIVE]


def close_interrupted() -> None:
    """For a daemon that starts or ends, when nothing can be running. They are not run again unasked."""
    for job in database.latest(SOURCE, active=True):
        advance(job.id, "failed", INTERRUPTED, interrupted=True)
        if job.state == "stale":
            forget(job.owner)


def cancel(identifier: str) -> Record:
    """Waits until the command has ended. A job that had ended by itself is left as it is."""
    if (job := get(identifier)).state not in (*ACTIVE, "stale"):
        return job
    cancel_mark(job.id).touch()
    # Whoever starts a job looks for the mark afterwards, so one that is still queued now will never run.
    if get(job.id).state != "running":
        advance(job.id, "cancelled")
    deadline = time.monotonic() + 2 * GRACE_SECONDS
    while (job := get(identifier)).state in ACTIVE and time.monotonic() < deadline:
        time.sleep(0.05)
    return job


def _run_of(job: Record) -> Record | None:
    return database.get("observation.sqlite", job.run_id) if job.run_id else None


def failure_reason(identifier: str) -> str | None:
    """Why a job's command failed: what its run says, or else its envelope, or else its last complaint."""
    run = _run_of(get(identifier))
    reason = run and stated_reason(run)
    if not reason:
        with suppress(InvalidError):
            reason = str(read_json(folder_of(identifier) / "stdout", dict).get("summary") or "")
    if not reason:
        reason = tail(folder_of(identifier) / "stderr", _LAST_BYTES).strip().rpartition("\n")[2]
    return as_sentence(mask_urls(reason)) if reason.strip() else None


def follow(request: Follow) -> FollowReply:
    """The record is read first, so a job that has ended and gives no more output has given all of it."""
    job = get(request.id)
    followed = FollowReply(job, _run_of(job), job.details.get("attempt", 0), {}, {})
    for stream, offset in request.offsets.items():
        # Each attempt begins its result anew, and adds to the errors.
        offset = 0 if stream == "stdout" and followed.attempt != request.attempt else offset
        try:
            with (folder_of(job.id) / stream).open("rb") as file:
                followed.output[stream] = os.pread(file.fileno(), CHUNK_BYTES, offset)
        except FileNotFoundError:
            raise InvalidError(f"the log of the job {job.id} has been removed") from None
        followed.offsets[stream] = offset + len(followed.output[stream])
    return followed


def _milliseconds(timestamp: str) -> int:
    return round(datetime.fromisoformat(timestamp).timestamp() * 1000)


def entry(job: Record) -> JobEntry:
    run = _run_of(job) if job.state == "running" else None
    return JobEntry(
        job_id=job.id,
        runner_id=socket.gethostname(),
        kind=job.kind,
        status=job.state,
        command=job.command or "",
        cwd=job.cwd,
        source="daemon",
        durable_run_id=job.run_id,
        started_at_ms=_milliseconds(job.created_at),
        updated_at_ms=_milliseconds((run or job).updated_at or job.created_at),
        finished_at_ms=_milliseconds(job.finished_at) if job.finished_at else None,
        stale_reason=INTERRUPTED if job.state == "stale" else None,
        progress=(run or job).progress,
        exit_code=job.details.get("exit_code"),
    )


def entries(limit: int = 100) -> list[JobEntry]:
    """Every active job, and then the latest."""
    found = [*database.latest(SOURCE, active=True), *database.latest(SOURCE, limit)]
    return [entry(job) for job in {job.id: job for job in found}.values()]
