"""The records of commands that did work, and what those kept."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

import msgspec
from msgspec.structs import replace

from twintrace.host import owners, records
from twintrace.model.errors import InvalidError
from twintrace.model.records import Record, Reference, Source

Json = dict[str, Any]

RUNS: Source = "observation.sqlite"
MOST_LISTED = 200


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
    query = f"""SELECT {records.COLUMNS} FROM records WHERE source = ?1
        AND (?2 IS NULL OR json_valid(body) AND json_extract(body, '$.kind') = ?2)
        ORDER BY sort_at DESC, id DESC LIMIT ?3"""
    with records.reading() as store:
        rows = store.execute(query, (RUNS, kind, limit)).fetchall()
        runs = [records.as_it_is(store, records.record_from(*row)) for row in rows]
    return {"command": "runs.list", "count": len(runs), "runs": [_row(run) | {"command": run.command} for run in runs]}


def _find(identifier: str) -> Record:
    if not (run := records.get(RUNS, identifier.encode(errors="replace").decode())):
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
        files = list(islice(_files_in(path), MOST_LISTED + 1)) if path else []
        found = {"exists": bool(path and path.exists()), "files": files[:MOST_LISTED], "more": len(files) > MOST_LISTED}
        artifacts.append(msgspec.to_builtins(reference) | found)
    return {"command": "runs.artifacts", "id": identifier, "artifacts": artifacts}


def reconcile_runs() -> Json:
    """Stores as `stale` the runs whose processes have all gone."""

    def closed(run: Record) -> Record | None:
        return replace(run, state="stale", finished_at=records.timestamp()) if records.is_abandoned(run) else None

    changed = []
    for run in records.latest(RUNS, active=True):
        if run.state == "stale" and records.change(RUNS, run.id, closed):
            owners.forget(run.owner)
            changed.append(run.id)
    return {"command": "runs.reconcile", "count": len(changed), "reconciled": changed}
