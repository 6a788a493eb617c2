"""Makes the requests for scripts, styles, images and fonts wait their turn. Each has a thread of its own."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

_TIMEOUT_SECONDS = 5


@dataclass(eq=False)
class _Load:
    url: str
    may_go: threading.Event = field(default_factory=threading.Event)
    is_done: threading.Event = field(default_factory=threading.Event)


class HeldLoads:
    def __init__(self) -> None:
        self.count = 0
        self._lock = threading.Lock()
        self._is_holding = False
        self._unfinished: set[_Load] = set()

    @contextmanager
    def turn(self, url: str) -> Iterator[None]:
        load = _Load(url)
        with self._lock:
            self.count += 1
            self._unfinished.add(load)
            if not self._is_holding:
                load.may_go.set()
        load.may_go.wait()
        try:
            yield
        finally:
            with self._lock:
                self._unfinished.discard(load)
            load.is_done.set()

    def hold(self) -> None:
        self._is_holding = True

    def let_go(self) -> None:
        with self._lock:
            self._is_holding = False
            while self._unfinished:
                self._unfinished.pop().may_go.set()

    def finish_one(self) -> bool:
        """False if there is none. They go by address, since the order in which they reach a proxy is a race."""
        with self._lock:
            if not (load := min(self._unfinished, key=lambda each: each.url, default=None)):
                return False
            self._unfinished.remove(load)
        load.may_go.set()
        load.is_done.wait(_TIMEOUT_SECONDS)
        return True
