"""Which end belongs to which start, when both repeat."""

import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from operator import gt, sub

from twintrace.core.selectors import Index
from twintrace.core.timeline import Event


class UnjudgeableError(ValueError):
    """What was asked of the timeline is most likely a slip."""


def group_names(events: list[Event], by: str) -> list[str | None]:
    """Each event's `by` value as text. It is an error if none has one, which is most likely a misspelling."""
    values = [event.data.get(by) for event in events]
    groups = [value if type(value) is str else str(value) if type(value) is int else _text(value) for value in values]
    if events and groups.count(None) == len(groups):
        raise UnjudgeableError(f"no `{events[0].key}` event has a data field `{by}`")
    return groups


def _text(value: object) -> str | None:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value) if isinstance(value, bool | float) else None


def _order_keys(index: Index, start: str, end: str) -> tuple[Sequence[float], Sequence[float]]:
    """Numbers that put the starts and the ends in the timeline's order. Times are at hand, and do if none is shared."""
    starts, ends = index.times(start), index.times(end)
    return (starts, ends) if set(starts).isdisjoint(ends) else (index.places(start), index.places(end))


def match_ends(index: Index, start: str, end: str, by: str | None, *, shared: bool = False) -> list[Event | None]:
    """For each start, the end that answers it, or None.

    Among events with the same `by` value it is first in, first out. An end answers one start, or if it is `shared`,
    all that are waiting. At equal times the timeline's own order decides, so an end does not answer the start that
    follows it at once. Only a start that nothing else answers takes a spare end that was listed just before it.
    """
    starts, ends = index.select(start), index.select(end)
    if not starts:
        return []
    start_groups: Sequence[str | None] = group_names(starts, by) if by else [""] * len(starts)
    end_groups: Sequence[str | None] = group_names(ends, by) if by else [""] * len(ends)
    start_order, end_order = _order_keys(index, start, end)
    # The numbers of each group's ends, with the earliest last, where it is cheap to take off.
    pending: dict[str | None, list[int]] = defaultdict(list)
    for number in reversed(range(len(ends))):
        pending[end_groups[number]].append(number)
    pending.pop(None, None)
    answers: list[Event | None] = []
    for place, numbers in zip(start_order, map(pending.get, start_groups), strict=True):
        while numbers and end_order[numbers[-1]] <= place:
            numbers.pop()
        answers.append(ends[numbers[-1] if shared else numbers.pop()] if numbers else None)
    unanswered = [number for number, answer in enumerate(answers) if answer is None]
    if unanswered:
        used = set(map(id, answers))
        spare: dict[tuple[str | None, float], list[Event]] = defaultdict(list)
        for event, group in zip(ends, end_groups, strict=True):
            if group is not None and id(event) not in used:
                spare[group, event.t_ms].append(event)
        for number in unanswered:
            if at_once := spare.get((start_groups[number], starts[number].t_ms)):
                answers[number] = at_once[-1] if shared else at_once.pop()
    return answers


def answer_waits(index: Index, start: str, end: str, by: str | None, *, shared: bool = False) -> list[float | None]:
    """For each start, the wait for the end that `match_ends` gives it, or None."""
    starts, ends = index.times(start), index.times(end)
    if starts and not by and not shared:
        # If the nth end always follows the nth start, they belong together. That is the usual case, and quick.
        for order in (index.times, index.places):
            early = bisect_left(order(end), order(start)[0])
            may_take_spare = len(ends) - early < len(starts) and early and ends[early - 1] == starts[0]
            if not may_take_spare and all(map(gt, order(end)[early:], order(start))):
                waits = list(map(sub, ends[early:], starts))
                return [*waits, *[None] * (len(starts) - len(waits))]
    answers = match_ends(index, start, end, by, shared=shared)
    return [None if answer is None else answer.t_ms - time for time, answer in zip(starts, answers, strict=True)]


def find_identifying_field(starts: list[Event], ends: list[Event]) -> str | None:
    """The data field that best tells which end closes which start: each end repeats a value that some start has."""
    if not starts or not ends:
        return None
    counts = {}
    for name in filter(ends[0].data.__contains__, starts[0].data):
        try:
            opened, closed = set(group_names(starts, name)), set(group_names(ends, name))
        except UnjudgeableError:
            continue
        if None not in opened and closed <= opened:
            counts[name] = len(opened)
    return max(counts, key=counts.__getitem__, default=None)
