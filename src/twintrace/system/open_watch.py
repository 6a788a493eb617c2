"""Tells which of some files any process has opened. It needs Linux's inotify, and elsewhere sees nothing.

watchdog takes a thread and an inotify instance for each folder, and a user has only 128 instances.
"""

import ctypes
import os
import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_IN_OPEN, _IN_ONESHOT = 0x20, 0x80000000
# The watch, the mask, a cookie and the length of a name, which is 0 for a watch on a file.
_EVENT = struct.Struct("iIII")


@contextmanager
def watch_opens(files: Iterable[Path]) -> Iterator[list[Path]]:
    """The list is filled once the block has ended. A file that does not exist is passed over."""
    opened: list[Path] = []
    if sys.platform != "linux":
        yield opened
        return
    libc = ctypes.CDLL(None, use_errno=True)
    descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), f"cannot watch files: {os.strerror(ctypes.get_errno())}")
    try:
        mask = ctypes.c_uint32(_IN_OPEN | _IN_ONESHOT)
        watched = {
            libc.inotify_add_watch(descriptor, os.fsencode(file), mask): file for file in files if file.is_file()
        }
        yield opened
        with suppress(BlockingIOError):
            while events := os.read(descriptor, 4096 * _EVENT.size):
                opened += [watched[watch] for watch, kind, _, _ in _EVENT.iter_unpack(events) if kind & _IN_OPEN]
    finally:
        os.close(descriptor)
