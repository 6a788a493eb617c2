"""`twintrace runner`."""

from pathlib import Path

import click

from twintrace.cli.job_output import cancelling, exit_as, follow_option, print_cancelled, print_started, sinks, standing
from twintrace.cli.options import PATH, json_option
from twintrace.cli.output import echo, echo_json
from twintrace.core.words import counted
from twintrace.remote import runners as api


@click.group()
def runner() -> None:
    """Reach a daemon on another machine."""


@runner.command()
@click.argument("name")
@click.argument("address", required=False)
@click.option("--certificates", type=PATH, metavar="FOLDER", help="What `daemon certificates FOLDER` wrote there.")
def connect(name: str, address: str | None, certificates: Path | None) -> None:
    """Connect to the daemon at HOST:PORT, under a name. One that is known needs only its name."""
    connected, status = api.connect(name, address, certificates)
    cores = sum(worker.cores for worker in status.workers)
    echo(f"Connected to {name} at {connected.address}, which has {counted(cores, 'core')}.")


@runner.command("list")
@json_option
def list_runners(as_json: bool) -> None:
    """List the runners that are known. `twintrace activity` asks them how they are."""
    known = api.list_runners()
    if as_json:
        return echo_json({"schema": "twintrace.runners/1", "runners": known})
    lines = [f"{each.name}  {each.address}  {'connected' if each.connected else 'disconnected'}" for each in known]
    return echo("\n".join(lines) or "No runners; see `twintrace runner connect`.")


@runner.command()
@click.argument("name")
@click.option("--forget", is_flag=True, help="Also delete its address and the certificates for it.")
def disconnect(name: str, forget: bool) -> None:
    """Stop asking a runner, and sending work to it. Its jobs go on."""
    api.disconnect(name, forget=forget)
    echo(f"{'Forgot' if forget else 'Disconnected from'} {name}.")


@runner.command("exec")
@click.argument("name")
@click.argument("command", nargs=-1, required=True)
@click.option("--cwd", metavar="FOLDER", help="A folder on the runner.  [default: its home]")
@click.option("--detach", is_flag=True, help="Print the job's id, and return.")
def execute(name: str, command: tuple[str, ...], cwd: str | None, detach: bool) -> None:
    """Run the command after `--` on a runner, and exit as it does. No files are sent, and no shell is used."""
    started = api.start_command(name, command, cwd)
    if detach:
        return print_started(started, name, "logs", as_json=False)
    with cancelling(lambda: api.cancel(name, started)):
        return exit_as(api.logs(name, started, sinks(), follow=True))


@runner.group("job")
def jobs() -> None:
    """Follow, fetch or cancel a job on a runner."""


@jobs.command()
@click.argument("name")
@click.argument("job")
@follow_option
def logs(name: str, job: str, follow: bool) -> None:
    """Print what a job has printed."""
    echo(standing(api.logs(name, job, sinks(), follow=follow)), error=True)


@jobs.command()
@click.argument("name")
@click.argument("job")
def fetch(name: str, job: str) -> None:
    """Wait for a job, and bring its results back. It must have been sent with --runner. Exits as the job did."""
    exit_as(api.fetch(name, job, sinks()))


@jobs.command()
@click.argument("name")
@click.argument("job")
def cancel(name: str, job: str) -> None:
    """End a job, and all that it started."""
    print_cancelled(api.cancel(name, job))
