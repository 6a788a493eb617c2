"""`twintrace demo`."""

import sys
from pathlib import Path

import click

from twintrace.cli.options import PATH
from twintrace.cli.output import echo
from twintrace.cli.reduce import reduce_and_print
from twintrace.cli.run import print_result
from twintrace.doctor import DEMO
from twintrace.scenarios.run import run


@click.command()
@click.option("--out", type=PATH, default=Path(".trace/demo"), show_default=True, help="The run folder.")
def demo(out: Path) -> None:
    """Find and shrink the bug in a bundled example."""
    echo("The example is a panel that grows out of its button. The candidate measures the button only once.\n")
    result = run(DEMO / "session.json", baseline=str(DEMO / "baseline"), candidate=str(DEMO / "candidate"), out=out)
    print_result(result)
    if result.comparison.verdict != "regression":
        sys.exit(2)
    echo("")
    sys.exit(reduce_and_print(out))
