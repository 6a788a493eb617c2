"""Asking for memory before it is needed. Once it has run out, a thread dies silently and a C library may crash."""

import mmap
import resource
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from twintrace.core.limits import MEGABYTE
from twintrace.model.errors import InvalidError

SHORTAGE = "there is not enough memory to judge this run; allow twintrace more, or record fewer events"
# For the stacks of a few threads, and for stopping, clearing up and saying why.
_RESERVE = 48 * MEGABYTE
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_M_ARENA_MAX = -8


@cache
def _container_limit() -> float:
    """Past it there is no error to catch, since the kernel kills us."""
    with suppress(OSError, ValueError):
        return int(_CONTAINER_LIMIT.read_text())
    return float("inf")


def has_memory(size: int = 0) -> bool:
    """Whether this many more bytes could be had. The pages are never touched, so asking costs next to nothing."""
    try:
        mmap.mmap(-1, size + _RESERVE, flags=mmap.MAP_PRIVATE).close()
    except (OSError, MemoryError):
        return False
    limit = _container_limit()
    if limit == float("inf"):
        return True
    resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
    return resident_pages * mmap.PAGESIZE + size + _RESERVE <= limit


def require_memory(size: int = 0) -> None:
    if not has_memory(size):
        raise InvalidError(SHORTAGE)


@cache
def share_one_heap() -> None:
    """glibc sets 64 MB of addresses aside for each thread, which under `ulimit -v` would leave little for the work."""
    if sys.platform == "linux" and resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        import ctypes

        # Other C libraries have no such heaps, and no such function.
        with suppress(AttributeError):
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
