"""`twintrace runs`."""

from collections.abc import Iterator
from typing import Any

import click

from twintrace.activity import runs as api
from twintrace.cli.durations import parse_duration
from twintrace.cli.envelope import Printer, plain_printer_options
from twintrace.cli.tables import aligned
from twintrace.core.words import counted

_COLUMNS = ("id", "kind", "status", "started_at", "command")
_identifier = click.argument("identifier", metavar="ID")


@click.group()
def runs() -> None:
    """Look at the record of each run, and tidy up."""


@runs.command("list")
@click.option("--limit", type=click.IntRange(1, 10**9), default=20, show_default=True, help="How many runs.")
@click.option("--kind", help="Only those of one command, such as trace.")
@plain_printer_options
def list_all(limit: int, kind: str | None, printer: Printer) -> None:
    """List the latest runs."""

    def lines(result: dict[str, Any]) -> list[str]:
        return aligned([_COLUMNS, *([run[name] for name in _COLUMNS] for run in result["runs"])])

    printer.perform(lambda: api.list_runs(limit, kind), "list", text=lines)


@runs.command()
@_identifier
@plain_printer_options
def show(identifier: str, printer: Printer) -> None:
    """Show a run's record."""

    def lines(result: dict[str, Any]) -> list[str]:
        facts = result["run"] | result["run"]["metadata"]
        return aligned(fact for fact in facts.items() if isinstance(fact[1], str | int | float))

    printer.perform(lambda: api.show_run(identifier), "show", text=lines)


@runs.command()
@_identifier
@plain_printer_options
def artifacts(identifier: str, printer: Printer) -> None:
    """List the files that a run left."""

    def lines(result: dict[str, Any]) -> Iterator[str]:
        for artifact in result["artifacts"]:
            yield f"{artifact['kind']}: {artifact['uri']}" + (" (gone)" if not artifact["exists"] else "")
            yield from (f"  {file}" for file in artifact["files"] + (["and more"] if artifact["more"] else []))
        if not result["artifacts"]:
            yield "It kept no files."

    printer.perform(lambda: api.run_artifacts(identifier), "artifacts", text=lines)


@runs.command()
@_identifier
@click.option("--lines", "count", type=click.IntRange(1), default=200, show_default=True, help="How many of each log.")
@plain_printer_options
def logs(identifier: str, count: int, printer: Printer) -> None:
    """Show how a run ended, and what its workload printed."""

    def lines(result: dict[str, Any]) -> Iterator[str]:
        yield f"{result['status'].upper()}: {result['message'] or 'It left no message.'}"
        for log in result["logs"]:
            yield f"The end of {log['path']}:" if log["truncated"] else f"{log['path']}:"
            yield from (f"  {click.unstyle(line).expandtabs()}" for line in log["lines"])
        if result["report"]:
            yield f"Report: {result['report']}"

    printer.perform(lambda: api.run_logs(identifier, count), "logs", text=lines)


@runs.command()
@plain_printer_options
def reconcile(printer: Printer) -> None:
    """Mark as stale the runs whose processes have gone."""
    printer.perform(
        api.reconcile_runs,
        "reconcile",
        text=lambda result: [f"Stored as stale: {counted(result['count'], 'run')}.", *result["reconciled"]],
    )


@runs.command()
@click.option("--older-than", metavar="DURATION", default="30d", show_default=True, help="The age from which they go.")
@click.option("--apply/--dry-run", default=False, help="Delete, or only say what would go.  [default: dry run]")
@plain_printer_options
def prune(older_than: str, apply: bool, printer: Printer) -> None:
    """Forget old runs, jobs and agent tasks. The artifacts that they kept go too, and run folders stay."""
    from twintrace.activity.prune import prune_runs

    def lines(result: dict[str, Any]) -> list[str]:
        what = f"{counted(result['count'], 'record')} and {counted(result['artifact_count'], 'kept artifact')}"
        return [f"Removed {what}." if apply else f"--apply would remove {what}."]

    printer.perform(lambda: prune_runs(parse_duration(older_than, "--older-than"), apply=apply), "prune", text=lines)
