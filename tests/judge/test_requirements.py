import pytest
from hypothesis import given
from hypothesis import strategies as st
from judge.story import Story
from support import point

HELD, IDLE = "held", "not-exercised"


def cases(requirement, *stories):
    return [pytest.param(requirement, *case[1:], id=f"{requirement['kind']}: {case[0]}") for case in stories]


def opening():
    return Story(open=False).do(0, requests={"open": True})


def typing():
    return Story(open=False).do(0).focus("panel").at(16).state(open=True)


def closing():
    return Story(open=True).do(0).focus("panel").do(100).state(open=False)


def anchored():
    return Story().box(0, "button").do(0)


def dragging():
    down = Story(on=False).do(0, "pointerDown", point=point(1, 1)).state(on=True).emit("dom.gotpointercapture")
    return down.do(50, "pointerUp")


def mounted(*counts):
    story = Story(on=False).emit("resources.counted", counts={})
    for number, count in enumerate(counts):
        story.do(number).state(on=number % 2 == 0).emit("resources.counted", counts=count)
    return story


ACK = {"key": "open", "withinMs": 50, "oneOf": [True]}
CASES = [
    *cases(
        {"kind": "latest-request-wins", "key": "open", "terminal": [True, False]},
        ("through a passing phase", opening().state(open="half").at(90).state(open=True), HELD),
        ("undone", opening().state(open=True).at(90).state(open=False).at(99).state(open=True), 90),
        ("ignored", opening(), 500),
        ("1 is not true", opening().state(open=1), 500),
        ("never requested", Story(open=False), IDLE),
    ),
    *cases(
        {"kind": "focus-stays-on", "target": "panel", "whileState": {"open": True}},
        ("arrived before the state", typing(), HELD),
        ("dropped", typing().at(90).focus(None), 90),
        ("rebuilt", typing().at(90).focus("panel", node=2), 90),
        ("the user's own Tab", typing().do(90).focus("button"), HELD),
        ("typing excuses nothing", typing().do(90, "type", target="panel", text="a").focus(None), 90),
        ("a resize excuses nothing", typing().do(90, "resize").focus(None), 90),
        ("left as the state ended", typing().at(90).focus(None).state(open=False), HELD),
        ("never focused", Story(open=True), IDLE),
    ),
    *cases(
        {"kind": "focus-restored", "to": "button", "whenState": {"open": False}, "withinMs": 100},
        ("at the deadline", closing().at(200).focus("button"), HELD),
        ("too late", closing().at(201).focus("button"), 200),
        ("before the state", Story(open=True).do(0).focus("button").at(90).state(open=False), HELD),
        ("hidden", closing().focus("button", hidden=True), 200),
        ("then the user's Tab", closing().focus("button").do(150).focus("panel"), HELD),
        ("then reopened", closing().focus("button").at(150).focus("panel").state(open=True), HELD),
        ("only the first render", Story(open=False), IDLE),
    ),
    *cases(
        {"kind": "focus-valid"},
        ("hidden", typing().at(90).focus("panel", hidden=True), 90),
        ("on the body", typing().at(90).focus(None), HELD),
        ("never focused", Story().focus(None), IDLE),
    ),
    *cases(
        {"kind": "geometry-continuous", "target": "panel", "maxStepPx": 20},
        ("at the limit", anchored().box(0).at(16).box(20), HELD),
        ("the far edge", anchored().box(0).at(16).box(10, width=111), 16),
        ("a new node", anchored().box(0).at(16).box(99, node=2), 16),
        ("across a resize", anchored().box(0).do(9, "resize").box(99).at(25).box(0), IDLE),
        ("well after a resize", anchored().do(9, "resize").box(0).at(25).at(41).box(99), 41),
        ("gone in between", anchored().box(0).at(16).box(None).at(32).box(99), IDLE),
    ),
    *cases(
        {"kind": "geometry-origin", "target": "panel", "anchor": "button", "tolerancePx": 4},
        ("from the anchor", anchored().box(4).at(16).box(200), HELD),
        ("from elsewhere", anchored().box(80).at(16).box(200), 0),
        ("a fade", anchored().box(200).do(300, "resize").box(100), HELD),
        ("a fade that slides out", anchored().box(200).do(300).at(316).box(250).at(332).box(None), HELD),
        ("leaves as it came", anchored().box(80).at(16).box(200).do(300).at(316).box(80).at(332).box(None), 0),
        ("no anchor", Story().do(0).box(80), IDLE),
    ),
    *cases(
        {"kind": "geometry-fits", "target": "panel", "insetPx": 8, "tolerancePx": 2},
        ("at the limit", anchored().box(294).do(9, "resize"), HELD),
        ("over it", anchored().box(295).do(9, "resize").do(200), 200),
        ("still moving", anchored().do(9, "resize").at(150).box(999).do(200), IDLE),
        ("never resized", anchored().box(999), IDLE),
    ),
    *cases(
        {"kind": "single-interactive", "target": "panel"},
        ("one", anchored().box(0), HELD),
        ("two", anchored().box(0).at(16).box(0, copies=2), 16),
        ("two by name", anchored().box(0).do(9).emit("a11y.panel", matches=2), 9),
        ("none", anchored().box(None), IDLE),
    ),
    *cases(
        {"kind": "relationship-resolves", "from": "button", "attribute": "aria-owns", "to": "panel"},
        ("resolves", anchored().box(0).relation([1]), HELD),
        ("a shared id, even while closed", anchored().relation([2]), 0),
        ("dangles while open", anchored().box(0).relation([1, 0]), 0),
        ("leads elsewhere", anchored().box(0).relation([1], resolved=[]), 0),
        ("missing as it appears", anchored().box(0).relation([]), 0),
        ("dropped for the exit", anchored().box(0).relation([1]).at(16).box(5).relation([]), HELD),
        ("dangles while closed", anchored().box(None).relation([0]), IDLE),
    ),
    *cases(
        {"kind": "transient-cleared", "after": "pointerUp", "state": {"on": False}, "settledMs": 100},
        ("cleared", dragging().state(on=False).emit("dom.lostpointercapture"), HELD),
        ("cleared by the next action", dragging().emit("dom.lostpointercapture").do(200).state(on=False), 200),
        ("still captured", dragging().state(on=False), 550),
        ("a quick follow-up", dragging().do(149), IDLE),
    ),
    *cases(
        {"kind": "resources-released", "key": "on", "removedValue": False, "ignore": ["timer:timeout"]},
        ("released", mounted({"window:a": 1}, {"timer:timeout": 1}), HELD),
        ("leaked", mounted({"window:a": 1}, {"window:a": 1}), 1),
        ("never removed", mounted({"window:a": 1}), IDLE),
        ("never mounted", mounted(), IDLE),
    ),
]


@pytest.mark.parametrize(("requirement", "story", "expected"), CASES)
def test_rules(requirement, story, expected):
    assert story.outcome(requirement) == expected


@pytest.mark.parametrize(
    ("story", "expected"),
    [
        (Story(open=False).do(0, ack=ACK).at(50).state(open=True), HELD),
        (Story(open=False).do(0, ack=ACK).at(51).state(open=True), 50),
        (Story(open=True).do(0, ack=ACK), 50),
        (Story(open=False).do(0, ack=ACK).state(open="half"), 50),
        (Story(open=False).do(0, ack=ACK).do(20, requests={"open": True}).state(open=True), 20),
    ],
    ids=["in time", "late", "no change", "another value", "a later action's answer"],
)
def test_acknowledgements(story, expected):
    assert story.outcome() == expected


def test_nothing_is_said_about_the_end_of_a_replay_that_was_cut_short():
    wins = {"kind": "latest-request-wins", "key": "open", "terminal": [True, False]}
    restored = {"kind": "focus-restored", "to": "button", "whenState": {"open": False}, "withinMs": 100}
    assert opening().outcome(wins, cut_short=True) == IDLE
    assert closing().outcome(restored, cut_short=True) == IDLE
    assert Story(open=False).do(0, ack=ACK).outcome(cut_short=True) == IDLE


@pytest.mark.parametrize("fields", [{"requests": {"opne": True}}, {"ack": {"key": "opne", "withinMs": 1}}])
def test_a_misspelt_key_is_no_violation(fields):
    judgement = Story(open=True).do(0, **fields).judged()
    assert '"opne" was never published' in judgement.invalid.reason
    assert judgement.violations == []


@given(st.lists(st.none() | st.integers(0, 60), max_size=12), st.integers(1, 60))
def test_a_jump_is_found_where_a_plain_reading_finds_it(places, limit):
    story = anchored()
    for step, x in enumerate(places):
        story.at(step + 1).box(x)
    pairs = [
        (step + 1, abs(x - places[step - 1]))
        for step, x in enumerate(places)
        if step and None not in (x, places[step - 1])
    ]
    expected = next((t for t, moved in pairs if moved > limit), HELD if any(moved for _, moved in pairs) else IDLE)
    assert story.outcome({"kind": "geometry-continuous", "target": "panel", "maxStepPx": limit}) == expected
