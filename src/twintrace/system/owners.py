"""Whether the processes behind a record are still there.

An owner is a locked file that its child processes inherit. The system lets go of the lock when the last of them has
ended, however that happened, so no process id is trusted and age says nothing.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from twintrace.model.errors import InvalidError
from twintrace.system.paths import data_folder, made_data_folder

# Shells and browsers claim the low descriptors for themselves.
_LOWEST_DESCRIPTOR = 100

_held: set[int] = set()


def inherited() -> tuple[int, ...]:
    """What a child process must be given, to count as part of the work in hand."""
    return tuple(_held)


@contextmanager
def owning() -> Iterator[str]:
    """Gives the name for a record's `owner`. Close the record before leaving."""
    path = data_folder() / "owners" / os.urandom(8).hex()
    try:
        (made_data_folder() / "owners").mkdir(exist_ok=True)
        with path.open("xb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            descriptor = fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, _LOWEST_DESCRIPTOR)
    except OSError as error:
        raise InvalidError(f"cannot use {data_folder()}: {error.strerror}; TWINTRACE_DATA_DIR moves it") from None
    _held.add(descriptor)
    try:
        yield path.name
    finally:
        _held.discard(descriptor)
        os.close(descriptor)
        # A process that was left behind still counts.
        if not is_alive(path.name):
            forget(path.name)


def is_alive(owner: str | None) -> bool:
    if not owner or not owner.isalnum():
        return False
    try:
        with (data_folder() / "owners" / owner).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except (BlockingIOError, PermissionError):
        return True
    return False


def forget(owner: str | None) -> None:
    if owner and owner.isalnum():
        (data_folder() / "owners" / owner).unlink(missing_ok=True)
