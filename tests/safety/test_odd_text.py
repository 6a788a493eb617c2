"""Names and messages from a page, a scenario, a workload or a file name stay text wherever they are shown."""

import json
import os
import re
import shlex
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from repository import Repository
from support import act

from twintrace.builds.init import init
from twintrace.core.display import harmless
from twintrace.model.errors import InvalidError

ODD = "<b>`|'\"[red]\n::error::a\r\nPASS: ##[error]b\x1b]0;c\x07\x1b[2J\x9b\u202e\u2028$(touch ran)"


def check_inert(text):
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u202e\u2066]", text)
    text.encode()


def check_inert_in_a_log(text):
    check_inert(text)
    assert not [line for line in text.splitlines() if line.strip().startswith("::") or re.search(r"##\w*\[", line)]


@given(st.lists(st.sampled_from([*":#[ \t\n\r\0\x1b\x85\xa0\u2028\u2066\ud83d", "::", "##", "vso"])).map("".join))
def test_no_text_can_steer_a_terminal_or_a_log(text):
    check_inert_in_a_log(harmless(text))


def test_ordinary_text_is_left_as_it_is():
    text = "## Größe\n\tstd::vector #1 [a] 👩‍💻 שלום C:\\x"
    assert harmless(text) == text


def test_from_a_page_and_a_scenario_and_its_name(twintrace):
    thrown = json.dumps(f"{ODD}\0\ud83d").replace("<", "\\x3c")
    twintrace.page("app", f"<button>Go</button><script>$('button').onclick = () => {{ throw {thrown} }}</script>")
    scenario = twintrace.write(f"scenarios/-{ODD}.json", {"actions": [act(0, "activate", "button", note=ODD)]})
    run = ("run", "--candidate", "app", "--no-screenshots", "--junit", "junit.xml")
    plain, markdown = twintrace(*run, "--out=-o", scenario), twintrace(*run, "--report", "markdown", "scenarios")
    suite, as_json = twintrace(*run, "--out=-s", "scenarios"), twintrace(*run, "--json", scenario)
    for result in (plain, markdown, suite, as_json):
        assert result.returncode == 1
        check_inert_in_a_log(result.out + result.err)
        assert not re.search("^PASS", result.out, re.MULTILINE)
    assert "\x9b\u202e" in json.loads(as_json.out)["introduced"][0]["drawing"]["caption"]
    junit = (twintrace.folder / "junit.xml").read_text()
    check_inert(junit)
    assert "$(touch ran)" in ElementTree.fromstring(junit).find(".//failure").text

    assert twintrace("export", "./-o", "--to", "playwright", "--out", "a.spec.ts").returncode == 0
    exported = (twintrace.folder / "a.spec.ts").read_text()
    check_inert(exported)
    assert {line.strip()[:2] for line in exported.splitlines() if "touch ran" in line} == {"//"}

    assert '"twintrace reduce ./-o"' in (twintrace.folder / "-o/report/index.html").read_text()
    assert shlex.split(twintrace.read("-o/manifest.json")["reproduce"])[:3] == ["twintrace", "run", scenario]
    assert twintrace(*shlex.split(re.search("Shrink one: twintrace (.*)", suite.out)[1])).returncode == 0


def test_from_a_workload(twintrace):
    failed = {"id": ODD, "status": "fail", "message": f"{ODD}\0"}
    envelope = {"component_id": "shop", "scenario_id": "boot", "status": "fail", "summary": ODD, "assertions": [failed]}
    twintrace.write("shop/envelope.json", envelope | {"timeline": [{"t_ms": 0, "source": ODD, "event": ODD}]})
    twintrace.write("shop/traces/boot.trace.sh", 'cat envelope.json | tee "$HOMEBOY_TRACE_RESULTS_FILE" >&2')
    text, as_json = (twintrace("trace", "shop", "boot", form, "--junit", "junit.xml") for form in ("--text", "--json"))
    for result in (text, as_json):
        assert result.returncode == 1
        check_inert_in_a_log(result.out + result.err)
    assert json.loads(as_json.out)["data"]["results"]["assertions"][0]["message"] == failed["message"]
    check_inert((twintrace.folder / "junit.xml").read_text())


def test_a_name_that_is_not_text_is_refused(twintrace):
    scenario = twintrace.write(os.fsdecode(b"caf\xe9.json"), {"actions": [act(0, "press", key="a")]})
    result = twintrace("run", scenario, "--candidate", twintrace.page("app", ""), "--no-screenshots", "--json")
    assert (result.returncode, "UTF-8" in json.loads(result.out)["sentence"]) == (2, True)


def app_in(top, name):
    Repository(top).commit({f"{name}/package.json": '{"devDependencies": {"vite": "1"}}', f"{name}/index.html": ""})
    return top / name


def test_a_folder_is_text_in_the_workflow(tmp_path):
    init(app_in(tmp_path, 'é😀: "a" #b'))
    assert 'working-directory: "é😀: \\"a\\" #b"\n' in next(tmp_path.glob(".github/workflows/*")).read_text()


@pytest.mark.parametrize(
    ("name", "source"), [("${{ secrets.KEY }}", None), ("a\n!b", None), ("app", "git+https://me:token@example.test/t")]
)
def test_what_a_workflow_would_evaluate_or_publish_is_refused(tmp_path, name, source):
    with pytest.raises(InvalidError, match="workflow"):
        init(app_in(tmp_path, name), source=source)
    assert not [*tmp_path.glob(".github"), *tmp_path.glob("*/twintrace.json")]
