"""`twintrace fixtures`."""

from pathlib import Path

import click

from twintrace.builds.fixtures import add_fixture, list_fixtures
from twintrace.cli.options import PATH, registry_option
from twintrace.cli.output import echo


@click.group()
def fixtures() -> None:
    """List and register named builds."""


@fixtures.command("list")
@registry_option
def list_all(registry: Path) -> None:
    """List the registered fixtures and their builds."""
    found = list_fixtures(registry)
    for fixture in found:
        echo(f"{fixture.manifest.id} (version {fixture.manifest.version}): {', '.join(fixture.manifest.builds)}")
    if not found:
        echo(f"{registry} has no fixtures. Add one with `twintrace fixtures add <manifest>`.")


@fixtures.command()
@click.argument("manifest", type=PATH)
@registry_option
def add(manifest: Path, registry: Path) -> None:
    """Register a fixture's manifest."""
    echo(f"Added {add_fixture(manifest, registry).manifest.id} to {registry}.")
