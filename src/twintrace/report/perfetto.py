"""Timelines as Chrome trace JSON, which Perfetto and `chrome://tracing` open."""

from collections.abc import Iterable
from typing import Any

import msgspec

from twintrace.core.assertions import AssertionResult
from twintrace.core.spans import SpanResult
from twintrace.core.timeline import Event
from twintrace.model.runs import Case
from twintrace.report.trace_evidence import listed_events


class DrawnWorkload(msgspec.Struct, kw_only=True):
    """What is drawn of a workload's envelope."""

    component_id: str = ""
    scenario_id: str = "trace"
    timeline: list[Event]
    span_results: list[SpanResult] = []
    assertions: list[AssertionResult] = []


class _Record(msgspec.Struct, gc=False, omit_defaults=True):
    """The format's own field names. Times are in microseconds."""

    ph: str
    name: str
    pid: int
    tid: int
    ts: int
    args: dict[str, Any]
    dur: int | None = None


def _microseconds(t_ms: float) -> int:
    return round(t_ms * 1000)


class _Process:
    """One build. A track is made when it is first used, and tracks show in that order."""

    def __init__(self, number: int, name: str) -> None:
        self.records = [_Record("M", "process_name", number, 0, 0, {"name": name})]
        self._number = number
        self._tracks: dict[tuple[str, str], int] = {}

    def _track(self, kind: str, name: str) -> int:
        if not (track := self._tracks.get((kind, name))):
            # Perfetto takes a thread with the number of a process for that process's main thread.
            track = self._tracks[kind, name] = self._number * 1_000_000 + len(self._tracks) + 1
            self.records.append(_Record("M", "thread_name", self._number, track, 0, {"name": name}))
            self.records.append(_Record("M", "thread_sort_index", self._number, track, 0, {"sort_index": track}))
        return track

    def mark(self, name: str, t_ms: float, details: dict[str, Any]) -> None:
        track = self._track("failures", "Failures")
        self.records.append(_Record("i", name, self._number, track, _microseconds(t_ms), details))

    def _slice(self, track: int, name: str, start_ms: float, end_ms: float, details: dict[str, Any]) -> None:
        start, end = _microseconds(start_ms), _microseconds(end_ms)
        self.records.append(_Record("X", name, self._number, track, start, details, end - start))

    def add_actions(self, timeline: list[Event]) -> None:
        """An action takes no held time, so its slice lasts until the next one."""
        bounds = [event for event in timeline if event.key in ("action.start", "run.end")]
        for start, end in zip(bounds, [*bounds[1:], *timeline[-1:]], strict=False):
            if start.source == "action":
                name = f"{start.data['index'] + 1}. {start.data['label']}"
                self._slice(self._track("actions", "Actions"), name, start.t_ms, end.t_ms, {})

    def add_spans(self, spans: Iterable[SpanResult]) -> None:
        """Slices on one track must nest, and spans need not, so each has its own. One that repeats is its median."""
        for span in spans:
            start, length = span.typical_from_t_ms, span.typical_ms
            if span.status == "ok" and start is not None and length is not None:
                details: dict[str, Any] = {"from": span.start, "to": span.to}
                if span.occurrences:
                    details["occurrences"] = span.occurrences
                self._slice(self._track("span", f"Span {span.id}"), span.id, start, start + length, details)

    def add_events(self, timeline: list[Event]) -> None:
        tracks = {source: self._track("source", source) for source in dict.fromkeys(each.source for each in timeline)}
        number, append = self._number, self.records.append
        for event in timeline:
            time = round(event.t_ms * 1000)
            append(_Record("i", event.event, number, tracks[event.source], time, event.data))
            if event.source in ("state", "geometry") and (numbers := _numbers(event)):
                append(_Record("C", event.key, number, 0, time, numbers))


def _numbers(event: Event) -> dict[str, Any]:
    values = event.data.get("rect") if event.source == "geometry" else {"value": event.data.get("value")}
    members = values.items() if isinstance(values, dict) else ()
    return {name: value for name, value in members if type(value) in (int, float)}


def _document(processes: list[_Process]) -> bytes:
    records = [record for process in processes for record in process.records]
    return msgspec.json.encode({"displayTimeUnit": "ms", "traceEvents": records})


def render_case(case: Case) -> bytes:
    processes = []
    for number, (side, recording) in enumerate(case.recordings.items(), 1):
        process, judgement = _Process(number, side), case.comparison.judgements[side]
        for violation in judgement.violations:
            process.mark(violation.sentence, violation.at.t, {"fingerprint": violation.fingerprint})
        if judgement.invalid:
            process.mark(judgement.invalid.reason, recording.timeline[-1].t_ms if recording.timeline else 0, {})
        process.add_actions(recording.timeline)
        process.add_spans(judgement.spans)
        process.add_events(recording.timeline)
        processes.append(process)
    return _document(processes)


def render_workload(workload: DrawnWorkload) -> bytes:
    process = _Process(1, f"{workload.component_id} {workload.scenario_id}".strip())
    end = max((event.t_ms for event in workload.timeline), default=0)
    for assertion in workload.assertions:
        if assertion.status in ("fail", "error"):
            details = assertion.details
            at_fault = details.get("open_at_peak", details) if isinstance(details, dict) else details
            for time in [event.t_ms for event in listed_events(at_fault)] or [end]:
                process.mark(assertion.id, time, {"status": assertion.status, "message": assertion.message})
    process.add_spans(workload.span_results)
    process.add_events(workload.timeline)
    return _document([process])
