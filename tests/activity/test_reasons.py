"""A failed row says why, and gives the command that shows its log."""

import json
import shlex

import pytest
from repository import Repository

from twintrace.activity.queries import list_activity
from twintrace.cluster import jobs
from twintrace.model.cluster_requests import Submit

RESULTS = {"component_id": "shop", "scenario_id": "boot", "status": "fail"}
ASSERTED = RESULTS | {"assertions": [{"id": "quick", "status": "fail", "message": "it took 9 s"}]}


def latest_row(twintrace):
    """Its reason, and what its command for the log prints."""
    lines = twintrace("activity", "--text", "--limit", 1).out.splitlines()
    (reason,) = (line.removeprefix("  why: ") for line in lines if line.startswith("  why: "))
    (command,) = (line.removeprefix("  next: logs: twintrace ") for line in lines if line.startswith("  next: logs: "))
    assert list_activity(1).items[0].reason == reason
    logs = twintrace(*shlex.split(command), *(() if command.startswith("daemon") else ("--text",)))
    return reason, logs.out + logs.err


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (f"echo '{json.dumps(ASSERTED)}' > $HOMEBOY_TRACE_RESULTS_FILE", "did not pass: assertion quick: it took 9 s."),
        ("kill -9 $$", "killed by signal 9."),
    ],
)
def test_a_trace(twintrace, script, reason):
    twintrace.write("shop/traces/boot.trace.sh", f"echo 'no database' >&2; {script}")
    assert twintrace("trace", "shop", "boot").returncode
    said, logs = latest_row(twintrace)
    assert (said.endswith(reason), "  no database\n" in logs) == (True, True), said


def test_a_trace_that_is_only_slower(twintrace):
    script = 'echo s.a >> "$TWINTRACE_EVENTS"; sleep {}; echo s.b >> "$TWINTRACE_EVENTS"'
    for name, seconds in (("shop", 0), ("slow", 0.5)):
        twintrace.write(f"{name}/traces/boot.trace.sh", script.format(seconds))
    span = ("--span", "it:s.a:s.b")
    sides = ("--baseline-target", "shop", "--candidate", "slow", "--repeat", 10, "--measure", "none")
    assert twintrace("trace", "compare", "shop", "boot", *span, *sides).returncode == 1
    assert latest_row(twintrace)[0].startswith("`it` is slower")
    twintrace("trace", "shop", "boot", *span, "--baseline")
    twintrace.write("shop/traces/boot.trace.sh", script.format(1))
    assert twintrace("trace", "shop", "boot", *span).returncode == 1
    assert latest_row(twintrace)[0].startswith("`it` ")


def test_a_build_that_broke(twintrace):
    Repository(twintrace.folder).commit({"s.json": '{"actions": [{"at": 0, "type": "back"}]}'})
    twintrace("run", "s.json", "--candidate", "git:.", "--output-dir", "dist", "--build-command", "seq 41 42; exit 7")
    reason, logs = latest_row(twintrace)
    assert (reason, "\n  41\n  42\n" in logs) == ("git:.: `seq 41 42; exit 7` exited with 7.", True)


@pytest.mark.parametrize("edit", ["true", "touch new"])
def test_an_agent_task(twintrace, edit):
    Repository(twintrace.folder).commit({"file": ""})
    twintrace("agent-task", "run", "--", "sh", "-c", f"echo out of credit; {edit}; exit 3")
    twintrace("worktree", "close", list_activity().items[-1].id)
    reason, logs = latest_row(twintrace)
    assert (reason.startswith("The agent exited with 3."), "out of credit" in logs) == (True, True)


def test_a_job_with_no_run(twintrace):
    shown = "curl 'http://ada:hunter22@localhost/?token=abc'"
    job = Submit(id=jobs.open_folder(), kind="exec", command=shlex.split(shown), shown=shown, cwd=None)
    jobs.add(job, "owner")
    (jobs.folder_of(job.id) / "stderr").write_text("trying\nrefused by http://ada:hunter22@localhost/\n")
    jobs.advance(job.id, "failed", jobs.failure_reason(job.id), exit_code=7)
    reason, logs = latest_row(twintrace)
    assert (reason, "trying" in logs) == ("refused by http://<redacted>@localhost/.", True)
    assert jobs.get(job.id).command == "curl 'http://<redacted>@localhost/?token=<redacted>'"
