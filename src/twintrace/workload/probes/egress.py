"""A forward proxy on loopback that notes the requests which a workload sends through it. TLS is passed on unopened."""

import http.client
import os
import re
import select
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import urlsplit

from twintrace.model.errors import InvalidError
from twintrace.model.rigs import HttpEgress
from twintrace.system.http_client import connect
from twintrace.system.secrets import MASK
from twintrace.workload.probes import Emit

_CREDENTIAL = re.compile(
    r"authoriz|cookie|token|secret|passw|credential|signature|session|api.?key|(^|[-_])(auth|key|sig|jwt)$",
    re.IGNORECASE,
)
"""Found in the name of a header or a parameter."""
_HOP_BY_HOP = (
    "connection",
    "proxy-connection",
    "proxy-authorization",
    "keep-alive",
    "transfer-encoding",
    "te",
    "upgrade",
)
_TIMEOUT_SECONDS = 300


def _shown(url: str) -> str:
    def masked(parameter: re.Match[str]) -> str:
        return f"{parameter[1]}={MASK}" if _CREDENTIAL.search(parameter[1]) else parameter[0]

    return re.sub(r"(?<=[?&])([^=&?]*)=[^&]*", masked, url)


class _Proxy(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, probe: HttpEgress, artifacts: Path, emit: Emit) -> None:
        self.probe, self.artifacts, self.emit = probe, artifacts, emit
        super().__init__(("127.0.0.1", probe.listen_port), _Handler)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that hangs up is no fault of the proxy's."""

    def notes(self, host: str) -> bool:
        wanted = self.probe.host.lower()
        return wanted in ("*", host) or (wanted.startswith("*.") and host.endswith(wanted[1:]))

    def captured(self, side: str, headers: Iterable[tuple[str, str]], body: bytes) -> dict[str, object]:
        probe = self.probe
        hidden = set(map(str.lower, probe.redact_headers or ()))
        data: dict[str, object] = {"body_bytes": len(body)}
        if probe.capture != "summary":
            data["headers"] = {
                name.lower(): MASK if name.lower() in hidden or _CREDENTIAL.search(name) else _shown(value)
                for name, value in headers
            }
        if probe.capture != "body" or not body:
            return data
        preview = body[: probe.max_body_bytes]
        data |= {"body_omitted": True} if b"\0" in preview else {f"{side}_body": preview.decode(errors="replace")}
        if len(preview) < len(body):
            name = f"http-egress-{os.urandom(4).hex()}.body"
            (self.artifacts / name).write_bytes(body)
            data |= {
                "body_truncated": True,
                "body_preview_bytes": len(preview),
                "body_artifact_ref": f"artifacts/{name}",
            }
        return data


class _Handler(BaseHTTPRequestHandler):
    server: _Proxy

    def __getattr__(self, name: str) -> Any:
        if name.startswith("do_"):
            return self._forward
        raise AttributeError(name)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _body(self) -> bytes:
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline().split(b";")[0], 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def _forward(self) -> None:
        server, began, parts = self.server, time.perf_counter(), urlsplit(self.path)
        is_noted = server.notes(parts.hostname or "") and parts.path.startswith(
            (server.probe.path or "").removesuffix("*")
        )
        url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        try:
            body = self._body()
            if is_noted:
                request = server.captured("request", self.headers.items(), body)
                server.emit(
                    "http.request",
                    method=self.command,
                    url=_shown(url),
                    host=parts.hostname,
                    path=parts.path,
                    **request,
                )
            connection, path = connect(url, _TIMEOUT_SECONDS)
            with closing(connection):
                headers = {name: value for name, value in self.headers.items() if name.lower() not in _HOP_BY_HOP}
                connection.request(self.command, path, body or None, headers)
                response, answer = connection.getresponse(), bytearray()
                self.send_response_only(response.status, response.reason)
                for name, value in response.getheaders():
                    if name.lower() not in _HOP_BY_HOP:
                        self.send_header(name, value)
                self.end_headers()
                # Passed on as it comes, so that a streamed answer keeps its timing.
                while chunk := response.read1(1 << 16):
                    answer += chunk
                    self.wfile.write(chunk)
        except (OSError, ValueError, http.client.HTTPException) as error:
            server.emit("http.error", url=_shown(url), error=str(error))
            self.send_error(502)
            return
        if is_noted:
            latency = round((time.perf_counter() - began) * 1000, 3)
            captured = server.captured("response", response.getheaders(), bytes(answer))
            server.emit("http.response", url=_shown(url), status=response.status, latency_ms=latency, **captured)

    def do_CONNECT(self) -> None:
        try:
            parts = urlsplit(f"//{self.path}")
            if self.server.notes(parts.hostname or ""):
                self.server.emit(
                    "http.connect", host=parts.hostname, port=parts.port, capture=self.server.probe.capture
                )
            upstream = socket.create_connection((parts.hostname, parts.port or 443), _TIMEOUT_SECONDS)
        except (OSError, ValueError) as error:
            self.server.emit("proxy.error", error=str(error))
            self.send_error(502)
            return
        with upstream:
            self.send_response_only(200)
            self.end_headers()
            other = {upstream: self.connection, self.connection: upstream}
            while ready := select.select(list(other), [], [], _TIMEOUT_SECONDS)[0]:
                if not (chunk := ready[0].recv(1 << 16)):
                    return
                other[ready[0]].sendall(chunk)


@contextmanager
def proxy(probe: HttpEgress, artifacts: Path, emit: Emit) -> Iterator[None]:
    try:
        server = _Proxy(probe, artifacts, emit)
    except OSError as error:
        raise InvalidError(f"http.egress cannot listen on port {probe.listen_port}: {error.strerror}") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        emit(
            "proxy.ready",
            proxy_url=f"http://127.0.0.1:{server.server_address[1]}",
            host=probe.host,
            capture=probe.capture,
        )
        try:
            yield
        finally:
            server.shutdown()
