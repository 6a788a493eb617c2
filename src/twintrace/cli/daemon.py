"""`twintrace daemon`."""

from pathlib import Path
from typing import Any

import click

from twintrace.cli.job_output import follow_option, print_cancelled, sinks, standing
from twintrace.cli.options import PATH, json_option
from twintrace.cli.output import echo, echo_json
from twintrace.core.words import counted, truncate
from twintrace.model.cluster import DaemonReport
from twintrace.remote import daemon as api

_PORT = click.IntRange(1, 65535)
_MAX_COMMAND_WIDTH = 70
_cores_option = click.option("--cores", type=click.IntRange(1, 256), help="How many cores to use.  [default: all]")


@click.group()
def daemon() -> None:
    """Run jobs in the background, for this machine and for others."""


def _summary(report: DaemonReport) -> str:
    if report.state == "stopped":
        return "No daemon is running."
    where = f"The daemon is at {report.address} (process {report.pid})"
    if report.error:
        return f"{where}, but is silent: {report.error}"
    cores = sum(worker.cores for worker in report.workers)
    return f"{where}, with {counted(len(report.workers), 'worker')} and {counted(cores, 'core')}."


@daemon.command()
@click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
@click.option("--port", type=_PORT, help="The port that callers name.  [default: the last one, or a free one]")
@click.option("--dask-port", type=_PORT, help="The scheduler's port.  [default: the last one, or a free one]")
@_cores_option
@click.option("--foreground", is_flag=True, help="Stay in the foreground, as under systemd.")
@json_option
def start(foreground: bool, as_json: bool, **given: Any) -> None:
    """Start the daemon. It answers only callers that have its certificates."""
    options = api.Options(**{name: value for name, value in given.items() if value is not None})
    if foreground:
        return api.serve(options, lambda: echo("The daemon is ready.", error=True))
    is_new, report = api.start(options), api.status()
    return echo_json(report) if as_json else echo(_summary(report) + (" It was already running." if not is_new else ""))


@daemon.command()
@json_option
def status(as_json: bool) -> None:
    """Show the daemon, its workers and its latest jobs."""
    report = api.status()
    if as_json:
        return echo_json(report)
    echo(_summary(report))
    for job in report.jobs:
        command = " ".join(job.command.split())
        echo(f"{job.job_id}  {job.status:<9}  {truncate(command, _MAX_COMMAND_WIDTH, '...')}")
        if note := job.stale_reason or job.progress:
            echo(f"  {note}")
    return None


@daemon.command()
@click.option("--force", is_flag=True, help="Interrupt the jobs that have not ended.")
def stop(force: bool) -> None:
    """Stop the daemon. Its job list is kept."""
    echo("The daemon has stopped." if api.stop(force=force) else "No daemon is running.")


@daemon.command()
@click.argument("job")
def cancel(job: str) -> None:
    """End a job, and all that it started."""
    print_cancelled(api.cancel(job))


@daemon.command()
@click.argument("job")
@follow_option
def logs(job: str, follow: bool) -> None:
    """Print what a job has printed."""
    echo(standing(api.logs(job, sinks(), follow=follow)), error=True)


@daemon.command()
@click.argument("folder", type=PATH, required=False)
@click.option("--renew", is_flag=True, help="Make new ones, which locks out everyone who has the old.")
def certificates(folder: Path | None, renew: bool) -> None:
    """Make the certificates. Those that a caller needs are written to FOLDER."""
    echo(f"Certificates: {api.certificates(folder, renew=renew)}")
    echo("Whoever has them can run any command as you on this machine.")


@daemon.command()
@click.argument("address")
@click.option(
    "--certificates", type=PATH, metavar="FOLDER", help="From `daemon certificates`.  [default: the local daemon's]"
)
@click.option("--host", help="The address at which the daemon reaches this machine.  [default: loopback]")
@_cores_option
def join(address: str, certificates: Path | None, host: str | None, cores: int | None) -> None:
    """Work for the daemon at HOST:PORT, until it stops or Ctrl-C."""
    api.join(address, certificates, host, cores, lambda own: echo(f"Joined {address} as {own}.", error=True))
