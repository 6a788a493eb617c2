"""`twintrace reduce`."""

import sys
from pathlib import Path

import click
import msgspec

from twintrace.cli.durations import Amount
from twintrace.cli.options import (
    access_options,
    baseline_again_option,
    candidate_again_option,
    json_option,
    run_folder_argument,
)
from twintrace.cli.output import echo, echo_json
from twintrace.cli.progress import gentle_interrupt, status_line
from twintrace.model.runs import Attempt, Budget
from twintrace.scenarios import reduce as api
from twintrace.scenarios.config import Access

_DEFAULT = Budget()


def reduce_and_print(
    run_folder: Path,
    budget: Budget = _DEFAULT,
    access: Access = Access(),
    *,
    resume: bool = False,
    baseline: str | None = None,
    candidate: str | None = None,
    as_json: bool = False,
) -> int:
    with gentle_interrupt() as cancelled, status_line("Confirming the failure") as show:

        def on_progress(attempts: list[Attempt], actions_left: int) -> None:
            show(f"Attempt {len(attempts)}: {attempts[-1].outcome}; actions left: {actions_left}")

        result = api.reduce(
            run_folder,
            budget=budget,
            resume=resume,
            baseline=baseline,
            candidate=candidate,
            access=access,
            cancelled=cancelled,
            on_progress=on_progress,
        )
    if as_json:
        paths = {"scenario": result.scenario, "report": result.report}
        echo_json(
            {"verdict": result.verdict, "sentence": result.sentence}
            | (msgspec.to_builtins(result.reduction) or {"status": "nothing-to-reduce"})
            | {name: path and str(path.absolute()) for name, path in paths.items()}
        )
        return result.exit_code
    if result.case and result.reduction:
        for number, action in enumerate(result.case.scenario.actions, 1):
            echo(f"{number:>3}. {action.at:>5} ms  {action.label}")
        if violation := result.case.comparison.judgements["candidate"].violation(result.reduction.fingerprint):
            echo(violation.sentence)
        echo(f"Scenario: {result.scenario}")
    for note in result.notes:
        echo(note)
    if result.report:
        echo(f"Report: {result.report}")
    heading = f"{result.reduction.status.upper()}: " if result.reduction else ""
    echo(result.sentence, heading=heading, colour="yellow" if result.exit_code else "green")
    return result.exit_code


@click.command(context_settings={"show_default": True})
@run_folder_argument
@click.option("--max-attempts", type=click.IntRange(0), default=_DEFAULT.max_attempts, help="Smaller scenarios to try.")
@click.option("--max-seconds", type=Amount(0), default=_DEFAULT.max_seconds, help="Time for the search.")
@click.option(
    "--confirm-runs",
    type=click.IntRange(1),
    default=_DEFAULT.confirm_runs,
    help="Replays that must all fail before a smaller scenario is kept.",
)
@click.option(
    "--reproduction-runs",
    type=click.IntRange(1),
    default=_DEFAULT.reproduction_runs,
    help="Replays of the result, to show that it is stable.",
)
@click.option("--resume", is_flag=True, help="Go on from the saved progress.")
@baseline_again_option
@candidate_again_option
@access_options
@json_option
def reduce(
    run_folder: Path,
    max_attempts: int,
    max_seconds: float,
    confirm_runs: int,
    reproduction_runs: int,
    resume: bool,
    baseline: str | None,
    candidate: str | None,
    access: Access,
    as_json: bool,
) -> None:
    """Shrink a run's failure to the few actions that cause it.

    Ctrl-C ends the search and keeps the best scenario so far. Exits 1 if the failure is unstable or has gone.
    """
    budget = Budget(
        max_attempts=max_attempts,
        max_seconds=max_seconds,
        confirm_runs=confirm_runs,
        reproduction_runs=reproduction_runs,
    )
    sys.exit(
        reduce_and_print(
            run_folder, budget, access, resume=resume, baseline=baseline, candidate=candidate, as_json=as_json
        )
    )
