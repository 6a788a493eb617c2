"""Dask's scheduler and workers, set up so that they listen with mutual TLS and in no other way."""

import asyncio
import ipaddress
import logging
import signal
import socket
from pathlib import Path
from typing import Any

import dask
from distributed import Nanny, Scheduler, Worker

from twintrace.cluster.connection import security
from twintrace.cluster.credentials import Credentials
from twintrace.model.cluster import format_address
from twintrace.model.errors import InvalidError
from twintrace.system.paths import made_data_folder

OWN = "twintrace-own"
"""The resource that only a daemon's own worker has, since a job needs the daemon's disk."""
PLACE = "twintrace-job"

_SETTINGS = {
    # What is timed shares its machine with these processes, so they keep quiet.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.system-monitor.gil.enabled": False,
    # Dask's defaults would limit the threads of every program that a worker starts.
    "distributed.nanny.pre-spawn-environ": {},
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.scheduler.idle-timeout": None,
    "distributed.scheduler.no-workers-timeout": None,
}


class ClosedScheduler(Scheduler):
    def start_http_server(self, *_: Any, **__: Any) -> None:
        """Dask's HTTP server is outside its TLS, and no setting turns it off."""


class ClosedWorker(Worker):
    def start_http_server(self, *_: Any, **__: Any) -> None:
        """As for the scheduler."""


def _scratch() -> Path:
    (folder := made_data_folder() / "workers").mkdir(exist_ok=True, mode=0o700)
    return folder


def configure() -> None:
    dask.config.set(_SETTINGS | {"temporary-directory": str(_scratch())})
    logging.getLogger("distributed").setLevel(logging.WARNING)


def own_address(host: str) -> str:
    """Given a wildcard, Dask would look up a route to a public address, to have one to announce."""
    try:
        family, _, _, _, (address, *_) = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)[0]
        if ipaddress.ip_address(address).is_unspecified:
            raise InvalidError(f"--host {host} is every address; name the one at which others reach this machine")
        socket.create_server((address, 0), family=family).close()
    except (OSError, UnicodeError) as error:
        raise InvalidError(f"cannot listen on {host}: {getattr(error, 'strerror', error)}") from None
    return str(address)


def nanny(scheduler: str, host: str, credentials: Credentials, cores: int, resources: dict[str, int]) -> Nanny:
    """Keeps one worker process, and starts another when that dies."""
    return Nanny(
        scheduler,
        host=format_address(host, 0),
        protocol="tls",
        security=security(credentials),
        worker_class=ClosedWorker,
        nthreads=cores,
        resources=resources,
        # With a limit, Dask would spill to disk what it holds.
        memory_limit=0,
        local_directory=str(_scratch()),
        silence_logs=logging.WARNING,
        death_timeout=60,
    )


def asked_to_end() -> asyncio.Event:
    asked = asyncio.Event()
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(ending, asked.set)
    return asked
