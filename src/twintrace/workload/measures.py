"""Which numbers of a run a comparison judges, and how each is to be read."""

from collections.abc import Iterable, Mapping, Sequence

import msgspec

from twintrace.core.paired import MeasureSpec
from twintrace.core.spans import SpanResult, span_statistics, statistic_name
from twintrace.model.errors import InvalidError
from twintrace.system.execution import Execution
from twintrace.workload.metrics import is_higher_better, is_speed, parse_focus_metrics
from twintrace.workload.request import Request

WALL, CPU, MEMORY = "wall_ms", "cpu_ms", "peak_memory_mb"
_BY_OPTION = {"wall": WALL, "cpu": CPU, "memory": MEMORY}
_FINEST_MS = 0.001
# An event is stamped when we wake to read it, which takes up to about this long.
_STAMP_RESOLUTION_MS = 0.1
PROCESS_MEASURES = {
    WALL: MeasureSpec("ms", _FINEST_MS),
    # Some systems charge processor time by the scheduler's tick, of which this is the shortest.
    CPU: MeasureSpec("ms", 1),
    # Linux adds resident pages up in batches of 128 kB or more, for each core and each kind of page.
    MEMORY: MeasureSpec("MB", 0.5),
}


def parse_measures(texts: Iterable[str]) -> list[str]:
    """The names of the process's measures that `--measure` chooses. Each text may list several, with commas."""
    words = {word.strip() for text in texts for word in text.split(",")}
    if words != {"none"} and not words <= _BY_OPTION.keys():
        raise InvalidError(f"--measure takes any of {', '.join(_BY_OPTION)}, or else none")
    return [name for word, name in _BY_OPTION.items() if word in words]


def process_usage(execution: Execution) -> dict[str, float]:
    return {WALL: execution.wall_ms, CPU: execution.cpu_ms, MEMORY: execution.peak_megabytes}


class JudgedMeasures(msgspec.Struct, frozen=True):
    """What a comparison judges."""

    process: Sequence[str] = ()
    spans: Sequence[str] = ()
    """With none named, all."""
    metrics: Mapping[str, bool] = {}
    """For each, whether higher is better. With no span or metric named, those that are plainly a time or a rate."""

    @classmethod
    def of(cls, request: Request) -> "JudgedMeasures":
        # A workload's own wall time includes its set-up. Its spans say which part is meant to count.
        usual = [] if request.focus_spans else [CPU, MEMORY]
        process = parse_measures(request.measures) if request.measures else usual
        return cls(process, request.focus_spans, parse_focus_metrics(request.focus_metrics))

    def has_span(self, name: str) -> bool:
        return not self.spans or name in self.spans

    def direction(self, metric: str) -> bool | None:
        """Whether higher is better, or None if the metric is not judged."""
        if self.spans or self.metrics:
            return self.metrics.get(metric)
        return is_higher_better(metric) if is_speed(metric) else None


class Sampler:
    """Turns each run of a comparison into measures for the paired test, and remembers how they are to be read.

    A span gives its length. Once it has repeated in any run it gives its p95 and its mean too, and once it has been
    missing or left open in any run it gives a 1 or a 0 for that, so that the two sides always have the same names.
    """

    def __init__(self, focus: JudgedMeasures, min_delta_ms: float | None = None) -> None:
        """A `min_delta_ms` stands in for the resolution of a span's timer."""
        self._focus = focus
        self._min_delta_ms = min_delta_ms
        self._measures: dict[str, MeasureSpec] = {}
        self._repeated: set[str] = set()
        self._left_open: set[str] = set()
        self._missed: set[str] = set()
        self._found: tuple[set[str], set[str]] = (set(), set())
        self.span_ids: dict[str, str] = {}
        """For each measure that comes from a span, the span."""

    def describe(self, name: str) -> MeasureSpec:
        return self._measures[name]

    def sample_spans(self, side: int, spans: Iterable[SpanResult], *, is_stamped: bool) -> dict[str, float]:
        """`is_stamped` says that some of the run's events got their times from us."""
        values: dict[str, float] = {}
        present = set()
        for span in spans:
            if span.status == "ok" and span.duration_ms is not None and self._focus.has_span(span.id):
                present.add(span.id)
                values |= self._sample_span(span, span.duration_ms, is_stamped)
        self._found[side].update(present)
        self._missed |= self._found[side] - present
        for name in sorted(self._missed & self._found[0] & self._found[1]):
            values |= self._flag(name, "missing", name not in present)
        return values

    def _sample_span(self, span: SpanResult, nearest_ms: float, is_stamped: bool) -> dict[str, float]:
        if span.occurrences:
            self._repeated.add(span.id)
        statistics = span_statistics(nearest_ms, span.occurrences)
        resolution = _resolution(statistics["median"], is_stamped) if self._min_delta_ms is None else self._min_delta_ms
        values: dict[str, float] = {}
        for statistic in statistics if span.id in self._repeated else ["median"]:
            name = statistic_name(span.id, statistic)
            values[name], self.span_ids[name] = statistics[statistic], span.id
            self._note(name, MeasureSpec("ms", resolution))
        is_left_open = bool(span.occurrences and span.occurrences.unanswered)
        if is_left_open:
            self._left_open.add(span.id)
        if span.id in self._left_open:
            values |= self._flag(span.id, "unanswered", is_left_open)
        return values

    def _flag(self, span_id: str, what: str, is_so: bool) -> dict[str, float]:
        name = f"{span_id} {what}"
        self._measures[name], self.span_ids[name] = MeasureSpec(""), span_id
        return {name: int(is_so)}

    def _note(self, name: str, measure: MeasureSpec) -> None:
        """A fine timer may give a whole number by chance, so the finest resolution that was seen counts."""
        if name not in self._measures or measure.resolution < self._measures[name].resolution:
            self._measures[name] = measure

    def sample_metrics(self, metrics: Mapping[str, float]) -> dict[str, float]:
        values = {}
        for metric, value in metrics.items():
            higher_is_better = self._focus.direction(metric)
            if higher_is_better is None:
                continue
            name = f"{metric} metric" if metric in self.span_ids or metric in PROCESS_MEASURES else metric
            values[name] = value
            if metric.endswith("_ms") and not higher_is_better:
                self._note(name, MeasureSpec("ms", _resolution(value, is_stamped=False)))
            else:
                self._note(name, MeasureSpec("", 0, higher_is_better))
        return values

    def sample_process(self, usage: Mapping[str, float]) -> dict[str, float]:
        """All of them, of which only those in focus are judged. A span with the name of one takes its place."""
        values = {name: value for name, value in usage.items() if name not in self.span_ids}
        for name in values:
            self._measures[name] = msgspec.structs.replace(
                PROCESS_MEASURES[name], is_judged=name in self._focus.process
            )
        return values


def _resolution(milliseconds: float, is_stamped: bool) -> float:
    if isinstance(milliseconds, int):
        return 1
    return _STAMP_RESOLUTION_MS if is_stamped else _FINEST_MS
