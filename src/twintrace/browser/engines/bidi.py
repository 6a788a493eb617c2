"""WebDriver BiDi over a WebSocket."""

import json
import socket
import time
from collections.abc import Callable
from typing import Any

import websocket

from twintrace.browser.engines import LOAD_SECONDS, PageError

Parameters = dict[str, Any]


class CommandError(PageError):
    """The browser refused a command."""


class Bidi:
    """Raises `TimeoutError` when the browser is silent, and `ConnectionError` when it is gone."""

    def __init__(self, port: int, on_event: Callable[[str, Parameters], None]) -> None:
        # Given a socket, the library does not look for a proxy.
        self._socket = socket.create_connection(("127.0.0.1", port), LOAD_SECONDS)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._connection = websocket.create_connection(
            f"ws://127.0.0.1:{port}/session",
            LOAD_SECONDS,
            socket=self._socket,
            suppress_origin=True,
            skip_utf8_validation=True,
        )
        self._on_event = on_event
        self._last_id = 0
        self._awaited: dict[int, Parameters | None] = {}

    def send(self, method: str, parameters: Parameters, *, answer: bool = True) -> int:
        """Sends a command without waiting. Its answer is kept for `result`, if it is wanted."""
        self._last_id += 1
        if answer:
            self._awaited[self._last_id] = None
        try:
            self._connection.settimeout(LOAD_SECONDS)
            self._connection.send(json.dumps({"id": self._last_id, "method": method, "params": parameters}))
        except (websocket.WebSocketException, OSError) as error:
            raise ConnectionError from error
        return self._last_id

    def listen(self, until: Callable[[], object], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not until():
            try:
                self._connection.settimeout(max(deadline - time.monotonic(), 0.001))
                text = self._connection.recv()
            except websocket.WebSocketTimeoutException:
                raise TimeoutError from None
            except (websocket.WebSocketException, OSError) as error:
                raise ConnectionError from error
            if not text:
                raise ConnectionError
            message = json.loads(text)
            if message["type"] == "event":
                self._on_event(message["method"], message["params"])
            elif message["id"] in self._awaited:
                self._awaited[message["id"]] = message

    def result(self, command: int, seconds: float) -> Parameters:
        self.listen(lambda: self._awaited[command], seconds)
        message = self._awaited.pop(command)
        assert message
        if message["type"] == "error":
            raise CommandError(message["message"])
        result: Parameters = message["result"]
        return result

    def close(self) -> None:
        self._socket.close()
