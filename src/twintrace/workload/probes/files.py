"""Probes on files, which the system wakes."""

import codecs
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from twintrace.core.assertions import AssertionResult
from twintrace.model.errors import InvalidError
from twintrace.system.event_recorder import Lines, Recorder
from twintrace.workload.probes import Emit, pattern_of

_CHANGES: list[type[events.FileSystemEvent]] = [
    *(events.FileCreatedEvent, events.FileModifiedEvent, events.FileDeletedEvent, events.FileMovedEvent),
    *(events.DirCreatedEvent, events.DirDeletedEvent, events.DirMovedEvent),
]
_IN_FLIGHT_SECONDS = 0.01


@contextmanager
def _watching(path: Path, on_change: Callable[[str], None]) -> Iterator[None]:
    """Tells of `create`, `write` and `delete`, or asks for a `look`. The path and its folders need not exist yet."""
    observer, serial = Observer(), threading.Lock()
    watches: dict[Path, ObservedWatch] = {}

    def watch() -> None:
        """Every folder on the way that exists, from the nearest one that existed at the start."""
        for folder in (path, *path.parents):
            with suppress(OSError):
                if folder.is_dir() and folder not in watches:
                    watches[folder] = observer.schedule(Handler(), str(folder), event_filter=_CHANGES)
            if folder == anchor:
                return

    anchor = next(folder for folder in path.parents[len(path.parents) > 1 :] if folder.is_dir())

    class Handler(events.FileSystemEventHandler):
        def on_any_event(self, event: events.FileSystemEvent) -> None:
            source, destination = Path(os.fsdecode(event.src_path)), Path(os.fsdecode(event.dest_path))
            with serial:
                if event.is_directory:
                    # The watch of a folder that has gone would stand in the way of one for its successor.
                    if event.event_type in ("deleted", "moved") and source in watches:
                        observer.unschedule(watches.pop(source))
                    watch()
                if path in (source, destination):
                    kinds = {"created": "create", "modified": "write", "deleted": "delete"}
                    on_change(kinds.get(event.event_type) or ("delete" if source == path else "create"))
                elif source.parent == path or event.is_directory:
                    on_change("look")

    watch()
    observer.start()
    try:
        yield
    finally:
        time.sleep(_IN_FLIGHT_SECONDS)
        observer.stop()
        observer.join()
        on_change("look")


@contextmanager
def watch_file(name: str, cwd: Path | None, emit: Emit) -> Iterator[None]:
    path = Path(cwd or "", name).resolve()

    def facts() -> tuple[int, int] | None:
        with suppress(OSError):
            status = path.stat()
            return status.st_size, status.st_mtime_ns
        return None

    last = facts()
    exists = last is not None

    def on_change(kind: str) -> None:
        nonlocal last, exists
        now = facts()
        if kind == "look":
            kind = "" if now == last and exists == bool(now) else "write" if now else "delete"
        if kind == "delete" and not exists:
            kind = ""
        # A file that is renamed over another is new to the system, but written as far as a reader is concerned.
        elif kind in ("create", "write"):
            kind = "write" if exists else "create"
        if kind:
            last, exists = now, kind != "delete"
            emit(f"fs.{kind}", path=name, exists=exists, len=now[0] if now and exists else None)

    with _watching(path, on_change):
        yield


class _Log:
    """Follows a name across truncation and rotation. The old file is read to its end before the new one."""

    def __init__(self, path: Path, recorder: Recorder, on_line: Callable[[bytes], None]) -> None:
        self._path = path
        self._recorder = recorder
        self._on_line = on_line
        self._lines = Lines(recorder, str(path))
        self._file: BinaryIO | None = None
        self._decoder: codecs.IncrementalDecoder | None = None
        with suppress(OSError):
            self._file = path.open("rb")
            self._file.seek(0, os.SEEK_END)

    @property
    def was_opened(self) -> bool:
        return self._file is not None

    def read(self, _: str = "") -> None:
        if self._file:
            if os.fstat(self._file.fileno()).st_size < self._file.tell():
                self._finish_file()
                self._file.seek(0)
            while not self._recorder.excess and (chunk := self._file.read(1 << 16)):
                self._decoder = self._decoder or _decoder_for(self._file)
                for line in self._lines.feed(self._decoder.decode(chunk).encode()):
                    self._on_line(line)
        with suppress(OSError):
            is_new = not self._file or not os.path.samestat(os.fstat(self._file.fileno()), self._path.stat())
            if is_new and self._path.is_file():
                following = self._path.open("rb")
                self.close()
                self._file = following
                self.read()

    def _finish_file(self) -> None:
        for line in self._lines.finish():
            self._on_line(line)
        self._decoder = None

    def close(self) -> None:
        self._finish_file()
        if self._file:
            self._file.close()


def _decoder_for(file: BinaryIO) -> codecs.IncrementalDecoder:
    """By the mark at the start of the file, since a log is read from its end."""
    marks = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
    return codecs.getincrementaldecoder(marks.get(os.pread(file.fileno(), 2, 0), "utf-8"))("replace")


@contextmanager
def tail_log(
    name: str, cwd: Path | None, grep: str | None, recorder: Recorder, emit: Emit, verdicts: list[AssertionResult]
) -> Iterator[None]:
    """A log that never exists has no forbidden line either, so that is an error and no pass."""
    pattern = pattern_of(grep) if grep else None

    def on_line(content: bytes) -> None:
        line = content.decode().removeprefix("\ufeff").removesuffix("\r")
        emit("log.line", path=name, line=line)
        if pattern and pattern.search(line):
            emit("log.match", path=name, line=line, pattern=grep)

    path = Path(cwd or "", name).resolve()
    if path.exists() and not path.is_file():
        raise InvalidError(f"the log {name} is not a regular file")
    log = _Log(path, recorder, on_line)
    try:
        with _watching(path, log.read):
            yield
    finally:
        log.close()
    if not log.was_opened:
        cause = "could not be read" if path.exists() else "never existed"
        verdicts.append(AssertionResult(f"log.tail:{name}", "error", f"the log {path} {cause}, so nothing was watched"))
