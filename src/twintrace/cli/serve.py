"""`twintrace serve`."""

from contextlib import suppress
from pathlib import Path

import click

from twintrace.cli.options import PATH
from twintrace.cli.output import echo
from twintrace.scenarios.folders import open_server


@click.command()
@click.argument("folder", type=PATH, default=Path(".trace"))
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=5175,
    show_default=True,
    help="The port. If it is taken, a free one is used.",
)
def serve(folder: Path, port: int) -> None:
    """Serve a run folder, or all of .trace, to this machine."""
    server, url = open_server(folder, port)
    echo(f"Serving {folder} at {url}")
    with server, suppress(KeyboardInterrupt):
        server.serve_forever()
