"""Asking a server how it is. No proxy is used and no redirect is followed, so only the named host is reached."""

import http.client
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from urllib.parse import urlsplit

from twintrace.core.credentials import mask_url

_promised_ports: set[int] = set()


@cache
def _verifying_context() -> ssl.SSLContext:
    """Reading the system's authorities takes longer than most requests."""
    return ssl.create_default_context()


def connect(url: str, timeout: float) -> tuple[http.client.HTTPConnection, str]:
    """A connection, and the path to ask it for."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError(f"{mask_url(url)} is not an http URL")
    path = (parts.path or "/") + (parts.query and f"?{parts.query}")
    if parts.scheme == "http":
        return http.client.HTTPConnection(parts.hostname, parts.port or 80, timeout), path
    secure = http.client.HTTPSConnection(
        parts.hostname, parts.port or 443, timeout=timeout, context=_verifying_context()
    )
    return secure, path


@contextmanager
def _deadline(connection: socket.socket, seconds: float) -> Iterator[None]:
    """A socket's own timeout is for each read, so a server that trickles would never reach it."""
    expired = threading.Event()

    def hang_up() -> None:
        expired.set()
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)

    timer = threading.Timer(seconds, hang_up)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        if expired.is_set():
            raise TimeoutError("timed out")


@contextmanager
def _asked(url: str, timeout: float, headers: dict[str, str]) -> Iterator[http.client.HTTPResponse]:
    """Any failure is an `OSError`, and so is an answer that is not complete within `timeout`."""
    try:
        connection, path = connect(url, timeout)
        with closing(connection):
            connection.request("GET", path, headers=headers)
            with _deadline(connection.sock, timeout):
                yield connection.getresponse()
    except (http.client.HTTPException, ValueError) as error:
        raise OSError(str(error) or type(error).__name__) from None


def status_of(url: str, timeout: float) -> int:
    with _asked(url, timeout, {}) as response:
        return response.status


def fetch(url: str, timeout: float, accept: str = "*/*") -> tuple[int, str]:
    with _asked(url, timeout, {"Accept": accept}) as response:
        return response.status, response.read().decode(errors="replace")


def open_socket(url: str, timeout: float | None) -> socket.socket:
    parts = urlsplit(url)
    return socket.create_connection((parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)), timeout)


def is_listening(url: str) -> bool:
    try:
        open_socket(url, 2).close()
    except OSError:
        return False
    return True


def free_port() -> int:
    """Never the same one twice, since a server may take a while to claim its own."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as holder:
            if (port := int(holder.getsockname()[1])) not in _promised_ports:
                _promised_ports.add(port)
                return port
