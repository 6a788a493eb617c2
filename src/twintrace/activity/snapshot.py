"""One consistent look at the store. Its cost follows what is active and what is shown, and not the store's size."""

import os
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from twintrace.activity.items import merged
from twintrace.model.activity import ActivityItem
from twintrace.model.records import ACTIVE, Record, Source, State
from twintrace.store import schema
from twintrace.store.database import COLUMNS, record_from
from twintrace.system.owners import is_alive

WORKTREE: Source = "worktree.provider"
_TASK: Source = "agent-task.lifecycle"
_ACTIVE_RECORDS = "records INDEXED BY active_records"
_IS_ACTIVE = "records.state IN ('queued', 'running')"
_MAX_SAMPLES = 20
_HEALTH = {
    "missing_metadata": "malformed",
    "malformed_metadata": "malformed",
    "legacy_schema": "legacy",
    "conflicting_projections": "conflicting",
    "fixture_runner_provenance": "fixture",
}


class Head(NamedTuple):
    """Enough of an item to count it and to put it in order."""

    sort_at: str
    id: str
    identity: str
    source: Source
    state: State


class Census:
    def __init__(self, store: sqlite3.Connection, remote: Iterable[Record] = ()) -> None:
        self._store = store
        # Asked before the look is taken. Work that ends in between is then seen as ended, and never as abandoned.
        owners = store.execute(f"SELECT DISTINCT owner FROM {_ACTIVE_RECORDS} WHERE {_IS_ACTIVE}").fetchall()
        self._gone = {owner for (owner,) in owners if not is_alive(owner)}
        store.execute("BEGIN")
        self.counts: Counter[tuple[Source, State]] = Counter(
            {(source, state): count for source, state, count in store.execute("SELECT * FROM counts WHERE count")}
        )
        self._stored = list(self.counts)
        self._remote: dict[str, list[Record]] = defaultdict(list)
        for record in remote:
            self._remote[record.identity].append(record)
        self._heads: dict[str, Head] = {}
        """Of the items that may not be as the store has them."""
        self.lost_worktrees = 0
        self.is_executing = False
        self._look_at_active()
        for identity in self._remote:
            self._look_at_remote(identity)

    def _is_abandoned(self, source: Source, owner: str | None, folder: str | None) -> bool:
        return not os.path.isdir(folder or "") if source == WORKTREE else owner in self._gone  # noqa: PTH112

    def _revise(self, stored: Head | None, head: Head) -> None:
        if stored := self._heads.get(head.identity) or stored:
            self.counts[stored.source, stored.state] -= 1
        self.counts[head.source, head.state] += 1
        self._heads[head.identity] = head

    def _look_at_active(self) -> None:
        folder = f"CASE WHEN records.source = '{WORKTREE}' AND json_valid(body) THEN json_extract(body, '$.cwd') END"
        rows = self._store.execute(
            f"""SELECT items.sort_at, items.id, identity, items.source, items.state, records.source, owner, {folder}
            FROM {_ACTIVE_RECORDS} CROSS JOIN items USING (identity) WHERE {_IS_ACTIVE}"""
        )
        living: dict[Head, bool] = defaultdict(bool)
        for row in rows:
            living[Head(*row[:5])] |= not self._is_abandoned(*row[5:])
        for head, lives in living.items():
            self.is_executing |= lives and head.source != WORKTREE
            self.lost_worktrees += not lives and head.source == WORKTREE
            if head.state in (*ACTIVE, "stale"):
                state = ("running" if head.state == "stale" else head.state) if lives else "stale"
                self._revise(head, head._replace(state=state))

    def _look_at_remote(self, identity: str) -> None:
        row = self._store.execute(
            "SELECT sort_at, id, identity, source, state FROM items WHERE identity = ?", (identity,)
        )
        item = self.item(identity)
        head = Head(item.updated_at or item.created_at, item.id, identity, item.source_store, item.state)
        self._revise(next((Head(*each) for each in row), None), head)
        self.is_executing |= any(record.state in ACTIVE for record in self._remote[identity])

    def heads(self, limit: int) -> Iterator[Head]:
        """All that are active, and the newest `limit` of every other sort."""
        yield from self._heads.values()
        query = """SELECT sort_at, id, identity, source, state FROM items WHERE source = ? AND state = ?
            ORDER BY sort_at DESC, id DESC LIMIT ?"""
        for source, state in self._stored:
            if state not in ACTIVE:
                rows = self._store.execute(query, (source, state, limit + len(self._remote)))
                yield from (Head(*row) for row in rows if row[2] not in self._heads)

    def item(self, identity: str) -> ActivityItem:
        records = list(self._remote.get(identity, ()))
        for owner, *row in self._store.execute(f"SELECT owner, {COLUMNS} FROM records WHERE identity = ?", (identity,)):
            record = record_from(*row)
            is_stale = record.state in ACTIVE and self._is_abandoned(record.source, owner, record.cwd)
            records.append(replace(record, state="stale") if is_stale else record)
        return merged(records)

    def identity_of(self, name: str) -> str | None:
        """A cook's id stands for its latest attempt."""
        by_id = "SELECT identity FROM records WHERE source = ? AND id = ?"
        by_cook = f"""SELECT identity FROM records WHERE source = '{_TASK}'
            AND id > ?1 || '-attempt-' AND id < ?1 || '-attempt.'
            ORDER BY CAST(substr(id, length(?1) + 10) AS INTEGER) DESC, sort_at DESC LIMIT 1"""
        lookups = [
            (by_id, (_TASK, name)),
            (by_cook, (name,)),
            *((by_id, (source, name)) for source in ("observation.sqlite", "daemon.jobs-json", WORKTREE)),
            ("SELECT identity FROM records WHERE job_id = ?", (name,)),
        ]
        found = (identity for query, values in lookups for (identity,) in self._store.execute(query, values))
        elsewhere = (
            key for key, jobs in self._remote.items() if any(name in (key, job.id, job.job_id) for job in jobs)
        )
        return next(found, None) or next(elsewhere, None)

    def task_health(self, *, with_samples: bool) -> dict[str, object]:
        query = f"SELECT id, {schema.FAULT} FROM records INDEXED BY faulty_tasks WHERE {schema.IS_FAULTY_TASK}"
        faults = self._store.execute(query).fetchall()
        kinds = Counter(_HEALTH[reason] for _, reason in faults)
        total = sum(count for (source, _), count in self.counts.items() if source == _TASK)
        health: dict[str, object] = {
            "schema": "homeboy/agent-task-record-health/v1",
            "healthy": max(0, total - len(faults)),
        }
        # No record is ever set aside: one that is damaged still shows.
        health |= {kind: kinds[kind] for kind in (*_HEALTH.values(), "quarantined")}
        if with_samples and faults:
            health["samples"] = [
                {
                    "run_id": name,
                    "reason": reason,
                    "quarantined": False,
                    "remediation": f"twintrace agent-task status {name}",
                }
                for name, reason in faults[:_MAX_SAMPLES]
            ]
        return health
