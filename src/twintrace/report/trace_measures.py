"""Samples as the viewer draws them: distributions, and for two sides the ratio against the margin."""

from collections.abc import Sequence

from twintrace.core.paired import PairedResult, verdict_in_words
from twintrace.core.spans import statistic_name
from twintrace.core.statistics import median
from twintrace.core.words import counted
from twintrace.model.trace_views import Distribution, Measurement, Ratio, Stretch
from twintrace.model.workload import Aggregate, Json, TimingResult, TraceComparison, UnpairedResult
from twintrace.report.trace_words import amount, sentence, shade_of

_SIDES = ("Baseline", "Candidate")
_ORDER = ("bad", "unsure", "good", "quiet")


def distribution(name: str, samples: Sequence[float], middle: float | None = None) -> Distribution:
    """A file from elsewhere may have a median and no samples."""
    found = median(sorted(samples)) if middle is None and samples else middle
    return Distribution(name=name, samples=list(samples), median=found)


def _margin(percent: float | None, least: float, baseline: float) -> Stretch | None:
    """The margin is a share or an amount, whichever is more, so as a ratio it is that of the baseline's median."""
    if percent is None or baseline <= 0:
        return None
    share = percent / 100
    return Stretch(start=max(0, min(1 / (1 + share), 1 - least / baseline)), end=1 + max(share, least / baseline))


def _margin_words(percent: float | None, least: float, unit: str) -> str:
    floor = f" or {amount(least, unit)}, whichever is more" if least else ""
    return "" if percent is None else f"The margin is {percent:g}%{floor}."


def _paired_note(result: PairedResult, is_judged: bool) -> str:
    notes = []
    if result.samples:
        higher = sum(candidate > baseline for baseline, candidate in result.samples)
        notes.append(f"The candidate was higher in {higher} of {counted(result.pairs, 'pair')}.")
    if result.higher_is_better:
        notes.append("Higher is better.")
    if result.remark:
        notes.append(sentence(result.remark))
    notes.append(_margin_words(result.threshold_percent, result.min_delta, result.unit))
    if result.median_ratio is not None and not result.ratio_interval:
        notes.append("An interval takes at least six pairs.")
    if result.suspected and is_judged:
        notes.append(f"The pairs ran out while it looked {verdict_in_words('slower', result.unit)}.")
    return " ".join(filter(None, notes))


def _paired(result: PairedResult, is_judged: bool = True) -> Measurement:
    medians = (result.baseline_median, result.candidate_median)
    percent, least, unit = result.threshold_percent, result.min_delta, result.unit
    verdict = verdict_in_words(result.verdict, unit)
    aside = "not judged" if verdict == "inconclusive" else f"{verdict}, not judged"
    return Measurement(
        id=result.id,
        unit=unit,
        status=verdict if is_judged else aside,
        tone=shade_of(result.verdict) if is_judged else "quiet",
        note=_paired_note(result, is_judged),
        distributions=[
            distribution(name, [pair[side] for pair in result.samples], medians[side])
            for side, name in enumerate(_SIDES)
        ],
        ratio=None
        if result.median_ratio is None
        else Ratio(
            median=result.median_ratio,
            interval=Stretch(start=ends[0], end=ends[1]) if (ends := result.ratio_interval) else None,
            margin=_margin(percent, least, medians[0]),
        ),
    )


def _unpaired(name: str, unit: str, samples: Sequence[Sequence[float]], medians: Sequence[float | None]) -> Measurement:
    before, after = medians
    return Measurement(
        id=name,
        unit=unit,
        status="not judged",
        tone="quiet",
        note="",
        distributions=list(map(distribution, _SIDES, samples, medians)),
        ratio=Ratio(median=after / before, interval=None, margin=None) if before and after is not None else None,
    )


def _judged_unpaired(result: UnpairedResult, percent: float | None) -> Measurement:
    measure = _unpaired(result.id, result.unit, result.samples, result.medians)
    measure.status, measure.tone = verdict_in_words(result.verdict, result.unit), shade_of(result.verdict)
    notes = ["Saved runs cannot be paired, so their medians are judged, with no interval."]
    notes.append(_margin_words(percent, result.min_delta, result.unit))
    if result.slow_runs:
        notes.append(f"{counted(result.slow_runs, 'run')} took far longer than any before.")
    measure.note = " ".join(notes)
    if measure.ratio:
        measure.ratio.margin = _margin(percent, result.min_delta, result.medians[0])
    return measure


def _unjudged_span(row: Json, result: TraceComparison) -> Measurement:
    medians = [
        row.get(f"{side}_occurrences", {}).get("median", row.get(f"{side}_median_ms")) for side in ("before", "after")
    ]
    measure = _unpaired(row["id"], "ms", result.unpaired_samples.get(row["id"], ([], [])), medians)
    if None in medians:
        measure.status = "not measured"
        sides = [side.lower() for side, middle in zip(_SIDES, medians, strict=True) if middle is None]
        measure.note = f"No run of the {' or the '.join(sides)} had both of its events."
    return measure


def _unpaired_metric(row: Json) -> Measurement:
    sides = ("before", "after")
    samples = [[each["value"] for each in row.get(f"{side}_samples", ()) if "value" in each] for side in sides]
    return _unpaired(row["id"], "", samples, [row.get(f"{side}_median") for side in sides])


def worst_first(measures: list[Measurement]) -> list[Measurement]:
    return sorted(measures, key=lambda each: (_ORDER.index(each.tone), each.status == "within margin"))


def compared(result: TraceComparison) -> list[Measurement]:
    judged = [
        *map(_paired, result.paired),
        *(_judged_unpaired(each, result.threshold_percent) for each in result.unpaired),
    ]
    names = {each.id for each in judged}
    return worst_first(
        judged
        + [_unjudged_span(row, result) for row in result.spans if row["id"] not in names]
        + [_unpaired_metric(row) for row in result.metrics if row["id"] not in names]
    )


def timed(result: TimingResult) -> list[Measurement]:
    suspects_first = sorted(result.measures, key=lambda each: not each.suspected)
    return worst_first([_paired(each, each.id in result.judged) for each in suspects_first])


def unjudged(name: str, unit: str, distributions: list[Distribution], note: str = "") -> Measurement:
    return Measurement(id=name, unit=unit, status="", tone="quiet", note=note, distributions=distributions)


def repeated(result: Aggregate) -> list[Measurement]:
    measures = []
    for span in result.spans:
        if span.occurrences:
            measures += [
                unjudged(
                    statistic_name(span.id, statistic),
                    "ms",
                    [distribution(counted(span.n, "run"), span.lengths(statistic), middle)],
                    f"It repeats within a run. Each dot is the {statistic} of one run's occurrences.",
                )
                for statistic, middle in span.occurrences.items()
            ]
            continue
        figures = {"Least": span.min_ms, "p75": span.p75_ms, "p95": span.p95_ms, "most": span.max_ms}
        note = ", ".join(f"{name} {amount(value, 'ms')}" for name, value in figures.items() if value is not None)
        note += f" (run {span.max_run_index})." if span.max_run_index else ""
        note += f" It was not measured in {counted(span.failures, 'run')}." if span.failures else ""
        samples = [each.duration_ms for each in span.samples]
        measures.append(unjudged(span.id, "ms", [distribution(counted(span.n, "run"), samples, span.median_ms)], note))
    for metric in result.metrics:
        measures.append(unjudged(metric.id, "", [distribution(counted(metric.n, "run"), metric.values, metric.median)]))
    return measures
