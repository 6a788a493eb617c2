"""One run as the viewer draws it: events in columns, spans, and assertions that point at their events."""

import json
import struct
import zlib
from collections import Counter
from collections.abc import Collection
from operator import attrgetter

import msgspec

from twintrace.core.assertions import AssertionResult
from twintrace.core.selectors import Index, time_of, with_nested
from twintrace.core.spans import SpanResult
from twintrace.core.statistics import tidy
from twintrace.core.timeline import Event
from twintrace.core.words import truncate
from twintrace.model.trace_views import AssertionRow, EventColumns, EventKey, Shade, SpanBar, Stretch, Waterfall
from twintrace.model.workload import Results
from twintrace.report.trace_evidence import evidence_of
from twintrace.report.trace_words import amount, plain, shade_of

_CHUNK_SIZE = 1024
_MAX_LANES = 16
_MAX_DETAILS_LENGTH = 600
_ORDER: list[Shade] = ["bad", "unsure", "quiet", "good"]


class RecordedRun(Results, kw_only=True):
    """A finished envelope."""

    timeline: list[Event] = []  # noqa: RUF012


def waterfall(run: RecordedRun, title: str = "Timeline", regressed: Collection[str] = ()) -> Waterfall:
    has_nested = any("events" in event.data for event in run.timeline)
    index = Index(list(with_nested(run.timeline)) if has_nested else run.timeline)
    rows = [_assertion(each, index) for each in run.assertions]
    rows.sort(key=lambda row: (_ORDER.index(row.tone), row.evidence.places[:1] or [len(index.events)]))
    bars = [_bar(span, span.id in regressed) for span in run.span_results]
    bars.sort(key=lambda bar: (0, bar.stretch.start, -bar.stretch.end) if bar.stretch else (1, 0, 0))
    return Waterfall(
        title=title, events=_columns(index.events), spans=bars, assertions=rows, stopped_early=run.status == "error"
    )


def _columns(events: list[Event]) -> EventColumns:
    numbers: dict[tuple[str, str], int] = {}
    key_numbers = [numbers.setdefault(key, len(numbers)) for key in map(attrgetter("source", "event"), events)]
    sources = Counter(map(attrgetter("source"), events))
    busiest = dict(sources.most_common(_MAX_LANES - (len(sources) > _MAX_LANES)))
    lanes = {source: lane for lane, source in enumerate(source for source in sources if source in busiest)}
    others = len(sources) - len(lanes)
    lines = msgspec.json.Encoder().encode_lines
    chunks = (events[start : start + _CHUNK_SIZE] for start in range(0, len(events), _CHUNK_SIZE))
    return EventColumns(
        lanes=[*lanes, *([f"{others:,} other sources"] if others else [])],
        keys=[EventKey(source=source, event=event, lane=lanes.get(source, len(lanes))) for source, event in numbers],
        times=_deflated(struct.pack(f"<{len(events)}d", *map(time_of, events))),
        key_numbers=_deflated(struct.pack(f"<{len(events)}I", *key_numbers)),
        data=[_deflated(lines([event.data for event in chunk])) for chunk in chunks],
        chunk_size=_CHUNK_SIZE,
    )


def _deflated(content: bytes) -> bytes:
    return zlib.compress(content, 1)


def _bar(span: SpanResult, is_regression: bool) -> SpanBar:
    if span.status == "skipped":
        why = f"there was no {' or '.join(span.missing)} event" if span.missing else span.message or "no reason given"
        return SpanBar(id=span.id, stretch=None, note=plain(f"Skipped: {why}."), is_regression=is_regression)
    notes = [f"From {span.start} to {span.to}."]
    if repeats := span.occurrences:
        least, most = amount(repeats.min_ms, "ms"), amount(repeats.max_ms, "ms")
        notes.append(f"This is the median of {repeats.n:,}; the shortest took {least}, and the longest {most}.")
        if repeats.unanswered:
            notes.append(f"{repeats.unanswered:,} more never ended.")
    if span.uncertainty_ms is not None:
        notes.append(f"Its ends are on two clocks, so it may be off by {amount(span.uncertainty_ms, 'ms')}.")
    if is_regression:
        notes.append("It is slower than in the baseline.")
    # A runner that measures its own spans may give only their lengths.
    start = span.typical_from_t_ms or 0
    stretch = Stretch(start=start, end=tidy(start + (span.typical_ms or 0)))
    return SpanBar(id=span.id, stretch=stretch, note=" ".join(notes), is_regression=is_regression)


def _assertion(result: AssertionResult, index: Index) -> AssertionRow:
    details = result.details if isinstance(result.details, dict) else {}
    status, message, evidence = str(result.status), plain(result.message or ""), evidence_of(result, index)
    if not result.is_exercised:
        status, message = "not exercised", message.removeprefix("not exercised: ")
        if isinstance(nearest := details.get("nearest_keys"), list) and nearest:
            evidence.caption = f"The nearest names are {', '.join(map(str, nearest))}."
    elif status != "pass" and not evidence.places:
        evidence.caption = "It has no event to point at."
        if result.details and "kind" not in details:
            text = json.dumps(result.details, ensure_ascii=False)
            evidence.caption += f" Its details: {truncate(text, _MAX_DETAILS_LENGTH)}"
    return AssertionRow(id=result.id, status=status, tone=shade_of(status), message=message, evidence=evidence)
