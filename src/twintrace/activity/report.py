"""The report of a list, and of one item."""

from collections import Counter
from collections.abc import Mapping
from heapq import nlargest
from typing import Literal, get_args

from twintrace.activity.items import for_a_list
from twintrace.activity.snapshot import WORKTREE, Census, Head
from twintrace.model.activity import SCHEMA, ActivityItem, Federation, Report, RunnerStatus, Truncation
from twintrace.model.records import ACTIVE, RunnerJobs, Source, State

_MAX_ACTIONS = 20


def _counts(by_sort: Mapping[tuple[Source, State], int], lost_worktrees: int) -> dict[str, int]:
    work: Counter[str] = Counter()
    for (source, state), count in by_sort.items():
        work[state] += count * (source != WORKTREE)
    held = sum(by_sort.get((WORKTREE, state), 0) for state in ACTIVE)
    totals = {"total": sum(by_sort.values()), "active": sum(work[state] for state in ACTIVE)}
    return totals | {state: work[state] for state in get_args(State)} | {"open_resources": held + lost_worktrees}


def _federation(answers: list[RunnerJobs] | None) -> Federation:
    runners = [
        RunnerStatus(each.runner_id, each.connected, each.connected and not each.error, len(each.jobs), each.error)
        for each in answers or ()
    ]
    return Federation(answers is not None, any(each.error for each in runners), runners)


def _report(
    command: Literal["activity", "activity.show"],
    items: list[ActivityItem],
    counts: dict[str, int],
    answers: list[RunnerJobs] | None,
    store_error: str | None,
) -> Report:
    federation = _federation(answers)
    partial = federation.partial or store_error is not None
    return Report(
        schema=SCHEMA,
        command=command,
        counts=counts,
        items=items,
        zero_executing_work=not counts["active"] and not partial,
        reconciled=False,
        partial=partial,
        store_error=store_error,
        runner_federation=federation,
        agent_task_record_health=None,
        truncation=Truncation(),
        next_actions=sorted({action.command for item in items for action in item.next_actions}),
    )


def _newest(heads: list[Head], limit: int) -> list[Head]:
    return nlargest(limit, heads, key=lambda head: (head.state in ACTIVE, head))


def _chosen(heads: list[Head], limit: int, *, everything: bool) -> list[Head]:
    if everything:
        return _newest(heads, limit)
    stale = [head for head in heads if head.state == "stale"]
    current = [head for head in heads if head.state in ACTIVE or (head.state != "stale" and head.source != WORKTREE)]
    # However much is held, what executes is shown.
    current = nlargest(limit, current, key=lambda head: (head.state in ACTIVE, head.source != WORKTREE, head))
    return _newest(current + _newest(stale, limit - len(current)), limit)


def listing(
    census: Census, limit: int, answers: list[RunnerJobs] | None, *, everything: bool, store_error: str | None = None
) -> Report:
    heads = _chosen(list(census.heads(limit)), limit, everything=everything)
    items = [census.item(head.identity) for head in heads]
    report = _report("activity", items, _counts(census.counts, census.lost_worktrees), answers, store_error)
    is_busy_elsewhere = any(each.connected and not each.is_idle for each in answers or ())
    report.zero_executing_work &= not census.is_executing and not is_busy_elsewhere
    report.items = [for_a_list(item, compact=not everything) for item in items]
    report.agent_task_record_health = None if store_error else census.task_health(with_samples=everything)
    commands, stale = report.next_actions, sum(count for (_, state), count in census.counts.items() if state == "stale")
    report.next_actions = commands if everything else commands[:_MAX_ACTIONS]
    report.truncation = Truncation(
        items_omitted=report.counts["total"] - len(items),
        stale_items_omitted=stale - sum(head.state == "stale" for head in heads),
        next_actions_omitted=len(commands) - len(report.next_actions),
    )
    return report


def showing(item: ActivityItem, answers: list[RunnerJobs] | None, store_error: str | None = None) -> Report:
    is_lost = item.source_store == WORKTREE and item.state == "stale"
    return _report(
        "activity.show", [item], _counts({(item.source_store, item.state): 1}, is_lost), answers, store_error
    )
