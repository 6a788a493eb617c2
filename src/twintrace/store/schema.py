"""The tables of the store.

`items` holds the record that speaks for each piece of work, and `counts` how many are in each state. Triggers keep both
true, so a reader's work does not grow with the store.
"""

import sqlite3

from twintrace.model.records import TASK_SCHEMA

VERSION = 2

_RANK = """CASE source WHEN 'agent-task.lifecycle' THEN 4 WHEN 'daemon.jobs-json' THEN 2
    WHEN 'observation.sqlite' THEN 1 ELSE 0 END"""
FAULT = f"""CASE WHEN NOT json_valid(body) THEN 'malformed_metadata'
    WHEN json_type(body, '$.details') IS NOT 'object' THEN 'missing_metadata'
    WHEN json_extract(body, '$.details.schema') IS NOT '{TASK_SCHEMA}' THEN 'legacy_schema'
    WHEN json_extract(body, '$.state') IS NOT state THEN 'conflicting_projections'
    WHEN json_extract(body, '$.runner_id') LIKE 'fixture%' THEN 'fixture_runner_provenance' END"""
IS_FAULTY_TASK = f"source = 'agent-task.lifecycle' AND ({FAULT}) IS NOT NULL"


def _choose_again(row: str) -> str:
    return f"""DELETE FROM items WHERE identity = {row}.identity;
    INSERT INTO items SELECT identity, source, id, state, sort_at FROM records WHERE identity = {row}.identity
        ORDER BY {_RANK} DESC, sort_at DESC, id DESC LIMIT 1;"""


def _count(row: str, change: int) -> str:
    return f"""INSERT INTO counts VALUES ({row}.source, {row}.state, {change})
        ON CONFLICT (source, state) DO UPDATE SET count = count + {change};"""


_TABLES = [
    """CREATE TABLE records (
        source TEXT NOT NULL, id TEXT NOT NULL, identity TEXT NOT NULL, job_id TEXT, state TEXT NOT NULL,
        owner TEXT, sort_at TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (source, id))""",
    "CREATE INDEX records_by_identity ON records (identity)",
    "CREATE INDEX records_by_job ON records (job_id) WHERE job_id IS NOT NULL",
    "CREATE INDEX records_by_time ON records (source, sort_at, id)",
    "CREATE INDEX active_records ON records (owner) WHERE state IN ('queued', 'running')",
    f"CREATE INDEX faulty_tasks ON records (id) WHERE {IS_FAULTY_TASK}",
    """CREATE TABLE items (
        identity TEXT PRIMARY KEY, source TEXT NOT NULL, id TEXT NOT NULL, state TEXT NOT NULL, sort_at TEXT NOT NULL
    ) WITHOUT ROWID""",
    "CREATE INDEX items_by_state ON items (source, state, sort_at, id)",
    "CREATE TABLE counts (source TEXT, state TEXT, count INTEGER NOT NULL, PRIMARY KEY (source, state)) WITHOUT ROWID",
    f"CREATE TRIGGER record_added AFTER INSERT ON records BEGIN {_choose_again('NEW')} END",
    f"CREATE TRIGGER record_changed AFTER UPDATE ON records BEGIN {_choose_again('OLD')} {_choose_again('NEW')} END",
    f"CREATE TRIGGER record_removed AFTER DELETE ON records BEGIN {_choose_again('OLD')} END",
    f"CREATE TRIGGER item_added AFTER INSERT ON items BEGIN {_count('NEW', 1)} END",
    f"CREATE TRIGGER item_removed AFTER DELETE ON items BEGIN {_count('OLD', -1)} END",
]


def version_of(store: sqlite3.Connection) -> int:
    return int(store.execute("PRAGMA user_version").fetchone()[0])


def create_tables(store: sqlite3.Connection) -> None:
    """Sets a new store up, in one transaction, unless another command has just done so."""
    store.execute("BEGIN IMMEDIATE")
    with store:
        if version_of(store) < VERSION:
            for statement in _TABLES:
                store.execute(statement)
            store.execute(f"PRAGMA user_version = {VERSION}")
