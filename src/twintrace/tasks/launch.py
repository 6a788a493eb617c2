"""Running an agent or a gate's command under a supervisor, with its output in a log."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from twintrace.store.run_record import JOB_VARIABLE
from twintrace.system.git import outside_git
from twintrace.system.owners import inherited
from twintrace.tasks.cancellation import Cancellation

TASK_VARIABLES = "TWINTRACE_TASK_"
CANNOT_RUN = (126, 127)
"""The exit codes of a command that is not executable, or not there."""
_POLL_SECONDS = 0.05
_CHUNK_BYTES = 1 << 16


def launch(
    command: Sequence[str],
    *,
    cwd: Path,
    log: Path,
    cancellation: Cancellation,
    timeout_seconds: float | None,
    variables: Mapping[str, str] | None = None,
    given: Path | None = None,
    on_lines: Callable[[list[str]], None] | None = None,
) -> int | None:
    """Gives the exit code, or nothing if time ran out. When it returns, all that the command started has ended."""
    cancellation.check()
    passed_on = {
        name: value
        for name, value in outside_git().items()
        if name != JOB_VARIABLE and not name.startswith(TASK_VARIABLES)
    }
    deadline = time.monotonic() + (timeout_seconds or float("inf"))
    keeping = [sys.executable, "-P", "-m", "twintrace.tasks.supervisor", cancellation.file, given or os.devnull, cwd]
    cwd.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as output, log.open("rb") as written:
        written.seek(0, os.SEEK_END)
        unfinished = b""

        def relay() -> bool:
            nonlocal unfinished
            chunk = written.read(_CHUNK_BYTES) if on_lines else b""
            whole, has_line, unfinished = (unfinished[-_CHUNK_BYTES:] + chunk).rpartition(b"\n")
            if on_lines and has_line:
                on_lines(whole.decode(errors="replace").split("\n"))
            return bool(chunk)

        # Not a Child, whose guard would kill the supervisor before it has ended the rest.
        supervisor = subprocess.Popen(
            [*map(str, keeping), *command],
            env={**passed_on, **(variables or {}), "PWD": str(cwd)},
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=inherited(),
            start_new_session=True,
        )
        try:
            while (code := supervisor.poll()) is None and time.monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    supervisor.wait(0 if relay() else _POLL_SECONDS)
        finally:
            supervisor.communicate()
        cancellation.check()
        while relay():
            pass
        if on_lines and unfinished:
            on_lines([unfinished.decode(errors="replace")])
    return code
