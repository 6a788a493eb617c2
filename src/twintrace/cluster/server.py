"""The processes of a cluster: the daemon, with its scheduler, worker and routes, and a worker that joins one."""

import asyncio
import ipaddress
import os
import socket
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass

from distributed import Client, Nanny

from twintrace import __version__
from twintrace.cluster import daemon, job_files, jobs, nodes
from twintrace.cluster.connection import security
from twintrace.cluster.endpoint import Endpoint
from twintrace.cluster.request_handler import RequestHandler
from twintrace.cluster.routes import Route, serve_routes
from twintrace.model.cluster import DaemonFile, JobList, Status, WorkerStatus, format_address
from twintrace.model.errors import InvalidError
from twintrace.system.owners import owning
from twintrace.system.paths import data_folder

_MAX_JOBS = 256


@dataclass(frozen=True)
class Activity:
    """The view of all work on this machine, which another package gives."""

    listing: Route
    item: Route
    is_idle: Callable[[], bool]


def _listen(host: str, port: int | None, earlier: int) -> socket.socket:
    """Unless a port is named, the last daemon's is tried first, since callers know it."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if port is None:
        with suppress(OSError):
            return socket.create_server((host, earlier), family=family)
    try:
        return socket.create_server((host, port or 0), family=family)
    except OSError as error:
        raise InvalidError(
            f"cannot listen on {format_address(host, port or 0)}: {os.strerror(error.errno or 0)}"
        ) from None


def _status(scheduler: nodes.ClosedScheduler) -> Status:
    workers = [
        WorkerStatus(address=each.address, cores=each.nthreads, pid=each.pid, is_own=nodes.OWN in each.resources)
        for each in list(scheduler.workers.values())
    ]
    return Status(version=__version__, dask_port=scheduler.port, workers=workers)


def _clear_away() -> None:
    jobs.close_interrupted()
    for name in (job_files.INPUTS, job_files.TREE):
        for path in data_folder().glob(f"jobs/*/{name}"):
            job_files.remove_inputs(path.parent)


async def _until_ended(nanny: Nanny, asked: asyncio.Event) -> None:
    """Without its nanny, a process would stay and do no work."""
    ends = [asyncio.create_task(each) for each in (asked.wait(), nanny.finished())]  # type: ignore[no-untyped-call]
    await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)


async def _serve(options: daemon.Options, activity: Activity, owner: str, ready: Callable[[], None]) -> None:
    # Before Dask adds to it.
    environment = dict(os.environ)
    host, earlier, ours = nodes.own_address(options.host), daemon.last_known(), daemon.credentials("daemon")
    ending = nodes.asked_to_end()
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(_listen(host, options.port, earlier.port if earlier else 0))
        with _listen(host, options.dask_port, earlier.dask_port if earlier else 0) as trial:
            dask_port = trial.getsockname()[1]
        stack.callback(_clear_away)
        scheduler = await stack.enter_async_context(
            nodes.ClosedScheduler(
                host=format_address(host, dask_port), protocol="tls", security=security(ours), dashboard=False
            )
        )
        # With one core, a long job must still not keep every other waiting.
        resources = {nodes.OWN: _MAX_JOBS, nodes.PLACE: max(2, options.cores)}
        nanny = await stack.enter_async_context(nodes.nanny(scheduler.address, host, ours, options.cores, resources))
        client = await stack.enter_async_context(
            Client(scheduler.address, security=security(ours), asynchronous=True, set_as_default=False)  # type: ignore[no-untyped-call]
        )
        handler = RequestHandler(client, owner, environment, (scheduler.address, ours.folder))
        routes: dict[str, Route] = {
            "/status": lambda: _status(scheduler),
            "/jobs": lambda: JobList(jobs=jobs.entries(), is_idle=activity.is_idle()),
            "/activity": activity.listing,
            "/activity/(.+)": activity.item,
        }
        port = listener.getsockname()[1]
        stack.callback(serve_routes(listener, ours, routes, handler.answer).stop)
        daemon.announce(DaemonFile(owner=owner, pid=os.getpid(), host=host, port=port, dask_port=dask_port))
        ready()
        await _until_ended(nanny, ending)
        await handler.close()


def serve(options: daemon.Options, activity: Activity, ready: Callable[[], None]) -> None:
    """Until a signal asks it to end."""
    with daemon.only_one():
        daemon.ensure_certificates()
        nodes.configure()
        _clear_away()
        with owning() as owner:
            asyncio.run(_serve(options, activity, owner, ready))


def join(endpoint: Endpoint, host: str | None, cores: int, ready: Callable[[str], None]) -> None:
    """Works for a daemon until that stops, or a signal asks it to end."""
    status = endpoint.status()
    if status.version != __version__:
        raise InvalidError(f"the daemon is twintrace {status.version} and this is {__version__}; use one version")
    theirs = socket.getaddrinfo(endpoint.host, 0)[0][4][0]
    if not host and not ipaddress.ip_address(theirs).is_loopback:
        raise InvalidError(f"give --host, the address of this machine at which {endpoint.host} can reach it")
    own, scheduler = nodes.own_address(host or str(theirs)), f"tls://{format_address(endpoint.host, status.dask_port)}"

    async def work() -> None:
        ending = nodes.asked_to_end()
        async with nodes.nanny(scheduler, own, endpoint.credentials, cores, {}) as nanny:
            ready(nanny.worker_address)
            await _until_ended(nanny, ending)

    nodes.configure()
    try:
        asyncio.run(work())
    except (OSError, RuntimeError) as error:
        raise InvalidError(f"cannot join the scheduler at {scheduler}: {error.__cause__ or error}") from None
