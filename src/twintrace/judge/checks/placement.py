"""Popups are on screen and by their controls, and nothing follows a pointer that has let go."""

from itertools import pairwise

from twintrace.judge.checks.context import CheckContext, Checkpoint, Opening
from twintrace.judge.drawings import apart, at_window_edge, marked, moved_from
from twintrace.judge.history import Findings, NotJudged, RawViolation
from twintrace.model.actions import Hover, PointerCancel, PointerDown, PointerMove, Resize
from twintrace.model.results import ControlSpec, Drawing
from twintrace.model.survey import Box, Landing, Layer

_BESIDE_PX = 32
_ADRIFT_PX = 24
_FAR_FOR_A_TOOLTIP_PX = 100
_OFF_SCREEN = 0.05
_MOSTLY_OFF_SCREEN = 0.5
_FLUSH_PX = 16
"""A drawer may keep a margin this wide from the window's corners."""
_NOTICEABLE_SHARE = 0.02
_FOLLOWING_PX = 20
_SLIP_PX = 6


def in_place(context: CheckContext) -> Findings:
    yield from context.unsettled_end()
    yield from _by_their_controls(context)
    yield from _after_resizes(context)
    yield from _let_go(context)


def gap_between(one: Box, other: Box) -> float:
    return max(
        0, one.x - other.x - other.w, other.x - one.x - one.w, one.y - other.y - other.h, other.y - one.y - one.h
    )


def _gap(stop: Checkpoint, layer: Layer, opener: str) -> float | None:
    control = stop.control(opener)
    return gap_between(layer.box, control.box) if control and control.on_screen else None


def _off_screen(stop: Checkpoint, layer: Layer) -> Drawing:
    return at_window_edge(layer.box, layer.called, Box(x=0, y=0, w=stop.page.window.w, h=stop.page.window.h))


def _adrift(stop: Checkpoint, layer: Layer, opener: str) -> Drawing:
    control = stop.control(opener)
    return apart(control.box, "its control", layer.box, layer.called) if control else marked((layer.called, layer.box))


def _by_their_controls(context: CheckContext) -> Findings:
    closest: dict[tuple[str, str, float, float], float] = {}
    for stop, openings in zip(context.stops, context.openings, strict=False):
        for opening in openings if stop.page.settled else ():
            layer, opener = opening.layer, opening.opener
            gap = _gap(stop, layer, opener.key)
            if layer.transparent or gap is None or context.dragged(opening.act.index, stop.done):
                continue
            control = stop.control(opener.key)
            is_dropdown = gap <= _BESIDE_PX and bool(control and control.expanded) and not layer.modal
            if not layer.role and not is_dropdown:
                continue
            yield None
            how = opens_off_screen(layer, stop.page.window, is_dropdown=is_dropdown)
            if how and stop.done == opening.act.index + 1:
                subject = f"{layer.role or 'layer'} from {opener.key} off screen"
                yield RawViolation(
                    stop.entry, subject, f"{layer.called} opened {how}", _off_screen(stop, layer), opener
                )
            elif layer.role and _is_anchored(opening, stop):
                # Where a popup belongs is learnt from where it has been, in a window of the same size.
                situation = (opener.key, layer.role, stop.page.window.w, stop.page.window.h)
                least = closest[situation] = min(gap, closest.get(situation, gap))
                far = layer.role == "tooltip" and isinstance(opening.act.action, Hover) and gap > _FAR_FOR_A_TOOLTIP_PX
                if far or (least <= _BESIDE_PX and gap > least + _ADRIFT_PX):
                    what = f"{layer.called} was {gap:.0f} px away from {opener.called}, which opened it"
                    drawing = _adrift(stop, layer, opener.key)
                    yield RawViolation(stop.entry, f"{layer.role} from {opener.key} adrift", what, drawing, opener)


def opens_off_screen(layer: Layer, window: Box, *, is_dropdown: bool) -> str | None:
    """Words for how much of a layer no scrolling brings into the window, if that is too much."""
    box, part = layer.box, layer.within_reach or layer.box
    share = part.w * part.h / (box.w * box.h)
    if max(share, layer.share) < _OFF_SCREEN:
        return "off screen"
    if share >= _MOSTLY_OFF_SCREEN or _is_peeking_drawer(layer, window, is_dropdown=is_dropdown):
        return None
    return f"{1 - share:.0%} beyond the window's edge, where no scrolling reaches"


def _is_peeking_drawer(layer: Layer, window: Box, *, is_dropdown: bool) -> bool:
    """A drawer runs the length of the edge that it comes from. A sheet from the bottom may be narrower."""
    box = layer.box
    spans_width = max(abs(box.x), abs(box.x + box.w - window.w)) <= _FLUSH_PX
    spans_height = max(abs(box.y), abs(box.y + box.h - window.h)) <= _FLUSH_PX
    is_cut_only_below = box.x >= 0 and box.y >= 0 and box.x + box.w <= window.w
    return spans_width or spans_height or (layer.role.endswith("dialog") and is_cut_only_below and not is_dropdown)


def _is_anchored(opening: Opening, stop: Checkpoint) -> bool:
    layer, control = opening.layer, stop.control(opening.opener.key)
    # It may have been handed on to a control that was used later.
    latest = stop.page.controls[-1]
    handed_on = (
        latest.key != opening.opener.key
        and layer.role == "tooltip"
        and gap_between(latest.box, layer.box) <= _BESIDE_PX
    )
    is_popover = bool(control and control.expanded and not layer.modal)
    return not handed_on and (is_popover or not layer.role.endswith("dialog"))


def _after_resizes(context: CheckContext) -> Findings:
    for before, after in pairwise(context.at_rest):
        acts = context.between(before, after)
        if not acts or not all(isinstance(act.action, Resize) for act in acts):
            continue
        openers = {each.layer.node: each.opener for each in context.openings[context.stops.index(after)]}
        for layer in after.page.layers:
            earlier, opener = before.layer(layer), openers.get(layer.node)
            if earlier and earlier.share and not layer.transparent:
                yield from _resized(context, before, after, earlier, layer, opener)


def _resized(
    context: CheckContext, before: Checkpoint, after: Checkpoint, earlier: Layer, layer: Layer, control: Landing | None
) -> Findings:
    opener, element = control.key if control else "", control or layer
    subject = f"{layer.role or 'layer'} from {opener or layer.key}"
    gap, earlier_gap = _gap(after, layer, opener), _gap(before, earlier, opener)
    shrunk = after.page.window.w <= before.page.window.w and after.page.window.h <= before.page.window.h
    if layer.modal and (layer.share < _OFF_SCREEN or (shrunk and layer.share < earlier.share * 2 / 3)):
        yield RawViolation(
            after.entry,
            f"{subject} off screen",
            f"{layer.called} was still open, but {_share_words(layer)}",
            _off_screen(after, layer),
            element,
        )
        return
    # A popup rightly leaves the window along with its control.
    if opener and gap is None and not layer.modal:
        return
    cut_off = earlier.share - layer.share > _NOTICEABLE_SHARE
    drifted = (
        gap is not None and earlier_gap is not None and earlier_gap <= _BESIDE_PX and gap > earlier_gap + _ADRIFT_PX
    )
    if not (cut_off or drifted):
        yield None
        return
    # The page's own design decides: the layer should be as well placed as if the window had always had this size.
    steps = [act.index for act in context.acts[: before.done] if not isinstance(act.action, Resize)]
    size = (int(after.page.window.w), int(after.page.window.h))
    if context.dragged(0, before.done):
        yield NotJudged(f"a resize displaced {layer.called} after a drag, which means something else at another size")
        return
    fresh = context.vary(ControlSpec(purpose="fresh", steps=steps, size=size))
    if not fresh:
        yield from context.missing_variation(in_doubt=True)
        return
    ideal_stop = fresh.last.get("rested")
    ideals = [each for each in ideal_stop.page.layers if each.key == layer.key] if ideal_stop else []
    if not ideal_stop or len(ideals) != 1 or ideal_stop.page.window != after.page.window:
        yield NotJudged(f"a resize displaced {layer.called}, which the same actions do not bring up alike at that size")
        return
    ideal_gap = _gap(ideal_stop, ideals[0], opener)
    unlike = "unlike when it is opened at that size"
    if ideals[0].share - layer.share > _NOTICEABLE_SHARE:
        yield RawViolation(
            after.entry,
            f"{subject} off screen",
            f"{layer.called} was {_share_words(layer)}, {unlike}",
            _off_screen(after, layer),
            element,
        )
    elif gap is not None and ideal_gap is not None and ideal_gap <= _BESIDE_PX and gap > ideal_gap + _ADRIFT_PX:
        yield RawViolation(
            after.entry,
            f"{subject} adrift",
            f"{layer.called} was {gap:.0f} px from its control, {unlike}",
            _adrift(after, layer, opener),
            element,
        )
    else:
        yield None


def _share_words(layer: Layer) -> str:
    return f"{1 - layer.share:.0%} outside the window" if layer.share else "wholly outside the window"


def _let_go(context: CheckContext) -> Findings:
    press, ended_a_drag = -1, False
    for act, before, after in zip(context.acts, context.stops, context.stops[1:], strict=False):
        if before.page.pressed or after.page.pressed:
            press = act.index if isinstance(act.action, PointerDown) else press
            # A click may pick something up on purpose. A drag or a cancel never does.
            ended_a_drag = isinstance(act.action, PointerCancel) or context.dragged(press, act.index)
        elif not isinstance(act.action, Hover | PointerMove):
            ended_a_drag = False
        elif ended_a_drag and before.page.settled and before.page.window == after.page.window:
            landed, follows = context.acts[press].landed, _follows(context.stops[press + 1], before, after)
            what = f"{landed.called if landed else 'what was dragged'} followed the pointer with no button down"
            yield (
                RawViolation(after.entry, f"{context.place_of(press)} follows", what, follows, landed)
                if follows
                else None
            )


def _follows(pressed: Checkpoint, before: Checkpoint, after: Checkpoint) -> Drawing | None:
    """Something moved just as far as the pointer did, or is held where it was grabbed. A hover effect is neither."""
    grab, start, end = pressed.page.pointer, before.page.pointer, after.page.pointer
    for first, was, now in zip(pressed.page.held, before.page.held, after.page.held, strict=False):
        if not (grab and start and end and first and was and now):
            continue
        across = (now.x - was.x, end.x - start.x, (end.x - now.x) - (grab.x - first.x))
        down = (now.y - was.y, end.y - start.y, (end.y - now.y) - (grab.y - first.y))
        for moved, pointer_moved, slip in (across, down):
            kept_up = min(abs(moved - pointer_moved), abs(slip)) <= _SLIP_PX
            if abs(moved) > _FOLLOWING_PX and moved * pointer_moved > 0 and kept_up:
                return moved_from(was, "where it was let go", now, "follows the pointer", digits=0)
    return None
