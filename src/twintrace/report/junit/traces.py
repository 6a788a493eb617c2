"""JUnit suites for traces, comparisons and timings."""

from collections.abc import Iterable

from twintrace.core.assertions import AssertionResult
from twintrace.core.paired import PairedResult, verdict_in_words
from twintrace.core.spans import SpanResult
from twintrace.model.workload import (
    Aggregate,
    Guardrail,
    Json,
    RunOutput,
    TimingResult,
    TraceComparison,
    UnpairedResult,
)
from twintrace.report.junit.writer import JUnitCase, JUnitSuite, Outcome, conclude_suite

_BY_STATUS: dict[object, Outcome] = {"pass": "passed", "fail": "failure", "skip": "skipped", "skipped": "skipped"}


def is_trace(result: object) -> bool:
    return isinstance(result, RunOutput | Aggregate | TraceComparison | TimingResult | dict)


def _outcome(exit_code: int | None, status: object) -> Outcome:
    return "passed" if not exit_code else "error" if status in ("error", "inconclusive") else "failure"


def _name(*parts: object) -> str:
    return " ".join(str(part) for part in parts if part)


def span_check(span: SpanResult) -> JUnitCase:
    outcome: Outcome = "passed" if span.status == "ok" else "skipped"
    return JUnitCase(f"span {span.id}", outcome, span.message or "", milliseconds=span.typical_ms)


def _assertion(result: AssertionResult) -> JUnitCase:
    if not result.is_exercised:
        return JUnitCase(result.id, "skipped", "Not exercised.", result.message or "")
    return JUnitCase(result.id, _BY_STATUS.get(result.status, "error"), result.message or "")


def _guardrails(label: str, guardrails: list[Guardrail]) -> list[JUnitCase]:
    return [JUnitCase(f"{label} {each.label}", _BY_STATUS[each.status], each.failure or "") for each in guardrails]


def _baseline(comparison: Json | None) -> list[JUnitCase]:
    reasons = "\n".join((comparison or {}).get("reasons") or [])
    return (
        [JUnitCase("baseline", "failure" if comparison.get("regression") else "passed", reasons)] if comparison else []
    )


def _parts(rows: Iterable[Json]) -> list[JUnitCase]:
    """The runs of a series, or the cells of a matrix."""
    return [
        JUnitCase(
            row.get("label") or f"run {row.get('index')}",
            _BY_STATUS.get(row.get("status"), "error"),
            row.get("failure") or str(row.get("status")),
        )
        for row in rows
    ]


def _paired(result: PairedResult) -> JUnitCase:
    unsettled: Outcome = "error" if result.suspected else "skipped"
    outcomes: dict[str, Outcome] = {"slower": "failure", "inconclusive": unsettled}
    medians = f"from {result.baseline_median:.5g} to {result.candidate_median:.5g}"
    words = f"{verdict_in_words(result.verdict, result.unit)}: the median went {medians}"
    return JUnitCase(result.id, outcomes.get(result.verdict, "passed"), "; ".join(filter(None, [words, result.remark])))


def _unpaired(result: UnpairedResult) -> JUnitCase:
    outcomes: dict[object, Outcome] = {"slower": "failure", "inconclusive": "error"}
    before, after = result.medians
    words = f"{verdict_in_words(result.verdict, result.unit)}: the median went from {before:.5g} to {after:.5g}"
    return JUnitCase(result.id, outcomes.get(result.verdict, "passed"), words)


def _run(run: RunOutput) -> JUnitSuite:
    results = run.finished
    checks = [*map(_assertion, results.assertions), *map(span_check, results.span_results)]
    words = [results.failure or results.summary or run.status, (run.failure or {}).get("stderr_excerpt")]
    return conclude_suite(
        _name(run.component, results.scenario_id),
        checks + _baseline(run.baseline_comparison),
        _outcome(run.exit_code, run.status),
        "\n".join(filter(None, words)),
    )


def _aggregate(result: Aggregate) -> JUnitSuite:
    checks = _parts(result.runs) + [
        JUnitCase(
            f"span {span.id}", "passed" if span.n else "skipped", f"measured in {span.n} runs", "", span.typical_ms
        )
        for span in result.spans
    ]
    checks += _guardrails("guardrail", result.guardrails) + _baseline(result.baseline_comparison)
    name = _name(result.component, result.scenario_id)
    return conclude_suite(name, checks, _outcome(result.exit_code, result.status), str(result.status))


def _comparison(result: TraceComparison) -> JUnitSuite:
    checks = [*map(_paired, result.paired), *map(_unpaired, result.unpaired)]
    checks += _guardrails("guardrail before", result.before_guardrails)
    checks += _guardrails("guardrail after", result.after_guardrails)
    checks += [
        JUnitCase(_name(row["metric"], row["policy"]), _BY_STATUS.get(row["status"], "error"), row.get("failure") or "")
        for row in result.metric_guardrails
    ]
    # Some reasons, such as a span that is no longer measured, belong to none of those.
    outcome, sentence = _outcome(result.exit_code, result.status), "\n".join(result.reasons) or result.status
    name = _name("compare", result.after_component, result.after_scenario_id)
    return conclude_suite(name, [JUnitCase("verdict", outcome, sentence), *checks], outcome, sentence)


def suite(result: object) -> JUnitSuite:
    if isinstance(result, RunOutput):
        return _run(result)
    if isinstance(result, Aggregate):
        return _aggregate(result)
    if isinstance(result, TraceComparison):
        return _comparison(result)
    if isinstance(result, TimingResult):
        checks = [_paired(each) for each in result.measures if each.id in result.judged]
        return conclude_suite(result.command, checks, _outcome(result.exit_code, result.verdict), result.sentence)
    assert isinstance(result, dict)
    parts = _parts(result.get("cells") or result.get("runs") or [])
    status = result.get("status", "ok")
    return conclude_suite(
        _name(result.get("command"), result.get("component"), result.get("scenario_id")),
        parts,
        _outcome(result.get("exit_code"), status),
        result.get("sentence") or status,
    )
