"""`twintrace verify`."""

import sys
from pathlib import Path

import click

from twintrace.cli.options import run_folder_argument
from twintrace.cli.output import echo
from twintrace.scenarios import folders


@click.command()
@run_folder_argument
def verify(run_folder: Path) -> None:
    """Check a run folder against the hashes in its manifest.

    Exits 1 if a file is missing or changed.
    """
    count, differences = folders.verify(run_folder)
    for name, difference in differences.items():
        echo(f"{difference}: {name}")
    echo(f"{count - len(differences)} of {count} files match the manifest.")
    sys.exit(1 if differences else 0)
