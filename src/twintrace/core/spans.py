"""The time from one event to another."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise, repeat
from operator import sub
from typing import Any, Literal

import msgspec

from twintrace.core.selectors import Index, SelectorError, split_outside
from twintrace.core.statistics import median_duration, tidy

Number = int | float


class SpanDefinition(msgspec.Struct):
    id: str
    start: str = msgspec.field(name="from")
    to: str


class Occurrences(msgspec.Struct):
    n: int
    min_ms: Number
    median_ms: Number
    max_ms: Number


class SpanResult(SpanDefinition, omit_defaults=True):
    status: Literal["ok", "skipped"]
    duration_ms: Number | None = None
    from_t_ms: Number | None = None
    to_t_ms: Number | None = None
    missing: list[str] = []
    message: str | None = None
    occurrences: Occurrences | None = None
    uncertainty_ms: Number | None = None
    metadata: dict[str, Any] | None = None


def parse_span(text: str) -> SpanDefinition:
    parts = split_outside(text, ":")
    if len(parts) != 3 or not all(parts):
        raise ValueError(f"--span `{text}` must be id:from:to")
    return SpanDefinition(*parts)


def phase_spans(milestones: Sequence[str]) -> list[SpanDefinition]:
    """From `[label:]key` milestones: one span for each neighbouring pair, and one for the whole."""
    if len(milestones) == 1:
        raise ValueError(f"--phase needs at least two milestones, but has only `{milestones[0]}`")
    named = []
    for milestone in milestones:
        label, *rest = split_outside(milestone, ":")
        key = milestone.strip().removeprefix(label).lstrip()[1:].strip() if rest else label
        if not label or not key:
            raise ValueError(f"--phase `{milestone}` must be key or label:key")
        named.append((re.sub(r"[\W_]+", "_", label.lower()).strip("_") or "phase", key))
    spans = [SpanDefinition(f"phase.{one}_to_{other}", start, to) for (one, start), (other, to) in pairwise(named)]
    firsts = {span.id: span for span in reversed(spans)}
    for span in (span for span in spans if span != firsts[span.id]):
        raise ValueError(f"two phases would both be called {span.id}; give the milestones labels that differ")
    return [*spans, SpanDefinition("phase.total", named[0][1], named[-1][1])] if named else []


def merged(definitions: Iterable[SpanDefinition]) -> list[SpanDefinition]:
    """A repeated id replaces the earlier one in its place."""
    return list({definition.id: definition for definition in definitions}.values())


def waits(starts: Sequence[float], ends: Sequence[float]) -> list[float]:
    """How long each start waits for the first end at or after it. Those that none follows are left off."""
    answered = starts[: bisect_right(starts, ends[-1])] if ends else ()
    return list(map(sub, map(ends.__getitem__, map(bisect_left, repeat(ends), answered)), answered))


def measure_spans(index: Index, definitions: Iterable[SpanDefinition]) -> list[SpanResult]:
    known: dict[tuple[str, str, bool], SpanResult] = {}
    results = []
    for each in merged(definitions):
        key = (each.start, each.to, each.id.startswith("phase."))
        known[key] = known.get(key) or _measure(index, each)
        results.append(msgspec.structs.replace(known[key], id=each.id))
    return results


def _measure(index: Index, span: SpanDefinition) -> SpanResult:
    result = SpanResult(span.id, span.start, span.to, "skipped")
    try:
        starts, ends = index.times(span.start), index.times(span.to)
    except SelectorError as error:
        result.message = f"invalid span endpoint selector: {error}"
        return result
    result.from_t_ms, result.to_t_ms = (times[0] if times else None for times in (starts, ends))
    if not starts or not ends:
        result.missing = [text for text, times in ((span.start, starts), (span.to, ends)) if not times]
        result.message = "span endpoint missing from timeline"
    elif span.id.startswith("phase.") and ends[0] < starts[0]:
        order = f"`{span.to}` at {ends[0]}ms came before `{span.start}` at {starts[0]}ms"
        result.message = f"{order}; phase chain is non-monotonic"
    elif not (durations := waits(starts, ends)):
        result.message = "span end occurred before span start"
    else:
        least = min(durations)
        start = starts[durations.index(least)]
        result.status, result.duration_ms = "ok", tidy(least)
        result.from_t_ms, result.to_t_ms = start, ends[bisect_left(ends, start)]
        if len(durations) > 1:
            durations.sort()
            result.occurrences = Occurrences(
                len(durations), tidy(least), median_duration(durations), tidy(durations[-1])
            )
    return result
