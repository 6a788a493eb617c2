"""The time from one event to another."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise, repeat
from operator import lt, sub
from typing import Any, Literal, cast

import msgspec

from twintrace.core.pairing import UnjudgeableError, answer_waits, group_names
from twintrace.core.selectors import Index, SelectorError, split_outside
from twintrace.core.statistics import median_duration, nearest_rank, tidy

Number = int | float


class SpanDefinition(msgspec.Struct, omit_defaults=True):
    id: str
    start: str = msgspec.field(name="from")
    to: str
    by: str | None = None
    """The data field by which a start is paired with its end. Without one it is first in, first out."""


class Occurrences(msgspec.Struct, omit_defaults=True):
    """The lengths of a span that starts more than once."""

    n: int
    min_ms: Number
    median_ms: Number
    max_ms: Number
    p95_ms: Number | None = None
    avg_ms: float | None = None
    unanswered: int = 0
    """Starts that never ended. They are not among the `n`."""
    median_from_t_ms: Number | None = None
    """When the middle one began."""


class SpanResult(msgspec.Struct, omit_defaults=True):
    id: str
    start: str = msgspec.field(name="from")
    to: str
    status: Literal["ok", "skipped"]
    duration_ms: Number | None = None
    """Of the nearest pair, as in Homeboy. For a span that repeats, `occurrences` tells how long it takes."""
    from_t_ms: Number | None = None
    to_t_ms: Number | None = None
    missing: list[str] = []
    message: str | None = None
    occurrences: Occurrences | None = None
    uncertainty_ms: Number | None = None
    metadata: dict[str, Any] | None = None
    by: str | None = None

    @property
    def typical_ms(self) -> Number | None:
        """Its length, or the median if it repeats."""
        return self.occurrences.median_ms if self.occurrences else self.duration_ms

    @property
    def typical_from_t_ms(self) -> Number | None:
        """When an occurrence of about that length began."""
        middle = self.occurrences.median_from_t_ms if self.occurrences else None
        return self.from_t_ms if middle is None else middle


STATISTICS = ("median", "p95", "avg")
"""What is judged of a span that repeats. The mean sees a few slow occurrences among very many, which p95 does not."""


def span_statistics(duration_ms: Number, occurrences: Occurrences | None) -> dict[str, Number]:
    """By the names in `STATISTICS`. For a span that happened once, each is its length."""
    if not occurrences:
        return dict.fromkeys(STATISTICS, duration_ms)
    found = {"median": occurrences.median_ms, "p95": occurrences.p95_ms, "avg": occurrences.avg_ms}
    return {name: value for name, value in found.items() if value is not None}


def statistic_name(span_id: str, statistic: str) -> str:
    """The median stands for the span itself."""
    return span_id if statistic == "median" else f"{span_id} {statistic}"


def parse_span(text: str) -> SpanDefinition:
    """From `id:from:to`, or `id[by=field]:from:to`."""
    parts = split_outside(text, ":")
    if len(parts) != 3 or not all(parts):
        raise ValueError(f"--span `{text}` must be id:from:to")
    name, start, to = parts
    paired = re.fullmatch(r"([^\[]*[^\[\s])\s*\[\s*by\s*=\s*([^]\s]+)\s*]", name)
    return SpanDefinition(paired[1], start, to, paired[2]) if paired else SpanDefinition(name, start, to)


def parse_spans(texts: Iterable[str]) -> list[SpanDefinition]:
    """Refuses two that differ under one id, since only the last would be measured."""
    spans: dict[str, SpanDefinition] = {}
    for span in map(parse_span, texts):
        if spans.setdefault(span.id, span) != span:
            raise ValueError(f"--span {span.id} is given twice; give each span an id of its own")
    return list(spans.values())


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


def find_slip(index: Index, span: SpanDefinition) -> str | None:
    """What is wrong with the definition itself, as opposed to an event that did not happen."""
    try:
        selections = [index.select(span.start), index.select(span.to)]
        for events in selections:
            if span.by:
                group_names(events, span.by)
    except SelectorError as error:
        return f"invalid span endpoint selector: {error}"
    except UnjudgeableError as error:
        return str(error)
    return None


def _nearest_waits(starts: Sequence[float], ends: Sequence[float]) -> list[float]:
    """How long each start waits for the first end at or after it. Those that none follows are left off."""
    answered = starts[: bisect_right(starts, ends[-1])] if ends else ()
    return list(map(sub, map(ends.__getitem__, map(bisect_left, repeat(ends), answered)), answered))


def measure_spans(index: Index, definitions: Iterable[SpanDefinition]) -> list[SpanResult]:
    known: dict[tuple[str, str, str | None, bool], SpanResult] = {}
    results = []
    for each in merged(definitions):
        key = (each.start, each.to, each.by, each.id.startswith("phase."))
        known[key] = known.get(key) or _measure(index, each)
        results.append(msgspec.structs.replace(known[key], id=each.id))
    return results


def _measure(index: Index, span: SpanDefinition) -> SpanResult:
    result = SpanResult(span.id, span.start, span.to, "skipped", message=find_slip(index, span), by=span.by)
    if result.message:
        return result
    starts, ends = index.times(span.start), index.times(span.to)
    result.from_t_ms, result.to_t_ms = (times[0] if times else None for times in (starts, ends))
    if not starts or not ends:
        result.missing = [text for text, times in ((span.start, starts), (span.to, ends)) if not times]
        result.message = "span endpoint missing from timeline"
    elif span.id.startswith("phase.") and ends[0] < starts[0]:
        order = f"`{span.to}` at {ends[0]}ms came before `{span.start}` at {starts[0]}ms"
        result.message = f"{order}; phase chain is non-monotonic"
    elif ends[-1] < starts[0]:
        result.message = "span end occurred before span start"
    else:
        _pair(index, span, result)
    return result


def _pair(index: Index, span: SpanDefinition, result: SpanResult) -> None:
    """Fills in the lengths of a span that has an end at or after a start."""
    starts, ends = index.times(span.start), index.times(span.to)
    waits = answer_waits(index, span.start, span.to, span.by)
    lengths = sorted([wait for wait in waits if wait is not None])
    if span.by and not lengths:
        result.message = f"no `{span.to}` followed a `{span.start}` with the same `{span.by}`"
        return
    if span.by:
        least, start = lengths[0], starts[waits.index(lengths[0])]
        end = tidy(start + least)
    else:
        # If each ends before the next starts, the pairs are the nearest ones already.
        is_serial = len(lengths) == len(starts) == len(ends) and all(map(lt, ends, starts[1:]))
        nearest = cast(list[float], waits) if is_serial else _nearest_waits(starts, ends)
        least = min(nearest)
        start = starts[nearest.index(least)]
        end = ends[bisect_left(ends, start)]
    result.status, result.duration_ms, result.from_t_ms, result.to_t_ms = "ok", tidy(least), start, end
    # A lone start can differ from the nearest pair too, if the end of something else came at the same instant.
    if len(starts) > 1 or lengths[0] != least:
        result.occurrences = Occurrences(
            n=len(lengths),
            min_ms=tidy(lengths[0]),
            median_ms=median_duration(lengths),
            max_ms=tidy(lengths[-1]),
            p95_ms=tidy(nearest_rank(lengths, 95)),
            avg_ms=tidy(sum(lengths) / len(lengths)),
            unanswered=len(starts) - len(lengths),
            median_from_t_ms=starts[waits.index(nearest_rank(lengths, 50))],
        )
