"""The ways to make a scenario simpler, using what its last failing replay showed.

Simpler means fewer actions, then less text, then less time.
"""

from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from msgspec.structs import replace

from twintrace.core.shrink import Shrinker, delete_runs, without
from twintrace.judge.history import History
from twintrace.model.actions import PointerCancel, PointerDown, Type
from twintrace.model.results import Judgement, Violation
from twintrace.model.runs import Kept
from twintrace.model.scenario import Scenario

Cut = tuple[Kept, ...]
"""A smaller scenario, told in terms of the original."""

_MAX_ROUND_TRIPS = 3
_GAP_GRAIN_MS = 50
_CALM_MS = 500


class FailingReplay(NamedTuple):
    history: History
    judgement: Judgement
    violation: Violation


def whole(scenario: Scenario) -> Cut:
    return tuple(
        Kept(position, action.at, len(action.text) if isinstance(action, Type) else None)
        for position, action in enumerate(scenario.actions)
    )


def apply_cut(scenario: Scenario, cut: Cut) -> Scenario:
    actions = [replace(scenario.actions[kept.position], at=kept.at) for kept in cut]
    actions = [
        replace(action, text=action.text[: kept.characters]) if isinstance(action, Type) else action
        for action, kept in zip(actions, cut, strict=True)
    ]
    return replace(scenario, actions=actions)


class Passes:
    def __init__(self, scenario: Scenario, evidence_for: Callable[[Cut], FailingReplay | None]) -> None:
        self._scenario = scenario
        self._evidence_for = evidence_for

    def in_order(self) -> list[Callable[[Shrinker[Kept]], None]]:
        return [self.delete_by_evidence, self.delete_blindly, self.shorten_text, self.shorten_gaps]

    def _removable(self, kept: Kept) -> bool:
        return not self._scenario.actions[kept.position].setup

    def delete_blindly(self, shrinker: Shrinker[Kept]) -> None:
        delete_runs(shrinker, self._removable)

    def delete_by_evidence(self, shrinker: Shrinker[Kept]) -> None:
        shrinker.descend(self._likely_deletions)

    def _likely_deletions(self, cut: Cut) -> Iterator[Cut]:
        """Best first. Each also drops what came after the failure, which cannot have caused it."""
        evidence = self._evidence_for(cut)
        if not evidence:
            return
        history, done = evidence.history, min(len(cut), evidence.violation.actions_done)
        pauses = [*(step.start for step in history.main_steps), history.main_end]
        pages = [_page_before(history, pause.seq) for pause in pauses[: done + 1] if pause]
        # Actions after which the page was as it had been before them: opening and closing, or doing nothing.
        last_time = {page: position for position, page in enumerate(pages[:done])}
        first_time = {page: position for position, page in reversed(list(enumerate(pages)))}
        round_trips = sorted((cut[first_time[page] : last_time[page]] for page in last_time), key=len, reverse=True)
        quiet = tuple(kept for kept, (before, after) in zip(cut, pairwise(pages), strict=False) if before == after)
        last_to_matter = without(cut[:done], quiet)[-1:] or cut[:done][-1:] or cut[:1]
        deletions = [without(cut, last_to_matter)]
        deletions += [
            each + cut[done:] for each in [*round_trips[:_MAX_ROUND_TRIPS], without(quiet, cut[:done][-1:]), ()]
        ]
        touch = self._cancelled_touch(cut)
        for unwanted in deletions:
            yield without(cut, filter(self._removable, unwanted))
            if touch:
                yield without(cut, filter(self._removable, without(unwanted, touch)))

    def _cancelled_touch(self, cut: Cut) -> Cut:
        """The last cancel and its press. A failure may need them, even after it: they make the pointer a finger."""
        press: Cut = ()
        found: Cut = ()
        for kept in cut:
            action = self._scenario.actions[kept.position]
            if isinstance(action, PointerDown):
                press = (kept,)
            elif isinstance(action, PointerCancel):
                found = (*press, kept)
        return found

    def shorten_text(self, shrinker: Shrinker[Kept]) -> None:
        def shorter(cut: Cut) -> Iterator[Cut]:
            yield tuple(kept._replace(characters=kept.characters and 1) for kept in cut)
            for place, kept in enumerate(cut):
                if kept.characters and kept.characters > 1:
                    for characters in (1, kept.characters // 2, kept.characters - 1):
                        yield (*cut[:place], kept._replace(characters=characters), *cut[place + 1 :])

        shrinker.descend(shorter)

    def shorten_gaps(self, shrinker: Shrinker[Kept]) -> None:
        shrinker.descend(self._shorter_gaps)

    def _shorter_gaps(self, cut: Cut) -> Iterator[Cut]:
        """Only idle time is cut, so that a gap which interrupts something is a sign of a race and not of shrinking."""
        evidence = self._evidence_for(cut)
        if not evidence:
            return
        history, original = evidence.history, self._scenario.actions
        gaps = [after - before for before, after in pairwise([0, *(kept.at for kept in cut)])]
        needed = [0]
        for kept, (before, after) in zip(cut, pairwise(history.main_steps), strict=False):
            during = history.entries[before.start.seq : after.start.seq]
            busy = max(entry.t for entry in during if "settled" not in entry.data) - before.start.t
            # The page may be busy with something that is not recorded, which the scenario's own pause allowed for.
            pause = min(original[kept.position + 1].at - original[kept.position].at, _CALM_MS)
            needed.append(max(pause, (int(busy) // _GAP_GRAIN_MS + 1) * _GAP_GRAIN_MS))
        # A replay that stopped early says nothing of the gaps that it never came to.
        least = list(map(min, gaps, needed + gaps[len(needed) :]))
        for wanted in [least, *([*gaps[:place], gap, *gaps[place + 1 :]] for place, gap in enumerate(least))]:
            yield tuple(kept._replace(at=at) for kept, at in zip(cut, accumulate(wanted), strict=True))


def _page_before(history: History, seq: int) -> tuple[object, ...]:
    """A rough likeness of the page: how many elements it has, which targets show, and its named states."""
    boxes = [history.last_before(f"geometry.{name}", seq) for name in history.scenario.observed]
    values = [history.value_before(key, seq) for key in history.published_keys]
    return (
        history.entries[seq].data["elements"],
        *(bool(box and box.data["rect"]) for box in boxes),
        *(value for value in values if isinstance(value, str | bool)),
    )
