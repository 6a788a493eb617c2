"""The run store: one row for every command that does work, in SQLite."""

import json
import os
import shlex
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec

from twintrace.model.errors import InvalidError

VERSION = 1
_CREATE = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS runs (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    status TEXT NOT NULL,
    started_at TEXT NOT NULL,
    finished_at TEXT,
    command TEXT NOT NULL,
    cwd TEXT NOT NULL,
    git_sha TEXT,
    owner_pid INTEGER NOT NULL,
    metadata_json TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS runs_by_status ON runs (status, started_at);
PRAGMA user_version = {VERSION};
COMMIT;
"""


class RunRecord(msgspec.Struct):
    """What the command fills in as it goes. It stays an `error` unless the command says otherwise."""

    id: str
    status: Literal["pass", "fail", "error"] = "error"
    git_sha: str | None = None
    metadata: dict[str, object] = {}

    def conclude(self, exit_code: int, **metadata: object) -> None:
        self.status = "pass" if exit_code == 0 else "fail" if exit_code == 1 else "error"
        self.metadata |= metadata


def command_line() -> str:
    return shlex.join(["twintrace", *sys.argv[1:]]).encode(errors="replace").decode()


def data_folder() -> Path:
    if folder := os.environ.get("TWINTRACE_DATA_DIR"):
        return Path(folder).absolute()
    # platformdirs would say the same, but importing it adds a seventh to the time of a small trace.
    usual = "Library/Application Support" if sys.platform == "darwin" else ".local/share"
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / usual, "twintrace").absolute()


def store_path() -> Path:
    return data_folder() / "runs.sqlite"


@contextmanager
def open_store() -> Iterator[sqlite3.Connection]:
    path = store_path()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as store:
            (version,) = store.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise InvalidError(f"{path} was written by a newer twintrace; upgrade, or set TWINTRACE_DATA_DIR")
            if not version:
                _create(store)
            store.execute("PRAGMA synchronous = NORMAL")
            yield store
    except (OSError, sqlite3.Error) as error:
        raise InvalidError(f"cannot use the run store {path}: {error}; TWINTRACE_DATA_DIR moves it") from None


def _create(store: sqlite3.Connection) -> None:
    # SQLite does not wait for a change of journal mode as it does for other locks, and two commands may start at once.
    for tries_left in reversed(range(100)):
        try:
            store.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not tries_left:
                raise
            time.sleep(0.02)
    store.executescript(_CREATE)


@contextmanager
def recorded(kind: str, mask: Callable[[str], str] = str, **metadata: object) -> Iterator[RunRecord]:
    record = RunRecord(f"{kind}-{os.urandom(6).hex()}", metadata=metadata)
    command = mask(command_line())
    with open_store() as store:
        store.execute(
            "INSERT INTO runs VALUES (?, ?, 'running', ?, NULL, ?, ?, NULL, ?, ?)",
            (record.id, kind, timestamp(), command, str(Path.cwd()), os.getpid(), json.dumps(metadata)),
        )
    try:
        yield record
    except BaseException as error:
        record.metadata["error"] = mask(str(error)) or type(error).__name__
        raise
    finally:
        with open_store() as store:
            store.execute(
                "UPDATE runs SET status = ?, finished_at = ?, git_sha = ?, metadata_json = ? WHERE id = ?",
                (record.status, timestamp(), record.git_sha, json.dumps(record.metadata), record.id),
            )


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
