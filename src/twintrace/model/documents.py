"""Text and JSON as people save them, within the limits. Each fault is a `ValueError` that names the cause."""

import json
import math
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from twintrace.core.limits import DEEPEST_NESTING, LARGEST_EXACT_NUMBER, MOST_CONTAINERS
from twintrace.core.words import truncate

_AS_STEPS = bytes.maketrans(b"[]", b"\x01\xff")
_AS_LISTS = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


def as_utf8(content: bytes) -> bytes:
    """Text without its byte-order mark, also if it was saved as UTF-16."""
    encoding = json.detect_encoding(content)
    return content if encoding == "utf-8" else content.decode(encoding).encode()


def is_crlf(content: bytes) -> bool:
    """Whether it was saved with the line ends of Windows. A later line may have a CR for reasons of its own."""
    return content[: content.find(b"\n") + 1].endswith(b"\r\n")


def parse(content: bytes) -> Any:
    try:
        content = as_utf8(content)
        check_structure(content)
        text = content.decode()
        document = _decoder.decode(text)
        # Half of a surrogate pair is legal as an escape, but could never be written again.
        if "\\ud" in text or "\\uD" in text:
            json.dumps(document, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise json.JSONDecodeError(_cause(error), error.doc, error.pos) from None
    except UnicodeError:
        raise ValueError("not Unicode text; save it as UTF-8") from None
    return document


def check_structure(content: bytes) -> None:
    """Looks at the brackets alone, so that a document past a limit is refused before it takes memory."""
    if len(content) <= 2 * DEEPEST_NESTING:
        return
    if b"\\" in content:
        content = content.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = content.translate(_AS_LISTS, _NOT_STRUCTURE)
    # Where all quotes stand in pairs, no string has a bracket in it.
    if marks.count(b'"') == 2 * marks.count(b'""'):
        brackets = marks.translate(None, b'"')
    else:
        brackets = b"".join(marks.replace(b'""', b"").split(b'"', 2 * MOST_CONTAINERS)[::2])
    if len(brackets) > 2 * MOST_CONTAINERS:
        raise ValueError(f"more objects and lists than the limit of {MOST_CONTAINERS:,}")
    # Each cut takes off one level, and the two lowest are most of any timeline.
    steps = brackets.replace(b"[]", b"").replace(b"[]", b"").translate(_AS_STEPS)
    if 2 + max(accumulate(memoryview(steps).cast("b")), default=0) > DEEPEST_NESTING:
        raise ValueError(f"nested too deeply; the limit is {DEEPEST_NESTING} levels")


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each key and each plain value, with its place."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield path, key
            yield from leaves(member, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for index, member in enumerate(value):
            yield from leaves(member, f"{path}[{index}]")
    else:
        yield path, value


def _cause(error: json.JSONDecodeError) -> str:
    """No more than a character is quoted, since a file may hold a login."""
    before, found = error.doc[: error.pos].rstrip()[-1:], error.doc[error.pos : error.pos + 1]
    if not found:
        return "it ends too soon" if before else "it is empty"
    if before == "," and found in "]}":
        return f"a comma may not come before {found}"
    if found in "/#":
        return "it may not have comments"
    return error.msg.removesuffix(" at") if error.msg.endswith(" at") else f"{error.msg}, but found {found!r}"


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        # Up to the first repeat, the two have the same keys.
        key = next(key for (key, _), kept in zip(pairs, [*members, None], strict=False) if key != kept)
        raise ValueError(f'the key "{key}" appears twice in one object')
    return members


def _number(text: str) -> int | float:
    # JSON has one kind of number, so 400.0 is as good as 400.
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"{truncate(text, 20)} is not a finite number")
    return int(number) if number.is_integer() and abs(number) <= LARGEST_EXACT_NUMBER else number


def _whole_number(text: str) -> int:
    """It keeps all its digits, but must fit a float, which arithmetic may make of it."""
    if len(text) > 20:
        _number(text)
    return int(text)


_decoder = json.JSONDecoder(
    object_pairs_hook=_unique, parse_float=_number, parse_int=_whole_number, parse_constant=_number
)
