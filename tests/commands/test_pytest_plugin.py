import json
from importlib.util import find_spec

import pytest
from support import Command, act, stored_runs

pytest_plugins = ["pytester"]

STAYS = [{"kind": "expression", "js": "$('#b')", "says": "B stays"}]
PAGE = "<button id=a>A</button><button id=b>B</button>"
INI = "[pytest]\ntwintrace_baseline = good\ntwintrace_candidate = bad\ntwintrace_scenarios = scenarios"


@pytest.fixture
def project(pytester):
    files = Command(pytester.path)
    files.page("good", PAGE)
    files.page("bad", PAGE.replace("id=b", "id=b onclick='this.remove()'"))
    for name, button in (("fine", "#a"), ("removal", "#b")):
        files.write(f"scenarios/{name}.json", {"actions": [act(0, "activate", button)], "requirements": STAYS})
    files.write("scenarios/login.json", {"cookies": [], "origins": []})
    return files


def test_scenarios_are_tests_on_one_stage(pytester, project):
    pytester.makeini(INI)
    project.write("scenarios/torn.json", "{")
    project.write("data/torn.json", "{")
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(passed=1, failed=2)
    result.stdout.fnmatch_lines(
        ["REGRESSION: *B stays*", "Report: */.trace/pytest/scenarios--removal/report/index.html"]
    )
    result.stdout.fnmatch_lines(["INVALID: *torn.json:1:2: not valid JSON*"])
    manifests = [json.loads(path.read_text()) for path in pytester.path.glob(".trace/pytest/*/manifest.json")]
    assert len(manifests) == 2 and len({each["candidate"]["url"] for each in manifests}) == 1
    assert stored_runs() == [("suite", "fail")]


def test_an_option_outranks_a_key_and_each_is_relative_to_its_own_place(pytester, project, monkeypatch):
    pytester.makeini(INI)
    monkeypatch.chdir("scenarios")
    result = pytester.runpytest_subprocess("--twintrace-candidate=../good", "-k", "removal")
    result.assert_outcomes(passed=1, deselected=1)


@pytest.mark.parametrize("option", ["--twintrace-candidate=", "--twintrace-baseline=good"])
def test_a_slip_that_would_skip_every_scenario_is_an_error(pytester, project, option):
    assert pytester.runpytest_subprocess(option).ret == pytest.ExitCode.USAGE_ERROR


def test_each_engine_is_a_test(pytester, project):
    options = (
        "--twintrace-candidate=good",
        "--twintrace-browser=chromium,webkit",
        "-k",
        "webkit",
        "--collect-only",
        "-q",
    )
    lines = ["scenarios/fine.json::fine[webkit]", "scenarios/removal.json::removal[webkit]", ""]
    assert pytester.runpytest_subprocess(*options).outlines[:3] == lines


def test_a_missing_build_fails_every_scenario_and_no_build_skips_them(pytester, project):
    pytester.makeini("[pytest]\ntwintrace_scenarios = scenarios")
    pytester.runpytest_subprocess().assert_outcomes(skipped=2)
    result = pytester.runpytest_subprocess("--twintrace-candidate=absent")
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(["INVALID: absent is not a folder*"])


def test_a_project_that_names_no_build_loads_nothing(pytester, project):
    pytester.makepyfile("""
        import sys

        def test_modules():
            ours = {name for name in sys.modules if name.startswith(("twintrace", "msgspec"))}
            assert ours == {"twintrace", "twintrace.pytest_plugin"}
    """)
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


@pytest.mark.skipif(not find_spec("xdist"), reason="pytest-xdist is not installed")
def test_scenarios_spread_over_processes(pytester, project):
    pytester.makeini(INI)
    pytester.runpytest_subprocess("-n", "2").assert_outcomes(passed=1, failed=1)
