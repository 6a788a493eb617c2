"""Reads the envelope that a runner wrote, and finishes it: our events, spans, assertions and the true status.

Its members are carried along as raw JSON, so unknown ones are kept, and a large timeline is never written out again.
"""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw

from twintrace.core.assertions import AssertionResult, Status, TemporalAssertion
from twintrace.core.limits import LARGEST_ENVELOPE_READ_STRICTLY, LARGEST_MEASURE, SAVED_LIMIT
from twintrace.core.selectors import Index, with_nested
from twintrace.core.spans import SpanDefinition, SpanResult, find_slip, measure_spans, merged
from twintrace.core.statistics import tidy
from twintrace.core.timeline import Event, Time
from twintrace.model.base import decode
from twintrace.model.documents import as_utf8, check_structure, leaves
from twintrace.model.errors import InvalidError
from twintrace.model.workload import Artifact, Json, Results
from twintrace.system.files import read_bytes
from twintrace.system.memory import require_memory

_SEVERITY: list[Status] = ["pass", "fail", "error"]
# A little over the memory that was measured for each object or list that is read and for each event that is judged.
_BYTES_PER_CONTAINER, _BYTES_PER_EVENT = 200, 200


class _Written(Results, kw_only=True):
    timeline: list[Event] = []
    span_definitions: list[SpanDefinition] = []
    temporal_assertions: list[TemporalAssertion] = []
    started_unix_ms: Time | None = None


class Additions(msgspec.Struct, frozen=True):
    """What we saw of the run ourselves."""

    events: list[Event]
    epoch_ns: int
    duration_ms: float
    spans: list[SpanDefinition]
    assertions: list[AssertionResult]
    artifacts: list[Artifact]
    error: str | None
    """Why the run proves nothing, even if the envelope says that it passed."""
    temporal_assertions: list[TemporalAssertion] = []
    """Those of the request, which replace the envelope's of the same id."""


def _place_of(member: Raw, content: bytes) -> tuple[int, int]:
    """Looking for its first bytes is much quicker than looking for all of it."""
    whole, start = memoryview(member), -1
    while not content.startswith(whole, start := content.index(whole[:1000], start + 1)):
        pass
    return start, start + len(whole)


class Envelope:
    def __init__(self, content: bytes, place: str) -> None:
        require_memory(2 * len(content) + _BYTES_PER_CONTAINER * (content.count(b"{") + content.count(b"[")))
        try:
            self._read(content, place)
        except InvalidError as error:
            raise InvalidError(str(error), "internal.json_error") from None
        except (ValueError, MemoryError) as error:
            cause = str(error).replace("`$[", "`timeline[") or "too large for the memory that is free"
            raise InvalidError(f"{place}: {cause}", "internal.json_error") from None

    def _read(self, content: bytes, place: str) -> None:
        """Only a program writes a large timeline, and the strict reader would take many times as long over it."""
        if is_small := len(content) <= LARGEST_ENVELOPE_READ_STRICTLY:
            self._written = decode(content, _Written, place)
        check_structure(content := as_utf8(content))
        self.members: Json = msgspec.json.decode(content, type=dict[str, Raw])
        timeline = self.members.get("timeline")
        start, end = _place_of(timeline, content) if timeline else (0, 0)
        self._has_nested = content.find(b'"events"', start, end) >= 0
        if not is_small:
            self._written = decode(content[:start] + (b"[]" if timeline else b"") + content[end:], _Written, place)
            self._written.timeline = msgspec.json.decode(timeline or b"[]", type=list[Event])
        measures = {name: getattr(self._written, name) for name in ("metrics", "span_results", "assertions")}
        for path, leaf in leaves(msgspec.to_builtins(measures)):
            if isinstance(leaf, int | float) and abs(leaf) > LARGEST_MEASURE:
                raise ValueError(f"{path} is larger than the limit of {LARGEST_MEASURE:g}")

    @classmethod
    def read(cls, path: Path) -> "Envelope":
        return cls(read_bytes(path, SAVED_LIMIT), f"the results file {path}")

    @property
    def temporal_ids(self) -> list[str]:
        return [each.id for each in self._written.temporal_assertions]

    @property
    def status(self) -> Status:
        return self._written.status

    def finish(self, ours: Additions, run: Path) -> tuple[Results, str | None]:
        """Also gives the key of the latest event."""
        written = self._written
        require_memory(_BYTES_PER_EVENT * (len(written.timeline) + len(ours.events)))
        self._align(ours.epoch_ns)
        self._append("timeline", ours.events)
        events = written.timeline + ours.events
        has_nested = self._has_nested or any("events" in event.data for event in ours.events)
        index = Index(list(with_nested(events)) if has_nested else events)
        if definitions := merged([*written.span_definitions, *ours.spans]):
            written.span_results = measure_spans(index, definitions)
            self._note_uncertainty(index, ours)
            self.members |= {"span_definitions": definitions, "span_results": written.span_results}
        missing = [each.path for each in written.artifacts if not locate(each.path, run)]
        replaced = {each.id for each in ours.temporal_assertions}
        temporal = [each for each in written.temporal_assertions if each.id not in replaced] + ours.temporal_assertions
        added = [*(assertion.evaluate(index) for assertion in temporal), *ours.assertions]
        added += [
            AssertionResult(f"trace_span_valid:{span.id}", "error", slip)
            for span in definitions
            if (slip := find_slip(index, span))
        ]
        added += [
            AssertionResult(
                f"trace_artifact_exists:{path}",
                "error",
                f"the artifact {path} does not exist in the run folder",
                {"path": path},
            )
            for path in missing
        ]
        self.members.pop("temporal_assertions", None)
        self._append("assertions", added)
        self._append("artifacts", ours.artifacts)
        assertions = written.assertions + added
        worst = max(assertions, key=lambda each: _SEVERITY.index(each.status), default=None)
        error = ours.error or (_nothing_judged(assertions) if written.status == "pass" else None)
        statuses: list[Status] = [written.status, worst.status if worst else "pass", "error" if error else "pass"]
        status = _SEVERITY[max(map(_SEVERITY.index, statuses))]
        broken = f"assertion {worst.id}: {worst.message or worst.status}" if worst and worst.status != "pass" else None
        failure = error or written.failure or broken
        self.members |= {"status": status} | ({"failure": failure} if failure else {})
        fields = {name: getattr(written, name) for name in Results.__struct_fields__}
        fields |= {
            "status": status,
            "failure": failure,
            "assertions": assertions,
            "artifacts": written.artifacts + ours.artifacts,
        }
        return Results(**fields), index.events[-1].key if index.events else None

    def _append(self, name: str, items: list[Any]) -> None:
        if items:
            before = bytes(self.members.get(name, b"[]")).rstrip()[:-1].rstrip()
            self.members[name] = Raw(before + (b"" if before.endswith(b"[") else b",") + msgspec.json.encode(items)[1:])

    def _align(self, epoch_ns: int) -> None:
        """Moves the runner's times onto our clock, if it says when its own began."""
        written = self._written
        if written.started_unix_ms is None or not written.timeline:
            return
        offset = round(written.started_unix_ms - epoch_ns / 1e6, 3)
        if offset < -1:
            raise InvalidError(
                f"the results file: started_unix_ms is {-offset:g} ms before the run began", "internal.json_error"
            )
        stored = msgspec.json.decode(self.members["timeline"])
        for event, copy in zip(written.timeline, stored, strict=True):
            event.t_ms = copy["t_ms"] = tidy(event.t_ms + max(0, offset))
        self.members |= {"timeline": Raw(msgspec.json.encode(stored)), "started_unix_ms": epoch_ns / 1e6}

    def _note_uncertainty(self, index: Index, ours: Additions) -> None:
        """The runner's clock began at some time within the part of the run that its own timeline does not cover."""
        written = self._written
        if written.started_unix_ms is not None or not written.timeline or not ours.events:
            return
        slack = round(max(0, ours.duration_ms - max(event.t_ms for event in written.timeline)), 3)
        our_moments = {(event.key, event.t_ms) for event in ours.events}

        def is_ours(text: str, t_ms: float | None) -> bool:
            return (index.select(text)[0].key, t_ms) in our_moments

        span: SpanResult
        for span in written.span_results:
            if span.status == "ok" and is_ours(span.start, span.from_t_ms) != is_ours(span.to, span.to_t_ms):
                span.uncertainty_ms = slack


def _nothing_judged(assertions: list[AssertionResult]) -> str | None:
    if not assertions or any(each.is_exercised for each in assertions):
        return None
    return (
        f"nothing was judged, since no assertion had an event to look at; {assertions[0].id}: {assertions[0].message}"
    )


def locate(path: str, run: Path) -> Path | None:
    if not Path(path).is_absolute() and ".." in Path(path).parts:
        return None
    return next((found for base in (run, run / "artifacts") if (found := base / path).exists()), None)
