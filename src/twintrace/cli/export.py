"""`twintrace export`."""

from pathlib import Path
from typing import get_args

import click

from twintrace.cli.options import PATH
from twintrace.cli.output import echo
from twintrace.export import formats as api


@click.command()
@click.argument("run", type=PATH)
@click.option("--to", type=click.Choice(get_args(api.Format)), required=True, help="What to make.")
@click.option("--out", type=PATH, metavar="FILE", help="Where to write it.  [default: named after the scenario]")
@click.option("--adapter", type=PATH, help="With playwright: the script that the run was given.")
def export(run: Path, to: api.Format, out: Path | None, adapter: Path | None) -> None:
    """Turn a run into a Perfetto trace, a Playwright test or a GIF.

    RUN is a run folder. For perfetto it may also be a workload's trace.json, its folder, or the output of `trace`.
    """
    echo(str(api.export(run, to, out, adapter=adapter)))
