"""Does one `RemoteTask`. It comes on standard input, so that no secret is written to disk."""

import math
import pickle
import platform
import sys
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from twintrace.model.errors import InvalidError
from twintrace.store.run_record import RunRecord
from twintrace.system.archives import MAX_BYTES, pack
from twintrace.system.pool import NotHereError
from twintrace.system.secrets import Secrets
from twintrace.system.signals import unwind_when_told_to_end
from twintrace.workload.leases import leased
from twintrace.workload.overlays import lock_checkouts
from twintrace.workload.plan import Plan, check_ready
from twintrace.workload.remote_tasks import Done, RemoteTask
from twintrace.workload.run import Run
from twintrace.workload.series import Series

_CANNOT_START = (126, 127)


class _DistantSeries(Series):
    """A run that proved nothing may only have lacked a program, so it is not held against the component."""

    def attempt(self, plan: Plan, *, in_full: bool = False) -> Run:
        run = super().attempt(plan, in_full=in_full)
        if run.results.status == "error" or run.exit_code in _CANNOT_START:
            raise InvalidError(run.results.failure or f"the runner exited with {run.exit_code}")
        for artifact in run.results.artifacts:
            if not Path(artifact.path).is_relative_to(plan.artifact_root):
                raise NotHereError(f'the artifact "{artifact.label}" is outside the run\'s folder', holds_for_all=True)
        return run


def perform(task: RemoteTask, scratch: Path, is_copy: bool) -> Done:
    """Unless it is on a copy, the command holds the checkout's lock and the leases."""
    secrets, record = Secrets(task.plans[0].secrets.names), RunRecord("runs")
    first, *others = (
        replace(plan, secrets=secrets, request=replace(plan.request, artifact_root=scratch)) for plan in task.plans
    )
    with ExitStack() as stack:
        runner = Series(record, {}, lambda message: None)
        if is_copy:
            patched = [each.component_path for plan in others for each in plan.overlays]
            stack.enter_context(lock_checkouts([first.component.path], patched))
            runner = _DistantSeries(record, stack.enter_context(leased(first)), runner.progress)
            check_ready(first)
        outcome = runner.perform(first, *others)
    (kept := scratch / record.id).mkdir(exist_ok=True)
    return Done(outcome, platform.node(), runner.runs, pack(kept, limit=MAX_BYTES if is_copy else math.inf), kept)


def main() -> None:
    unwind_when_told_to_end()
    task, scratch, is_copy = pickle.load(sys.stdin.buffer)
    answer: Done | Exception
    try:
        answer = perform(task, scratch, is_copy)
    except InvalidError as error:
        answer = InvalidError(task.plans[0].secrets.text(str(error)), error.code)
    except NotHereError as error:
        answer = error
    pickle.dump(answer, sys.stdout.buffer)


if __name__ == "__main__":
    main()
