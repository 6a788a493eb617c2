"""Running the commands that build and serve an app, and saying what went wrong with them."""

import os
import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from twintrace.core.credentials import is_credential, mask_urls
from twintrace.model.errors import InvalidError
from twintrace.system.processes import Child
from twintrace.system.secrets import Masker

_ANSWER_POLL_SECONDS = 0.2
_LAST_LINES = 20
_LAST_BYTES = 8000
_MIN_SECRET_LENGTH = 8
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def _is_opaque(value: str) -> bool:
    """Variables such as `PWD` and `DESKTOP_SESSION` are named like credentials, but hold a path or a short word."""
    return len(value) >= _MIN_SECRET_LENGTH and not value.startswith("/")


class AbandonedError(Exception):
    """The other build failed, or the user gave up."""


@dataclass(frozen=True)
class BuildMonitor:
    """Joins the work on a build to whoever waits for it."""

    progress: Callable[[str], None] = lambda message: None
    abandoned: threading.Event = field(default_factory=threading.Event)

    def check(self) -> None:
        if self.abandoned.is_set():
            raise AbandonedError

    def pause(self) -> None:
        self.abandoned.wait(0.02)
        self.check()


@dataclass(frozen=True)
class Running:
    title: str
    child: Child
    log: IO[bytes]
    watch: BuildMonitor

    def failure(self, fate: str) -> InvalidError:
        start = max(0, os.fstat(self.log.fileno()).st_size - _LAST_BYTES)
        text = _COLOURS.sub("", os.pread(self.log.fileno(), _LAST_BYTES, start).decode(errors="replace"))
        # The message is stored with the run, and a failing tool may print its whole environment.
        secrets = [value for name, value in os.environ.items() if is_credential(name, value) and _is_opaque(value)]
        text = mask_urls(Masker(secrets).text(text))
        # A stack trace of the build tool would push the cause out of sight.
        lines = [
            line for line in text.splitlines() if line.strip() and not re.match(r"\s+at .*node(_modules/|:)", line)
        ]
        return InvalidError(f"{self.title} {fate}" + "".join(f"\n  {line}" for line in lines[-_LAST_LINES:]))

    def finish(self) -> None:
        while (code := self.child.process.poll()) is None:
            self.watch.pause()
        if code:
            raise self.failure(f"exited with {code}")

    def wait_until(self, is_ready: Callable[[], bool], seconds: float, otherwise: str) -> None:
        """`is_ready` is asked on another thread, since it may wait for a server that stays silent.

        That thread is not waited for. Its request ends when the server is stopped.
        """
        deadline, asker = time.monotonic() + seconds, ThreadPoolExecutor(1)
        try:
            answer = asker.submit(is_ready)
            while True:
                is_answered = bool(wait([answer], _ANSWER_POLL_SECONDS).done)
                if is_answered and answer.result():
                    return
                code = self.child.process.poll()
                if (is_answered and code is not None) or time.monotonic() > deadline:
                    fate = f"ran for {seconds} s" if code is None else f"exited with {code}"
                    raise self.failure(f"{fate}, and {otherwise}")
                self.watch.pause()
                if is_answered:
                    answer = asker.submit(is_ready)
        finally:
            asker.shutdown(wait=False)


@contextmanager
def running(
    name: str,
    shown: str,
    command: Sequence[str],
    cwd: Path | None,
    environment: Mapping[str, str] | None,
    watch: BuildMonitor,
) -> Iterator[Running]:
    """`name` is the build's, and `shown` is the command as the user wrote it."""
    with tempfile.TemporaryFile() as log:
        try:
            child = Child(command, cwd=cwd, environment=environment, stdout=log, stderr=log)
        except OSError as error:
            raise InvalidError(f"{name}: cannot start `{shown}`: {error.filename}: {error.strerror}") from None
        try:
            yield Running(f"{name}: `{shown}`", child, log, watch)
        finally:
            child.stop(grace_seconds=3)
