"""Spreads jobs over workers, each of which owns something costly, such as a browser."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from queue import LifoQueue
from typing import Generic, Protocol, TypeVar

from twintrace.system.cgroups import cpu_quotas

Job = TypeVar("Job", contravariant=True)
Result = TypeVar("Result")
Result_co = TypeVar("Result_co", covariant=True)


class Worker(Protocol[Job, Result_co]):
    def __call__(self, job: Job, /) -> Result_co: ...

    def close(self) -> None:
        """May be called from another thread during a job, which must then end soon."""


class Pool(Protocol[Job, Result]):
    @property
    def width(self) -> int:
        """How many jobs run at once."""

    def submit(self, job: Job) -> Future[Result]: ...


class WorkerSpec(Protocol[Job, Result_co]):
    """What another process, perhaps on another machine, needs to do a command's jobs. It is sent there pickled."""

    @property
    def is_timed(self) -> bool:
        """Whether each job must have a machine to itself."""

    def environment_fingerprint(self) -> dict[str, str]:
        """What results depend on, as it is in this process. A worker that differs from the command gets no job."""

    def needs(self, job: Job, /) -> Sequence[Path] | None:
        """The files and folders that the job reads, or None if only the command's own machine can do it."""

    def pack(self, path: Path, /) -> bytes:
        """One of those, as an archive."""

    def worker(self, copies: Mapping[Path, Path] | None, /) -> Worker[Job, Result_co]:
        """On another machine, `copies` has gained what a job needs by the time that it starts."""


class NotHereError(Exception):
    """A job turned out to need the command's own machine, and is to be done again there."""

    def __init__(self, reason: str, *, holds_for_all: bool = False) -> None:
        super().__init__(reason)
        self.holds_for_all = holds_for_all


class LocalPool(Generic[Job, Result]):
    """Workers on threads. That is enough, since their work is done in other processes."""

    def __init__(self, make_worker: Callable[[], Worker[Job, Result]], width: int) -> None:
        self.width = width
        self._workers = [make_worker() for _ in range(width)]
        # The most recent worker goes first, so one that has never been needed is never started.
        self._idle: LifoQueue[Worker[Job, Result]] = LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(width)

    def submit(self, job: Job) -> Future[Result]:
        return self._threads.submit(self._work, job)

    def _work(self, job: Job) -> Result:
        worker = self._idle.get()
        try:
            return worker(job)
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        with ThreadPoolExecutor(self.width) as closing:
            for worker in self._workers:
                closing.submit(worker.close)
        self._threads.shutdown()


def cores() -> int:
    """Those that this process may run on, but no more than a container's CPU quota lets it keep busy."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *map(math.ceil, cpu_quotas())])
