"""Decides what becomes of each `fetch` and XHR of one visit: a stub, a delay, a recorded answer, or the server."""

import base64
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

import msgspec

from twintrace.browser.guard import origin_of
from twintrace.browser.placeholders import PLACEHOLDER, match_template
from twintrace.core.words import listed
from twintrace.model.agent import Handling, Outgoing, Stub
from twintrace.model.setting import Network, Route
from twintrace.system.file_server import LOOPBACK_HOSTS

_CACHE_BUSTERS = re.compile(r"_|_t|_rsc|cb|no-?_?cache|cache-?_?bust(er)?", re.IGNORECASE)
# These names have other uses, so they count only with a value that is a time or a random number.
_PERHAPS_BUSTERS = re.compile(r"t|ts|time|timestamp|v|r|rnd|rand|random", re.IGNORECASE)
_TIME_OR_CHANCE = re.compile(r"\d{10,}|0\.\d{6,}")
_MAX_LISTED = 5


class RecordedResponse(NamedTuple):
    request: Outgoing
    stub: Stub


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _stub(route: Route) -> Stub:
    is_json = route.json is not msgspec.UNSET
    headers = {"content-type": "application/json" if is_json else "text/plain; charset=utf-8"}
    headers |= {name.lower(): value for name, value in route.headers.items()}
    body = json.dumps(route.json) if is_json else route.body or ""
    return Stub(status=route.status or 200, headers=headers, body=_encoded(body))


def _matches(route: Route, request: Outgoing) -> bool:
    """A pattern speaks of the origin only if it starts with one, and of the query only if it has a `?`."""
    parts = urlsplit(request.url)
    place = ("" if route.url.startswith("/") else origin_of(request.url)) + unquote(parts.path)
    place += f"?{unquote(parts.query)}" if "?" in route.url else ""
    return (route.method or request.method).upper() == request.method.upper() and route.matches(place)


def _identity(request: Outgoing, ignored: Iterable[str]) -> str:
    """What two requests share if one's answer will do for the other. Builds get a new port for every run."""
    parts = urlsplit(request.url)
    query = [
        (name, value)
        for name, value in parse_qsl(parts.query, keep_blank_values=True)
        if name not in ignored
        and not _CACHE_BUSTERS.fullmatch(name)
        and not (_PERHAPS_BUSTERS.fullmatch(name) and _TIME_OR_CHANCE.fullmatch(value))
        and not (_TIME_OR_CHANCE.fullmatch(name) and not value)
    ]
    # A form's boundary is drawn at random.
    body = request.body.replace(boundary[0], "") if (boundary := re.match(r"--[^\r]+", request.body)) else request.body
    with suppress(ValueError, RecursionError):
        body = json.dumps(json.loads(body), sort_keys=True, ensure_ascii=False)
    host = "" if parts.hostname in LOOPBACK_HOSTS else parts.netloc
    return "\n".join([request.method.upper(), host, parts.path, json.dumps(sorted(query), ensure_ascii=False), body])


class Router:
    def __init__(self, network: Network, traffic: Iterable[RecordedResponse] | None) -> None:
        self.recorded: dict[int, RecordedResponse] = {}
        self._network = network
        self._has_traffic = traffic is not None
        self._answers: dict[str, list[Stub]] = defaultdict(list)
        for request, stub in traffic or ():
            self._answers[_identity(request, network.ignore_params)].append(stub)
        self._templates = [identity for identity in self._answers if PLACEHOLDER.search(identity)]
        self._secrets: dict[str, str] = {}
        self._sent: list[Outgoing | None] = []
        self._uses: Counter[int] = Counter()
        self._missed: dict[str, None] = {}

    def handle(self, request: Outgoing) -> Handling:
        handling, route = Handling(number=len(self._sent)), self._route_for(request)
        if route:
            handling.delay_ms, handling.fails = route.delay_ms, route.fail
            handling.stub = _stub(route) if route.is_stub else None
        is_for_a_server = request.url.startswith("http") and not handling.stub and not handling.fails
        self._sent.append(request if is_for_a_server else None)
        if is_for_a_server and self._has_traffic:
            handling.stub = self._recorded_answer(request)
        return handling

    def _route_for(self, request: Outgoing) -> Route | None:
        for place, route in enumerate(self._network.routes):
            if self._uses[place] != route.times and _matches(route, request):
                self._uses[place] += 1
                return route
        return None

    def _recorded_answer(self, request: Outgoing) -> Stub | None:
        """Repeats are answered in order, and the last answer stands."""
        answers = self._answers_for(_identity(request, self._network.ignore_params))
        if not answers:
            self._missed[f"{request.method} {urlsplit(request.url).path}"] = None
            return None
        return self._with_secrets(answers.pop(0) if len(answers) > 1 else answers[0])

    def _answers_for(self, identity: str) -> list[Stub]:
        if identity in self._answers:
            return self._answers[identity]
        for template in self._templates:
            secrets = match_template(template, identity)
            if secrets is not None:
                # Others would have to be escaped, in a way that depends on the response.
                self._secrets |= {number: each for number, each in secrets.items() if re.fullmatch(r"[\w.~-]+", each)}
                return self._answers[template]
        return []

    def _with_secrets(self, stub: Stub) -> Stub:
        """Puts back, where the response repeated them, the secrets that the page has sent."""
        if not self._secrets:
            return stub
        body = base64.b64decode(stub.body).decode(errors="surrogateescape")
        body = PLACEHOLDER.sub(lambda placeholder: self._secrets.get(placeholder[1], placeholder[0]), body)
        return msgspec.structs.replace(stub, body=base64.b64encode(body.encode(errors="surrogateescape")).decode())

    def keep(self, number: int, stub: Stub) -> None:
        if request := self._sent[number]:
            self.recorded[number] = RecordedResponse(request, stub)

    def notes(self) -> Iterator[str]:
        for place, route in enumerate(self._network.routes):
            if not self._uses[place]:
                yield f"No fetch or XHR matched the route {route.url}."
        if missed := list(self._missed):
            more = [f"{len(missed) - _MAX_LISTED} more"] if len(missed) > _MAX_LISTED else []
            yield f"Not in the HAR file, and so left to the server: {listed(missed[:_MAX_LISTED] + more)}."
