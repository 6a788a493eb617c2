"""The seven temporal assertions. Each takes time in line with its events: lists are capped, and counts are exact."""

import re
from bisect import bisect_left
from collections import Counter, deque
from itertools import islice
from typing import Any, Literal, NamedTuple

import msgspec

from twintrace.core.pairing import UnjudgeableError, answer_waits, find_identifying_field, group_names, match_ends
from twintrace.core.selectors import Index, SelectorError, time_of
from twintrace.core.statistics import interpolated, tidy
from twintrace.core.timeline import Event, Time

MAX_LISTED = 100

Bound = Time
"""JSON has one kind of number, so 1.0 is as good a bound as 1."""
Status = Literal["pass", "fail", "error"]


class AssertionResult(msgspec.Struct, omit_defaults=True):
    id: str
    status: Status
    message: str | None = None
    details: Any = None

    @property
    def is_exercised(self) -> bool:
        """False if it passed only because the events that it is about never happened."""
        return not (self.status == "pass" and isinstance(self.details, dict) and self.details.get("exercised") is False)


class _Finding(NamedTuple):
    holds: bool
    message: str
    details: dict[str, Any]
    unseen: list[str] | None = None
    """The keys that had no event, if that left nothing to judge."""


def _kind(name: str) -> str:
    return re.sub(r"(?<=.)([A-Z])", r"-\1", name).lower()


class BaseAssertion(msgspec.Struct, tag_field="kind", tag=_kind, kw_only=True, forbid_unknown_fields=True):
    """Unknown fields are refused, because one with a misspelt bound could never fail."""

    id: str
    message: str | None = None

    def judge(self, index: Index) -> _Finding:
        raise NotImplementedError

    def evaluate(self, index: Index) -> AssertionResult:
        inputs = {name: value for name, value in msgspec.to_builtins(self).items() if name not in ("id", "message")}
        try:
            holds, message, details, unseen = self.judge(index)
        except (SelectorError, UnjudgeableError) as error:
            return AssertionResult(self.id, "error", str(error), inputs)
        if unseen is not None:
            details |= {"exercised": False, "nearest_keys": index.nearest_keys(unseen)}
            message = f"not exercised: there was no {_quoted(unseen)} event"
        return AssertionResult(self.id, "pass" if holds else "fail", self.message or message, inputs | details)


def _quoted(keys: list[str]) -> str:
    return " or ".join(f"`{key}`" for key in keys)


class Count(BaseAssertion):
    events: list[str]
    min: Bound | None = None
    max: Bound | None = None

    def judge(self, index: Index) -> _Finding:
        matches = index.any_of(self.events)
        actual = len(matches)
        holds = (self.min or 0) <= actual and (self.max is None or actual <= self.max)
        bounds = [
            f"at {word} {bound}" for word, bound in (("least", self.min), ("most", self.max)) if bound is not None
        ]
        message = f"observed {actual} of {_quoted(self.events)}; expected {' and '.join(bounds) or 'any number'}"
        return _Finding(holds, message, {"actual": actual, "matches": matches[:MAX_LISTED]})


class ForbiddenEvent(BaseAssertion):
    pattern: str

    def judge(self, index: Index) -> _Finding:
        matches = index.select(self.pattern)
        message = f"observed {len(matches)} of the forbidden event `{self.pattern}`"
        return _Finding(not matches, message, {"actual": len(matches), "matches": matches[:MAX_LISTED]})


class MaxConcurrent(BaseAssertion):
    track: list[str]
    max: Bound

    def judge(self, index: Index) -> _Finding:
        if len(self.track) != 2:
            raise UnjudgeableError(f"track must be a start and an end, but has {len(self.track)} keys")
        starts, ends = (Counter(index.times(key)) for key in self.track)
        running, peak, peak_time = 0, 0, None
        for time in sorted(starts.keys() | ends.keys()):
            # At one time: ends of what was running, then starts, then the ends of those starts.
            ended = ends.get(time, 0)
            closing = ended if ended < running else running
            running += starts.get(time, 0) - closing
            if running > peak:
                peak, peak_time = running, time
            if ended > closing:
                running = max(0, running - ended + closing)
        verb = "exceeded" if peak > self.max else "stayed within"
        events = sorted((event for key in self.track for event in index.select(key)[:MAX_LISTED]), key=time_of)
        details: dict[str, Any] = {"max_observed": peak, "at_t_ms": peak_time, "events": events[:MAX_LISTED]}
        if peak > self.max and peak_time is not None:
            details["open_at_peak"] = self._open_at(index, peak_time)[-MAX_LISTED:]
        message = f"max concurrency for `{self.track[0]}` {verb} {self.max}: observed {peak}"
        return _Finding(peak <= self.max, message, details, None if starts else self.track[:1])

    def _open_at(self, index: Index, time: float) -> list[Event]:
        """The starts that had not ended. An end closes the one whose data it repeats, or else the oldest."""
        start, end = self.track
        starts = index.select(start)
        ends = match_ends(index, start, end, find_identifying_field(starts, index.select(end)))
        return [
            opened
            for opened, closed in zip(starts, ends, strict=True)
            if opened.t_ms == time or (opened.t_ms < time and (closed is None or closed.t_ms > time))
        ]


class NoOverlap(BaseAssertion):
    events: list[str]
    by: str
    window_ms: Time

    def judge(self, index: Index) -> _Finding:
        matches = index.any_of(self.events)
        grouped = [
            (event, group)
            for event, group in zip(matches, group_names(matches, self.by), strict=True)
            if group is not None
        ]
        recent: dict[str, deque[Event]] = {}
        overlaps: list[dict[str, Any]] = []
        count = oldest = 0
        for place, (event, group) in enumerate(grouped):
            while event.t_ms - grouped[oldest][0].t_ms > self.window_ms:
                expired = grouped[oldest][1]
                recent[expired].popleft()
                if not recent[expired]:
                    del recent[expired]
                oldest += 1
            own = recent.get(group) or recent.setdefault(group, deque())
            count += place - oldest - len(own)
            if len(overlaps) < min(count, MAX_LISTED):
                others = ((first, name) for name, members in recent.items() if name != group for first in members)
                overlaps += [
                    {"delta_ms": tidy(event.t_ms - first.t_ms), "first": first, "second": event}
                    | {"first_group": name, "second_group": group}
                    for first, name in islice(others, MAX_LISTED - len(overlaps))
                ]
            own.append(event)
        message = f"observed {count} overlaps of {_quoted(self.events)} by `{self.by}` within {self.window_ms}ms"
        return _Finding(
            not count, message, {"overlap_count": count, "overlaps": overlaps}, None if matches else self.events
        )


class Ordering(BaseAssertion):
    before: str
    after: str
    within_ms: Time | None = None
    by: str | None = None

    def judge(self, index: Index) -> _Finding:
        events = index.select(self.before)
        limit = float("inf") if self.within_ms is None else self.within_ms + 1e-9
        answers = answer_waits(index, self.before, self.after, self.by, shared=True)
        violations = [event for event, wait in zip(events, answers, strict=True) if wait is None or wait > limit]
        within = "" if self.within_ms is None else f" within {self.within_ms}ms"
        message = f"{len(violations)} of {len(events)} `{self.before}` had no `{self.after}` after them{within}"
        details = {"checked": len(events), "violation_count": len(violations), "violations": violations[:MAX_LISTED]}
        return _Finding(not violations, message, details, None if events else [self.before])


class LatencyBound(BaseAssertion):
    start: str = msgspec.field(name="from")
    to: str
    p50_ms: Time | None = None
    p95_ms: Time | None = None
    p99_ms: Time | None = None
    by: str | None = None

    def judge(self, index: Index) -> _Finding:
        answers = answer_waits(index, self.start, self.to, self.by)
        unanswered = answers.count(None)
        # Dropping a request that was never answered would hide the slowest of all.
        durations = [
            index.events[-1].t_ms - time if wait is None else wait
            for time, wait in zip(index.times(self.start), answers, strict=True)
        ]
        ordered = sorted(durations)
        bounds = {50: self.p50_ms, 95: self.p95_ms, 99: self.p99_ms}
        actual = {percent: interpolated(ordered, percent) for percent in bounds if ordered}
        over = [
            f"p{p} {actual[p]:g}ms > {bound}ms"
            for p, bound in bounds.items()
            if ordered and bound is not None and actual[p] > bound
        ]
        details: dict[str, Any] = {f"actual_p{percent}_ms": actual.get(percent) for percent in bounds}
        details |= {"sample_count": len(ordered), "durations_ms": list(map(tidy, durations[:MAX_LISTED]))}
        outcome = ", ".join(over) or ("within bounds" if unanswered < len(ordered) else "nothing was answered")
        message = f"latency from `{self.start}` to `{self.to}` over {len(ordered)} samples: {outcome}"
        return _Finding(unanswered < len(ordered) and not over, message, details | {"unanswered": unanswered})


class RequiredSequence(BaseAssertion):
    sequence: list[str]

    def judge(self, index: Index) -> _Finding:
        matches: list[Event] = []
        place = 0
        for text in self.sequence:
            found = self._next(index, text, place)
            if found is None:
                break
            matches.append(index.events[found])
            place = found + 1
        missing = self.sequence[len(matches)] if len(matches) < len(self.sequence) else None
        message = f"observed {len(matches)} of {len(self.sequence)} in sequence" + (
            f"; `{missing}` was missing" if missing else ""
        )
        return _Finding(
            missing is None,
            message,
            {"matched_count": len(matches), "missing": missing, "matches": matches[:MAX_LISTED]},
        )

    @staticmethod
    def _next(index: Index, text: str, place: int) -> int | None:
        """The first place, from this one on, of an event that the text selects."""
        if place == len(index.events):
            return None
        selected, times = index.select(text), index.times(text)
        first = bisect_left(times, index.events[place].t_ms)
        # Events at one time keep their order, which only the whole timeline knows.
        while first < len(times):
            time, after = times[first], first + 1
            while after < len(times) and times[after] == time:
                after += 1
            wanted = set(map(id, selected[first:after]))
            place = max(place, bisect_left(index.events, time, key=time_of))
            while place < len(index.events) and index.events[place].t_ms == time:
                if id(index.events[place]) in wanted:
                    return place
                place += 1
            first = after
        return None


TemporalAssertion = Count | ForbiddenEvent | MaxConcurrent | NoOverlap | Ordering | LatencyBound | RequiredSequence
