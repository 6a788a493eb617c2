"""References resolve, and expanded or selected state agrees with what shows."""

from twintrace.judge.checks.context import CheckContext, Opening
from twintrace.judge.drawings import marked
from twintrace.judge.history import Findings, RawViolation
from twintrace.model.survey import BrokenReference


def may_dangle(reference: BrokenReference) -> bool:
    """Whether an id that names nothing is in order, as it is when what it names is rendered only on demand.

    This follows axe-core's rule `aria-valid-attr-value`, and allows what that passes or leaves to a person. Two cases
    that it leaves to a person are certain on a settled page: a popup that is said to be open, and a name that is lost.
    """
    if reference.matches:
        return False
    if reference.has_other_target:
        return True
    match reference.attribute:
        case "aria-controls":
            is_closed = reference.expanded is False or reference.selected is False
            return is_closed or (reference.has_popup and not reference.expanded)
        case "aria-owns":
            return reference.expanded is False
        case "aria-labelledby":
            return reference.has_name
        case _:
            return reference.attribute == "aria-describedby"


def aria_truthful(context: CheckContext) -> Findings:
    yield from context.unsettled_end()
    yield from _references_and_claims(context)
    yield from _popup_buttons(context)


def _references_and_claims(context: CheckContext) -> Findings:
    hides_when_false: set[tuple[str, float]] = set()
    for stop in context.at_rest:
        yield None
        for reference in stop.page.references:
            count = f"{reference.matches} elements have" if reference.matches else "no element has"
            subject = f"{reference.attribute} {'shared' if reference.matches else 'dangling'} on {reference.key}"
            what = f"{reference.attribute} on {reference.called} named an id that {count}"
            drawing = marked(
                (reference.called, reference.box), caption=f"{reference.attribute} names an id that {count}"
            )
            yield RawViolation(stop.entry, subject, what, drawing, reference, is_advisory=may_dangle(reference))
        for control in stop.page.disclosures:
            situation = (control.key, stop.page.window.w)
            if not control.claims and not control.shows:
                hides_when_false.add(situation)
            # Collapsed may also mean cut short or narrowed, so showing is a lie only where it has meant hidden.
            elif control.claims != control.shows and (control.claims or situation in hides_when_false):
                claim = f"{control.attribute}={str(control.claims).lower()}"
                truth = "showing" if control.shows else "hidden"
                what = f"{control.called} said {claim}, but what it controls was {truth}"
                yield RawViolation(
                    stop.entry,
                    f"{claim} on {control.key}",
                    what,
                    marked((claim, control.box), caption=f"What it controls is {truth}"),
                    control,
                )


def _popup_buttons(context: CheckContext) -> Findings:
    """A button need not name its popup. It is enough to have seen it open one."""
    opened: dict[str, Opening] = {}
    for stop, openings in zip(context.stops, context.openings, strict=False):
        showing = {
            each.opener.key: each for each in openings if each.layer.role in ("menu", "dialog") and each.layer.share
        }
        opened |= showing
        for key, opening in opened.items() if stop.page.settled else ():
            control = stop.control(key)
            if not control or not control.reachable:
                continue
            if control.expanded and not stop.page.layers:
                what = f"{opening.opener.called} said aria-expanded=true, but {opening.layer.called} had closed"
                yield RawViolation(
                    stop.entry,
                    f"aria-expanded=true on {key}",
                    what,
                    marked(("aria-expanded=true", control.box), caption="Its popup has closed"),
                    opening.opener,
                )
            elif control.expanded is False and key in showing and opening.layer.role == "menu":
                what = f"{opening.opener.called} said aria-expanded=false, but {opening.layer.called} was open"
                drawing = marked(("aria-expanded=false", control.box), context=[("open", opening.layer.box)])
                yield RawViolation(stop.entry, f"aria-expanded=false on {key}", what, drawing, opening.opener)
