"""This machine's daemon and its jobs."""

import os
from collections.abc import Callable
from pathlib import Path

from twintrace.cluster import daemon, jobs
from twintrace.cluster.client import Sink as Sink
from twintrace.cluster.client import relay
from twintrace.cluster.connection import require_extra
from twintrace.cluster.credentials import Credentials
from twintrace.cluster.daemon import Options as Options
from twintrace.cluster.endpoint import Endpoint, parse_address
from twintrace.model.cluster import DaemonReport, format_address
from twintrace.model.cluster_requests import Stream
from twintrace.model.errors import InvalidError
from twintrace.model.records import Record
from twintrace.system.files import read_bytes
from twintrace.system.pool import cores as count_cores

_STATUS_SECONDS = 5


def start(options: Options) -> bool:
    """Gives whether this call started it. One that is there already must be where it is asked to be."""
    require_extra()
    if not (found := daemon.running()):
        daemon.start(options)
        return True
    if options.host not in (found.host, Options().host) or options.port not in (found.port, None):
        address = format_address(found.host, found.port)
        raise InvalidError(f"a daemon is already running at {address}; `twintrace daemon stop` ends it")
    return False


def serve(options: Options, ready: Callable[[], None] = lambda: None) -> None:
    """Is the daemon, until a signal asks it to end."""
    require_extra()
    from twintrace.activity.queries import list_activity, show_activity
    from twintrace.cluster import server

    activity = server.Activity(
        listing=lambda: list_activity(runners=False),
        item=lambda identifier: show_activity(identifier, runners=False),
        is_idle=lambda: list_activity(limit=1, runners=False).zero_executing_work,
    )
    server.serve(options, activity, ready)


def stop(*, force: bool = False) -> bool:
    return daemon.stop(force=force)


def status(limit: int = 20) -> DaemonReport:
    report = DaemonReport(state="stopped", jobs=jobs.entries(limit))
    if found := daemon.running():
        report.state, report.address, report.pid = "running", format_address(found.host, found.port), found.pid
        try:
            report.workers = daemon.endpoint().status(_STATUS_SECONDS).workers
        except InvalidError as error:
            report.state, report.error = "silent", str(error)
    return report


def certificates(folder: Path | None = None, *, renew: bool = False) -> Path:
    """Makes them if there are none, and writes those that a caller needs to `folder`. Gives where those are."""
    require_extra()
    if renew and daemon.running():
        raise InvalidError("stop the daemon before you renew its certificates")
    daemon.ensure_certificates(renew=renew)
    ours = daemon.credentials()
    if not folder:
        return ours.folder
    for path in ours.files:
        if not renew and os.path.lexists(theirs := folder / path.name) and read_bytes(theirs) != read_bytes(path):
            raise InvalidError(f"{theirs} exists and is not this daemon's; choose another folder")
    ours.copy_to(folder)
    return folder


def join(
    address: str,
    certificates: Path | None = None,
    host: str | None = None,
    cores: int | None = None,
    ready: Callable[[str], None] = lambda address: None,
) -> None:
    """Is a worker of the daemon at `address`, until that stops."""
    require_extra()
    from twintrace.cluster import server

    credentials = Credentials(certificates.absolute()) if certificates else daemon.credentials()
    server.join(Endpoint(*parse_address(address), credentials), host, cores or count_cores(), ready)


def cancel(identifier: str) -> Record:
    return jobs.cancel(identifier)


def logs(identifier: str, sinks: dict[Stream, Sink], *, follow: bool = False) -> Record:
    return relay(jobs.follow, identifier, sinks, to_the_end=follow).job
