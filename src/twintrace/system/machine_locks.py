"""Taking turns on this machine, so that timed work has it to itself. The locks are files in the data folder."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path

from twintrace.system.locks import lock
from twintrace.system.paths import data_folder

Check = Callable[[], None]
"""Is called from time to time during a wait, and ends it by raising."""

ALONE_VARIABLE = "TWINTRACE_HAS_MACHINE"
"""Tells a process that whoever started it holds `alone()` on its behalf."""
_SECONDS_BETWEEN_TRIES = 0.1


@contextmanager
def _locked(path: Path, shared: bool, check: Check | None) -> Iterator[None]:
    while True:
        with lock(path, shared=shared, wait=check is None) as had:
            if had:
                yield
                return
        if check:
            check()
        time.sleep(_SECONDS_BETWEEN_TRIES)


@contextmanager
def turn(name: str, *, shared: bool, check: Check | None = None, overtakes: bool = False) -> Iterator[None]:
    """Whoever waits does so in the one doorway, so that a stream of sharers cannot keep the lock from the others.

    A holder must therefore never wait for work that asks for the same lock. One that `overtakes` waits only for
    the holders, and not for those who are waiting.
    """
    folder = data_folder() / "machine"
    with ExitStack() as held:
        with _locked(folder / f"{name}.doorway", False, check) if not overtakes else nullcontext():
            held.enter_context(_locked(folder / name, shared, check))
        yield


def sharing(check: Check | None = None) -> AbstractContextManager[None]:
    return nullcontext() if os.environ.get(ALONE_VARIABLE) else turn("cores", shared=True, check=check)


def alone(check: Check | None = None) -> AbstractContextManager[None]:
    return nullcontext() if os.environ.get(ALONE_VARIABLE) else turn("cores", shared=False, check=check)
