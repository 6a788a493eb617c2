"""Doing the parts of a matrix: one after another, or in a daemon job on as many machines as there are."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from twintrace.cluster.connection import SCHEDULER_VARIABLE
from twintrace.cluster.spread import has_cluster, spread
from twintrace.system.machine_locks import alone
from twintrace.system.pool import Pool
from twintrace.workload.plan import Plan
from twintrace.workload.remote_tasks import Done, RemoteTask, RemoteTaskSpec, brought_back, obstacle, remote_task_for
from twintrace.workload.run import Run
from twintrace.workload.series import Paired, Series

Tasks = Sequence[tuple[str, Sequence[Plan]]]
"""Each is a label, and the plan of a cell or the two of a comparison."""
Outcomes = Iterator[tuple[Run | Paired, dict[str, str]]]
"""In order, each with the `machine` that it ran on if they were spread."""


@contextmanager
def perform_parts(runner: Series, tasks: Tasks) -> Iterator[Outcomes]:
    if not has_cluster():
        yield _in_turn(runner, tasks)
        return
    # A workload that ran twintrace would send out tasks that wait for the machine, which the workload has.
    added = runner.ports | {SCHEDULER_VARIABLE: ""}
    tasks = [
        (label, [replace(plan, extra_environment=plan.extra_environment | added) for plan in plans])
        for label, plans in tasks
    ]
    if reason := next(filter(None, (obstacle(plans[-1]) for _, plans in tasks)), None):
        runner.progress(f"The work stays on this machine: {reason}")
    else:
        with spread(RemoteTaskSpec(), 1, None, runner.progress) as pool:
            if pool.width > 1:
                yield _side_by_side(runner, tasks, pool)
                return
    with alone():
        yield _in_turn(runner, tasks)


def _in_turn(runner: Series, tasks: Tasks) -> Outcomes:
    for label, plans in tasks:
        runner.progress(label)
        yield runner.perform(*plans), {}


def _side_by_side(runner: Series, tasks: Tasks, pool: Pool[RemoteTask, Done]) -> Outcomes:
    waiting = deque(pool.submit(remote_task_for(*plans)) for _, plans in tasks)
    for number, (label, plans) in enumerate(tasks):
        runner.record.progress = f"{number} of {len(tasks)} done, on {pool.width} machines"
        runner.progress(label)
        done = waiting.popleft().result()
        yield brought_back(done, plans[0], runner), {"machine": done.machine}
