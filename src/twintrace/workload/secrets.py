"""Values from `--secret-env`, and keeping them out of everything that is stored or printed."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from twintrace.model.errors import InvalidError

MASK = "<redacted>"


class Secrets:
    def __init__(self, names: Sequence[str] = ()) -> None:
        self.names = list(dict.fromkeys(names))
        if missing := [name for name in names if not os.environ.get(name)]:
            raise InvalidError(
                f"--secret-env {missing[0]} is not set in the environment", "validation.missing_argument"
            )
        values = [os.environ[name] for name in self.names]
        # A log that is read line by line holds a secret of several lines in pieces.
        values += [line for value in values for line in value.splitlines() if len(line) >= 8]
        forms = {form for value in values for form in (value, json.dumps(value)[1:-1], quote(value, safe=""))}
        self._pattern = "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))

    def __bool__(self) -> bool:
        return bool(self.names)

    def text(self, text: str) -> str:
        return re.sub(self._pattern, MASK, text) if self else text

    def value(self, value: Any) -> Any:
        """For anything made of JSON's types."""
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
                masked, count = re.subn(os.fsencode(self._pattern), MASK.encode(), path.read_bytes())
                # Replaced and not rewritten, since it may be a hard link to a file of the user's.
                if count:
                    path.unlink()
                    path.write_bytes(masked)

    def record(self) -> dict[str, Any] | None:
        entries = [{"name": name, "configured": True, "source": "env"} for name in self.names]
        return {"schema": "homeboy/trace-secret-env/v1", "secret_env": entries} if self else None
