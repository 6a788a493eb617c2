"""`twintrace report`."""

from pathlib import Path

import click

from twintrace.api import folders
from twintrace.cli.options import run_folder_argument
from twintrace.cli.output import echo


@click.command()
@run_folder_argument
def report(run_folder: Path) -> None:
    """Make a run's report again from its saved files."""
    echo(f"Report: {folders.report(run_folder)}")
