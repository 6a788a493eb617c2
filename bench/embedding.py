"""The Python API and the pytest plugin, beside the commands that do the same."""

import json
import sys
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from floors import compared, ours, program, python
from measure import Row
from replaying import BROKEN, GOOD, SESSION
from suites import scenario
from tracing import component
from workloads import EMIT, PASSED

from twintrace import api

SCENARIOS = 20
PYTEST = (sys.executable, "-m", "pytest", "-q")


def calls(work: Path) -> Iterator[Row]:
    folder = component(work, "called", EMIT)

    def trace() -> None:
        if not api.trace(api.Request(str(folder), "it")).passed:
            sys.exit("api.trace did not pass")

    command = ("`twintrace trace`", ours("trace", folder, "it", says=PASSED))
    yield compared("`api.trace`, once imported", "A trivial workload", trace, *command, 9)
    script = """import sys; from pathlib import Path; from twintrace import api
print(api.run(Path(sys.argv[1]), baseline=sys.argv[2], candidate=sys.argv[3]).comparison.verdict)"""
    command = ("`twintrace run`", ours("run", SESSION, "--baseline", GOOD, "--candidate", BROKEN, says="REGRESSION"))
    with chdir(folder):
        calling = python(script, SESSION, GOOD, BROKEN, says="regression")
        yield compared("`api.run`, in a new process", "The demo", calling, *command, 1)


def plugin(work: Path) -> Iterator[Row]:
    (folder := work / "plugin/scenarios").mkdir(parents=True)
    for number in range(SCENARIOS):
        (folder / f"session-{number}.json").write_text(json.dumps(scenario(number)))
    with chdir(folder.parent):
        Path("pytest.ini").touch()
        Path("test_plain.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
        without = ("pytest without the plugin", program(*PYTEST, "-p", "no:twintrace", says="1 passed"))
        yield compared("pytest, with the plugin unused", "One plain test", program(*PYTEST, says="1 passed"), *without)
        named, given = (f"--twintrace-baseline={GOOD}", f"--twintrace-candidate={BROKEN}"), f"{SCENARIOS} scenarios"
        collecting = program(*PYTEST, "scenarios", *named, "--collect-only", says=f"{SCENARIOS} tests collected")
        yield compared("`pytest --collect-only`", given, collecting, *without, 3)
        testing = program(*PYTEST, "scenarios", *named, says="2 failed, 18 passed")
        suite = ours("run", "scenarios", "--baseline", GOOD, "--candidate", BROKEN, says="2 failed and 18 passed")
        yield compared("pytest", f"{given}, of which 2 fail", testing, "`twintrace run` of the folder", suite, 1)


SECTIONS = {"api": calls, "pytest": plugin}
