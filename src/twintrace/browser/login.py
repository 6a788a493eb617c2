"""A saved login, moved to wherever the build is served. Builds get a new port for every run."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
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

    @cached_property
    def places(self) -> dict[str, str]:
        """Each form of each secret, by where it is in the login. The next login has its own in the same places."""
        found = {
            f"cookie {each.domain}{each.path} {each.name}": [each.value] * (len(each.value) >= _SHORTEST_COOKIE)
            + [*_tokens(unquote(each.value))]
            for each in self.cookies
        }
        for kind, storage in (("localStorage", self.local_storage), ("sessionStorage", self.session_storage)):
            found |= {f"{kind} {name}": list(_tokens(value)) for name, value in storage.items()}
        return {
            f"{place} {number} {form}": text
            for place, secrets in found.items()
            for number, secret in enumerate(secrets)
            for form, text in enumerate((secret, unquote(secret), quote(secret, safe="")))
        }

    @cached_property
    def secrets(self) -> tuple[str, ...]:
        """The longest first."""
        return tuple(sorted(set(self.places.values()), key=lambda secret: (-len(secret), secret)))

    def masked(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "…")
        return text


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
    return Login(tuple(cookies), local, session)
