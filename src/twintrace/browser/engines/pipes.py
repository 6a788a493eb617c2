"""Talking to a browser over pipes, with a deadline."""

import os
import select
from contextlib import suppress

from twintrace.browser.engines import LOAD_SECONDS
from twintrace.model.errors import InvalidError


def write_to_browser(pipe: int, message: bytes) -> None:
    """Writes the whole message to a pipe that does not block. A script is larger than what a pipe holds."""
    unsent = memoryview(message)
    while True:
        with suppress(BlockingIOError):
            unsent = unsent[os.write(pipe, unsent) :]
        if not unsent:
            return
        if not is_ready(pipe, select.POLLOUT, LOAD_SECONDS):
            raise InvalidError(f"the browser took no command for {LOAD_SECONDS} s")


def is_ready(pipe: int, event: int, seconds: float) -> bool:
    """Waits until the pipe can be read or written, or is closed. `select.select` fails on descriptors above 1023."""
    poll = select.poll()
    poll.register(pipe, event)
    return bool(poll.poll(seconds * 1000))
