"""Pace does not matter: hurried actions end where the same actions do when each waits for the page to settle.

Four things keep a page's honest use of time from counting against it:

- A gap counts only if it cut into visible motion, or if an older timer fired after it and changed the page.
  A debounce or a double click cancels its timer, and so keeps its gap in the calm replay too.
- Both replays are compared at the same two distant times, so clocks agree and an expiry cannot differ at both.
- A response that overtook an earlier one counts too. In the calm replay, none does.
- An action that the page ignored may be left out.
- A second calm replay, slower still and with another seed, shows what depends on time or chance alone.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from msgspec.structs import replace

from twintrace.core.words import listed
from twintrace.judge.checks.trail import Act, Trail
from twintrace.judge.drawings import marked, moved_from
from twintrace.judge.history import Breach, Findings
from twintrace.model import actions
from twintrace.model.results import Drawing, Variation
from twintrace.model.survey import Box, Item, Survey

QUIET_MS = 10_000
"""How long the page is left alone before its last survey."""

_LONGEST_REST_MS = 3000
_SLOWER_MS = 1500
_DOUBLE_CLICK_MS = 500
_MOST_LEFT_OUT = 3
_MOST_REPORTED = 3
_TOLERANCE_PX = 2
_TOLERANCE_BESIDE_CHANGING_TEXT_PX = 16

# The pace of a drag or a wheel is its meaning, and a wait has none.
_WITH_OWN_PACE = (
    actions.PointerDown
    | actions.PointerMove
    | actions.PointerUp
    | actions.PointerCancel
    | actions.Wheel
    | actions.WaitFor
)


class Difference(NamedTuple):
    kind: str
    path: str
    """The item's role and those around it, without any text."""
    item: Item
    words: str
    hurried: Box | None
    calm: Box | None
    t_ms: float = 0


def interruptions(trail: Trail) -> list[Act]:
    def interrupts(previous: Act, act: Act) -> bool:
        page = trail.stops[act.index].page
        if page.settled or page.pressed or isinstance(act.action, _WITH_OWN_PACE):
            return False
        same_click = isinstance(act.action, actions.Activate) and _landing(act) == _landing(previous)
        double_click = same_click and act.t - previous.t <= _DOUBLE_CLICK_MS and not previous.had_effect
        return act.interrupted_motion or (act.index in trail.overtaken and not double_click)

    pairs = zip(trail.acts, trail.acts[1:], strict=False) if trail.stops else []
    hurried = {act.index for previous, act in pairs if interrupts(previous, act)}
    return [act for act in trail.acts if act.index in hurried or (act.index in trail.reordered and trail.stops)]


def longest_delay(interrupted: int) -> int:
    """How far even the slower calm replay can fall behind."""
    return (_LONGEST_REST_MS + _SLOWER_MS) * interrupted


def pace_independent(trail: Trail) -> Findings:
    hurried = interruptions(trail)
    if not hurried or "parked-later" not in trail.last:
        return
    calm = _calmly(trail, hurried)
    if not calm or not _is_comparable(trail, calm, ()):
        return
    differences = _compare(trail, calm)
    if differences and (slower := _calmly(trail, hurried, slower=True)) and "parked-later" in slower.last:
        volatile = {difference.path for difference in _compare(calm, slower, every=True)}
        differences = _compare(trail, calm, volatile)
        if differences and not _is_explained_by_ignoring(trail, hurried, volatile):
            culprits = listed(act.index + 1 for act in hurried)
            when = f"action {culprits} waits" if len(hurried) == 1 else f"actions {culprits} wait"
            when = "responses keep the order of their requests" if trail.reordered else f"{when} for the page to settle"
            for each in differences[:_MOST_REPORTED]:
                what = f"{each.item.called} {each.words}, unlike when {when}"
                subject = f"{'place' if each.kind == 'moved' else 'content'}/{each.kind} {each.item.key}"
                yield Breach(trail.last["rested"].entry, subject, what, _drawing(each, _calm_variation(trail, hurried)))
    yield None


def _drawing(difference: Difference, calm: Variation) -> Drawing:
    here, there, called = difference.hurried, difference.calm, difference.item.called
    if here and there and difference.kind == "moved":
        drawing = moved_from(there, "when calm", here, called, digits=0)
    else:
        drawing = marked((f"{called} {difference.words}", here or there))
    drawing.caption = f"Both were left alone until {difference.t_ms / 1000:.1f} s"
    words = called if there else "nothing here"
    return replace(drawing, t_ms=difference.t_ms, calm=calm, calm_marks=marked(expected=[(words, there or here)]).marks)


def _calmly(trail: Trail, hurried: list[Act], left_out: tuple[int, ...] = (), *, slower: bool = False) -> Trail | None:
    variation = _calm_variation(trail, hurried, left_out, slower=slower)
    return trail.vary(variation) if variation.steps else None


def _calm_variation(
    trail: Trail, hurried: list[Act], left_out: tuple[int, ...] = (), *, slower: bool = False
) -> Variation:
    steps = [act.index for act in trail.acts if act.index not in left_out]
    # What followed an action that is left out must wait in its place.
    waiting = {act.index for act in hurried} | {index + 1 for index in left_out}
    return Variation(
        purpose="calm",
        topics=[] if slower or left_out else [_topic(trail, act) for act in hurried],
        steps=steps,
        rest_before=[place for place, step in enumerate(steps) if step in waiting],
        extra_ms=_SLOWER_MS * slower,
        reseeded=slower,
        in_order=bool(trail.reordered),
        interruptions=len(hurried),
        horizon=trail.last["horizon"].entry.t,
    )


def _topic(trail: Trail, act: Act) -> str:
    """What was cut into, by what, and roughly when."""
    previous = trail.acts[act.index - 1]
    steps = " then ".join(f"{each.action.label} {_landing(each)}" for each in (previous, act))
    steps += " reordered" * bool(trail.reordered)
    return f"{trail.stops[previous.index].page.view} {steps} {int(act.t - previous.t).bit_length()}"


def _landing(act: Act) -> str | None:
    return act.landed.key if act.landed else None


def _is_hurried_escape(act: Act) -> bool:
    """Escape means the same whether or not focus has yet arrived in what is opening."""
    return act.interrupted_motion and isinstance(act.action, actions.Press) and act.action.key == "Escape"


def _is_comparable(trail: Trail, calm: Trail, left_out: tuple[int, ...]) -> bool:
    """Enter means something else once focus has moved on, and a place something else once the page has."""
    kept = [act for act in trail.acts if act.index not in left_out]
    at_rest = "parked-later" in calm.last and all(each.last["horizon"].page.settled for each in (trail, calm))
    return at_rest and all(
        _landing(one) == _landing(other) or _is_hurried_escape(one) for one, other in zip(kept, calm.acts, strict=True)
    )


def _is_explained_by_ignoring(trail: Trail, hurried: list[Act], volatile: set[str]) -> bool:
    near = sorted({index for act in hurried for index in (act.index - 1, act.index) if index >= 0})
    ignored = [index for index in near if not trail.acts[index].had_effect and _can_be_ignored(trail.acts[index])]
    if len(ignored) > _MOST_LEFT_OUT:
        return True
    for count in range(len(ignored), 0, -1):
        for left_out in combinations(ignored, count):
            calm = _calmly(trail, hurried, left_out)
            if (
                calm
                and calm.is_complete
                and not (_is_comparable(trail, calm, left_out) and _compare(trail, calm, volatile))
            ):
                return True
    return False


def _can_be_ignored(act: Act) -> bool:
    return not isinstance(act.action, actions.Resize | _WITH_OWN_PACE)


def _compare(one: Trail, other: Trail, volatile: set[str] | None = None, *, every: bool = False) -> list[Difference]:
    """A click on a moving target leaves the mouse elsewhere. Then the pages are compared with the mouse gone."""
    mine, theirs = one.last["horizon"].page.pointer, other.last["horizon"].page.pointer
    apart = max(abs(mine.x - theirs.x), abs(mine.y - theirs.y)) > _TOLERANCE_PX if mine and theirs else mine != theirs
    early, late = (
        [
            each._replace(t_ms=one.last[moment].entry.t)
            for each in _differences(one.last[moment].page, other.last[moment].page, volatile, every)
        ]
        for moment in (("parked", "parked-later") if apart else ("horizon", "later"))
    )
    # A timer that has fired in one replay and not yet in the other will have in both by the second look.
    lasting = {(each.kind, each.path) for each in late}
    return early + late if every else [each for each in early if (each.kind, each.path) in lasting]


def _differences(first: Survey, second: Survey, volatile: set[str] | None, every: bool) -> list[Difference]:
    content = [each for each in _content_differences(first, second, every) if each.path not in (volatile or ())]
    if content and not every:
        return content
    tolerance = _TOLERANCE_BESIDE_CHANGING_TEXT_PX if volatile else _TOLERANCE_PX
    return content + [each for each in _moves(first, second, tolerance, every) if each.path not in (volatile or ())]


class _Placed(NamedTuple):
    item: Item
    path: str
    parent: tuple[str, int] | None


def _index(page: Survey) -> dict[tuple[str, int], _Placed]:
    """Items by their key, and their order among those with that key."""
    seen: Counter[str] = Counter()
    placed: dict[tuple[str, int], _Placed] = {}
    names: list[tuple[str, int]] = []
    for item in page.outline or ():
        seen[item.key] += 1
        names.append((item.key, seen[item.key]))
        parent = names[item.parent] if item.parent >= 0 else None
        placed[names[-1]] = _Placed(item, f"{placed[parent].path if parent else ''}/{item.key.split()[0]}", parent)
    return placed


def _content_differences(one: Survey, other: Survey, every: bool) -> Iterator[Difference]:
    mine, theirs = _index(one), _index(other)
    # What is near enough to the window to be surveyed depends on where the window is.
    if one.window != other.window:
        mine, theirs = (
            {name: each for name, each in side.items() if name in mine and name in theirs} for side in (mine, theirs)
        )
    extra, missing = mine.keys() - theirs.keys(), theirs.keys() - mine.keys()
    rewritten = {mine[name].path for name in extra} & {theirs[name].path for name in missing}
    for name, (item, path, parent) in mine.items():
        if name in extra and (every or parent not in extra):
            yield Difference(
                "extra",
                path,
                item,
                "ended with other text" if path in rewritten else "was left on the page",
                item.box,
                item.box if path in rewritten else None,
            )
        elif name not in extra and item.state != theirs[name].item.state:
            calm = theirs[name].item.state
            words = (
                f"ended as {item.state}" + f" and not {calm}" * bool(calm) if item.state else f"did not end as {calm}"
            )
            yield Difference("state", path, item, words, item.box, theirs[name].item.box)
    for name, (item, path, parent) in theirs.items():
        if name in missing and (every or (parent not in missing and path not in rewritten)):
            yield Difference("missing", path, item, "was missing at the end", None, item.box)


def _moves(one: Survey, other: Survey, tolerance: float, every: bool) -> Iterator[Difference]:
    mine, theirs = _index(one), _index(other)
    moved: set[tuple[str, int] | None] = set()
    for name, (item, path, parent) in mine.items() if one.window == other.window else ():
        if name in theirs:
            here, there = item.box, theirs[name].item.box
            distance = max(abs(here.x - there.x), abs(here.y - there.y), abs(here.w - there.w), abs(here.h - there.h))
            if distance > tolerance:
                moved.add(name)
                if every or parent not in moved:
                    yield Difference("moved", path, item, f"ended {distance:.0f} px out of place", here, there)
