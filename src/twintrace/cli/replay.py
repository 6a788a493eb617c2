"""`twintrace replay`."""

import sys
from pathlib import Path

import click

from twintrace.api import running as api
from twintrace.api.access import Access
from twintrace.cli.options import access_options, json_option, run_folder_argument
from twintrace.cli.run import print_result


@click.command()
@run_folder_argument
@access_options
@json_option
def replay(run_folder: Path, access: Access, as_json: bool) -> None:
    """Run the reduced scenario again, as after a fix."""
    result = api.replay(run_folder, access)
    print_result(result, as_json=as_json)
    sys.exit(result.comparison.exit_code)
