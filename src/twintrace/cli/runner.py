"""`twintrace runner`."""

import click


@click.group()
def runner() -> None:
    pass
