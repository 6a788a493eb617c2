"""What `twintrace activity` puts out (`homeboy/activity-report/v1`). A field that may be empty is then left out."""

from typing import Literal

from msgspec import Struct

from twintrace.model.records import ACTIVE, Context, Reference, Source, State

Schema = Literal["homeboy/activity-report/v1"]
SCHEMA: Schema = "homeboy/activity-report/v1"


class Action(Struct, frozen=True):
    label: str
    command: str


class RunnerRef(Struct, omit_defaults=True):
    runner_id: str | None = None
    job_id: str | None = None
    transport: str | None = None


class Refs(Struct, omit_defaults=True):
    run_id: str | None = None
    runner_job_id: str | None = None


class Projection(Struct, omit_defaults=True):
    source_store: Source
    id: str
    state: State
    updated_at: str | None = None
    finished_at: str | None = None


class ActivityItem(Struct, omit_defaults=True, kw_only=True):
    id: str
    kind: str
    source_store: Source
    state: State
    created_at: str
    updated_at: str | None = None
    finished_at: str | None = None
    progress: str | None = None
    reason: str | None = None
    """Why it failed, in a sentence."""
    runner: RunnerRef
    refs: Refs
    context: Context | None = None
    next_actions: list[Action] = []
    command: str | None = None
    cwd: str | None = None
    artifacts: list[Reference] = []
    evidence: list[Reference] = []
    source_projections: list[Projection] = []
    state_conflicts: list[Projection] = []

    @property
    def is_active(self) -> bool:
        return self.state in ACTIVE


class RunnerStatus(Struct, omit_defaults=True):
    runner_id: str
    connected: bool
    queried: bool
    items: int
    error: str | None = None


class Federation(Struct, omit_defaults=True):
    enabled: bool
    partial: bool
    runners: list[RunnerStatus] = []


class Truncation(Struct):
    items_omitted: int = 0
    stale_items_omitted: int = 0
    next_actions_omitted: int = 0


class Report(Struct, omit_defaults=True, kw_only=True):
    schema: Schema
    command: Literal["activity", "activity.show"]
    counts: dict[str, int]
    items: list[ActivityItem]
    zero_executing_work: bool
    reconciled: bool
    partial: bool
    store_error: str | None = None
    runner_federation: Federation
    agent_task_record_health: dict[str, object] | None
    truncation: Truncation
    next_actions: list[str] = []


class Watched(Struct, omit_defaults=True, kw_only=True):
    schema: Schema
    command: Literal["activity.watch"]
    id: str
    state: State
    reconciled: bool
    terminal: bool
    timed_out: bool
    waited_secs: float
    poll_count: int
    item: ActivityItem
    next_actions: list[str] = []
    notify: dict[str, object] | None = None

    @property
    def exit_code(self) -> int:
        return 124 if self.timed_out else int(self.state not in ("succeeded", "cancelled"))
