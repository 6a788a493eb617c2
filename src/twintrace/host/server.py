"""Serves one folder on the loopback interface."""

import threading
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from typing import Any, BinaryIO
from urllib.parse import urlsplit

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")


class FolderServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, folder: Path, port: int = 0, *, application: bool = False) -> None:
        """An `application` may be cached, may link to files elsewhere, and gets its index page for any route."""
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


class _Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: FolderServer

    def __init__(self, request: Any, client_address: Any, server: FolderServer) -> None:
        super().__init__(request, client_address, server, directory=str(server.folder))

    def send_head(self) -> BinaryIO | None:
        # A foreign name that resolves to this machine would let a website read the folder.
        if urlsplit(f"//{self.headers.get('Host')}").hostname not in LOOPBACK_HOSTS:
            self.send_error(HTTPStatus.FORBIDDEN, "Use 127.0.0.1 or localhost")
            return None
        path = Path(self.translate_path(self.path))
        if self.server.application:
            if not path.exists() and "text/html" in self.headers.get("Accept", "") and not path.suffix:
                self.path = "/"
        elif not all(
            file.resolve().is_relative_to(self.server.folder)
            for file in (path, path / "index.html", path / "index.htm")
        ):
            self.send_error(HTTPStatus.NOT_FOUND)
            return None
        return super().send_head()

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "max-age=86400" if self.server.application else "no-store")
        super().end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass
