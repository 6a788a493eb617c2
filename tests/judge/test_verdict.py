import pytest
from judge.story import Story

from twintrace.judge.verdict import compare

REQUIREMENTS = [{"kind": "single-interactive", "target": "panel"}, {"kind": "focus-valid"}]


def verdict(**traits):
    judgements = {}
    for side, words in traits.items():
        story = Story().do(0)
        if "blank" not in words:
            story.focus("button", hidden="hidden" in words)
        if "unseen" not in words:
            story.box(0, copies=2 if "double" in words else 1)
        judgements[side] = story.judged(*REQUIREMENTS, cut_short="stopped" in words)
    return compare(story.scenario, judgements)


@pytest.mark.parametrize(
    ("baseline", "candidate", "expected", "code"),
    [
        ("", "", "pass", 0),
        ("double", "", "fixed", 0),
        ("", "double", "regression", 1),
        ("double", "hidden", "regression", 1),
        ("double", "double hidden", "regression", 1),
        ("double hidden", "double", "shared-failure", 1),
        ("stopped", "double", "invalid", 2),
        ("", "double stopped", "diverged", 2),
        ("", "unseen", "diverged", 2),
        ("unseen blank", "unseen blank", "invalid", 2),
        ("unseen", "unseen", "pass", 0),
    ],
)
def test_two_builds(baseline, candidate, expected, code):
    comparison = verdict(baseline=baseline, candidate=candidate)
    assert (comparison.verdict, comparison.exit_code) == (expected, code)


@pytest.mark.parametrize(("candidate", "expected"), [("", "pass"), ("double", "fail"), ("stopped", "invalid")])
def test_one_build(candidate, expected):
    assert verdict(candidate=candidate).verdict == expected


def test_a_diverged_run_keeps_what_was_seen_first_but_has_no_failure_to_shrink():
    comparison = verdict(baseline="", candidate="double stopped")
    assert [each.fingerprint for each in comparison.introduced] == ["duplicate-interactive/single-interactive/panel"]
    assert comparison.failure is None


def test_sentences_say_what_and_when():
    assert verdict(baseline="", candidate="double").sentence == (
        "At 0 ms, after action 1 (press a key), 2 copies of panel could be used at once."
    )
    assert "1 of 2 requirements were exercised" in verdict(candidate="blank").sentence
