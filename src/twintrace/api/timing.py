"""The paired test, for two commands and for the input latency of two builds."""

import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from twintrace.core.credentials import mask_argument
from twintrace.core.paired import Measures, PairedResult, exit_code, run_pairs, verdict_in_words
from twintrace.core.paired import Rules as Rules
from twintrace.core.spans import parse_spans
from twintrace.core.statistics import nearest_rank
from twintrace.core.timeline import Event
from twintrace.core.words import counted, listed
from twintrace.host.files import write_atomically
from twintrace.host.guards import scratch_folder
from twintrace.host.store import recorded
from twintrace.model.base import encode
from twintrace.model.errors import InvalidError
from twintrace.model.workload import Timing
from twintrace.workload.bench import Bench, Contender
from twintrace.workload.measures import CPU, MEMORY, PROCESS_MEASURES, Focus, Sampler, parse_measures, process_usage
from twintrace.workload.series import Progress, recover, toss

if TYPE_CHECKING:
    from twintrace.api.access import Access


def _urgency(result: PairedResult) -> tuple[int, bool]:
    """The order in which measures deserve the headline. Processor time and memory get it only when they are worse."""
    is_resource = result.id in (CPU, MEMORY)
    if result.verdict == "slower" or result.suspected:
        return int(result.suspected), is_resource
    rank = 3 if result.pairs_needed else {"inconclusive": 2, "faster": 3}.get(result.verdict, 4)
    return 5 if is_resource else rank, is_resource


def _sentence(lead: PairedResult, rules: Rules) -> str:
    worse = verdict_in_words("slower", lead.unit)
    words = {"within margin": f"no more than {rules.threshold_percent:g}% {worse}", "inconclusive": "not settled"}
    opening = f"The candidate's {lead.id} is {words.get(lead.verdict, verdict_in_words(lead.verdict, lead.unit))}"
    if lead.tail:
        return f"{opening}: {lead.remark}."
    ratio = "" if lead.median_ratio is None else f", at {lead.median_ratio:.3g} times the baseline"
    remark = f"; {lead.remark}" if lead.remark else ""
    return f"{opening}{ratio} over {counted(lead.pairs, 'pair')}{remark}."


def _timing(
    command: str, names: Sequence[str], judged: list[PairedResult], shown: list[PairedResult], rules: Rules
) -> Timing:
    lead = min(judged, key=_urgency)
    return Timing(
        command=command,
        verdict=lead.verdict,
        sentence=_sentence(lead, rules),
        exit_code=exit_code(judged),
        baseline=names[0],
        candidate=names[1],
        judged=[each.id for each in judged],
        measures=shown,
        lead=lead.id,
    )


def _for_each_side(commands: str | Sequence[str] | None, option: str) -> list[str | None]:
    """As in hyperfine, one serves both sides, and two are one for each."""
    if not commands:
        return [None, None]
    given = [commands] if isinstance(commands, str) else commands
    if len(given) > 2:
        raise InvalidError(f"{option} is given {len(given)} times; give it once for both sides, or once for each")
    return [given[0], given[-1]]


def bench(
    baseline: str,
    candidate: str | None = None,
    *,
    targets: tuple[str, str] | None = None,
    spans: Sequence[str] = (),
    measures: Sequence[str] = (),
    prepare: str | Sequence[str] | None = None,
    build: str | Sequence[str] | None = None,
    ignore_failure: bool = False,
    rules: Rules = Rules(),
    timeout: float = 3600,
    progress: Progress = lambda message: None,
) -> Timing:
    """Compares two commands, or one command in two `targets`, which are folders or git refs.

    The spans are judged, and so are wall time, CPU time and peak memory, or those of them that `measures` names.
    """
    if candidate is None and not targets:
        raise InvalidError(
            "bench takes two commands, or one with --baseline and --candidate", "validation.missing_argument"
        )
    try:
        definitions = parse_spans(spans)
    except ValueError as error:
        raise InvalidError(str(error)) from None
    focus = Focus(parse_measures(measures) if measures else list(PROCESS_MEASURES))
    if not focus.process and not definitions:
        raise InvalidError("with --measure none and no --span, there is nothing to judge")
    for span in (span for span in definitions if span.id in PROCESS_MEASURES):
        raise InvalidError(f"{span.id} is the name of a measure of every run; give the span another id")
    commands = [baseline, baseline if candidate is None else candidate]
    steps = zip(commands, _for_each_side(prepare, "--prepare"), _for_each_side(build, "--build"), strict=True)
    contenders = [Contender(*each) for each in steps]
    with recorded("bench") as record, scratch_folder() as scratch, ExitStack() as stack:
        caveats = []
        if targets:
            from twintrace.api.targets import Harness, describe_edits, find_target, open_sides

            recover()
            found = [find_target(Path.cwd(), name) for name in targets]
            sides = stack.enter_context(open_sides(Path.cwd(), found, Harness(commands=commands)))
            for side in (side for side in sides if not side.folder.is_dir()):
                raise InvalidError(f"{side.target} has no folder {side.folder.relative_to(side.root)}")
            contenders = [replace(each, side=side) for each, side in zip(contenders, sides, strict=True)]
            caveats = describe_edits(*found)
        record.progress = "building"
        runner = Bench(contenders, definitions, scratch, timeout=timeout, ignore_failure=ignore_failure)
        sampler = Sampler(focus)
        codes: tuple[list[int], list[int]] = ([], [])

        def run(side: int, is_warmup: bool) -> Measures:
            record.progress = "warming up" if is_warmup else f"pair {len(codes[side]) + 1}"
            progress(record.progress)
            execution, measured = runner.measure(side)
            if not is_warmup:
                codes[side].append(execution.exit_code)
            of_spans = sampler.sample_spans(side, measured, is_stamped=True)
            return sampler.sample_process(process_usage(execution)) | of_spans

        shown = run_pairs(run, rules, toss=toss, clock=time.monotonic, describe=sampler.describe)
        shown.sort(key=lambda each: each.id in (CPU, MEMORY))
        judged = [each for each in shown if sampler.describe(each.id).is_judged]
        result = _timing("bench", [each.name for each in contenders], judged, shown, rules)
        result.caveats = runner.caveats + caveats + _ignored_failures(codes)
        record.conclude(result.exit_code, verdict=result.verdict, sentence=result.sentence)
    return result


def _ignored_failures(codes: Sequence[list[int]]) -> list[str]:
    failures = [[code for code in side if code] for side in codes]
    return [
        f"The {name} exited with {listed(sorted(set(failed)))} in {len(failed)} of {counted(len(side), 'run')}."
        for name, side, failed in zip(("baseline", "candidate"), codes, failures, strict=True)
        if failed
    ]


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
            measures = latencies(recording) | _latency_tails(recording.timeline)
            raw[side].extend([] if is_warmup else [measures])
            write_atomically(out / "perf.raw.json", encode({"schema": "twintrace.perf-raw/1", **raw}))
            return measures

        results = run_pairs(
            run, replace(rules, min_delta=max(rules.min_delta, TIMER_RESOLUTION_MS)), toss=toss, clock=time.monotonic
        )
        result = _timing("perf", (mask_argument(baseline), mask_argument(candidate)), results, results, rules)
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
