"""Runs a program to its end on one clock, and stamps the events that it emits as they arrive."""

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import IO, Any

import msgspec

from twintrace.core.timeline import Event
from twintrace.host.processes import Child, adopt_orphans

_LONGEST_LINE = 1 << 20
_KEPT_OUTPUT = 1 << 20
_END = b"\0end"
# The shell that we start would report our own peak memory as its own, so the command runs in its child.
_IN_GRANDCHILD = 'exec 3<&0; { read _ <&3; exec "$@" 3<&-; } & echo $! >"$0"'


class Recorder:
    """The one clock of a run, and what was seen on it. Any thread may add to it."""

    def __init__(self) -> None:
        self.epoch_ns = time.time_ns()
        self.events: list[Event] = []
        self.lines: list[tuple[float, bytes]] = []
        """What the program has written to its event pipe so far. It is parsed when the program has ended."""
        self._began = time.perf_counter()

    def now(self) -> float:
        return self.since(time.perf_counter())

    def since(self, counter: float) -> float:
        """The time on this clock of a reading of `time.perf_counter`."""
        return round((counter - self._began) * 1000, 3)

    def emit(self, source: str, event: str, /, **data: Any) -> None:
        self.events.append(
            Event(self.now(), source, event, {name: value for name, value in data.items() if value is not None})
        )


class Execution(msgspec.Struct, frozen=True):
    pid: int
    exit_code: int
    """Negative for a signal."""
    timed_out: bool
    wall_ms: float
    cpu_ms: float
    peak_megabytes: float
    stdout: str
    stderr: str
    began: float = 0


def parse_event_line(line: str, t_ms: float) -> Event:
    """`source.event`, then optionally a JSON object."""
    key, *rest = line.split(None, 1)
    source, _, event = key.partition(".")
    try:
        data = json.loads(rest[0], parse_constant=int) if rest else {}
        json.dumps(data, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError):
        data = None
    if not source or not event or not isinstance(data, dict):
        raise ValueError(
            f"`{line[:200]}` was written to $TWINTRACE_EVENTS, but is not source.event and an optional JSON object"
        )
    return Event(t_ms, source, event, data)


@contextmanager
def event_pipe(path: Path, recorder: Recorder, on_fault: Callable[[str], None]) -> Iterator[list[Event]]:
    """A named pipe that anything can append lines to. The list is filled once the block has ended."""
    os.mkfifo(path)
    # Open for writing too, so that it never reads as ended between two writers.
    descriptor = os.open(path, os.O_RDWR)
    lines = recorder.lines
    events: list[Event] = []

    def read() -> None:
        rest = b""
        while True:
            chunk = os.read(descriptor, 1 << 16)
            now = recorder.now()
            *whole, rest = (rest[:_LONGEST_LINE] + chunk).split(b"\n")
            lines.extend((now, line) for line in whole if line != _END)
            if _END in whole:
                return

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    try:
        yield events
    finally:
        os.write(descriptor, b"\n" + _END + b"\n")
        reader.join()
        os.close(descriptor)
        path.unlink(missing_ok=True)
    for now, line in lines:
        try:
            if text := line.decode("utf-8-sig", errors="replace").strip():
                events.append(parse_event_line(text, now))
        except ValueError as error:
            on_fault(str(error))


def execute(
    command: Sequence[str],
    cwd: Path,
    environment: Mapping[str, str],
    scratch: Path,
    timeout: float,
    *,
    own_memory: bool = False,
) -> Execution:
    """Output goes to files, so a child that keeps it open cannot hold us up. The whole group is ended afterwards."""
    with ExitStack() as stack:
        stdout, stderr = (stack.enter_context(_nameless_file(scratch / name)) for name in (".stdout", ".stderr"))
        apart = own_memory and adopt_orphans()
        began = time.perf_counter()
        started = ["/bin/sh", "-c", _IN_GRANDCHILD, str(scratch / ".pid"), *command] if apart else command
        child = Child(
            started, cwd=cwd, environment=environment, stdin=PIPE if apart else DEVNULL, stdout=stdout, stderr=stderr
        )
        stack.callback(child.stop)
        pid, opener = child.process.pid, child.process.stdin
        if opener:
            child.process.wait()
            pid = int((scratch / ".pid").read_text())
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            for number in (signal.SIGTERM, signal.SIGKILL):
                with suppress(ProcessLookupError):
                    os.killpg(child.process.pid, number)
                if timer.finished.wait(2):
                    return

        timer = threading.Timer(timeout, expire)
        timer.daemon = True
        timer.start()
        stack.callback(timer.cancel)
        if opener:
            began = time.perf_counter()
            opener.close()
        _, status, usage = os.wait4(pid, 0)
        wall_ms = (time.perf_counter() - began) * 1000
        code = child.process.returncode = os.waitstatus_to_exitcode(status)
        megabytes = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
        cpu_ms = (usage.ru_utime + usage.ru_stime) * 1000
        return Execution(
            pid,
            code,
            expired.is_set(),
            round(wall_ms, 3),
            round(cpu_ms, 3),
            round(megabytes, 3),
            _tail(stdout),
            _tail(stderr),
            began,
        )


@contextmanager
def _nameless_file(path: Path) -> Iterator[IO[bytes]]:
    """Output may hold secrets, so it has no name that a crash could leave behind."""
    with path.open("a+b") as file:
        path.unlink()
        yield file


def _tail(file: IO[bytes]) -> str:
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), min(size, _KEPT_OUTPUT), max(0, size - _KEPT_OUTPUT)).decode(errors="replace")
