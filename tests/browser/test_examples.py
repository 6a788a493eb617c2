"""The corpus and the real bugs, held to labels that were written before they were run."""

import json

import pytest
from support import BUILT, EXAMPLES, act

from twintrace.browser.agent import PageOptions
from twintrace.builds.resolve import Build, resolve_build
from twintrace.explore.exploration import explore
from twintrace.judge.requirements import judge
from twintrace.judge.verdict import compare
from twintrace.scenarios.inputs import load_scenario
from twintrace.scenarios.reduce import reduce
from twintrace.scenarios.run import run
from twintrace.scenarios.serve import serve_and_launch

LABELS = json.loads((EXAMPLES / "labels.json").read_text())["variants"]
STATED = [
    path.parent.name for path in sorted(EXAMPLES.glob("real-bugs/*/scenario.json")) if load_scenario(path).requirements
]


def judge_all(builds, scenarios, allowlist=()):
    with serve_and_launch(builds, mode="controlled", options=PageOptions(tuple(allowlist))) as runner:
        started = {name: [runner.start(name, scenario) for scenario in scenarios] for name in builds}
        return {
            name: [
                judge(scenario, replay.result().recording) for scenario, replay in zip(scenarios, replays, strict=True)
            ]
            for name, replays in started.items()
        }


def test_the_sets_are_whole():
    clean = sum(label["expected"] == "clean" for label in LABELS)
    assert (len(LABELS) - clean, clean, len(STATED)) == (24, 17, 8)


@pytest.mark.parametrize("family", ["inspector", "overlay", "timeline", "combobox"])
def test_every_planted_bug_is_caught_and_no_clean_build_is_flagged(family):
    expected = {label["build"]: label["expected"] for label in LABELS if label["fixture"] == family}
    builds = {name: resolve_build(f"{family}@{name}", EXAMPLES / "trace.fixtures.json") for name in expected}
    scenarios = [load_scenario(path) for path in sorted((EXAMPLES / family / "scenarios").iterdir())]
    judged = judge_all(builds, scenarios, builds["correct"].fixture.manifest.state_allowlist)
    assert {result.status for judgement in judged["correct"] for result in judgement.stated} == {"held"}
    for name, judgements in judged.items():
        comparisons = [
            compare(scenario, {"baseline": baseline, "candidate": candidate})
            for scenario, baseline, candidate in zip(scenarios, judged["correct"], judgements, strict=True)
        ]
        found = {each.failure.category if each.failure else each.verdict for each in comparisons} - {"pass"}
        assert not found if expected[name] == "clean" else expected[name] in found, name


@pytest.mark.parametrize("case", STATED)
def test_a_real_bug_is_a_regression_one_way_and_a_fix_the_other(case):
    scenario = load_scenario(EXAMPLES / "real-bugs" / case / "scenario.json")
    folders = {"good": "good", "again": "good", "broken": "broken"}
    judged = judge_all(
        {name: Build(name, BUILT / "real-bugs" / case / side) for name, side in folders.items()}, [scenario]
    )
    verdicts = [
        compare(scenario, {"baseline": judged[baseline][0], "candidate": judged[candidate][0]}).verdict
        for baseline, candidate in [("good", "broken"), ("broken", "good"), ("good", "again")]
    ]
    assert verdicts == ["regression", "fixed", "pass"]


@pytest.mark.parametrize("case", STATED)
def test_a_padded_real_bug_shrinks_to_the_actions_that_cause_it(case, tmp_path):
    scenario = json.loads((EXAMPLES / "real-bugs" / case / "scenario.json").read_text())
    causes = [{**action, "at": action["at"] + 1000} for action in scenario["actions"]]
    times = [0, 300, 600, *(action["at"] + 5 for action in causes), causes[-1]["at"] + 900]
    padding = [act(at, "press", key=["Shift", "F2", "Control"][at % 3], note="padding") for at in times]
    scenario["actions"] = sorted(causes + padding, key=lambda action: action["at"])
    (tmp_path / "padded.json").write_text(json.dumps(scenario))
    builds = {
        "baseline": str(BUILT / "real-bugs" / case / "good"),
        "candidate": str(BUILT / "real-bugs" / case / "broken"),
    }
    run(tmp_path / "padded.json", out=tmp_path / "run", screenshots=False, **builds)
    result = reduce(tmp_path / "run")
    assert not result.case.comparison.failure.built_in
    kept = [scenario["actions"][index] for index in result.reduction.kept_indices]
    # Two cases need less than their scenarios have: one is broken from the start, and one needs no drag to stick.
    unneeded = {"radix-dangling-aria-controls": 0, "vueuse-drag-after-cancel": 1}.get(case)
    assert kept == [action for index, action in enumerate(causes) if index != unneeded]
    assert result.reduction.needs_no_action == (case == "radix-dangling-aria-controls")
    assert result.reduction.one_minimal
    assert result.sentence.endswith("reproduced 10 of 10, baseline 0 of 3")


# The check that gives the reason in each case.json, and what its sentence must say.
REASONS = {
    "bootstrap-tooltip-rehover": ("pace-independent", "tooltip ended 48 px out of place"),
    "headless-focus-not-restored": ("focus-sound", 'going back to button "Show receipt"'),
    "motion-ghost-slide": ("pace-independent", "was left on the page"),
    "panels-unmount-mid-drag": ("no-errors", "InvalidStateError"),
    "radix-dangling-aria-controls": ("aria-truthful", 'aria-controls on button "Share"'),
    "radix-menu-dialog-dead-page": ("page-usable", "pointer-events: none was left on the body"),
    "shoelace-details-reopen": ("pace-independent", "was missing at the end"),
    "sonner-listener-leak": ("close-undoes-open", "1 visibilitychange listener on document"),
    "vaul-snap-after-resize": ("in-place", "wholly outside the window"),
    "vueuse-drag-after-cancel": ("in-place", "followed the pointer"),
}


@pytest.mark.parametrize("case", REASONS)
def test_the_built_in_checks_flag_a_real_bug_from_its_actions_alone(case):
    scenario = load_scenario(EXAMPLES / "real-bugs" / case / "scenario.json")
    scenario.requirements = []
    judged = judge_all(
        {side: Build(side, BUILT / "real-bugs" / case / side) for side in ("good", "broken")}, [scenario]
    )
    comparison = compare(scenario, {"baseline": judged["good"][0], "candidate": judged["broken"][0]})
    check, words = REASONS[case]
    assert comparison.verdict == "regression"
    assert any(each.requirement == check and words in each.sentence for each in comparison.introduced)


@pytest.mark.parametrize("case", REASONS)
def test_explore_finds_a_real_bug_with_no_scenario(case, tmp_path):
    check, words = REASONS[case]
    so_far = []
    result = explore(
        baseline=str(BUILT / "real-bugs" / case / "good"),
        candidate=str(BUILT / "real-bugs" / case / "broken"),
        out=tmp_path,
        sessions=150,
        on_progress=lambda result: so_far.extend(each for each in result.findings if each.check == check),
        cancelled=lambda: bool(so_far),
    )
    assert (result.verdict, result.divergences) == ("regression", [])
    assert words in so_far[0].sentence
    assert so_far[0].actions <= 4
