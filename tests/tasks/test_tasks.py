"""Tasks and their worktrees, with lines of shell for agents."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import wait_for

from twintrace.model.errors import InvalidError
from twintrace.model.records import Record
from twintrace.store import database
from twintrace.store.run_record import JOB_VARIABLE
from twintrace.tasks import run as tasks
from twintrace.tasks import worktree_commands

# It leaves an orphan in a session of its own, as the tools of coding agents do.
ESCAPE = f"""{sys.executable} -c 'import subprocess; subprocess.Popen(["sleep", "300"], start_new_session=True)'"""
BUSY = f'echo half > app.txt; {ESCAPE}; touch "$SIGNALS/ready"; sleep 300'


def action(task, label):
    return shlex.split(next(each["command"] for each in task["next_actions"] if each["label"] == label))


def test_the_work_comes_as_a_branch_and_a_patch_and_the_checkout_is_left_alone(project):
    project.write({"app.txt": "staged\n", "web/new.txt": "untracked\n", ".trace/run/x": "ours"})
    project.git("add", "app.txt")
    project.git("config", "diff.noprefix", "true")
    for name in ("post-checkout", "pre-commit", "reference-transaction"):
        project.write({f".git/hooks/{name}": '#!/bin/sh\ntouch "$SIGNALS/hook"\n'})
        (project.folder / ".git/hooks" / name).chmod(0o755)
    before = project.state()
    script = rf"cat web/new.txt - >> app.txt; printf '\0\377' > image; rm check.sh; ls -A; {ESCAPE}"
    task = project.run(script, "--prompt", "$(told)")
    assert (task["state"], task["exit_code"], task["changed_files"]) == ("succeeded", 0, 3)
    assert task["finished_at"] == task["updated_at"]
    assert project.state() == before
    assert not (project.signals / "hook").exists()
    assert [each["kind"] for each in task["artifacts"]] == ["patch", "branch"]
    assert project.git("show", f"{task['branch']}:app.txt") == "staged\nuntracked\n$(told)"
    assert sorted(tasks.task_logs(task["id"])["logs"][0]["lines"]) == [".git", ".gitignore", "app.txt", "image", "web"]
    subprocess.run(action(task, "take the edits"), check=True)
    assert (project.folder / "image").read_bytes() == b"\0\xff"


def test_an_agent_that_moves_head_commits_to_no_branch_of_the_users(project):
    project.git("branch", "other")
    task = project.run("git switch -q other; echo new > app.txt")
    assert project.git("rev-parse", "other") == project.git("rev-parse", "main")
    assert project.git("show", f"{task['branch']}:app.txt") == "new\n"


def test_text_cannot_steer_the_terminal(project, twintrace):
    run = twintrace("agent-task", "run", "--text", "printf", r"\033]0;title\007")
    assert run.out.startswith("SUCCEEDED: The agent exited with 0. Nothing was changed.")
    logs = twintrace("agent-task", "logs", "--text", database.latest("agent-task.lifecycle")[0].id)
    assert r"\x1b]0;title" in run.err
    assert r"\x1b]0;title" in logs.out


def test_a_failure_is_resumed_from_its_edits_even_after_its_worktree_was_closed(project):
    assert project.run("exit 3")["state"] == "failed"
    task = project.run("echo more >> app.txt; test $TWINTRACE_TASK_ATTEMPT = 2")
    assert (task["state"], task["exit_code"]) == ("partial_recoverable", 1)
    assert worktree_commands.close_worktree(task["id"])["state"] == "failed"
    again = project.data(*action(task, "retry")[1:])
    assert [each["state"] for each in again["attempts"]] == ["partial_recoverable", "succeeded"]
    assert project.git("show", f"{task['branch']}:app.txt") == "broken\nmore\nmore\n"


def test_an_agent_is_stopped_when_its_time_is_up(project):
    task = project.run("sleep 300", "--timeout", "200ms")
    assert (task["state"], task["timed_out"]) == ("failed", True)
    closed = worktree_commands.close_worktree(task["branch"])
    assert (closed["state"], closed["branch"]) == ("timed_out", None)


def test_cancel_ends_all_that_the_agent_started_and_keeps_its_edits(project, twintrace):
    process, identifier = project.begin("run", "--", "sh", "-c", BUSY)
    assert tasks.task_status(identifier)["state"] == "running"
    assert not tasks.reconcile_tasks(identifier, apply=True)["reconciled"]
    for refused in (
        lambda: worktree_commands.close_worktree(identifier, force=True),
        lambda: tasks.retry_task(identifier),
    ):
        with pytest.raises(InvalidError, match="still at work"):
            refused()
    task = project.data("agent-task", "cancel", identifier)
    assert (task["state"], task["changed_files"]) == ("cancelled", 1)
    assert twintrace.finish(process).returncode == 1
    assert project.envelope("agent-task", "watch", identifier)["success"]
    assert tasks.cancel_task(identifier) == task


def test_a_signal_cancels_too(project, twintrace):
    process, identifier = project.begin("run", "--", "sh", "-c", f"trap '' TERM; {BUSY}")
    process.terminate()
    twintrace.finish(process)
    assert tasks.task_status(identifier)["sentence"] == "It was interrupted. Edits to 1 file are saved."


def test_after_a_kill_nothing_runs_and_reconcile_saves_the_work(project, twintrace):
    process, identifier = project.begin("run", "--", "sh", "-c", BUSY)
    process.kill()
    twintrace.finish(process)
    wait_for(lambda: tasks.task_status(identifier)["state"] == "stale")
    with pytest.raises(InvalidError, match=r"unsaved work: app\.txt"):
        worktree_commands.close_worktree(identifier)
    preview = project.data("agent-task", "reconcile", identifier)
    assert (preview["tasks"][0]["new_state"], preview["reconciled"]) == ("partial_recoverable", False)
    assert tasks.task_status(identifier)["state"] == "stale"
    assert project.data("agent-task", "reconcile", "--apply")["reconciled"]
    task = tasks.task_status(identifier)
    assert task["state"] == "partial_recoverable"
    assert project.git("show", f"{task['branch']}:app.txt") == "half\n"


def test_every_command_that_activity_prints_runs_on_a_damaged_record(project):
    task = project.run("echo said; echo new > app.txt")
    with database.writing() as store:
        store.execute("UPDATE records SET body = '{', state = 'running' WHERE id = ?", (task["id"],))
    assert "damaged" in project.data("agent-task", "status", task["id"])["sentence"]
    assert project.data("agent-task", "logs", task["id"])["logs"][0]["lines"] == ["said"]
    assert project.data("agent-task", "artifacts", task["id"])["artifacts"][0]["kind"] == "patch"
    assert project.data("agent-task", "reconcile", task["id"], "--dry-run")["tasks"][0]["state"] == "stale"
    assert "damaged" in project.refusal("agent-task", "retry", "--run", task["id"])
    assert tasks.task_status(task["id"])["state"] == "partial_recoverable"


def test_a_cook_in_a_daemon_job_is_one_item_with_it(project):
    database.put(Record(source="daemon.jobs-json", id="job", kind="cook", state="succeeded", created_at="2031"))
    script = f'echo "job=${JOB_VARIABLE}"; test $TWINTRACE_TASK_ATTEMPT = 1 || echo fixed > app.txt'
    task = project.cook("sh check.sh", script, **{JOB_VARIABLE: "job"})
    assert database.get("daemon.jobs-json", "job").run_id == task["id"]
    assert tasks.task_logs(task["id"])["logs"][0]["lines"] == ["job="]


def test_close_refuses_to_drop_unsaved_work(project):
    task = project.run("true")
    path = Path(task["worktree"])
    project.git("-C", path, "switch", "--detach")
    project.git("-C", path, "commit", "--allow-empty", "--message=Detached")
    (path / "notes.txt").write_text("mine")
    assert "notes.txt and commits that are on no branch" in project.refusal("worktree", "close", path)
    (listed,) = project.data("worktree", "list")["worktrees"]
    assert listed["id"] == f"worktree:native:{project.folder.name}@{task['branch']}"
    assert (listed["state"], len(listed["unsaved"])) == ("running", 2)
    assert project.data("worktree", "close", listed["handle"], "--save")["state"] == "succeeded"
    assert project.git("show", f"{task['branch']}:notes.txt") == "mine"
    assert "Detached" in project.git("log", task["branch"])
    assert not path.exists()
    assert worktree_commands.list_worktrees() == {"worktrees": []}


def test_a_repository_within_a_worktree_is_unsaved_work(project):
    task = project.run("git init -q inner; git -C inner -c user.name=A -c user.email=a@b commit --allow-empty -m One")
    with pytest.raises(InvalidError, match="the repository in inner"):
        worktree_commands.close_worktree(task["id"], save=True)
    worktree_commands.close_worktree(task["id"], force=True)
    assert not Path(task["worktree"]).exists()


def test_a_worktree_whose_folder_has_gone_is_stale_and_can_be_closed(project):
    task = project.run("echo new > app.txt")
    shutil.rmtree(task["worktree"])
    assert worktree_commands.list_worktrees()["worktrees"][0]["state"] == "stale"
    assert worktree_commands.close_worktree(task["id"])["branch"] == task["branch"]
    assert len(project.git("worktree", "list").splitlines()) == 1


def test_files_stay_where_an_agent_has_cut_its_worktree_off(project, twintrace):
    failure = json.loads(twintrace("agent-task", "run", "sh", "-c", "echo new > app.txt; rm .git").out)
    assert "no longer a worktree" in failure["summary"]
    (record,) = database.latest("agent-task.lifecycle")
    with pytest.raises(InvalidError, match="no longer a worktree"):
        worktree_commands.close_worktree(record.id)
    assert (record.state, Path(record.cwd, "app.txt").read_text()) == ("failed", "new\n")


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        (tasks.Assignment([]), "name the agent's command"),
        (tasks.Assignment(["no-such-agent"]), "cannot start no-such-agent"),
        (tasks.Assignment(["true"], start="nowhere"), "nowhere is not a commit"),
        (tasks.Assignment(["echo", "{prompt}"]), "there is no prompt"),
        (tasks.Assignment(["sh", "-c", "echo {prompt}"], prompt="Go"), "whole arguments"),
        (tasks.Assignment(["echo", "\udcff"]), "not UTF-8"),
    ],
)
def test_bad_input_leaves_nothing_behind(project, monkeypatch, assignment, cause):
    monkeypatch.chdir(project.folder)
    with pytest.raises(InvalidError, match=cause):
        tasks.run_task(assignment)
    assert not database.latest("agent-task.lifecycle")
    assert project.git("branch") == "* main\n"
