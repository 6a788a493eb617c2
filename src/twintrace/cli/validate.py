"""`twintrace validate`."""

from pathlib import Path

import click

from twintrace.cli.options import PATH
from twintrace.cli.output import echo
from twintrace.core.words import counted
from twintrace.model.project import Project
from twintrace.model.scenario import Scenario
from twintrace.scenarios import inputs


@click.command()
@click.argument("files", type=PATH, nargs=-1, required=True)
def validate(files: tuple[Path, ...]) -> None:
    """Check scenarios and manifests without running them."""
    for path in files:
        found = inputs.validate(path)
        if isinstance(found, Project):
            echo(f"{path}: a project, served {f'from {found.dir}' if found.dir else 'by a command'}")
            continue
        if isinstance(found, Scenario):
            counts = {"action": len(found.all_actions), "requirement": len(found.requirements)}
        else:
            counts = {"build": len(found.builds)}
        echo(f"{found.id}: {', '.join(counted(count, noun) for noun, count in counts.items())}")
