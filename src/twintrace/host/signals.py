"""When a request to end is acted on."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


def unwind_when_told_to_end() -> None:
    """Unwinding, rather than dying, closes the run's record and takes patches off."""

    def leave(number: int, _: object) -> None:
        # A closing terminal and `timeout` both signal twice, and the second must not cut the clearing up short.
        if not isinstance(sys.exception(), SystemExit):
            sys.exit(128 + number)

    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, leave)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A signal that would raise in the block does so after it. Only a second Ctrl-C will not wait."""
    is_main = threading.current_thread() is threading.main_thread()
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if is_main else ()
    handlers = {number: handler for number in endings if callable(handler := signal.getsignal(number))}
    arrived: dict[int, None] = {}

    def hold(number: int, _: object) -> None:
        if number == signal.SIGINT and number in arrived:
            raise KeyboardInterrupt
        arrived[number] = None

    try:
        for number in handlers:
            signal.signal(number, hold)
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for each in arrived:
            signal.raise_signal(each)
