"""`twintrace activity`."""

from collections.abc import Iterator
from typing import Any

import click

from twintrace.activity import queries as api
from twintrace.cli.envelope import Printer, plain_printer_options
from twintrace.cli.output import echo
from twintrace.cli.tables import aligned
from twintrace.model.activity import ActivityItem, Report, Watched

_MOST_LIFTED = 20
_KINDS = {
    "watch": "watch",
    "follow": "watch",
    "artifacts": "artifacts",
    "reconcile": "repair",
    "retry": "repair",
    "cancel": "repair",
}


def _summary(report: Report) -> str:
    counts = report.counts
    return (
        f"activity: total={counts['total']} executing={counts['active']} (running={counts['running']} "
        f"queued={counts['queued']}) open_resources={counts['open_resources']} failed={counts['failed']} "
        f"stale={counts['stale']}"
    )


def _table(items: list[ActivityItem]) -> Iterator[str]:
    rows = [(item.id, item.state, item.kind, item.updated_at or item.created_at) for item in items]
    heading, *lines = aligned([("id", "state", "kind", "updated"), *rows])
    yield heading
    for item, line in zip(items, lines, strict=True):
        yield line
        if item.progress:
            yield f"  progress: {' '.join(item.progress.split())}"
        if item.reason:
            yield f"  why: {' '.join(item.reason.split())}"
        yield from (f"  next: {action.label}: {action.command}" for action in item.next_actions[:2])


def _lines(report: Report) -> Iterator[str]:
    yield _summary(report)
    if report.partial:
        yield "partial: some work could not be seen, so it is not known to be safe to do maintenance"
    if report.store_error:
        yield f"unreadable store: {report.store_error}"
    for runner in report.runner_federation.runners:
        if runner.error:
            yield f"unreachable runner: {runner.runner_id}: {runner.error}"
    if omitted := report.truncation.items_omitted:
        stale = report.truncation.stale_items_omitted
        yield f"truncated: {omitted} more ({stale} stale); see `twintrace activity list --all --limit N`"
    yield from _table(report.items) if report.items else ["Nothing to show."]
    for item in report.items if report.command == "activity.show" else ():
        facts = [("command", item.command), ("folder", item.cwd)]
        facts += [(each.kind, each.uri) for each in item.artifacts + item.evidence]
        yield from (f"  {name}: {value}" for name, value in facts if value)


def _lifted(items: list[ActivityItem]) -> dict[str, Any]:
    """What Homeboy's envelope repeats from the items, for programs that do not know this command."""
    items = items[:_MOST_LIFTED]

    def refs(names: list[str | None], *command: str) -> list[dict[str, str]]:
        return [{"id": name, "status_command": " ".join(["twintrace", *command, name])} for name in names if name]

    tasks = [item for item in items if item.source_store == "agent-task.lifecycle"]
    runs = refs([item.refs.run_id for item in items if item not in tasks], "activity", "show")
    actions = dict.fromkeys(action for item in items for action in item.next_actions)
    lifted = {
        "run": runs[0] if runs else None,
        "refs": {
            "runs": runs,
            "jobs": refs([item.refs.runner_job_id for item in items], "activity", "show"),
            "agent_tasks": refs([item.id for item in tasks], "agent-task", "status"),
        },
        "next_actions": [
            {"label": each.label, "command": each.command, "kind": _KINDS.get(each.label.split()[0], "show")}
            for each in actions
        ],
        "artifacts": [each for item in items for each in item.artifacts],
        "evidence": [each for item in items for each in item.evidence],
    }
    return {name: value for name, value in lifted.items() if value}


def _beside(report: Report) -> dict[str, Any]:
    # What is indented under an item would be in the envelope for the third time.
    table = "\n".join(line for line in _lines(report) if not line.startswith(" "))
    return {"summary": _summary(report), "presentation": {"stdout": table}} | _lifted(report.items)


_limit_option = click.option("--limit", type=click.IntRange(0), default=20, show_default=True, help="How many items.")
_all_option = click.option(
    "--all", "everything", is_flag=True, help="Show items in full, and do not leave stale ones out."
)
_runners_option = click.option("--no-runners", is_flag=True, help="Do not ask connected runners.")


def _list(limit: int, everything: bool, no_runners: bool, printer: Printer, operation: str | None) -> None:
    def work() -> Report:
        return api.list_activity(limit, everything=everything, runners=not no_runners)

    printer.perform(work, operation, text=_lines, beside=_beside, compact=True)


@click.group(invoke_without_command=True)
@_limit_option
@_all_option
@_runners_option
@plain_printer_options
def activity(limit: int, everything: bool, no_runners: bool, printer: Printer) -> None:
    """Show what is running and what has ended, here and on runners. It changes nothing."""
    if not click.get_current_context().invoked_subcommand:
        _list(limit, everything, no_runners, printer, None)


@activity.command("list")
@_limit_option
@_all_option
@_runners_option
@plain_printer_options
def list_items(limit: int, everything: bool, no_runners: bool, printer: Printer) -> None:
    """The same as `activity` alone."""
    _list(limit, everything, no_runners, printer, "list")


@activity.command()
@click.argument("identifier", metavar="ID")
@plain_printer_options
def show(identifier: str, printer: Printer) -> None:
    """Show one run, task, cook, job or worktree in full."""
    printer.perform(lambda: api.show_activity(identifier), "show", text=_lines, beside=_beside)


@activity.command()
@click.argument("identifier", metavar="ID")
@click.option("--timeout", metavar="DURATION", help="When to give up, such as 10m.")
@click.option("--interval", metavar="DURATION", default="2s", show_default=True, help="How often to look.")
@click.option("--notify", is_flag=True, help="Send a notification at the end.")
@plain_printer_options
def watch(identifier: str, timeout: str | None, interval: str, notify: bool, printer: Printer) -> None:
    """Wait for a run, job or task to end, and show its progress.

    Exits 0 if it succeeded or was cancelled, 1 if it ended otherwise, and 124 on a timeout.
    """
    from twintrace.cli.durations import parse_duration

    def work() -> Watched:
        return api.watch_activity(
            identifier,
            timeout=None if timeout is None else parse_duration(timeout, "--timeout", whole=True),
            interval=parse_duration(interval, "--interval", whole=True),
            notify=notify,
            on_poll=lambda line: echo(" ".join(line.split()), error=True),
        )

    printer.perform(
        work, "watch", text=lambda result: _table([result.item]), beside=lambda result: _lifted([result.item])
    )
