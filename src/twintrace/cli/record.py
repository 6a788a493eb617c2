"""`twintrace record`."""

from pathlib import Path

import click

from twintrace.cli.options import PATH, build_options, path_option, story_option
from twintrace.cli.output import echo
from twintrace.cli.progress import gentle_interrupt
from twintrace.core.words import counted
from twintrace.scenarios import record as api
from twintrace.scenarios.config import Access


@click.command()
@click.argument("build")
@click.option("--out", type=PATH, default=Path("session.json"), show_default=True, help="The scenario to write.")
@path_option
@story_option
@build_options
def record(build: str, out: Path, path: str | None, story: str | None, access: Access) -> None:
    """Write what you do in a window as a scenario.

    BUILD is a folder, a local URL, git:REF or fixture@build. Close the window to finish.
    """
    with gentle_interrupt() as cancelled:
        actions = api.record(
            build,
            out,
            path=path,
            story=story,
            access=access,
            cancelled=cancelled,
            on_open=lambda: echo("Recording. Close the window or press Ctrl-C to finish.", error=True),
        )
    echo(f"Wrote {counted(len(actions), 'action')} to {out}.")
