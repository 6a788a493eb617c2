"""Traffic to and from HAR 1.2."""

import base64
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from msgspec.structs import replace

from twintrace import __version__
from twintrace.browser.guard import origin_of
from twintrace.browser.login import MIN_TOKEN_LENGTH, Login
from twintrace.browser.redaction import redact
from twintrace.browser.router import RecordedResponse
from twintrace.core.credentials import mask_url
from twintrace.core.limits import SAVED_LIMIT
from twintrace.model.agent import Outgoing, Stub
from twintrace.model.base import encode
from twintrace.model.errors import InvalidError
from twintrace.model.traffic import Har
from twintrace.store.run_record import timestamp
from twintrace.system.files import read_json

# These are the build itself, and answering one build with another's would hide the very change under test.
_PART_OF_A_BUILD = re.compile(r"javascript|wasm|text/css|text/x-component")
# The body is kept decoded, and a login has a file of its own.
_DROPPED_HEADERS = re.compile(r":.*|content-(length|encoding)|transfer-encoding|set-cookie|.*(authoriz|token).*")
_STAND_IN = re.compile(rb"twintrace-login-[0-9a-f]{12}")


def _stand_ins(login: Login | None) -> dict[bytes, bytes]:
    """What the file has in place of each token of the login, with that token."""
    return {
        f"twintrace-login-{hashlib.sha256(place.encode()).hexdigest()[:12]}".encode(): secret.encode()
        for place, secret in (login.places if login else {}).items()
        if len(secret) >= MIN_TOKEN_LENGTH
    }


def _rewritten(recorded: RecordedResponse, rewrite: Callable[[bytes], bytes]) -> RecordedResponse:
    request, stub = recorded
    headers = {name: rewrite(value.encode()).decode() for name, value in stub.headers.items()}
    return RecordedResponse(
        replace(request, url=rewrite(request.url.encode()).decode(), body=rewrite(request.body.encode()).decode()),
        replace(stub, headers=headers, body=base64.b64encode(rewrite(base64.b64decode(stub.body))).decode()),
    )


def _kept(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    pairs = ((name.lower(), value) for name, value in headers)
    return {
        name: value for name, value in pairs if not _DROPPED_HEADERS.fullmatch(name) and re.fullmatch("[ -~]*", value)
    }


def read_traffic(path: Path, login: Login | None) -> Iterator[RecordedResponse]:
    tokens = _stand_ins(login)

    def token_for(stand_in: re.Match[bytes]) -> bytes:
        if stand_in[0] not in tokens:
            raise InvalidError(f"{path} was recorded with a login; give a --storage-state like it, or record it again")
        return tokens[stand_in[0]]

    return (_rewritten(each, partial(_STAND_IN.sub, token_for)) for each in _entries(path))


def _entries(path: Path) -> Iterator[RecordedResponse]:
    entries = read_json(path, Har, SAVED_LIMIT).log.entries
    # A browser's own recording starts with the page, whose origin is now the build's.
    pages = [each.request.url for each in entries[:1] if "html" in each.response.content.mime_type]
    for entry in entries:
        request, response, content = entry.request, entry.response, entry.response.content
        is_redirect_or_unchanged = 300 <= response.status < 400
        if not 200 <= response.status < 600 or is_redirect_or_unchanged or _PART_OF_A_BUILD.search(content.mime_type):
            continue
        try:
            text = content.text or ""
            body = base64.b64decode(text) if content.encoding == "base64" else text.encode()
            origin = origin_of(request.url)
        except ValueError as error:
            raise InvalidError(f"{path}: the entry for {mask_url(request.url)[:100]} cannot be read: {error}") from None
        url = request.url.replace(origin, "http://localhost", 1) if origin in map(origin_of, pages) else request.url
        headers = _kept([("content-type", content.mime_type), *((each.name, each.value) for each in response.headers)])
        yield RecordedResponse(
            Outgoing(method=request.method, url=url, body=request.post_data.text if request.post_data else ""),
            Stub(status=response.status, headers=headers, body=base64.b64encode(body).decode()),
        )


def _entry(request: Outgoing, stub: Stub) -> dict[str, object]:
    body, kind = base64.b64decode(stub.body), stub.headers.get("content-type", "")
    try:
        content = {"text": body.decode()}
    except UnicodeError:
        content = {"text": stub.body, "encoding": "base64"}
    common = {"httpVersion": "HTTP/1.1", "cookies": [], "headersSize": -1, "bodySize": -1}
    query = [{"name": name, "value": value} for name, value in parse_qsl(urlsplit(request.url).query)]
    posted = {"postData": {"mimeType": "", "text": request.body}} if request.body else {}
    return {
        "startedDateTime": timestamp(),
        "time": 0,
        "request": {"method": request.method, "url": request.url, "headers": [], "queryString": query}
        | posted
        | common,
        "response": {
            "status": stub.status,
            "statusText": "",
            "headers": [{"name": name, "value": value} for name, value in _kept(stub.headers.items()).items()],
            "content": {"size": len(body), "mimeType": kind} | content,
            "redirectURL": "",
        }
        | common,
        "cache": {},
        "timings": {"send": 0, "wait": 0, "receive": 0},
    }


def write_traffic(
    traffic: Iterable[RecordedResponse], login: Login | None, passwords: Iterable[str], storage: dict[str, str]
) -> bytes:
    """The file is made to be committed, so the login's tokens and all that `redact` finds stay out of it."""
    longest_first = sorted(_stand_ins(login).items(), key=lambda pair: -len(pair[1]))

    def hidden(content: bytes) -> bytes:
        for stand_in, token in longest_first:
            content = content.replace(token, stand_in)
        return content

    kept = [
        _rewritten(each, hidden)
        for each in traffic
        if not _PART_OF_A_BUILD.search(each.stub.headers.get("content-type", ""))
    ]
    passwords = [*passwords, *map(unquote, login.url_secrets if login else ())]
    entries = [_entry(*each) for each in redact(kept, passwords, storage)]
    log = {"version": "1.2", "creator": {"name": "twintrace", "version": __version__}, "entries": entries}
    return encode({"log": log})
