"""`twintrace agent-task`."""

import click


@click.group()
def agent_task() -> None:
    pass
