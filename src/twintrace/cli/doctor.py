"""`twintrace doctor`."""

import sys

import click

from twintrace.api.doctor import diagnose
from twintrace.cli.output import echo


@click.command()
def doctor() -> None:
    """Say what is missing on this machine, and how to get it."""
    healthy = True
    for name, ok, detail in diagnose():
        echo(f"{name}: {detail}", heading="ok       " if ok else "missing  ", colour="green" if ok else "red")
        healthy &= ok
    sys.exit(0 if healthy else 2)
