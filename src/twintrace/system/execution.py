"""Runs a program to its end, or until it passes a limit."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import IO

import msgspec

from twintrace.core.limits import KEPT_OUTPUT, MOST_OUTPUT, megabytes
from twintrace.system.event_recorder import Recorder
from twintrace.system.memory import SHORTAGE, has_memory
from twintrace.system.processes import Child, adopt_orphans
from twintrace.system.signals import uninterrupted

_SECONDS_BETWEEN_LOOKS = 0.1
# A process that we start reports our own peak memory as its own, so the command runs in its child, which kills the
# parent to become ours. It is not put in the background, where a shell would have it ignore SIGINT.
_IN_GRANDCHILD = '(read pid _ </proc/self/stat; echo $pid >"$0"; kill -9 $$; read _; exec "$@" </dev/null); exit'
_PR_SET_CHILD_SUBREAPER = 36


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


def execute(
    command: Sequence[str],
    cwd: Path,
    environment: Mapping[str, str],
    scratch: Path,
    timeout: float,
    *,
    recorder: Recorder | None = None,
    own_memory: bool = False,
) -> Execution:
    """Output goes to files, so a child that keeps it open cannot hold us up. The whole group is ended afterwards.

    A limit that is passed stops the program, and is left in the recorder.
    """
    recorder = recorder or Recorder()
    with ExitStack() as stack:
        stdout, stderr = (stack.enter_context(_nameless_file(scratch / name)) for name in (".stdout", ".stderr"))
        began = time.perf_counter()
        with _adopting_orphans() if own_memory else nullcontext(False) as apart:
            started = ["/bin/sh", "-c", _IN_GRANDCHILD, str(scratch / ".pid"), *command] if apart else command
            stdin = PIPE if apart else DEVNULL
            child = Child(started, cwd=cwd, environment=environment, stdin=stdin, stdout=stdout, stderr=stderr)
            stack.callback(child.stop)
            pid, opener = child.process.pid, child.process.stdin
            if opener:
                child.process.wait()
                # That was only the launcher. Until the command has ended, it has not succeeded.
                child.process.returncode = None
                pid = int((scratch / ".pid").read_text())
                (scratch / ".pid").unlink()
        expired, ended, deadline = threading.Event(), threading.Event(), time.monotonic() + timeout

        def watch() -> None:
            while not recorder.excess and not expired.is_set():
                if ended.wait(min(_SECONDS_BETWEEN_LOOKS, deadline - time.monotonic())):
                    return
                if _size(stdout) + _size(stderr) > MOST_OUTPUT:
                    recorder.excess = f"it printed more than the limit of {megabytes(MOST_OUTPUT)}"
                elif not has_memory():
                    recorder.excess = SHORTAGE
                elif time.monotonic() >= deadline:
                    expired.set()
            for number in (signal.SIGTERM, signal.SIGKILL):
                with suppress(ProcessLookupError):
                    os.killpg(child.process.pid, number)
                if ended.wait(2):
                    return

        watcher = threading.Thread(target=watch, daemon=True)
        with uninterrupted():
            watcher.start()
            stack.callback(watcher.join)
            stack.callback(ended.set)
        if opener:
            began = time.perf_counter()
            opener.close()
        _, status, usage = os.wait4(pid, 0)
        wall_ms = (time.perf_counter() - began) * 1000
        code = child.process.returncode = os.waitstatus_to_exitcode(status)
        peak = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
        cpu_ms = (usage.ru_utime + usage.ru_stime) * 1000
        return Execution(
            pid,
            code,
            expired.is_set(),
            round(wall_ms, 3),
            round(cpu_ms, 3),
            round(peak, 3),
            _tail(stdout),
            _tail(stderr),
            began,
        )


@contextmanager
def _adopting_orphans() -> Iterator[bool]:
    """Only for the launch. A daemon of the command's that became ours would stay a zombie, and so seem to be alive."""
    if not adopt_orphans():
        yield False
        return
    import ctypes

    try:
        yield True
    finally:
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


@contextmanager
def _nameless_file(path: Path) -> Iterator[IO[bytes]]:
    """Output may hold secrets, so it has no name that a crash could leave behind."""
    with path.open("a+b") as file:
        path.unlink()
        yield file


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _tail(file: IO[bytes]) -> str:
    size = _size(file)
    return os.pread(file.fileno(), min(size, KEPT_OUTPUT), max(0, size - KEPT_OUTPUT)).decode(errors="replace")
