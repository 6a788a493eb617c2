"""Lets a search stop at once, whichever replay it is waiting for."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass

from twintrace.browser.replay import Job, ReplayResult
from twintrace.system.pool import Pool

_SECONDS_BETWEEN_CHECKS = 0.05


class SearchCancelledError(Exception):
    """The search was asked to stop."""


def await_replay(future: Future[ReplayResult], cancelled: Callable[[], bool]) -> ReplayResult:
    while not cancelled():
        if future.done():
            return future.result()
        wait([future], _SECONDS_BETWEEN_CHECKS)
    raise SearchCancelledError


class _CancellableFuture(Future[ReplayResult]):
    def __init__(self, future: Future[ReplayResult], cancelled: Callable[[], bool]) -> None:
        super().__init__()
        self._future = future
        self._is_search_cancelled = cancelled

    def result(self, timeout: float | None = None) -> ReplayResult:
        return await_replay(self._future, self._is_search_cancelled)

    def cancel(self) -> bool:
        return self._future.cancel()


@dataclass(frozen=True)
class CancellablePool:
    """Once `cancelled` says so, asking for the result of any job raises `SearchCancelledError`."""

    pool: Pool[Job, ReplayResult]
    cancelled: Callable[[], bool]

    @property
    def width(self) -> int:
        return self.pool.width

    def submit(self, job: Job) -> Future[ReplayResult]:
        return _CancellableFuture(self.pool.submit(job), self.cancelled)
