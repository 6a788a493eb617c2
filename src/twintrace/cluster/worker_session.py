"""A worker's part in spreading: what it keeps for a command, from the first question to the command's end.

Jobs, results and errors travel as bytes that Dask does not look into, since it would log the arguments of a failed
task, and those may hold a login or a secret.
"""

import asyncio
import os
import pickle
import platform
import shutil
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import distributed
from distributed.utils import sync

from twintrace import __version__
from twintrace.model.errors import InvalidError
from twintrace.system.archives import unpack
from twintrace.system.machine_locks import alone, sharing
from twintrace.system.paths import data_folder
from twintrace.system.pool import NotHereError, Worker, WorkerSpec


class Description(NamedTuple):
    machine: str
    environment_fingerprint: dict[str, str]


def this_machine() -> str:
    """Processes are on one machine if they have the same loopback, files and locks. A container is its own."""
    facts = [platform.node(), str(os.getuid()), str(data_folder().resolve())]
    with suppress(OSError):
        facts.append(Path("/proc/sys/kernel/random/boot_id").read_text().strip())
        facts += [str(Path("/proc/self/ns", kind).readlink()) for kind in ("net", "mnt")]
    return " ".join(facts)


def describe(spec: WorkerSpec[Any, Any]) -> Description:
    system = {"twintrace": __version__, "system": f"{platform.system()} {platform.machine()}"}
    return Description(this_machine(), system | spec.environment_fingerprint())


class _WorkerSession:
    def __init__(self, host: distributed.Worker, command: str, spec: WorkerSpec[Any, Any], *, is_home: bool) -> None:
        self._host = host
        self._command = command
        self._spec = spec
        self._copies: dict[Path, Path] | None = None if is_home else {}
        # Dask clears this place after a worker that was killed.
        self._folder = Path(tempfile.mkdtemp(prefix="twintrace-", dir=host.local_directory)).resolve()
        self._workers: list[Worker[Any, Any]] = []
        self._idle: list[Worker[Any, Any]] = []
        self._closed = False
        self._lock = threading.Lock()

    def perform(self, job: object, archives: dict[Path, str]) -> object:
        with (alone if self._spec.is_timed else sharing)(self._check_open):
            worker = self._ready_worker(archives)
            try:
                return worker(job)
            finally:
                self._idle.append(worker)

    def _check_open(self) -> None:
        if self._closed:
            raise NotHereError("the worker has left the command")

    def _ready_worker(self, archives: dict[Path, str]) -> Worker[Any, Any]:
        with self._lock:
            self._check_open()
            if self._copies is not None:
                self._copies.update({path: self._copy(path, digest) for path, digest in archives.items()})
            if self._idle:
                return self._idle.pop()
            self._workers.append(self._spec.worker(self._copies))
            return self._workers[-1]

    def _copy(self, path: Path, digest: str) -> Path:
        place = self._folder / digest[:16]
        try:
            if not place.exists():
                packed = sync(self._host.loop, self._host.scheduler.twintrace_get, command=self._command, digest=digest)
                unpack(packed, place / (path.name or "root"))
            return next(place.iterdir())
        except OSError as error:
            shutil.rmtree(place, ignore_errors=True)
            raise NotHereError(f"it could not keep a copy of {path}: {error}") from None

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._workers:
                self._workers.pop().close()
            shutil.rmtree(self._folder, ignore_errors=True)


_tenancies: dict[str, _WorkerSession] = {}


async def enlist(command: str, home: str, spec: bytes, dask_worker: distributed.Worker) -> Description | str:
    """Gives what this worker is like, or why it can do none of the command's jobs."""
    return await asyncio.to_thread(_enlist, command, home, pickle.loads(spec), dask_worker)


def _enlist(command: str, home: str, spec: WorkerSpec[Any, Any], host: distributed.Worker) -> Description | str:
    try:
        with sharing():
            description = describe(spec)
    except InvalidError as error:
        return str(error)
    _tenancies[command] = _WorkerSession(host, command, spec, is_home=description.machine == home)

    def outlast() -> None:
        try:
            # Losing the scheduler ends the command too.
            with suppress(OSError, RuntimeError, asyncio.CancelledError):
                sync(host.loop, host.scheduler.twintrace_until_ended, command=command)
        finally:
            _vacate(command)

    threading.Thread(target=outlast, daemon=True).start()
    return description


async def vacate(command: str) -> None:
    await asyncio.to_thread(_vacate, command)


def _vacate(command: str) -> None:
    if session := _tenancies.get(command):
        session.close()
        _tenancies.pop(command, None)


def perform(command: str, task: bytes) -> bytes:
    """Gives the job's result and its error, of which one is None."""
    try:
        if not (session := _tenancies.get(command)):
            raise NotHereError("the worker has left the command")
        return pickle.dumps((session.perform(*pickle.loads(task)), None))
    except Exception as error:
        return pickle.dumps((None, error))
