"""When a request to end is acted on."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# For each `uninterrupted` block that the main thread is in, the signals that wait for its end.
_held: list[dict[int, None]] = []
_is_our_program = False


def unwind_when_told_to_end() -> None:
    """Unwinding, rather than dying, closes the run's record and takes patches off."""
    global _is_our_program
    _is_our_program = True

    def leave(number: int, _: object) -> None:
        # A closing terminal and `timeout` both signal twice, and the second must not cut the clearing up short.
        if not isinstance(sys.exception(), SystemExit):
            sys.exit(128 + number)

    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, leave)


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def is_uninterrupted() -> bool:
    """Whether the caller is within `uninterrupted`."""
    return _is_main_thread() and bool(_held)


def is_signal_held() -> bool:
    return any(_held)


def is_unwinding() -> bool:
    """Whether the caller is clearing up after Ctrl-C or a request to end."""
    return isinstance(sys.exception(), KeyboardInterrupt | SystemExit)


@contextmanager
def interruptible() -> Iterator[None]:
    """The first Ctrl-C raises in the block, even in a command that would only take it as a request to finish.

    It is for long waits before there is any result to keep. A program that uses the API keeps its own handler.
    """
    handler = signal.getsignal(signal.SIGINT)
    if not (_is_our_program and _is_main_thread() and callable(handler)):
        yield
        return
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A signal that would raise in the block does so after it. Only a second Ctrl-C will not wait."""
    if not _is_main_thread():
        yield
        return
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    handlers = {number: handler for number in endings if callable(handler := signal.getsignal(number))}
    arrived: dict[int, None] = {}

    def hold(number: int, _: object) -> None:
        if number == signal.SIGINT and number in arrived:
            raise KeyboardInterrupt
        arrived[number] = None

    _held.append(arrived)
    try:
        for number in handlers:
            signal.signal(number, hold)
        yield
    finally:
        _held.pop()
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for each in arrived:
            signal.raise_signal(each)
