"""What a caller can ask a daemon to do. It travels as JSON over mutual TLS, and is never stored."""

import json
from typing import Literal, TypeVar

import msgspec

from twintrace.model.records import Record

Share = Literal["shared", "only-job", "alone"]
"""What a job needs of its machine. An `only-job` spreads timed cells, each of which claims a machine for itself."""
Stream = Literal["stdout", "stderr"]
Message = TypeVar("Message")

CALLS = "/calls"
VERSION_HEADER = "Twintrace-Version"
"""No web page can add it to a request, so a browser that holds the certificates cannot be made to start a job."""
CHUNK_BYTES = 4 * 1024 * 1024
MAX_ANSWER_BYTES = 4 * CHUNK_BYTES
"""Room for a chunk of each stream in Base64, and for the records beside them."""


class Open(msgspec.Struct, tag=True):
    """Makes a job's folder, for files to be sent to."""


class Opened(msgspec.Struct):
    id: str
    root: str
    """What stands for the caller's `/`."""


class Upload(msgspec.Struct, tag=True):
    id: str
    content: bytes


class Submit(msgspec.Struct, tag=True, kw_only=True):
    id: str
    kind: str
    command: list[str]
    shown: str
    """The command without its secrets."""
    cwd: str | None = None
    environment: dict[str, str] = {}
    is_local: bool = False
    """The environment is whole, and does not add to the daemon's."""
    share: Share = "shared"
    outputs: list[str] | None = None
    """Where results appear, as the caller knows those places, if files were sent."""

    def __repr__(self) -> str:
        # Dask logs the arguments of a task that fails, and the environment may hold secrets.
        return f"Submit({self.id})"


class Follow(msgspec.Struct, tag=True):
    """Asks how a job stands, and for more of its output. The offsets belong to that attempt."""

    id: str
    offsets: dict[Stream, int] = {}
    attempt: int = 0


class FollowReply(msgspec.Struct):
    job: Record
    run: Record | None
    attempt: int
    output: dict[Stream, bytes]
    offsets: dict[Stream, int]


class Download(msgspec.Struct, tag=True):
    id: str
    offset: int


class Discard(msgspec.Struct, tag=True):
    """The results have arrived, or the job will never be submitted."""

    id: str


class Cancel(msgspec.Struct, tag=True):
    id: str


Request = Open | Upload | Submit | Follow | Download | Discard | Cancel


class Delivery(msgspec.Struct, kw_only=True):
    """What the caller keeps of a job on a runner until the results are back."""

    schema: Literal["twintrace.delivery/1"] = "twintrace.delivery/1"
    root: str
    outputs: list[str]
    sent: dict[str, str]
    """The hash of each file that was already in those places."""


def pack(message: object) -> bytes:
    """The standard library's JSON can carry a name that is not UTF-8."""
    return json.dumps(msgspec.to_builtins(message)).encode()


def unpack(content: bytes, shape: type[Message]) -> Message:
    return msgspec.convert(json.loads(content), shape)
