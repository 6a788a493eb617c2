"""`twintrace worktree`."""

from collections.abc import Iterable
from typing import Any

import click

from twintrace.cli.envelope import Printer, plain_printer_options
from twintrace.cli.tables import aligned
from twintrace.tasks import worktree_commands as api


def _table(result: dict[str, Any]) -> Iterable[str]:
    rows = [
        (
            each["handle"],
            "held" if each["state"] == "running" else each["state"],
            (each.get("task") or {}).get("state", ""),
            "yes" if each.get("unsaved") else "no",
            each["path"] or "",
        )
        for each in result["worktrees"]
    ]
    return aligned([("worktree", "state", "task", "unsaved", "path"), *rows]) if rows else ["No worktree is held."]


def _closed(result: dict[str, Any]) -> list[str]:
    kept = f"Its work is on the branch {result['branch']}." if result["branch"] else "It had no work to keep."
    return [f"{result['handle']} is closed. {kept}"]


@click.group()
def worktree() -> None:
    """List and close the worktrees of agent tasks."""


@worktree.command("list")
@click.option("--all", "every", is_flag=True, help="Also those that were closed.")
@plain_printer_options
def list_all(every: bool, printer: Printer) -> None:
    """List the worktrees that are held."""
    printer.perform(lambda: api.list_worktrees(every=every), "list", text=_table)


@worktree.command()
@click.argument("name", metavar="TASK|HANDLE|BRANCH|PATH")
@click.option("--save", is_flag=True, help="First commit unsaved work to the task's branch.")
@click.option("--force", is_flag=True, help="Drop unsaved work.")
@plain_printer_options
def close(name: str, save: bool, force: bool, printer: Printer) -> None:
    """Remove a worktree and keep its branch. It refuses to drop unsaved work."""
    printer.perform(lambda: api.close_worktree(name, save=save, force=force), "close", text=_closed)
