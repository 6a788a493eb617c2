"""`twintrace rig`."""

import click

from twintrace.cli.envelope import Printer, plain_printer_options
from twintrace.workload import rig_commands


@click.group()
def rig() -> None:
    """Install, list and check rigs: shared set-ups for `trace`."""


@rig.command()
@click.argument("source", metavar="FOLDER|GIT-URL[//SUBPATH]")
@click.option("--id", "identifier", help="The one rig to install.")
@click.option("--all", "every", is_flag=True, help="Install every rig in the package.")
@click.option("--reinstall", is_flag=True, help="Replace a rig with the same id, and update a clone.")
@plain_printer_options
def install(source: str, identifier: str | None, every: bool, reinstall: bool, printer: Printer) -> None:
    """Link a package of rigs, or clone one."""
    printer.perform(
        lambda: rig_commands.install_rigs(source, identifier=identifier, every=every, reinstall=reinstall), "install"
    )


@rig.command("list")
@plain_printer_options
def list_all(printer: Printer) -> None:
    """List the installed rigs."""
    printer.perform(rig_commands.list_rigs, "list")


@rig.command()
@click.argument("identifier", metavar="RIG")
@plain_printer_options
def check(identifier: str, printer: Printer) -> None:
    """Run all of a rig's checks."""
    printer.perform(lambda: rig_commands.check_rig(identifier), "check")
