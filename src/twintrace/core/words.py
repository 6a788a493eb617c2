"""English for counts, lists and long text."""

from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def truncate(text: str, length: int, ellipsis: str = "…") -> str:
    """The first `length` characters, and an ellipsis if there were more."""
    return text if len(text) <= length else text[:length] + ellipsis


def listed(items: Iterable[object]) -> str:
    *first, last = map(str, items)
    return f"{', '.join(first)} and {last}" if first else last
