"""`twintrace explore`."""

import signal
import sys
from contextlib import closing
from pathlib import Path

import click

from twintrace.cli.delivery import OutputOptions, delivery_options
from twintrace.cli.durations import Amount
from twintrace.cli.options import PATH, access_options, baseline_option, browser_option, path_option, story_option
from twintrace.cli.output import echo, echo_json, echo_verdict
from twintrace.cli.progress import gentle_interrupt, status_line
from twintrace.explore import exploration as api
from twintrace.model.exploration import Exploration
from twintrace.scenarios.config import Access

_SECONDS_BETWEEN_LOG_LINES = 5


class _Termination:
    """Takes SIGTERM as a request to finish, from when there is a search whose sightings could be lost."""

    def __init__(self) -> None:
        self.is_requested = False
        self._handler = signal.getsignal(signal.SIGTERM)

    def defer(self) -> None:
        signal.signal(signal.SIGTERM, self._note_request)

    def _note_request(self, *_: object) -> None:
        self.is_requested = True

    def close(self) -> None:
        signal.signal(signal.SIGTERM, self._handler)


@click.command()
@baseline_option
@click.option(
    "--candidate",
    metavar="BUILD",
    required=True,
    help="The build to search: a folder, a local URL, git:REF or fixture@build.",
)
@click.option("--out", type=PATH, default=Path(".trace/found"), show_default=True, help="Where findings are saved.")
@click.option("--seconds", type=Amount(0, min_open=True), help=f"How long to search.  [default: {api.DEFAULT_SECONDS}]")
@click.option("--sessions", type=click.IntRange(1), help="How many visits to the page to make, instead of a time.")
@click.option("--seed", type=int, default=1, show_default=True, help="The same seed makes the same sessions.")
@click.option("--from", "start_from", type=PATH, help="A scenario to start from the end of.")
@path_option
@story_option
@click.option(
    "--avoid",
    metavar="NAME",
    multiple=True,
    help="Never touch a control whose name, title or destination contains this.",
)
@browser_option
@access_options
@delivery_options
def explore(
    baseline: str | None,
    candidate: str,
    out: Path,
    seconds: float | None,
    sessions: int | None,
    seed: int,
    start_from: Path | None,
    path: str | None,
    story: str | None,
    avoid: tuple[str, ...],
    access: Access,
    delivery: OutputOptions,
) -> None:
    """Look for interaction bugs, with no scenario.

    Exits 1 on a finding. Ctrl-C ends the search and keeps what it had seen, but is never a pass.
    """
    with (
        gentle_interrupt() as interrupted,
        closing(_Termination()) as termination,
        status_line("Exploring", _SECONDS_BETWEEN_LOG_LINES) as show,
    ):

        def on_progress(so_far: Exploration) -> None:
            termination.defer()
            show(f"{so_far.seconds:.0f} s: {so_far.effort}, {len(so_far.findings)} found")

        result = api.explore(
            baseline=baseline,
            candidate=candidate,
            out=out,
            seed=seed,
            seconds=seconds,
            sessions=sessions,
            start_from=start_from,
            path=path,
            story=story,
            avoid=avoid,
            access=access,
            cancelled=lambda: interrupted() or termination.is_requested,
            on_progress=on_progress,
        )
    delivery.deliver(result, out, lambda: echo_json(result) if delivery.as_json else _print(result, out))
    sys.exit(result.exit_code)


def _print(result: Exploration, out: Path) -> None:
    echo_verdict(result.verdict, result.exit_code, result.sentence)
    for number, finding in enumerate(result.findings, 1):
        echo(f"\n{number}. {finding.in_full}\n   Scenario: {finding.scenario}\n   Report: {finding.report}")
    lines = [f"Already present: {each.sentence}" for each in result.already_present]
    lines += [f"Divergence: {each}" for each in result.divergences] + result.notes
    if result.findings:
        echo("")
    echo("\n".join([*lines, f"Report: {out / 'index.html'}"]))
