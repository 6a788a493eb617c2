"""A caller's line to a daemon, over the scheduler's port."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import msgspec

from twintrace import __version__
from twintrace.cluster.connection import require_extra
from twintrace.cluster.endpoint import Endpoint, UnreachableError
from twintrace.model.cluster import joined
from twintrace.model.cluster_requests import HANDLER, Follow, Followed, Request, Stream, pack, unpack
from twintrace.model.errors import InvalidError
from twintrace.model.records import ACTIVE

Answer = TypeVar("Answer")
Sink = Callable[[bytes], object]

_ANSWER_SECONDS = 60
_SECONDS_BETWEEN_LOOKS = 0.25


class Line:
    def __init__(self, endpoint: Endpoint, loop: asyncio.Runner) -> None:
        self._endpoint, self._loop = endpoint, loop
        self._address = f"tls://{joined(endpoint.host, endpoint.status().dask_port)}"
        self._connection: Any = None

    async def _exchange(self, request: Request) -> Any:
        from distributed.comm.core import connect

        if not self._connection:
            context = self._endpoint.credentials.context()
            self._connection = await connect(self._address, timeout=15, ssl_context=context, require_encryption=True)  # type: ignore[no-untyped-call]
        await self._connection.write({"op": HANDLER, "reply": True, "version": __version__, "request": pack(request)})
        return await self._connection.read()

    def ask(self, request: Request, shape: type[Answer]) -> Answer:
        try:
            reply = self._loop.run(asyncio.wait_for(self._exchange(request), _ANSWER_SECONDS))
        except BaseException as error:
            # The answer may still come, and must not be taken for that of the next request.
            self.hang_up()
            if isinstance(error, OSError):
                raise UnreachableError(f"lost {self._address}: {str(error) or 'it does not answer'}") from None
            raise
        if "answer" not in reply:
            raise InvalidError(str(reply.get("refusal") or f"{self._address} failed: {reply.get('exception_text')}"))
        try:
            return unpack(bytes(reply["answer"]), shape)
        except (msgspec.ValidationError, ValueError) as error:
            raise InvalidError(f"{self._address} gave an answer that this twintrace cannot read: {error}") from None

    def tell(self, request: Request) -> None:
        self.ask(request, object)

    @property
    def follow(self) -> Callable[[Follow], Followed]:
        return partial(self.ask, shape=Followed)

    def hang_up(self) -> None:
        if self._connection:
            self._connection.abort()
        self._connection = None


@contextmanager
def calling(endpoint: Endpoint) -> Iterator[Line]:
    require_extra()
    with asyncio.Runner() as loop:
        line = Line(endpoint, loop)
        try:
            yield line
        finally:
            line.hang_up()


def relay(follow: Callable[[Follow], Followed], job: str, sinks: dict[Stream, Sink], *, to_the_end: bool) -> Followed:
    """Passes on a job's output so far, or until it has ended."""
    request = Follow(job, dict.fromkeys(sinks, 0))
    while True:
        followed = follow(request)
        for stream, sink in sinks.items():
            sink(followed.output.get(stream, b""))
        request = Follow(job, followed.offsets, followed.attempt)
        if not any(followed.output.values()):
            if not to_the_end or followed.job.state not in ACTIVE:
                return followed
            time.sleep(_SECONDS_BETWEEN_LOOKS)
