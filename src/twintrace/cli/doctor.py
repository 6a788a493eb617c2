"""`twintrace doctor`."""

import sys

import click

from twintrace.cli.output import echo
from twintrace.doctor import diagnose


@click.command()
def doctor() -> None:
    """Say what is missing on this machine, and how to get it."""
    healthy = True
    for name, ok, detail, optional in diagnose():
        heading, colour = ("ok", "green") if ok else ("optional", "yellow") if optional else ("missing", "red")
        echo(f"{name}: {detail}", heading=f"{heading:9}", colour=colour)
        healthy &= ok or optional
    sys.exit(0 if healthy else 2)
