"""The daemon and runners, and what it costs to send one task to a worker."""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import psutil
from floors import beside_starting, compared, in_turn, medians, ours, python
from measure import Row, twintrace
from tracing import component
from workloads import EMIT, PASSED

from twintrace.cluster import daemon
from twintrace.cluster.connection import CERTIFICATES_VARIABLE, SCHEDULER_VARIABLE
from twintrace.doctor import DEMO
from twintrace.scenarios.config import Access, resolve_builds
from twintrace.scenarios.inputs import load_scenario
from twintrace.scenarios.runner import ReplayRunner
from twintrace.scenarios.setup import as_run, open_runner

ROUNDS = 30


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


@contextmanager
def own_runner(folder: Path) -> Iterator[str]:
    """Gives its name."""
    with own_daemon(folder):
        address = json.loads(twintrace("daemon", "status", "--json"))["address"]
        twintrace("runner", "connect", "lab", address, says="Connected")
        yield "lab"


def jobs(work: Path) -> Iterator[Row]:
    folder = component(work, "sent", EMIT)

    def start_and_stop() -> None:
        try:
            twintrace("daemon", "start", "--json", says='"running"')
        finally:
            twintrace("daemon", "stop", says="stopped")

    with patch.dict(os.environ, TWINTRACE_DATA_DIR=str(work / "started")):
        dask = ("Importing Dask, for a scheduler and a worker", in_turn(*[python("import distributed")] * 2))
        yield compared("`daemon start` and `stop`", "One worker", start_and_stop, *dask, 1)
    with own_runner(work / "runner") as name, chdir(folder):
        looking = ours("daemon", "status", "--json", says='"running"'), ours("runner", "list", says=name)
        yield beside_starting(
            "`daemon status`, `runner list`, `connect`",
            "Loopback",
            *looking,
            ours("runner", "connect", name, says="Connected"),
        )
        yield beside_starting(
            "`runner exec`", "`echo`", ours("runner", "exec", name, "--", "echo", "there", says="there")
        )
        here, given = ("`trace` here", ours("trace", ".", "it", says=PASSED)), "A trivial workload"
        yield compared("`trace --runner`", given, ours("trace", ".", "it", "--runner", name, says=PASSED), *here)

        def detach() -> None:
            job = json.loads(twintrace("trace", ".", "it", "--detach"))["job_id"]
            twintrace("daemon", "logs", job, "--follow", says=PASSED)

        yield compared("`trace --detach`, then `daemon logs --follow`", given, detach, *here)


def tasks(work: Path) -> Iterator[Row]:
    scenario, access = as_run(load_scenario(DEMO / "session.json")), Access(workers=1)
    builds = resolve_builds(None, str(DEMO / "candidate"), access)

    def replay(runner: ReplayRunner) -> None:
        if stopped := runner.start("candidate", scenario).result().recording.invalid:
            sys.exit(stopped.reason)

    with own_daemon(work / "spreading") as (variables, scheduler), ExitStack() as stack:
        local = stack.enter_context(open_runner(builds, "controlled", scenario.state_keys, access))
        with patch.dict(os.environ, variables):
            spread = stack.enter_context(open_runner(builds, "controlled", scenario.state_keys, access))
        replay(spread)
        if not any("headless" in each.name() or "chrom" in each.name() for each in scheduler.children(recursive=True)):
            sys.exit("the replay did not run on the daemon's worker")
        replay(local)

        # Any function of one argument is a job.
        for given, task in (
            ("An empty task", lambda runner: runner.pool.submit(callable).result()),
            ("One replay, browser open", replay),
        ):
            there, here = medians((partial(task, spread), partial(task, local)), ROUNDS)
            yield Row("A task on a worker", given, 1000 * there, "The local pool", 1000 * here, "ms")

        def processor_ms(runner: ReplayRunner) -> float:
            """Of the processes that every task passes through."""
            before = time.process_time() + sum(scheduler.cpu_times()[:2])
            for _ in range(ROUNDS):
                replay(runner)
            return 1000 * (time.process_time() + sum(scheduler.cpu_times()[:2]) - before) / ROUNDS

        feature = "Processor time of the command and the scheduler"
        yield Row(feature, "One replay on a worker", processor_ms(spread), "The local pool", processor_ms(local), "ms")


SECTIONS = {"daemon": jobs, "spreading": tasks}
