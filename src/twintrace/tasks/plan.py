"""From what the user asks for to a plan that can be repeated."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from twintrace.model.errors import InvalidError
from twintrace.model.tasks import TaskPlan
from twintrace.system.git import top_of
from twintrace.tasks import commits
from twintrace.tasks.briefing import check_command
from twintrace.tasks.journal import as_text
from twintrace.tasks.paths import new_series


@dataclass(frozen=True)
class Assignment:
    command: Sequence[str]
    prompt: str = ""
    start: str = "."
    """A ref, or `.` for the working tree with its uncommitted edits."""
    timeout_seconds: float | None = None
    task_url: str | None = None


def check_text(*texts: object) -> None:
    for text in map(str, texts):
        if as_text(text) != text or "\0" in text:
            raise InvalidError(f"{text!a} is not UTF-8 text, so it cannot be recorded")


def plan_for(assignment: Assignment, *, is_cook: bool) -> TaskPlan:
    origin, start, limit = Path.cwd().resolve(), assignment.start.removeprefix("git:"), assignment.timeout_seconds
    check_text(origin, start, assignment.prompt, assignment.task_url, *assignment.command)
    if limit is not None and not 0 < limit < math.inf:
        raise InvalidError(f"the timeout must be more than zero, not {limit}")
    if not (top := top_of(origin)):
        raise InvalidError(f"an agent task needs a git repository, and {origin} is not in one")
    if not (base := commits.find_commit(top, "HEAD" if start == "." else start)):
        raise InvalidError(f"{top} has no commit yet" if start == "." else f"{start} is not a commit of {top}")
    plan = TaskPlan(
        series=new_series("cook" if is_cook else "task"),
        command=list(assignment.command),
        origin=str(origin),
        repository=str(top),
        base=base,
        prompt=assignment.prompt,
        timeout_seconds=limit,
        task_url=assignment.task_url,
    )
    check_command(plan, has_prompt=is_cook or bool(plan.prompt))
    if start == ".":
        plan.base = commits.snapshot(top, [base], f"Uncommitted edits that {plan.series} started from")
    return plan
