"""The drawings that violations carry. A rule makes its own, from the boxes that it judged."""

from collections.abc import Sequence
from typing import Literal

from twintrace.model.results import Drawing, Mark, Measure
from twintrace.model.survey import Box, Position

Labelled = tuple[str, Box | None]


def marked(
    *faults: Labelled, expected: Sequence[Labelled] = (), context: Sequence[Labelled] = (), caption: str | None = None
) -> Drawing:
    """What has no box is left out."""
    roles: dict[Literal["fault", "expected", "context"], Sequence[Labelled]]
    roles = {"fault": faults, "expected": expected, "context": context}
    marks = [Mark(role=role, label=label, box=box) for role, group in roles.items() for label, box in group if box]
    return Drawing(marks=marks, caption=caption)


def _middle_of_both(one: float, one_size: float, other: float, other_size: float) -> float:
    return (max(one, other) + min(one + one_size, other + other_size)) / 2


def _line(one: Box, other: Box, across: bool, start: float, end: float, digits: int = 2) -> Measure:
    if across:
        y = _middle_of_both(one.y, one.h, other.y, other.h)
        ends = Position(x=start, y=y), Position(x=end, y=y)
    else:
        x = _middle_of_both(one.x, one.w, other.x, other.w)
        ends = Position(x=x, y=start), Position(x=x, y=end)
    return Measure(start=ends[0], end=ends[1], label=f"{round(abs(end - start), digits):g} px")


def _edges(box: Box) -> list[float]:
    """Left, right, top and bottom."""
    return [box.x, box.x + box.w, box.y, box.y + box.h]


def moved_from(origin: Box, origin_label: str, box: Box, label: str, digits: int = 2) -> Drawing:
    """Measures the edge that moved furthest."""
    pairs = list(zip(_edges(origin), _edges(box), strict=True))
    edge = max(range(4), key=lambda edge: abs(pairs[edge][0] - pairs[edge][1]))
    drawing = marked((label, box), expected=[(origin_label, origin)])
    drawing.measure = _line(origin, box, edge < 2, *pairs[edge], digits)
    return drawing


def apart(anchor: Box, anchor_label: str, box: Box, label: str) -> Drawing:
    """Measures the gap between the two."""
    near, far = _edges(anchor), _edges(box)
    gaps = [(near[0] - far[1], 0), (far[0] - near[1], 1), (near[2] - far[3], 2), (far[2] - near[3], 3)]
    _, edge = max(gaps)
    drawing = marked((label, box), context=[(anchor_label, anchor)])
    drawing.measure = _line(anchor, box, edge < 2, near[edge], far[edge ^ 1], digits=0)
    return drawing


def at_window_edge(box: Box, label: str, window: Box, inset: float = 0) -> Drawing:
    """Measures the edge with the least room."""
    limits, edges = _edges(window), _edges(box)
    edge = min(range(4), key=lambda edge: (edges[edge] - limits[edge]) * (-1) ** edge)
    room = Box(x=inset, y=inset, w=window.w - 2 * inset, h=window.h - 2 * inset)
    drawing = marked((label, box), expected=[("must stay within", room)])
    drawing.measure = _line(box, box, edge < 2, limits[edge], edges[edge])
    return drawing
