"""Which violations are new, and the verdicts that follow, from judgements written by hand."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import act, scenario_of

from twintrace.judge.checks.aria import may_dangle
from twintrace.judge.novelty import Novelty, classify
from twintrace.judge.verdict import compare
from twintrace.model.results import Interruption, Judgement, Moment, RequirementResult, Violation
from twintrace.model.survey import BrokenReference, Subject

SCENARIO = scenario_of(actions=[act(0, "press", key="a")])


def fault(name="Save", amount=None, built_in=True, requirement="in-place", **fields):
    key = f'button "{name}"'
    return Violation(
        requirement=requirement,
        index=-1,
        category="fault",
        sentence=f"{key} is at fault.",
        at=Moment(seq=0, t=0, tick=0),
        actions_done=1,
        target=None,
        fingerprint=f"fault/check/from {key}",
        built_in=built_in,
        element=Subject(key=key, called=key, token=f"button {name}"),
        amount=amount,
        **fields,
    )


def build(*violations, advisories=(), buttons=("Save",), stopped=False, gap=None, stated=False):
    """`gap` is None if the check was judged, and else whether it was left in doubt."""
    result = RequirementResult(
        index=-1,
        kind="in-place",
        status="broken" if violations else "held" if gap is None else "not-judged",
        built_in=not stated,
        not_judged=None if gap is None else "it could not",
        in_doubt=bool(gap),
    )
    return Judgement(
        invalid=Interruption(reason="stopped") if stopped else None,
        violations=list(violations),
        requirements=[result],
        unseen=[],
        advisories=list(advisories),
        present={f"button {name}": True for name in buttons},
    )


SAVE = fault().fingerprint
WARNING = fault(doubtful=True, built_in=False)
CASES = {
    "a new fault": (build(), build(fault()), "regression"),
    "an old fault": (build(fault()), build(fault()), "pass"),
    "a mended fault": (build(fault()), build(), "fixed"),
    "its control is deleted": (build(fault()), build(buttons=()), "diverged"),
    "its control is renamed": (build(fault()), build(fault("Keep"), buttons=["Keep"]), "pass"),
    "its control is renamed and mended": (build(fault()), build(buttons=["Keep"]), "fixed"),
    "it moves to a control that was sound": (
        build(fault(), buttons=["Save", "Keep"]),
        build(fault("Keep"), buttons=["Keep"]),
        "regression",
    ),
    "one old control becomes two": (
        build(fault()),
        build(fault("Keep"), fault("Copy"), buttons=["Keep", "Copy"]),
        "regression",
    ),
    "a leak grows": (build(fault(amount=1)), build(fault(amount=3)), "regression"),
    "a leak shrinks": (build(fault(amount=3)), build(fault(amount=1)), "pass"),
    "an advisory on a new control": (build(buttons=()), build(advisories=[fault()]), "pass"),
    "an advisory on a control that was sound": (build(), build(advisories=[fault()]), "regression"),
    "an advisory in both": (build(advisories=[fault()]), build(advisories=[fault()]), "pass"),
    "an advisory with no baseline": (None, build(advisories=[fault()]), "pass"),
    "an advisory becomes a fault": (build(advisories=[fault()]), build(fault()), "regression"),
    "an advisory goes with its control": (build(advisories=[fault()]), build(buttons=()), "pass"),
    "a doubtful error that is new": (build(), build(WARNING), "regression"),
    "a doubtful error with no baseline": (None, build(WARNING), "pass"),
    "a doubtful error in both, though stated": (build(WARNING, stated=True), build(WARNING, stated=True), "pass"),
    "an error and then a stop": (build(), build(fault(requirement="no-errors"), stopped=True), "regression"),
    "an old error and then a stop": (
        build(fault(requirement="no-errors")),
        build(fault(requirement="no-errors"), stopped=True),
        "diverged",
    ),
    "another fault and then a stop": (build(), build(fault(), stopped=True), "diverged"),
    "not judged": (build(), build(gap=False), "pass"),
    "not judged, so not known to be mended": (build(fault()), build(gap=False), "pass"),
    "not judged, though stated": (build(stated=True), build(gap=False, stated=True), "invalid"),
    "a new doubt": (build(), build(gap=True), "invalid"),
    "an old doubt": (build(gap=True), build(gap=True), "pass"),
}


def compared(baseline, candidate, accepted=None):
    return compare(SCENARIO, ({"baseline": baseline} if baseline else {}) | {"candidate": candidate}, accepted or {})


@pytest.mark.parametrize("name", CASES)
def test_the_verdict(name):
    baseline, candidate, verdict = CASES[name]
    assert compared(baseline, candidate).verdict == verdict


def test_a_pass_says_what_was_not_judged():
    assert compared(build(), build(gap=False)).sentence.endswith(" Not judged: in-place, since it could not.")


def test_an_advisory_that_counts_is_saved_as_a_violation():
    saved = compared(build(), build(advisories=[fault()])).judgements["candidate"]
    assert (saved.violations, saved.advisories, saved.requirements[0].status) == ([fault()], [], "broken")


def test_a_doubtful_error_with_no_baseline_is_a_note_and_breaks_nothing():
    comparison = compared(None, build(WARNING))
    saved = comparison.judgements["candidate"]
    assert (saved.violations, saved.requirements[0].status) == ([], "held")
    assert comparison.notes == [f"With no baseline, this is no failure: {WARNING.sentence}"]


def test_a_finding_stays_accepted_under_its_former_fingerprint():
    assert compared(None, build(fault(former_fingerprint="as it was")), {"as it was": None}).verdict == "pass"


def test_an_accepted_finding_may_go_with_its_control():
    assert compared(build(fault()), build(buttons=()), {SAVE: None}).verdict == "pass"


@pytest.mark.parametrize(
    ("accepted", "before", "novelty"),
    [(None, None, "KNOWN"), (None, 3, "KNOWN"), (None, 1, "NEW"), (1, None, "NEW"), (3, 1, "KNOWN"), (1, 3, "KNOWN")],
)
def test_a_leak_of_three_that_was_accepted(accepted, before, novelty):
    baseline, leak = before and build(fault(amount=before)), fault(amount=3)
    assert classify(leak, build(leak), baseline, {SAVE: accepted}) is Novelty[novelty]


def test_a_baseline_that_stopped_speaks_only_for_what_it_showed():
    assert classify(fault(), build(fault()), build(stopped=True)) is Novelty.UNDECIDED
    assert classify(fault(), build(fault()), build(fault(), stopped=True)) is Novelty.KNOWN


FAULTS = st.dictionaries(st.sampled_from("ABCD"), st.none() | st.integers(1, 3))


@given(FAULTS, FAULTS)
def test_a_build_against_itself_passes(faults, advisories):
    advised = [fault(name) for name in advisories if name not in faults]
    same = build(*(fault(*each) for each in faults.items()), advisories=advised, buttons="ABCD")
    assert compared(same, same).verdict == "pass"


@given(st.sets(st.sampled_from("ABCD")), st.sets(st.sampled_from("ABCD")))
def test_renaming_never_hides_that_there_are_more_faults(before, after):
    comparison = compared(build(*map(fault, before), buttons=before), build(*map(fault, after), buttons=after))
    assert len(comparison.introduced) == max(0, len(after) - len(before))


@pytest.mark.parametrize(
    ("attribute", "facts", "allowed"),
    [
        ("aria-controls", {}, False),
        ("aria-controls", {"expanded": False}, True),
        ("aria-controls", {"selected": False}, True),
        ("aria-controls", {"selected": True}, False),
        ("aria-controls", {"has_popup": True}, True),
        ("aria-controls", {"has_popup": True, "expanded": True}, False),
        ("aria-controls", {"has_other_target": True}, True),
        ("aria-controls", {"expanded": False, "matches": 2}, False),
        ("aria-owns", {"expanded": False}, True),
        ("aria-owns", {"selected": False}, False),
        ("aria-describedby", {}, True),
        ("aria-labelledby", {"has_name": True}, True),
        ("aria-labelledby", {}, False),
        ("aria-activedescendant", {"expanded": False}, False),
    ],
)
def test_which_references_may_name_nothing(attribute, facts, allowed):
    assert may_dangle(BrokenReference(key="", called="", attribute=attribute, **{"matches": 0, **facts})) == allowed
