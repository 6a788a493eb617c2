"""`--junit` and `--report markdown`, through the real command."""

from xml.etree.ElementTree import parse

import pytest
from markdown_it import MarkdownIt
from support import act

GOOD = "<button>Save</button><script>crypto.randomUUID()</script>"
BROKEN = "<button onclick=\"throw new Error('@team <img src=x> #12 \\x01')\">Save</button>"
SAVE = {"role": "button", "name": "Save"}
SCENARIO = {
    "actions": [act(0, "press", key="Shift"), act(100, "activate", SAVE), act(200, "press", key="F2")],
    "requirements": [
        {"kind": "focus-valid"},
        {"kind": "geometry-fits", "target": SAVE, "insetPx": 0, "tolerancePx": 0},
    ],
}


def outcomes(twintrace):
    """Each case's outcome and message, from a file that has only what the common schema allows."""
    root = parse(twintrace.folder / "junit.xml").getroot()
    assert root.tag == "testsuites"
    assert all(set(suite.attrib) == {"name", "tests", "failures", "errors", "skipped"} for suite in root)
    assert all(set(case.attrib) == {"name", "classname", "time"} for case in root.iter("testcase"))
    marks = {case.get("name"): [each for each in case if each.tag != "system-out"] for case in root.iter("testcase")}
    return {name: f"{found[0].tag}: {found[0].get('message')}" if found else "passed" for name, found in marks.items()}


def run(twintrace, baseline, candidate, *options):
    builds = ("--baseline", twintrace.page("old", baseline), "--candidate", twintrace.page("new", candidate))
    return twintrace("run", twintrace.write("save.json", SCENARIO), *builds, "--junit", "junit.xml", *options)


def test_a_regression(twintrace):
    done = run(twintrace, GOOD, BROKEN, "--report", "markdown", "--no-screenshots")
    found = outcomes(twintrace)
    assert (done.returncode, found["focus-valid"]) == (1, "passed")
    assert found['geometry-fits: button "Save"'] == "skipped: Not exercised."
    assert found["no-errors"].startswith("failure: At 100 ms, after action 2")
    html = MarkdownIt("commonmark").enable("table").render(done.out)
    assert "<code>@team</code> &lt;img src=x&gt; <code>#12</code>" in html
    assert '| 2 | 100ms | activate button "Save" |' in done.out
    assert "F2" not in done.out
    assert "| no-errors (built in) | held | **broken** |" in done.out
    assert "## Escaped the clock\n\n- `crypto-random`" in done.out
    assert "twintrace run save.json --baseline old --candidate new" in done.out


def test_a_fault_that_was_already_there_is_not_red_and_a_divergence_is_an_error(twintrace):
    assert run(twintrace, BROKEN, BROKEN, "--no-screenshots").returncode == 0
    assert outcomes(twintrace)["no-errors"].startswith("skipped: Already present")
    assert run(twintrace, GOOD, "<p>Gone", "--no-screenshots").returncode == 2
    assert outcomes(twintrace)["verdict"].startswith("error: The candidate stopped at action 2")


def test_an_exploration(twintrace):
    builds = ("--baseline", twintrace.page("old", GOOD), "--candidate", twintrace.page("new", BROKEN))
    done = twintrace("explore", *builds, "--sessions", 1, "--junit", "junit.xml", "--report", "markdown")
    ((name, outcome),) = outcomes(twintrace).items()
    assert (done.returncode, name.split("/")[1], outcome.split(":")[0]) == (1, "no-errors", "failure")
    assert 'activate button "Save" |' in done.out
    assert "twintrace replay " in done.out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "missing.json", "--candidate", "."], "missing.json"),
        (["run", "missing.json", "--no-such-option"], "--no-such-option"),
        (["explore", "--seconds", "soon", "--candidate", "."], "soon"),
        (["trace", ".", "boot", "--timeout", "never"], "never"),
    ],
)
def test_bad_input_replaces_an_old_pass_with_an_error(twintrace, arguments, cause):
    twintrace.write("junit.xml", '<testsuites><testsuite><testcase name="old"/></testsuite></testsuites>')
    assert twintrace(*arguments, "--junit", "junit.xml").returncode == 2
    (outcome,) = outcomes(twintrace).values()
    assert outcome.startswith("error: ")
    assert cause in outcome


def test_a_file_that_is_not_junit_is_kept(twintrace):
    done = twintrace("run", "--junit", twintrace.write("save.json", SCENARIO), "save.json", "--candidate", ".")
    assert (done.returncode, twintrace.read("save.json")) == (2, SCENARIO)
    assert "is not a JUnit file" in done.err


@pytest.mark.parametrize(
    ("arguments", "name"),
    [([], "verdict"), (["--repeat", 2], "run 1"), (["matrix", "--axis", "size=1,2"], "size-1")],
)
def test_each_form_of_trace_is_red_when_the_workload_is(twintrace, arguments, name):
    twintrace.write("shop/homeboy.json", {"id": "shop"})
    options = ("--path", "shop", "--scenario", "boot", "--junit", "junit.xml")
    for status in (0, 1):
        twintrace.write("shop/traces/boot.trace.sh", f'echo app.ready >> "$TWINTRACE_EVENTS"; exit {status}')
        assert bool(twintrace("trace", *arguments, *options).returncode) == bool(status)
        assert (outcomes(twintrace)[name] == "passed") == (not status)


def test_a_comparison_that_fails_says_why(twintrace):
    for name, median in (("before.json", 100), ("after.json", 900)):
        twintrace.write(name, {"spans": [{"id": "boot", "n": 5, "failures": 0, "median_ms": median, "avg_ms": median}]})
    done = twintrace("trace", "compare", "before.json", "after.json", "--focus-span", "boot", "--junit", "junit.xml")
    assert done.returncode == 1
    assert outcomes(twintrace)["verdict"].startswith("failure: ")
    assert "boot" in outcomes(twintrace)["verdict"]
