"""Telling from a saved login's own dates that it has expired.

The file also holds settings and the cookies of trackers, which come and go on their own. So each entry is ranked by how
surely it is the login, and the login has expired if an expired entry outranks every live one. A live refresh token
therefore saves an expired access token, and a tracker's cookie counts for nothing either way.
"""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple
from urllib.parse import unquote

from twintrace.core.credentials import JWT, is_credential_name, is_flag, words_of
from twintrace.model.setting import Cookie

# Analytics, chat and payment widgets, CDNs and load balancers.
_THIRD_PARTY = re.compile(
    r"_(ga|gid|gat|gac|gcl|fbp|fbc|clck|clsk|pk|dd|vwo|pin|ttp|scid|rdt)(_|$)|_(hj|uet|cf)|__(utm|cf|hs|stripe)"
    r"|(ajs|mp|amp|ph|ai|rl|cf)_|amplitude|intercom|hubspot|optanon|sentry|awsalb|arraffinity",
    re.IGNORECASE,
)
# What an app keeps whether or not anyone is logged in, and what is left over from the exchange that logged them in.
_NOT_A_LOGIN = re.compile(
    r"csrf|xsrf|antiforgery|analytics|track|consent|visitor|anonymous"
    r"|\b(theme|mode|scheme|locale|lang|language|timezone|tz|device|nonce|verifier|callback|redirect)\b|auth state$"
)
_LOGIN = re.compile(r"sess|auth(?!or\b)|token|jwt|login|logged|remember|refresh|identity")
# A shorter value is a word or a small number, which could not keep a session secret.
_MIN_OPAQUE_LENGTH = 12


class _Rank(IntEnum):
    UNRELATED = 0
    SHORT = 1
    OPAQUE = 2
    CREDENTIAL = 3


class _Entry(NamedTuple):
    rank: _Rank
    description: str
    expires: float | None


class Expiry(NamedTuple):
    description: str
    time: float


def find_expiry(cookies: Iterable[Cookie], storage: Mapping[str, str], now: float) -> Expiry | None:
    """The entry that shows the login to have expired, if there is one."""
    entries = [_cookie_entry(cookie) for cookie in cookies]
    for key, stored in storage.items():
        if not _is_unrelated(key):
            entries += [
                _Entry(_rank(name, value), f"token in {key}", _token_expiry(value))
                for name, value in strings_in(key, stored)
            ]
    expired, live = [], [_Rank.UNRELATED]
    for rank, description, expires in entries:
        if expires is not None and expires < now:
            expired.append((rank, expires, description))
        else:
            live.append(rank)
    if not expired:
        return None
    rank, expires, description = max(expired)
    return Expiry(description, expires) if rank > max(live) else None


def strings_in(name: str, value: object) -> Iterator[tuple[str, str]]:
    """Each string in a value that may be JSON, or JSON within JSON, with the nearest name above it."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from strings_in(name if key == "value" else key, member)
    elif isinstance(value, list):
        for member in value:
            yield from strings_in(name, member)
    elif isinstance(value, str):
        if value.lstrip().startswith(("{", "[", '"')):
            with suppress(ValueError, RecursionError):
                yield from strings_in(name, json.loads(value))
                return
        yield name, value


def _cookie_entry(cookie: Cookie) -> _Entry:
    value = unquote(cookie.value)
    rank = _rank(cookie.name, value)
    # Scripts cannot read such a cookie, so it is the server's own.
    if cookie.http_only and rank is _Rank.OPAQUE:
        rank = _Rank.CREDENTIAL
    ends = [end for end in (cookie.expires, _token_expiry(value)) if end is not None and end >= 0]
    return _Entry(rank, f"cookie {cookie.name}", min(ends, default=None))


def _is_unrelated(name: str) -> bool:
    return bool(_THIRD_PARTY.match(name) or _NOT_A_LOGIN.search(words_of(name)))


def _rank(name: str, value: str) -> _Rank:
    if _is_unrelated(name) or is_flag(value):
        return _Rank.UNRELATED
    if JWT.search(value) or is_credential_name(name):
        return _Rank.CREDENTIAL
    if len(value) < _MIN_OPAQUE_LENGTH or " " in value:
        return _Rank.SHORT
    # A name such as `tokenExpiresAt` or `lastLogin` is about the login, and holds only a date.
    is_date = bool(re.fullmatch(r"[\d:.+TZ-]+", value))
    return _Rank.CREDENTIAL if _LOGIN.search(words_of(name)) and not is_date else _Rank.OPAQUE


def _token_expiry(value: str) -> float | None:
    """When the last JWT in a value expires. Nothing if there is none, or if one never does."""
    ends = []
    for token in JWT.finditer(value):
        try:
            ends.append(float(json.loads(base64.urlsafe_b64decode(token["claims"] + "=="))["exp"]))
        except (ValueError, KeyError, TypeError, OverflowError):
            return None
    return max(ends, default=None)
