"""Closing the record of a task whose processes have gone, with its work saved."""

from dataclasses import dataclass

from msgspec.structs import replace

from twintrace.model.errors import InvalidError
from twintrace.model.records import Record, State
from twintrace.store import database
from twintrace.system.git import remove_abandoned_worktrees
from twintrace.system.owners import forget
from twintrace.tasks import commits, journal
from twintrace.tasks.cancellation import Cancellation
from twintrace.tasks.outcomes import about_edits, save_work, state_of
from twintrace.tasks.paths import place_in_series
from twintrace.tasks.worktrees import Worktree

_CAUSE = "Its processes ended without closing it."


@dataclass(frozen=True)
class Reconciliation:
    id: str
    state: State
    new_state: State | None
    applied: bool
    sentence: str


def reconcile(record: Record, *, apply: bool, state: State | None = None) -> Reconciliation:
    """`record` is as it is. With `apply`, the caller holds its series. `state` overrules what the work would say."""
    if record.state != "stale":
        return Reconciliation(record.id, record.state, None, False, f"It is {record.state}, so nothing is to be done.")
    details = journal.details_of(record)
    worktree = Worktree.planned(details.plan) if details else Worktree.of_series(place_in_series(record.id)[0])
    commit, count = None, 0
    try:
        if worktree:
            commit, count = save_work(record.id, worktree) if apply else _preview(worktree)
        edits = about_edits(count) if apply else about_edits(count).replace(" are ", " would be ")
    except InvalidError as error:
        edits = f"Its edits cannot be committed: {error}."
    sentence = f"{_CAUSE} {edits}"
    if details:
        details.commit, details.changed_files = commit, count
    state = state or (state_of(details) if details else "partial_recoverable" if count else "failed")
    if not apply:
        return Reconciliation(record.id, "stale", state, False, sentence)

    def close(stored: Record) -> Record | None:
        if stored.owner != record.owner or not (stored.state == "stale" or database.is_abandoned(stored)):
            return None
        if not details:
            now = database.timestamp()
            return replace(stored, state=state, updated_at=now, finished_at=now, progress=None)
        task = journal.Task(stored, details)
        task.end(state, sentence)
        return task.stamped()

    if not database.change(journal.SOURCE, record.id, close):
        return Reconciliation(record.id, "stale", None, False, "It changed meanwhile, and is left as it is.")
    if record.owner:
        Cancellation(record.owner).forget()
    forget(record.owner)
    remove_abandoned_worktrees()
    return Reconciliation(record.id, "stale", state, True, sentence)


def _preview(worktree: Worktree) -> tuple[str, int]:
    """What `save_work` would find, with nothing written."""
    is_there = (worktree.path / ".git").is_file()
    commit = (is_there and commits.find_commit(worktree.path, "HEAD")) or worktree.tip or worktree.base
    uncommitted = commits.uncommitted(worktree.path) if is_there else []
    return commit, len({*commits.changed(worktree.repository, worktree.base, commit), *uncommitted})
