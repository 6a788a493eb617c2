"""An HTTP proxy that asks the guard, for what a browser cannot pause from inside.

That is every request of Firefox and WebKit, and Chromium's WebSockets.
"""

import base64
import hashlib
import re
import select
import socket
import threading
from collections.abc import Callable
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Literal

from twintrace.browser.engines import FailedLoad, Visit
from twintrace.browser.engines.held_loads import HeldLoads
from twintrace.browser.engines.proxy_certificate import answering_context
from twintrace.system.http_client import connect

BLANK_PATH = "/__trace/blank"
PING_PATH = "/__trace/ping"

_BLANK_BODY = b'<link rel="icon" href="data:,">'
_CONNECT_SECONDS = 30
_CHUNK_BYTES = 1 << 16
_TLS_HANDSHAKE = b"\x16"
_WEBSOCKET_GUID = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
_CONTROL_FRAME = 0x08
_FRAME_HEAD_BYTES = 6
_HOP_BY_HOP = ("connection", "keep-alive", "proxy-connection", "transfer-encoding")
_LOADS = ("script", "style", "image", "font", "iframe")
_LOAD_KINDS: dict[str, Literal["document", "script", "style"]] = {
    "document": "document",
    "iframe": "document",
    "frame": "document",
    "script": "script",
    "style": "style",
}


class Proxy(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port = self.server_address[1]
        self.loads = HeldLoads()
        self.visit: Visit | None = None
        """With none, nothing gets through."""
        self.documents: set[str] = set()
        """The addresses of the pages and frames that were let through."""
        self.failures: dict[str, str] = {}
        """Why each of those that could not be had, could not."""
        self.saw_service_worker = False
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        with self:
            self.serve_forever()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A browser hangs up whenever it leaves a page."""

    def stop(self) -> None:
        self.visit = None
        self.loads.let_go()
        # It lets nothing through any more, so nobody need wait for it to notice.
        threading.Thread(target=self.shutdown, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    """A request is refused by hanging up, which the page sees as a network error."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Proxy
    _tunnel = ""
    """The origin that this connection leads to, once the browser has asked for one."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("do_"):
            return self._serve
        raise AttributeError(name)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _allowed(self, method: str, url: str) -> bool:
        visit = self.server.visit
        return bool(visit and visit.guard.allows(method, url))

    def _serve(self) -> None:
        self.close_connection = True
        # A request for a WebSocket may come as it would to the server itself, even with no tunnel.
        if self.path.startswith("/"):
            self.path = (self._tunnel or f"http://{self.headers['Host']}") + self.path
        self.path = re.sub("^ws:", "http:", self.path)
        if self.path.endswith(BLANK_PATH):
            self._blank()
        elif self.path.endswith(PING_PATH):
            self._accept_socket()
        elif not self.path.startswith(("http://", "https://")):
            return
        elif not self._allowed(self.command, self.path):
            # A request to an insecure origin does not say that it is for a script.
            self._note_failure(self._destination() or "script", None)
        elif "Upgrade" in self.headers:
            self._upgrade()
        elif self._destination() in _LOADS:
            with self.server.loads.turn(self.path):
                self._forward(is_load=True)
        else:
            self._forward(is_load=False)

    def _destination(self) -> str:
        """Browsers say what a request is for only to secure origins. To others, they hint at it."""
        hints = {"text/html": "document", "text/css": "style", "image/": "image", "application/font": "font"}
        guess = next((kind for start, kind in hints.items() if self.headers.get("Accept", "").startswith(start)), "")
        return self.headers.get("Sec-Fetch-Dest", guess)

    def _note_failure(self, destination: str, status: int | None) -> None:
        visit = self.server.visit
        if visit and destination in _LOAD_KINDS:
            visit.failed_loads.append(FailedLoad(_LOAD_KINDS[destination], self.path, status))

    def _blank(self) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(_BLANK_BODY)))
        self.send_header("Clear-Site-Data", '"cookies", "storage"')
        self.end_headers()
        self.wfile.write(_BLANK_BODY)
        self.close_connection = False

    def _accept_socket(self) -> None:
        """WebKit would take its time to report a refusal."""
        key = self.headers.get("Sec-WebSocket-Key", "").encode() + _WEBSOCKET_GUID
        self.send_response_only(HTTPStatus.SWITCHING_PROTOCOLS)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(hashlib.sha1(key).digest()).decode())
        self.end_headers()
        # Firefox tells the page nothing of a socket that closes as it opens.
        self.connection.recv(_CHUNK_BYTES)

    def _body(self) -> bytes:
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def _forward(self, *, is_load: bool) -> None:
        is_document = _LOAD_KINDS.get(self._destination()) == "document"
        if is_document:
            self.server.documents.add(self.path)
        self.server.saw_service_worker |= "Service-Worker" in self.headers
        upstream, path = connect(self.path, _CONNECT_SECONDS)
        with closing(upstream):
            try:
                upstream.connect()
                upstream.sock.settimeout(None)
                upstream.putrequest(self.command, path, skip_host=True, skip_accept_encoding=True)
                for name, value in self.headers.items():
                    if name.lower() not in _HOP_BY_HOP:
                        upstream.putheader(name, value)
                upstream.endheaders(self._body())
                response = upstream.getresponse()
            except (OSError, HTTPException) as error:
                if is_document:
                    self.server.failures[self.path] = getattr(error, "strerror", None) or str(error)
                return
            visit = self.server.visit
            if visit and is_document:
                visit.refreshes[self.path] = response.getheader("Refresh", "")
            has_failed = response.status >= HTTPStatus.BAD_REQUEST
            if has_failed:
                self._note_failure(self._destination(), response.status)
            self._relay(response, must_ask_again=is_load or has_failed)

    def _relay(self, response: HTTPResponse, *, must_ask_again: bool) -> None:
        # The browser may keep a load, with the code compiled from it. But one that it does not ask for cannot be held,
        # and a failure that it remembers is not seen.
        dropped = (*_HOP_BY_HOP, "cache-control") if must_ask_again else _HOP_BY_HOP
        self.send_response_only(response.status, response.reason)
        for name, value in response.getheaders():
            if name.lower() not in dropped:
                self.send_header(name, value)
        if must_ask_again:
            self.send_header("Cache-Control", "no-cache")
        is_streamed = response.length is None
        if is_streamed:
            self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        while chunk := response.read1(_CHUNK_BYTES):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk) if is_streamed else chunk)
        if is_streamed:
            self.wfile.write(b"0\r\n\r\n")
        self.close_connection = bool(response.length)

    def _upgrade(self) -> None:
        if not (visit := self.server.visit):
            return
        protocols = self.headers.get("Sec-WebSocket-Protocol", "")
        upstream, path = connect(self.path, _CONNECT_SECONDS)
        with closing(upstream):
            upstream.connect()
            upstream.sock.settimeout(None)
            lines = [f"GET {path} HTTP/1.1", *(f"{name}: {value}" for name, value in self.headers.items()), "", ""]
            upstream.sock.sendall("\r\n".join(lines).encode("latin-1"))
            _join(self.connection, upstream.sock, lambda: visit.guard.allows_message(self.path, protocols))

    def do_CONNECT(self) -> None:
        """A tunnel holds a WebSocket, or TLS. It ends here, so the requests in it are served like any others."""
        self.close_connection = False
        self.send_response_only(HTTPStatus.OK)
        self.end_headers()
        if self.connection.recv(1, socket.MSG_PEEK) != _TLS_HANDSHAKE:
            self._tunnel = f"http://{self.path.removesuffix(':80')}"
            return
        self._tunnel = f"https://{self.path.removesuffix(':443')}"
        super().finish()
        self.request = answering_context().wrap_socket(self.connection, server_side=True)
        self.setup()

    def finish(self) -> None:
        """The server closes only the socket that it accepted, which TLS has taken over."""
        with self.connection:
            super().finish()


def _join(page: socket.socket, server: socket.socket, allows_message: Callable[[], bool]) -> None:
    """Passes a WebSocket's bytes both ways. The page's pongs and its farewell are no messages."""
    unsent, is_allowed = b"", False
    while True:
        for end in select.select([page, server], [], [])[0]:
            if not (chunk := end.recv(_CHUNK_BYTES)):
                return
            if end is server:
                page.sendall(chunk)
                continue
            unsent += chunk
            while unsent:
                if is_allowed or not unsent[0] & _CONTROL_FRAME:
                    if not (is_allowed := is_allowed or allows_message()):
                        return
                    size = len(unsent)
                elif len(unsent) < 2 or len(unsent) < (size := _FRAME_HEAD_BYTES + (unsent[1] & 0x7F)):
                    break
                server.sendall(unsent[:size])
                unsent = unsent[size:]
