"""Having an agent try again and again, until a gate passes."""

import os
from collections.abc import Sequence
from pathlib import Path

from twintrace.model.errors import InvalidError
from twintrace.model.records import TASK_SCHEMA
from twintrace.model.tasks import Details, GatePlan, TaskPlan
from twintrace.scenarios.config import Access
from twintrace.tasks.attempts import UNOBSERVED, carry_out
from twintrace.tasks.gates import CommandGate, Gate, protected_paths
from twintrace.tasks.journal import holding
from twintrace.tasks.plan import check_text, plan_for
from twintrace.tasks.replay_gate import ReplayGate, keep_replay
from twintrace.tasks.run import Assignment, Json, Observer, describe_outcome


def cook(
    assignment: Assignment,
    gate: str,
    *,
    attempts: int = 3,
    protect: Sequence[str] = (),
    allow_test_changes: bool = False,
    baseline: str | None = None,
    access: Access = Access(),
    observer: Observer = UNOBSERVED,
) -> Json:
    """`gate` is a run folder with a reduced failure, or else a shell command.

    With a command, the agent may only add to the tests, unless `allow_test_changes`. With a run folder, `baseline`
    takes the place of the run's own.
    """
    if attempts < 1:
        raise InvalidError(f"a cook needs 1 attempt or more, not {attempts}")
    if not gate.strip():
        raise InvalidError("the gate is empty; give a run folder or a command")
    check_text(gate, *protect, *access.to_argv())
    is_replay = os.path.isdir(gate)  # noqa: PTH112 - Path raises for a command that is too long to be a name.
    if baseline is not None and not is_replay:
        raise InvalidError("--baseline is for a gate that is a run folder")
    plan = plan_for(assignment, is_cook=True)
    protected, tests = protected_paths(plan, protect, "" if is_replay else gate)
    plan.gate = keep_replay(plan.series, Path(gate), access, baseline) if is_replay else GatePlan(name=gate)
    plan.attempts, plan.gate.protected = attempts, protected
    if not is_replay and not allow_test_changes:
        plan.gate.protects_tests, plan.gate.tests = True, tests
    baseline_url = baseline if baseline and "://" in baseline else None
    with holding(plan.series):
        return describe_outcome(
            carry_out(Details(schema=TASK_SCHEMA, plan=plan), gate_of(plan, baseline_url), observer)
        )


def gate_of(plan: TaskPlan, baseline_url: str | None = None) -> Gate:
    assert plan.gate
    return (
        ReplayGate(plan.series, plan.gate, baseline_url)
        if plan.gate.replay_sha256
        else CommandGate(plan.gate.name, plan)
    )
