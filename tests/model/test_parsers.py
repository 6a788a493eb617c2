"""The small languages of options, selectors and event lines: a slip is refused, and is never read as something else."""

import difflib
import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from twintrace.cli.durations import parse_duration
from twintrace.core.pairing import answer_waits
from twintrace.core.patches import join_patch, split_patch
from twintrace.core.selectors import Index, Selector, SelectorError, parse_selector, with_nested
from twintrace.core.spans import parse_span, phase_spans
from twintrace.core.timeline import Event
from twintrace.model.errors import InvalidError
from twintrace.model.rigs import RigComponent, RigFile
from twintrace.model.setting import Route
from twintrace.system.event_lines import parse_event_line
from twintrace.workload.attachments import parse_attachment
from twintrace.workload.compare_aggregates import parse_metric_guardrail
from twintrace.workload.rigs import Rig

TEXTS = st.text('a"\\[]{},:= é', max_size=4)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=5,
)


@given(VALUES, VALUES)
def test_any_json_value_survives_a_span_and_its_selector(first, second):
    text = f"s.a[data.x={json.dumps(first)}, data.y.z={json.dumps(second)}, last]"
    expected = Selector("s.a", ((("x",), first), (("y", "z"), second)), -1)
    assert parse_selector(parse_span(f"it:{text}:{text}").to) == expected


@pytest.mark.parametrize(
    "terms",
    [
        *("data.code!=200", "data.code>=500", "data.code==200", "data.url=~api", "data.code=200][last"),
        *("data.code=200,lats", "data.name=a,data.other", "data.name='a'", 'data.name="a', "data.name=a{,last"),
    ],
)
def test_a_slip_in_a_selector_is_refused_and_does_not_match_nothing(terms):
    with pytest.raises(SelectorError):
        parse_selector(f"s.a[{terms}]")


@pytest.mark.parametrize("value", ["Hello, world", "list[0]", "<div>", "~/log", "it's", "a=b"])
def test_plain_text_in_a_selector_is_kept_as_typed(value):
    assert parse_selector(f" s.a[data.x={value}] ") == Selector("s.a", ((("x",), value),))


def test_a_whole_number_is_the_same_with_a_point():
    index = Index([Event(time, "s", "a", {"id": value}) for time, value in enumerate([1, 1.0, True, "1"])])
    assert [index.times(f"s.a[data.id={text}]") for text in ("1", "1.0", "true")] == [[0, 1], [0, 1], [2]]
    assert index.times("s.a[occurrence=2.0]") == [1]
    assert answer_waits(
        Index([Event(0, "s", "a", {"id": 7}), Event(5, "s", "b", {"id": 7.0})]), "s.a", "s.b", "id"
    ) == [5]
    assert parse_duration("5.0s", "--timeout", whole=True) == 5


def test_a_nested_event_at_an_impossible_time_is_passed_over():
    parent = Event(0, "s", "a", {"events": [{"source": "s", "event": "b", "t": 10**400}]})
    assert list(with_nested([parent])) == [parent]


def test_no_phase_is_lost_to_another_of_the_same_name():
    spans = phase_spans(["始:s.a", "中:s.b", "Prêt:s.c"])
    assert [span.id for span in spans] == ["phase.始_to_中", "phase.中_to_prêt", "phase.total"]
    with pytest.raises(ValueError, match=r"both be called phase\.go_to_go"):
        phase_spans(["go:s.a", "go:s.b", "go:s.c"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b's.a{"n":1}', "a space must come before the object"),
        (b's.a {"n": 1, "n": 2}', '"n" appears twice'),
        (b's.a {"n": {"m": 1, "m": 2}}', '"m" appears twice'),
        (b's.a {"n": NaN}', "not a finite number"),
        (b"s.a [1]", "not an object"),
        (b's.a {"n": ' + b"[" * 300 + b"]" * 300 + b"}", "nested too deeply"),
        (b"s.caf\xe9", "not UTF-8"),
        ("s.a".encode("utf-16-le"), "control character"),
        (b"ready", "a source, a dot and an event"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_event_line_names_its_cause(line, cause):
    with pytest.raises(ValueError, match=re.escape(cause)):
        parse_event_line(line, 0)


@given(st.dictionaries(TEXTS, VALUES, max_size=3), st.sampled_from(["utf-8", "utf-8-sig"]))
def test_an_event_line_gives_back_its_data(data, encoding):
    line = f"db.pool.open\t{json.dumps(data, ensure_ascii=False)}\r".encode(encoding)
    assert parse_event_line(line, 3) == Event(3, "db", "pool.open", data)


def test_a_log_in_the_home_of_nobody_is_missing():
    assert parse_attachment("logfile:~no-such-user/log").observe()[0] == "missing"


@pytest.mark.parametrize("value", ["9" * 400, "1" * 500_000 + "x"], ids=["infinite", "long"])
def test_a_guardrail_needs_a_real_number(value):
    with pytest.raises(InvalidError, match="METRIC:POLICY"):
        parse_metric_guardrail(f"size:percent_delta:{value}")


@pytest.mark.parametrize(
    ("url", "place", "matches"),
    [
        ("/api/*/a[0]?q=*", "/api/v1/a[0]?q=two\nlines", True),
        ("/a?", "/ab", False),
        ("/a%2A", "/a*", True),
        ("/a%2A", "/ab", False),
        ("/" + "*a" * 30 + "b", "/" + "a" * 3000, False),
    ],
    ids=["marks", "query", "star", "escaped", "many"],
)
def test_only_a_plain_star_is_special_in_a_route(url, place, matches):
    assert Route(url=url).matches(place) is matches


def test_a_variable_is_expanded_once_and_the_shell_keeps_its_own(monkeypatch):
    monkeypatch.setenv("INNER", "${package.root}")
    rig = Rig("lab", RigFile(components={"a.b": RigComponent("/a")}), Path("/p"))
    text = "${env.INNER} ${components.a.b.path} ${OWN:-${package.root}} ${ $${"
    assert rig.expand(text) == "${package.root} /a ${OWN:-/p} ${ $${"


LINES = st.lists(st.sampled_from(["a\n", "-- x\n", "++ y\n", "@@ -1 +1 @@\n", "\n", "\\ z\n", "b\r\n"]), max_size=10)


@given(st.lists(st.tuples(LINES, LINES), max_size=3), st.integers(0, 2))
def test_a_patch_is_cut_at_its_hunks_and_nowhere_else(files, context):
    lines = [
        line
        for number, (old, new) in enumerate(files)
        for line in difflib.unified_diff(old, new, f"a/{number}", f"b/{number}", n=context)
    ]
    hunks = split_patch(patch := "".join(lines).encode())
    assert (join_patch(hunks), len(hunks)) == (patch, sum(line.startswith("@@") for line in lines))
