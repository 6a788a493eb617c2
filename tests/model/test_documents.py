import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import act, point, scenario_of

from twintrace.core.limits import DEEPEST_NESTING
from twintrace.model.base import decode
from twintrace.model.errors import InvalidError
from twintrace.scenarios.inputs import load_adapter, validate

TEXTS = st.text('a"\\[]{}', max_size=4)
VALUES = st.recursive(
    TEXTS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3), max_leaves=6
)


def depth(value):
    if isinstance(value, str):
        return 0
    return 1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)


@given(VALUES)
def test_nesting_is_counted_exactly_whatever_strings_hold(value):
    room = DEEPEST_NESTING - depth(value)
    text = "[" * room + json.dumps(value) + "]" * room
    assert decode(text.encode(), object, "a") == json.loads(text)
    with pytest.raises(InvalidError, match="nested too deeply"):
        decode(f"[{text}]".encode(), object, "a")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "a:2:1: not valid JSON: it is empty"),
        ('{"a": [1', "it ends too soon"),
        ('{"a": 1,\n}', "a:2:1: not valid JSON: a comma may not come before }"),
        ("// note\n{}", "it may not have comments"),
        ("{“a”: 1}", "but found '“'"),
        ('{"a": 1, "b": 2, "c": 3, "b": 4}', 'the key "b" appears twice'),
        ('{"a": 1, "a": 2, "b": 3}', 'the key "a" appears twice'),
        ("[1e999]", "1e999 is not a finite number"),
        ("9" * 5000, "… is not a finite number"),
        ('"\\uD800"', "not Unicode text"),
    ],
    ids=lambda text: text[:20],
)
def test_the_cause_is_named(text, message):
    with pytest.raises(InvalidError, match=re.escape(message)):
        decode(text.encode(), object, "a")


def test_numbers_keep_their_value():
    numbers = decode(b"[400.0, 4e2, 0.5, 1e300, 123456789012345678901234567890]", list, "a")
    assert repr(numbers) == "[400, 400, 0.5, 1e+300, 123456789012345678901234567890]"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_adapter_is_the_same_text_in_any_unicode(tmp_path, encoding):
    (tmp_path / "a.js").write_text("window.name = 'é';", encoding)
    assert load_adapter(tmp_path / "a.js") == "window.name = 'é';"


def test_a_nul_in_a_command_is_named(tmp_path):
    (tmp_path / "twintrace.json").write_text(json.dumps({"schema": "twintrace.project/1", "api": {"command": "a\0"}}))
    with pytest.raises(InvalidError, match=r"twintrace\.json: api\.command has a NUL"):
        validate(tmp_path / "twintrace.json")


def test_a_long_scenario_needs_longer_steps():
    day = [act(86_400_000, "back")]
    assert scenario_of(actions=day, timing={"stepMs": 100}).duration_ms == 86_400_500
    with pytest.raises(InvalidError, match="limit of 1,000,000 steps of 16 ms"):
        scenario_of(actions=day)
    with pytest.raises(InvalidError, match="limit of 1,000,000 steps"):
        scenario_of(actions=[act(0, "waitFor", state={"a": 1}, timeoutMs=86_400_000)])


def test_a_point_is_within_reach():
    with pytest.raises(InvalidError, match=r"actions\[0\]\.point\.x"):
        scenario_of(actions=[act(0, "hover", point=point(1e300, 0))])
