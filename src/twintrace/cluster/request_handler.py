"""Answers the requests of callers, inside the daemon, and hands jobs to Dask."""

import asyncio
import os
import shutil
from pathlib import Path
from typing import Any, cast

from distributed import Client
from msgspec.structs import replace

from twintrace import __version__
from twintrace.cluster import job_files, jobs
from twintrace.cluster.connection import CERTIFICATES_VARIABLE, SCHEDULER_VARIABLE
from twintrace.cluster.job_task import perform
from twintrace.cluster.nodes import OWN, PLACE
from twintrace.model import cluster_requests as requests
from twintrace.model.errors import InvalidError
from twintrace.store import database
from twintrace.store.run_record import JOB_VARIABLE
from twintrace.system.files import write_atomically
from twintrace.system.machine_locks import ALONE_VARIABLE
from twintrace.system.paths import data_folder

# Above that of any task, or a job could wait for ever behind the tasks of others.
_PRIORITY = 1_000_000


class RequestHandler:
    def __init__(self, client: Client, owner: str, environment: dict[str, str], cluster: tuple[str, Path]) -> None:
        """`cluster` is the scheduler's address and the certificates for it."""
        self._client, self._owner, self._environment = client, owner, environment
        self._cluster = {SCHEDULER_VARIABLE: cluster[0], CERTIFICATES_VARIABLE: str(cluster[1])}
        self._seeing_through: set[asyncio.Task[None]] = set()
        self._is_closed = False

    async def answer(self, version: str, request: bytes) -> bytes:
        if version != __version__:
            raise InvalidError(f"the daemon is twintrace {__version__} and the caller {version}; use one version")
        asked: requests.Request = requests.unpack(request, cast(Any, requests.Request))
        if isinstance(asked, requests.Submit):
            return requests.pack(await self._submit(asked))
        return requests.pack(await asyncio.to_thread(_answer, asked))

    async def _submit(self, job: requests.Submit) -> str:
        if self._is_closed:
            raise InvalidError("the daemon is stopping")
        job = replace(job, cwd=job.cwd or str(Path.home()), environment=self._environment_of(job))
        await asyncio.to_thread(jobs.add, job, self._owner)
        task = asyncio.create_task(self._see_through(job))
        self._seeing_through.add(task)
        task.add_done_callback(self._seeing_through.discard)
        return job.id

    def _environment_of(self, job: requests.Submit) -> dict[str, str]:
        given = job.environment if job.is_local else self._environment | job.environment
        # The caller may itself be a job.
        kept = {name: value for name, value in given.items() if name not in (*self._cluster, ALONE_VARIABLE)}
        ours = {JOB_VARIABLE: job.id, "TWINTRACE_DATA_DIR": str(data_folder())}
        return kept | ours | ({ALONE_VARIABLE: "1"} if job.share == "alone" else self._cluster)

    async def _see_through(self, job: requests.Submit) -> None:
        # A command that only looks at the runner should not queue behind its work.
        resources = {OWN: 1} if job.kind == "exec" else {OWN: 1, PLACE: 1}
        try:
            await self._client.submit(perform, job, key=f"job-{job.id}", resources=resources, priority=_PRIORITY)
        except Exception as error:
            if not self._is_closed:
                await asyncio.to_thread(jobs.advance, job.id, "failed", f"The cluster gave the job up: {error}")
                await asyncio.to_thread(job_files.remove_inputs, jobs.folder_of(job.id))

    async def close(self) -> None:
        """Asks each command to end, and waits a while for that."""
        self._is_closed = True
        for job in jobs.active():
            if not (mark := jobs.cancel_mark(job.id)).exists():
                write_atomically(mark, jobs.INTERRUPTED.encode())
        if self._seeing_through:
            await asyncio.wait(self._seeing_through, timeout=jobs.GRACE_SECONDS + 2)


def _answer(request: requests.Request) -> object:
    match request:
        case requests.Open():
            identifier = jobs.open_folder()
            return requests.Opened(identifier, str(jobs.folder_of(identifier).resolve() / job_files.TREE))
        case requests.Upload():
            with (jobs.folder_of(request.id) / job_files.INPUTS).open("ab") as file:
                file.write(request.content)
        case requests.Follow():
            return jobs.follow(request)
        case requests.Download():
            if not (path := jobs.folder_of(request.id) / job_files.RESULTS).exists():
                raise InvalidError(f"the job {request.id} has no results to fetch")
            with path.open("rb") as results:
                return os.pread(results.fileno(), requests.CHUNK_BYTES, request.offset)
        case requests.Discard():
            (jobs.folder_of(request.id) / job_files.RESULTS).unlink(missing_ok=True)
            if not database.get(jobs.SOURCE, request.id):
                shutil.rmtree(jobs.folder_of(request.id), ignore_errors=True)
        case requests.Cancel():
            return jobs.cancel(request.id)
    return None
