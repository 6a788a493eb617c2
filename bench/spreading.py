"""What it costs to send one task to a worker: in waiting, and in the processes that all tasks pass through."""

import os
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import psutil
from measure import Row, seconds

from twintrace.api.doctor import DEMO
from twintrace.api.inputs import load_scenario
from twintrace.api.staging import Access, as_run, resolve_builds, staged
from twintrace.browser.stage import Stage
from twintrace.cluster import daemon
from twintrace.cluster.connection import CERTIFICATES_VARIABLE, SCHEDULER_VARIABLE

ROUNDS = 60


@contextmanager
def own_daemon(folder: Path) -> Iterator[tuple[dict[str, str], psutil.Process]]:
    """Gives the variables of a job, and the scheduler's process."""
    with patch.dict(os.environ, TWINTRACE_DATA_DIR=str(folder)):
        daemon.start(daemon.Options(cores=1))
        try:
            found = daemon.running()
            variables = {
                SCHEDULER_VARIABLE: f"tls://{found.host}:{found.dask_port}",
                CERTIFICATES_VARIABLE: str(daemon.credentials().folder),
            }
            yield variables, psutil.Process(found.pid)
        finally:
            daemon.stop(force=True)


def tasks(work: Path) -> Iterator[Row]:
    scenario, access = as_run(load_scenario(DEMO / "session.json")), Access(workers=1)
    builds = resolve_builds(None, str(DEMO / "candidate"), access)

    def replay(stage: Stage) -> None:
        if stopped := stage.start("candidate", scenario).result().recording.invalid:
            sys.exit(stopped.reason)

    with own_daemon(work / "spreading") as (variables, scheduler), ExitStack() as stack:
        local = stack.enter_context(staged(builds, "controlled", scenario.state_keys, access))
        with patch.dict(os.environ, variables):
            spread = stack.enter_context(staged(builds, "controlled", scenario.state_keys, access))
        replay(spread)
        if not any("headless" in each.name() or "chrom" in each.name() for each in scheduler.children(recursive=True)):
            sys.exit("the replay did not run on the daemon's worker")
        replay(local)

        # Any function of one argument is a job. By turns, so that whatever else the machine does slows both alike.
        for title, task in (
            ("An empty task on a worker", lambda stage: stage.pool.submit(callable).result()),
            ("One replay on a worker, browser open", replay),
        ):
            rounds = [[seconds(partial(task, stage), 1) for stage in (spread, local)] for _ in range(ROUNDS)]
            ours, theirs = (1000 * statistics.median(each) for each in zip(*rounds, strict=True))
            yield Row(title, ours, "The local pool", theirs, "ms")

        before = time.process_time(), sum(scheduler.cpu_times()[:2])
        for _ in range(ROUNDS):
            replay(spread)
        after = time.process_time(), sum(scheduler.cpu_times()[:2])
        command, scheduling = (1000 * (end - start) / ROUNDS for start, end in zip(before, after, strict=True))
        yield Row("Processor time of the command, for each replay sent", command, "Of the scheduler", scheduling, "ms")
