"""The world that a scenario's page finds itself in: the user's preferences, the network, and a login."""

import glob
import re
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal
from urllib.parse import unquote
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Meta

from twintrace.model.base import Ms, Saved, Text, Written

Order = Literal["as-timed", "as-sent", "reversed"]


class Preferences(Written):
    reduced_motion: bool = False
    color_scheme: Literal["light", "dark"] = "light"
    locale: Annotated[str, Meta(pattern=r"^[A-Za-z]{2,3}(-[A-Za-z0-9]{1,8})*$")] | None = None
    time_zone: Text | None = None

    def __post_init__(self) -> None:
        try:
            if self.time_zone:
                ZoneInfo(self.time_zone)
        except (LookupError, ValueError, OSError):
            raise ValueError(f'timeZone is "{self.time_zone}", which is not a zone such as Europe/Paris') from None


class Route(Written):
    """Requests that are slowed, failed or answered by the scenario. With only a delay, the server still answers."""

    url: Text
    method: Annotated[str, Meta(pattern=r"^[A-Za-z-]+$")] | None = None
    times: Annotated[int, Meta(ge=1)] | None = None
    delay_ms: Ms | None = None
    fail: bool = False
    status: Annotated[int, Meta(ge=200, le=599)] | None = None
    json: Any = msgspec.UNSET
    body: str | None = None
    headers: dict[Annotated[str, Meta(pattern=r"^[\w-]+$")], Annotated[str, Meta(pattern=r"^[ -~]*$")]] = {}

    def __post_init__(self) -> None:
        if self.json is not msgspec.UNSET and self.body is not None:
            raise ValueError("a route has json or a body, but not both")
        if self.fail and self.is_stub:
            raise ValueError("a route that fails has no status, headers, json or body")
        if not self.url.startswith(("/", "*", "http://", "https://")):
            raise ValueError(f'url is "{self.url}", but must start with /, * or http')

    @property
    def _literals(self) -> list[str]:
        """What lies between the stars of `url`. An escaped star is a plain one."""
        return [unquote(part) for part in re.split(r"\*+", self.url)]

    @property
    def pattern(self) -> str:
        """`url` as a regular expression for other tools, for a URL whose escapes have been decoded."""
        return ".*".join(map(re.escape, self._literals))

    def matches(self, place: str) -> bool:
        """Unlike `pattern`, a glob does not try every way of sharing a long URL among the stars."""
        return fnmatchcase(place, "*".join(map(glob.escape, self._literals)))

    @property
    def is_stub(self) -> bool:
        return bool(self.status or self.headers) or self.json is not msgspec.UNSET or self.body is not None


class Network(Written):
    latency_ms: Ms = 0
    order: Order = "as-timed"
    routes: list[Route] = []
    ignore_params: list[Text] = []


class Cookie(Saved, kw_only=True):
    name: str
    value: str
    domain: str
    path: str = "/"
    expires: float = -1
    http_only: bool = False
    secure: bool = False
    same_site: Literal["Strict", "Lax", "None"] = "Lax"


class Stored(Saved):
    name: str
    value: str


class OriginState(Saved):
    origin: str
    local_storage: list[Stored] = []
    session_storage: list[Stored] = []


class StorageState(Saved):
    """Playwright's file, in which an origin may also have `sessionStorage`."""

    cookies: list[Cookie] = []
    origins: list[OriginState] = []
