"""Telling a credential that nobody has declared, by its name or by its look, and taking those out of URLs."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

MASK = "<redacted>"
JWT = re.compile(r"eyJ[\w-]{4,}\.(?P<claims>[\w-]{3,})\.(?P<signature>[\w-]*)", re.ASCII)

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_CREDENTIAL_NAME = re.compile(
    r"passw|(token|secret|credentials?|signature|authorization|session( ?id)?|sessid|jwt|passphrase|passcode)$"
    r"|(api|access|secret|private|auth|session|licen[cs]e) ?key$"
    r"|\b(auth|bearer|bypass|csrf|xsrf|sig|sid|pass|pw|pwd|pin|otp|totp|cvc|cvv)$"
)
_FLAGS = frozenset(("", "0", "1", "true", "false", "yes", "no", "on", "off", "null", "undefined"))
# Words and slugs have no unbroken run as long as this with a digit in it, and random tokens nearly always do.
_LONG_RUN = re.compile(r"[A-Za-z0-9]{16,}")
_HEXADECIMAL = re.compile(r"[0-9a-f-]{16,}", re.IGNORECASE)
# `key` also names a tab or a sort order, which are shorter than this.
_MIN_KEY_LENGTH = 8
_BEFORE_A_TOKEN = re.compile(r"token|auth|log.?in|sign.?in|invit|magic|reset|verif|secret|session", re.IGNORECASE)

_URL_IN_TEXT = re.compile(r"""(?<![A-Za-z])[A-Za-z]+://[^\s"'`]*[^\s"'`,.;:)]""")
_WHOLE_URL = re.compile(
    r"(--[\w-]+=)?([A-Za-z]+://.*|(?!git:)[^\s/@:]+:\S*@\S+|(localhost|127\.0\.0\.1|\[::1\])[:/?#]\S*)", re.DOTALL
)
_SCHEME = re.compile(r"[A-Za-z+]+://")
_AUTHORITY = re.compile(r"[^/?#]*")
_HOST_AND_PORT = re.compile(r"(\[[^]]*\]|[^:@]*)(:\d*)?")
_SEGMENT = re.compile(r"[^/]+")
_PARAMETER = re.compile(r"(?<=[?&#])(?:(?P<name>[^=&?#/]+)=(?P<value>[^&#]*)|(?P<bare>[^=&?#]+))")


def words_of(name: str) -> str:
    """A name in any style as lower-case words: `X-Api-Key` and `xApiKey` both give `x api key`."""
    return " ".join(_WORD.findall(name)).lower()


def is_credential_name(name: str) -> bool:
    return bool(_CREDENTIAL_NAME.search(words_of(name)))


def is_identifier_name(name: str) -> bool:
    """Whether it names a record's id or a hash, which look like tokens but open nothing."""
    return words_of(name).rpartition(" ")[2] in ("id", "ids", "uid", "uuid", "hash", "sha", "commit")


def is_flag(value: str) -> bool:
    return value.lower() in _FLAGS


def looks_like_token(text: str) -> bool:
    is_mixed = (not run.isalpha() and not run.isdigit() for run in _LONG_RUN.findall(text))
    return any(is_mixed) or bool(JWT.search(text))


def is_credential(name: str, value: str) -> bool:
    """Whether a named value is one, going by its name."""
    is_long_key = name.lower() == "key" and len(value) >= _MIN_KEY_LENGTH
    return not is_flag(value) and (is_long_key or is_credential_name(name))


def _user_span(url: str, start: int) -> tuple[int, int] | None:
    """Where the user and password are. They are often typed with a bare `/`, `#` or `@` in them."""
    authority = _AUTHORITY.match(url, start)
    assert authority
    if _HOST_AND_PORT.fullmatch(authority[0]):
        return None
    ends_in_host = re.search(r"@(localhost|[^@]*[.:])[^@]*$", authority[0])
    end = url.rfind("@", start, authority.end() if ends_in_host else len(url))
    # A user alone is a token on the web, and a plain name elsewhere, as in ssh://git@host.
    is_secret = end > start and (":" in url[start:end] or url.lower().startswith("http"))
    return (start, end) if is_secret else None


def _secret_spans(url: str) -> Iterator[tuple[int, int]]:
    scheme = _SCHEME.match(url)
    start = scheme.end() if scheme else 0
    user = _user_span(url, start)
    if user:
        yield user
        start = user[1]
    path_end = start + len(re.split("[?#]", url[start:], maxsplit=1)[0])
    before = ""
    for segment in list(_SEGMENT.finditer(url, start, path_end))[1:]:
        # Most hexadecimal in a path is the id of a record.
        if _HEXADECIMAL.fullmatch(segment[0]):
            is_secret = bool(_BEFORE_A_TOKEN.search(before))
        else:
            is_secret = looks_like_token(segment[0])
        if is_secret:
            yield segment.span()
        before = segment[0]
    for parameter in _PARAMETER.finditer(url, path_end):
        group = "bare" if parameter["bare"] else "value"
        name, value = unquote(parameter["name"] or ""), unquote(parameter[group])
        holds_one = any(is_credential(*inner) for inner in re.findall(r"[?&#]([^=&?#]+)=([^&#]*)", value))
        if is_credential(name, value) or holds_one or (looks_like_token(value) and not is_identifier_name(name)):
            yield parameter.span(group)


def secrets_in_url(url: str) -> list[str]:
    """Its `user:password` and each of the two, and the tokens in its path, query and fragment, as they are written."""
    found = [url[start:end] for start, end in _secret_spans(url)]
    scheme = _SCHEME.match(url)
    user = _user_span(url, scheme.end() if scheme else 0)
    if user:
        name, _, password = url[slice(*user)].partition(":")
        found += [password, name] if looks_like_token(name) else [password]
    return [secret for secret in found if secret]


def mask_url(url: str) -> str:
    for start, end in reversed(list(_secret_spans(url))):
        url = url[:start] + MASK + url[end:]
    return url


def mask_urls(text: str) -> str:
    """Masks the credentials of every URL in a message or a shell command."""
    return _URL_IN_TEXT.sub(lambda url: mask_url(url[0]), text) if "://" in text else text


def mask_argument(word: str) -> str:
    """The same for one word of a command line, in which a URL may hold any character, or lack its scheme."""
    whole = _WHOLE_URL.fullmatch(word)
    return (whole[1] or "") + mask_url(whole[2]) if whole else mask_urls(word)
