"""A pool whose jobs are tasks on a Dask cluster. What no worker can do is done in the command's own process."""

import hashlib
import os
import pickle
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Generic

from distributed import Client, KilledWorker

from twintrace.cluster.blob_store import BlobStore
from twintrace.cluster.worker_registry import WorkerRegistry
from twintrace.cluster.worker_session import perform
from twintrace.model.errors import InvalidError
from twintrace.system.machine_locks import alone, sharing
from twintrace.system.pool import Job, LocalPool, NotHereError, Result, WorkerSpec

_GLANCE_SECONDS = 0.25
_FETCH_SECONDS = 60


class _WorkersLostError(Exception):
    """All those that a task could go to have left."""


class ClusterPool(Generic[Job, Result]):
    """Dask places each task, and does it again if its worker dies.

    Only `width` tasks are out at a time. The others wait here, where they can be cancelled as in the local pool.
    """

    def __init__(
        self,
        client: Client,
        spec: WorkerSpec[Job, Result],
        *,
        local_width: int = 1,
        most: int | None = None,
        log: Callable[[str], None] = lambda message: None,
    ) -> None:
        """`local_width` is for when no worker is fit. `log` hears, from any thread, why work is not spread."""
        self._client = client
        self._spec = spec
        self._log = log
        self._command = os.urandom(8).hex()
        self._closed = False
        self._is_bound_home = False
        self._digests: dict[Path, str] = {}
        self._sending = threading.Lock()
        self._here = LocalPool(partial(spec.worker, None), local_width)
        self._room_here = threading.Semaphore(local_width)
        client.register_plugin(BlobStore())
        self._ask("begin", client=client.id)
        self._registry = WorkerRegistry(client, self._command, spec, log)
        available = self._registry.width or local_width
        self.width = min(available, most or available)
        self._threads = ThreadPoolExecutor(self.width)

    def submit(self, job: Job) -> Future[Result]:
        return self._threads.submit(self._work, job)

    def _work(self, job: Job) -> Result:
        if self._spec.is_timed:
            # Packing comes before any job that is done here: it would slow that, and take along that job's patches.
            self._archives(job)
            if self._room_here.acquire(blocking=False):
                return self._do_here(job)
        may_leave = True
        while not self._closed:
            away = self._registry.away() if may_leave else []
            archives = self._archives(job) if away else None
            if not (workers := self._registry.at_home() + (away if archives is not None else [])):
                break
            try:
                return self._do_on(workers, pickle.dumps((job, archives or {})))
            except _WorkersLostError:
                continue
            except NotHereError as error:
                if archives is None:
                    break
                may_leave = False
                self._keep_home(str(error), for_good=error.holds_for_all)
        self._room_here.acquire()
        return self._do_here(job)

    def _do_here(self, job: Job) -> Result:
        """Gives back the room that was taken for it."""
        try:
            with (alone if self._spec.is_timed else sharing)(self._check_open):
                self._check_open()
                return self._here.submit(job).result()
        finally:
            self._room_here.release()

    def _check_open(self) -> None:
        if self._closed:
            raise InvalidError("the command has ended")

    def _do_on(self, workers: list[str], task: bytes) -> Result:
        key = f"twintrace-{os.urandom(16).hex()}"
        future, answer = self._client.submit(perform, self._command, task, key=key, workers=workers), None
        # Dask fetches for several threads in one call, and a timeout in the middle of it cancels that for them all.
        is_done = threading.Event()
        future.add_done_callback(lambda _: is_done.set())  # type: ignore[no-untyped-call]
        try:
            while answer is None:
                if self._closed or not self._registry.has_any(workers):
                    raise _WorkersLostError
                with suppress(TimeoutError):
                    answer = future.result(_FETCH_SECONDS) if is_done.wait(_GLANCE_SECONDS) else None
        except (KilledWorker, CancelledError, OSError) as error:
            raise NotHereError(f"the cluster gave the task up ({type(error).__name__})") from None
        finally:
            future.release()  # type: ignore[no-untyped-call]
        outcome: tuple[Result, Exception | None] = pickle.loads(answer)
        if outcome[1]:
            raise outcome[1]
        return outcome[0]

    def _archives(self, job: Job) -> dict[Path, str] | None:
        """The digest of each thing that the job needs, once the scheduler has it. None if the job cannot leave."""
        needed: Sequence[Path] | None = self._spec.needs(job)
        with self._sending:
            if needed is None or self._is_bound_home:
                return None
            try:
                for path in (each for each in needed if each not in self._digests):
                    packed = self._spec.pack(path)
                    digest = hashlib.sha256(packed).hexdigest()
                    if digest not in self._digests.values():
                        self._ask("put", digest=digest, packed=packed)
                    self._digests[path] = digest
            except InvalidError as error:
                self._keep_home(str(error), for_good=True)
                return None
            return {path: self._digests[path] for path in needed}

    def _keep_home(self, reason: str, *, for_good: bool) -> None:
        if not self._is_bound_home and not self._closed:
            self._is_bound_home |= for_good
            self._log(f"{'The work stays' if for_good else 'A task is done again'} on this machine: {reason}")

    def _ask(self, what: str, **arguments: object) -> None:
        handler = getattr(self._client.scheduler, f"twintrace_{what}")
        self._client.sync(handler, command=self._command, **arguments)  # type: ignore[no-untyped-call]

    def close(self) -> None:
        self._closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._here.close()
        self._registry.close()
        if self._client.status == "running":
            with suppress(OSError):
                self._ask("end", callback_timeout=5)
        self._threads.shutdown()
