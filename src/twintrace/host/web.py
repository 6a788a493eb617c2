"""Asking a server how it is. No proxy is used and no redirect is followed, so only the named host is reached."""

import http.client
from contextlib import closing
from urllib.parse import urlsplit


def connect(url: str, timeout: float) -> tuple[http.client.HTTPConnection, str]:
    """A connection, and the path to ask it for."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError(f"{url} is not an http URL")
    kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    return kind(parts.hostname, parts.port, timeout=timeout), (parts.path or "/") + (
        f"?{parts.query}" if parts.query else ""
    )


def status_of(url: str, timeout: float) -> int:
    """Any failure is an `OSError`."""
    try:
        connection, path = connect(url, timeout)
        with closing(connection):
            connection.request("GET", path)
            return connection.getresponse().status
    except (http.client.HTTPException, ValueError) as error:
        raise OSError(str(error) or type(error).__name__) from None
