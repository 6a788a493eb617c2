"""`twintrace report`."""

from pathlib import Path

import click

from twintrace.cli.options import PATH, run_folder_argument
from twintrace.cli.output import echo
from twintrace.scenarios import folders


@click.command()
@run_folder_argument
@click.option("--single-file", type=PATH, metavar="FILE", help="Write one HTML file that holds its pictures, instead.")
def report(run_folder: Path, single_file: Path | None) -> None:
    """Make a report again from saved files, with no browser.

    RUN_FOLDER is that of a run, a suite or an exploration.
    """
    echo(f"Report: {folders.report(run_folder, single_file=single_file)}")
