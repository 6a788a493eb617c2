"""`twintrace run`, and how a verdict is printed."""

import sys
from dataclasses import replace
from pathlib import Path

import click
import msgspec

from twintrace.cli.delivery import OutputOptions, delivery_options
from twintrace.cli.options import PATH, access_options, baseline_option
from twintrace.cli.output import echo, echo_json, echo_verdict
from twintrace.model.scenario import Mode
from twintrace.scenarios import run as api
from twintrace.scenarios.config import Access


def print_result(result: api.RunResult, *, as_json: bool = False) -> None:
    comparison = result.comparison
    escaped = sorted({channel for recording in result.case.recordings.values() for channel in recording.escaped})
    if as_json:
        paths = {"folder": str(result.folder.absolute()), "report": str(result.report.absolute())}
        echo_json(
            msgspec.to_builtins(comparison) | {"id": result.id, "escaped": escaped, "notes": result.notes} | paths
        )
        return
    echo_verdict(comparison.verdict, comparison.exit_code, comparison.sentence)
    lists = {
        "Also": comparison.introduced,
        "In both builds": comparison.shared,
        "Already present": comparison.already_present,
    }
    for label, violations in lists.items():
        for violation in violations:
            if violation.sentence not in comparison.sentence:
                echo(f"{label}: {violation.sentence}")
    candidate = comparison.judgements["candidate"]
    if not candidate.invalid:
        if idle := [each.kind for each in candidate.stated if each.status == "not-exercised"]:
            echo(f"Not exercised: {', '.join(idle)}")
        if candidate.unseen:
            echo(f"Never on the page: {', '.join(candidate.unseen)}")
    for place, span in enumerate(candidate.spans):
        sides = ((side, judgement.spans[place]) for side, judgement in comparison.judgements.items())
        echo(
            f"Span {span.id}: "
            + ", ".join(f"{side} {each.message or f'{each.typical_ms:g} ms'}" for side, each in sides)
        )
    if escaped:
        echo(f"Escaped the clock: {', '.join(escaped)}")
    for note in result.notes:
        echo(note)
    echo(f"Report: {result.report}")


@click.command()
@click.argument("scenarios", type=PATH, nargs=-1, required=True)
@baseline_option
@click.option(
    "--candidate",
    metavar="BUILD",
    help="The build to judge: a folder, a local URL, git:REF or fixture@build. git:. is the working tree.  [required]",
)
@click.option("--baseline-url", hidden=True)
@click.option("--candidate-url", hidden=True)
@click.option("--out", type=PATH, help="The run folder.  [default: .trace/<scenario id>, or .trace/suite]")
@click.option(
    "--mode",
    type=click.Choice(["controlled", "wall"]),
    help="A clock that twintrace moves, or real time.  [default: the scenario's]",
)
@click.option(
    "--browser",
    "browsers",
    multiple=True,
    metavar="NAME,NAME",
    help="The engines: chromium, firefox or webkit.  [default: chromium]",
)
@click.option(
    "-k", "keyword", metavar="EXPRESSION", help="Only scenarios whose path or id matches: 'menu and not slow'."
)
@click.option("--shard", metavar="I/N", help="Only the I-th of N equal parts of the suite.")
@click.option("--watch", is_flag=True, help="Run again whatever a change affects, until Ctrl-C.")
@click.option("--record-har", type=PATH, metavar="FILE", help="Record the candidate's traffic, then run on that.")
@click.option(
    "--allowlist",
    metavar="KEY,KEY",
    help="The state keys to record.  [default: the fixture's, or those that the scenario names]",
)
@click.option(
    "--span", "spans", multiple=True, metavar="ID:FROM:TO", help="Measure the time from one event to another."
)
@click.option(
    "--phase", "phases", multiple=True, metavar="[LABEL:]KEY", help="An event to time from the --phase before it."
)
@click.option("--no-screenshots", is_flag=True, help="Take no pictures.")
@click.option("--every-frame", is_flag=True, help="Film every step of a long scenario too, which takes longer.")
@access_options
@delivery_options
def run(
    scenarios: tuple[Path, ...],
    baseline: str | None,
    candidate: str | None,
    baseline_url: str | None,
    candidate_url: str | None,
    out: Path | None,
    mode: Mode | None,
    browsers: tuple[str, ...],
    keyword: str | None,
    shard: str | None,
    watch: bool,
    record_har: Path | None,
    allowlist: str | None,
    spans: tuple[str, ...],
    phases: tuple[str, ...],
    no_screenshots: bool,
    every_frame: bool,
    access: Access,
    delivery: OutputOptions,
) -> None:
    """Replay scenarios on two builds and judge them.

    A folder, several files or several browsers make a suite, which has one report and one exit code.

    Exits 0 for pass or fixed, 1 for a failure, and 2 when there is no verdict on the build.
    """
    if not (candidate := candidate_url or candidate):
        raise click.UsageError("Missing option '--candidate'.")
    baseline = baseline_url or baseline
    keys = None if allowlist is None else [key.strip() for key in allowlist.split(",") if key.strip()]
    engines = api.parse_browsers(browsers)
    access = replace(access, browser=engines[0]) if engines else access
    is_one_file = len(scenarios) == 1 and not scenarios[0].is_dir()
    if record_har:
        if not is_one_file:
            raise click.UsageError("--record-har records one scenario; give one file.")
        if access.har:
            raise click.UsageError("--record-har makes the file that --har reads; choose one.")
        from twintrace.scenarios import record_traffic

        record_traffic.record_har(scenarios[0], candidate, record_har, access)
        access = replace(access, har=record_har)
    if not is_one_file or len(engines) > 1 or keyword is not None or shard is not None or watch:
        from twintrace.cli.suite import run_on_changes, run_once
        from twintrace.scenarios.suite import DEFAULT_OUT, Suite

        options = api.RunOptions(mode, keys, spans, phases, not no_screenshots, every_frame)
        suite = Suite(
            scenarios, candidate, baseline, out or DEFAULT_OUT, engines, keyword or "", shard, options, access
        )
        sys.exit((run_on_changes if watch else run_once)(suite, delivery))
    result = api.run(
        scenarios[0],
        baseline=baseline,
        candidate=candidate,
        out=out,
        mode=mode,
        allowlist=keys,
        spans=spans,
        phases=phases,
        screenshots=not no_screenshots,
        every_frame=every_frame,
        access=access,
    )
    delivery.deliver(result, result.folder, lambda: print_result(result, as_json=delivery.as_json))
    sys.exit(result.comparison.exit_code)
