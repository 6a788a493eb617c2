"""Finding the passwords and tokens in recorded traffic, and putting placeholders in their place."""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import parse_qsl, unquote_plus, urlsplit

from msgspec.structs import replace

from twintrace.browser.login_expiry import strings_in
from twintrace.browser.placeholders import placeholder_for
from twintrace.browser.router import RecordedResponse
from twintrace.core.credentials import JWT, is_credential, is_credential_name, is_identifier_name, looks_like_token
from twintrace.system.secrets import any_of, encodings

# The ways in which text gives a name and a value: a query or a form, GraphQL or a script, multipart, HTML, and XML.
_PARAMETER = re.compile(r"""(?:^|[?&#])([\w%.\[\]-]{1,64})=([^&#\s"'<>]+)""")
_QUOTED = re.compile(r'\b(\w{1,64})"?\s*:\s*"([^"\\]+)"')
_OTHER_FIELDS = (
    re.compile(r'\bname="([^"]{1,64})"\r\n\r\n([^\r]+)\r\n'),
    re.compile(r'\bname="([^"]{1,64})"[^<>]{0,200}?\b(?:value|content)="([^"]+)"'),
    re.compile(r"<([\w:]{1,64})>([^<]+)</\1>"),
)
_SIGN_IN_PATH = re.compile(r"log.?in|sign.?(in|up)|auth(?!or)|authoriz|token", re.IGNORECASE)
_TOKEN = re.compile(r"(?:Bearer |Basic |Token )?(?!/|\w+://|\d{4}-\d\d-\d\d)([\w.~+/=:|$-]+)", re.ASCII)
# A secret that is shorter, or that is one word or number, may also be part of the app's data, as "admin" may.
_MIN_DISTINCT_LENGTH = 8
_MAX_WORD_LENGTH = 15


def redact(
    traffic: Sequence[RecordedResponse], passwords: Iterable[str], storage: dict[str, str]
) -> list[RecordedResponse]:
    """Replaces what the page sent or got as a credential, wherever it occurs.

    `passwords` are known to be secret. `storage` is what the page kept, which shows a token whose own field
    has no telling name.
    """
    found = [*passwords, *_issued_tokens(field for item in storage.items() for field in strings_in(*item))]
    for exchange in traffic:
        found += _secrets_of(exchange)
    # Of a JWT only the signature is secret, and the page may need to read the rest. A login has its own stand-ins.
    secrets = [_signature(secret) or secret for secret in found if secret and "twintrace-login-" not in secret]
    redactor = _Redactor(list(dict.fromkeys(secrets)))
    return [redactor.redact(exchange) for exchange in traffic]


def _signature(secret: str) -> str | None:
    token = JWT.search(secret)
    return token["signature"] if token else None


def _body(exchange: RecordedResponse) -> str:
    return base64.b64decode(exchange.stub.body).decode(errors="surrogateescape")


def _fields(text: str) -> Iterator[tuple[str, str]]:
    for name, value in strings_in("", text):
        yield name, value
        for inner, encoded in _PARAMETER.findall(value):
            yield from strings_in(unquote_plus(inner), unquote_plus(encoded))
        for pattern in (_QUOTED, *_OTHER_FIELDS):
            yield from pattern.findall(value)


def _secrets_of(exchange: RecordedResponse) -> Iterator[str]:
    request, url = exchange.request, urlsplit(exchange.request.url)
    sent = [*parse_qsl(url.query), *_fields(request.body)]
    received = [*exchange.stub.headers.items(), *_fields(_body(exchange))]
    yield from (value for name, value in sent if is_credential_name(name) and is_credential(name, value))
    yield from (value for name, value in sent if is_credential(name, value) and looks_like_token(value))
    yield from _issued_tokens(received)
    for _, value in (("", url.path), *sent, *received):
        yield from (token[0] for token in JWT.finditer(value))
    if _SIGN_IN_PATH.search(url.path) or any("passw" in name.lower() for name, _ in sent):
        for name, value in _fields(_body(exchange)):
            token = _TOKEN.fullmatch(value.strip())
            if token and looks_like_token(value) and not is_identifier_name(name):
                yield token[1]


def _issued_tokens(fields: Iterable[tuple[str, str]]) -> Iterator[str]:
    """A response also has labels and complaints under such names, as in `"password": "too_short"`."""
    for name, value in fields:
        token = _TOKEN.fullmatch(value) if is_credential_name(name) else None
        if token and _is_distinct(token[1]) and ("passw" not in name.lower() or re.search(r"\d", value)):
            yield token[1]


def _is_distinct(secret: str) -> bool:
    is_word_or_number = len(secret) <= _MAX_WORD_LENGTH and (secret.isalpha() or secret.isdigit())
    return len(secret) >= _MIN_DISTINCT_LENGTH and not is_word_or_number


class _Redactor:
    """A distinct secret is replaced anywhere. Another is replaced only where it is the whole value of a field."""

    def __init__(self, secrets: list[str]) -> None:
        self._numbers = {form: number for number, secret in enumerate(secrets, 1) for form in encodings(secret) if form}
        distinct = {form for form, number in self._numbers.items() if _is_distinct(secrets[number - 1])}
        self._distinct = re.compile(any_of(distinct))
        self._common = re.compile(
            rf'(?<=["=>\n])(?:{any_of(self._numbers.keys() - distinct)})(?=$|[&<\r]|\\?"(?!\s*:))'
        )

    def redact(self, exchange: RecordedResponse) -> RecordedResponse:
        request, stub = exchange
        body = self._in_response(_body(exchange)).encode(errors="surrogateescape")
        headers = {name: self._in_response(value) for name, value in stub.headers.items()}
        return RecordedResponse(
            replace(request, url=self._in_request(request.url), body=self._in_request(request.body)),
            replace(stub, headers=headers, body=base64.b64encode(body).decode()),
        )

    def _placeholder(self, secret: str) -> str:
        return placeholder_for(self._numbers[secret], secret)

    def _in_request(self, text: str) -> str:
        for pattern in (self._distinct, self._common):
            text = pattern.sub(lambda match: self._placeholder(match[0]), text)
        return text

    def _in_response(self, text: str) -> str:
        """The page reads this, so a role that happens to equal the password must stay."""

        def redact_field(field: re.Match[str]) -> str:
            name, value = field.groups()
            if value not in self._numbers or not is_credential_name(name):
                return field[0]
            return field[0].removesuffix(f'{value}"') + f'{self._placeholder(value)}"'

        return _QUOTED.sub(redact_field, self._distinct.sub(lambda match: self._placeholder(match[0]), text))
