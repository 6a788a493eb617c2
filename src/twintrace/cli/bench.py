"""`twintrace bench`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from twintrace.api import timing
from twintrace.api.timing import Rules
from twintrace.cli.durations import Amount, parse_duration
from twintrace.cli.envelope import Printer, printer_options
from twintrace.cli.progress import status_line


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
@click.argument("baseline")
@click.argument("candidate")
@click.option(
    "--span",
    "spans",
    multiple=True,
    metavar="ID:FROM:TO",
    help="Also judge the time between two events: emitted ones, process.start or process.exit.",
)
@click.option("--prepare", metavar="COMMAND", help="Runs before each run, and is not timed.")
@click.option("--timeout", metavar="DURATION", default="1h", help="The longest that a run may take.")
@rules_options(Rules())
@printer_options
def bench(
    baseline: str,
    candidate: str,
    spans: tuple[str, ...],
    prepare: str | None,
    timeout: str,
    rules: Rules,
    printer: Printer,
) -> None:
    """Say whether the second command is slower than the first.

    Exits 1 if it is, and 2 if it seems so but that could not be settled.
    """

    def work() -> object:
        seconds = parse_duration(timeout, "--timeout", bare_unit="s")
        with status_line("Timing", 5) as show:
            return timing.bench(
                baseline, candidate, spans=spans, prepare=prepare, rules=rules, timeout=seconds, progress=show
            )

    printer.perform(work)
