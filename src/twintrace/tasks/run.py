"""Running an agent in a worktree of its own, and looking after the tasks that were started."""

import shlex
import time
from contextlib import chdir, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from twintrace.model.errors import InvalidError
from twintrace.model.records import ACTIVE, TASK_SCHEMA, Record
from twintrace.model.tasks import Details
from twintrace.store import database
from twintrace.system.files import tail
from twintrace.tasks import journal, paths
from twintrace.tasks import reconcile as reconciling
from twintrace.tasks.attempts import UNOBSERVED, carry_out, following
from twintrace.tasks.attempts import Observer as Observer
from twintrace.tasks.cancellation import Cancellation
from twintrace.tasks.plan import Assignment as Assignment
from twintrace.tasks.plan import plan_for

Json = dict[str, Any]

_CANCEL_SECONDS = 30
_MAX_LOG_BYTES = 1 << 20


def run_task(assignment: Assignment, observer: Observer = UNOBSERVED) -> Json:
    plan = plan_for(assignment, is_cook=False)
    with journal.holding(plan.series):
        return describe_outcome(carry_out(Details(schema=TASK_SCHEMA, plan=plan), None, observer))


def retry_task(
    identifier: str, attempts: int | None = None, observer: Observer = UNOBSERVED, baseline_url: str | None = None
) -> Json:
    """Goes on from the edits that were made so far, with the same command, gate and options.

    A gate whose baseline is a URL with a password or a token needs that again.
    """
    series, _ = paths.place_in_series(journal.find(identifier).id)
    with journal.holding(series):
        reconciling.reconcile(journal.series_records(series)[-1], apply=True)
        every = journal.series_records(series)
        if not (details := next(filter(None, map(journal.details_of, reversed(every))), None)):
            raise InvalidError(f"the record of {identifier} is damaged, so its command is not known; start a new task")
        plan, details.attempt = details.plan, paths.place_in_series(every[-1].id)[1]
        if plan.gate and every[-1].state == "succeeded":
            raise InvalidError(f"{series} has passed its gate, so there is nothing to retry")
        if attempts is not None and (not plan.gate or attempts < 1):
            raise InvalidError("--attempts is for a cook, and must be 1 or more")
        if baseline_url and not (plan.gate and plan.gate.replay_sha256):
            raise InvalidError("--baseline is for a cook whose gate is a run folder")
        if not Path(plan.origin).is_dir():
            raise InvalidError(f"{plan.origin}, where {series} was started, is no longer there")
        plan.attempts, gate = attempts or plan.attempts, None
        # The paths among its options are relative to that folder.
        with chdir(plan.origin):
            if plan.gate:
                from twintrace.tasks.cook import gate_of

                gate = gate_of(plan, baseline_url)
            return describe_outcome(carry_out(following(details), gate, observer))


def describe_outcome(record: Record) -> Json:
    return _view(record) | {"exit_code": int(record.state != "succeeded")}


def task_status(identifier: str) -> Json:
    return _view(journal.find(identifier))


def task_artifacts(identifier: str) -> Json:
    view = task_status(identifier)
    return {name: view[name] for name in ("id", "state", "artifacts", "evidence", "next_actions")}


def task_logs(identifier: str, lines: int = 200) -> Json:
    """The end of the agent's log and of the gate's."""
    record, logs = journal.find(identifier), []
    for kind, name in (("agent", paths.AGENT_LOG), ("gate", paths.GATE_LOG)):
        if (path := paths.task_path(record.id) / name).is_file():
            every = tail(path, _MAX_LOG_BYTES).splitlines()
            is_cut = len(every) > lines or path.stat().st_size > _MAX_LOG_BYTES
            logs.append({"kind": kind, "path": str(path), "lines": every[-lines:], "truncated": is_cut})
    return {"id": record.id, "state": record.state, "logs": logs}


def cancel_task(identifier: str) -> Json:
    """Returns once the agent and all that it started have ended, and its edits are saved."""
    record = journal.find(identifier)
    series, _ = paths.place_in_series(record.id)
    # Any attempt stands for its cook, which may have gone on to the next.
    latest, deadline = journal.series_records(series)[-1], time.monotonic() + _CANCEL_SECONDS
    if latest.state not in (*ACTIVE, "stale"):
        return _view(record)
    if (owner := latest.owner) and latest.state in ACTIVE:
        Cancellation(owner).request()
        while latest.state in ACTIVE and latest.owner == owner:
            if time.monotonic() > deadline:
                raise InvalidError(
                    f"{latest.id} was asked to stop, but its twintrace has not answered in {_CANCEL_SECONDS} s; "
                    "if that is suspended, it stops when it is resumed",
                    "internal.timeout",
                )
            time.sleep(0.05)
            latest = journal.series_records(series)[-1]
        Cancellation(owner).forget()
    if latest.state == "stale":
        with journal.holding(series):
            reconciling.reconcile(journal.find(latest.id), apply=True, state="cancelled")
    return task_status(latest.id)


def reconcile_tasks(identifier: str | None = None, *, apply: bool = False) -> Json:
    """One task, or every stale one. Without `apply`, nothing is written."""
    if identifier is None:
        chosen = [record for record in database.latest(journal.SOURCE, active=True) if record.state == "stale"]
    else:
        chosen = [journal.find(identifier)]
    done = []
    for record in chosen:
        writes = apply and record.state == "stale"
        with journal.holding(paths.place_in_series(record.id)[0]) if writes else nullcontext():
            done.append(asdict(reconciling.reconcile(journal.find(record.id), apply=writes)))
    return {"dry_run": not apply, "reconciled": any(each["applied"] for each in done), "tasks": done}


def _view(record: Record) -> Json:
    details, (series, attempt) = journal.details_of(record), paths.place_in_series(record.id)
    view: Json = {
        "schema": TASK_SCHEMA,
        "id": record.id,
        "state": record.state,
        "sentence": _sentence(record, details),
        "reconciled": False,
        "attempt": attempt,
        "attempts": [{"id": each.id, "state": each.state} for each in journal.series_records(series)],
        **{name: getattr(record, name) for name in ("created_at", "updated_at", "finished_at", "command", "context")},
        "artifacts": journal.artifacts_of(record.id, details),
        "evidence": journal.evidence_of(record.id),
        "next_actions": [{"label": label, "command": shlex.join(words)} for label, words in _next(record, details)],
    }
    if details:
        plan = details.plan
        view |= {name: getattr(details, name) for name in ("agent_exit_code", "timed_out", "commit", "changed_files")}
        view |= {"base": plan.base, "branch": paths.branch_of(series), "worktree": _open_worktree(record)}
        if plan.gate:
            gate = {
                "name": plan.gate.name,
                "protected": plan.gate.protected,
                "protects_tests": plan.gate.protects_tests,
            }
            view |= {"cook_id": series, "gate": gate | {"failure": details.failure, "result": details.result}}
    return dict(msgspec.to_builtins(view))


def _open_worktree(record: Record) -> str | None:
    return record.cwd if record.cwd and Path(record.cwd).is_dir() else None


def _sentence(record: Record, details: Details | None) -> str:
    if not details:
        return "Its record is damaged, or is from another version of twintrace."
    if record.state == "stale":
        return "Its processes have gone. Any edits are still in its worktree."
    return details.sentence or record.progress or "It is about to start."


def _next(record: Record, details: Details | None) -> list[tuple[str, list[str]]]:
    task, patch = ["twintrace", "agent-task"], paths.task_path(record.id) / paths.PATCH
    series, _ = paths.place_in_series(record.id)
    if record.state in ACTIVE:
        followed = series if details and details.plan.gate else record.id
        return [("watch", [*task, "watch", followed]), ("cancel", [*task, "cancel", followed])]
    actions = [("save its work", [*task, "reconcile", record.id, "--apply"])] if record.state == "stale" else []
    if details and patch.is_file():
        actions.append(("take the edits", ["git", "-C", details.plan.repository, "apply", str(patch)]))
    if details and journal.series_records(series)[-1].state != "succeeded":
        actions.append(("retry", [*task, "retry", "--run", record.id]))
    if _open_worktree(record) and record.state != "stale":
        actions.append(("close the worktree", ["twintrace", "worktree", "close", series]))
    return actions
