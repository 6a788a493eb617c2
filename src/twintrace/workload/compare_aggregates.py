"""Compares two aggregates. Where both sides were run in pairs, only the paired test may call a span slower."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from twintrace.core.paired import PairedResult, verdict_in_words
from twintrace.core.statistics import tidy
from twintrace.model.errors import InvalidError, known
from twintrace.model.workload import Aggregate, Json, MetricAggregate, SpanAggregate, TraceComparison, UnpairedResult
from twintrace.workload.aggregate import check_focus
from twintrace.workload.measures import PROCESS_MEASURES, JudgedMeasures
from twintrace.workload.request import Request
from twintrace.workload.saved_series import judge_saved_series

_POLICIES = {
    "required": ("present",),
    "equal": ("eq",),
    "candidate_lte_baseline": ("lte", "candidate<=baseline"),
    "absolute_delta": ("delta", "max_delta"),
    "percent_delta": ("percent", "max_percent"),
}


class MetricGuardrail(NamedTuple):
    metric: str
    statistic: str
    policy: str
    threshold: float | None


def parse_metric_guardrail(text: str) -> MetricGuardrail:
    names = {alias: policy for policy, aliases in _POLICIES.items() for alias in (policy, *aliases)}
    match = re.fullmatch(
        r"([^:]+?)(?:\.(min|median|max))?:([^:]+)(?::([0-9]{1,18}(?:\.[0-9]+)?|\.[0-9]+))?", text.strip()
    )
    if not match or match[3] not in names or bool(match[4]) != names[match[3]].endswith("_delta"):
        raise InvalidError(
            f"--metric-guardrail `{text}` must be METRIC:POLICY, with :VALUE for a delta (policies: {known(_POLICIES)})"
        )
    return MetricGuardrail(match[1], match[2] or "median", names[match[3]], float(match[4]) if match[4] else None)


def percent_change(before: float, after: float) -> float | None:
    return tidy((after - before) / before * 100) if before else None if after else 0.0


def _without_nulls(row: Json) -> Json:
    return {name: value for name, value in row.items() if value is not None}


def _both(before: object, after: object, *fields: str) -> Json:
    return {
        f"{side}_{field}": getattr(each, field, None)
        for field in fields
        for side, each in (("before", before), ("after", after))
    }


def _delta(before: float | None, after: float | None, name: str, unit: str = "") -> Json:
    if before is None or after is None:
        return {}
    return {f"{name}{unit}": tidy(after - before), f"{name}_percent": percent_change(before, after)}


def _span_row(name: str, before: SpanAggregate | None, after: SpanAggregate | None) -> Json:
    row: Json = {"id": name} | _both(before, after, "n", "median_ms", "avg_ms", "failures")
    for statistic in ("median", "avg"):
        row |= _delta(row[f"before_{statistic}_ms"], row[f"after_{statistic}_ms"], f"{statistic}_delta", "_ms")
    for side, span in (("before", before), ("after", after)):
        if span and span.occurrences:
            row[f"{side}_occurrences"] = span.occurrences
    return _without_nulls(row)


def _lengths(span: SpanAggregate | None) -> list[float]:
    return span.lengths() if span else []


def _metric_row(name: str, before: MetricAggregate | None, after: MetricAggregate | None) -> Json:
    row: Json = {"id": name} | _both(before, after, "n", "min", "median", "max", "samples")
    return _without_nulls(row | _delta(row["before_median"], row["after_median"], "median_delta"))


def _guard(guardrail: MetricGuardrail, row: Json) -> Json:
    before, after = (row.get(f"{side}_{guardrail.statistic}") for side in ("before", "after"))
    change = _delta(before, after, "delta")
    size = change.get("delta_percent" if guardrail.policy == "percent_delta" else "delta")
    limits = {"required": math.inf, "equal": 0}
    passed = size is not None and (
        size <= 0 if "_lte_" in guardrail.policy else abs(size) <= limits.get(guardrail.policy, guardrail.threshold)
    )
    failure = (
        f"{guardrail.metric} went from {before} to {after}, against {guardrail.policy}"
        if change
        else f"{guardrail.metric} is missing"
    )
    outcome = {"passed": passed, "status": "pass" if passed else "fail", "failure": None if passed else failure}
    return _without_nulls(guardrail._asdict() | outcome | {"before_value": before, "after_value": after} | change)


def _by_id(items: Sequence[Any]) -> dict[str, Any]:
    return {item.id: item for item in items}


def _status(count: int, is_judged: object) -> str | None:
    return None if not is_judged else "fail" if count else "pass"


def compare(
    before: Aggregate,
    after: Aggregate,
    paths: tuple[str, str],
    request: Request,
    pairs: list[PairedResult] | None = None,
    span_ids: Mapping[str, str] | None = None,
) -> TraceComparison:
    """`pairs` are the judged results if the sides were run in pairs, and `span_ids` gives the span of each."""
    old, new = _by_id(before.spans), _by_id(after.spans)
    rows = [_span_row(name, old.get(name), new.get(name)) for name in old | new]
    rows.sort(
        key=lambda row: (
            "median_delta_ms" not in row,
            -abs(row.get("median_delta_ms", 0)),
            -abs(row.get("avg_delta_ms", 0)),
            row["id"],
        )
    )
    old_metrics, new_metrics = _by_id(before.metrics), _by_id(after.metrics)
    metrics = {
        name: _metric_row(name, old_metrics.get(name), new_metrics.get(name))
        for name in sorted(old_metrics | new_metrics)
    }
    focus = JudgedMeasures.of(request)
    has_run = not (before.failure_count and before.failure_count == before.run_count)
    if has_run:
        check_focus(list(focus.spans), {name for name, span in old.items() if span.n})
        check_focus(list(focus.metrics), set(old_metrics), "--focus-metric")
    judged = [row for row in rows if focus.has_span(row["id"])]
    unpaired = judge_saved_series(before, after, request) if pairs is None else []
    results: Sequence[PairedResult | UnpairedResult] = pairs or unpaired
    worse = [each for each in results if each.verdict == "slower"]
    span_of = span_ids or {each.id: each.span_id for each in unpaired if each.span_id}
    slower = {span_of[each.id] for each in worse if each.id in span_of}
    # What every run has does not show that the scenario measured anything, unless the user chose it.
    is_judged = any(each.id not in PROCESS_MEASURES or each.id in span_of or request.measures for each in results)
    is_related = is_judged or pairs is not None or bool(focus.spans or focus.metrics)
    lost = [row["id"] for row in judged if is_related and _is_lost(row, is_counted=pairs is None and bool(focus.spans))]
    lost_metrics = [name for name in old_metrics if focus.direction(name) is not None and name not in new_metrics]
    guards = [
        _guard(each, metrics.get(each.metric, {})) for each in map(parse_metric_guardrail, request.metric_guardrails)
    ]
    guardrails = before.guardrails + after.guardrails
    reasons = [f"`{each.id}` is {_worse(each)}{_remark(each)}" for each in worse]
    reasons += [f"`{name}` is measured less often than before" for name in lost + lost_metrics if is_related]
    if pairs is None and before.occurrences_recorded:
        reasons += [
            f"`{name}` has starts that never end, and had none before"
            for name in filter(focus.has_span, old)
            if name in new
            and old[name].n
            and not old[name].runs_left_open
            and new[name].runs_left_open == new[name].n > 0
        ]
    reasons += [each["failure"] for each in guards if not each["passed"]]
    reasons += [f"the guardrail {each.label} failed" for each in guardrails if not each.passed]
    reasons += _failed_runs(before, after, is_paired=pairs is not None)
    doubts = [
        f"`{each.id}` may be {_worse(each)}, but the pairs ran out{_remark(each)}"
        for each in pairs or ()
        if each.suspected
    ]
    doubts += [
        f"`{each.id}` may be {_worse(each)}, but its runs scatter too much to tell; save more of them"
        for each in unpaired
        if each.verdict == "inconclusive"
    ]
    # Guardrails that have just been run on both sides are a comparison of a kind. Saved ones are not.
    if not (reasons or is_judged or guards or (guardrails and pairs is not None)):
        doubts.append("no span was measured on both sides, so nothing was compared; give --span or --phase")
    code = 1 if reasons else 2 if doubts else 0
    caveats = [] if pairs is not None else _age_caveats(before, after, paths)

    classes = [{each["classification"]: each for each in side.classification_summaries} for side in (before, after)]
    broken_guards, broken = sum(not each["passed"] for each in guards), sum(not each.passed for each in guardrails)
    return TraceComparison(
        command="trace.compare.spans",
        status="pass" if code == 0 else "fail" if code == 1 else "inconclusive",
        exit_code=code,
        reasons=reasons + doubts,
        caveats=caveats,
        before_path=paths[0],
        after_path=paths[1],
        **_both(before, after, "component", "scenario_id", "guardrails"),
        after_overlays=after.overlays,
        threshold_percent=request.threshold_percent,
        min_delta_ms=request.unpaired_min_delta_ms if pairs is None else request.min_delta_ms or 0,
        unpaired_samples={
            name: (_lengths(old.get(name)), _lengths(new.get(name)))
            for name in old | new
            if all(each.id != name for each in pairs or ())
        },
        span_count=len(rows),
        spans=rows,
        paired=pairs or [],
        unpaired=unpaired,
        metrics=list(metrics.values()),
        classification_summaries=[_class_row(name, *classes) for name in sorted(classes[0] | classes[1])],
        focus_span_ids=list(focus.spans),
        focus_spans=judged if focus.spans else [],
        focus_status=_status(len(slower) + len(lost), focus.spans),
        focus_regression_count=len({*slower, *(name for name in lost if name not in new or not new[name].n)})
        if focus.spans
        else 0,
        focus_failure_count=len(lost) if focus.spans else 0,
        guardrail_failure_count=broken,
        guardrail_status=_status(broken, guardrails),
        metric_guardrails=guards,
        metric_guardrail_failure_count=broken_guards,
        metric_guardrail_status=_status(broken_guards, guards),
    )


def _worse(result: PairedResult | UnpairedResult) -> str:
    return verdict_in_words("slower", result.unit)


def _remark(result: PairedResult | UnpairedResult) -> str:
    """For a verdict that the medians do not explain."""
    if isinstance(result, PairedResult):
        return f": {result.remark}" if result.tail else ""
    return f": {result.slow_runs} runs took far longer than any before" if result.slow_runs else ""


def _is_lost(row: Json, *, is_counted: bool) -> bool:
    """A span that is missed now and then is missed more often on one side by chance, so that counts only if asked."""
    if not row.get("before_n"):
        return False
    return not row.get("after_n") or (is_counted and _failure_share(row, "after") > _failure_share(row, "before"))


def _failed_runs(before: Aggregate, after: Aggregate, *, is_paired: bool) -> list[str]:
    if is_paired:
        sides = (("baseline", before), ("candidate", after))
        return [f"{each.failure_count} of the {side}'s runs failed" for side, each in sides if each.failure_count]
    if (after.failure_count or 0) > (before.failure_count or 0):
        return [f"{after.failure_count} runs failed, against {before.failure_count or 0} before"]
    return []


def _age_caveats(before: Aggregate, after: Aggregate, paths: tuple[str, str]) -> list[str]:
    if not any(span.occurrences for side in (before, after) for span in side.spans):
        return []
    return [
        f"{path} has only the nearest pair of each span that repeats, so only that was compared. Save it again."
        for path, side in zip(paths, (before, after), strict=True)
        if not side.occurrences_recorded
    ]


def _failure_share(row: Json, side: str) -> float:
    return float(row[f"{side}_failures"] / (row[f"{side}_failures"] + row[f"{side}_n"]))


def _class_row(name: str, before: dict[str, Json], after: dict[str, Json]) -> Json:
    old, new = (side.get(name, {}).get("total_median_ms") for side in (before, after))
    row = {
        "classification": name,
        "span_count": (before | after)[name].get("span_count"),
        "before_total_median_ms": old,
        "after_total_median_ms": new,
    }
    return _without_nulls(row | {"median_delta_ms": _delta(old, new, "delta").get("delta")})
