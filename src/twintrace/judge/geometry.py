"""Requirements on where things are, and how they get there."""

from bisect import bisect_left
from itertools import groupby, pairwise

from twintrace.judge.drawings import at_window_edge, moved_from
from twintrace.judge.history import Findings, History, IndexedEvent, RawViolation
from twintrace.model.actions import Resize
from twintrace.model.requirements import GeometryContinuous, GeometryFits, GeometryOrigin
from twintrace.model.survey import Box
from twintrace.model.targets import describe

Rect = dict[str, float]

_MAX_PAUSE_IN_MOTION_MS = 100


def distance(one: Rect, other: Rect) -> float:
    """The most that any edge would have to move."""
    across, down = one["x"] - other["x"], one["y"] - other["y"]
    return round(max(map(abs, (across, down, across + one["w"] - other["w"], down + one["h"] - other["h"]))), 2)


def geometry_continuous(requirement: GeometryContinuous, history: History) -> Findings:
    name = describe(requirement.target)
    resizes = [step for step in history.steps if isinstance(step.action, Resize)]
    for before, after in pairwise(history[f"geometry.{name}"]):
        if not before.data["rect"] or not after.data["rect"] or before.data["rect"] == after.data["rect"]:
            continue
        if begun := bisect_left(resizes, after.seq, key=lambda step: step.start.seq):
            resize = resizes[begun - 1]
            if before.seq < resize.start.seq or not resize.end or after.tick <= resize.end.tick + 1:
                continue
        moved = distance(before.data["rect"], after.data["rect"])
        what = f"{name} jumped {moved:g} px in one step (the limit is {requirement.max_step_px:g})"
        drawing = moved_from(
            Box(**before.data["rect"]), f"{after.t - before.t:g} ms earlier", Box(**after.data["rect"]), name
        )
        yield RawViolation(after, name, what, drawing) if moved > requirement.max_step_px else None


def geometry_origin(requirement: GeometryOrigin, history: History) -> Findings:
    name, anchor_name = describe(requirement.target), describe(requirement.anchor)
    key = f"geometry.{name}"
    anchors = [entry for entry in history[f"geometry.{anchor_name}"] if entry.data["rect"]]
    for shows, group in groupby(history[key], key=lambda entry: bool(entry.data["rect"])):
        stay = list(group)
        earlier = bisect_left(anchors, stay[0].seq, key=lambda entry: entry.seq)
        # What is there from the start did not appear.
        if not shows or not earlier or stay[0].tick == 0:
            continue
        first = stay[0].data["rect"]
        from_anchor = distance(first, anchors[earlier - 1].data["rect"])
        gone = history.first_after(key, stay[-1].seq)
        from_rest = distance(first, _resting_place(stay, gone, history))
        what = f"{name} appeared {from_anchor:g} px away from {anchor_name} (the limit is {requirement.tolerance_px:g})"
        drawing = moved_from(Box(**anchors[earlier - 1].data["rect"]), anchor_name, Box(**first), name)
        yield (
            RawViolation(stay[0], name, what, drawing)
            if min(from_anchor, from_rest) > requirement.tolerance_px
            else None
        )


def _resting_place(stay: list[IndexedEvent], gone: IndexedEvent | None, history: History) -> Rect:
    """Where a target was once it had arrived: its last box before a resize, or before it began to leave."""
    starts = history.between("action.start", stay[0].seq, (gone or stay[-1]).seq)
    resizes = [start for start in starts if start.data["type"] == "resize" and not start.data["cleanup"]]
    if resizes:
        stay = [entry for entry in stay if entry.seq < resizes[0].seq]
    elif gone:
        # The exit is the unbroken movement that ends in vanishing, and the last action cannot come after its start.
        began = starts[-1].seq if starts else stay[0].seq
        stay = list(stay)
        while stay[-1].seq > began and gone.t - stay[-1].t <= _MAX_PAUSE_IN_MOTION_MS:
            gone = stay.pop()
    rect: Rect = stay[-1].data["rect"]
    return rect


def geometry_fits(requirement: GeometryFits, history: History) -> Findings:
    name = describe(requirement.target)
    for step in history.main_steps:
        limit = history.next_main_start(step) or history.main_end
        if not isinstance(step.action, Resize) or not limit:
            continue
        last = history.last_before(f"geometry.{name}", limit.seq)
        if not last or not (rect := last.data["rect"]) or limit.t - last.t < requirement.settled_ms:
            continue
        width, height = step.action.width, step.action.height
        margins = {"left": rect["x"], "top": rect["y"]}
        margins |= {"right": width - rect["x"] - rect["w"], "bottom": height - rect["y"] - rect["h"]}
        edge = min(margins, key=margins.__getitem__)
        margin = round(margins[edge], 2)
        place = f"ran {-margin:g} px past" if margin < 0 else f"was {margin:g} px from"
        what = f"{name} {place} the {edge} edge of the window (it must keep {requirement.inset_px:g} px clear)"
        too_close = margin < requirement.inset_px - requirement.tolerance_px
        drawing = at_window_edge(Box(**rect), name, Box(x=0, y=0, w=width, h=height), requirement.inset_px)
        yield RawViolation(history.just_before(limit), name, what, drawing) if too_close else None
