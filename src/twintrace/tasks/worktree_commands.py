"""Listing and closing the worktrees of agent tasks."""

from pathlib import Path
from typing import Any

from twintrace.core.words import listed
from twintrace.model.errors import InvalidError, known
from twintrace.model.records import Record, State
from twintrace.store import database
from twintrace.tasks import journal, reconcile
from twintrace.tasks.paths import place_in_series
from twintrace.tasks.worktrees import ID_PREFIX, SOURCE, Worktree

_OPEN = ("running", "stale")
_MAX_LISTED = 5


def list_worktrees(*, every: bool = False) -> dict[str, Any]:
    """Those that are held. With `every`, also those that were closed."""
    return {"worktrees": [_view(record) for record in database.latest(SOURCE, active=not every)]}


def close_worktree(name: str, *, save: bool = False, force: bool = False) -> dict[str, Any]:
    """Removes the folder and keeps the branch. Unsaved work is committed with `save`, and dropped with `force`."""
    if save and force:
        raise InvalidError("give --save or --force, but not both")
    record = _find(name)
    if not (worktree := Worktree.recorded(record)):
        raise InvalidError(f"the record of {record.id} is damaged; remove its folder with `git worktree remove`")
    if record.state in _OPEN:
        with journal.holding(worktree.series):
            if save:
                worktree.save(f"Edits in {worktree.handle}")
            if not force and (unsaved := worktree.unsaved()):
                more = [f"{len(unsaved) - _MAX_LISTED} more"] if len(unsaved) > _MAX_LISTED else []
                raise InvalidError(
                    f"{worktree.path} has unsaved work: {listed(unsaved[:_MAX_LISTED] + more)}. "
                    + ("Move it elsewhere" if save else f"--save commits it to {worktree.branch}")
                    + ", or --force drops it"
                )
            # With --force, saving a stale task's work would keep what was to be dropped.
            for task in [] if force else journal.series_records(worktree.series)[-1:]:
                reconcile.reconcile(task, apply=True)
            worktree.close(_disposition(worktree.series))
    return _view(_find(record.id))


def _find(name: str) -> Record:
    every = database.latest(SOURCE)
    for record in every:
        names = [record.id, record.id.removeprefix(ID_PREFIX)]
        if worktree := Worktree.recorded(record):
            is_folder = bool(name) and Path(name).resolve() == worktree.path.resolve()
            names += [worktree.branch, *([name] if is_folder or place_in_series(name)[0] == worktree.series else [])]
        if name in names:
            return record
    held = known(record.id.removeprefix(ID_PREFIX) for record in every if record.state in _OPEN)
    raise InvalidError(f'there is no task worktree "{name}" (open: {held})')


def _disposition(series: str) -> State:
    for task in journal.series_records(series)[-1:]:
        if task.state in ("succeeded", "cancelled"):
            return task.state
        if (details := journal.details_of(task)) and details.timed_out:
            return "timed_out"
    return "failed"


def _view(record: Record) -> dict[str, Any]:
    view = {"id": record.id, "handle": record.id.removeprefix(ID_PREFIX), "state": record.state, "path": record.cwd}
    if not (worktree := Worktree.recorded(record)):
        return view
    try:
        unsaved = worktree.unsaved()
    except InvalidError as error:
        unsaved = [str(error)]
    tasks = journal.series_records(worktree.series)
    return view | {
        "repository": str(worktree.repository),
        "branch": worktree.branch if worktree.tip else None,
        "task": {"id": tasks[-1].id, "state": tasks[-1].state} if tasks else None,
        "unsaved": [journal.as_text(each) for each in unsaved],
    }
