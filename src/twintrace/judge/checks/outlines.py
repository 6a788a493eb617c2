"""How the pages at the ends of two replays differ, by their outlines."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from twintrace.judge.checks.context import CheckContext
from twintrace.model.survey import Box, Item, Survey

_TOLERANCE_PX = 2
_TOLERANCE_BESIDE_CHANGING_TEXT_PX = 16
_LOOKS = ("horizon", "later")
_LOOKS_WITHOUT_MOUSE = ("parked", "parked-later")

_Name = tuple[str, int]
"""An item's key, and its order among those with that key."""


class Difference(NamedTuple):
    kind: str
    path: str
    """The item's role and those around it, without any text."""
    item: Item
    words: str
    hurried: Box | None
    calm: Box | None
    t_ms: float = 0


class _Placed(NamedTuple):
    item: Item
    path: str
    parent: _Name | None


_Outline = dict[_Name, _Placed]


@dataclass(frozen=True)
class Noise:
    """What differs for reasons of time or chance alone."""

    transient: frozenset[_Name] = frozenset()
    """Items that come or go while the page is left alone, as each reading of a clock does."""
    blinking: frozenset[_Name] = frozenset()
    """Those whose state changes meanwhile."""
    moving: frozenset[_Name] = frozenset()
    paths: frozenset[str] = frozenset()
    """Where two replays that should agree differ in other ways."""

    @classmethod
    def of(cls, hurried: CheckContext, *calm: CheckContext) -> "Noise":
        """What changes between two looks at a calm replay. What only the hurried one keeps doing may be the fault."""
        looks = [pair for context in calm for pair in _pairs_of_looks(context)]
        changing_paths = {each.path for pair in looks for each in _come_or_go(*pair).values()}
        transient = {
            name
            for pair in [*looks, *_pairs_of_looks(hurried)]
            for name, each in _come_or_go(*pair).items()
            if each.path in changing_paths
        }
        lasting = [(name, was[name].item, now[name].item) for was, now in looks for name in was.keys() & now.keys()]
        return cls(
            transient=frozenset(transient),
            blinking=frozenset(name for name, was, now in lasting if was.state != now.state),
            moving=frozenset(name for name, was, now in lasting if was.box != now.box),
        )

    def with_differences_between(self, one: CheckContext, other: CheckContext) -> "Noise":
        paths = {each.path for look in _look_twice(one, other, self, every=True) for each in look}
        return replace(self, paths=frozenset(paths))


def _pairs_of_looks(context: CheckContext) -> list[tuple[_Outline, _Outline]]:
    pairs = (_LOOKS, _LOOKS_WITHOUT_MOUSE)
    return [(_index(context.last[first].page), _index(context.last[second].page)) for first, second in pairs]


def _come_or_go(first: _Outline, second: _Outline) -> _Outline:
    return {name: each for name, each in (first | second).items() if name not in first or name not in second}


def find_differences(one: CheckContext, other: CheckContext, noise: Noise) -> list[Difference]:
    """The outermost differences that last. A timer that has fired in only one replay will have in both by then."""
    early, late = _look_twice(one, other, noise, every=False)
    lasting = {(each.kind, each.path) for each in late}
    return [each for each in early if (each.kind, each.path) in lasting]


def _look_twice(one: CheckContext, other: CheckContext, noise: Noise, *, every: bool) -> Iterator[list[Difference]]:
    """A click on a moving target leaves the mouse elsewhere. Then the pages are compared with the mouse gone."""
    mine, theirs = one.last["horizon"].page.pointer, other.last["horizon"].page.pointer
    apart = max(abs(mine.x - theirs.x), abs(mine.y - theirs.y)) > _TOLERANCE_PX if mine and theirs else mine != theirs
    for moment in _LOOKS_WITHOUT_MOUSE if apart else _LOOKS:
        differences = _differences(one.last[moment].page, other.last[moment].page, noise, every)
        yield [each._replace(t_ms=one.last[moment].entry.t) for each in differences]


def _differences(first: Survey, second: Survey, noise: Noise, every: bool) -> list[Difference]:
    mine, theirs = (
        {name: each for name, each in _index(page).items() if name not in noise.transient} for page in (first, second)
    )
    # What is near enough to the window to be surveyed depends on where the window is.
    if first.window != second.window:
        common = mine.keys() & theirs.keys()
        mine, theirs = ({name: each for name, each in side.items() if name in common} for side in (mine, theirs))
    content = [each for each in _content_differences(mine, theirs, noise, every) if each.path not in noise.paths]
    if (content and not every) or first.window != second.window:
        return content
    return content + [each for each in _moves(mine, theirs, noise, every) if each.path not in noise.paths]


def _index(page: Survey) -> _Outline:
    seen: Counter[str] = Counter()
    placed: _Outline = {}
    names: list[_Name] = []
    for item in page.outline or ():
        seen[item.key] += 1
        names.append((item.key, seen[item.key]))
        parent = names[item.parent] if item.parent >= 0 else None
        placed[names[-1]] = _Placed(item, f"{placed[parent].path if parent else ''}/{item.key.split()[0]}", parent)
    return placed


def _content_differences(mine: _Outline, theirs: _Outline, noise: Noise, every: bool) -> Iterator[Difference]:
    extra, missing = mine.keys() - theirs.keys(), theirs.keys() - mine.keys()
    rewritten = {mine[name].path for name in extra} & {theirs[name].path for name in missing}
    for name, (item, path, parent) in mine.items():
        if name in extra and (every or parent not in extra):
            words = "ended with other text" if path in rewritten else "was left on the page"
            yield Difference("extra", path, item, words, item.box, item.box if path in rewritten else None)
        elif name not in extra and name not in noise.blinking and item.state != theirs[name].item.state:
            calm = theirs[name].item
            yield Difference("state", path, item, _state_words(item.state, calm.state), item.box, calm.box)
    for name, (item, path, parent) in theirs.items():
        if name in missing and (every or (parent not in missing and path not in rewritten)):
            yield Difference("missing", path, item, "was missing at the end", None, item.box)


def _state_words(hurried: str, calm: str) -> str:
    if not hurried:
        return f"did not end as {calm}"
    return f"ended as {hurried} and not {calm}" if calm else f"ended as {hurried}"


def _moves(mine: _Outline, theirs: _Outline, noise: Noise, every: bool) -> Iterator[Difference]:
    tolerance = _TOLERANCE_BESIDE_CHANGING_TEXT_PX if (noise.paths or noise.transient) and not every else _TOLERANCE_PX
    moved: set[_Name | None] = set()
    for name, (item, path, parent) in mine.items():
        if name in theirs and name not in noise.moving:
            here, there = item.box, theirs[name].item.box
            distance = max(abs(here.x - there.x), abs(here.y - there.y), abs(here.w - there.w), abs(here.h - there.h))
            if distance > tolerance:
                moved.add(name)
                if every or parent not in moved:
                    yield Difference("moved", path, item, f"ended {distance:.0f} px out of place", here, there)
