"""`twintrace activity`."""

import click


@click.group()
def activity() -> None:
    pass
