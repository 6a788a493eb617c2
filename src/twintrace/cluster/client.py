"""Asking a daemon to do something, and following a job's output."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from twintrace import __version__
from twintrace.cluster.endpoint import Endpoint
from twintrace.model.cluster_requests import CALLS, VERSION_HEADER, Follow, FollowReply, Request, Stream, pack, unpack
from twintrace.model.records import ACTIVE

Answer = TypeVar("Answer")
Sink = Callable[[bytes], object]

_ANSWER_SECONDS = 60
_MIN_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 0.01, 0.5
_SHARE_OF_THE_WAIT = 0.1
"""A short job is seen to end at once, and a long one, which may be timed, is seldom disturbed."""


@dataclass(frozen=True)
class DaemonClient:
    endpoint: Endpoint

    def ask(self, request: Request, shape: type[Answer]) -> Answer:
        return self.endpoint.exchange(
            CALLS, partial(unpack, shape=shape), _ANSWER_SECONDS, pack(request), {VERSION_HEADER: __version__}
        )

    def log(self, request: Request) -> None:
        self.ask(request, object)

    def follow(self, request: Follow) -> FollowReply:
        return self.ask(request, FollowReply)


def relay(
    follow: Callable[[Follow], FollowReply], job: str, sinks: dict[Stream, Sink], *, to_the_end: bool
) -> FollowReply:
    """Passes on a job's output so far, or until it has ended."""
    request, began = Follow(job, dict.fromkeys(sinks, 0)), time.monotonic()
    while True:
        followed = follow(request)
        for stream, sink in sinks.items():
            sink(followed.output.get(stream, b""))
        request = Follow(job, followed.offsets, followed.attempt)
        if not any(followed.output.values()):
            if not to_the_end or followed.job.state not in ACTIVE:
                return followed
            pause = (time.monotonic() - began) * _SHARE_OF_THE_WAIT
            time.sleep(min(max(pause, _MIN_PAUSE_SECONDS), _MAX_PAUSE_SECONDS))
