"""The names of agent tasks, and where their files are."""

import os
import re
from pathlib import Path
from urllib.parse import quote

from twintrace.model.tasks import TaskPlan
from twintrace.system.paths import data_folder

AGENT_LOG = "agent.log"
GATE_LOG = "gate.log"
PATCH = "changes.patch"
PROMPT = "prompt.md"
SCENARIO = "scenario.json"
REPLAY = "replay"

_LATER = re.compile(r"(.+?)-(?:attempt|retry)-(\d+)(?:-\w+)?")


def new_series(kind: str) -> str:
    return f"{kind}-{os.urandom(4).hex()}"


def task_id(plan: TaskPlan, attempt: int) -> str:
    if plan.gate:
        return f"{plan.series}-attempt-{attempt}-{os.urandom(2).hex()}"
    return plan.series if attempt == 1 else f"{plan.series}-retry-{attempt}"


def place_in_series(identifier: str) -> tuple[str, int]:
    """From the id alone, which even a damaged record has."""
    later = _LATER.fullmatch(identifier)
    return (later[1], int(later[2])) if later else (identifier, 1)


def task_path(name: str) -> Path:
    """For a task's id, its folder."""
    return data_folder() / "tasks" / quote(name, safe="")


def lock_path(series: str) -> Path:
    return task_path(f"{series}.lock")


def files_of_series(series: str) -> list[Path]:
    """What its attempts share, such as the lock and the gate."""
    return list(lock_path(series).parent.glob(f"{quote(series, safe='')}.*"))


def worktree_home(series: str) -> Path:
    return data_folder() / "task-worktrees" / series


def branch_of(series: str) -> str:
    return f"twintrace/{series}"
