"""Finds the events that an assertion is about."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from heapq import nlargest
from typing import Any, NamedTuple, get_args

import msgspec

from twintrace.core import assertions
from twintrace.core.assertions import MAX_LISTED, AssertionResult
from twintrace.core.pairing import match_ends
from twintrace.core.selectors import Index, time_of
from twintrace.core.timeline import Event
from twintrace.model.trace_views import Evidence, Stretch
from twintrace.model.workload import Json

_KINDS = {kind.__struct_config__.tag: kind for kind in get_args(assertions.TemporalAssertion)}


class _Found(NamedTuple):
    events: list[Event]
    caption: str
    stretches: tuple[tuple[float, float], ...] = ()


def evidence_of(result: AssertionResult, index: Index) -> Evidence:
    details = result.details if isinstance(result.details, dict) else {}
    found = _Found(list(listed_events(result.details)), "The events that it lists.")
    # A runner may write any details under any kind, and then only the events that it lists can be trusted.
    with suppress(ValueError, LookupError, TypeError):
        if result.status == "fail":
            found = _culprits(details, found.events, index)
    places = _places(found.events[: 2 * MAX_LISTED], index)
    return Evidence(
        places=places,
        stretches=[Stretch(start=start, end=end) for start, end in found.stretches[:MAX_LISTED]],
        caption=found.caption if places else "",
    )


def listed_events(value: Any, depth: int = 4) -> Iterator[Event]:
    if isinstance(value, dict) and "t_ms" in value:
        with suppress(msgspec.ValidationError):
            yield msgspec.convert(value, Event)
    elif depth and isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from listed_events(member, depth - 1)


def _culprits(details: Json, listed: list[Event], index: Index) -> _Found:
    """The details list the first events that were looked at, which need not be those at fault."""
    kind = _KINDS[details["kind"]]
    inputs = {name: details[name] for name in kind.__struct_encode_fields__ if name in details}
    match assertion := msgspec.convert(inputs | {"id": ""}, kind):
        case assertions.Count(max=int() | float() as most) if details["actual"] > most:
            return _Found(index.any_of(assertion.events)[int(most) :][:MAX_LISTED], "The events beyond the limit.")
        case assertions.Count():
            return _Found(listed, "The events that there were, which are too few.")
        case assertions.ForbiddenEvent():
            return _Found(listed, "The forbidden events.")
        case assertions.MaxConcurrent():
            starts = list(listed_events(details["open_at_peak"]))[::-1]
            stretches = tuple((event.t_ms, details["at_t_ms"]) for event in starts)
            return _Found(starts, "The starts of what was open at the peak.", stretches)
        case assertions.NoOverlap():
            pairs = list(zip(listed[::2], listed[1::2], strict=True))
            stretches = tuple((first.t_ms, second.t_ms) for first, second in pairs)
            return _Found([pairs[0][1], *listed], "The events that came too close together.", stretches)
        case assertions.Ordering(within_ms=None):
            return _Found(listed, f"The events that no {assertion.after} followed.")
        case assertions.Ordering(within_ms=int() | float() as within):
            stretches = tuple((event.t_ms, event.t_ms + within) for event in listed)
            return _Found(listed, f"The events, and the time in which {assertion.after} was due.", stretches)
        case assertions.LatencyBound():
            return _slowest(assertion, details, index)
        case assertions.RequiredSequence():
            early = index.select(details["missing"])[-MAX_LISTED:]
            ending = f"{details['missing']} came too early" if early else f"no {details['missing']} followed"
            return _Found([*listed[::-1], *early], f"The sequence as far as it got: {ending}.")
    raise LookupError(kind)


def _slowest(assertion: assertions.LatencyBound, details: Json, index: Index) -> _Found:
    bounds = {50: assertion.p50_ms, 95: assertion.p95_ms, 99: assertion.p99_ms}
    broken = [bound for each, bound in bounds.items() if bound is not None and details[f"actual_p{each}_ms"] > bound]
    limit, end = min(broken, default=-1), index.events[-1].t_ms
    answers = match_ends(index, assertion.start, assertion.to, assertion.by)
    lengths = (
        ((answer.t_ms if answer else end) - start.t_ms, start, answer or start)
        for start, answer in zip(index.select(assertion.start), answers, strict=True)
    )
    slowest = nlargest(MAX_LISTED, (each for each in lengths if each[0] > limit), key=lambda each: each[0])
    events = [event for _, start, answer in slowest for event in (start, answer)]
    caption = f"The waits of over {limit:g} ms, from the slowest." if broken else "The events that had no answer."
    return _Found(events, caption, tuple((start.t_ms, start.t_ms + length) for length, start, _ in slowest))


def _places(events: list[Event], index: Index) -> list[int]:
    """Events are matched by value, since the listed ones are copies. Each moment is searched once."""
    wanted: dict[float, dict[tuple[str, bytes], list[int]]] = defaultdict(lambda: defaultdict(list))
    for rank, event in enumerate(events):
        wanted[event.t_ms][_identity(event)].append(rank)
    ranks = {}
    for time, waiting in wanted.items():
        place = bisect_left(index.events, time, key=time_of)
        while waiting and place < len(index.events) and index.events[place].t_ms == time:
            if same := waiting.get(identity := _identity(index.events[place])):
                ranks[place] = same.pop(0)
                if not same:
                    del waiting[identity]
            place += 1
    return sorted(ranks, key=ranks.__getitem__)


def _identity(event: Event) -> tuple[str, bytes]:
    return event.key, msgspec.json.encode(event.data, order="sorted")
