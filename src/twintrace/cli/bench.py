"""`twintrace bench`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from twintrace.cli.durations import Amount, parse_duration
from twintrace.cli.envelope import Printer, printer_options
from twintrace.cli.progress import status_line
from twintrace.core.paired import Rules
from twintrace.model.errors import InvalidError
from twintrace.timing import bench as api


def rules_options(defaults: Rules) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Passes them to the command as one `rules`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @click.option(
            "--runs",
            "--repeat",
            "repeat",
            type=click.IntRange(1),
            default=defaults.repeat,
            help="Pairs of runs. More are added only to settle a suspected slowdown.",
        )
        @click.option(
            "--warmup", type=click.IntRange(0), default=defaults.warmup, help="Runs of each side that do not count."
        )
        @click.option(
            "--regression-threshold",
            "threshold",
            type=Amount(0),
            default=defaults.threshold_percent,
            help="The least slowdown that fails, in percent.",
        )
        @click.option("--max-seconds", type=Amount(0), default=defaults.max_seconds, help="When to stop adding pairs.")
        @wraps(command)
        def with_rules(repeat: int | None, warmup: int, threshold: float, max_seconds: float, **rest: Any) -> None:
            command(rules=Rules(threshold, 0, repeat, warmup, max_seconds), **rest)

        return with_rules

    return decorate


@click.command(context_settings={"show_default": True})
@click.argument("baseline", metavar="COMMAND")
@click.argument("candidate", metavar="[COMMAND]", required=False)
@click.option(
    "--baseline",
    "--baseline-target",
    "baseline_target",
    metavar="PATH|git:REF",
    help="Where the baseline's command runs.",
)
@click.option("--candidate", "candidate_target", metavar="PATH|git:REF", help="Where the candidate's command runs.")
@click.option(
    "--span",
    "spans",
    multiple=True,
    metavar="ID:FROM:TO",
    help="Also judge the time between two events: emitted ones, process.start or process.exit.",
)
@click.option(
    "--measure",
    "measures",
    multiple=True,
    metavar="NAME,...",
    help="Which of wall, cpu and memory to judge, or none.  [default: all three]",
)
@click.option(
    "--build", multiple=True, metavar="COMMAND", help="Runs once in each checkout. Two are one for each side."
)
@click.option(
    "--prepare", multiple=True, metavar="COMMAND", help="Runs before each run, untimed. Two are one for each side."
)
@click.option("--ignore-failure", "-i", is_flag=True, help="Time a command even if it exits with another code than 0.")
@click.option("--timeout", metavar="DURATION", default="1h", help="The longest that a run may take.")
@rules_options(Rules())
@printer_options
def bench(
    baseline: str,
    candidate: str | None,
    baseline_target: str | None,
    candidate_target: str | None,
    timeout: str,
    printer: Printer,
    **options: Any,
) -> None:
    """Say whether the second command is slower than the first.

    With --baseline and --candidate, one command is enough: it is run in both. Exits 1 if the candidate takes more time,
    processor time or memory, and 2 if it seems so but that could not be settled.
    """

    def work() -> object:
        if bool(baseline_target) != bool(candidate_target):
            raise InvalidError("--baseline and --candidate go together", "validation.missing_argument")
        targets = (baseline_target, candidate_target) if baseline_target and candidate_target else None
        seconds = parse_duration(timeout, "--timeout", bare_unit="s")
        with status_line("Timing", 5) as show:
            return api.bench(baseline, candidate, targets=targets, timeout=seconds, progress=show, **options)

    printer.perform(work)
