"""The daemon's HTTP routes: those that only read, and the one that takes its callers' requests."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable

from tornado.httpserver import HTTPServer
from tornado.web import Application, RequestHandler

from twintrace.cluster.credentials import Credentials
from twintrace.model.base import encode
from twintrace.model.cluster_requests import CALLS, VERSION_HEADER
from twintrace.model.errors import InvalidError

Route = Callable[..., object]
"""Takes the groups of its pattern. If it has any, an `InvalidError` means that they name nothing."""
Answerer = Callable[[str, bytes], Awaitable[bytes]]
"""Takes the caller's version and its request."""


class _Reader(RequestHandler):
    def initialize(self, route: Route) -> None:
        self._route = route

    async def get(self, *groups: str) -> None:
        try:
            answer = await asyncio.to_thread(self._route, *groups)
        except InvalidError as error:
            self.set_status(404 if groups else 500)
            answer = {"code": error.code, "message": str(error)}
        self.set_header("Content-Type", "application/json")
        self.write(encode(answer))


class _Caller(RequestHandler):
    def initialize(self, answer: Answerer) -> None:
        self._answer = answer

    async def post(self) -> None:
        self.set_header("Content-Type", "application/json")
        try:
            self.write(await self._answer(self.request.headers.get(VERSION_HEADER, "unknown"), self.request.body))
        except (InvalidError, OSError, ValueError) as error:
            self.set_status(400)
            self.write(encode({"message": str(error).encode(errors="replace").decode()}))


def serve_routes(
    listener: socket.socket, credentials: Credentials, routes: dict[str, Route], answer: Answerer
) -> HTTPServer:
    # Anyone who can reach the port could otherwise fill the log with failed handshakes.
    for name in ("tornado.general", "tornado.access"):
        logging.getLogger(name).setLevel(logging.ERROR)
    readers = [(pattern, _Reader, {"route": route}) for pattern, route in routes.items()]
    application = Application([*readers, (CALLS, _Caller, {"answer": answer})])
    server = HTTPServer(application, ssl_options=credentials.context(), idle_connection_timeout=30)
    listener.setblocking(False)
    server.add_socket(listener)
    return server
