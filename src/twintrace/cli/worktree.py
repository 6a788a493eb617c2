"""`twintrace worktree`."""

import click


@click.group()
def worktree() -> None:
    pass
