"""What a daemon and its callers save, and what its HTTP routes answer."""

from typing import Literal

import msgspec

from twintrace.model.records import State


def format_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class DaemonFile(msgspec.Struct, kw_only=True):
    """Where the local daemon is. It outlasts the daemon, so that the next one takes the same ports."""

    schema: Literal["twintrace.daemon/1"] = "twintrace.daemon/1"
    owner: str
    pid: int
    host: str
    port: int
    dask_port: int


class Runner(msgspec.Struct, kw_only=True):
    schema: Literal["twintrace.runner/1"] = "twintrace.runner/1"
    name: str
    host: str
    port: int
    connected: bool = True

    @property
    def address(self) -> str:
        return format_address(self.host, self.port)


class WorkerStatus(msgspec.Struct, kw_only=True):
    address: str
    cores: int
    pid: int
    is_own: bool
    """The daemon's own, where the commands of jobs run. The others have joined."""


class Status(msgspec.Struct, kw_only=True):
    """`/status`."""

    schema: Literal["twintrace.daemon-status/1"] = "twintrace.daemon-status/1"
    version: str
    dask_port: int
    workers: list[WorkerStatus]


class JobEntry(msgspec.Struct, kw_only=True, omit_defaults=True):
    job_id: str
    runner_id: str
    kind: str
    status: State
    command: str
    source: str
    started_at_ms: int
    updated_at_ms: int
    finished_at_ms: int | None = None
    cwd: str | None = None
    durable_run_id: str | None = None
    stale_reason: str | None = None
    progress: str | None = None
    exit_code: int | None = None


class JobList(msgspec.Struct, kw_only=True):
    """`/jobs`: every active one, and the latest others."""

    schema: Literal["twintrace.jobs/1"] = "twintrace.jobs/1"
    jobs: list[JobEntry]
    is_idle: bool


class DaemonReport(msgspec.Struct, kw_only=True):
    schema: Literal["twintrace.daemon-report/1"] = "twintrace.daemon-report/1"
    state: Literal["running", "silent", "stopped"]
    address: str | None = None
    pid: int | None = None
    error: str | None = None
    workers: list[WorkerStatus] = msgspec.field(default_factory=list)
    jobs: list[JobEntry]
