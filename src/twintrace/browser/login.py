"""A saved login, moved to wherever the build is served. Builds get a new port for every run."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from msgspec.structs import replace

from twintrace.host.files import read_json
from twintrace.host.server import LOOPBACK_HOSTS
from twintrace.model.errors import InvalidError
from twintrace.model.setting import Cookie, StorageState

_SHORTEST_COOKIE = 6
_TOKEN = re.compile(r"[\w.~+/=%-]{12,}", re.ASCII)


@dataclass(frozen=True)
class Login:
    cookies: tuple[Cookie, ...]
    local_storage: dict[str, str]
    session_storage: dict[str, str]
    secrets: tuple[str, ...]
    """The longest first."""


def _tokens(value: object) -> Iterator[str]:
    """Storage also holds names and settings, which reports need. What could be a token is told by its look."""
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _tokens(member)
    elif isinstance(value, str):
        with suppress(ValueError, RecursionError):
            if isinstance(inner := json.loads(value), dict | list | str):
                yield from _tokens(inner)
                return
        yield from _TOKEN.findall(value)


def read_login(path: Path, allowed_hosts: tuple[str, ...]) -> Login:
    state, cookies = read_json(path, StorageState), []
    for cookie in state.cookies:
        host = cookie.domain.strip(".[]")
        if 0 <= cookie.expires < time.time():
            continue
        if host in LOOPBACK_HOSTS:
            cookies += [replace(cookie, domain=name) for name in ("127.0.0.1", "localhost")]
        elif any(fnmatchcase(host, allowed) or allowed.endswith(f".{host}") for allowed in allowed_hosts):
            cookies.append(cookie)
    origins = [each for each in state.origins if urlsplit(each.origin).hostname in LOOPBACK_HOSTS]
    local = {item.name: item.value for each in origins for item in each.local_storage}
    session = {item.name: item.value for each in origins for item in each.session_storage}
    if not (cookies or local or session):
        raise InvalidError(f"{path} has no storage and no unexpired cookie for localhost or 127.0.0.1; log in again")
    values = [each.value for each in cookies]
    secrets = {value for value in values if len(value) >= _SHORTEST_COOKIE}
    secrets.update(_tokens([*map(unquote, values), *local.values(), *session.values()]))
    secrets |= {form(secret) for secret in secrets for form in (unquote, lambda text: quote(text, safe=""))}
    return Login(tuple(cookies), local, session, tuple(sorted(secrets, key=lambda secret: (-len(secret), secret))))
