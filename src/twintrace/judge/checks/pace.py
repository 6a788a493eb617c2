"""Pace does not matter: hurried actions end where the same actions do when each waits for the page to settle.

These keep a page's honest use of time from counting against it:

- A gap counts only if it cut into visible motion, or if an older timer fired after it and changed the page.
  A debounce or a double click cancels its timer, and so keeps its gap in the calm replay too.
- Both replays are compared at the same two distant times, so clocks agree and an expiry cannot differ at both.
- A response that overtook an earlier one counts too. In the calm replay, none does.
- An action that the page ignored may be left out.
- What changes between two looks at one replay, as a carousel does, is left out of the comparison.
- A second calm replay, slower still and with another seed, shows what depends on time or chance alone.
"""

from collections.abc import Iterator
from itertools import combinations, islice

from msgspec.structs import replace

from twintrace.core.words import listed
from twintrace.judge.checks.context import CheckContext, PerformedAction
from twintrace.judge.checks.outlines import Difference, Noise, find_differences
from twintrace.judge.drawings import marked, moved_from
from twintrace.judge.history import Findings, NotJudged, RawViolation
from twintrace.model import actions
from twintrace.model.results import ControlSpec, Drawing

QUIET_MS = 10_000
"""How long the page is left alone before its last survey."""

_MAX_REST_MS = 3000
_SLOWER_MS = 1570
"""Longer than any timeout that is waited for, and no multiple of the round periods that animations have."""
_DOUBLE_CLICK_MS = 500
_MAX_SUBSETS = 15
"""Each costs a replay. These are all the ways to leave out some of four actions."""
_MAX_REPORTED = 3

# The pace of a drag or a wheel is its meaning, and a wait has none.
_WITH_OWN_PACE = (
    actions.PointerDown
    | actions.PointerMove
    | actions.PointerUp
    | actions.PointerCancel
    | actions.Wheel
    | actions.WaitFor
)


def interruptions(context: CheckContext) -> list[PerformedAction]:
    def interrupts(previous: PerformedAction, act: PerformedAction) -> bool:
        page = context.stops[act.index].page
        if page.settled or page.pressed or isinstance(act.action, _WITH_OWN_PACE):
            return False
        same_click = isinstance(act.action, actions.Activate) and _landing(act) == _landing(previous)
        double_click = same_click and act.t - previous.t <= _DOUBLE_CLICK_MS and not previous.had_effect
        return act.interrupted_motion or (act.index in context.overtaken and not double_click)

    pairs = zip(context.acts, context.acts[1:], strict=False) if context.stops else []
    hurried = {act.index for previous, act in pairs if interrupts(previous, act)}
    return [act for act in context.acts if act.index in hurried or (act.index in context.reordered and context.stops)]


def longest_delay(interrupted: int) -> int:
    """How far even the slower calm replay can fall behind."""
    return (_MAX_REST_MS + _SLOWER_MS) * interrupted


def pace_independent(context: CheckContext) -> Findings:
    hurried = interruptions(context)
    if hurried and "parked-later" in context.last:
        yield from _against_calm(context, hurried)
    elif hurried:
        yield from context.missing_variation(in_doubt=False)


def _against_calm(context: CheckContext, hurried: list[PerformedAction]) -> Findings:
    calm = _calmly(context, hurried)
    if not calm:
        return
    if not _is_comparable(context, calm, ()):
        yield from _up_to_parting(context, calm, hurried)
        return
    if not find_differences(context, calm, Noise.of(context, calm)):
        yield None
        return
    slower = _calmly(context, hurried, slower=True)
    if not slower or "parked-later" not in slower.last:
        yield NotJudged("the page ends otherwise when the actions wait, and a slower replay could not follow", True)
        return
    noise = Noise.of(context, calm, slower).with_differences_between(calm, slower)
    differences = find_differences(context, calm, noise)
    if not differences and not _is_comparable(context, slower, ()):
        yield NotJudged("the page ends otherwise when the actions wait, and a slower replay went another way")
    elif not differences:
        yield None
    elif explanation := list(_explain_by_ignoring(context, hurried, noise)):
        yield from explanation
    else:
        yield from _raw_violations(context, hurried, differences)


def _up_to_parting(context: CheckContext, calm: CheckContext, hurried: list[PerformedAction]) -> Findings:
    """Judges the actions that come before the first one that meets another control, or none, in the calm replay."""
    parting = _parting(context.acts, calm.acts)
    if parting >= len(context.acts):
        yield NotJudged("the replay in which the actions wait stopped after the last of them", in_doubt=True)
        return
    yield NotJudged(f"action {parting + 1} does not land on the same control when the actions wait for the page")
    earlier = [act for act in hurried if act.index < parting]
    if not earlier or context.stops[parting].page.pressed:
        return
    first_part = context.vary(
        replace(_calm_variation(context, earlier), steps=list(range(parting)), rest_before=[], in_order=False)
    )
    if not first_part or "parked-later" not in first_part.last:
        return
    for each in _against_calm(first_part, earlier):
        if isinstance(each, RawViolation):
            # The page was never left alone at this point of the scenario, so no film shows what was compared.
            yield each._replace(at=context.stops[parting].entry, drawing=Drawing(caption=each.what))
        else:
            yield each


def _raw_violations(
    context: CheckContext, hurried: list[PerformedAction], differences: list[Difference]
) -> Iterator[RawViolation]:
    culprits = listed(act.index + 1 for act in hurried)
    when = f"action {culprits} waits" if len(hurried) == 1 else f"actions {culprits} wait"
    when = "responses keep the order of their requests" if context.reordered else f"{when} for the page to settle"
    for number, each in enumerate(differences):
        what = f"{each.item.called} {each.words}, unlike when {when}"
        subject = f"{'place' if each.kind == 'moved' else 'content'}/{each.kind} {each.item.key}"
        drawing = _drawing(each, _calm_variation(context, hurried))
        # A few differences show a race well enough. The rest matter only if an old race makes up those few.
        yield RawViolation(context.last["rested"].entry, subject, what, drawing, is_advisory=number >= _MAX_REPORTED)


def _drawing(difference: Difference, calm: ControlSpec) -> Drawing:
    here, there, called = difference.hurried, difference.calm, difference.item.called
    if here and there and difference.kind == "moved":
        drawing = moved_from(there, "when calm", here, called, digits=0)
    else:
        drawing = marked((f"{called} {difference.words}", here or there))
    drawing.caption = f"Both were left alone until {difference.t_ms / 1000:.1f} s"
    words = called if there else "nothing here"
    return replace(drawing, t_ms=difference.t_ms, calm=calm, calm_marks=marked(expected=[(words, there or here)]).marks)


def _calmly(
    context: CheckContext, hurried: list[PerformedAction], left_out: tuple[int, ...] = (), *, slower: bool = False
) -> CheckContext | None:
    variation = _calm_variation(context, hurried, left_out, slower=slower)
    return context.vary(variation) if variation.steps else None


def _calm_variation(
    context: CheckContext, hurried: list[PerformedAction], left_out: tuple[int, ...] = (), *, slower: bool = False
) -> ControlSpec:
    steps = [act.index for act in context.acts if act.index not in left_out]
    # What followed an action that is left out must wait in its place.
    waiting = {act.index for act in hurried} | {index + 1 for index in left_out}
    return ControlSpec(
        purpose="calm",
        topics=[] if slower or left_out else [_topic(context, act) for act in hurried],
        steps=steps,
        rest_before=[place for place, step in enumerate(steps) if step in waiting],
        extra_ms=_SLOWER_MS * slower,
        reseeded=slower,
        in_order=bool(context.reordered),
        interruptions=len(hurried),
        horizon=context.last["horizon"].entry.t,
    )


def _topic(context: CheckContext, act: PerformedAction) -> str:
    """What was cut into, by what, and roughly when."""
    previous = context.acts[act.index - 1]
    steps = " then ".join(f"{each.action.label} {_landing(each)}" for each in (previous, act))
    if context.reordered:
        steps += " reordered"
    return f"{context.stops[previous.index].page.view} {steps} {int(act.t - previous.t).bit_length()}"


def _landing(act: PerformedAction) -> str | None:
    return act.landed.key if act.landed else None


def _is_hurried_escape(act: PerformedAction) -> bool:
    """Escape means the same whether or not focus has yet arrived in what is opening."""
    return act.interrupted_motion and isinstance(act.action, actions.Press) and act.action.key == "Escape"


def _parting(acts: list[PerformedAction], calm_acts: list[PerformedAction]) -> int:
    """How many actions do the same in both replays. Enter means something else once focus has moved on."""
    for count, (one, other) in enumerate(zip(acts, calm_acts, strict=False)):
        if _landing(one) != _landing(other) and not _is_hurried_escape(one):
            return count
    return len(calm_acts)


def _is_comparable(context: CheckContext, calm: CheckContext, left_out: tuple[int, ...]) -> bool:
    kept = [act for act in context.acts if act.index not in left_out]
    return "parked-later" in calm.last and _parting(kept, calm.acts) == len(kept)


def _explain_by_ignoring(
    context: CheckContext, hurried: list[PerformedAction], noise: Noise
) -> Iterator[NotJudged | None]:
    """`None` if leaving out actions that had no effect explains the differences. Nothing if that surely does not."""
    near = sorted({index for act in hurried for index in (act.index - 1, act.index) if index >= 0})
    ignored = [index for index in near if not context.acts[index].had_effect and _can_be_ignored(context.acts[index])]
    subsets = (subset for count in range(len(ignored), 0, -1) for subset in combinations(ignored, count))
    unclear = NotJudged("the page ends otherwise when the actions wait, but it may just have ignored some of them")
    for left_out in islice(subsets, _MAX_SUBSETS):
        calm = _calmly(context, hurried, left_out)
        if not calm or not calm.is_complete:
            continue
        if not _is_comparable(context, calm, left_out):
            yield unclear
            return
        if not find_differences(context, calm, noise):
            yield None
            return
    if next(subsets, None):
        yield unclear


def _can_be_ignored(act: PerformedAction) -> bool:
    return not isinstance(act.action, actions.Resize | _WITH_OWN_PACE)
