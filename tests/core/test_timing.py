"""The fast span and assertion code, held to plain readings of the rules on random timelines."""

import contextlib
from itertools import combinations

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from twintrace.core.assertions import TemporalAssertion
from twintrace.core.patches import join_patch, split_patch
from twintrace.core.selectors import Index, SelectorError, parse_selector, with_nested
from twintrace.core.spans import SpanDefinition, measure_spans, parse_span, parse_spans, phase_spans
from twintrace.core.statistics import interpolated, median_duration, median_interval, nearest_rank
from twintrace.core.timeline import Event

data = st.fixed_dictionaries({"id": st.sampled_from([1, "1", 2, True, "x"])})
timelines = st.lists(st.builds(Event, st.integers(0, 12), st.just("s"), st.sampled_from("abc"), data), max_size=25)


def events(*entries):
    return [Event(entry[0], "s", entry[1], *entry[2:]) for entry in entries]


def check(timeline, kind, **fields):
    return msgspec.convert({"id": "it", "kind": kind, **fields}, TemporalAssertion).evaluate(Index(timeline))


def span(timeline, start, end, name="it"):
    return measure_spans(Index(timeline), [SpanDefinition(name, start, end)])[0]


def of(timeline, *names):
    return sorted((event for event in timeline if event.event in names), key=lambda event: event.t_ms)


def group(event):
    return str(event.data["id"])


@given(timelines)
def test_a_span_is_the_nearest_pair(timeline):
    pairs = [(b.t_ms - a.t_ms, a.t_ms) for a in of(timeline, "a") for b in of(timeline, "b") if b.t_ms >= a.t_ms]
    result = span(timeline, "s.a", "s.b")
    assert (result.duration_ms, result.from_t_ms) == min(pairs) if pairs else result.status == "skipped"


@given(timelines, st.integers(1, 3))
def test_a_selector_filters_by_type_and_then_counts(timeline, number):
    ones = [event for event in of(timeline, "a") if event.data["id"] == 1 and event.data["id"] is not True]
    assert Index(timeline).select(f"s.a[occurrence={number}, data.id=1]") == ones[number - 1 : number]


@given(timelines, st.integers(0, 5))
def test_no_overlap(timeline, window):
    pairs = [
        (a, b) for a, b in combinations(of(timeline, "a", "b"), 2) if b.t_ms - a.t_ms <= window and group(a) != group(b)
    ]
    details = check(timeline, "no-overlap", events=["s.a", "s.b", "s.a"], by="id", window_ms=window).details
    assert (details["overlap_count"], len(details["overlaps"])) == (len(pairs), min(len(pairs), 100))


def plain_waits(timeline, by, *, shared):
    """Walks the timeline in order. A start that is left over takes an end of its own instant that closed nothing."""
    starts, waiting, spare, waits = of(timeline, "a"), [], [], {}
    for event in of(timeline, "a", "b"):
        own = [start for start in waiting if not by or group(start) == group(event)]
        if event.event == "a":
            waiting.append(event)
        elif not own:
            spare.append(event)
        else:
            waits |= {id(start): event.t_ms - start.t_ms for start in (own if shared else own[:1])}
            waiting = [start for start in waiting if id(start) not in waits]
    for start in waiting:
        at_once = [end for end in spare if end.t_ms == start.t_ms and (not by or group(start) == group(end))]
        if at_once:
            waits[id(start)] = 0
            spare = [end for end in spare if shared or end is not at_once[0]]
    return [waits.get(id(start)) for start in starts]


@given(timelines, st.none() | st.integers(0, 5), st.sampled_from([None, "id"]))
def test_ordering(timeline, within, by):
    waits = plain_waits(timeline, by, shared=True)
    late = sum(wait is None or (within is not None and wait > within) for wait in waits)
    details = check(timeline, "ordering", before="s.a", after="s.b", within_ms=within, by=by).details
    assert details["violation_count"] == late


@given(timelines, st.sampled_from([None, "id"]))
def test_latencies_and_repeated_spans_are_first_in_first_out(timeline, by):
    waits = plain_waits(timeline, by, shared=False)
    details = check(timeline, "latency-bound", **{"from": "s.a"}, to="s.b", by=by).details
    end = max((event.t_ms for event in timeline), default=0)
    assert details["durations_ms"] == [
        end - a.t_ms if wait is None else wait for a, wait in zip(of(timeline, "a"), waits, strict=True)
    ]
    assert details["unanswered"] == waits.count(None)
    (result,) = measure_spans(Index(timeline), [SpanDefinition("it", "s.a", "s.b", by)])
    lengths = sorted(wait for wait in waits if wait is not None)
    assert result.typical_ms == (median_duration(lengths) if lengths else None)
    if result.occurrences:
        assert (result.occurrences.max_ms, result.occurrences.unanswered) == (lengths[-1], waits.count(None))


@pytest.mark.parametrize("listing", ["in order", "starts first"])
def test_requests_back_to_back_each_take_their_own_time(listing):
    timeline = events(*(entry for n in range(100) for entry in ((300 * n, "a"), (300 * n + 300, "b"))))
    if listing == "starts first":
        timeline.sort(key=lambda event: event.event)
    latency = check(timeline, "latency-bound", **{"from": "s.a"}, to="s.b", p50_ms=50)
    assert (latency.status, latency.details["actual_p50_ms"]) == ("fail", 300)
    result = span(timeline, "s.a", "s.b")
    assert (result.duration_ms, result.typical_ms, result.occurrences.n) == (0, 300, 100)


def test_the_end_of_one_request_does_not_answer_the_next():
    timeline = events((0, "a"), (1, "b"), (1, "a"), (301, "b"), (301, "a"), (601, "b"))
    assert check(timeline, "ordering", before="s.a", after="s.b", within_ms=50).details["violation_count"] == 2
    assert span(timeline, "s.a[occurrence=2]", "s.b").typical_ms == 300


def test_a_span_is_paired_by_a_field():
    timeline = events((0, "a", {"id": 1}), (10, "a", {"id": 2}), (11, "b", {"id": 2}), (90, "b", {"id": 1}))
    first_in, by_id, misspelt = measure_spans(
        Index(timeline), parse_spans(["one:s.a:s.b", "two[by=id]:s.a:s.b", "three[by=di]:s.a:s.b"])
    )
    assert (first_in.occurrences.max_ms, by_id.id, by_id.occurrences.max_ms) == (80, "two", 90)
    assert (misspelt.status, misspelt.message) == ("skipped", "no `s.a` event has a data field `di`")
    with pytest.raises(ValueError, match="given twice"):
        parse_spans(["it:s.a:s.b", "it:s.a:s.c"])


@pytest.mark.parametrize(("field", "expected"), [("job", [0, 30, 40]), ("other", [10, 30, 40])])
def test_a_failed_max_concurrent_lists_what_was_open_at_the_peak(field, expected):
    starts = [(time, "a", {"queue": "q", "job": time}) for time in (0, 10, 30, 40)]
    timeline = events(*starts, (20, "b", {"queue": "q", field: 10}), (50, "b", {"queue": "q", field: 0}))
    details = check(timeline, "max-concurrent", track=["s.a", "s.b"], max=2).details
    assert [event.t_ms for event in details["open_at_peak"]] == expected


@given(timelines)
def test_max_concurrent(timeline):
    running = peak = 0
    for time in range(13):
        starts, ends = (sum(event.t_ms == time for event in of(timeline, name)) for name in "ab")
        while ends and running:
            ends, running = ends - 1, running - 1
        running += starts
        peak, running = max(peak, running), max(0, running - ends)
    details = check(timeline, "max-concurrent", track=["s.a", "s.b"], max=1).details
    assert (details["max_observed"], "open_at_peak" in details) == (peak, peak > 1)


@given(timelines, st.lists(st.sampled_from("abc"), max_size=5))
def test_required_sequence_and_counts(timeline, names):
    remaining = iter(event.event for event in of(timeline, *"abc"))
    matched = next((place for place, name in enumerate(names) if name not in remaining), len(names))
    keys = [f"s.{name}" for name in names]
    assert check(timeline, "required-sequence", sequence=keys).details["matched_count"] == matched
    assert check(timeline, "count", events=keys).details["actual"] == len(of(timeline, *names))
    assert (check(timeline, "forbidden-event", pattern="s.a").status == "fail") == bool(of(timeline, "a"))


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("ordering", {"before": "s.opn", "after": "s.shut"}),
        ("no-overlap", {"events": ["s.opn"], "by": "id", "window_ms": 1}),
        ("max-concurrent", {"track": ["s.opn", "s.shut"], "max": 1}),
    ],
)
def test_nothing_to_judge_says_so_and_names_the_nearest_keys(kind, fields):
    result = check(events((0, "open")), kind, **fields)
    assert (result.status, result.details["exercised"], result.details["nearest_keys"]) == ("pass", False, ["s.open"])


def test_a_by_field_that_no_event_has_is_an_error():
    assert check(events((0, "a", {"id": 1})), "no-overlap", events=["s.a"], by="di", window_ms=1).status == "error"
    assert check(events((0, "a", {"id": 1})), "ordering", before="s.a", after="s.b", by="di").status == "error"


def test_a_request_that_is_never_answered_is_the_slowest():
    result = check(
        events((0, "a"), (1, "b"), (5, "a"), (900, "c")), "latency-bound", **{"from": "s.a"}, to="s.b", p99_ms=50
    )
    assert (result.status, result.details["unanswered"]) == ("fail", 1)


def test_work_of_no_length_leaves_no_phantom():
    timeline = events((0, "a"), (0, "b"), (5, "a"), (6, "b"))
    assert check(timeline, "max-concurrent", track=["s.a", "s.b"], max=1).status == "pass"


def test_lists_are_capped_and_counts_are_exact():
    details = check(
        [Event(0, "s", "a", {"id": n}) for n in range(3000)], "no-overlap", events=["s.a"], by="id", window_ms=0
    ).details
    assert (details["overlap_count"], len(details["overlaps"])) == (3000 * 2999 // 2, 100)


def test_a_slow_repeat_shows():
    result = span(events((0, "a"), (5, "b"), (10, "a"), (90, "b"), (100, "a"), (107, "b")), "s.a", "s.b")
    assert (result.duration_ms, msgspec.structs.astuple(result.occurrences)[:5]) == (5, (3, 5, 7, 80, 80))


@pytest.mark.parametrize(
    ("start", "end", "name", "message"),
    [
        ("s.b", "s.a", "it", "span end occurred before span start"),
        ("s.b", "s.a", "phase.b_to_a", "phase chain is non-monotonic"),
        ("s.a", "s.c", "it", "span endpoint missing from timeline"),
        *(
            ("s.a", f"s.b[{terms}", "it", "invalid span endpoint selector")
            for terms in ("occurrence=0]", "]", "id=1]", "last", "last,last]")
        ),
    ],
)
def test_why_a_span_is_skipped(start, end, name, message):
    result = span(events((0, "a"), (5, "b")), start, end, name)
    assert result.status == "skipped"
    assert message in result.message


@pytest.mark.parametrize("value", ['"http://h:80/a,b"', "http://h:80/a,b"])
def test_colons_and_commas_inside_a_selector(value):
    timeline = events((0, "a"), (3, "b", {"url": "other"}), (5, "b", {"url": "http://h:80/a,b"}))
    definitions = [parse_span(f"it:s.a:s.b[data.url={value}]"), *phase_spans(["Go!:s.a", f"s.b[data.url={value}]"])]
    results = measure_spans(Index(timeline), definitions)
    assert [each.duration_ms for each in results] == [5, 5, 5]
    assert [each.id[:13] for each in results] == ["it", "phase.go_to_s", "phase.total"]


@given(st.text('s.a[]=,:"\\ 1data.lst', max_size=24))
def test_the_parsers_give_a_value_or_a_message(text):
    with contextlib.suppress(SelectorError):
        assert parse_selector(text).key.strip() in text
    with contextlib.suppress(ValueError):
        assert parse_span(text).id in text
    with contextlib.suppress(ValueError):
        assert len(phase_spans([text, "s.b"])) == 2


def test_nested_events_are_at_their_offsets():
    inner = [
        {"source": "n", "event": "x", "t": 2.5, "data": {"events": [{"source": "n", "event": "y", "t": 1}]}},
        {"t": 1},
        7,
    ]
    assert [(each.key, each.t_ms) for each in with_nested(events((10, "a", {"events": inner})))] == [
        ("s.a", 10),
        ("n.x", 13),
        ("n.y", 14),
    ]


def test_statistics():
    assert (interpolated([10, 20, 40], 95), median_duration([1, 2]), nearest_rank([1, 2, 3, 4], 75)) == (38, 1, 3)
    assert [median_interval(range(1, size + 1)) for size in (5, 6, 20)] == [None, (1, 6), (6, 15)]


def test_a_removed_line_that_looks_like_a_header_stays_in_its_hunk():
    patch = b"--- a/f\n+++ b/f\n@@ -1,2 +1 @@\n--- x\n y\n@@ -9 +8 @@\n-a\n\\ No newline at end of file\n+b\n--- a/g\n+++ b/g\n@@ -0,0 +1 @@\n+c\n"
    hunks = split_patch(patch)
    assert [hunk.label for hunk in hunks] == ["f @@ -1,2 +1 @@", "f @@ -9 +8 @@", "g @@ -0,0 +1 @@"]
    assert join_patch(hunks) == patch
