"""Samples as the viewer draws them: distributions, and for two sides the ratio against the margin."""

from collections.abc import Sequence

from twintrace.core.paired import PairedResult
from twintrace.core.statistics import median
from twintrace.core.words import counted
from twintrace.model.trace_views import Distribution, Measurement, Ratio, Stretch
from twintrace.model.workload import Aggregate, Comparison, Json, Timing
from twintrace.report.trace_words import amount, shade_of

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
    return "" if percent is None else f" The margin is {percent:g}%{floor}."


def _paired(result: PairedResult, unit: str, is_judged: bool = True) -> Measurement:
    medians = (result.baseline_median, result.candidate_median)
    percent, least = result.threshold_percent, result.min_delta
    higher = sum(candidate > baseline for baseline, candidate in result.samples)
    note = f"The candidate was higher in {higher} of {counted(result.pairs, 'pair')}." * bool(result.samples)
    note += _margin_words(percent, least, unit)
    note += " An interval takes at least six pairs." * (result.median_ratio is not None and not result.ratio_interval)
    note += " The pairs ran out while it looked slower." * (result.suspected and is_judged)
    words = {} if unit == "ms" else {"slower": "higher", "faster": "lower"}
    verdict = words.get(result.verdict, result.verdict)
    aside = "not judged" if verdict == "inconclusive" else f"{verdict}, not judged"
    return Measurement(
        id=result.id,
        unit=unit,
        status=verdict if is_judged else aside,
        tone=shade_of(result.verdict) if is_judged else "quiet",
        note=note.strip(),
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


def _unpaired_span(row: Json, result: Comparison) -> Measurement:
    name, before, after = row["id"], row.get("before_median_ms"), row.get("after_median_ms")
    measure = _unpaired(name, "ms", result.unpaired_samples.get(name, ([], [])), (before, after))
    if before is None or after is None:
        measure.status = "not measured"
        sides = [side.lower() for side, middle in zip(_SIDES, (before, after), strict=True) if middle is None]
        measure.note = f"No run of the {' or the '.join(sides)} had both of its events."
    elif name in result.focus_span_ids:
        measure.status = "slower" if f"`{name}` is slower" in result.reasons else "within margin"
        measure.tone = shade_of(measure.status)
        measure.note = "Saved runs cannot be paired, so their medians are judged, with no interval."
        measure.note += _margin_words(result.threshold_percent, result.min_delta_ms, "ms")
        if measure.ratio:
            measure.ratio.margin = _margin(result.threshold_percent, result.min_delta_ms, before)
    return measure


def _unpaired_metric(row: Json) -> Measurement:
    sides = ("before", "after")
    samples = [[each["value"] for each in row.get(f"{side}_samples", ()) if "value" in each] for side in sides]
    return _unpaired(row["id"], "", samples, [row.get(f"{side}_median") for side in sides])


def worst_first(measures: list[Measurement]) -> list[Measurement]:
    return sorted(measures, key=lambda each: (_ORDER.index(each.tone), each.status == "within margin"))


def compared(result: Comparison) -> list[Measurement]:
    spans, paired = {row["id"] for row in result.spans}, {each.id for each in result.paired}
    return worst_first(
        [_paired(each, "ms" if each.id in spans else "") for each in result.paired]
        + [_unpaired_span(row, result) for row in result.spans if row["id"] not in paired]
        + [_unpaired_metric(row) for row in result.metrics if row["id"] not in paired]
    )


def timed(result: Timing) -> list[Measurement]:
    suspects_first = sorted(result.measures, key=lambda each: not each.suspected)
    return worst_first(
        [_paired(each, "MB" if each.id.endswith("_mb") else "ms", each.id in result.judged) for each in suspects_first]
    )


def unjudged(name: str, unit: str, distributions: list[Distribution], note: str = "") -> Measurement:
    return Measurement(id=name, unit=unit, status="", tone="quiet", note=note, distributions=distributions)


def repeated(result: Aggregate) -> list[Measurement]:
    measures = []
    for span in result.spans:
        figures = {"Least": span.min_ms, "p75": span.p75_ms, "p95": span.p95_ms, "most": span.max_ms}
        note = ", ".join(f"{name} {amount(value, 'ms')}" for name, value in figures.items() if value is not None)
        note += f" (run {span.max_run_index})." * bool(span.max_run_index)
        note += f" It was not measured in {counted(span.failures, 'run')}." * bool(span.failures)
        samples = [each.duration_ms for each in span.samples]
        measures.append(unjudged(span.id, "ms", [distribution(counted(span.n, "run"), samples, span.median_ms)], note))
    for metric in result.metrics:
        values = [each["value"] for each in metric.samples]
        measures.append(unjudged(metric.id, "", [distribution(counted(metric.n, "run"), values, metric.median)]))
    return measures
