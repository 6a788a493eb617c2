"""Asking every connected runner what it is doing. Nothing is written, and Dask is not loaded."""

import threading
import time

from twintrace.cluster import runners
from twintrace.model.cluster import JobEntry, JobList
from twintrace.model.errors import InvalidError
from twintrace.model.records import Record, RunnerJobs
from twintrace.store.database import timestamp


def _record(name: str, job: JobEntry) -> Record:
    return Record(
        source="runner.session",
        id=job.durable_run_id or job.job_id,
        kind=job.kind,
        state="stale" if job.stale_reason else job.status,
        created_at=timestamp(job.started_at_ms),
        updated_at=timestamp(job.updated_at_ms),
        finished_at=None if job.finished_at_ms is None else timestamp(job.finished_at_ms),
        run_id=job.durable_run_id,
        job_id=job.job_id,
        runner_id=name,
        transport=job.source,
        command=job.command,
        cwd=job.cwd,
        progress=job.stale_reason or job.progress,
    )


def _ask(name: str, timeout_seconds: float) -> RunnerJobs:
    try:
        if not (runner := runners.load(name)).connected:
            return RunnerJobs(runner_id=name, connected=False)
        answer = runners.endpoint_of(runner).get("/jobs", JobList, timeout_seconds)
        jobs = [_record(name, job) for job in answer.jobs]
    except (InvalidError, OSError, ValueError, OverflowError) as error:
        # One whose file is damaged may well be at work, so it counts as connected and silent.
        return RunnerJobs(runner_id=name, connected=True, error=str(error))
    return RunnerJobs(runner_id=name, connected=True, jobs=jobs, is_idle=answer.is_idle)


def ask_runners(timeout_seconds: float) -> list[RunnerJobs]:
    """One entry for each known runner, within the time for all of them together."""
    deadline, silence = time.monotonic() + timeout_seconds, f"no answer within {timeout_seconds:g} s"
    answers = {name: RunnerJobs(runner_id=name, connected=True, error=silence) for name in runners.names()}

    def ask(name: str) -> None:
        answers[name] = _ask(name, timeout_seconds)

    # A socket's timeout bounds neither a name's look-up nor a trickle of bytes, and a pool would be joined at exit.
    threads = [threading.Thread(target=ask, args=(name,), daemon=True) for name in answers]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    return list(answers.values())
