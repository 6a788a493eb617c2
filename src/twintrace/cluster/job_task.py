"""The Dask task that carries out a job: it waits for its turn on the machine, and runs the command."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from distributed import secede

from twintrace.cluster import job_files, jobs
from twintrace.model.cluster_requests import Submit
from twintrace.model.errors import InvalidError
from twintrace.model.records import ACTIVE
from twintrace.system import machine_locks
from twintrace.system.processes import Child

# These may have changed something outside their own output, so only the user may start them again.
_UNREPEATABLE = ("exec", "agent-task")
_SECONDS_BETWEEN_LOOKS = 0.2


class _CancelledError(Exception):
    pass


def _check(job: Submit) -> None:
    if jobs.cancel_mark(job.id).exists():
        raise _CancelledError


@contextmanager
def _turn(job: Submit) -> Iterator[None]:
    """Jobs have a lock of their own: one that held the cores' would keep its own tasks out once a timed job waited."""
    with ExitStack() as held:
        # A command that looks at a long job, or cancels it, must not wait behind a timed one that waits for that job.
        is_shared, overtakes = job.share == "shared", job.kind == "exec"
        held.enter_context(
            machine_locks.turn("jobs", shared=is_shared, check=partial(_check, job), overtakes=overtakes)
        )
        if job.share == "alone":
            held.enter_context(machine_locks.alone(partial(_check, job)))
        yield


def _run(job: Submit) -> int:
    folder, (program, *arguments) = jobs.folder_of(job.id), job.command
    # -P keeps a `twintrace` in the job's folder from being imported in place of ours.
    command = [sys.executable, "-P", "-m", program, *arguments] if program == "twintrace" else job.command
    with (folder / "stdout").open("wb") as stdout, (folder / "stderr").open("ab") as stderr:
        child = Child(
            command, cwd=Path.home() / (job.cwd or ""), environment=job.environment, stdout=stdout, stderr=stderr
        )
    try:
        while True:
            with suppress(subprocess.TimeoutExpired):
                code = child.process.wait(_SECONDS_BETWEEN_LOOKS)
                return code if code >= 0 else 128 - code
            _check(job)
    finally:
        child.stop(jobs.GRACE_SECONDS if child.process.returncode is None else 0)


def _say(job: Submit, message: str) -> None:
    with (jobs.folder_of(job.id) / "stderr").open("a", errors="replace") as stderr:
        print(message, file=stderr)


def _attempt(job: Submit, earlier: int) -> int | None:
    folder = jobs.folder_of(job.id)
    if earlier and job.kind.startswith(_UNREPEATABLE):
        raise InvalidError("its worker died, and it may not be safe to run this command twice")
    if earlier:
        _say(job, "The job's worker died, so the command starts again.")
    jobs.advance(job.id, "queued", "Waiting for its turn on the machine")
    with _turn(job):
        if not jobs.advance(job.id, "running", attempt=earlier + 1):
            return None
        _check(job)
        if job.outputs is None:
            return _run(job)
        job_files.lay_out(folder)
        try:
            return _run(job)
        finally:
            job_files.pack_results(folder, job.outputs)
            jobs.note_results(job.id)


def perform(job: Submit) -> None:
    """Dask calls it again if the worker dies."""
    # The command mostly waits for tasks of its own, which need this thread's place.
    secede()  # type: ignore[no-untyped-call]
    try:
        record = jobs.get(job.id)
        if record.state in ACTIVE and (code := _attempt(job, record.details["attempt"])) is not None:
            reason = jobs.failure_reason(job.id) if code else None
            jobs.advance(job.id, "failed" if code else "succeeded", reason, exit_code=code)
    except _CancelledError:
        if jobs.cancel_mark(job.id).read_text() == jobs.INTERRUPTED:
            jobs.advance(job.id, "failed", jobs.INTERRUPTED, interrupted=True)
        jobs.advance(job.id, "cancelled")
    except (InvalidError, OSError, ValueError) as error:
        message = f"The job could not be carried out: {error}".encode(errors="replace").decode()
        _say(job, message)
        jobs.advance(job.id, "failed", message)
    finally:
        job_files.remove_inputs(jobs.folder_of(job.id))
