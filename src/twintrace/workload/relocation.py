"""Making a plan or a result speak of other folders, for work that is done on a copy."""

import io
import os
import pickle
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

Value = TypeVar("Value")


def relocated(value: Value, moves: Mapping[Path, Path]) -> Value:
    """A deep copy, in whose paths and texts each key of `moves` has become its value."""
    if not moves:
        return value
    places = {os.fsencode(old): os.fsencode(new) for old, new in moves.items()}
    pattern = re.compile(rb"(?<![\w.-])(%b)(?![\w.-])" % b"|".join(map(re.escape, sorted(places, key=len)[::-1])))
    leaves: list[object] = []

    def moved(leaf: str | bytes | Path) -> object:
        content = pattern.sub(lambda match: places[match[0]], os.fsencode(leaf))
        return content if isinstance(leaf, bytes) else type(leaf)(os.fsdecode(content))

    # Pickling is the one walk that reaches into every kind of container.
    class Writer(pickle.Pickler):
        def persistent_id(self, member: object) -> int | None:
            if isinstance(member, Path | str | bytes) and (isinstance(member, Path) or type(member) in (str, bytes)):
                leaves.append(moved(member))
                return len(leaves) - 1
            return None

    class Reader(pickle.Unpickler):
        def persistent_load(self, place: int) -> object:
            return leaves[place]

    Writer(stream := io.BytesIO()).dump(value)
    copy: Value = Reader(io.BytesIO(stream.getvalue())).load()
    return copy
