"""Showing that long work is going on, and stopping it gently."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from twintrace.cli.output import echo
from twintrace.core.display import one_line


@contextmanager
def status_line(first: str, seconds_between_lines: float = 0) -> Iterator[Callable[[str], None]]:
    """One line that changes in place on a terminal. A log gets a line for each change, or for some."""
    if not sys.stderr.isatty():
        last = time.monotonic()

        def log(text: str) -> None:
            nonlocal last
            if time.monotonic() - last >= seconds_between_lines:
                last = time.monotonic()
                echo(text, error=True)

        yield log
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(one_line(first))) as status:
        yield lambda text: status.update(Text(one_line(text)))


@contextmanager
def gentle_interrupt() -> Iterator[Callable[[], bool]]:
    """The first Ctrl-C only makes the given function true. The second interrupts."""
    asked = threading.Event()

    def ask_to_stop(*_: object) -> None:
        asked.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    before = signal.signal(signal.SIGINT, ask_to_stop)
    try:
        yield asked.is_set
    finally:
        signal.signal(signal.SIGINT, before)
