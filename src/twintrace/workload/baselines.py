"""Baselines in `homeboy.json`: one for each scenario, and a change in timing counts only if it repeats."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from twintrace.core.spans import STATISTICS, Number, SpanResult, span_statistics
from twintrace.core.statistics import median, median_duration, tidy
from twintrace.core.unpaired import count_slow_runs, exceeds_margin
from twintrace.model.base import convert, decode
from twintrace.model.errors import InvalidError
from twintrace.model.workload import Json, Results
from twintrace.store.run_record import timestamp
from twintrace.system.files import read_bytes, write_atomically
from twintrace.system.locks import lock
from twintrace.workload.compare_aggregates import percent_change
from twintrace.workload.components import FILE_NAME
from twintrace.workload.plan import Plan
from twintrace.workload.rigs import rig_root

_CONFIRMING_RUNS = 2
_SECTIONS = ("spans", "occurrences", "assertions")
_METRICS = {
    "count": ["actual"],
    "forbidden-event": ["actual"],
    "max-concurrent": ["max_observed"],
    "no-overlap": ["overlap_count"],
    "ordering": ["violation_count"],
    "latency-bound": ["actual_p95_ms", "actual_p99_ms", "actual_p50_ms"],
}


class _Span(msgspec.Struct, omit_defaults=True):
    id: str
    duration_ms: Number
    occurrences: dict[str, Number] = {}
    """Its statistics, if it repeats within a run."""
    slowest_ms: Number | None = None
    """Of a series."""
    is_left_open: bool = False
    """Whether some of its starts never ended."""

    def statistic(self, name: str) -> Number:
        return self.occurrences.get(name, self.duration_ms)


class _Assertion(msgspec.Struct, omit_defaults=True):
    id: str
    status: str
    metric: float | None = None
    exercised: bool = True


class _Snapshot(msgspec.Struct):
    spans: list[_Span] = []
    assertions: list[_Assertion] = []


class _Entry(msgspec.Struct):
    metadata: _Snapshot | None = None
    scenarios: "dict[str, _Entry]" = {}
    occurrences_recorded: bool = False
    """Without it, a span may have repeated, and an assertion may have had no event, with no sign of that."""


def _metric(details: object) -> float | None:
    if not isinstance(details, dict):
        return None
    values = [details[name] for name in _METRICS.get(str(details.get("kind")), ()) if name in details]
    return float(values[0]) if values and type(values[0]) in (int, float) else None


def _spans_by_id(runs: list[Results]) -> dict[str, list[SpanResult]]:
    found = defaultdict(list)
    for span in (span for run in runs for span in run.measured_spans):
        found[span.id].append(span)
    return found


def _summary(name: str, samples: list[SpanResult]) -> _Span:
    span = _Span(name, median_duration(sorted(each.duration_ms or 0 for each in samples)))
    if len(samples) > 1:
        span.slowest_ms = max(each.typical_ms or 0 for each in samples)
    if any(each.occurrences for each in samples):
        runs = [span_statistics(each.duration_ms or 0, each.occurrences) for each in samples]
        shared = [statistic for statistic in STATISTICS if all(statistic in run for run in runs)]
        span.occurrences = {statistic: median_duration(sorted(run[statistic] for run in runs)) for statistic in shared}
        span.is_left_open = any(each.occurrences and each.occurrences.unanswered for each in samples)
    return span


def _snapshot(runs: list[Results]) -> _Snapshot:
    assertions = []
    for name in dict.fromkeys(each.id for run in runs for each in run.assertions):
        results = [each for run in runs for each in run.assertions if each.id == name]
        metrics = sorted(metric for each in results if (metric := _metric(each.details)) is not None)
        status = next((each.status for each in results if each.status != "pass"), "pass")
        exercised = any(each.is_exercised for each in results)
        assertions.append(_Assertion(name, status, median(metrics) if metrics else None, exercised))
    return _Snapshot([_summary(name, samples) for name, samples in _spans_by_id(runs).items()], assertions)


class Baseline:
    def __init__(self, plan: Plan) -> None:
        """Reads it at once, so that a corrupt one is refused before anything has run."""
        self._plan = plan
        self._key = f"trace.rig.{plan.rig.id}" if plan.rig else "trace"
        in_checkout = plan.component.path / FILE_NAME
        self.path = rig_root() / f"rigs/{plan.rig.id}.state/baselines/{FILE_NAME}" if plan.rig else in_checkout
        entries = (
            []
            if plan.request.baseline == "ignore"
            else [self._entry(path) for path in dict.fromkeys([self.path, in_checkout])]
        )
        own = next((entry.scenarios[plan.scenario] for entry in entries if plan.scenario in entry.scenarios), None)
        # Homeboy's layout names no scenario, so a span that is not there now may just be another scenario's.
        self._is_own = own is not None
        self._is_detailed = own is not None and own.occurrences_recorded
        self._stored = own.metadata if own else next((entry.metadata for entry in entries if entry.metadata), None)

    def _entry(self, path: Path) -> _Entry:
        document = decode(read_bytes(path), dict, str(path)) if path.exists() else {}
        stored = convert(document.get("baselines", {}), dict, f"{path}: baselines").get(self._key, {})
        try:
            entry = convert(stored, _Entry, f"{path}: baselines.{self._key}")
            if (stored and not entry.metadata and not entry.scenarios) or not all(
                each.metadata for each in entry.scenarios.values()
            ):
                raise InvalidError(f"{path}: baselines.{self._key} has no metadata")
        except InvalidError as error:
            if self._plan.request.baseline == "save":
                return _Entry()
            raise InvalidError(f"{error}; --baseline replaces it, and --ignore-baseline skips it") from None
        return entry

    def judge(self, runs: list[Results], run_again: Callable[[], Results]) -> tuple[Json | None, list[str]]:
        """Saves, compares or ratchets, as the request says. Gives the comparison, and hints."""
        mode, current = self._plan.request.baseline, _snapshot(runs)
        passed = all(run.status == "pass" for run in runs)
        if mode == "save":
            if not passed:
                return None, ["No baseline was saved: that takes a pass with a span or an assertion."]
            if not (current.spans or current.assertions):
                raise InvalidError("no baseline was saved, since the run measured no span and has no assertion")
            self._save(current, is_detailed=True)
            return None, [f"The baseline of {self._plan.scenario} is saved in {self.path}."]
        if not self._stored:
            return None, ["There is no baseline to ratchet; save one with --baseline."] if mode == "ratchet" else []
        if all(run.status == "error" for run in runs):
            return None, []
        comparison = self._compare(runs)
        hints = self._confirm(comparison, run_again)
        rows = [row for section in _SECTIONS for row in comparison[section]]
        comparison["reasons"] += [f"`{row['id']}` {_change(row)}" for row in rows if row["regression"]]
        comparison["reasons"] += self._slow_tails(runs)
        comparison |= {
            "regression": bool(comparison["reasons"]),
            "has_improvements": any(row["improvement"] for row in rows),
        }
        if mode == "ratchet" and passed and comparison["has_improvements"] and not comparison["regression"]:
            self._ratchet(comparison, current)
            hints.append(f"The baseline was lowered in {self.path}.")
        for span in comparison["spans"]:
            statistics = [row for row in comparison["occurrences"] if row["span_id"] == span["id"]]
            for flag in ("regression", "improvement"):
                span[flag] = span[flag] or any(row[flag] for row in statistics)
        if not self._is_detailed and any(span.occurrences for span in current.spans):
            hints.append("The baseline has only the nearest pair of each span that repeats; save it again.")
        return comparison, hints

    def _confirm(self, comparison: Json, run_again: Callable[[], Results]) -> list[str]:
        """Clears each change in a number that more runs do not repeat, and gives a hint for each."""
        flags = ["regression", "improvement"] if self._plan.request.baseline == "ratchet" else ["regression"]
        doubted = [
            (section, row)
            for section in _SECTIONS
            for row in comparison[section]
            if any(row[flag] for flag in flags) and row.get("baseline_status") == row.get("current_status")
        ]
        hints = []
        for _ in range(_CONFIRMING_RUNS):
            if not doubted:
                break
            again = self._compare([run_again()])
            for section, row in list(doubted):
                repeat: Json = next((each for each in again[section] if each["id"] == row["id"]), {})
                # A run that could not measure it is no sign that a slowdown has gone.
                if (
                    repeat.get("regression", row["regression"]) != row["regression"]
                    or repeat.get("improvement", False) != row["improvement"]
                ):
                    row |= {"regression": False, "improvement": False, "unconfirmed": True}
                    doubted.remove((section, row))
                    hints.append(f"The change in {row['id']} did not repeat, so it does not count.")
                elif row["improvement"]:
                    value = "current_metric" if section == "assertions" else "current_duration_ms"
                    row["confirmed_value"] = max(row.get("confirmed_value", row[value]), repeat[value])
        return hints

    def _slow_tails(self, runs: list[Results]) -> list[str]:
        """A slow minority of a series leaves its median as it was."""
        assert self._stored
        now, reasons = _spans_by_id(runs), []
        for old in self._stored.spans:
            lengths = [(each.typical_ms if self._is_detailed else each.duration_ms) or 0 for each in now[old.id]]
            slowest = old.slowest_ms or old.statistic("median")
            slow = count_slow_runs(slowest, lengths, self._plan.request.unpaired_min_delta_ms)
            if slow and 2 * slow <= len(lengths):
                reasons.append(f"`{old.id}` took far longer than its slowest {slowest}ms in {slow} of {len(runs)} runs")
        return reasons

    def _compare(self, runs: list[Results]) -> Json:
        assert self._stored
        request, current = self._plan.request, _snapshot(runs)
        old_spans, new_spans = ({span.id: span for span in side.spans} for side in (self._stored, current))
        old_checks, new_checks = ({each.id: each for each in side.assertions} for side in (self._stored, current))
        spans, occurrences = [], []
        for old, new in ((old_spans[name], new_spans[name]) for name in old_spans if name in new_spans):
            row = self._duration_row(old.id, old.duration_ms, new.duration_ms)
            if self._is_detailed and (old.occurrences or new.occurrences):
                is_left_open = new.is_left_open and not old.is_left_open
                row |= {"regression": is_left_open, "improvement": False, "newly_unanswered": is_left_open}
                occurrences += [
                    self._duration_row(f"{old.id} {name}", old.statistic(name), new.statistic(name))
                    | {"span_id": old.id, "statistic": name}
                    for name in STATISTICS
                ]
            spans.append(row)
        details = {each.id: each.details for run in runs for each in run.assertions}
        removed = [name for name in old_spans if name not in new_spans]
        removed_checks = [name for name in old_checks if name not in new_checks]
        reasons = [f"`{name}` is in the baseline, but was not measured" for name in removed if self._is_own]
        reasons += [f"`{name}` is in the baseline, but was not judged" for name in removed_checks if self._is_detailed]
        return {
            "threshold_percent": request.threshold_percent,
            "min_delta_ms": request.unpaired_min_delta_ms,
            "spans": spans,
            "occurrences": occurrences,
            "assertions": [
                self._assertion_row(old_checks[name], new_checks[name], details[name])
                for name in old_checks
                if name in new_checks
            ],
            "new_span_ids": [name for name in new_spans if name not in old_spans],
            "removed_span_ids": removed,
            "new_assertion_ids": [name for name in new_checks if name not in old_checks],
            "removed_assertion_ids": removed_checks,
            "reasons": reasons,
        }

    def _is_slower(self, old: float, new: float) -> bool:
        request = self._plan.request
        return exceeds_margin(old, new, request.threshold_percent, request.unpaired_min_delta_ms)

    def _duration_row(self, name: str, old: Number, new: Number) -> Json:
        row: Json = {"id": name, "baseline_duration_ms": old, "current_duration_ms": new, "delta_ms": tidy(new - old)}
        if old:
            row["delta_pct"] = percent_change(old, new)
        return row | {"regression": self._is_slower(old, new), "improvement": new < old}

    def _assertion_row(self, was: _Assertion, now: _Assertion, details: object) -> Json:
        row: Json = {"id": was.id, "baseline_status": was.status, "current_status": now.status}
        is_worse = is_better = False
        if was.metric is not None and now.metric is not None and isinstance(details, dict):
            rise = tidy(now.metric - was.metric)
            row |= {"baseline_metric": was.metric, "current_metric": now.metric, "metric_delta": rise}
            # A count that is bounded only from below is of something wanted, and more of it is no worse.
            if details.get("min") is None or details.get("max") is not None:
                is_time = details.get("kind") == "latency-bound"
                is_worse = self._is_slower(was.metric, now.metric) if is_time else rise > 0
                is_better = rise < 0
        if (was.status == "pass") != (now.status == "pass"):
            is_worse, is_better = was.status == "pass", now.status == "pass"
        elif not (was.exercised and now.exercised):
            # With no events its metric is 0, which is neither a gain nor anything to be held to.
            is_worse, is_better = was.exercised and self._is_detailed, False
            row["newly_unexercised"] = is_worse
        return row | {"regression": is_worse, "improvement": is_better}

    def _ratchet(self, comparison: Json, current: _Snapshot) -> None:
        """Only what improved moves, and only as far as the least of its gains."""
        assert self._stored
        spans, statistics, checks = (
            {row["id"]: row for row in comparison[section] if row["improvement"]} for section in _SECTIONS
        )

        def lower_span(span: _Span) -> _Span:
            if span.id in spans:
                return replace(span, duration_ms=spans[span.id]["confirmed_value"])
            gains = {
                row["statistic"]: row["confirmed_value"] for row in statistics.values() if row["span_id"] == span.id
            }
            return replace(span, occurrences=span.occurrences | gains)

        def lower_check(check: _Assertion) -> _Assertion:
            if check.id not in checks:
                return check
            row = checks[check.id]
            return _Assertion(check.id, row["current_status"], row.get("confirmed_value", row.get("current_metric")))

        ours = {each.id for each in current.spans} | {each.id for each in current.assertions}
        lowered = _Snapshot(
            [lower_span(each) for each in self._stored.spans if self._is_own or each.id in ours],
            [lower_check(each) for each in self._stored.assertions if self._is_own or each.id in ours],
        )
        self._save(lowered, is_detailed=self._is_detailed)

    def _save(self, snapshot: _Snapshot, *, is_detailed: bool) -> None:
        path, metadata = self.path.resolve(), msgspec.to_builtins(snapshot)
        fingerprints = sorted(
            {f"trace-span:{each.id}" for each in snapshot.spans}
            | {f"trace-assertion:{each.id}" for each in snapshot.assertions}
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        with lock(path.parent, wait=True):
            content = (
                path.read_bytes()
                if path.exists()
                else b"{}"
                if self._plan.rig
                else json.dumps({"id": self._plan.component.id}).encode()
            )
            document = json.loads(content)
            member = document
            for name in ("baselines", self._key, "scenarios"):
                member[name] = member[name] if isinstance(member.get(name), dict) else {}
                member = member[name]
            entry = {
                "context_id": self._plan.component.id,
                "item_count": len(fingerprints),
                "known_fingerprints": fingerprints,
                "metadata": metadata,
                "occurrences_recorded": is_detailed,
            }
            old = member.get(self._plan.scenario)
            if isinstance(old, dict) and all(
                old.get(name) == entry[name] for name in ("metadata", "occurrences_recorded")
            ):
                return
            member[self._plan.scenario] = {"created_at": timestamp(), **entry}
            indent = re.search(rb"\n([ \t]+)\"", content)
            text = json.dumps(document, indent=indent[1].decode() if indent else 2, ensure_ascii=False) + "\n"
            write_atomically(path, text.replace("\n", "\r\n" if b"\r\n" in content else "\n").encode())


def _change(row: Json) -> str:
    if row.get("newly_unanswered"):
        return "has starts that never end, and had none before"
    if row.get("newly_unexercised"):
        return "no longer has any event to judge"
    if "delta_ms" in row:
        return f"went from {row['baseline_duration_ms']}ms to {row['current_duration_ms']}ms"
    field = "status" if row["baseline_status"] != row["current_status"] else "metric"
    return f"went from {row[f'baseline_{field}']} to {row[f'current_{field}']}"
