"""Cooks whose gate is a command."""

import pytest
from support import wait_for

from twintrace.store import database
from twintrace.tasks import run as tasks

SLOW_GATE = 'grep -q fixed app.txt && { test -e "$SIGNALS/ready" || { touch "$SIGNALS/ready"; sleep 300; }; }'
FIX = ("--", "sh", "-c", 'echo fixed > app.txt; echo ran >> "$SIGNALS/agent"')


def states(task):
    return [each["state"] for each in task["attempts"]]


def test_each_attempt_is_told_what_the_last_one_got(project):
    script = """printf %s "$1" > "$SIGNALS/prompt"; case $TWINTRACE_TASK_ATTEMPT in
        2) echo 'exit 0' > check.sh;; 3) git checkout main check.sh; echo nearly > app.txt;; 4) echo fixed > app.txt;;
    esac; echo "$TWINTRACE_TASK_LAST_RESULT" >> "$SIGNALS/results" """
    gate = ("--gate", "sh check.sh", "--attempts", "5", "--prompt", "Be brief.")
    task = project.data("agent-task", "cook", *gate, "--", "sh", "-c", script, "agent", "{prompt}")
    assert states(task) == ["failed", "partial_failure", "partial_failure", "succeeded"]
    first, unchanged, cheated, nearly = (project.signals / "results").read_text().splitlines()
    assert (first, nearly) == ("", "`sh check.sh` exited with 1.")
    assert unchanged.startswith("These very files have failed before.")
    assert cheated.startswith("The gate's own files were changed: check.sh.")
    prompt = (project.signals / "prompt").read_text()
    assert all(words in prompt for words in ("\nbroken\n", "Be brief.", "attempt 4", "\nnearly\n"))
    assert tasks.task_status(task["cook_id"])["id"] == task["id"]
    stored = database.latest("agent-task.lifecycle")
    assert [each.id for each in reversed(stored)] == [each["id"] for each in task["attempts"]]
    assert "nothing to retry" in project.refusal("agent-task", "retry", "--run", task["cook_id"])


@pytest.mark.parametrize(
    ("gate", "cause"), [("true", "passes before any attempt"), (".trace/mistyped", "is no run folder, nor a command")]
)
def test_a_gate_must_fail_first(project, gate, cause):
    assert cause in project.refusal("agent-task", "cook", "--gate", gate, *FIX)
    assert not (project.signals / "agent").exists()
    assert project.git("branch") == "* main\n"


def test_neither_chance_nor_an_ignored_file_passes_a_gate(project):
    flaky = 'test -e "$SIGNALS/asked" || { touch "$SIGNALS/asked"; false; }'
    assert project.cook(flaky, "true", "--attempts", "1")["state"] == "failed"
    task = project.cook("test -e fix.local", "touch fix.local other", "--attempts", "1")
    assert (task["state"], task["exit_code"]) == ("partial_failure", 1)


def test_protected_files_must_exist_and_stay(project):
    assert "matches no file" in project.refusal("agent-task", "cook", "--gate", "false", "--protect", "nil", *FIX)
    task = project.cook("sh check.sh", FIX[-1], "--attempts", "1", "--protect", "*.txt")
    assert task["gate"]["protected"] == ["*.txt", "check.sh"]
    assert task["state"] == "partial_failure"


def test_work_that_a_kill_left_unjudged_is_promoted_without_the_agent(project, twintrace):
    process, identifier = project.begin("cook", "--gate", SLOW_GATE, *FIX)
    assert tasks.task_status(identifier)["state"] == "running"
    process.kill()
    twintrace.finish(process)
    wait_for(lambda: tasks.task_status(identifier)["state"] == "stale")
    task = project.data("agent-task", "retry", "--run", identifier)
    assert states(task) == ["candidate_recoverable", "succeeded"]
    assert (project.signals / "agent").read_text() == "ran\n"
    assert len(project.git("worktree", "list").splitlines()) == 2


def test_cancel_reaches_a_gate_and_no_attempt_follows(project, twintrace):
    process, identifier = project.begin("cook", "--gate", SLOW_GATE, *FIX)
    task = tasks.cancel_task(identifier.partition("-attempt-")[0])
    twintrace.finish(process)
    assert states(tasks.task_status(task["cook_id"])) == ["cancelled"]
