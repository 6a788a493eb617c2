"""Sums up the runs of a series."""

import math
from collections import defaultdict

from twintrace.core.spans import STATISTICS
from twintrace.core.statistics import median, median_duration, nearest_rank, tidy
from twintrace.model.errors import InvalidError, known
from twintrace.model.workload import Aggregate, Guardrail, Json, MetricAggregate, Sample, SpanAggregate
from twintrace.workload.plan import Plan
from twintrace.workload.run import Run

_FLAGS = ("critical", "blocking", "cacheable", "prewarmable", "deferrable")


def aggregate(plan: Plan, runs: list[Run], guardrails: list[Guardrail], group: str = "run") -> Aggregate:
    numbered = list(enumerate(runs, 1))
    metadata = plan.workload.trace_span_metadata
    ids = sorted({span.id for run in runs for span in run.results.span_results} | {span.id for span in plan.spans})
    samples: dict[str, list[Sample]] = defaultdict(list)
    for index, run in numbered:
        for found in run.results.measured_spans:
            samples[found.id].append(Sample(index, found.duration_ms or 0, run.path, found.occurrences))
    spans = [_span(name, samples[name], len(runs), metadata.get(name)) for name in ids]
    values: dict[str, list[Json]] = defaultdict(list)
    for index, run in numbered:
        for name, value in run.results.numbers.items():
            values[name].append({"run_index": index, "value": float(value), "artifact_path": run.path})
    failures, broken = sum(run.exit_code != 0 for run in runs), sum(not each.passed for each in guardrails)
    passed = not failures and not broken
    return Aggregate(
        command="trace.aggregate.spans",
        passed=passed,
        status="pass" if passed else "fail",
        component=plan.component.id,
        scenario_id=plan.scenario,
        phase_preset=plan.request.phase_preset,
        repeat=len(runs),
        run_count=len(runs),
        failure_count=failures,
        exit_code=int(not passed),
        schedule=plan.request.schedule or ("grouped" if group == "run" else "paired"),
        run_order=[{"index": index, "group": group, "iteration": index} for index, _ in numbered],
        runs=[_row(index, run) for index, run in numbered],
        spans=spans,
        metrics=[_metric(name, values[name]) for name in sorted(values)],
        rig_state=plan.rig_state,
        guardrails=guardrails,
        guardrail_failure_count=broken,
        focus_span_ids=list(plan.request.focus_spans),
        focus_spans=[span for span in spans if span.id in plan.request.focus_spans],
        classification_summaries=_classifications(spans),
        unmatched_span_metadata_ids=sorted(metadata.keys() - set(ids)),
        profile=plan.secrets.value(plan.profile),
        occurrences_recorded=True,
    )


def check_focus(wanted: list[str], measured: set[str], option: str = "--focus-span") -> None:
    """A misspelt name would judge nothing, and so pass."""
    for name in wanted:
        if name not in measured:
            raise InvalidError(f"{option} {name} names nothing that was measured (known: {known(measured)})")


def _row(index: int, run: Run) -> Json:
    results = run.results
    row: Json = {
        "index": index,
        "passed": not run.exit_code,
        "status": results.status,
        "exit_code": run.exit_code,
        "artifact_path": run.path,
    }
    details = {"scenario_id": results.scenario_id, "summary": results.summary, "failure": results.failure}
    return row | {name: value for name, value in details.items() if value}


def _span(name: str, samples: list[Sample], runs: int, metadata: Json | None) -> SpanAggregate:
    span = SpanAggregate(name, len(samples), runs - len(samples), samples=samples, metadata=metadata)
    if ordered := sorted(sample.duration_ms for sample in samples):
        mean, slowest = sum(ordered) / len(ordered), max(samples, key=lambda sample: sample.duration_ms)
        span.min_ms, span.median_ms, span.max_ms, span.avg_ms = (
            ordered[0],
            median_duration(ordered),
            ordered[-1],
            tidy(mean),
        )
        span.stddev_ms = tidy(math.sqrt(sum((each - mean) ** 2 for each in ordered) / len(ordered)))
        span.max_run_index, span.max_artifact_path = slowest.run_index, slowest.artifact_path
        span.p75_ms, span.p90_ms, span.p95_ms = (
            nearest_rank(ordered, percent) if len(ordered) >= least else None
            for percent, least in ((75, 4), (90, 10), (95, 20))
        )
    if any(sample.occurrences for sample in samples):
        lengths = {statistic: sorted(span.lengths(statistic)) for statistic in STATISTICS}
        span.occurrences = {statistic: median_duration(each) for statistic, each in lengths.items() if each}
    return span


def _metric(name: str, samples: list[Json]) -> MetricAggregate:
    ordered = sorted(sample["value"] for sample in samples)
    return MetricAggregate(name, len(ordered), ordered[0], median(ordered), ordered[-1], samples)


def _classifications(spans: list[SpanAggregate]) -> list[Json]:
    members: dict[str, list[SpanAggregate]] = defaultdict(list)
    for span in spans:
        facts = span.metadata or {}
        flags = [flag for flag in _FLAGS if facts.get(flag)]
        flags += [f"{flag}_critical" for flag in _FLAGS[2:] if facts.get(flag) and facts.get("critical")]
        for name in flags + [f"{key}:{facts[key]}" for key in ("category", "blocks") if facts.get(key)]:
            members[name].append(span)
    return [
        {"classification": name, "span_count": len(group)}
        | {
            f"total_{field}": tidy(sum(getattr(span, field) or 0 for span in group))
            for field in ("median_ms", "avg_ms")
            if any(span.n for span in group)
        }
        for name, group in sorted(members.items())
    ]
