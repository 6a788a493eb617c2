"""Finding, starting and stopping this machine's daemon, from outside it."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from twintrace.cluster import jobs
from twintrace.cluster.credentials import Credentials
from twintrace.cluster.endpoint import Endpoint
from twintrace.core.words import counted
from twintrace.model.base import encode
from twintrace.model.cluster import DaemonFile
from twintrace.model.errors import InvalidError
from twintrace.system.files import read_json, write_atomically
from twintrace.system.locks import lock
from twintrace.system.owners import is_alive
from twintrace.system.paths import data_folder
from twintrace.system.pool import cores

_START_SECONDS = 90
_STOP_SECONDS = 3 * jobs.GRACE_SECONDS


@dataclass(frozen=True)
class Options:
    host: str = "127.0.0.1"
    port: int | None = None
    dask_port: int | None = None
    cores: int = field(default_factory=cores)

    def to_argv(self) -> list[str]:
        return [f"--{name.replace('_', '-')}={value}" for name, value in vars(self).items() if value is not None]


def _folder() -> Path:
    return data_folder() / "daemon"


def credentials(role: Literal["client", "daemon"] = "client") -> Credentials:
    return Credentials(_folder() / "certificates", role)


def ensure_certificates(*, renew: bool = False) -> None:
    with lock(_folder() / "certificates.lock", wait=True):
        if renew or not credentials().authority.exists():
            from twintrace.cluster.certificates import make_certificates

            make_certificates(credentials().folder)


@contextmanager
def only_one() -> Iterator[None]:
    with lock(_folder() / "lock") as had:
        if not had:
            raise InvalidError(f"a daemon is already running for {data_folder()}; `twintrace daemon stop` ends it")
        yield


def announce(daemon: DaemonFile) -> None:
    write_atomically(_folder() / "daemon.json", encode(daemon))


def last_known() -> DaemonFile | None:
    path = _folder() / "daemon.json"
    return read_json(path, DaemonFile) if path.exists() else None


def running() -> DaemonFile | None:
    daemon = last_known()
    return daemon if daemon and is_alive(daemon.owner) else None


def endpoint() -> Endpoint:
    if not (daemon := running()):
        raise InvalidError("no daemon is running; `twintrace daemon start` starts one")
    return Endpoint(daemon.host, daemon.port, credentials())


def start(options: Options) -> None:
    """In the background. It has answered by the time that this returns."""
    _folder().mkdir(parents=True, exist_ok=True, mode=0o700)
    log = _folder() / "daemon.log"
    with log.open("ab") as output:
        begins_at = output.tell()
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "twintrace", "daemon", "start", "--foreground", *options.to_argv()],
            cwd=_folder(),
            env=os.environ | {"TWINTRACE_DATA_DIR": str(data_folder())},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    deadline = time.monotonic() + _START_SECONDS
    while not running():
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            said = log.read_bytes()[begins_at:].decode(errors="replace").strip().splitlines()
            cause = said[-1].removeprefix("INVALID: ") if said else f"it was not ready within {_START_SECONDS} s"
            raise InvalidError(f"the daemon did not start: {cause} (see {log})")
        time.sleep(0.05)


def stop(*, force: bool = False) -> bool:
    """Gives whether there was one."""
    if not (daemon := running()):
        return False
    if not force and (busy := jobs.active()):
        raise InvalidError(
            f"the daemon has {counted(len(busy), 'job')} to finish, such as {busy[0].id}; wait, cancel, or give --force"
        )
    for ending in (signal.SIGTERM, signal.SIGKILL):
        # The daemon alone holds its owner's lock, so while that is held the id is no other process's.
        with suppress(ProcessLookupError):
            os.kill(daemon.pid, ending)
        deadline = time.monotonic() + _STOP_SECONDS
        while time.monotonic() < deadline:
            if not is_alive(daemon.owner):
                return True
            time.sleep(0.05)
    raise InvalidError(f"the daemon, process {daemon.pid}, does not end")
