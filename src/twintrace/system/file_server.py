"""Serves one folder on the loopback interface, and hands some paths on to other servers there."""

import os
import re
import socket
import threading
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import takewhile
from pathlib import Path, PurePath
from socketserver import TCPServer
from typing import Any, BinaryIO
from urllib.parse import urlsplit

from twintrace.system.http_client import open_socket

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
_CHUNK = 1 << 16
_CONNECT_SECONDS = 10
_LOOPBACK_HEADER = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_PUBLIC_HIDDEN = (".well-known", ".trace", ".homeboy")


class FolderServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(
        self,
        folder: Path,
        port: int = 0,
        *,
        application: bool = False,
        base: str = "/",
        routes: Mapping[str, str] | None = None,
    ) -> None:
        """An `application` may be cached, may link to files elsewhere, and gets its index page for any route.

        Hidden files are not given. The folder also appears under `base`.
        `routes` gives the URL of the server for each prefix of a path.
        """
        self.base = base.rstrip("/")
        self.routes = {prefix.rstrip("/"): url for prefix, url in (routes or {}).items()}
        self.folder = folder.resolve()
        self.application = application
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/"

    def server_bind(self) -> None:
        # HTTPServer's own would look up the machine's name, which can take seconds.
        TCPServer.server_bind(self)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A browser hangs up whenever it leaves a page."""

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()


def _is_under(path: str, prefix: str) -> bool:
    return f"{path.partition('?')[0]}/".startswith(f"{prefix}/")


def _is_private(path: PurePath) -> bool:
    """Every user of the machine can reach the port, and a project's folder holds `.env` and `.git`.

    Package managers keep a page's modules in hidden folders of `node_modules`.
    """
    names = takewhile(lambda name: name != "node_modules", path.parts)
    return any(name.startswith(".") and name not in _PUBLIC_HIDDEN for name in names)


class _Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: FolderServer

    def __init__(self, request: Any, client_address: Any, server: FolderServer) -> None:
        super().__init__(request, client_address, server, directory=str(server.folder))

    def parse_request(self) -> bool:
        """Gives whether the request is left for the folder to answer."""
        if not super().parse_request():
            return False
        # A foreign name that resolves to this machine would let a website read the folder.
        if not _LOOPBACK_HEADER.fullmatch(self.headers.get("Host", "")):
            self.send_error(HTTPStatus.FORBIDDEN, "Use 127.0.0.1 or localhost")
            return False
        if prefixes := [prefix for prefix in self.server.routes if _is_under(self.path, prefix)]:
            self._hand_on(self.server.routes[max(prefixes, key=len)])
        return not prefixes

    def _hand_on(self, url: str) -> None:
        """Bytes pass as they come, so streams and sockets work. The next request may be for another server."""
        self.close_connection = True
        try:
            other = open_socket(url, _CONNECT_SECONDS)
        except OSError:
            self.send_error(HTTPStatus.BAD_GATEWAY, "The server behind this path has stopped")
            return
        if "Upgrade" not in self.headers:
            del self.headers["Connection"]
            self.headers["Connection"] = "close"
        head = [self.requestline, *(f"{name}: {value}" for name, value in self.headers.items()), "", ""]

        def send() -> None:
            with suppress(OSError):
                other.sendall("\r\n".join(head).encode("latin-1"))
                while chunk := self.rfile.read1(_CHUNK):
                    other.sendall(chunk)
            with suppress(OSError):
                other.shutdown(socket.SHUT_RDWR)

        sender = threading.Thread(target=send, daemon=True)
        with other:
            # A stream may rightly be silent for long. It ends when the page hangs up.
            other.settimeout(None)
            other.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sender.start()
            with suppress(OSError):
                while chunk := other.recv(_CHUNK):
                    self.connection.sendall(chunk)
            with suppress(OSError):
                self.connection.shutdown(socket.SHUT_RDWR)
            sender.join()

    def translate_path(self, path: str) -> str:
        return super().translate_path(
            path.removeprefix(self.server.base) if _is_under(path, self.server.base) else path
        )

    def send_head(self) -> BinaryIO | None:
        path = Path(self.translate_path(self.path))
        if "\0" in str(path) or not self._may_give(path):
            self.send_error(HTTPStatus.NOT_FOUND)
            return None
        if self.server.application and not path.is_file() and not (path / "index.html").is_file():
            # A static export has about.html for /about, at times beside a folder of that name.
            if Path(f"{path}.html").is_file() and path != self.server.folder:
                self.path = f"{urlsplit(self.path).path.rstrip('/')}.html"
            elif "text/html" in self.headers.get("Accept", "") and not path.suffix:
                self.path = "/"
        return super().send_head()

    def _may_give(self, path: Path) -> bool:
        folder = self.server.folder
        # A folder is answered with its index page, which may itself be a link.
        indexes = (path / "index.html", path / "index.htm")
        files = [path] if self.server.application else [Path(os.path.realpath(each)) for each in (path, *indexes)]
        return all(file.is_relative_to(folder) and not _is_private(file.relative_to(folder)) for file in files)

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "max-age=86400" if self.server.application else "no-store")
        super().end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass
