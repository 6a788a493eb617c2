"""From the records of one piece of work to its item. The order in which they were read does not matter."""

import shlex
from collections.abc import Iterable, Iterator
from typing import get_args

from msgspec.structs import replace

from twintrace.model.activity import Action, ActivityItem, Projection, Refs, RunnerRef
from twintrace.model.records import ACTIVE, FAILED, Context, Record, Reference, Source
from twintrace.store.reasons import stated_reason

_RANKS = get_args(Source)
_KEPT_ACTIONS = 2


def _action(label: str, *words: str) -> Action:
    return Action(label, shlex.join(["twintrace", *words]))


def _actions(record: Record) -> Iterator[Action]:
    """The most useful first."""
    name, is_active = record.id, record.state in ACTIVE
    match record.source:
        case "observation.sqlite":
            if is_active:
                yield _action("watch run", "activity", "watch", name)
            if record.state == "stale" and not record.finished_at:
                yield _action("reconcile stale runs", "runs", "reconcile")
            if record.state == "failed":
                yield _action("logs", "runs", "logs", name)
            yield _action("show run", "runs", "show", name)
            yield _action("artifacts", "runs", "artifacts", name)
        case "daemon.jobs-json":
            if is_active:
                yield _action("watch", "activity", "watch", name)
            yield _action("logs", "daemon", "logs", name)
            if is_active:
                yield _action("cancel", "daemon", "cancel", name)
            yield _action("daemon status", "daemon", "status")
        case "runner.session":
            logs = ("runner", "job", "logs", str(record.runner_id), record.job_id or name)
            if is_active:
                yield _action("watch", "activity", "watch", record.job_id or name)
                yield _action("follow logs", *logs, "--follow")
            yield _action("logs", *logs)
        case "agent-task.lifecycle":
            there = ("runner", "exec", record.runner_id, "--", "twintrace") if record.runner_id else ()
            task = (*there, "agent-task")
            if is_active:
                yield _action("watch", "activity", "watch", name)
            if record.state == "stale":
                yield _action("reconcile stale activity", *task, "reconcile", name, "--dry-run")
            if record.state == "failed" and record.details.get("repeatable"):
                yield _action("retry", *task, "retry", "--run", name)
            if record.state == "succeeded":
                labels = ("artifacts", "status", "logs")
            elif record.state in ("candidate_recoverable", "partial_recoverable"):
                labels = ("artifacts", "logs", "status")
            else:
                labels = ("logs", "status", "artifacts")
            for label in labels:
                yield _action(label, *task, label, name)


def _first(values: Iterable[str | None]) -> str | None:
    return next(filter(None, values), None)


def _reason(ranked: list[Record]) -> str:
    """A job knows little more than its exit code, so its run is asked first."""
    runs_first = sorted(ranked, key=lambda each: each.source in ("daemon.jobs-json", "runner.session"))
    stated = _first(stated_reason(each) for each in runs_first if each.state in FAILED)
    code = ranked[0].details.get("exit_code")
    return stated or (f"It exited with {code}." if code else "Its record does not say why.")


def _united(references: Iterable[Reference]) -> list[Reference]:
    by_uri = {each.uri: each for each in reversed(list(references))}
    return [by_uri[uri] for uri in sorted(by_uri)]


def _name(record: Record) -> str:
    return record.identity if record.source == "runner.session" else record.id


def merged(records: Iterable[Record]) -> ActivityItem:
    ranked = sorted(
        records, key=lambda each: (_RANKS.index(each.source), each.updated_at or each.created_at, each.id), reverse=True
    )
    leader = ranked[0]
    # Whoever was in charge may be gone while the work goes on.
    state = "running" if leader.state == "stale" and any(each.state in ACTIVE for each in ranked) else leader.state
    contexts = [each.context for each in ranked if each.context]
    job = _first(each.job_id for each in ranked)
    views = [Projection(each.source, _name(each), each.state, each.updated_at, each.finished_at) for each in ranked]
    return ActivityItem(
        id=_name(leader),
        kind=leader.kind,
        source_store=leader.source,
        state=state,
        created_at=leader.created_at,
        updated_at=leader.updated_at,
        finished_at=leader.finished_at,
        progress=_first(each.progress for each in ranked) if state in (*ACTIVE, "stale") else None,
        reason=_reason(ranked) if state in FAILED else None,
        runner=RunnerRef(_first(each.runner_id for each in ranked), job, _first(each.transport for each in ranked)),
        refs=Refs(_first(each.run_id for each in ranked), job),
        context=Context(*(_first(getattr(each, name) for each in contexts) for name in Context.__struct_fields__))
        if contexts
        else None,
        next_actions=list({action.command: action for each in ranked for action in _actions(each)}.values()),
        command=_first(each.command for each in ranked),
        cwd=_first(each.cwd for each in ranked),
        artifacts=_united(reference for each in ranked for reference in each.artifacts),
        evidence=_united(reference for each in ranked for reference in each.evidence),
        source_projections=views,
        state_conflicts=[Projection(each.source_store, each.id, each.state) for each in views if each.state != state],
    )


def for_a_list(item: ActivityItem, *, compact: bool) -> ActivityItem:
    actions = sorted(item.next_actions[: _KEPT_ACTIONS if compact else None], key=lambda action: action.command)
    if not compact:
        return replace(item, next_actions=actions)
    return replace(
        item,
        next_actions=actions,
        command=None,
        cwd=None,
        artifacts=[],
        evidence=[],
        source_projections=[],
        state_conflicts=[],
    )
