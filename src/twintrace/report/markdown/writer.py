"""The pieces of a Markdown page. Whatever comes from a page, a scenario or a log goes through `text` or `code`."""

import re
from collections.abc import Iterable, Sequence

from twintrace.core.display import STEERING
from twintrace.core.words import truncate

MAX_ROWS = 100
MAX_BYTES = 65_000
"""GitHub refuses a comment of more than 65,536 characters. The rest is room for a line of the user's own."""

_MAX_VALUE_LENGTH = 2000
_CUT = "\n… and more, which did not fit."
_UNPRINTABLE = re.compile(rf"[\n{STEERING}]")
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(\d*)((?<=\d)[.)](?= |$)|(?<!\d)[-+=])")
# GitHub finds mentions, references, addresses, commits, emoji and maths after it has undone backslashes.
# Only code is left alone.
_ACTIVE = re.compile(r"[@$]|[#!]\d|gh-\d|://|www\.|:[\w+-]+:|(?<![a-z\d])[a-f\d]{7,40}(?![a-z\d])", re.IGNORECASE)


def _one_line(value: object) -> str:
    line = _UNPRINTABLE.sub("\ufffd", " ".join(str(value).split()))
    return truncate(line, _MAX_VALUE_LENGTH)


def _fence(content: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", content))])


def text(value: object) -> str:
    if value is None:
        return "-"
    words = (code(word) if _ACTIVE.search(word) else _MARKUP.sub(r"\\\g<0>", word) for word in _one_line(value).split())
    return _BLOCK_START.sub(r"\1\\\2", " ".join(words))


def code(value: object) -> str:
    content = _one_line(value) or " "
    fence = _fence(content, 1)
    return f"{fence} {content} {fence}" if len(fence) > 1 else f"`{content}`"


def commands(title: str, lines: Iterable[str]) -> list[str]:
    content = "\n".join(_UNPRINTABLE.sub("\ufffd", line) for line in lines)
    fence = _fence(content, 3)
    return [f"\n## {title}\n", f"{fence}sh\n{content}\n{fence}"]


def _capped(lines: list[str], total: int) -> list[str]:
    return lines + ([f"\n… and {total - MAX_ROWS} more."] if total > MAX_ROWS else [])


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    def line(cells: Sequence[object]) -> str:
        # A bar ends a cell even within code.
        return "| " + " | ".join(re.sub(r"(?<!\\)\|", r"\\|", str(cell)) for cell in cells) + " |"

    lines = list(map(line, rows))
    head = f"\n## {title}\n\n{line(headings)}\n|{'---|' * len(headings)}"
    return _capped([head, *lines[:MAX_ROWS]], len(lines)) if lines else []


def bullets(title: str, items: Iterable[str], total: int = 0) -> list[str]:
    lines = [f"- {item}" for item in items]
    return _capped([f"\n## {title}\n" if title else "", *lines[:MAX_ROWS]], total or len(lines)) if lines else []


def _size(lines: list[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)


def _within(lines: list[str], room: int) -> list[str]:
    """Whole lines only, since half of one could leave code unclosed."""
    if _size(lines) <= room:
        return lines
    kept: list[str] = []
    room -= _size([_CUT])
    for line in lines:
        if (room := room - _size([line])) < 0:
            break
        kept.append(line)
    return [*kept, _CUT] if kept else []


def page(title: str, status: object, *sections: list[str]) -> str:
    """Short sections stay whole, and the long ones share the room that is left."""
    head = [f"# {title}\n\n**Status:** {code(status)}"]
    room, fitted = MAX_BYTES - _size(head), list(sections)
    for done, place in enumerate(sorted(range(len(sections)), key=lambda place: _size(sections[place]))):
        fitted[place] = _within(sections[place], room // (len(sections) - done))
        room -= _size(fitted[place])
    return "\n".join([*head, *(line for section in fitted for line in section)]) + "\n"
