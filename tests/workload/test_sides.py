"""Each side runs its own code, under the same conditions, or there is no verdict."""

import json
import os
import shutil
import subprocess
import sys
import venv

import pytest
from node import add_node

from twintrace import api
from twintrace.cluster.upload import Upload
from twintrace.remote.needs import Invocation, Needs
from twintrace.timing import command_runner as module

BOOT = ("shop", "boot")
QUICKLY = ("--repeat", 1, "--max-seconds", 0, "--measure", "none", "--output-dir", "../out")
REFS = ("--baseline-target", "git:HEAD~", "--candidate", "git:HEAD", *QUICKLY)
FINDER = """import importlib.util, sys
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, {!r}) if name == "lib" else None
sys.meta_path.append(Finder)
"""


def timed_by(shop, command):
    """The span `it` lasts as many milliseconds as the command prints."""
    shop.timed()
    script = shop.folder / "traces/boot.trace.sh"
    script.write_text(script.read_text().replace("head -1 ms", command))


def two_commits(shop, name, template):
    for milliseconds in (100, 900):
        shop.write(name, template.format(milliseconds))
        shop.commit()


def medians(data):
    return data["spans"][0]["before_median_ms"], data["spans"][0]["after_median_ms"]


@pytest.fixture
def library(shop):
    """A package that gets slower in HEAD, and the site-packages of an environment within the checkout."""
    shop.write(".gitignore", ".venv\n__pycache__\n")
    venv.create(shop.folder / ".venv", symlinks=True)
    shop.write("src/lib/__init__.py", "from lib.speed import MS\n")
    two_commits(shop, "src/lib/speed.py", "MS = {}\n")
    timed_by(shop, f"'{shop.folder}/.venv/bin/python' $FLAG -c 'import lib; print(lib.MS)'")
    return next(shop.folder.glob(".venv/lib/*/site-packages"))


@pytest.mark.parametrize("way", ["path file", "finder", "variable"])
def test_an_editable_install_leads_each_side_to_its_own_code(shop, library, way):
    (library / "finder.py").write_text(FINDER.format(f"{shop.folder}/src/lib/__init__.py"))
    (library / "lib.pth").write_text({"path file": f"{shop.folder}/src", "finder": "import finder"}.get(way, ""))
    (library / "sitecustomize.py").write_text(f"open({str(shop.folder.parent / 'customised')!r}, 'w')")
    variables = {"PYTHONPATH": f"{shop.folder}/src" if way == "variable" else ""}
    assert medians(shop.trace("compare", *BOOT, *REFS, **variables)[1]) == (100, 900)
    assert (shop.folder.parent / "customised").exists()


def test_it_leads_a_reduction_and_a_bench_there_too(shop, library):
    (library / "lib.pth").write_text(f"{shop.folder}/src")
    command = f"'{shop.folder}/.venv/bin/python' -c 'import lib; assert lib.MS == 100'"
    assert (
        "at git:HEAD` exited with 1" in shop("bench", command, "--baseline", "git:HEAD~", "--candidate", "git:HEAD").out
    )
    shop.workload(command)
    assert shop.trace("reduce", *BOOT, *REFS)[1]["hunks"] == ["src/lib/speed.py @@ -1 +1 @@"]


@pytest.mark.skipif(sys.platform != "linux", reason="it takes inotify")
def test_a_python_that_cannot_be_redirected_gets_no_verdict(shop, library):
    (library / "lib.pth").write_text(f"{shop.folder}/src")
    code, message = shop.trace("compare", *BOOT, *REFS, FLAG="-I", PYTHONDONTWRITEBYTECODE="")
    assert (code, "did not run its own code" in message, "speed." in message) == (2, True, True)


def test_an_installed_copy_gets_no_verdict_unless_each_run_installs_its_own(shop, library):
    shutil.copytree(shop.folder / "src/lib", library / "lib")
    code, message = shop.trace("compare", *BOOT, *REFS)
    assert (code, "an installed copy and differs from its src/lib/speed.py" in message) == (2, True)
    patch = shop.patch("fast.patch", "src/lib/speed.py", "MS = 5\n")
    assert "an installed copy" in shop.trace("compare-variant", *BOOT, "--overlay", patch, *QUICKLY)[1]
    install = f"rm -r '{library}/lib'; cp -r src/lib '{library}'"
    assert "an installed copy" in shop.trace("compare", *BOOT, *REFS, "--build", install)[1]
    assert medians(shop.trace("compare", *BOOT, *REFS, "--prepare", install)[1]) == (100, 900)


@pytest.mark.skipif(sys.platform != "linux", reason="it takes inotify")
@pytest.mark.parametrize("main", ["source.js", "built.js"])
def test_a_linked_node_package_must_be_the_sides_own(shop, main):
    (tools := shop.folder.parent / "tools").mkdir()
    add_node(tools)
    shop.write(".gitignore", "node_modules\nbuilt.js\n")
    shop.write("packages/lib/package.json", {"name": "lib", "main": main})
    two_commits(shop, "packages/lib/source.js", "module.exports = {};\n")
    timed_by(shop, """node -p 'require("lib") + ""'""")
    build = "cp packages/lib/source.js packages/lib/built.js; mkdir node_modules; ln -s ../packages/lib node_modules"
    subprocess.run(build, shell=True, check=True, cwd=shop.folder)
    path = f"{tools}{os.pathsep}{os.environ['PATH']}"
    code, message = shop.trace("compare", *BOOT, *REFS, "--build", f"ln -s '{shop.folder}/node_modules' .", PATH=path)
    assert (code, f"it read {shop.folder}/packages/lib/package.json" in message) == (2, True)
    assert medians(shop.trace("compare", *BOOT, *REFS, "--build", build, PATH=path)[1]) == (100, 900)


def test_a_program_on_the_path_and_a_probes_log_are_the_sides_own(shop):
    for milliseconds in (100, 900):
        shop.write("bin/tool", f"#!/bin/sh\necho {milliseconds} | tee -a tool.log\n")
        (shop.folder / "bin/tool").chmod(0o755)
        shop.commit()
    timed_by(shop, "tool")
    path = f"{shop.folder}/bin{os.pathsep}{os.environ['PATH']}"
    assert medians(shop.trace("compare", *BOOT, *REFS, "--tail-log", "tool.log", PATH=path)[1]) == (100, 900)


@pytest.mark.parametrize("guardrail", [{"command": "grep -q 100 ms"}, {"file": "ms", "contains": "100"}])
def test_a_guardrail_looks_at_what_each_side_measured(shop, guardrail):
    shop.timed()
    shop.rig(trace_guardrails=[guardrail])
    patch = shop.patch("slow.patch", "ms", "900\n")
    shop.git("apply", patch)
    shop.commit()
    shop.git("checkout", "HEAD~", "ms")
    shop.commit()
    refs = ("--baseline-target", "HEAD~2", "--candidate", "HEAD~")
    for words in (["compare", *refs], ["compare-variant", "--overlay", patch]):
        _, data = shop.trace(*words, *BOOT, "--rig", "lab", *QUICKLY)
        assert [data[f"{side}_guardrails"][0]["passed"] for side in ("before", "after")] == [True, False]


def test_the_workload_and_its_helpers_come_from_the_working_tree(shop):
    shop.workload("exit 1")
    two_commits(shop, "ms", "{}\n")
    shop.write("traces/helper.sh", "head -1 ms")
    timed_by(shop, 'sh "$(dirname "$0")/helper.sh"')
    shop.write("ms", "5\n")
    assert medians(shop.trace("compare", *BOOT, *REFS)[1]) == (100, 900)
    _, data = shop.trace("compare", *BOOT, "--baseline-target", "git:HEAD", "--candidate", "git:.", *QUICKLY)
    assert (medians(data), data["caveats"][-1]) == ((900, 5), "git:. has uncommitted changes.")
    assert (
        "recent branches: main" in shop.trace("compare", *BOOT, "--baseline-target", "git:mian", "--candidate", ".")[1]
    )


@pytest.mark.skipif(sys.platform != "linux", reason="it takes inotify")
def test_a_change_that_nothing_opened_or_that_was_set_aside_is_said_to_be(shop):
    for text in ("one\n", "two\n"):
        shop.write("main.c", text)
        shop.timed(script=f"# {text}")
        shop.commit()
    unopened = "No build or run opened main.c, so the change may not have run."
    set_aside = "A change to traces/boot.trace.sh is not judged, since both sides have the working tree's."
    assert shop.trace("compare", *BOOT, *REFS)[1]["caveats"] == [set_aside, unopened]
    patching = ("compare-variant", *BOOT, "--overlay", shop.patch("c.patch", "main.c", "three\n"), *QUICKLY)
    assert shop.trace(*patching)[1]["caveats"] == [unopened]
    assert "caveats" not in shop.trace(*patching, "--build", "cat main.c")[1]


def test_a_component_below_the_top_with_a_script_of_its_own(shop):
    two_commits(shop, "app/ms", "{}\n")
    shop.timed()
    shutil.move(shop.folder / "traces/boot.trace.sh", shop.folder / "app/new.sh")
    shop.write("app/homeboy.json", {"id": "app", "scripts": {"trace": ["sh new.sh"]}})
    assert medians(shop.trace("compare", "app", "boot", *REFS)[1]) == (100, 900)


def test_a_build_runs_once_for_each_checkout_and_for_each_state_of_one(shop):
    two_commits(shop, "ms", "{}\n")
    timed_by(shop, "cat built")
    log = shop.folder.parent / "builds"
    building = ("--build", f"cp ms built; cat ms >> '{log}'")
    shop.trace(*BOOT, *building, "--repeat", 3)
    assert medians(shop.trace("compare", *BOOT, *REFS, *building)[1]) == (100, 900)
    assert log.read_text().split() == ["900", "100", "900"]
    log.unlink()
    patch = shop.patch("fast.patch", "ms", "5\n")
    grouped = ("--schedule", "grouped", "--repeat", 3, "--measure", "none", "--output-dir", "../out")
    assert medians(shop.trace("compare-variant", *BOOT, "--overlay", patch, *building, *grouped)[1]) == (900, 5)
    assert log.read_text().split() == ["900", "5", "900", "5"]


def test_a_build_that_serves_again_does_not_look_out_of_date(shop):
    shop.timed(script="[ ! ms -nt built ]")
    shop.commit()
    options = ("--schedule", "grouped", "--repeat", 3, "--measure", "none", "--output-dir", "../out")
    patch = shop.patch("fast.patch", "ms", "5\n")
    assert shop.trace("compare-variant", *BOOT, "--overlay", patch, "--build", "cp ms built", *options)[0] == 0


@pytest.mark.parametrize("operation", ["compare-variant", "compare"])
def test_both_sides_have_their_bytecode(shop, operation):
    shop.write(".gitignore", "__pycache__\n")
    shop.write("app.py", "x = 1\n")
    # The span is 1 ms longer if app.py has to be compiled.
    script = "import sys; seen = []; sys.addaudithook(lambda name, given: name == 'compile' and seen.append(given[1])); import app; print(any('app.py' in str(each) for each in seen) + 1)"
    timed_by(shop, f"""'{sys.executable}' -c "{script}" """)
    shop.commit()
    subprocess.run([sys.executable, "-m", "py_compile", "app.py"], cwd=shop.folder, check=True)
    if operation == "compare":
        options, variable = ["--baseline-target", "git:HEAD", "--candidate", "."], "1"
    else:
        options, variable = ["--overlay", shop.patch("comment.patch", "app.py", "x = 1  # one\n")], ""
    three = ("--repeat", 3, "--measure", "none", "--output-dir", "../out")
    _, data = shop.trace(operation, *BOOT, *options, *three, PYTHONDONTWRITEBYTECODE=variable)
    assert data["paired"][0]["samples"] == [[1, 1]] * 3


def bench(shop, *words):
    result = shop("bench", *words)
    envelope = json.loads(result.out)
    return result.returncode, envelope.get("data") or envelope["summary"]


UNJUDGED = ("--runs", 2, "--warmup", 0, "--regression-threshold", 10**6)


@pytest.mark.parametrize(("second", "shells"), [("sh show.sh", 0), ("sh 'show.sh'", 4)])
def test_bench_gives_a_shell_to_both_commands_or_to_neither(shop, monkeypatch, second, shells):
    started, execute = [], module.execute
    monkeypatch.chdir(shop.folder)
    monkeypatch.setattr(
        module, "execute", lambda words, *rest, **named: started.append(words) or execute(words, *rest, **named)
    )
    shop.write("show.sh", "")
    api.bench("sh show.sh", second, rules=api.Rules(10**6, repeat=2, warmup=0))
    assert (len(started), sum("-c" in words for words in started)) == (4, shells)


def test_bench_takes_one_command_to_two_refs(shop):
    two_commits(shop, "ms", "{}\n")
    log = shop.folder.parent / "log"
    shop.write("new.sh", f"cat built prepared >> '{log}'")
    steps = (
        "--build",
        f"cp ms built; echo build >> '{log}'",
        "--prepare",
        "echo a > prepared",
        "--prepare",
        "echo b > prepared",
    )
    code, data = bench(shop, "sh new.sh", "--baseline", "git:HEAD~", "--candidate", "git:HEAD", *steps, *UNJUDGED)
    assert (code, data["candidate"]) == (0, "sh new.sh at git:HEAD")
    lines = log.read_text().split()
    assert (lines[:2], sorted(zip(lines[2::2], lines[3::2], strict=True))) == (
        ["build"] * 2,
        [("100", "a")] * 2 + [("900", "b")] * 2,
    )
    assert shop.git("worktree", "list").count("\n") == 1


def test_bench_of_two_refs_takes_their_history_to_a_runner(shop, monkeypatch):
    monkeypatch.chdir(shop.folder)
    taken = []
    monkeypatch.setattr(Upload, "add_checkout", lambda _, folder, history: taken.append((folder, history)))
    options = {"baseline": "cat ms", "baseline_target": "git:main", "candidate_target": "git:.", "prepare": ("true",)}
    Needs(Invocation("bench", ["bench"], options), "/runner")
    assert taken == [(shop.folder, True)]


def test_bench_judges_memory_by_default_and_can_ignore_failure(shop):
    small, large = (f"dd if=/dev/zero of=/dev/null bs={size}M count={30 // size}" for size in (1, 30))
    code, data = bench(shop, small, large)
    assert (code, data["judged"], data["measures"][2]["verdict"]) == (
        1,
        ["wall_ms", "cpu_ms", "peak_memory_mb"],
        "slower",
    )
    assert bench(shop, small, large, "--measure", "memory")[1]["sentence"].startswith(
        "The candidate's peak_memory_mb is worse"
    )
    code, data = bench(shop, "true", "false", "--ignore-failure", "--measure", "wall,cpu", *UNJUDGED)
    assert (code, data["judged"], data["caveats"]) == (
        0,
        ["wall_ms", "cpu_ms"],
        ["The candidate exited with 1 in 2 of 2 runs."],
    )
    assert bench(shop, "true", "kill -9 $$", "-i")[0] == 2
