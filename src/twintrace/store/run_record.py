"""The record that every command that does work keeps of itself."""

import os
import shlex
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from twintrace.core.credentials import mask_argument, mask_urls
from twintrace.model.errors import InvalidError
from twintrace.model.records import Record, Reference
from twintrace.store import database
from twintrace.store.database import timestamp as timestamp
from twintrace.store.reasons import workload_reason
from twintrace.system.owners import owning
from twintrace.system.paths import data_folder as data_folder
from twintrace.system.signals import uninterrupted

JOB_VARIABLE = "TWINTRACE_JOB_ID"
"""Names the daemon job that this process carries out."""
_PROGRESS_SECONDS = 0.5


class RunRecord(msgspec.Struct):
    """What the command fills in as it goes. It stays an `error` unless the command says otherwise."""

    id: str
    status: Literal["pass", "fail", "error"] = "error"
    git_sha: str | None = None
    metadata: dict[str, object] = {}
    progress: str | Callable[[], str] = ""
    """It is saved from time to time, so setting it costs nothing."""

    def conclude(self, exit_code: int, **metadata: object) -> None:
        self.status = "pass" if exit_code == 0 else "fail" if exit_code == 1 else "error"
        self.metadata |= metadata


_open_runs: list[RunRecord] = []


def note_progress(progress: str | Callable[[], str]) -> None:
    """For the run in hand, if there is one."""
    for run in _open_runs[-1:]:
        run.progress = progress


def note_refs(refs: Sequence[str]) -> None:
    """Remembers the git refs that the run in hand builds, for `was_built_for`."""
    if refs and _open_runs:
        _open_runs[-1].metadata["refs"] = [_as_text(ref) for ref in refs]


def was_built_for(folder: Path, ref: str) -> bool:
    """Whether one of this user's own commands has built the ref for this run folder, or for a suite that holds it."""
    query = f"SELECT {database.COLUMNS} FROM records WHERE source = 'observation.sqlite' AND instr(body, ?)"
    with database.reading() as store:
        rows = store.execute(query, (msgspec.json.encode(_as_text(ref)).decode(),)).fetchall()
    for row in rows:
        details = database.record_from(*row).details
        out = details.get("out")
        if out and ref in details.get("refs", ()) and folder.resolve().is_relative_to(Path(out).resolve()):
            return True
    return False


def command_line() -> str:
    return _as_text(shlex.join(["twintrace", *map(mask_argument, sys.argv[1:])]))


def _as_text(name: object) -> str:
    """A path or an argument may be any bytes."""
    return str(name).encode(errors="replace").decode()


def _artifacts(run: RunRecord) -> list[Reference]:
    places = {"out": "run-folder", "artifacts": "artifacts"}
    return [
        Reference(f"{run.id}:{kind}", kind, Path(str(run.metadata[name])).absolute().as_uri())
        for name, kind in places.items()
        if run.metadata.get(name)
    ]


def _saving(record: Record, run: RunRecord) -> Record:
    details = {name: _as_text(value) if isinstance(value, str) else value for name, value in run.metadata.items()}
    return replace(record, artifacts=_artifacts(run), details=details | {"git_sha": run.git_sha})


def _explain(run: RunRecord) -> None:
    """A command that ran workloads may have concluded with an exit code alone."""
    artifacts = run.metadata.get("artifacts")
    if artifacts and not run.metadata.get("sentence") and not run.metadata.get("error"):
        run.metadata["sentence"] = workload_reason(Path(str(artifacts)))


def _begin(record: Record) -> None:
    with database.writing() as store:
        job = record.job_id and database.select(store, "daemon.jobs-json", record.job_id)
        # A job is the same work as its first run. A program that it runs may keep runs of its own.
        if job and not job.run_id:
            database.insert(store, replace(job, run_id=record.id))
        else:
            record.job_id = None
        database.insert(store, record)


@contextmanager
def _saving_progress(record: Record, run: RunRecord, mask: Callable[[str], str]) -> Iterator[None]:
    ended = threading.Event()

    def save() -> None:
        saved = ""
        while not ended.wait(_PROGRESS_SECONDS):
            if (progress := run.progress if isinstance(run.progress, str) else run.progress()) != saved:
                saved, words = progress, _as_text(mask(progress))[:100]
                with suppress(InvalidError):
                    database.put(replace(_saving(record, run), progress=words, updated_at=timestamp()))

    saver = threading.Thread(target=save, daemon=True)
    saver.start()
    _open_runs.append(run)
    try:
        yield
    finally:
        _open_runs.remove(run)
        ended.set()
        saver.join()


@contextmanager
def record_run(kind: str, mask: Callable[[str], str] = str, **metadata: object) -> Iterator[RunRecord]:
    run, began = RunRecord(f"{kind}-{os.urandom(6).hex()}", metadata=metadata), timestamp()
    record = Record(
        source="observation.sqlite",
        id=run.id,
        kind=kind,
        state="running",
        created_at=began,
        updated_at=began,
        run_id=run.id,
        job_id=os.environ.get(JOB_VARIABLE),
        command=mask(command_line()),
        cwd=_as_text(Path.cwd()),
    )

    def close() -> None:
        run.metadata["status"], ended = run.status, timestamp()
        if run.status != "pass":
            _explain(run)
        record.state = "succeeded" if run.status == "pass" else "failed"
        with uninterrupted():
            database.put(replace(_saving(record, run), updated_at=ended, finished_at=ended))

    with owning() as record.owner, ExitStack() as stack:
        record = _saving(record, run)
        with uninterrupted():
            _begin(record)
            stack.callback(close)
        try:
            with _saving_progress(record, run, mask):
                yield run
        except (KeyboardInterrupt, SystemExit):
            run.metadata["error"] = "It was interrupted."
            raise
        except BaseException as error:
            run.metadata["error"] = mask_urls(mask(str(error))) or type(error).__name__
            raise
