"""Requirements on where focus is."""

from bisect import bisect_right
from typing import Any

from twintrace.judge.drawings import marked
from twintrace.judge.history import Findings, History, IndexedEvent, RawViolation, shown_state
from twintrace.model.actions import Type
from twintrace.model.requirements import FocusRestored, FocusStaysOn, FocusValid
from twintrace.model.results import Drawing
from twintrace.model.targets import describe

Focused = dict[str, Any] | None


def focus_words(focused: Focused) -> str:
    if not focused:
        return "the body"
    name = next(iter(focused["targets"]), focused["traceId"])
    return str(name or f"a <{focused['tag']}>")


def _focus_before(history: History, seq: int) -> Focused:
    entry = history.last_before("focus.moved", seq)
    return entry.data["ref"] if entry else None


def _is_on(focused: Focused, name: str) -> bool:
    return focused is not None and name in focused["targets"]


def _astray(name: str, focused: Focused, entry: IndexedEvent, history: History) -> Drawing:
    place = f"another or hidden {name}" if _is_on(focused, name) else focus_words(focused)
    return marked(expected=[("focus belongs here", history.box_at(name, entry.seq))], caption=f"Focus is on {place}")


def focus_stays_on(requirement: FocusStaysOn, history: History) -> Findings:
    name = describe(requirement.target)
    target = history.scenario.target(requirement.target)

    def is_excused(move: IndexedEvent) -> bool:
        step = history.step_at(move.seq)
        if not step or not step.moves_focus or (step.end and step.end.seq < move.seq):
            return False
        return not (isinstance(step.action, Type) and history.scenario.target(step.action.target) == target)

    for entry in sorted([*history.before_cleanup("focus.moved"), *history.changes_of(requirement.while_state)]):
        if not history.holds_at_tick(requirement.while_state, entry.tick):
            continue
        before, after = _focus_before(history, entry.seq), _focus_before(history, entry.seq + 1)
        if before and _is_on(before, name) and (not after or after["node"] != before["node"]) and not is_excused(entry):
            place = "a new copy of it" if _is_on(after, name) else focus_words(after)
            condition = f" while {shown_state(requirement.while_state)}" if requirement.while_state else ""
            yield RawViolation(
                entry, name, f"focus left {name} for {place}{condition}", _astray(name, after, entry, history)
            )
        elif _is_on(after, name):
            yield None


def focus_restored(requirement: FocusRestored, history: History) -> Findings:
    if not history.steps:
        return
    name, state = describe(requirement.to), requirement.when_state
    ticks = {change.tick: change for change in history.changes_of(state)}
    flips = [
        change
        for tick, change in ticks.items()
        if history.holds_at_tick(state, tick) != history.holds_at_tick(state, tick - 1)
    ]
    user_moves = [step.start.seq for step in history.steps if step.moves_focus]
    for flip, next_flip in zip(flips, [*flips[1:], None], strict=False):
        if flip.seq < history.steps[0].start.seq or not history.holds_at_tick(state, flip.tick):
            continue
        next_move = bisect_right(user_moves, flip.seq)
        cuts = user_moves[next_move : next_move + 1]
        cuts += [history.first_after_tick(next_flip.tick - 1)] if next_flip else []
        cuts += [history.main_end.seq] if history.main_end else []
        limits = [history.just_before(history.entries[cut]) for cut in cuts]
        if flip.t + requirement.within_ms < history.entries[-1].t:
            limits.append(history.at_time(flip.t + requirement.within_ms))
        if not limits:
            continue
        limit = min(limits, key=lambda entry: (entry.seq, entry.t))
        focused = _focus_before(history, limit.seq + 1)
        if focused and _is_on(focused, name) and not focused["hidden"]:
            yield None
        else:
            place = (
                f"{name}, but it was hidden," if _is_on(focused, name) else f"{focus_words(focused)} and not on {name},"
            )
            yield RawViolation(
                limit,
                name,
                f"focus was on {place} {limit.t - flip.t:g} ms after {shown_state(state)}",
                _astray(name, focused, limit, history),
            )


def focus_valid(requirement: FocusValid, history: History) -> Findings:
    for entry in history["focus.moved"]:
        if focused := entry.data["ref"]:
            what = f"focus was on {focus_words(focused)}, which was hidden"
            drawing = Drawing(caption=f"Focus is on {focus_words(focused)}, which is hidden")
            yield RawViolation(entry, focused["traceId"] or "-", what, drawing) if focused["hidden"] else None
