"""Focus is never in hidden content, stays within an open modal, and goes back to the opener."""

from twintrace.judge.checks.context import CheckContext, Checkpoint, Opening, PerformedAction
from twintrace.judge.drawings import marked
from twintrace.judge.history import Findings, RawViolation
from twintrace.model.actions import Activate, Press

_TAKES_FOCUS = ("dialog", "alertdialog", "menu")


def focus_sound(context: CheckContext) -> Findings:
    yield from context.unsettled_end()
    for stop in context.at_rest:
        if not (focus := stop.page.focus):
            continue
        modal = next(
            (layer for layer in stop.page.layers if layer.modal and layer.share and not layer.transparent), None
        )
        # A modal's own popups are often rendered outside it, so any layer will do.
        if modal and focus.layer is None and focus.shows:
            drawing = marked(("focus is here", focus.box), expected=[("focus belongs in here", modal.box)])
            what = f"focus was on {focus.called}, behind {modal.called}"
            yield RawViolation(stop.entry, f"outside {modal.key}", what, drawing, modal)
        elif focus.hidden:
            what = f"focus was on {focus.called}, which is hidden"
            drawing = marked(("focus, but hidden", focus.box), caption=what)
            yield RawViolation(stop.entry, f"on hidden {focus.key}", what, drawing, focus)
        else:
            yield None
    for openings, before, after in zip(context.openings, context.stops, context.stops[1:], strict=False):
        if after.page.settled and after.done > before.done and after.page.address == before.page.address:
            for opening in openings:
                yield from _restored(opening, context.acts[before.done], before, after)


def _restored(opening: Opening, closing: PerformedAction, before: Checkpoint, after: Checkpoint) -> Findings:
    layer, opener = opening.layer, opening.opener
    still = after.layer(layer)
    if (
        layer.role not in _TAKES_FOCUS
        or (still and still.share)
        or not isinstance(opening.act.action, Activate | Press)
    ):
        return
    # A click elsewhere says where the user wants to be, and Tab moves on by itself.
    from_within = closing.landed is not None and closing.landed.layer == layer.node
    on_backdrop = closing.landed is not None and closing.landed.key == layer.key
    deliberate = (isinstance(closing.action, Activate) and not on_backdrop) or (
        isinstance(closing.action, Press) and "Tab" not in closing.action.key
    )
    # A click into a layer that is already leaving takes away the focus that it had handed back.
    was_open = before.page.settled or (before.page.focus is not None and before.page.focus.layer == layer.node)
    control = after.control(opener.key)
    if was_open and from_within and deliberate and opener.focusable and control and control.reachable:
        # Focus on another control was put there on purpose.
        what = f"{layer.called} closed and focus fell to the body instead of going back to {opener.called}"
        drawing = marked(expected=[("focus belongs here", control.box)], caption="Focus is on the body")
        yield (
            None if after.page.focus else RawViolation(after.entry, f"not back on {opener.key}", what, drawing, opener)
        )
