"""The parts of a HAR 1.2 file that answering requests needs."""

from twintrace.model.base import Saved


class Pair(Saved):
    name: str
    value: str


class PostData(Saved):
    mime_type: str = ""
    text: str = ""


class HarRequest(Saved, omit_defaults=True):
    method: str
    url: str
    post_data: PostData | None = None


class Content(Saved, omit_defaults=True):
    mime_type: str = ""
    text: str | None = None
    encoding: str | None = None


class HarResponse(Saved):
    status: int
    headers: list[Pair]
    content: Content


class HarEntry(Saved):
    request: HarRequest
    response: HarResponse


class HarLog(Saved):
    entries: list[HarEntry]


class Har(Saved):
    log: HarLog
