"""Keeping known secrets, such as a login or those of `--secret-env`, out of all that is stored or printed."""

import base64
import json
import math
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus

from twintrace.core.credentials import MASK as MASK
from twintrace.core.credentials import looks_like_token
from twintrace.model.errors import InvalidError

_MIN_PIECE_LENGTH = 8
# The base64 of anything shorter would turn up by chance in other base64, such as a picture's.
_MIN_BASE64_LENGTH = 6


def encodings(value: str) -> list[str]:
    """The value as it is, and as JSON, a URL, a form, a quoted command line and base64 would have it.

    The list always has the same order and length. A form that is too short to be looked for is empty.
    """
    content = os.fsencode(value)
    forms = [value, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1], value.replace("/", "\\/")]
    forms += [quote(content, safe=""), quote(content), quote_plus(content), value.replace("'", "'\"'\"'")]
    # As JavaScript's encodeURIComponent and URLSearchParams do it.
    forms += [quote(content, safe="!'()*"), quote_plus(content, safe="*").replace("~", "%7E")]
    for offset in range(3):
        piece = _in_base64(content, offset) if len(content) >= _MIN_BASE64_LENGTH else ""
        forms += [piece, piece.replace("+", "-").replace("/", "_"), quote(piece, safe="")]
    return forms


def _in_base64(content: bytes, offset: int) -> str:
    """The characters that depend on `content` alone, when it starts at this place in a group of three bytes."""
    first, last = math.ceil(offset * 8 / 6), (offset + len(content)) * 8 // 6
    return base64.b64encode(bytes(offset) + content).decode()[first:last]


def any_of(forms: Iterable[str]) -> str:
    """A regular expression that prefers the longest, and matches nothing if there are none."""
    return "|".join(map(re.escape, sorted(forms, key=len, reverse=True))) or "(?!)"


def check_variables(names: Sequence[str], option: str) -> None:
    """Refuses a name that is not set. A common slip is to give the value, so only what is surely a name is quoted."""
    for word in names:
        if os.environ.get(word):
            continue
        name, equals, _ = word.partition("=")
        is_name = re.fullmatch("[A-Z_][A-Z0-9_]*", name) and not looks_like_token(name)
        if not is_name or word in os.environ.values():
            problem = f"takes the name of a variable that is set, not its value, and got {MASK}"
        elif equals:
            problem = f"takes only a name; set {name} in the environment, and give {option} {name}"
        else:
            problem = f"{name} is not set in the environment"
        raise InvalidError(f"{option} {problem}", "validation.missing_argument")


class Masker:
    """Replaces secrets, in each of their `encodings`, with a mask."""

    def __init__(self, values: Iterable[str], mask: str = MASK) -> None:
        forms = {form for value in values for form in encodings(value) if form}
        self.forms = tuple(sorted(forms, key=lambda form: (-len(form), form)))
        """The longest first."""
        self._mask = mask
        self._in_json = [json.dumps(form)[1:-1] for form in forms]

    def __bool__(self) -> bool:
        return bool(self.forms)

    def text(self, text: str) -> str:
        # Looking for each in turn is many times as quick as one pattern, and most of what is kept holds none.
        found = [form for form in self.forms if form in text]
        return re.sub(any_of(found), self._mask, text) if found else text

    def value(self, value: Any) -> Any:
        """For anything made of JSON's types."""
        if isinstance(value, dict | list) and not any(map(json.dumps(value).__contains__, self._in_json)):
            return value
        if isinstance(value, dict):
            return {self.text(key): self.value(member) for key, member in value.items()}
        return (
            list(map(self.value, value))
            if isinstance(value, list)
            else self.text(value)
            if isinstance(value, str)
            else value
        )

    def scrub(self, folder: Path) -> None:
        for path in folder.rglob("*") if self else ():
            if path.is_file() and not path.is_symlink():
                content = path.read_bytes()
                if found := [form for form in self.forms if os.fsencode(form) in content]:
                    # Replaced and not rewritten, since it may be a hard link to a file of the user's.
                    path.unlink()
                    path.write_bytes(re.sub(os.fsencode(any_of(found)), self._mask.encode(), content))


class Secrets(Masker):
    """The values of the variables that `--secret-env` names."""

    def __init__(self, names: Sequence[str] = ()) -> None:
        check_variables(names, "--secret-env")
        self.names = list(dict.fromkeys(names))
        values = [os.environ[name] for name in self.names]
        # A log that is read line by line holds a secret of several lines in pieces.
        values += [line for value in values for line in value.splitlines() if len(line) >= _MIN_PIECE_LENGTH]
        super().__init__(values)

    def record(self) -> dict[str, Any] | None:
        entries = [{"name": name, "configured": True, "source": "env"} for name in self.names]
        return {"schema": "homeboy/trace-secret-env/v1", "secret_env": entries} if self else None
