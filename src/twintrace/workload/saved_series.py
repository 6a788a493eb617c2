"""Judges two saved series. They cannot be paired, so each measure is judged by its medians and its slowest runs."""

from collections.abc import Iterator

from twintrace.core.spans import STATISTICS, statistic_name
from twintrace.core.unpaired import count_slow_runs, exceeds_margin, judge_separation
from twintrace.model.workload import Aggregate, MetricAggregate, SpanAggregate, UnpairedResult
from twintrace.workload.measures import JudgedMeasures
from twintrace.workload.request import Request


def judge_saved_series(before: Aggregate, after: Aggregate, request: Request) -> list[UnpairedResult]:
    """One result for each measure in focus that both have."""
    focus = JudgedMeasures.of(request)
    # A file that has only nearest pairs can be compared only with nearest pairs.
    by_occurrence = before.occurrences_recorded and after.occurrences_recorded
    new_spans, new_metrics = {span.id: span for span in after.spans}, {metric.id: metric for metric in after.metrics}
    results = []
    for old in before.spans:
        if old.id in new_spans and focus.has_span(old.id):
            for result in _span_results(old, new_spans[old.id], by_occurrence):
                result.min_delta = request.unpaired_min_delta_ms
                results.append(_judge(result, request.threshold_percent, is_named=old.id in focus.spans))
    for metric in before.metrics:
        higher_is_better = focus.direction(metric.id)
        if metric.id in new_metrics and higher_is_better is not None:
            is_named = metric.id in focus.metrics
            for result in _metric_results(metric, new_metrics[metric.id], higher_is_better):
                if result.unit == "ms" and not is_named:
                    result.min_delta = request.unpaired_min_delta_ms
                results.append(_judge(result, request.threshold_percent, is_named=is_named))
    return results


def _span_results(old: SpanAggregate, new: SpanAggregate, by_occurrence: bool) -> Iterator[UnpairedResult]:
    if old.median_ms is None or new.median_ms is None:
        return
    if not (by_occurrence and (old.occurrences or new.occurrences)):
        before, after = ([sample.duration_ms for sample in side.samples] for side in (old, new))
        yield UnpairedResult(old.id, "ms", (old.median_ms, new.median_ms), (before, after), span_id=old.id)
        return
    for statistic in STATISTICS:
        medians = old.occurrences.get(statistic, old.median_ms), new.occurrences.get(statistic, new.median_ms)
        samples = old.lengths(statistic), new.lengths(statistic)
        yield UnpairedResult(statistic_name(old.id, statistic), "ms", medians, samples, span_id=old.id)


def _metric_results(old: MetricAggregate, new: MetricAggregate, higher_is_better: bool) -> Iterator[UnpairedResult]:
    if old.median is not None and new.median is not None:
        unit = "ms" if old.id.endswith("_ms") and not higher_is_better else ""
        yield UnpairedResult(old.id, unit, (old.median, new.median), (old.values, new.values), higher_is_better)


def _judge(result: UnpairedResult, threshold_percent: float, *, is_named: bool) -> UnpairedResult:
    """A measure that the user named is held to its medians alone, as in Homeboy. Any other must stand out of noise."""
    step = -1 if result.higher_is_better else 1
    (old, new), (before, after) = result.medians[::step], result.samples[::step]
    result.verdict = "within margin"
    if exceeds_margin(old, new, threshold_percent, result.min_delta):
        result.verdict = "slower" if is_named or not (before and after) else judge_separation(before, after)
    if result.verdict != "slower" and result.unit == "ms" and before:
        result.slow_runs = count_slow_runs(max(before), after, result.min_delta)
        if result.slow_runs:
            result.verdict = "slower"
    return result
