"""`twintrace accept`."""

from pathlib import Path

import click

from twintrace.cli.options import PATH
from twintrace.cli.output import echo
from twintrace.scenarios import accept as api
from twintrace.scenarios.inputs import DEFAULT_ACCEPTED


@click.command()
@click.argument("folder", type=PATH)
@click.option("--accepted", type=PATH, default=DEFAULT_ACCEPTED, show_default=True, help="The file to add them to.")
def accept(folder: Path, accepted: Path) -> None:
    """Accept built-in findings as known, so that they fail no run.

    FOLDER is that of a run or an exploration.
    """
    added = api.accept(folder, accepted)
    for each in added:
        echo(each.fingerprint)
    echo(f"Added {len(added)} to {accepted}.")
