"""`twintrace init`."""

import os
from typing import get_args

import click

from twintrace.builds import init as api
from twintrace.builds.init_detection import Kind
from twintrace.cli.output import echo


@click.command()
@click.argument("kind", type=click.Choice(get_args(Kind)), required=False)
@click.option("--source", metavar="URL", help="Where CI gets twintrace.  [default: where this one came from]")
def init(kind: Kind | None, source: str | None) -> None:
    """Set up the Vite, Next.js or Storybook project in this folder.

    It writes twintrace.json and a CI workflow, and replaces no file.
    """
    result = api.init(kind=kind, source=source)
    echo(f"Found {result.found}.")
    for path in result.written:
        echo(f"Wrote {os.path.relpath(path)}")
    for path in result.kept:
        echo(f"Kept {os.path.relpath(path)}, which was already there")
    for note in result.notes:
        echo(note)
    echo("\nNext:" + "".join(f"\n  {command}" for command in result.commands))
