"""The records of commands that did work, and what those kept."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

import msgspec
from msgspec.structs import replace

from twintrace.model.errors import InvalidError
from twintrace.model.records import Record, Reference, Source
from twintrace.store import database
from twintrace.store.reasons import kept_runs
from twintrace.store.run_folder import REPORT
from twintrace.system import owners
from twintrace.system.files import tail

Json = dict[str, Any]

RUNS: Source = "observation.sqlite"
MAX_LISTED = 200
_MAX_LOG_BYTES = 1 << 20


def _row(run: Record) -> Json:
    status = run.details.get("status") or run.state
    return {
        "id": run.id,
        "kind": run.kind,
        "status": status,
        "started_at": run.created_at,
        "finished_at": run.finished_at,
    }


def list_runs(limit: int = 20, kind: str | None = None) -> Json:
    query = f"""SELECT {database.COLUMNS} FROM records WHERE source = ?1
        AND (?2 IS NULL OR json_valid(body) AND json_extract(body, '$.kind') = ?2)
        ORDER BY sort_at DESC, id DESC LIMIT ?3"""
    with database.reading() as store:
        rows = store.execute(query, (RUNS, kind, limit)).fetchall()
        runs = [database.as_it_is(store, database.record_from(*row)) for row in rows]
    return {"command": "runs.list", "count": len(runs), "runs": [_row(run) | {"command": run.command} for run in runs]}


def _find(identifier: str) -> Record:
    if not (run := database.get(RUNS, identifier.encode(errors="replace").decode())):
        raise InvalidError(f"no run has the id `{identifier}`; `twintrace runs list` lists them")
    return run


def show_run(identifier: str) -> Json:
    run = _find(identifier)
    facts = {"command": run.command, "cwd": run.cwd, "progress": run.progress, "job_id": run.job_id}
    return {
        "command": "runs.show",
        "run": _row(run) | facts | {"metadata": run.details, "artifacts": msgspec.to_builtins(run.artifacts)},
    }


def path_of(reference: Reference) -> Path | None:
    parts = urlsplit(reference.uri)
    return Path(os.fsdecode(unquote_to_bytes(parts.path))) if parts.scheme == "file" else None


def _files_in(folder: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name != "pictures")
        yield from (os.fsencode(Path(parent, name)).decode(errors="replace") for name in sorted(names))


def run_artifacts(identifier: str) -> Json:
    """A run folder belongs to its project, and may since have been written by a later run."""
    artifacts = []
    for reference in _find(identifier).artifacts:
        path = path_of(reference)
        files = list(islice(_files_in(path), MAX_LISTED + 1)) if path else []
        found = {"exists": bool(path and path.exists()), "files": files[:MAX_LISTED], "more": len(files) > MAX_LISTED}
        artifacts.append(msgspec.to_builtins(reference) | found)
    return {"command": "runs.artifacts", "id": identifier, "artifacts": artifacts}


def run_logs(identifier: str, lines: int = 200) -> Json:
    """What a run said at its end, and the end of what its workload printed: the first that failed, or else the last."""
    run, logs = _find(identifier), []
    for path in _log_files(run):
        every = tail(path, _MAX_LOG_BYTES).splitlines()
        is_cut = len(every) > lines or path.stat().st_size > _MAX_LOG_BYTES
        logs.append({"path": str(path), "lines": every[-lines:], "truncated": is_cut})
    reports = [folder / name for folder in _folders(run, "run-folder") for name in (REPORT, "index.html")]
    return {
        "command": "runs.logs",
        "id": identifier,
        "status": _row(run)["status"],
        "message": run.details.get("error") or run.details.get("sentence"),
        "logs": logs,
        "report": next((str(path) for path in reports if path.is_file()), None),
    }


def _folders(run: Record, kind: str) -> list[Path]:
    paths = (path_of(reference) for reference in run.artifacts if reference.kind == kind)
    return [path for path in paths if path]


def _log_files(run: Record) -> list[Path]:
    files = [folder / "summary.md" for folder in _folders(run, "run-folder")]
    for artifacts in _folders(run, "artifacts"):
        runs = dict(kept_runs(artifacts))
        if runs:
            chosen = next((folder for folder, reason in runs.items() if reason), list(runs)[-1])
            files += [chosen / "stdout.log", chosen / "stderr.log"]
    return [file for file in files if file.is_file()]


def reconcile_runs() -> Json:
    """Stores as `stale` the runs whose processes have all gone."""

    def closed(run: Record) -> Record | None:
        return replace(run, state="stale", finished_at=database.timestamp()) if database.is_abandoned(run) else None

    changed = []
    for run in database.latest(RUNS, active=True):
        if run.state == "stale" and database.change(RUNS, run.id, closed):
            owners.forget(run.owner)
            changed.append(run.id)
    return {"command": "runs.reconcile", "count": len(changed), "reconciled": changed}
