"""What the store keeps: one shape for runs, daemon jobs, agent tasks and their worktrees."""

from typing import Any, Literal

import msgspec

Source = Literal[
    "worktree.provider", "observation.sqlite", "daemon.jobs-json", "runner.session", "agent-task.lifecycle"
]
"""By rank. Where two speak of the same work, the later one is believed."""
State = Literal[
    "queued",
    "running",
    "succeeded",
    "candidate_recoverable",
    "partial_recoverable",
    "partial_failure",
    "failed",
    "cancelled",
    "timed_out",
    "stale",
    "unknown",
]

ACTIVE: tuple[State, State] = ("queued", "running")
FAILED: tuple[State, ...] = ("failed", "partial_failure", "timed_out", "candidate_recoverable", "partial_recoverable")
"""Work that ended without success, and not on request."""
TASK_SCHEMA = "twintrace.agent-task/1"
"""What `details.schema` of an agent task must be."""


class Reference(msgspec.Struct):
    id: str
    kind: str
    uri: str


class Context(msgspec.Struct, omit_defaults=True):
    task_url: str | None = None
    repository: str | None = None
    worktree: str | None = None


class Record(msgspec.Struct, omit_defaults=True, kw_only=True):
    source: Source
    id: str
    kind: str
    state: State
    created_at: str
    updated_at: str | None = None
    finished_at: str | None = None
    run_id: str | None = None
    job_id: str | None = None
    runner_id: str | None = None
    transport: str | None = None
    owner: str | None = None
    """From `host.owners`. Active work whose owner has gone is stale."""
    command: str | None = None
    cwd: str | None = None
    context: Context | None = None
    progress: str | None = None
    artifacts: list[Reference] = []
    evidence: list[Reference] = []
    details: dict[str, Any] = {}
    """The source's own."""

    @property
    def identity(self) -> str:
        """Records that share it are one piece of work. A worktree is never the work that it is held for."""
        return self.id if self.source == "worktree.provider" else self.run_id or self.job_id or self.id


class RunnerJobs(msgspec.Struct, kw_only=True):
    """What one runner said when it was asked for its jobs."""

    runner_id: str
    connected: bool
    error: str | None = None
    jobs: list[Record] = []
    """With the source `runner.session`: every active one, and the latest others."""
    is_idle: bool = False
    """Nothing at all executes on its machine."""
