import json
import runpy
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import EXAMPLES, act, point, scenario_of

import twintrace
from twintrace.model.base import encode
from twintrace.model.errors import InvalidError
from twintrace.model.keys import parse_chord
from twintrace.model.scenario import parse_scenario

PRESS = act(0, "press", key="a")
DOWN = act(0, "pointerDown", point=point(1, 1))
SCHEMAS = Path(twintrace.__file__).parent / "schemas"
SCENARIOS = sorted([*EXAMPLES.glob("*/scenarios/*.json"), *EXAMPLES.glob("real-bugs/*/scenario.json")])


def test_only_actions_are_needed():
    scenario = parse_scenario(json.dumps({"actions": [PRESS]}).encode(), Path("My Café_2.json"))
    assert (scenario.id, scenario.seed, scenario.viewport.width, scenario.viewport.height) == ("my-cafe-2", 1, 900, 640)
    assert (scenario.timing.mode, scenario.timing.step_ms, scenario.timing.settle_ms) == ("controlled", 16, 500)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it_means_the_same(encoding):
    text = '{"$schema": "x",\r\n"actions": [{"at": 400.0, "type": "press", "key": "é"}]}\r\n'
    action = parse_scenario(text.encode(encoding), Path("a.json")).actions[0]
    assert (action.at, action.key) == (400, "é")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"actions": []}, "actions: expected"),
        ({"actoins": [PRESS]}, 'unknown field "actoins" (known: $schema, actions, cleanup'),
        ({"actions": [act(0, "click", "a")]}, "actions[0].type: invalid value 'click' (known: activate, back"),
        ({"actions": [{**PRESS, "ack": {"key": "a", "within": 1}}]}, "(known: key, oneOf, withinMs)"),
        ({"actions": [PRESS], "targets": {"a": {"rol": "x"}}}, 'unknown field "rol" (known: css, label'),
        ({"actions": [PRESS], "timing": {"mode": "fast"}}, "(known: controlled, wall)"),
        ({"actions": [PRESS], "timing": {"now": "soon"}}, "not a date"),
        ({"actions": [act(0, "press", key="Ctrl+a")]}, 'actions[0]: unknown key "Ctrl"'),
        ({"actions": [act(0.5, "press", key="a")]}, 'actions[0].at: expected "int"'),
        ({"actions": [act(0, "hover")]}, "either a target or a point"),
        ({"actions": [act(0, "focus", {"role": "a", "css": "b"})]}, "a target needs one of"),
        ({"actions": [{"at": 0, "type": "focus", "target": "b"}], "targets": {"a": {"css": "a"}}}, "(declared: a)"),
        ({"actions": [PRESS], "targets": {"1a": {"css": "a"}}}, '"1a" must be a letter'),
        ({"actions": [act(5, "back"), PRESS]}, "actions[1]: at is 0, which is before"),
        ({"actions": [DOWN], "cleanup": [DOWN]}, "cleanup[0]: pointerDown while the pointer is already down"),
        ({"actions": [act(0, "pointerUp")]}, "pointerUp while the pointer is up"),
        ({"actions": [PRESS], "requirements": [{"kind": "single-interactive", "target": "x"}]}, "requirements[0]"),
    ],
)
def test_a_mistake_is_named_with_its_place(fields, message):
    with pytest.raises(InvalidError, match=r"^test\.json: ") as caught:
        scenario_of(**fields)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{\n"actions": [,]}', "a.json:2:13: not valid JSON"),
        (b'{"seed": 1, "seed": 2}', '"seed" appears twice'),
        (b'{"seed": NaN}', "not a finite number"),
        (b'{"id": "caf\xe9"}', "save it as UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=["comma", "twice", "nan", "latin-1", "nesting"],
)
def test_what_is_not_json_is_named(content, message):
    with pytest.raises(InvalidError, match=message):
        parse_scenario(content, Path("a.json"))


def places(value, path=()):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [found for key, member in members for found in [(*path, key), *places(member, (*path, key))]]


@given(st.sampled_from(SCENARIOS), st.data())
def test_any_damage_gives_a_scenario_or_a_message(path, data):
    parent = document = json.loads(path.read_text())
    *way, last = data.draw(st.sampled_from(places(document)))
    for key in way:
        parent = parent[key]
    parent[last] = data.draw(st.sampled_from([None, True, -1, 1e300, "", "\ud800", "x", [], [{}], {}, {"x": {}}]))
    try:
        scenario = parse_scenario(json.dumps(document).encode(), path)
    except InvalidError as error:
        assert str(error).startswith(str(path))
    else:
        assert parse_scenario(encode(scenario), path) == scenario


@pytest.mark.parametrize(
    ("chord", "keys"),
    [("Shift+Tab", ["Shift", "Tab"]), ("+", ["+"]), ("Control++", ["Control", "+"]), ("Shift+Digit1", ["Shift", "!"])],
)
def test_chords(chord, keys):
    assert [key.key for key in parse_chord(chord)] == keys


def test_the_shipped_schemas_are_current_and_accept_the_examples():
    generator = runpy.run_path(str(EXAMPLES.parent / "scripts/generate.py"))
    for name, shape in generator["SHIPPED"].items():
        assert (SCHEMAS / f"{name}.json").read_text() == generator["shipped_schema"](shape)
    validator = jsonschema.Draft202012Validator(json.loads((SCHEMAS / "scenario.json").read_text()))
    assert [path for path in SCENARIOS if not validator.is_valid(json.loads(path.read_text()))] == []
    assert not validator.is_valid({"actions": [{"at": 0, "type": "click"}]})
