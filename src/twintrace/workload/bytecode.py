"""Keeps the caches of two sides alike when they take turns in one checkout."""

import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# PEP 552: after the magic number come flags, which are 0 for a file that is checked by its source's time and size.
_STAMP = slice(4, 16)


def bytecode_files(source: Path) -> list[Path]:
    """For every version of Python, and those that pytest has rewritten."""
    if source.suffix != ".py":
        return []
    return [path for path in source.parent.glob("__pycache__/*.pyc") if path.name.startswith(f"{source.stem}.")]


def _stamp(source: Path) -> bytes:
    facts = source.stat()
    return struct.pack("<III", 0, int(facts.st_mtime) & 0xFFFFFFFF, facts.st_size & 0xFFFFFFFF)


class CacheLeveller:
    """A patch rewrites its files for each run of one side, and so spoils whatever is cached by their times.

    So the same files get a new time before each run of the other side too. Python's bytecode, which would then be
    compiled again within every measurement, is kept for each content of a file and put back.
    """

    def __init__(self, files: Iterable[Path]) -> None:
        self._files = list(files)
        self._kept: dict[tuple[Path, bytes], dict[Path, bytes]] = {}
        self._times: dict[Path, int] = {}

    @contextmanager
    def around_run(self, *, is_built: bool) -> Iterator[None]:
        """If the last run's build will serve again, the files get their last times back, so that it looks current."""
        files = [path for path in self._files if path.is_file() and not path.is_symlink()]
        contents = {path: path.read_bytes() for path in files if path.suffix == ".py"}
        for path in files:
            last = self._times.get(path) if is_built else None
            if last is None:
                os.utime(path)
            else:
                os.utime(path, ns=(last, last))
            self._times[path] = path.stat().st_mtime_ns
        for source, content in contents.items():
            for cache in bytecode_files(source):
                cache.unlink(missing_ok=True)
            for cache, compiled in self._kept.get((source, content), {}).items():
                cache.parent.mkdir(exist_ok=True)
                cache.write_bytes(compiled[: _STAMP.start] + _stamp(source) + compiled[_STAMP.stop :])
        stamps = {source: _stamp(source) for source in contents}
        yield
        for source, content in contents.items():
            with suppress(FileNotFoundError):
                caches = {cache: cache.read_bytes() for cache in bytecode_files(source)}
                self._kept[source, content] = {
                    cache: compiled for cache, compiled in caches.items() if compiled[_STAMP] == stamps[source]
                }
