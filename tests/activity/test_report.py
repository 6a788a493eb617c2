"""The report, held to a plain model of the whole store."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from twintrace.activity.items import merged
from twintrace.activity.queries import list_activity, show_activity
from twintrace.activity.report import listing
from twintrace.activity.snapshot import Census
from twintrace.model.errors import InvalidError
from twintrace.model.records import ACTIVE, TASK_SCHEMA, Context, Record, Reference, RunnerJobs
from twintrace.store import database as records
from twintrace.system.owners import owning

RUN, JOB, TASK, TREE, REMOTE = (
    "observation.sqlite",
    "daemon.jobs-json",
    "agent-task.lifecycle",
    "worktree.provider",
    "runner.session",
)


def at(second):
    return f"2020-01-01T00:{second // 60:02}:{second % 60:02}.000Z"


def record(source, name, state, second=0, **fields):
    times = {} if source == TREE else {"updated_at": at(second), "finished_at": None if state in ACTIVE else at(second)}
    own = {RUN: {"run_id": name}, TASK: {"run_id": name, "details": {"schema": TASK_SCHEMA}}, TREE: {}}.get(
        source, {"job_id": name}
    )
    return Record(source=source, id=name, kind=source, state=state, created_at=at(second), **times, **own | fields)


def store(*every):
    with records.writing() as opened:
        for each in every:
            records.insert(opened, each)


@pytest.fixture
def alive():
    with owning() as owner:
        yield owner


STATES = st.sampled_from(["queued", "running", "running", "succeeded", "failed", "cancelled", "stale"])
WRITES = st.lists(
    st.tuples(
        st.sampled_from([RUN, JOB, TASK, TREE, REMOTE]),
        st.integers(0, 5),
        STATES,
        st.integers(0, 9),
        st.booleans(),
        st.none() | st.integers(0, 5),
    ),
    max_size=25,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(WRITES, st.integers(1, 8))
def test_counts_and_items_are_those_of_merging_every_record(alive, tmp_path, writes, limit):
    latest, truth = {}, {}
    with records.empty() as opened:
        for source, number, state, second, lives, run in writes:
            name = f"{'run' if source in (RUN, TASK) else source}-{number}"
            fields = {"owner": alive if lives else "gone", "cwd": str(tmp_path if lives else tmp_path / "gone")}
            fields |= {"run_id": f"run-{run}"} if source in (JOB, REMOTE, TREE) and run is not None else {}
            latest[source, name] = made = record(source, name, state, second, **fields)
            is_abandoned = state in ACTIVE and not lives and source != REMOTE
            truth[source, name] = record(source, name, "stale", second, **fields) if is_abandoned else made
            if source != REMOTE:
                records.insert(opened, made)
        remote = [each for each in latest.values() if each.source == REMOTE]
        census = Census(opened, remote)
        answers = [RunnerJobs(runner_id="lab", connected=True, jobs=remote, is_idle=True)]
        everything, default = (
            listing(census, 99, answers, everything=True),
            listing(census, limit, answers, everything=False),
        )
    identities = {each.identity for each in truth.values()}
    items = [merged(each for each in truth.values() if each.identity == identity) for identity in identities]
    work = [item for item in items if item.source_store != TREE]
    assert sorted((item.id, item.state) for item in everything.items) == sorted((item.id, item.state) for item in items)
    assert default.counts == everything.counts
    assert default.counts["total"] == len(items) == len(default.items) + default.truncation.items_omitted
    for state in ("queued", "running", "succeeded", "failed", "cancelled", "stale"):
        assert default.counts[state] == sum(item.state == state for item in work)
    assert default.zero_executing_work == all(
        each.state not in ACTIVE for each in truth.values() if each.source != TREE
    )
    order = [(item.is_active, item.updated_at or item.created_at, item.id) for item in everything.items]
    assert order == sorted(order, reverse=True)
    current = [item for item in items if item.state != "stale" and (item.is_active or item.source_store != TREE)]
    shown_stale = sum(item.state == "stale" for item in default.items)
    stale = sum(item.state == "stale" for item in items)
    assert len(default.items) - shown_stale == min(limit, len(current))
    assert shown_stale == min(stale, max(0, limit - len(current))) == stale - default.truncation.stale_items_omitted
    assert sum(item.is_active and item.source_store != TREE for item in default.items) == min(
        limit, default.counts["active"]
    )


def test_a_job_its_run_and_its_task_are_one_item_but_the_worktree_is_its_own(alive, tmp_path):
    log = Reference("log", "log", "file:///b")
    store(
        record(RUN, "r", "failed", 1, command="twintrace trace", artifacts=[log, Reference("a", "a", "file:///a")]),
        record(JOB, "j", "running", 2, run_id="r", transport="daemon", owner=alive, artifacts=[log]),
        record(TASK, "r", "running", 0, owner=alive, context=Context(repository="shop")),
        record(TREE, "worktree:native:shop@b", "running", run_id="r", cwd=str(tmp_path)),
    )
    report = list_activity(everything=True)
    tree, item = report.items
    assert (item.source_store, item.state, item.refs.runner_job_id, item.runner.transport) == (
        TASK,
        "running",
        "j",
        "daemon",
    )
    assert [each.source_store for each in item.source_projections] == [TASK, JOB, RUN]
    assert [(each.source_store, each.state) for each in item.state_conflicts] == [(RUN, "failed")]
    assert ([each.uri for each in item.artifacts], item.command) == (["file:///a", "file:///b"], "twintrace trace")
    assert (tree.state, report.counts["open_resources"], report.counts["active"]) == ("running", 1, 1)
    assert {show_activity(name).items[0].source_store for name in ("r", "j")} == {TASK}
    compact = list_activity().items[1]
    commands = [action.command for action in compact.next_actions]
    assert commands == ["twintrace activity watch r", "twintrace agent-task logs r"]
    assert (compact.command, compact.artifacts, compact.source_projections) == (None, [], [])


def test_age_says_nothing_and_a_cook_is_its_latest_attempt(alive):
    store(*(record(TASK, f"cook-attempt-{number}-x", "failed", 50) for number in (1, 9)))
    store(record(TASK, "cook-attempt-10-x", "running", owner=alive), record(TASK, "cook2-attempt-11-x", "failed"))
    item = show_activity("cook").items[0]
    assert (item.id, item.state) == ("cook-attempt-10-x", "running")
    with pytest.raises(InvalidError, match="has the id `coo`"):
        show_activity("coo")


def test_damaged_tasks_are_counted_and_still_shown():
    store(*(record(TASK, name, "failed") for name in "abcd"), record(TASK, "e", "failed", runner_id="fixture-1"))
    with records.writing() as opened:
        opened.execute("UPDATE records SET body = '{' WHERE id = 'a'")
        opened.execute("UPDATE records SET body = json_set(body, '$.details.schema', 'old') WHERE id = 'b'")
        opened.execute("UPDATE records SET state = 'succeeded' WHERE id = 'c'")
    health = list_activity(everything=True).agent_task_record_health
    assert [health[name] for name in ("healthy", "malformed", "legacy", "conflicting", "fixture")] == [1] * 5
    assert [each["reason"] for each in health["samples"]][:2] == ["malformed_metadata", "legacy_schema"]
    assert "samples" not in list_activity().agent_task_record_health
    assert show_activity("a").items[0].kind == "unreadable"


def test_a_store_that_cannot_be_read_is_partial():
    records.store_path().write_text("This is no database, though it is long enough to pass for one. " * 5)
    report = list_activity()
    assert (report.partial, report.zero_executing_work, "not a database" in report.store_error) == (True, False, True)
    with pytest.raises(InvalidError, match="as far as can be told"):
        show_activity("r")
