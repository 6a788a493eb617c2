import signal
from itertools import count

import pytest
from support import act, witness

# Pressing b and then d breaks the first requirement. Pressing d with no b breaks the second.
BROKEN = "<input><script>onkeydown = ({ key }) => log.push(key)</script>"
REQUIREMENTS = [
    {"kind": "expression", "js": "!/b.*d/.test(log.join(''))"},
    {"kind": "expression", "js": "!/^[^b]*d/.test(log.join(''))"},
]
ACTIONS = [act(1000 * number, "press", key=key) for number, key in enumerate("abcdef")]


def failing_run(twintrace, actions=ACTIONS, baseline="<input>", candidate=BROKEN, requirements=REQUIREMENTS):
    twintrace.write("s.json", {"actions": actions, "requirements": requirements})
    builds = ["--baseline", twintrace.page("old", baseline), "--candidate", twintrace.page("new", candidate)]
    return twintrace("run", "s.json", "--out", "out", "--no-screenshots", *builds)


def test_it_keeps_the_same_failure_and_the_result_can_be_run(twintrace):
    failing_run(twintrace)
    result = twintrace("reduce", "out")
    assert result.returncode == 0
    assert result.out.endswith("reproduced 10 of 10, baseline 0 of 3\n")
    reduction = twintrace.read("out/reduction.json")
    assert (reduction["keptIndices"], reduction["stopped"], reduction["oneMinimal"]) == ([1, 3], "minimal", True)
    assert reduction["outcomes"]["other-failure"] > 0
    assert reduction["distinctBehaviors"] == 1
    assert [action["at"] for action in twintrace.read("out/reduced.scenario.json")["actions"]] == [0, 500]
    assert twintrace("verify", "out").returncode == 0
    assert twintrace("run", "out/reduced.scenario.json", "--candidate", "new").returncode == 1
    assert twintrace("replay", "out").returncode == 1
    twintrace.page("new", "<input>")
    assert twintrace("replay", "out").returncode == 0


def test_a_shared_failure_shrinks_with_its_text_but_keeps_its_setup(twintrace):
    actions = [act(0, "press", key="z", setup=True), act(0, "press", key="z"), act(0, "type", "input", text="abcdefgh")]
    assert failing_run(twintrace, actions, baseline=BROKEN).out.startswith("SHARED-FAILURE")
    assert twintrace("reduce", "out").out.endswith("reproduced 10 of 10, baseline 3 of 3\n")
    kept = twintrace.read("out/reduced.scenario.json")["actions"]
    assert [(action.get("setup"), action.get("text")) for action in kept] == [(True, None), (None, "abcd")]


def test_it_does_not_shrink_into_something_that_the_baseline_fails_too(twintrace):
    forgiving = "<script>onkeydown = ({ key }) => key === 'a' ? onkeydown = null : log.push(key)</script>"
    failing_run(twintrace, baseline=forgiving)
    twintrace("reduce", "out")
    assert twintrace.read("out/reduction.json")["keptIndices"] == [0, 1, 3]


def test_a_budget_stops_it_and_resume_goes_on(twintrace):
    failing_run(twintrace)
    assert "in 2 attempts (out of attempts)" in twintrace("reduce", "out", "--max-attempts", 2).out
    assert not twintrace.read("out/reduction.json")["oneMinimal"]
    resumed = twintrace("reduce", "out", "--resume")
    assert resumed.err.startswith("Attempt 3:")
    assert twintrace.read("out/reduction.json")["keptIndices"] == [1, 3]
    assert "in 0 attempts (out of time)" in twintrace("reduce", "out", "--max-seconds", 0).out


def test_progress_for_another_failure_is_refused(twintrace):
    failing_run(twintrace)
    twintrace("reduce", "out", "--max-attempts", 1)
    progress = twintrace.read("out/reduction.progress.json")
    twintrace.write("out/reduction.progress.json", {**progress, "fingerprint": "other"})
    assert "another scenario or failure" in twintrace("reduce", "out", "--resume").err


def test_ctrl_c_ends_the_search_and_still_closes(twintrace):
    with witness(delay=lambda: 0.2) as (url, _):
        failing_run(twintrace, candidate=f"{BROKEN}<script>fetch('{url}')</script>")
        process = twintrace.start("reduce", "out")
        assert process.stderr.readline().startswith("Attempt 1")
        process.send_signal(signal.SIGINT)
        result = twintrace.finish(process)
    assert result.returncode == 0
    assert "(cancelled): reproduced 10 of 10" in result.out


@pytest.mark.parametrize(("every", "status"), [(2, "unstable"), (99, "not-reproduced")])
def test_a_failure_that_does_not_always_come_back_says_so(twintrace, every, status):
    loads = count()
    with witness(answer=lambda: next(loads) % every == 0) as (url, _):
        flaky = f"<script>fetch('{url}').then((r) => r.json()).then((bad) => bad && log.push('b', 'd'))</script>"
        assert failing_run(twintrace, candidate=flaky).returncode == 1
        assert twintrace("reduce", "out").returncode == 1
    assert twintrace.read("out/reduction.json")["status"] == status
    assert not (twintrace.folder / "out/reduced.scenario.json").exists()


def test_a_pass_has_nothing_to_reduce_or_replay(twintrace):
    failing_run(twintrace, candidate="")
    result = twintrace("reduce", "out")
    assert (result.returncode, result.out) == (0, "Nothing to reduce: the verdict was pass.\n")
    assert twintrace("replay", "out").returncode == 2
