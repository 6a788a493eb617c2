"""The process between twintrace and an agent, which sees to it that nothing of the agent's is left running.

Coding agents start their tools in sessions of their own, so ending a process group is not enough. This one adopts
orphans, and ends every descendant when the agent exits, when the file that cancels it appears, or when its own input
closes, as it does however twintrace ends. No process id is ever stored.
"""

import os
import select
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from twintrace.system.processes import Child, adopt_orphans

NOT_EXECUTABLE, NOT_FOUND = 126, 127
_GRACE_SECONDS = 3
_POLL_SECONDS = 0.02
_CENSUS_SECONDS = 1


class _Family:
    """Where orphans cannot be adopted, those that were once seen are still known. psutil tells a reused id."""

    def __init__(self, agent: Child) -> None:
        self._agent = agent
        self._seen: set[psutil.Process] = set()

    def living(self) -> set[psutil.Process]:
        known, self._seen = self._seen.union(psutil.Process().children(recursive=True)), set()
        for process in known:
            with suppress(psutil.Error, ChildProcessError):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    self._seen.add(process)
                elif process.pid != self._agent.process.pid:
                    os.waitpid(process.pid, os.WNOHANG)
        return self._seen

    def signal(self, number: int) -> int:
        """Gives how many it reached."""
        reached = 0
        for process in self.living():
            with suppress(psutil.Error):
                process.send_signal(number)
                reached += 1
        return reached

    def end(self) -> None:
        self.signal(signal.SIGTERM)
        deadline = time.monotonic() + _GRACE_SECONDS
        while self.living() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        while self.signal(signal.SIGKILL):
            time.sleep(_POLL_SECONDS)


def keep(cancel_file: Path, given: Path, cwd: Path, command: list[str]) -> int:
    """Gives the exit code as a shell would."""
    signals: list[int] = []
    for ending in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(ending, lambda number, _: signals.append(number))
    adopt_orphans()
    try:
        with given.open("rb") as stdin:
            agent = Child(command, cwd=cwd, stdin=stdin, stdout=sys.stdout.fileno(), stderr=sys.stdout.fileno())
    except OSError as error:
        print(f"cannot start {command[0]}: {error.strerror}")
        return NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE
    family, next_census = _Family(agent), 0.0
    while agent.process.poll() is None and not signals and not cancel_file.exists():
        if select.select([sys.stdin], [], [], _POLL_SECONDS)[0]:
            break
        if time.monotonic() > next_census:
            family.living()
            next_census = time.monotonic() + _CENSUS_SECONDS
    family.end()
    code = agent.process.wait()
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(keep(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4:]))
