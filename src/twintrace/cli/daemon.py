"""`twintrace daemon`."""

import click


@click.group()
def daemon() -> None:
    pass
