"""Kills at the moments that matter, which chance would seldom find."""

import json
import os
import shutil
import signal
import sys

import pytest
from support import wait_for

APART = f'{sys.executable} -c \'import os, time; os.setsid(); open("../ready", "w"); time.sleep(300)\''
TRACE = ("trace", "shop", "boot")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only /proc shows which processes are ours")


def started(place, *arguments):
    process = place.start(*arguments)
    wait_for((place.root / "ready").exists, 60)
    return process


def before_the_workload(place, script):
    place.write({"traces/boot.trace.sh": script + "\n" + (place.folder / "traces/boot.trace.sh").read_text()})


@on_linux
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.parametrize("starter", ["workload", "preparation"])
def test_what_has_left_its_group_ends_with_the_command(place, starter, number):
    before_the_workload(place, f"{APART} & wait")
    arguments = TRACE if starter == "workload" else ("bench", "true", "true", "--prepare", f"{APART} & wait")
    process = started(place, *arguments)
    process.send_signal(number)
    place.finish(process)
    place.check_no_process()
    assert place.litter() == []


@on_linux
def test_the_server_of_an_experiment_ends_with_a_command_that_can_run_no_teardown(place):
    steps = {"setup": [{"command": "sleep 300 &"}]}
    rig = {"id": "lab", "components": {"shop": {"path": str(place.folder)}}, "trace_experiments": {"served": steps}}
    place.write({"package/rig.json": json.dumps(rig)})
    place.environment["HOME"] = str(place.root)
    assert place("rig", "install", "package").returncode == 0
    before_the_workload(place, "touch ../ready; sleep 300")
    started(place, *TRACE, "--rig", "lab", "--experiment", "served").kill()
    place.check_no_process()


def test_a_workload_that_succeeds_may_leave_a_daemon(place):
    before_the_workload(place, f"{APART} & until [ -e ../ready ]; do sleep 0.02; done")
    assert place(*TRACE).returncode == 0
    assert ["setsid" in " ".join(each.cmdline()) for each in place.processes()] == [True]


@pytest.mark.parametrize("words", ["--overlay ../fast.patch", "--baseline-target HEAD --candidate HEAD"])
def test_patches_and_worktrees_go_at_once_after_a_kill(place, words):
    place.commit({"traces/boot.trace.sh": f"touch {place.root}/ready; sleep 300"})
    checkout = place.checkout()
    process = started(place, "trace", *["compare"] * ("HEAD" in words), "shop", "boot", *words.split())
    assert place.litter()
    process.kill()
    place.check_no_process()
    assert (place.checkout(), place.litter()) == (checkout, [])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_git_is_never_stopped_halfway_through_a_patch(place, number):
    halting = f"""#!/bin/sh
case "$*" in *"apply --whitespace=nowarn /"*)
  mv ms ../ms; touch ../ready; until [ -e ../signalled ]; do sleep 0.02; done; sleep 0.4; mv ../ms ms;;
esac; exec {shutil.which("git")} "$@" """
    (place.root / "git").write_text(halting)
    (place.root / "git").chmod(0o755)
    place.environment["PATH"] = f"{place.root}{os.pathsep}{os.environ['PATH']}"
    checkout, process = place.checkout(), started(place, *TRACE, "--overlay", "../fast.patch")
    process.send_signal(number)
    (place.root / "signalled").touch()
    assert (place.finish(process).returncode, place.checkout()) == (128 + number, checkout)


def test_a_killed_run_is_no_verdict_on_a_comparison(place):
    before_the_workload(place, '[ $(head -1 ms) = 900 ] || { echo { > "$HOMEBOY_TRACE_RESULTS_FILE"; kill -9 $$; }')
    result = place("trace", "compare-variant", "shop", "boot", "--overlay", "../fast.patch", "--output-dir", "../out")
    assert (result.returncode, "a run of the variant was killed" in result.stdout) == (2, True)


def test_a_killed_gate_has_not_failed(place):
    result = place("agent-task", "cook", "--gate", "kill -9 $$", "--", "true")
    assert (result.returncode, "was killed" in result.stdout) == (2, True)
