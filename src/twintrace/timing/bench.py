"""`bench`: whether a command is slower or larger than its baseline."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from twintrace.core.paired import Measures, Rules, run_pairs
from twintrace.core.spans import parse_spans
from twintrace.core.words import counted, listed
from twintrace.model.errors import InvalidError
from twintrace.model.workload import TimingResult
from twintrace.store.run_record import record_run
from twintrace.system.cleanup import scratch_folder
from twintrace.timing.command_runner import Bench, Contender
from twintrace.timing.verdict import conclude_timing
from twintrace.workload.measures import (
    CPU,
    MEMORY,
    PROCESS_MEASURES,
    JudgedMeasures,
    Sampler,
    parse_measures,
    process_usage,
)
from twintrace.workload.series import Progress, recover, toss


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
) -> TimingResult:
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
    focus = JudgedMeasures(parse_measures(measures) if measures else list(PROCESS_MEASURES))
    if not focus.process and not definitions:
        raise InvalidError("with --measure none and no --span, there is nothing to judge")
    for span in (span for span in definitions if span.id in PROCESS_MEASURES):
        raise InvalidError(f"{span.id} is the name of a measure of every run; give the span another id")
    commands = [baseline, baseline if candidate is None else candidate]
    steps = zip(commands, _for_each_side(prepare, "--prepare"), _for_each_side(build, "--build"), strict=True)
    contenders = [Contender(*each) for each in steps]
    with record_run("bench") as record, scratch_folder() as scratch, ExitStack() as stack:
        caveats = []
        if targets:
            from twintrace.workload.targets import Harness, describe_edits, find_target, open_sides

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
        result = conclude_timing("bench", [each.name for each in contenders], judged, shown, rules)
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
