"""`perf`: whether a build answers input more slowly than its baseline."""

import time
from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from twintrace.browser.latency import TIMER_RESOLUTION_MS, LatencyJob, latencies, summarise
from twintrace.core.credentials import mask_argument
from twintrace.core.paired import Measures, Rules, run_pairs
from twintrace.core.statistics import nearest_rank
from twintrace.core.timeline import Event
from twintrace.core.words import listed
from twintrace.model.base import encode
from twintrace.model.errors import InvalidError
from twintrace.model.workload import TimingResult
from twintrace.scenarios import setup
from twintrace.scenarios.config import Access, resolve_builds
from twintrace.scenarios.inputs import load_scenario
from twintrace.store.run_record import record_run
from twintrace.system.files import write_atomically
from twintrace.timing.verdict import conclude_timing
from twintrace.workload.series import Progress, toss


def _latency_tails(timeline: list[Event]) -> dict[str, float]:
    """The p95 of each latency that a run has more than once. Its median hides one slow click among quick ones."""
    samples: dict[str, list[float]] = defaultdict(list)
    for event in timeline:
        if event.source == "latency":
            samples[f"{event.data['type']} input-to-{event.event} p95"].append(event.data["ms"])
    return {name: nearest_rank(sorted(values), 95) for name, values in sorted(samples.items()) if len(values) > 1}


def _lost_measures(baseline: list[Measures], candidate: list[Measures]) -> list[str]:
    """Those that every run of the baseline had, and none of the candidate."""
    usual = set.intersection(*map(set, baseline))
    return sorted(name for name in usual.difference(*candidate) if not name.endswith(" p95"))


def perf(
    scenario_path: Path,
    *,
    baseline: str,
    candidate: str,
    out: Path | None = None,
    rules: Rules = Rules(repeat=5, max_seconds=300),
    access: Access | None = None,
    progress: Progress = lambda message: None,
) -> TimingResult:
    """Input latency in real time, with a new browser for each run."""

    access = access or Access()
    scenario = setup.as_run(load_scenario(scenario_path), "wall")
    builds = resolve_builds(baseline, candidate, access)
    out = out or Path(".trace", f"{scenario.id}-perf")
    raw: dict[str, list[Measures]] = {side: [] for side in builds}
    allowlist = setup.allowlist_for(scenario, builds, None)
    with (
        record_run("perf", out=str(out.absolute())) as record,
        setup.open_runner(builds, "wall", allowlist, access) as runner,
    ):

        def run(number: int, is_warmup: bool) -> Measures:
            side = list(builds)[number]
            record.progress = f"{side}: {'warming up' if is_warmup else f'run {len(raw[side]) + 1}'}"
            progress(record.progress)
            recording = runner.pool.submit(LatencyJob(scenario, runner.sites[side])).result().recording
            if recording.invalid:
                raise InvalidError(f"the {side} could not complete the scenario: {recording.invalid.reason}")
            measures = latencies(recording) | _latency_tails(recording.timeline)
            raw[side].extend([] if is_warmup else [measures])
            write_atomically(out / "perf.raw.json", encode({"schema": "twintrace.perf-raw/1", **raw}))
            return measures

        results = run_pairs(
            run, replace(rules, min_delta=max(rules.min_delta, TIMER_RESOLUTION_MS)), toss=toss, clock=time.monotonic
        )
        result = conclude_timing("perf", (mask_argument(baseline), mask_argument(candidate)), results, results, rules)
        result.output_dir = str(out)
        if result.exit_code != 1 and (lost := _lost_measures(*raw.values())):
            result.verdict, result.exit_code, result.lead = "inconclusive", 2, None
            result.sentence = f"The baseline has {listed(lost)} and the candidate has not, so there is no verdict."
        summary = {side: summarise(runs) for side, runs in raw.items()}
        write_atomically(
            out / "perf.summary.json", encode({"schema": "twintrace.perf-summary/1", **summary, "comparison": result})
        )
        record.conclude(result.exit_code, verdict=result.verdict, sentence=result.sentence)
    return result
