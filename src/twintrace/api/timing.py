"""The paired test, for two commands and for the input latency of two builds."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from twintrace.core.paired import Measures, PairedResult, PairedTest, exit_code, run_pairs
from twintrace.core.paired import Rules as Rules
from twintrace.core.spans import parse_span
from twintrace.host.files import write_atomically
from twintrace.host.guards import scratch_folder
from twintrace.host.store import recorded
from twintrace.model.base import encode
from twintrace.model.errors import InvalidError
from twintrace.model.workload import Timing
from twintrace.workload.bench import RESOLUTIONS, WALL, measure_command
from twintrace.workload.series import Progress, toss

if TYPE_CHECKING:
    from twintrace.api.access import Access


def _timing(
    command: str, names: tuple[str, str], judged: list[PairedResult], shown: list[PairedResult], rules: Rules
) -> Timing:
    order = {"slower": 0, "inconclusive": 1, "faster": 2, "within margin": 3}
    lead = min(judged, key=lambda each: (order[each.verdict], not each.suspected))
    ratio = "" if lead.median_ratio is None else f", at {lead.median_ratio:.3g} times the baseline"
    words = {"within margin": f"no more than {rules.threshold_percent:g}% slower", "inconclusive": "not settled"}
    sentence = f"The candidate's {lead.id} is {words.get(lead.verdict, lead.verdict)}{ratio} over {lead.pairs} pairs."
    return Timing(
        command=command,
        verdict=lead.verdict,
        sentence=sentence,
        exit_code=exit_code(judged),
        baseline=names[0],
        candidate=names[1],
        judged=[each.id for each in judged],
        measures=shown,
    )


def bench(
    baseline: str,
    candidate: str,
    *,
    spans: Sequence[str] = (),
    prepare: str | None = None,
    rules: Rules = Rules(),
    timeout: float = 3600,
    progress: Progress = lambda message: None,
) -> Timing:
    """Wall time and the spans are judged. CPU time and peak memory are reported beside them."""
    try:
        definitions = list(map(parse_span, spans))
    except ValueError as error:
        raise InvalidError(str(error)) from None
    samples: tuple[list[Measures], list[Measures]] = ([], [])
    with recorded("bench") as record, scratch_folder() as scratch:

        def run(side: int, is_warmup: bool) -> Measures:
            record.progress = "warming up" if is_warmup else f"pair {len(samples[side]) + 1}"
            progress(record.progress)
            measures = measure_command((baseline, candidate)[side], prepare, definitions, scratch, timeout)
            samples[side].extend([] if is_warmup else [measures])
            return measures

        judged = run_pairs(
            run,
            rules,
            toss=toss,
            clock=time.monotonic,
            focus=[WALL, *(each.id for each in definitions)],
            min_deltas=RESOLUTIONS,
        )
        result = _timing("bench", (baseline, candidate), judged, judged + _beside(samples, judged, rules), rules)
        record.conclude(result.exit_code, verdict=result.verdict, sentence=result.sentence)
    return result


def _beside(
    samples: tuple[list[Measures], list[Measures]], judged: list[PairedResult], rules: Rules
) -> list[PairedResult]:
    """These decide nothing, so they need no more evidence than what ended the pairs."""
    tests = {name: PairedTest(rules.threshold_percent, least) for name, least in RESOLUTIONS.items() if name != WALL}
    for one, other in zip(*samples, strict=False):
        for name, test in tests.items():
            test.add(one[name], other[name])
    return [test.result(name, len(judged)) for name, test in tests.items()]


def perf(
    scenario_path: Path,
    *,
    baseline: str,
    candidate: str,
    out: Path | None = None,
    rules: Rules = Rules(repeat=5, max_seconds=300),
    access: "Access | None" = None,
    progress: Progress = lambda message: None,
) -> Timing:
    """Input latency in real time, with a new browser for each run."""
    from twintrace.api import staging
    from twintrace.api.access import Access, resolve_builds
    from twintrace.api.inputs import load_scenario
    from twintrace.browser.latency import TIMER_RESOLUTION_MS, LatencyJob, latencies, summarise

    access = access or Access()
    scenario = staging.as_run(load_scenario(scenario_path), "wall")
    builds = resolve_builds(baseline, candidate, access)
    out = out or Path(".trace", f"{scenario.id}-perf")
    raw: dict[str, list[Measures]] = {side: [] for side in builds}
    allowlist = staging.allowlist_for(scenario, builds, None)
    with (
        recorded("perf", out=str(out.absolute())) as record,
        staging.staged(builds, "wall", allowlist, access) as stage,
    ):

        def run(number: int, is_warmup: bool) -> Measures:
            side = list(builds)[number]
            record.progress = f"{side}: {'warming up' if is_warmup else f'run {len(raw[side]) + 1}'}"
            progress(record.progress)
            recording = stage.pool.submit(LatencyJob(scenario, stage.sites[side])).result().recording
            if recording.invalid:
                raise InvalidError(f"the {side} could not complete the scenario: {recording.invalid.reason}")
            measures = latencies(recording)
            raw[side].extend([] if is_warmup else [measures])
            write_atomically(out / "perf.raw.json", encode({"schema": "twintrace.perf-raw/1", **raw}))
            return measures

        results = run_pairs(
            run, replace(rules, min_delta=max(rules.min_delta, TIMER_RESOLUTION_MS)), toss=toss, clock=time.monotonic
        )
        result = _timing("perf", (baseline, candidate), results, results, rules)
        result.output_dir = str(out)
        summary = {side: summarise(runs) for side, runs in raw.items()}
        write_atomically(
            out / "perf.summary.json", encode({"schema": "twintrace.perf-summary/1", **summary, "comparison": result})
        )
        record.conclude(result.exit_code, verdict=result.verdict, sentence=result.sentence)
    return result
