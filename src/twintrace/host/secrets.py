"""Values from `--secret-env`, and keeping them out of everything that is stored or printed."""

import base64
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus

from twintrace.model.errors import InvalidError

MASK = "<redacted>"
_SHORTEST_PIECE = 8


def _forms(value: str) -> Iterator[str]:
    """As it is, and as JSON, a URL, a form, a quoted command line and base64 would have it."""
    content = os.fsencode(value)
    yield from (value, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1])
    yield from (quote(content, safe=""), quote(content), quote_plus(content), value.replace("'", "'\"'\"'"))
    # In a header such as `Authorization: Basic`, it may start at any of three places in a group of bytes.
    for skipped in range(3) if len(content) >= _SHORTEST_PIECE else ():
        groups = content[skipped:]
        yield base64.b64encode(groups[: len(groups) // 3 * 3]).decode()


def _any_of(forms: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))


class Secrets:
    def __init__(self, names: Sequence[str] = ()) -> None:
        self.names = list(dict.fromkeys(names))
        if missing := [name for name in names if not os.environ.get(name)]:
            raise InvalidError(
                f"--secret-env {missing[0]} is not set in the environment", "validation.missing_argument"
            )
        values = [os.environ[name] for name in self.names]
        # A log that is read line by line holds a secret of several lines in pieces.
        values += [line for value in values for line in value.splitlines() if len(line) >= _SHORTEST_PIECE]
        forms = {form for value in values for form in _forms(value)}
        self._pattern = _any_of(forms)
        # Looking for each in turn is many times as quick as the pattern, and most of what is kept holds none.
        self._forms = forms
        self._in_json = [json.dumps(form)[1:-1] for form in forms]

    def __bool__(self) -> bool:
        return bool(self.names)

    def text(self, text: str) -> str:
        return re.sub(self._pattern, MASK, text) if self else text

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
                if found := [form for form in self._forms if os.fsencode(form) in content]:
                    # Replaced and not rewritten, since it may be a hard link to a file of the user's.
                    path.unlink()
                    path.write_bytes(re.sub(os.fsencode(_any_of(found)), MASK.encode(), content))

    def record(self) -> dict[str, Any] | None:
        entries = [{"name": name, "configured": True, "source": "env"} for name in self.names]
        return {"schema": "homeboy/trace-secret-env/v1", "secret_env": entries} if self else None
