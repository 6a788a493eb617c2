"""Lengths of time, and other amounts, as options."""

import math
import re
from typing import Any

import click

from twintrace.model.errors import InvalidError

_UNITS = {"ms": 0.001, "s|secs?|seconds?": 1, "m|mins?|minutes?": 60, "h|hrs?|hours?": 3600, "d|days?": 86400}
_MAX_SECONDS = 10**9


class Amount(click.FloatRange):
    """A range alone lets `nan` through, and against that every comparison is false."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not math.isfinite(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


def parse_duration(text: str, option: str, *, whole: bool = False, bare_unit: str = "") -> float:
    """In seconds. With `whole`, a fraction is refused. A number alone is refused unless there is a `bare_unit`."""
    match = re.fullmatch(r"([0-9]{1,9}(\.[0-9]+)?) ?([a-z]*)", text.strip())
    unit = match and (match[3] or bare_unit)
    seconds = next((size for names, size in _UNITS.items() if unit and re.fullmatch(names, unit)), 0)
    if not match or not seconds or not float(match[1]) or (whole and float(match[1]) % 1):
        number = "whole number" if whole else "number"
        raise InvalidError(f"{option} `{text}` must be a positive {number} and one of ms, s, m, h and d")
    return min(float(match[1]) * seconds, _MAX_SECONDS)
