"""The decisions of `explore` that need no browser."""

from random import Random

import pytest
from judge.test_novelty import fault
from msgspec.structs import replace
from support import act, point, scenario_of

from twintrace.explore.lead_up import cut_after
from twintrace.explore.suspects import Symptom, Tally, Trial
from twintrace.judge.exploration import conclude
from twintrace.model.exploration import Exploration, Finding

SAVE = "button Save"


def error(message="Error: no item", trigger=SAVE, site="1:1"):
    return Symptom("no-errors", trigger, site, frozenset(message.split()))


def settle(candidate, baseline, first=None, offered=(SAVE,)):
    """Each build is a function that gives the symptoms of one visit."""
    tally = Tally(first or error())
    while tally.outcome == "unknown" and tally.trials < 30:
        tally.add(Trial(candidate(), {SAVE}), Trial(baseline(), set(offered)))
    return tally.outcome


def flaky(random, rate):
    return lambda: [error()] if random.random() < rate else []


@pytest.mark.parametrize("rate", [0.05, 0.1, 0.2, 0.5, 0.9])
def test_a_flaky_fault_of_both_builds_is_called_new_less_than_once_in_a_hundred(rate):
    random = Random(1)
    assert [settle(flaky(random, rate), flaky(random, rate)) for _ in range(1000)].count("new") < 10


def test_a_flaky_fault_of_the_candidate_is_never_called_old_and_mostly_new():
    random = Random(1)
    outcomes = [settle(flaky(random, 1 / 3), list) for _ in range(1000)]
    assert "old" not in outcomes
    assert outcomes.count("new") > 880


def test_a_message_that_differs_each_time_is_matched_by_the_words_that_stay():
    numbers = iter(range(1000))

    def varying():
        return [error(f"Error: no word{next(numbers)} here")]

    other = error("Error: no way to get here", site="2:2")
    assert settle(varying, varying, varying()[0]) == "old"
    assert settle(lambda: [*varying(), other], lambda: [other], varying()[0]) == "new"


def test_the_baseline_must_have_had_the_chance():
    elsewhere = [error(trigger="button Print")]
    assert settle(lambda: [error()], list, offered=()) == "unknown"
    assert settle(lambda: [error()], lambda: elsewhere, offered=()) == "old"
    assert settle(lambda: [error()], lambda: elsewhere) == "new"


@pytest.mark.parametrize(
    ("done", "touch", "types"),
    [
        (1, False, "pointerDown"),
        (1, True, "pointerDown pointerCancel"),
        (2, True, "pointerDown pointerUp pointerDown pointerCancel"),
        (4, True, "pointerDown pointerUp pointerDown pointerCancel"),
    ],
)
def test_a_session_that_is_cut_keeps_its_kind_of_pointer(done, touch, types):
    down = act(0, "pointerDown", point=point(5, 5))
    scenario = scenario_of(actions=[down, act(0, "pointerUp"), down, act(0, "pointerCancel"), act(9, "press", key="a")])
    cut = cut_after(scenario, replace(fault(), actions_done=done), touch=touch)
    assert (" ".join(action.type for action in cut.actions), list(cut.problems())) == (types, [])


@pytest.mark.parametrize(
    ("standings", "stopped_by", "verdict"),
    [
        ([], None, "pass"),
        ([], "It was cut short.", "invalid"),
        (["unconfirmed"], None, "invalid"),
        (["shared", "unconfirmed"], None, "shared-failure"),
        (["shared", "new"], "It was cut short.", "regression"),
    ],
)
def test_the_verdict_of_a_search(standings, stopped_by, verdict):
    findings = [Finding("", "", "", "", 1, "", 0, standing) for standing in standings]
    builds = {"baseline": "old", "candidate": "new"}
    result = Exploration(schema="twintrace.exploration/1", seed=1, actions=9, builds=builds, findings=findings)
    assert conclude(result, stopped_by)[0] == verdict
