"""A saved login, moved to wherever the build is served. Builds get a new port for every run."""

import json
import re
import shlex
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from msgspec.structs import replace

from twintrace.browser.login_expiry import find_expiry, strings_in
from twintrace.core.credentials import is_credential, mask_urls
from twintrace.model.errors import InvalidError
from twintrace.model.setting import Cookie, StorageState
from twintrace.system.file_server import LOOPBACK_HOSTS
from twintrace.system.files import read_json
from twintrace.system.secrets import Masker, encodings

# Masking anything shorter would also hide parts of ordinary words and numbers.
_MIN_SECRET_LENGTH = 6
# A shorter value of a cookie is as likely to be a common word, such as "system", which pages and responses have too.
MIN_TOKEN_LENGTH = 12
_TOKEN = re.compile(r"[\w.~+/=%-]{12,}", re.ASCII)


@dataclass(frozen=True)
class Login:
    cookies: tuple[Cookie, ...] = ()
    local_storage: dict[str, str] = field(default_factory=dict)
    session_storage: dict[str, str] = field(default_factory=dict)
    url_secrets: tuple[str, ...] = ()
    """The passwords and tokens in the URLs of the builds, which the page can read and repeat just as well."""

    @property
    def is_from_file(self) -> bool:
        return bool(self.cookies or self.local_storage or self.session_storage)

    @cached_property
    def _values(self) -> dict[str, str]:
        """Each secret, by where it is in the login."""
        found = {}
        for cookie in self.cookies:
            whole = [cookie.value] if len(cookie.value) >= _MIN_SECRET_LENGTH else []
            found[f"cookie {cookie.domain}{cookie.path} {cookie.name}"] = [*whole, *_tokens(unquote(cookie.value))]
        for kind, storage in (("localStorage", self.local_storage), ("sessionStorage", self.session_storage)):
            for key, stored in storage.items():
                named = [value for name, value in strings_in(key, stored) if is_credential(name, value)]
                found[f"{kind} {key}"] = [
                    *_tokens(stored),
                    *(each for each in named if len(each) >= _MIN_SECRET_LENGTH),
                ]
        return {f"{place} {number}": each for place, secrets in found.items() for number, each in enumerate(secrets)}

    @cached_property
    def places(self) -> dict[str, str]:
        """Each form of each secret, by where it is in the login. The next login has its own in the same places."""
        # HAR files name a form by its number, so the order must stay.
        return {
            f"{place} {form}": text
            for place, secret in self._values.items()
            for form, text in enumerate((secret, unquote(secret), quote(secret, safe=""), *encodings(unquote(secret))))
        }

    @cached_property
    def _masker(self) -> Masker:
        values = [*self._values.values(), *(each for each in self.url_secrets if len(each) >= _MIN_SECRET_LENGTH)]
        return Masker([*values, *map(unquote, values)], "…")

    @property
    def secrets(self) -> tuple[str, ...]:
        """Every encoding of every secret, the longest first."""
        return self._masker.forms

    def masked(self, text: str) -> str:
        return self._masker.text(mask_urls(text) if self.url_secrets else text)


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
        if host in LOOPBACK_HOSTS:
            cookies += [replace(cookie, domain=name) for name in ("127.0.0.1", "localhost")]
        elif any(fnmatchcase(host, allowed) or allowed.endswith(f".{host}") for allowed in allowed_hosts):
            cookies.append(cookie)
    origins = [each for each in state.origins if urlsplit(each.origin).hostname in LOOPBACK_HOSTS]
    local = {item.name: item.value for each in origins for item in each.local_storage}
    session = {item.name: item.value for each in origins for item in each.session_storage}
    now = time.time()
    expiry = find_expiry(cookies, local | session, now)
    if expiry:
        when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(max(0, expiry.time)))
        raise InvalidError(
            f"the login in {path} has expired: its {expiry.description} ended on {when}; log in again and save the "
            f"file anew, as with `npx playwright open --save-storage={shlex.quote(str(path))} URL`, "
            "or take that entry out if it is no part of the login"
        )
    cookies = [cookie for cookie in cookies if not 0 <= cookie.expires < now]
    if not (cookies or local or session):
        raise InvalidError(f"{path} has no storage and no unexpired cookie for localhost or 127.0.0.1; log in again")
    return Login(tuple(cookies), local, session)
