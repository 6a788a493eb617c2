"""Baselines in `homeboy.json`: one for each scenario, and a change in timing counts only if it repeats."""

import json
import re
from collections.abc import Callable
from pathlib import Path

import msgspec

from twintrace.core.statistics import median, median_duration, tidy
from twintrace.host.files import read_bytes, write_atomically
from twintrace.host.locks import lock
from twintrace.host.store import timestamp
from twintrace.model.base import convert, decode
from twintrace.model.errors import InvalidError
from twintrace.model.workload import Json, Results
from twintrace.workload.comparison import is_slower, percent_change
from twintrace.workload.components import FILE_NAME
from twintrace.workload.plan import Plan
from twintrace.workload.rigs import rig_root

_CONFIRMING_RUNS = 2
_METRICS = {
    "count": ["actual"],
    "forbidden-event": ["actual"],
    "max-concurrent": ["max_observed"],
    "no-overlap": ["overlap_count"],
    "ordering": ["violation_count"],
    "latency-bound": ["actual_p95_ms", "actual_p99_ms", "actual_p50_ms"],
}


class _Span(msgspec.Struct):
    id: str
    duration_ms: int | float


class _Assertion(msgspec.Struct, omit_defaults=True):
    id: str
    status: str
    metric: float | None = None


class _Snapshot(msgspec.Struct):
    spans: list[_Span] = []
    assertions: list[_Assertion] = []


class _Entry(msgspec.Struct):
    metadata: _Snapshot | None = None
    scenarios: "dict[str, _Entry]" = {}


def _metric(details: object) -> float | None:
    if not isinstance(details, dict):
        return None
    values = [details[name] for name in _METRICS.get(str(details.get("kind")), ()) if name in details]
    return float(values[0]) if values and type(values[0]) in (int, float) else None


def _snapshot(runs: list[Results]) -> _Snapshot:
    durations = [run.durations for run in runs]
    spans = [
        _Span(name, median_duration(sorted(found[name] for found in durations if name in found)))
        for name in dict.fromkeys(name for found in durations for name in found)
    ]
    assertions = []
    for name in dict.fromkeys(each.id for run in runs for each in run.assertions):
        results = [each for run in runs for each in run.assertions if each.id == name]
        metrics = sorted(metric for each in results if (metric := _metric(each.details)) is not None)
        status = next((each.status for each in results if each.status != "pass"), "pass")
        assertions.append(_Assertion(name, status, median(metrics) if metrics else None))
    return _Snapshot(spans, assertions)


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
            if not passed or not (current.spans or current.assertions):
                return None, ["No baseline was saved: that takes a pass with a span or an assertion."]
            self._save(current)
            return None, [f"The baseline of {self._plan.scenario} is saved in {self.path}."]
        if not self._stored or all(run.status == "error" for run in runs):
            return None, [
                "There is no baseline to ratchet; save one with --baseline."
            ] if mode == "ratchet" and not self._stored else []
        comparison = self._compare(current)
        rows = [row for name in ("spans", "assertions") for row in comparison[name]]
        flags = ["regression", "improvement"] if mode == "ratchet" else ["regression"]
        timed = [
            row
            for row in rows
            if any(row[flag] for flag in flags) and row.get("baseline_status") == row.get("current_status")
        ]
        hints = []
        for _ in range(_CONFIRMING_RUNS):
            if not timed:
                break
            again = self._compare(_snapshot([run_again()]))
            for row in list(timed):
                repeat: Json = next(
                    (each for each in again["spans" if "delta_ms" in row else "assertions"] if each["id"] == row["id"]),
                    {},
                )
                # A run that could not measure it is no sign that a slowdown has gone.
                if (
                    repeat.get("regression", row["regression"]) != row["regression"]
                    or repeat.get("improvement", False) != row["improvement"]
                ):
                    row |= {"regression": False, "improvement": False, "unconfirmed": True}
                    timed.remove(row)
                    hints.append(f"The change in {row['id']} did not repeat, so it does not count.")
                elif row["improvement"]:
                    value = "current_duration_ms" if "delta_ms" in row else "current_metric"
                    row["confirmed_value"] = max(row.get("confirmed_value", row[value]), repeat[value])
        comparison["reasons"] += [f"`{row['id']}` went from {_change(row)}" for row in rows if row["regression"]]
        comparison |= {
            "regression": bool(comparison["reasons"]),
            "has_improvements": any(row["improvement"] for row in rows),
        }
        if mode == "ratchet" and passed and comparison["has_improvements"] and not comparison["regression"]:
            self._ratchet(comparison, current)
            hints.append(f"The baseline was lowered in {self.path}.")
        return comparison, hints

    def _compare(self, current: _Snapshot) -> Json:
        assert self._stored
        request = self._plan.request
        old_spans, new_spans = ({span.id: span.duration_ms for span in side.spans} for side in (self._stored, current))
        old_checks, new_checks = ({each.id: each for each in side.assertions} for side in (self._stored, current))
        spans, assertions = [], []
        for name in (name for name in old_spans if name in new_spans):
            old, new = old_spans[name], new_spans[name]
            row: Json = {
                "id": name,
                "baseline_duration_ms": old,
                "current_duration_ms": new,
                "delta_ms": tidy(new - old),
            }
            row |= {"delta_pct": percent_change(old, new)} if old else {}
            spans.append(row | {"regression": is_slower(old, new, request), "improvement": new < old})
        for was, now in ((old_checks[name], new_checks[name]) for name in old_checks if name in new_checks):
            row, rise = {"id": was.id, "baseline_status": was.status, "current_status": now.status}, 0.0
            if was.metric is not None and now.metric is not None:
                rise = tidy(now.metric - was.metric)
                row |= {"baseline_metric": was.metric, "current_metric": now.metric, "metric_delta": rise}
            worse = (now.status != "pass") - (was.status != "pass") or rise
            assertions.append(row | {"regression": worse > 0, "improvement": worse < 0})
        removed = [name for name in old_spans if name not in new_spans]
        return {
            "threshold_percent": request.threshold_percent,
            "min_delta_ms": request.min_delta_ms,
            "spans": spans,
            "assertions": assertions,
            "new_span_ids": [name for name in new_spans if name not in old_spans],
            "removed_span_ids": removed,
            "new_assertion_ids": [name for name in new_checks if name not in old_checks],
            "removed_assertion_ids": [name for name in old_checks if name not in new_checks],
            "reasons": [f"`{name}` is in the baseline, but was not measured" for name in removed if self._is_own],
        }

    def _ratchet(self, comparison: Json, current: _Snapshot) -> None:
        """Only what improved moves, and only as far as the least of its gains."""
        assert self._stored
        spans, checks = (
            {row["id"]: row for row in comparison[name] if row["improvement"]} for name in ("spans", "assertions")
        )
        ours = {each.id for each in [*current.spans, *current.assertions]}  # type: ignore[attr-defined]
        self._save(
            _Snapshot(
                [
                    _Span(each.id, spans[each.id]["confirmed_value"]) if each.id in spans else each
                    for each in self._stored.spans
                    if self._is_own or each.id in ours
                ],
                [
                    _Assertion(each.id, row["current_status"], row.get("confirmed_value", row.get("current_metric")))
                    if (row := checks.get(each.id))
                    else each
                    for each in self._stored.assertions
                    if self._is_own or each.id in ours
                ],
            )
        )

    def _save(self, snapshot: _Snapshot) -> None:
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
            }
            if isinstance(old := member.get(self._plan.scenario), dict) and old.get("metadata") == metadata:
                return
            member[self._plan.scenario] = {"created_at": timestamp(), **entry}
            indent = re.search(rb"\n([ \t]+)\"", content)
            text = json.dumps(document, indent=indent[1].decode() if indent else 2, ensure_ascii=False) + "\n"
            write_atomically(path, text.replace("\n", "\r\n" if b"\r\n" in content else "\n").encode())


def _change(row: Json) -> str:
    if "delta_ms" in row:
        return f"{row['baseline_duration_ms']}ms to {row['current_duration_ms']}ms"
    field = "status" if row["baseline_status"] != row["current_status"] else "metric"
    return f"{row[f'baseline_{field}']} to {row[f'current_{field}']}"
