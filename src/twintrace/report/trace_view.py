"""The page for each result of a workload command, and the sentence at its top."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

import msgspec

from twintrace.core.spans import SpanResult
from twintrace.core.words import counted
from twintrace.model.errors import InvalidError
from twintrace.model.trace_views import Distribution, Excerpt, Item, Measurement, TraceView, Waterfall
from twintrace.model.views import TONES, Headline
from twintrace.model.workload import Aggregate, Json, RunOutput, TimingResult, TraceComparison
from twintrace.report import trace_listings as lists
from twintrace.report import trace_measures as measures
from twintrace.report.trace_waterfall import RecordedRun, waterfall
from twintrace.report.trace_words import amount, sentence

Reader = Callable[[str], bytes]
"""Gives a file that the result names, or nothing if there is none."""

_EXCERPT_LINES = 20
_PATCH_LINES = 400


def trace_view(result: object, read: Reader) -> TraceView:
    match result:
        case RunOutput():
            return _run(result)
        case Aggregate():
            return _aggregate(result, read)
        case TraceComparison():
            return _comparison(result, read)
        case TimingResult():
            return _timing(result)
        case {"command": str(command)} if command in _BY_COMMAND and isinstance(result, dict):
            return _BY_COMMAND[command](result, read)
    raise InvalidError(
        "this output has no web page, since nothing was run; for text to paste, use --report markdown instead"
    )


def _view(subject: list[Any], verdict: str, exit_code: int, words: str) -> TraceView:
    tone = "unsure" if verdict in ("error", "inconclusive") else TONES[bool(exit_code)]
    return TraceView(
        headline=Headline(
            subject=" · ".join(filter(None, subject)), verdict=verdict, tone=tone, sentence=sentence(words)
        ),
        sides=[],
        excerpts=[],
        overview=[],
        measures=[],
        waterfall=None,
        listings=[],
        facts=[],
        command=None,
    )


def _excerpt(title: str, text: str | None) -> list[Excerpt]:
    return [Excerpt(title=title, text=text)] if text and text.strip() else []


def _own_failure(run: RecordedRun) -> str | None:
    """Not the words that the envelope was given for a broken assertion, which need not be the first in time."""
    openings = tuple(f"assertion {each.id}: " for each in run.assertions)
    return None if (run.failure or "").startswith(openings) else run.failure


def _run_words(run: RecordedRun, drawn: Waterfall) -> str:
    broken = [row for row in drawn.assertions if row.status in ("fail", "error")]
    if run.status != "pass" and (failure := _own_failure(run)):
        return failure
    if broken:
        first = next((row for row in broken if row.status == run.status), broken[0])
        verb = "failed" if first.status == "fail" else "could not be judged"
        others = f" (and {counted(len(broken) - 1, 'other')})" if len(broken) > 1 else ""
        return f"the assertion `{first.id}`{others} {verb}" + (f": {first.message}" if first.message else "")
    if run.status != "pass":
        return run.summary or f"the workload gave its status as {run.status}, with no reason"
    idle = sum(row.status == "not exercised" for row in drawn.assertions)
    held, skipped = len(drawn.assertions) - idle, sum(not bar.stretch for bar in drawn.spans)
    parts = [f"{counted(held, 'assertion')} held"] if held else []
    parts += [f"{counted(idle, 'assertion')} had nothing to judge"] if idle else []
    parts += [f"{counted(skipped, 'span')} could not be measured"] if skipped else []
    if lengths := {bar.id: bar.stretch.end - bar.stretch.start for bar in drawn.spans if bar.stretch}:
        longest = max(lengths, key=lengths.__getitem__)
        parts.append(f"`{longest}` took {amount(lengths[longest], 'ms')}")
    return f"the run passed: {', '.join(parts) or 'it had no assertion and no span'}"


def _worse(comparison: Json | None) -> str:
    reasons = (comparison or {}).get("reasons")
    return f"it is worse than its saved baseline: {'; '.join(reasons)}" if reasons else ""


def _recorded_parts(view: TraceView, run: RecordedRun) -> None:
    view.listings += lists.listing(
        "Metrics", (Item(name=name, detail=str(value)) for name, value in run.metrics.items())
    )
    view.facts += lists.facts({"Summary": run.summary, "Failure": _own_failure(run)})


def _run(result: RunOutput) -> TraceView:
    run, comparison = msgspec.json.decode(result.results, type=RecordedRun), result.baseline_comparison
    drawn = waterfall(run, regressed={row["id"] for row in (comparison or {}).get("spans", ()) if row["regression"]})
    worse = _worse(comparison) if run.status == "pass" else ""
    verdict = "regression" if worse else run.status
    view = _view([result.component, run.scenario_id], verdict, result.exit_code, worse or _run_words(run, drawn))
    view.waterfall = drawn
    view.excerpts = _excerpt("The end of standard error", (result.failure or {}).get("stderr_excerpt"))
    files = [*((each.label, each.path) for each in result.artifacts), ("Results", result.artifact_path)]
    view.listings = lists.baseline(comparison) + lists.overlays(result.overlays) + lists.notes(result.hints)
    view.listings += lists.listing("Artifacts", (Item(name=label, detail=path, link=path) for label, path in files))
    _recorded_parts(view, run)
    view.facts += lists.environment(result.rig_state, result.evidence)
    view.facts += lists.facts({name: value for tool in result.toolchain for name, value in tool["env"].items()})
    return view


def _show_failed_run(view: TraceView, name: str, row: Json, read: Reader) -> None:
    if (path := row.get("artifact_path")) and (content := read(path)):
        view.waterfall = waterfall(msgspec.json.decode(content, type=RecordedRun), f"Timeline of {name}")
        lines = read(str(PurePath(path).with_name("stderr.log"))).decode(errors="replace").splitlines()
        view.excerpts += _excerpt(f"The end of standard error in {name}", "\n".join(lines[-_EXCERPT_LINES:]))


def _aggregate(result: Aggregate, read: Reader) -> TraceView:
    failed, runs = [row for row in result.runs if not row["passed"]], counted(len(result.runs), "run")
    broken = [each for each in result.guardrails if not each.passed]
    if failed:
        first = failed[0]
        words = f"{len(failed)} of {runs} failed, first run {first['index']}: {first.get('failure', first['status'])}"
    elif broken:
        words = f"the guardrail `{broken[0].label}` failed" + (f": {broken[0].failure}" if broken[0].failure else "")
    else:
        longest = max((span for span in result.spans if span.n), key=lambda span: span.typical_ms or 0, default=None)
        took = f", and `{longest.id}` took {amount(longest.typical_ms or 0, 'ms')} at the median" if longest else ""
        words = _worse(result.baseline_comparison) or f"{len(result.runs)} of {runs} passed{took}"
    view = _view([result.component, result.scenario_id], str(result.status), result.exit_code or 0, words)
    view.measures = measures.repeated(result)
    view.listings = lists.baseline(result.baseline_comparison) + lists.guardrails(result.guardrails)
    view.listings += lists.listing(
        "Failed runs", (lists.outcome(f"Run {row['index']}", row["status"], row.get("failure")) for row in failed)
    )
    view.listings += lists.overlays(result.overlays) + lists.notes(result.hints)
    view.facts = lists.environment(result.rig_state)
    if failed:
        _show_failed_run(view, f"run {failed[0]['index']}", failed[0], read)
    return view


def _change(measure: Measurement) -> str:
    before, after = (amount(each.median or 0, measure.unit) for each in measure.distributions)
    ratio = f", at {measure.ratio.median:.3g} times the baseline" if measure.ratio else ""
    verb = {"within margin": "is within the margin", "inconclusive": "is not settled"}.get(measure.status)
    return f"`{measure.id}` {verb or f'is {measure.status}'}{ratio}: its median went from {before} to {after}"


def _comparison_words(result: TraceComparison, found: list[Measurement]) -> str:
    # The medians do not explain a verdict that rests on a few slow runs.
    tails = {each.id for each in result.paired if each.tail} | {each.id for each in result.unpaired if each.slow_runs}
    if found and found[0].tone == "bad" and found[0].id not in tails:
        others = sum(each.tone == "bad" for each in found) - 1
        return _change(found[0]) + (f", and {counted(others, 'other measure')} got worse too" if others else "")
    if result.reasons:
        return "; ".join(result.reasons)
    # The scenario's own measures come before the processor time and memory that every run has.
    own = [row["id"] for row in [*result.spans, *result.metrics]]
    lead = min((each for each in found if each.tone != "quiet"), key=lambda each: each.id not in own, default=None)
    if not lead:
        return "nothing failed, but no span was judged"
    remarks = [f"; {each.remark}" for each in result.paired if each.id == lead.id and each.remark]
    return f"nothing was found to be slower, and {_change(lead)}{''.join(remarks)}"


def _comparison(result: TraceComparison, read: Reader) -> TraceView:
    found = measures.compared(result)
    subject = [result.after_component, result.after_scenario_id, "comparison"]
    view = _view(subject, result.status, result.exit_code, _comparison_words(result, found))
    view.measures = found
    patches = ", ".join(PurePath(each.path).name for each in result.after_overlays)
    sides = [result.before_target or result.before_path, result.after_target or result.after_path]
    if result.output_dir and not result.before_target:
        sides = ["the checkout as it is", f"with {patches}"]
    view.sides = lists.facts(dict(zip(("Baseline", "Candidate"), sides, strict=True)))
    view.overview = lists.notes(result.reasons if len(result.reasons) > 1 else [], "Every reason")
    view.listings = lists.listing(
        "Metric guardrails",
        (
            lists.outcome(f"{row['metric']}: {row['policy']}", row["status"], row.get("failure"))
            for row in result.metric_guardrails
        ),
    )
    view.listings += lists.guardrails(result.before_guardrails, "Guardrails of the baseline")
    view.listings += lists.guardrails(result.after_guardrails, "Guardrails of the candidate")
    view.listings += lists.overlays(result.after_overlays) + lists.notes(result.caveats)
    view.facts = lists.facts(
        {"Baseline": result.before_git_sha, "Candidate": result.after_git_sha, "Files": result.output_dir}
    )
    if failed := next((row for row in result.proof_run_order if row["exit_code"]), None):
        _show_failed_run(view, f"the {failed['group']}'s run {failed['iteration']}", failed, read)
    return view


def _timing(result: TimingResult) -> TraceView:
    found = measures.timed(result)
    # The sentence has the medians' place where they would not explain the verdict.
    is_plain = any(each.id == result.lead and not each.remark for each in result.measures)
    words = next((f"the candidate's {_change(each)}" for each in found if is_plain and each.id == result.lead), "")
    view = _view([result.command], result.verdict, result.exit_code, words or result.sentence)
    view.listings = lists.notes(result.caveats)
    view.measures, view.sides = found, lists.facts({"Baseline": result.baseline, "Candidate": result.candidate})
    view.facts = lists.facts({"Files": result.output_dir})
    return view


def _batch(result: Json, rows: list[Json], noun: str, why: Callable[[Json], str]) -> TraceView:
    failed, total = [row for row in rows if not row["passed"]], counted(len(rows), noun)
    words = f"{len(rows)} of {total} passed"
    if failed:
        words = f"{len(failed)} of {total} did not pass, first `{failed[0]['label']}`: {why(failed[0]) or 'it failed'}"
    verdict = "inconclusive" if result["exit_code"] == 2 else result["status"]
    view = _view([result["component"], result["scenario_id"], "matrix"], verdict, result["exit_code"], words)
    view.overview = lists.listing(
        f"{noun.title()}s", (lists.outcome(row["label"], row["status"], why(row)) for row in rows)
    )
    view.facts = lists.facts({"Files": result["output_dir"]})
    return view


class _Cell(msgspec.Struct):
    span_summaries: list[SpanResult] = []


def _matrix(result: Json, read: Reader) -> TraceView:
    cells = [cell | {"label": ", ".join(map("=".join, cell["axes"].items()))} for cell in result["cells"]]
    view = _batch(result, cells, "combination", lambda cell: cell.get("failure", ""))
    spans: dict[str, list[Distribution]] = defaultdict(list)
    for cell in cells:
        for span in msgspec.json.decode(read(cell["output_path"]) or b"{}", type=_Cell).span_summaries:
            spans[span.id].append(
                measures.distribution(cell["label"], [] if span.typical_ms is None else [span.typical_ms])
            )
    view.measures = [measures.unjudged(name, "ms", each, "One run of each.") for name, each in spans.items()]
    if failed := next((cell for cell in cells if not cell["passed"]), None):
        _show_failed_run(view, failed["label"], failed, read)
    return view


def _variant_matrix(result: Json, read: Reader) -> TraceView:
    words, found = {}, []
    for row in result["runs"]:
        if content := read(row["compare_path"]):
            comparison = msgspec.json.decode(content, type=TraceComparison)
            own = measures.compared(comparison)
            words[row["compare_path"]] = _comparison_words(comparison, own)
            found += [msgspec.structs.replace(each, id=f"{row['label']}: {each.id}") for each in own]
    view = _batch(result, result["runs"], "variant", lambda row: words.get(row["compare_path"], ""))
    view.measures = measures.worst_first(found)
    return view


def _reduction(result: Json, read: Reader) -> TraceView:
    view = _view([result["component"], result["scenario_id"], "reduce"], result["status"], 1, result["sentence"])
    if "patch_path" not in result:
        view.headline.tone = "unsure"
        return view
    lines = read(result["patch_path"]).decode(errors="replace").splitlines()
    view.excerpts = _excerpt(
        "The reduced patch", "\n".join(lines[:_PATCH_LINES] + (["…"] if len(lines) > _PATCH_LINES else []))
    )
    view.listings = lists.notes(result["hunks"], "Hunks that matter") + lists.listing(
        "Attempts",
        (
            Item(name=f"Hunks {', '.join(str(place + 1) for place in each['kept']) or 'none'}", status=each["outcome"])
            for each in result["attempts"]
        ),
    )
    ending = "no hunk can be dropped" if result["stopped"] == "minimal" else "the attempts ran out, so fewer may do"
    view.facts = lists.facts({"Patch": result["patch_path"], "Stopped": ending})
    return view


def _observation(result: Json, read: Reader) -> TraceView:
    if not (content := read(result["artifact_path"])):
        raise InvalidError(f"{result['artifact_path']} is gone, so there is nothing to show")
    run = msgspec.json.decode(content, type=RecordedRun)
    drawn = waterfall(run)
    seen = f"{counted(result['event_count'], 'event')} in {amount(result['duration_ms'] / 1000, 's')} of watching"
    words = _run_words(run, drawn) if result["exit_code"] else seen
    view = _view([result["component_id"], "observe"], result["status"], result["exit_code"], words)
    view.waterfall = drawn
    _recorded_parts(view, run)
    return view


_BY_COMMAND = {
    "trace.matrix": _matrix,
    "trace.variant_matrix": _variant_matrix,
    "trace.reduce": _reduction,
    "observe": _observation,
}
