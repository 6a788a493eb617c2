"""Locks that the system lets go of when their holder ends, however it ends."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def lock(
    path: Path, *, shared: bool = False, wait: bool = False, timeout: float = 0, make: bool = True
) -> Iterator[bool]:
    """Locks a folder, or a file that is made if need be. Gives whether the lock was had within `timeout` seconds."""
    if make := make and not path.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT if make else os.O_RDONLY, 0o666)
    operation = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB)
    deadline = time.monotonic() + timeout
    try:
        while not (had := _take(descriptor, operation)) and time.monotonic() < deadline:
            time.sleep(0.02)
        yield had
    finally:
        os.close(descriptor)


def _take(descriptor: int, operation: int) -> bool:
    try:
        fcntl.flock(descriptor, operation)
    except BlockingIOError:
        return False
    return True
