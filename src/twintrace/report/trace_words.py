"""Wording that the parts of a workload's page share."""

import re

from twintrace.model.trace_views import Shade

_SHADES: dict[object, Shade] = {
    **dict.fromkeys(("pass", "faster", "within margin"), "good"),
    **dict.fromkeys(("fail", "slower"), "bad"),
    **dict.fromkeys(("error", "inconclusive"), "unsure"),
}
_MAX_SENTENCE_LENGTH = 300


def shade_of(status: object) -> Shade:
    return _SHADES.get(status, "quiet")


def plain(message: str) -> str:
    """Messages mark names with backticks, which a page would show as they are."""
    return re.sub(r"`([^`]*)`", r"“\1”", message)


def sentence(words: str) -> str:
    line = " ".join(plain(words).split()).rstrip(".")
    return line[:1].upper() + line[1:_MAX_SENTENCE_LENGTH] + ("…" if len(line) > _MAX_SENTENCE_LENGTH else ".")


def amount(value: float, unit: str = "") -> str:
    number = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{number} {unit}".strip()
