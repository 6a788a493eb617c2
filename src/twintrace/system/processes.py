"""Child processes that do not outlive us, even when we are killed."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from twintrace.system.cleanup import Guard
from twintrace.system.owners import inherited

KILLED = (-signal.SIGKILL, 128 + signal.SIGKILL)
"""The exit codes of a process that was killed, and of a shell whose command was."""
_PR_SET_CHILD_SUBREAPER = 36

Stream = int | IO[bytes]


class Child:
    """A process in a session of its own, which the terminal's Ctrl-C does not reach."""

    def __init__(
        self,
        command: Sequence[str],
        *,
        cwd: Path | None = None,
        environment: Mapping[str, str] | None = None,
        stdin: Stream = subprocess.DEVNULL,
        stdout: Stream = subprocess.DEVNULL,
        stderr: Stream = subprocess.DEVNULL,
        guard: Guard | None = None,
    ) -> None:
        """A `guard` that is given acts when the process is stopped."""
        self._guard = guard or Guard()
        self._is_stopped = False
        try:
            self.process = subprocess.Popen(
                command,
                cwd=cwd,
                env={**(os.environ if environment is None else environment), **self._guard.mark},
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                bufsize=0,
                pass_fds=inherited(),
                start_new_session=True,
            )
            self._guard.watch(self.process.pid)
        except BaseException:
            self._guard.act()
            raise

    def stop(self, grace_seconds: float = 0) -> None:
        """Ends the process and all that it started. With a grace period, it is first asked to end.

        One that has succeeded may leave what it moved out of its group, as a build tool does with its daemon.
        """
        if self._is_stopped:
            return
        has_succeeded = self.process.returncode == 0
        try:
            if grace_seconds:
                with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(self.process.pid, signal.SIGTERM)
                    self.process.wait(grace_seconds)
        finally:
            self._guard.act(spare_marked=has_succeeded)
        self.process.wait()
        self._is_stopped = True


def adopt_orphans() -> bool:
    import ctypes

    return sys.platform == "linux" and not ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
