"""What is kept about an agent task, in the `details` of its record."""

from typing import Any, Literal

import msgspec


class GatePlan(msgspec.Struct, kw_only=True):
    name: str
    """The command, or the run folder as the user gave it."""
    replay_sha256: str | None = None
    """Of our copy of what a run folder held. A command has none."""
    access: dict[str, Any] = {}
    """The options of the replay."""
    protected: list[str] = []
    """Pathspecs, from the top of the repository, that no attempt may change."""
    protects_tests: bool = False
    """Whether tests may only be added to, and their configuration must stay."""
    tests: list[str] = []
    """Pathspecs of the tests that the command names, whatever they are called."""


class TaskPlan(msgspec.Struct, kw_only=True):
    """What was asked for. Attempts and retries share it, and the worktree that is named after its `series`."""

    series: str
    command: list[str]
    origin: str
    """The user's working folder."""
    repository: str
    base: str
    prompt: str = ""
    timeout_seconds: float | None = None
    task_url: str | None = None
    attempts: int = 1
    gate: GatePlan | None = None


class GateResult(msgspec.Struct):
    status: Literal["passed", "failed", "invalid"]
    """`invalid` is any answer that is no verdict, such as a broken build or a replay that diverged."""
    sentence: str
    output: str = ""


class Details(msgspec.Struct, kw_only=True):
    schema: str
    repeatable: bool = True
    plan: TaskPlan
    attempt: int = 1
    sentence: str = ""
    agent_exit_code: int | None = None
    timed_out: bool = False
    commit: str | None = None
    changed_files: int = 0
    failure: GateResult | None = None
    """What the gate said before any attempt."""
    result: GateResult | None = None
    """What it said about this one."""
    refused: dict[str, str] = {}
    """The sentence for each git tree on which it has failed."""
