"""The store: every local record, in one SQLite file. Writers take turns, and no reader ever waits for one."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import msgspec

from twintrace.model.errors import InvalidError
from twintrace.model.records import ACTIVE, Record, Source, State
from twintrace.store import schema
from twintrace.system.owners import is_alive
from twintrace.system.paths import data_folder, made_data_folder

COLUMNS = "source, id, state, sort_at, body"
"""What `record_from` needs."""

_decode = msgspec.json.Decoder(Record).decode


def timestamp(unix_ms: int | None = None) -> str:
    """Of now, unless a time is given. The store compares these as text."""
    seconds, milliseconds = divmod(time.time_ns() // 1_000_000 if unix_ms is None else unix_ms, 1000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{milliseconds:03}Z"


def store_path() -> Path:
    return data_folder() / "runs.sqlite"


@contextmanager
def _connected(address: str) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(address, timeout=30, isolation_level=None, uri=True)) as store:
            if schema.version_of(store) > schema.VERSION:
                raise InvalidError(
                    f"{store_path()} was written by a newer twintrace; upgrade, or set TWINTRACE_DATA_DIR"
                )
            yield store
    except sqlite3.Error as error:
        raise _unusable(error) from None


def _unusable(error: Exception) -> InvalidError:
    # SQLite calls it an I/O error when it is its file of shared memory that cannot grow.
    is_full = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_IOERR_SHMSIZE
    cause = "its disk is full" if is_full else error
    return InvalidError(f"cannot use the run store {store_path()}: {cause}; TWINTRACE_DATA_DIR moves it")


@contextmanager
def writing() -> Iterator[sqlite3.Connection]:
    """One transaction."""
    try:
        made_data_folder()
    except OSError as error:
        raise _unusable(error) from None
    with _connected(store_path().as_uri()) as store:
        if schema.version_of(store) < schema.VERSION:
            _use_a_log(store)
            schema.create_tables(store)
        store.execute("PRAGMA synchronous = NORMAL")
        store.execute("BEGIN IMMEDIATE")
        with store:
            yield store


def _use_a_log(store: sqlite3.Connection) -> None:
    # SQLite does not wait for a change of journal mode as it does for other locks, and two commands may start at once.
    for tries_left in reversed(range(100)):
        try:
            store.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not tries_left:
                raise
            time.sleep(0.02)


@contextmanager
def empty() -> Iterator[sqlite3.Connection]:
    with _connected(":memory:") as store:
        schema.create_tables(store)
        yield store


@contextmanager
def reading() -> Iterator[sqlite3.Connection]:
    """Changes nothing: a store that is missing, or has no tables yet, reads as an empty one."""
    try:
        store_path().stat()
        address = f"{store_path().as_uri()}?mode=ro"
    except FileNotFoundError:
        address = ":memory:"
    except OSError as error:
        raise _unusable(error) from None
    with _connected_even_without_room(address) as store:
        if schema.version_of(store) == schema.VERSION:
            yield store
            return
    with empty() as store:
        yield store


@contextmanager
def _connected_even_without_room(address: str) -> Iterator[sqlite3.Connection]:
    """SQLite makes a file even to read, so on a full disk nothing could be listed or pruned."""
    with ExitStack() as stack:
        try:
            store = stack.enter_context(_connected(address))
        except InvalidError:
            # With nothing in its log, the store itself is all that there is.
            if (log := Path(f"{store_path()}-wal")).exists() and log.stat().st_size:
                raise
            store = stack.enter_context(_connected(f"{address}&immutable=1"))
        yield store


def record_from(source: Source, identifier: str, state: State, sort_at: str, body: str) -> Record:
    """A row that is damaged still shows, with what its columns know."""
    try:
        return msgspec.structs.replace(_decode(body), state=state)
    except (msgspec.DecodeError, TypeError):
        return Record(source=source, id=identifier, kind="unreadable", state=state, created_at=sort_at)


def insert(store: sqlite3.Connection, record: Record) -> None:
    store.execute(
        """INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (source, id) DO UPDATE SET
        (identity, job_id, state, owner, sort_at, body) = (excluded.identity, excluded.job_id, excluded.state,
        excluded.owner, excluded.sort_at, excluded.body)""",
        (
            *(record.source, record.id, record.identity, record.job_id, record.state, record.owner),
            *(record.updated_at or record.created_at, msgspec.json.encode(record).decode()),
        ),
    )


def select(store: sqlite3.Connection, source: Source, identifier: str) -> Record | None:
    row = store.execute(f"SELECT {COLUMNS} FROM records WHERE source = ? AND id = ?", (source, identifier)).fetchone()
    return record_from(*row) if row else None


def put(record: Record) -> None:
    with writing() as store:
        insert(store, record)


def change(source: Source, identifier: str, edit: Callable[[Record], Record | None]) -> Record | None:
    """Nothing can come between the reading and the writing. Gives what was written: nothing if `edit` gives nothing."""
    with writing() as store:
        record = select(store, source, identifier)
        if edited := record and edit(record):
            insert(store, edited)
        return edited


def remove(source: Source, identifier: str) -> None:
    with writing() as store:
        store.execute("DELETE FROM records WHERE source = ? AND id = ?", (source, identifier))


def is_abandoned(record: Record) -> bool:
    """A worktree is held for as long as its folder is there."""
    if record.state not in ACTIVE:
        return False
    if record.source == "worktree.provider":
        return not (record.cwd and Path(record.cwd).is_dir())
    return not is_alive(record.owner)


def as_it_is(store: sqlite3.Connection, record: Record) -> Record:
    """Abandoned work is `stale`. It is read once more, since it may have ended properly in this very moment."""
    if not is_abandoned(record):
        return record
    latest = select(store, record.source, record.id) or record
    is_unchanged = latest.state in ACTIVE and latest.owner == record.owner
    return msgspec.structs.replace(latest, state="stale") if is_unchanged else latest


def get(source: Source, identifier: str) -> Record | None:
    """As it is, which may be `stale` where the store says that it is active."""
    with reading() as store:
        record = select(store, source, identifier)
        return record and as_it_is(store, record)


def latest(source: Source, limit: int = -1, *, active: bool = False) -> list[Record]:
    """The newest first, as they are. With `active`, only those that are stored as queued or running."""
    wanted = "INDEXED BY active_records WHERE state IN ('queued', 'running') AND" if active else "WHERE"
    query = f"SELECT {COLUMNS} FROM records {wanted} source = ? ORDER BY sort_at DESC, id DESC LIMIT ?"
    with reading() as store:
        return [as_it_is(store, record_from(*row)) for row in store.execute(query, (source, limit)).fetchall()]
