"""Asking a task to stop. The request is a file named after the task's owner, so it can reach no other process."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from twintrace.tasks.paths import task_path

_POLL_SECONDS = 0.1


class Cancelled(BaseException):
    """Like Ctrl-C, it is not for the code that it passes through to catch."""


class Cancellation:
    def __init__(self, owner: str) -> None:
        self.file: Path = task_path(f"{owner}.cancel")

    def request(self) -> None:
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.touch()

    def forget(self) -> None:
        self.file.unlink(missing_ok=True)

    def check(self) -> None:
        if self.file.exists():
            raise Cancelled

    @contextmanager
    def interrupting(self) -> Iterator[None]:
        """For work that never calls `check`. Only the main thread can be interrupted; another finishes the work."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        ended, thread = threading.Event(), threading.get_ident()

        def interrupt(*_: object) -> None:
            if not ended.is_set():
                self.check()

        def watch() -> None:
            while not ended.wait(_POLL_SECONDS):
                if self.file.exists():
                    return signal.pthread_kill(thread, signal.SIGUSR1)
            return None

        before, watcher = signal.signal(signal.SIGUSR1, interrupt), threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()
            signal.signal(signal.SIGUSR1, before)
