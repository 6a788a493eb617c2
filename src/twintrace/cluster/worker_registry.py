"""Which workers may do a command's jobs. It follows the cluster as workers come and go."""

import pickle
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from distributed import Client

from twintrace.cluster.worker_session import Description, describe, enlist, this_machine, vacate
from twintrace.system.pool import WorkerSpec

_LOOK_SECONDS = 1
# A worker that is frozen, or whose machine is being timed, must not hold up a command. It may join later.
TIMEOUT_SECONDS = 5.0


class WorkerRegistry:
    def __init__(self, client: Client, command: str, spec: WorkerSpec[Any, Any], log: Callable[[str], None]) -> None:
        self._client = client
        self._command = command
        self._spec = spec
        self._log = log
        self._ours = describe(spec)
        self._threads: dict[str, int] = {}
        self._asked: set[str] = set()
        self._machines: dict[str, str | None] = {}
        """By the address of each worker that has answered. None if it is unfit."""
        self._closed = threading.Event()
        _await_all(self._look())
        threading.Thread(target=self._follow, daemon=True).start()

    @property
    def width(self) -> int:
        """Workers that have yet to answer count, unless jobs are timed: then each machine counts once."""
        if self._spec.is_timed:
            return len(self.away()) + 1
        return sum(threads for address, threads in self._threads.items() if self._machines.get(address, True))

    def at_home(self) -> list[str]:
        """None for timed jobs, which the command does itself on its own machine, since it holds the locks there."""
        return [] if self._spec.is_timed else [each for each, machine in self._fit() if machine == self._ours.machine]

    def away(self) -> list[str]:
        fit = [(address, machine) for address, machine in self._fit() if machine != self._ours.machine]
        if self._spec.is_timed:
            return list({machine: address for address, machine in fit}.values())
        return [address for address, _ in fit]

    def has_any(self, addresses: list[str]) -> bool:
        return any(address in self._threads for address in addresses)

    def _fit(self) -> list[tuple[str, str]]:
        return [(address, machine) for address in sorted(self._threads) if (machine := self._machines.get(address))]

    def _follow(self) -> None:
        try:
            while not self._closed.wait(_LOOK_SECONDS):
                self._look()
        # Dask has many ways to say that its scheduler has gone.
        except Exception:
            self._threads = {}

    def _look(self) -> list[threading.Thread]:
        self._threads = self._client.nthreads()  # type: ignore[no-untyped-call]
        new, self._asked = self._threads.keys() - self._asked, set(self._threads)
        for address in new:
            self._machines.pop(address, None)
        return [_in_background(self._enlist, address) for address in new]

    def _enlist(self, address: str) -> None:
        arguments = (self._command, this_machine(), pickle.dumps(self._spec))
        try:
            answer: Description | str = self._client.run(enlist, *arguments, workers=[address])[address]
        except Exception as error:
            answer = f"it could not be asked ({error!r})"
        fault = (
            answer
            if isinstance(answer, str)
            else _difference(self._ours.environment_fingerprint, answer.environment_fingerprint)
        )
        self._machines[address] = None if fault or isinstance(answer, str) else answer.machine
        if fault and not self._closed.is_set():
            self._log(f"The worker at {address} is left out: {fault}")

    def close(self) -> None:
        """Waits for the workers to clear up, so that nothing runs once the command has ended."""
        self._closed.set()
        _await_all([_in_background(self._vacate, address) for address, _ in self._fit()])

    def _vacate(self, address: str) -> None:
        with suppress(Exception):
            self._client.run(vacate, self._command, workers=[address])


def _difference(ours: dict[str, str], theirs: dict[str, str]) -> str:
    return "; ".join(
        f"for {name} it has {theirs.get(name)}, and the command has {value}"
        for name, value in ours.items()
        if theirs.get(name) != value
    )


def _in_background(ask: Callable[[str], None], address: str) -> threading.Thread:
    """Not in an executor, which would wait at exit for a worker that never answers."""
    thread = threading.Thread(target=ask, args=(address,), daemon=True)
    thread.start()
    return thread


def _await_all(threads: list[threading.Thread]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
