"""`twintrace agent-task`."""

from collections.abc import Callable, Iterator
from functools import partial, wraps
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import click

from twintrace.cli.activity import watch
from twintrace.cli.durations import parse_duration
from twintrace.cli.envelope import Printer, plain_printer_options
from twintrace.cli.options import access_options, baseline_again_option
from twintrace.cli.output import echo
from twintrace.cli.tables import aligned
from twintrace.tasks import run as api

if TYPE_CHECKING:
    from twintrace.scenarios.config import Access

# Whatever follows the agent's name is the agent's.
_ENDS_IN_A_COMMAND = {"allow_interspersed_args": False}
_id_argument = click.argument("identifier", metavar="ID")


def _plain(line: str) -> str:
    return click.unstyle(line).rstrip("\r").expandtabs()


def _echo_output(lines: list[str]) -> None:
    echo("\n".join(f"  {_plain(line)}" for line in lines), error=True)


_OBSERVER = api.Observer(partial(echo, error=True), _echo_output)


def _reference_lines(task: api.Json) -> Iterator[str]:
    for each in task["artifacts"] + task["evidence"]:
        uri = unquote(each["uri"])
        yield f"  {each['kind']}: {uri.rpartition('@')[2] if each['kind'] == 'branch' else uri.removeprefix('file://')}"
    yield from (f"  next: {action['label']}: {action['command']}" for action in task["next_actions"])


def _status_lines(task: api.Json) -> Iterator[str]:
    yield f"{task['state'].upper()}: {task['sentence']}"
    yield f"  id: {task['id']}"
    if len(task["attempts"]) > 1:
        yield f"  attempts: {', '.join(each['state'] for each in task['attempts'])}"
    if task.get("worktree"):
        yield f"  worktree: {task['worktree']}"
    yield from _reference_lines(task)


def _log_lines(task: api.Json) -> Iterator[str]:
    if not task["logs"]:
        yield f"{task['id']} has no log."
    for log in task["logs"]:
        yield f"{'The end of ' if log['truncated'] else ''}{log['path']}:"
        yield from (f"  {_plain(line)}" for line in log["lines"])


def _reconcile_lines(result: api.Json) -> Iterator[str]:
    rows = [
        (each["id"], " -> ".join(filter(None, (each["state"], each["new_state"]))), each["sentence"])
        for each in result["tasks"]
    ]
    yield from aligned(rows) if rows else ["No task is stale."]
    if result["dry_run"] and any(each["new_state"] for each in result["tasks"]):
        yield "Nothing was written; --apply does it."


def _assignment_options(command: Callable[..., None]) -> Callable[..., None]:
    """Passes them to the command as one `assignment`, a function, so that a fault in them is printed as any other."""

    @click.option("--prompt", default="", metavar="TEXT", help="What to tell the agent.")
    @click.option(
        "--from", "start", default=".", metavar="REF", help="Where to start.  [default: HEAD with your edits]"
    )
    @click.option("--timeout", metavar="DURATION", help="The longest that the agent, or a gate's command, may take.")
    @click.option("--task-url", metavar="URL", help="The ticket that this is for.")
    @click.argument("words", metavar="-- COMMAND...", nargs=-1)
    @wraps(command)
    def with_assignment(
        words: tuple[str, ...], prompt: str, start: str, timeout: str | None, task_url: str | None, **rest: Any
    ) -> None:
        def assignment() -> api.Assignment:
            seconds = None if timeout is None else parse_duration(timeout, "--timeout")
            return api.Assignment(words, prompt, start, seconds, task_url)

        command(assignment=assignment, **rest)

    return with_assignment


@click.group()
def agent_task() -> None:
    """Have a coding agent work in a git worktree of its own."""


agent_task.add_command(watch)


@agent_task.command(context_settings=_ENDS_IN_A_COMMAND)
@_assignment_options
@plain_printer_options
def run(assignment: Callable[[], api.Assignment], printer: Printer) -> None:
    """Run a command once, and keep its edits as a branch and a patch.

    The prompt is its standard input, or takes the place of an argument {prompt} or {prompt_file}.
    """
    printer.perform(lambda: api.run_task(assignment(), _OBSERVER), "run", text=_status_lines)


@agent_task.command(context_settings=_ENDS_IN_A_COMMAND)
@click.option(
    "--gate",
    required=True,
    metavar="FOLDER|COMMAND",
    help="What must pass: a reduced run's folder, or a command that now fails.",
)
@click.option("--attempts", type=click.IntRange(1), default=3, show_default=True, help="How often the agent may try.")
@click.option("--protect", metavar="PATH", multiple=True, help="Files that no attempt may change.")
@click.option("--allow-test-changes", is_flag=True, help="Let the agent change tests and their configuration.")
@baseline_again_option
@_assignment_options
@access_options
@plain_printer_options
def cook(
    assignment: Callable[[], api.Assignment],
    gate: str,
    attempts: int,
    protect: tuple[str, ...],
    allow_test_changes: bool,
    baseline: str | None,
    access: "Access",
    printer: Printer,
) -> None:
    """Hand a failure to an agent until a gate passes.

    The prompt is its standard input, or takes the place of an argument {prompt} or {prompt_file}.
    """
    from twintrace.tasks import cook as cooking

    def work() -> api.Json:
        return cooking.cook(
            assignment(),
            gate,
            attempts=attempts,
            protect=protect,
            allow_test_changes=allow_test_changes,
            baseline=baseline,
            access=access,
            observer=_OBSERVER,
        )

    printer.perform(work, "cook", text=_status_lines)


@agent_task.command()
@click.option("--run", "identifier", required=True, metavar="ID", help="A task or a cook.")
@click.option("--attempts", type=click.IntRange(1), help="How many more a cook gets.  [default: as before]")
@click.option("--baseline", metavar="URL", help="The gate's baseline again, if its URL has a password or a token.")
@plain_printer_options
def retry(identifier: str, attempts: int | None, baseline: str | None, printer: Printer) -> None:
    """Run a task again, going on from the edits that it has made."""
    printer.perform(lambda: api.retry_task(identifier, attempts, _OBSERVER, baseline), "retry", text=_status_lines)


@agent_task.command()
@_id_argument
@plain_printer_options
def status(identifier: str, printer: Printer) -> None:
    """Show a task, or the latest attempt of a cook."""
    printer.perform(lambda: api.task_status(identifier), "status", text=_status_lines)


@agent_task.command()
@_id_argument
@click.option("--lines", type=click.IntRange(1), default=200, show_default=True, help="How many of each log.")
@plain_printer_options
def logs(identifier: str, lines: int, printer: Printer) -> None:
    """Show the end of what the agent and the gate wrote."""
    printer.perform(lambda: api.task_logs(identifier, lines), "logs", text=_log_lines)


@agent_task.command()
@_id_argument
@plain_printer_options
def artifacts(identifier: str, printer: Printer) -> None:
    """List a task's branch, patch and evidence."""
    printer.perform(
        lambda: api.task_artifacts(identifier),
        "artifacts",
        text=lambda task: [f"{task['id']}: {task['state']}", *_reference_lines(task)],
    )


@agent_task.command()
@_id_argument
@plain_printer_options
def cancel(identifier: str, printer: Printer) -> None:
    """End the agent and all that it started. Its edits are kept."""
    printer.perform(lambda: api.cancel_task(identifier), "cancel", text=_status_lines)


@agent_task.command()
@click.argument("identifier", metavar="[ID]", required=False)
@click.option("--dry-run", is_flag=True, help="Only say what would be done.  [default]")
@click.option("--apply", is_flag=True, help="Save the work and close the record.")
@plain_printer_options
def reconcile(identifier: str | None, dry_run: bool, apply: bool, printer: Printer) -> None:
    """Save the work of a killed task, and close its record. With no ID, of every one."""
    if dry_run and apply:
        raise click.UsageError("give --dry-run or --apply, but not both")
    printer.perform(lambda: api.reconcile_tasks(identifier, apply=apply), "reconcile", text=_reconcile_lines)
