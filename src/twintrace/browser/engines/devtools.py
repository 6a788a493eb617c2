"""Starts Chromium and speaks the DevTools protocol to it over a pair of pipes.

A pipe opens no port for a page or another user to find, and the browser ends when it closes.
"""

import json
import os
import select
import subprocess
import time
from collections.abc import Callable
from typing import Any

import msgspec

from twintrace.browser.engines.pipes import write_to_browser
from twintrace.model.errors import InvalidError
from twintrace.system.cleanup import guarded_folder
from twintrace.system.processes import Child

Parameters = dict[str, Any]

# Chromium reads commands from descriptor 3 and answers on 4.
_REDIRECT = 'exec "$@" 3<&0 4>&1 </dev/null >&2'


class ProtocolError(Exception):
    """The browser refused a command."""


class DevTools:
    def __init__(self, executable: str, flags: list[str], on_event: Callable[[str, Parameters, str], None]) -> None:
        """`on_event` gets the method, its parameters, and the session, which is empty for the browser's own."""
        profile, guard = guarded_folder()
        self._executable = executable
        self._log = profile / "browser.log"
        flags = [*flags, "--remote-debugging-pipe", f"--user-data-dir={profile}"]
        with self._log.open("wb") as log:
            self._child = Child(
                # A killed Chromium leaves its sockets in TMPDIR, so that is removed with the profile.
                ["/bin/sh", "-c", _REDIRECT, "chromium", "env", f"TMPDIR={profile}", executable, *flags],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                guard=guard,
            )
        process = self._child.process
        assert process.stdin and process.stdout
        self._commands, self._answers = process.stdin.fileno(), process.stdout.fileno()
        os.set_blocking(self._commands, False)
        self._poll = select.poll()
        self._poll.register(self._answers, select.POLLIN)
        self._on_event = on_event
        self._partial: list[bytes] = []
        self._last_id = 0
        self._awaited: dict[int, Parameters | None] = {}

    def send(self, method: str, parameters: Parameters | None = None, session: str = "", *, answer: bool = True) -> int:
        """Sends a command without waiting. Its answer is kept for `result`, if it is wanted."""
        self._last_id += 1
        message = {"id": self._last_id, "method": method, "params": parameters or {}}
        if session:
            message["sessionId"] = session
        try:
            write_to_browser(self._commands, msgspec.json.encode(message) + b"\0")
        except BrokenPipeError:
            raise self._died() from None
        if answer:
            self._awaited[self._last_id] = None
        return self._last_id

    def answered(self, command: int) -> bool:
        return self._awaited[command] is not None

    def discard(self, command: int) -> None:
        del self._awaited[command]

    def result(self, command: int) -> Parameters:
        """Takes the answer to a command that has been `answered`."""
        message = self._awaited.pop(command)
        assert message
        if "error" in message:
            raise ProtocolError(message["error"]["message"])
        result: Parameters = message["result"]
        return result

    def listen(self, until: Callable[[], object], seconds: float) -> bool:
        """Handles what the browser sends until the condition holds, and says whether that was in time."""
        deadline = time.monotonic() + seconds
        while not until():
            left = deadline - time.monotonic()
            if left <= 0 or not self._poll.poll(left * 1000):
                return False
            chunk = os.read(self._answers, 1 << 16)
            if not chunk:
                raise self._died()
            *ends, rest = chunk.split(b"\0")
            for end in ends:
                text, self._partial = b"".join([*self._partial, end]), []
                # Unlike msgspec, json accepts the halves of characters that a page can log.
                self._take(json.loads(text))
            self._partial.append(rest)
        return True

    def _take(self, message: Parameters) -> None:
        if "method" in message:
            self._on_event(message["method"], message.get("params", {}), message.get("sessionId", ""))
        elif message.get("id") in self._awaited:
            self._awaited[message["id"]] = message

    def _died(self) -> InvalidError:
        message = f"the browser {self._executable} ended unexpectedly"
        # Once it has answered anything, its log is about pages and not about why it would not start.
        log = self._log.read_text(errors="replace").strip() if not self._partial and self._log.exists() else ""
        if "sandbox" in log:
            return InvalidError(f"{message}: this system gives it no sandbox; TWINTRACE_NO_SANDBOX=1 does without")
        return InvalidError(f"{message}: {log.splitlines()[-1]}" if log else message)

    def close(self) -> None:
        self._child.stop()
