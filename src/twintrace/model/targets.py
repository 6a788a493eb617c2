"""How a scenario points at an element, or at a place on the page."""

import json
from typing import Annotated

from msgspec import Meta

from twintrace.core.limits import FARTHEST_PIXEL
from twintrace.model.base import Text, Written

Fraction = Annotated[float, Meta(ge=0, le=1)]
Offset = Annotated[float, Meta(ge=-FARTHEST_PIXEL, le=FARTHEST_PIXEL)]


class Target(Written):
    """An element. Names, text and labels must match whole. `nth` counts from 0."""

    role: Text | None = None
    name: Text | None = None
    text: Text | None = None
    label: Text | None = None
    test_id: Text | None = None
    css: Text | None = None
    trace_id: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_:.-]{1,64}$")] | None = None
    nth: Annotated[int, Meta(ge=0)] | None = None

    def __post_init__(self) -> None:
        ways = sum(way is not None for way in (self.role, self.text, self.label, self.test_id, self.css))
        if ways > 1 or not (ways or self.trace_id):
            raise ValueError("a target needs one of role, text, label, testId and css, or a traceId")
        if self.name and not (self.role or self.trace_id):
            raise ValueError("a target's name goes with a role")


TargetReference = str | Target
"""The name of a declared target, or a target in place."""


def describe(target: TargetReference) -> str:
    """What sentences, fingerprints and timeline keys call a target."""
    if isinstance(target, str):
        return target
    ways = {target.role: target.name, "text": target.text, "label": target.label}
    quoted = [f"{way} {json.dumps(value, ensure_ascii=False)}" for way, value in ways.items() if way and value]
    words = quoted[0] if quoted else target.role or target.test_id or target.css or str(target.trace_id)
    return words if target.nth is None else f"{words} (nth {target.nth})"


class ViewportPoint(Written, tag_field="space", tag="viewport-px"):
    x: Offset
    y: Offset


class TargetPoint(Written, tag_field="space", tag="target-fraction"):
    """A share of the target's box, as it is at that moment."""

    target: TargetReference
    x: Fraction
    y: Fraction


Point = ViewportPoint | TargetPoint
