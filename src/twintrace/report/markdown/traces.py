"""Markdown for traces. Names and messages come from workloads, so all of them go through `text` or `code`."""

from collections.abc import Collection, Sequence

import msgspec

from twintrace.core.paired import PairedResult, verdict_in_words
from twintrace.core.spans import STATISTICS, SpanResult
from twintrace.core.statistics import tidy
from twintrace.core.timeline import Event
from twintrace.model.workload import (
    Aggregate,
    AppliedOverlay,
    Guardrail,
    Json,
    Results,
    RunOutput,
    SpanAggregate,
    TimingResult,
    TraceComparison,
    UnpairedResult,
)
from twintrace.report.markdown.writer import MAX_ROWS, bullets, code, page, table, text
from twintrace.report.trace_evidence import listed_events

_LARGEST_DELTAS = 10
_LISTED_STARTS = 10


class _Envelope(Results, kw_only=True):
    timeline: list[Event] = []  # noqa: RUF012


def ms(value: float | None, form: str = ".10g") -> str:
    return "-" if value is None else f"{value:{form}}ms"


def _overlays(overlays: list[AppliedOverlay]) -> list[str]:
    return bullets(
        "Overlays",
        (
            f"{code(each.path)}{' (kept)' if each.kept else ''}: {', '.join(map(code, each.touched_files))}"
            for each in overlays
        ),
    )


def _guardrails(title: str, guardrails: list[Guardrail]) -> list[str]:
    rows = ([text(each.label), code(each.source), each.status, text(each.failure)] for each in guardrails)
    return table(title, ["Guardrail", "Source", "Status", "Failure"], rows)


def _baseline(comparison: Json | None, hints: list[str]) -> list[str]:
    reasons = (comparison or {}).get("reasons") or (["No regression."] if comparison else [])
    return bullets("Baseline", map(text, reasons)) + bullets("Notes", map(text, hints))


def render_run(run: RunOutput) -> str:
    results = msgspec.json.decode(run.results, type=_Envelope)
    spans = [
        [code(span.id), code(span.start), code(span.to), ms(span.typical_ms), _span_status(span)]
        for span in results.span_results
    ]
    assertions = []
    for each in results.assertions:
        details = each.details if isinstance(each.details, dict) else {}
        is_idle = not each.is_exercised
        nearest = (
            f" (nearest keys: {', '.join(map(code, details.get('nearest_keys', []))) or 'none'})" if is_idle else ""
        )
        assertions.append(
            [
                code(each.id),
                "not exercised" if is_idle else each.status,
                text(each.message) + nearest + _open_at_peak(details),
            ]
        )
    first = sorted(results.timeline, key=lambda event: event.t_ms)[:MAX_ROWS]
    return page(
        f"Trace: {code(run.component)} {code(results.scenario_id)}",
        run.status + (", but slower or worse than its baseline" if run.status == "pass" and not run.passed else ""),
        bullets("", (text(each) for each in (results.summary, results.failure) if each)),
        _baseline(run.baseline_comparison, run.hints),
        _overlays(run.overlays),
        table("Spans", ["Span", "From", "To", "Duration", "Status"], spans),
        table("Assertions", ["Assertion", "Status", "Message"], assertions),
        bullets(
            "Standard error", map(code, filter(str.strip, (run.failure or {}).get("stderr_excerpt", "").splitlines()))
        ),
        bullets(
            "Artifacts",
            [
                *(f"{text(each.label)}: {code(each.path)}" for each in run.artifacts),
                f"Results: {code(run.artifact_path)}",
            ],
        ),
        bullets("Timeline", (f"{ms(event.t_ms)} {code(event.key)}" for event in first), len(results.timeline)),
    )


def _open_at_peak(details: Json) -> str:
    starts = list(listed_events(details.get("open_at_peak")))[:_LISTED_STARTS]
    named = (f"{ms(each.t_ms)} {code(msgspec.json.encode(each.data).decode()) if each.data else ''}" for each in starts)
    return f" (open since {', '.join(map(str.strip, named))})" if starts else ""


def _span_status(span: SpanResult) -> str:
    if span.missing:
        return f"skipped: missing {', '.join(map(code, span.missing))}"
    notes = []
    if repeats := span.occurrences:
        notes.append(f"the median of {repeats.n}, with p95 {ms(repeats.p95_ms)} and slowest {ms(repeats.max_ms)}")
        if repeats.unanswered:
            notes.append(f"{repeats.unanswered} never ended")
    notes += [f"two clocks, within {ms(span.uncertainty_ms)}"] if span.uncertainty_ms is not None else []
    return f"skipped: {text(span.message)}" if span.status == "skipped" else "; ".join(["ok", *notes])


def _span_table(title: str, spans: list[SpanAggregate]) -> list[str]:
    rows = (
        [
            code(span.id) + (" (nearest pair)" if span.occurrences else ""),
            span.n,
            ms(span.min_ms),
            ms(span.median_ms),
            ms(span.avg_ms, ".1f"),
            ms(span.stddev_ms, ".1f"),
        ]
        + [ms(each) for each in (span.p75_ms, span.p90_ms, span.p95_ms, span.max_ms)]
        + [span.failures]
        for span in spans
    )
    return table(title, ["Span", "n", "min", "median", "avg", "stddev", "p75", "p90", "p95", "max", "failures"], rows)


def render_aggregate(result: Aggregate) -> str:
    slowest = sorted((span for span in result.spans if span.n), key=lambda span: -(span.max_ms or 0))
    runs = (
        f"{run['index']}: {run['status']} {code(run['artifact_path'] or '-')} {text(run.get('failure', ''))}".strip()
        for run in result.runs
    )
    return page(
        f"Trace aggregate: {code(result.component)} {code(result.scenario_id)}",
        result.status,
        _baseline(result.baseline_comparison, result.hints),
        _overlays(result.overlays),
        table(
            "Spans that repeat within a run",
            ["Span", *STATISTICS],
            (
                [code(span.id), *(ms(span.occurrences.get(name)) for name in STATISTICS)]
                for span in result.spans
                if span.occurrences
            ),
        ),
        _span_table("Spans", result.spans),
        _span_table("Focus spans", result.focus_spans),
        table(
            "Metrics",
            ["Metric", "n", "min", "median", "max"],
            ([code(each.id), each.n, each.min, each.median, each.max] for each in result.metrics),
        ),
        table(
            "Outliers",
            ["Span", "max", "max run", "max artifact"],
            ([code(each.id), ms(each.max_ms), each.max_run_index, code(each.max_artifact_path)] for each in slowest),
        ),
        _guardrails("Guardrails", result.guardrails),
        bullets("Runs", runs),
    )


def _delta_table(title: str, rows: list[Json]) -> list[str]:
    def cells(row: Json, name: str, form: str) -> list[str]:
        delta, percent = row.get(f"{name}_delta_ms"), row.get(f"{name}_delta_percent")
        change = f"**{ms(delta, '+' + form)}**" if delta else ms(delta, form)
        return [
            ms(row.get(f"before_{name}_ms"), form),
            ms(row.get(f"after_{name}_ms"), form),
            change,
            "-" if percent is None else f"{percent:+.1f}%",
        ]

    headings = [
        heading
        for name in ("median", "avg")
        for heading in (f"before {name}", f"after {name}", f"{name} delta", f"{name} %")
    ]
    return table(
        title,
        ["Span", *headings],
        ([label, *cells(row, "median", ".10g"), *cells(row, "avg", ".1f")] for label, row in map(_as_shown, rows)),
    )


def _as_shown(row: Json) -> tuple[str, Json]:
    """The label and the figures of a span's row: those of its occurrences, if it repeats on both sides."""
    before, after = row.get("before_occurrences"), row.get("after_occurrences")
    if not (before and after):
        return code(row["id"]) + (" (nearest pair)" if before or after else ""), row
    figures: Json = {}
    for name in ("median", "avg"):
        old, new = before.get(name, 0), after.get(name, 0)
        figures |= {f"before_{name}_ms": old, f"after_{name}_ms": new, f"{name}_delta_ms": tidy(new - old)}
        figures[f"{name}_delta_percent"] = (new - old) / old * 100 if old else None
    return code(row["id"]), figures


def _unpaired(results: list[UnpairedResult]) -> list[str]:
    rows = (
        [code(each.id), *(f"{median:.5g}" for median in each.medians), verdict_in_words(each.verdict, each.unit)]
        for each in results
    )
    return table("Medians", ["Measure", "before", "after", "verdict"], rows)


def _paired(results: list[PairedResult], unjudged: Collection[str] = ()) -> list[str]:
    def ratio(each: PairedResult) -> str:
        interval = f" ({each.ratio_interval[0]:.3f} to {each.ratio_interval[1]:.3f})" if each.ratio_interval else ""
        return "-" if each.median_ratio is None else f"{each.median_ratio:.3f}{interval}"

    rows = (
        [
            code(each.id),
            f"{each.baseline_median:.5g}",
            f"{each.candidate_median:.5g}",
            ratio(each),
            each.pairs,
            "; ".join(
                filter(
                    None,
                    [verdict_in_words(each.verdict, each.unit), "not judged" if each.id in unjudged else each.remark],
                )
            ),
        ]
        for each in results
    )
    return table(
        "Paired test", ["Measure", "baseline", "candidate", "median ratio (95% interval)", "pairs", "verdict"], rows
    )


def render_comparison(result: TraceComparison, sides: Sequence[Aggregate] = ()) -> str:
    """With the two aggregates, it is the summary of a bundle."""
    components = ((sides[-1].rig_state or {}).get("components", {}) if sides else {}).items()
    ends = [
        ("Before", result.before_target or result.before_path, result.before_git_sha),
        ("After", result.after_target or result.after_path, result.after_git_sha),
    ]
    ends += [(text(name), facts["path"], facts.get("sha")) for name, facts in components]
    metrics = (
        [code(row["id"]), *(text(row.get(name)) for name in ("before_median", "after_median", "median_delta"))]
        for row in result.metrics
    )
    guards = (
        [code(row["metric"]), text(row["policy"]), row["status"], text(row.get("failure"))]
        for row in result.metric_guardrails
    )
    return page(
        "Trace comparison",
        result.status,
        bullets("", [*(text(reason.replace("`", "")) for reason in result.reasons), *map(text, result.caveats)]),
        bullets(
            "Compared", (f"{label}: {code(place)}{f' at {code(sha)}' if sha else ''}" for label, place, sha in ends)
        ),
        _overlays(sides[-1].overlays if sides else []),
        _paired(result.paired),
        _unpaired(result.unpaired),
        _delta_table(f"Focus spans: {result.focus_status}", result.focus_spans),
        _delta_table("Largest deltas", result.spans[:_LARGEST_DELTAS])
        if sides
        else _delta_table("Spans", result.spans),
        table("Metrics", ["Metric", "before median", "after median", "delta"], metrics),
        table("Metric guardrails", ["Metric", "Policy", "Status", "Failure"], guards),
        _guardrails("Guardrails before", result.before_guardrails),
        _guardrails("Guardrails after", result.after_guardrails),
        bullets(
            "Run order",
            [text(", ".join(f"{each['group']} {each['iteration']}" for each in result.proof_run_order))]
            if result.proof_run_order
            else [],
        ),
    )


def render_timing(result: TimingResult) -> str:
    sides = [f"Baseline: {code(result.baseline)}", f"Candidate: {code(result.candidate)}"]
    unjudged = {each.id for each in result.measures}.difference(result.judged)
    notes = bullets("", [*sides, *map(text, result.caveats)])
    return page(text(result.sentence), result.verdict, notes, _paired(result.measures, unjudged))


def render_listing(result: Json) -> str:
    """For every other output: its plain members, and a table for each list."""
    plain = {
        name: value
        for name, value in result.items()
        if isinstance(value, str | int | float) and name not in ("command", "status", "passed")
    }
    sections = [bullets("", (f"{text(name)}: {code(value)}" for name, value in plain.items()))]
    for name, rows in result.items():
        if isinstance(rows, list) and rows and name in ("scenarios", "profiles", "hunks", "hints"):
            items = [row if isinstance(row, dict) else {"id": row} for row in rows]
            sections.append(
                bullets(
                    name.title(),
                    (
                        " ".join([code(row["id"]), *(text(value) for key, value in row.items() if key != "id")])
                        for row in items
                    ),
                )
            )
        elif isinstance(rows, list) and rows and isinstance(rows[0], dict):
            columns = list(
                dict.fromkeys(key for row in rows for key, value in row.items() if not isinstance(value, dict))
            )
            sections.append(
                table(
                    name.title(),
                    list(map(text, columns)),
                    ([text(row.get(column)) for column in columns] for row in rows),
                )
            )
    return page(code(result["command"]), result.get("status", "ok"), *sections)


def render(result: object) -> str:
    if isinstance(result, RunOutput):
        return render_run(result)
    if isinstance(result, Aggregate):
        return render_aggregate(result)
    if isinstance(result, TraceComparison):
        return render_comparison(result)
    return render_timing(result) if isinstance(result, TimingResult) else render_listing(msgspec.to_builtins(result))
