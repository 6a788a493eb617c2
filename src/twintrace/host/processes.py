"""Child processes that do not outlive us, even when we are killed."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from twintrace.host.owners import inherited

# Its input closes when we end, however that happens.
_GUARD = 'read _; kill -s KILL -- "-$1" 2>/dev/null; [ -z "$2" ] || rm -rf -- "$2" || { sleep 1; rm -rf -- "$2"; }'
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
        scratch: str = "",
    ) -> None:
        """The folder `scratch` is removed when the process has ended."""
        self.process = subprocess.Popen(
            command,
            cwd=cwd,
            env=environment,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            bufsize=0,
            pass_fds=inherited(),
            start_new_session=True,
        )
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "guard", str(self.process.pid), scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=inherited(),
            start_new_session=True,
        )

    def stop(self, grace_seconds: float = 0) -> None:
        """Ends the process and all that it started. With a grace period, it is first asked to end."""
        if self._guard.returncode is not None:
            return
        if grace_seconds:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(self.process.pid, signal.SIGTERM)
                self.process.wait(grace_seconds)
        self._guard.communicate()
        self.process.wait()


def adopt_orphans() -> bool:
    import ctypes

    return sys.platform == "linux" and not ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
