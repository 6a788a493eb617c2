"""With nothing showing over it, the page is not locked."""

from twintrace.judge.checks.context import CheckContext, Checkpoint
from twintrace.judge.history import Findings, RawViolation
from twintrace.model.results import Drawing

_WORDS = {
    "pointer": "pointer-events: none was left on {on}, so nothing could be clicked",
    "scroll": "scrolling was left locked",
    "inert": "inert was left on {on}",
    "aria-hidden": "aria-hidden was left on {on}",
    "veil": "{on} with nothing in it was left over the page, taking every click",
}


def _is_covered(stop: Checkpoint) -> bool:
    """A layer that has focus is open even if it is off screen, which is another check's concern."""
    focused = stop.page.focus and stop.page.focus.layer
    open_layers = [layer for layer in stop.page.layers if layer.share or layer.node == focused]
    return any(not layer.transparent and layer.role != "tooltip" for layer in open_layers)


def page_usable(context: CheckContext) -> Findings:
    if not context.stops:
        return
    yield from context.unsettled_end()
    first = context.stops[0]
    # An app may keep the window from scrolling for good, also while it starts with a dialog.
    natural = {lock.kind for lock in first.page.locks if lock.kind == "scroll" or not _is_covered(first)}
    began: dict[str, Checkpoint] = {}
    for stop in context.stops[1:]:
        began = {lock.kind: began.get(lock.kind, stop) for lock in stop.page.locks}
        if not stop.page.settled or stop.page.pressed or _is_covered(stop):
            continue
        yield None
        for lock in stop.page.locks:
            since = began[lock.kind]
            # A lock that came with no layer is a layout or a mode, unless it leaves no way out.
            left_over = since.page.layers or since.page.pressed or lock.kind == "veil" or lock.on == "the body"
            if (
                lock.kind not in natural
                and left_over
                and (lock.kind != "scroll" or stop.page.address == since.page.address)
            ):
                what = f"{_WORDS[lock.kind].format(on=lock.on)}, though no dialog or menu was showing"
                drawing = Drawing(whole_window=True, caption=_WORDS[lock.kind].format(on=lock.on))
                subject = f"{lock.kind} lock from {context.place_of(since.done - 1)}"
                yield RawViolation(stop.entry, subject, what, drawing, context.landing_of(since.done - 1))
