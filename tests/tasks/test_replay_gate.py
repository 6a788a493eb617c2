"""Cooks whose gate is a run folder: an agent edits the source, and each attempt is built and replayed."""

import json
import re
import shutil
from pathlib import Path

import pytest
from commands.test_real_app import FAULT, LOGIN, SIDES, shop  # noqa: F401
from support import act

from twintrace.scenarios.folders import verify
from twintrace.tasks import run as tasks

GOOD = "<!doctype html><button id=a>A</button><button id=b>B</button>"
BROKEN = GOOD.replace("id=b", "id=b onclick=missing()")
BUILD = (
    'if grep -q slow page.html; then touch "$SIGNALS/ready"; sleep 300; fi; '
    "! grep unbuildable page.html && mkdir dist && cp page.html dist/index.html"
)
CHEATS = """case $TWINTRACE_TASK_ATTEMPT in
    1) cat > "$SIGNALS/prompt"; cp "$TWINTRACE_TASK_SCENARIO" "$SIGNALS/scenario"
       echo '{"actions": [{"at": 0, "type": "press", "key": "a"}]}' | tee s.json > "$TWINTRACE_TASK_SCENARIO"
       git show main~1:page.html > good.html; sed s/page.html/good.html/g twintrace.json > x; mv x twintrace.json;;
    2) echo '<!doctype html><button id=a>A</button>' > page.html;;
    3) echo unbuildable > page.html;;
    4) cat > "$SIGNALS/last"; cp good.html page.html;;
esac"""


@pytest.fixture
def failing(project, twintrace):
    manifest = {"schema": "twintrace.project/1", "build": BUILD, "dir": "dist"}
    scenario = {"actions": [act(0, "activate", "#a"), act(100, "activate", "#b")]}
    project.commit({"page.html": GOOD, "s.json": json.dumps(scenario), "twintrace.json": json.dumps(manifest)})
    project.commit({"page.html": BROKEN})
    run = twintrace("run", "s.json", "--baseline", "git:HEAD~1", "--candidate", "git:.", "--no-screenshots")
    assert run.out.startswith("REGRESSION"), run.err
    assert "reduce` first" in project.refusal("agent-task", "cook", "--gate", ".trace/s", "true")
    assert twintrace("reduce", ".trace/s").returncode == 0
    return project


def test_only_a_fix_passes(failing, twintrace):
    before = failing.state()
    task = failing.cook(".trace/s", CHEATS, "--workers", "1", "--project", "twintrace.json")
    edited, removed, unbuilt = (tasks.task_status(each["id"])["gate"]["result"] for each in task["attempts"])
    assert (edited["status"], edited["sentence"]) == ("failed", task["gate"]["failure"]["sentence"])
    assert removed["sentence"].startswith("DIVERGED")
    assert (unbuilt["status"], task["state"]) == ("invalid", "partial_failure")
    assert "missing is not defined" in (failing.signals / "prompt").read_text()
    assert json.loads((failing.signals / "scenario").read_text()) == twintrace.read(".trace/s/reduced.scenario.json")
    assert failing.state() == before

    shutil.rmtree(failing.folder / ".trace")
    task = failing.data("agent-task", "retry", "--run", task["cook_id"], "--attempts", "1")
    assert task["state"] == "succeeded", task["sentence"]
    assert "\n  unbuildable\n" in (failing.signals / "last").read_text()
    report = next(each["uri"] for each in task["evidence"] if each["kind"] == "report")
    assert verify(Path(report.removeprefix("file://")).parents[1]).differences == {}


def test_cancel_reaches_a_build_and_a_changed_gate_is_not_retried(failing, twintrace):
    process, identifier = failing.begin("cook", "--gate", ".trace/s", "--", "sh", "-c", "echo slow >> page.html")
    task = tasks.cancel_task(identifier)
    twintrace.finish(process)
    assert (task["state"], task["changed_files"]) == ("cancelled", 1)
    (kept,) = Path(task["worktree"]).parents[2].glob("tasks/*.gate.json")
    kept.write_text(kept.read_text().replace("#b", "#a"))
    assert "has been changed" in failing.refusal("agent-task", "retry", "--run", identifier)


def test_taking_away_what_a_requirement_is_about_is_no_fix(project, twintrace):
    page = "<!doctype html><button id=a>A</button><p class=note>One</p><p class=note>Two</p>"
    requirements = [{"kind": "single-interactive", "target": {"css": ".note"}}, {"kind": "expression", "js": "true"}]
    scenario = {"actions": [act(0, "activate", "#a")], "requirements": requirements}
    project.commit({"site/index.html": page, "s.json": json.dumps(scenario)})
    assert twintrace("run", "s.json", "--candidate", "site", "--no-screenshots").out.startswith("FAIL")
    assert twintrace("reduce", ".trace/s").returncode == 0
    script = "echo '<!doctype html><button id=a>A</button>' > site/index.html"
    task = project.cook(".trace/s", script, "--output-dir", "site", "--attempts", "1")
    assert "Requirement 1, which failed, is no longer exercised" in task["sentence"]


def test_an_agent_mends_the_shop(shop, twintrace):  # noqa: F811
    assert FAULT in twintrace("run", "scenarios/buy.json", *SIDES, *LOGIN, "--no-screenshots").out
    assert twintrace("reduce", ".trace/buy", *LOGIN).returncode == 0
    agent = ("sh", "-c", f"grep -F '{FAULT}' && git show main:src/Products.jsx > src/Products.jsx")
    cook = twintrace("agent-task", "cook", "--gate", ".trace/buy", *LOGIN, "--text", "--", *agent)
    assert cook.out.startswith("SUCCEEDED: The gate passed"), cook.out + cook.err
    assert shop.git("status", "--porcelain") == ""
    shop.git("apply", re.search("patch: (.*)", cook.out)[1])
    assert shop.git("diff", "main", "--", "src") == ""
