"""What `twintrace trace` puts out, in Homeboy's shapes. A field that is left at its default is not written."""

from typing import Any, Literal

import msgspec

from twintrace.core.assertions import AssertionResult, Status
from twintrace.core.paired import PairedResult, Verdict
from twintrace.core.spans import Number, Occurrences, SpanResult, span_statistics

Json = dict[str, Any]


class WorkloadStruct(msgspec.Struct, omit_defaults=True, kw_only=True):
    pass


class Artifact(WorkloadStruct):
    label: str
    path: str
    kind: str | None = None


class Results(WorkloadStruct, kw_only=True):
    """The parts of a finished envelope that we read. The envelope itself may hold more."""

    component_id: str
    scenario_id: str
    status: Status
    summary: str | None = None
    failure: str | None = None
    span_results: list[SpanResult] = []
    assertions: list[AssertionResult] = []
    artifacts: list[Artifact] = []
    metrics: Json = {}

    @property
    def measured_spans(self) -> list[SpanResult]:
        """A run that went wrong has none."""
        spans = self.span_results if self.status != "error" else []
        return [span for span in spans if span.status == "ok" and span.duration_ms is not None]

    @property
    def durations(self) -> dict[str, float]:
        return {span.id: span.duration_ms or 0 for span in self.measured_spans}

    @property
    def numbers(self) -> dict[str, float]:
        return {
            name: value
            for name, value in self.metrics.items()
            if type(value) in (int, float) and self.status != "error"
        }


class AppliedOverlay(WorkloadStruct, kw_only=True):
    variant: str | None = None
    component_id: str | None = None
    path: str
    component_path: str
    touched_files: list[str]
    kept: bool


class Guardrail(WorkloadStruct):
    label: str
    source: str
    passed: bool
    status: Literal["pass", "fail"]
    failure: str | None = None


class CommandOutcome(WorkloadStruct, kw_only=True):
    passed: bool
    status: str
    component: str
    exit_code: int
    rig_state: Json | None = None
    overlays: list[AppliedOverlay] = []
    baseline_comparison: Json | None = None
    hints: list[str] = []
    profile: Json | None = None
    evidence: Json | None = None


class RunOutput(CommandOutcome, kw_only=True):
    results: msgspec.Raw
    """The finished envelope as JSON, which may be very large."""
    artifact_path: str
    artifacts: list[Artifact] = []
    failure: Json | None = None
    span_summaries: list[SpanResult] = []
    toolchain: list[Json] = []
    secret_env: Json | None = None
    finished: Results
    """What `results` says, apart from its timeline. It is for callers in Python, and is not written."""

    def payload(self) -> Json:
        members = {name: getattr(self, name) for name in self.__struct_fields__ if name != "finished"}
        return {name: value for name, value in members.items() if value is not None and value != []}

    def summary(self) -> Json:
        results = self.finished
        kept = ("passed", "status", "component", "exit_code", "overlays", "hints", "profile", "evidence")
        counts = {
            "assertion_count": len(results.assertions),
            "artifact_count": len(results.artifacts),
            "span_count": len(results.span_results),
        }
        words = {
            "scenario_id": results.scenario_id,
            "summary": results.summary,
            "failure": results.failure,
            "rig_id": (self.rig_state or {}).get("rig_id"),
        }
        members = {name: value for name, value in self.payload().items() if name in kept}
        return {"summary_only": True} | members | counts | {name: value for name, value in words.items() if value}


class Sample(WorkloadStruct):
    run_index: int
    duration_ms: Number
    artifact_path: str
    occurrences: Occurrences | None = None


class SpanAggregate(WorkloadStruct):
    id: str
    n: int
    failures: int
    min_ms: Number | None = None
    median_ms: Number | None = None
    avg_ms: float | None = None
    stddev_ms: float | None = None
    p75_ms: Number | None = None
    p90_ms: Number | None = None
    p95_ms: Number | None = None
    max_ms: Number | None = None
    max_run_index: int | None = None
    max_artifact_path: str | None = None
    samples: list[Sample] = []
    metadata: Json | None = None
    occurrences: dict[str, Number] = {}
    """For a span that repeats within a run: the median, over the runs, of each of its statistics.

    The other figures are of each run's nearest pair.
    """

    @property
    def typical_ms(self) -> Number | None:
        return self.occurrences.get("median", self.median_ms)

    def lengths(self, statistic: str = "median") -> list[Number]:
        """That statistic of each run's occurrences."""
        runs = (span_statistics(sample.duration_ms, sample.occurrences) for sample in self.samples)
        return [run[statistic] for run in runs if statistic in run]

    @property
    def runs_left_open(self) -> int:
        """Those in which it started more often than it ended."""
        return sum(bool(sample.occurrences and sample.occurrences.unanswered) for sample in self.samples)


class MetricAggregate(WorkloadStruct):
    id: str
    n: int
    min: float | None = None
    median: float | None = None
    max: float | None = None
    samples: list[Json] = []

    @property
    def values(self) -> list[float]:
        return [sample["value"] for sample in self.samples if type(sample.get("value")) in (int, float)]


class Aggregate(WorkloadStruct, kw_only=True):
    """Only `spans` is needed of one that is read, since it may come from elsewhere."""

    command: str | None = None
    passed: bool | None = None
    status: str | None = None
    component: str | None = None
    scenario_id: str | None = None
    phase_preset: str | None = None
    repeat: int | None = None
    run_count: int | None = None
    failure_count: int | None = None
    exit_code: int | None = None
    schedule: str | None = None
    run_order: list[Json] = []
    runs: list[Json] = []
    spans: list[SpanAggregate]
    metrics: list[MetricAggregate] = []
    rig_state: Json | None = None
    overlays: list[AppliedOverlay] = []
    guardrails: list[Guardrail] = []
    guardrail_failure_count: int = 0
    focus_span_ids: list[str] = []
    focus_spans: list[SpanAggregate] = []
    classification_summaries: list[Json] = []
    unmatched_span_metadata_ids: list[str] = []
    baseline_comparison: Json | None = None
    hints: list[str] = []
    profile: Json | None = None
    occurrences_recorded: bool = False
    """Without it, a span that has no `occurrences` may have repeated all the same."""


class UnpairedResult(WorkloadStruct):
    """One measure of two saved series. Each pair is before and after."""

    id: str
    unit: str
    medians: tuple[Number, Number]
    samples: tuple[list[Number], list[Number]]
    higher_is_better: bool = False
    span_id: str | None = None
    verdict: Verdict | None = None
    min_delta: float = 0
    slow_runs: int = 0
    """How many runs were far slower than any before, if the verdict rests on those."""


class TraceComparison(WorkloadStruct, kw_only=True):
    command: str
    status: Literal["pass", "fail", "inconclusive"]
    exit_code: int
    reasons: list[str] = []
    before_path: str
    after_path: str
    before_component: str | None = None
    after_component: str | None = None
    before_scenario_id: str | None = None
    after_scenario_id: str | None = None
    span_count: int
    spans: list[Json]
    paired: list[PairedResult] = []
    unpaired: list[UnpairedResult] = []
    metrics: list[Json] = []
    classification_summaries: list[Json] = []
    focus_span_ids: list[str] = []
    focus_spans: list[Json] = []
    focus_status: str | None = None
    focus_regression_count: int = 0
    focus_failure_count: int = 0
    before_guardrails: list[Guardrail] = []
    after_guardrails: list[Guardrail] = []
    guardrail_failure_count: int = 0
    guardrail_status: str | None = None
    metric_guardrails: list[Json] = []
    metric_guardrail_failure_count: int = 0
    metric_guardrail_status: str | None = None
    before_target: str | None = None
    after_target: str | None = None
    before_git_sha: str | None = None
    after_git_sha: str | None = None
    before_status: str | None = None
    after_status: str | None = None
    before_exit_code: int | None = None
    after_exit_code: int | None = None
    output_dir: str | None = None
    summary_path: str | None = None
    caveats: list[str] = []
    proof_run_order: list[Json] = []
    unpaired_samples: dict[str, tuple[list[Number], list[Number]]] = {}
    """The durations before and after, of each span that the paired test did not judge."""
    threshold_percent: float | None = None
    min_delta_ms: float = 0
    after_overlays: list[AppliedOverlay] = []


class TimingResult(WorkloadStruct, kw_only=True):
    """What `bench` and `perf` found. `judged` names the measures that decide the exit code."""

    command: str
    verdict: str
    sentence: str
    exit_code: int
    baseline: str
    candidate: str
    judged: list[str]
    measures: list[PairedResult]
    output_dir: str | None = None
    caveats: list[str] = []
    lead: str | None = None
    """The measure that the sentence is about."""
