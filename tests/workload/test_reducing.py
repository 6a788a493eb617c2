"""A reduction holds on to one failure, wherever and however the scenario prints it."""

import sys

import pytest

from twintrace.model.workload import Results
from twintrace.workload.failures import FailureSignature
from twintrace.workload.run import Run

REFS = ("--baseline-target", "git:HEAD", "--candidate", "git:.", "--output-dir", "../out")
PYTHON = f"'{sys.executable}' -B"
TESTS = """import unittest, a, z
class Test(unittest.TestCase):
    def test_one(self):
        assert a.one() == 1
    def test_rate(self):
        assert z.RATE == 2
"""
HOME_MADE = """import sys, test_it
for name in ("test_one", "test_rate"):
    try:
        getattr(test_it.Test(), name)()
    except Exception:
        print(f"  {name} went wrong")
        sys.exit("1 failed")
"""


@pytest.mark.parametrize(
    "command",
    [
        f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTHON} -m pytest -q -p no:cacheprovider",
        f"{PYTHON} -m unittest test_it",
        f"{PYTHON} home_made.py",
    ],
    ids=["pytest", "unittest", "home-made"],
)
def test_half_of_a_rename_is_another_failure(shop, command):
    files = {
        "c.py": "def old():\n    return 1\n",
        "a.py": "import c\ndef one():\n    return c.old()\n",
        "z.py": "RATE = 2\n",
    }
    for name, content in (files | {"test_it.py": TESTS, "home_made.py": HOME_MADE}).items():
        shop.write(name, content)
    shop.commit()
    shop.workload(command)
    for name, content in files.items():
        shop.write(name, content.replace("old", "renamed").replace("2", "30"))
    code, data = shop.trace("reduce", "shop", "boot", *REFS)
    assert (code, data["original_hunks"], data["hunks"]) == (0, 3, ["z.py @@ -1 +1 @@"])


def test_a_script_with_only_an_exit_code(shop):
    shop.write("other", "one\n")
    shop.commit()
    shop.workload("grep -q 100 ms")
    shop.write("ms", "900\n")
    shop.write("other", "two\n")
    shop.write("added", "three\n")
    _, data = shop.trace("reduce", "shop", "boot", *REFS)
    assert (data["original_hunks"], data["hunks"]) == (3, ["ms @@ -1 +1 @@"])


def printed(stdout, code=1):
    return Run(Results(component_id="c", scenario_id="s", status="error" if code else "pass"), b"", code, stdout=stdout)


@pytest.mark.parametrize(
    ("whole", "same", "other"),
    [
        (
            "FAILED t.py::test_1 - assert 3 == 2\n1 failed, 9 passed in 0.31s",
            "FAILED t.py::test_1 - assert 3 == 2\n1 failed in 0.2s",
            "FAILED t.py::test_2 - assert 3 == 2",
        ),
        ("not ok 4 - adds\nnot ok 5 - saves", "not ok 3 - saves", "not ok 4 - adds\nnot ok 6 - loads"),
        (
            "--- FAIL: TestAdd (0.00s)\n  a_test.go:12: got 3",
            "--- FAIL: TestAdd (0.01s)\n  a_test.go:19: got 3",
            "./a.go:3:2: undefined: old",
        ),
        (
            "/tmp/x1/a.js:3\n  new();\n  ^\n\nError: no rate\n    at new (/tmp/x1/a.js:3:9)",
            "/tmp/y2/a.js:5\n  old();\n  ^\n\nError: no rate\n    at old (/tmp/y2/a.js:5:1)",
            "TypeError: old is not a function",
        ),
        ("listening on 40123\nwrong total", "listening on 39877\nwrong total", "listening on 39877"),
        ("", "", "sh: old: not found"),
    ],
    ids=["pytest", "tap", "go", "node", "plain", "silent"],
)
def test_what_counts_as_the_same_failure(whole, same, other):
    failure = FailureSignature.of(printed("listening on 41000\nall well", 0), [printed(whole)] * 2)
    assert [failure.matches(each) for each in (printed(same), printed(other), printed(same, 2))] == [True, False, False]


def test_lines_that_differ_in_every_run_are_no_part_of_a_failure():
    failure = FailureSignature.of(
        printed("user ann", 0), [printed("user bob\nwrong total"), printed("user cy\nwrong total")]
    )
    assert [failure.matches(printed(f"user di\n{line}")) for line in ("wrong total", "no such name")] == [True, False]
