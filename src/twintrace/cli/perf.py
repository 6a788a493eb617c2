"""`twintrace perf`."""

import sys
from pathlib import Path

import click

from twintrace.cli.bench import rules_options
from twintrace.cli.options import PATH, access_options, browser_option, json_option
from twintrace.cli.output import echo, echo_json
from twintrace.cli.progress import status_line
from twintrace.cli.report_options import junit_option, single_file_option
from twintrace.core.paired import Rules
from twintrace.export.text_reports import markdown, write_junit
from twintrace.export.trace_page import write_trace_report
from twintrace.scenarios.config import Access
from twintrace.timing import perf as api

_ENOUGH_RUNS = 5


@click.command(context_settings={"show_default": True})
@click.argument("scenario", type=PATH)
@click.option("--baseline", metavar="BUILD", required=True, help="The build to compare with, such as git:main.")
@click.option(
    "--candidate",
    metavar="BUILD",
    required=True,
    help="The build to judge: a folder, a local URL, git:REF or fixture@build.",
)
@click.option("--out", type=PATH, help="Where the results go.  [default: .trace/<scenario id>-perf]")
@browser_option
@rules_options(Rules(repeat=_ENOUGH_RUNS, max_seconds=300))
@access_options
@click.option("--report", type=click.Choice(["html"]), help="Also write a page.")
@single_file_option
@junit_option
@json_option
def perf(
    scenario: Path,
    baseline: str,
    candidate: str,
    out: Path | None,
    rules: Rules,
    access: Access,
    junit: Path | None,
    report: str | None,
    single_file: Path | None,
    as_json: bool,
) -> None:
    """Compare the input latency of two builds, in real time.

    Exits 1 if the candidate is slower, and 2 if it seems so but that could not be settled.
    """
    if (rules.repeat or 0) < _ENOUGH_RUNS:
        echo(f"With fewer than {_ENOUGH_RUNS} runs, a slowdown is easily missed.", error=True)
    with status_line("Timing") as show:
        result = api.perf(
            scenario, baseline=baseline, candidate=candidate, out=out, rules=rules, access=access, progress=show
        )
    if junit:
        write_junit(result, junit)
    if as_json:
        echo_json(result)
    else:
        echo(markdown(result).rstrip("\n"))
    if report or single_file:
        echo(f"Report: {write_trace_report(result, single_file)}", error=as_json)
    sys.exit(result.exit_code)
