"""`twintrace replay`."""

import sys
from pathlib import Path

import click

from twintrace.cli.options import (
    access_options,
    baseline_again_option,
    candidate_again_option,
    json_option,
    run_folder_argument,
)
from twintrace.cli.run import print_result
from twintrace.scenarios import run as api
from twintrace.scenarios.config import Access


@click.command()
@run_folder_argument
@baseline_again_option
@candidate_again_option
@access_options
@json_option
def replay(run_folder: Path, baseline: str | None, candidate: str | None, access: Access, as_json: bool) -> None:
    """Run the reduced scenario again, as after a fix."""
    result = api.replay(run_folder, access, baseline=baseline, candidate=candidate)
    print_result(result, as_json=as_json)
    sys.exit(result.comparison.exit_code)
