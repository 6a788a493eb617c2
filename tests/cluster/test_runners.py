"""Sending work to a runner, and getting it back."""

import json
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from repository import Repository
from support import act, wait_for

from twintrace.cluster.certificates import make_certificates
from twintrace.doctor import DEMO
from twintrace.model.errors import InvalidError
from twintrace.remote import runners
from twintrace.store.database import get


@pytest.fixture
def caller(daemon, new_machine):
    machine = new_machine()
    machine.call(runners.connect, "lab", daemon.address, daemon.certificates)
    return machine


def test_exec_gives_the_output_and_the_exit_code_and_keeps_the_log(caller):
    result = caller.run(
        "runner", "exec", "lab", "--", "sh", "-c", 'echo "$0$MINE"; echo oh >&2; exit 7', "$(a b)", MINE="x"
    )
    assert (result.returncode, result.stdout, result.stderr) == (7, "$(a b)\n", "oh\n")
    item = json.loads(caller.succeed("activity"))["data"]["items"][0]
    assert (item["state"], item["runner"]["runner_id"]) == ("failed", "lab")
    assert caller.succeed("runner", "job", "logs", "lab", item["id"], "--follow") == "$(a b)\n"

    missing = caller.call(runners.start_command, "lab", ["no-such-program"])
    ended = caller.call(lambda: runners.logs("lab", missing, {}, follow=True))
    assert (ended.state, "no-such-program" in ended.progress) == ("failed", True)
    assert (
        caller.call(runners.cancel, "lab", caller.call(runners.start_command, "lab", ["sleep", "600"])).state
        == "cancelled"
    )


def test_a_frozen_runner_makes_activity_partial_and_a_disconnected_one_is_not_asked(daemon, caller):
    def activity():
        return json.loads(caller.succeed("activity", HOMEBOY_READONLY_PROBE_TIMEOUT_SECONDS="1"))["data"]

    process = daemon.processes()[0]
    process.suspend()
    try:
        frozen = activity()
        caller.succeed("runner", "disconnect", "lab")
        disconnected = activity()
    finally:
        process.resume()
    assert (frozen["partial"], frozen["zero_executing_work"]) == (True, False)
    assert "within 1 s" in frozen["runner_federation"]["runners"][0]["error"]
    assert (disconnected["partial"], disconnected["runner_federation"]["runners"][0]["queried"]) == (False, False)
    assert "disconnected" in caller.succeed("runner", "list")
    assert "Connected to lab" in caller.succeed("runner", "connect", "lab")


def test_the_wrong_certificates_connect_nothing(daemon, new_machine, tmp_path):
    make_certificates(tmp_path)
    machine = new_machine()
    with pytest.raises(InvalidError, match="do not belong together"):
        machine.call(runners.connect, "lab", daemon.address, tmp_path)
    (tmp_path / "client.key").chmod(0o644)
    with pytest.raises(InvalidError, match="others can read"):
        machine.call(runners.connect, "lab", daemon.address, tmp_path)
    assert not (machine.data / "runners").exists()


def test_refs_an_adapter_and_a_login_travel_with_a_suite(daemon, caller, tmp_path):
    project = {
        "schema": "twintrace.project/1",
        "build": 'test "$FLAVOUR" = mint',
        "dir": "site",
        "env": ["FLAV*"],
        "storageState": "login.json",
    }
    holds = {
        "kind": "expression",
        "js": "window.adapted && document.cookie === 'user=ann' && !!document.querySelector('h1')",
        "when": "end",
    }
    repository = Repository(tmp_path)
    repository.commit({
        ".gitignore": "login.json\n.trace\n",
        "twintrace.json": json.dumps(project),
        "site/index.html": "<h1>Shop</h1>",
        "checks/heading.json": json.dumps({"actions": [act(0, "press", key="a")], "requirements": [holds]}),
        "adapter.js": "window.adapted = true; window.__traceFixture = {id: 'a', version: '1', getState: () => ({}), subscribe() {}}",
    })  # fmt: skip
    repository.write(
        {
            "site/index.html": "<h2>Shop</h2>",
            "login.json": json.dumps({"cookies": [{"name": "user", "value": "ann", "domain": "127.0.0.1"}]}),
        }
    )
    builds = ["--baseline", "git:HEAD", "--candidate", "git:.", "--adapter", tmp_path / "adapter.js"]
    result = caller.run(
        "run",
        ".",
        *builds,
        "--no-screenshots",
        "--json",
        "--junit",
        "../junit.xml",
        "--runner=lab",
        cwd=tmp_path / "checks",
        FLAVOUR="mint",
    )
    assert result.returncode == 1, result.stdout + result.stderr
    suite = json.loads(result.stdout)
    assert (suite["verdict"], suite["folder"]) == ("regression", str(tmp_path / "checks/.trace/suite"))
    assert Path(suite["entries"][0]["report"]).is_file()
    assert "<failure" in (tmp_path / "junit.xml").read_text()
    assert str(daemon.data) not in Path(suite["report"]).read_text()
    caller.succeed("verify", suite["folder"])
    wait_for(lambda: not list(daemon.data.rglob("login.json")) and not list(daemon.data.rglob("*.tar")))


def test_a_detached_trace_is_the_runners_until_it_is_fetched(caller, tmp_path):
    repository = Repository(tmp_path)
    repository.commit(
        {
            ".gitignore": "built\nprivate\n",
            "traces/boot.trace.sh": 'test ! -e private && echo "app.$(cat built)$TOKEN" >> "$TWINTRACE_EVENTS"; touch stray',
        }
    )
    repository.write({"built": "ready", "private": "stays here"})
    words = ["trace", tmp_path, "boot", "--runner", "lab", "--send", "built", "--send-env", "TOKEN"]
    job = caller.detach(*words, cwd=tmp_path, TOKEN="-now")
    caller.succeed("activity", "watch", job, "--interval", "200ms")
    assert not (tmp_path / ".trace").exists()

    data = json.loads(caller.succeed("runner", "job", "fetch", "lab", job))["data"]
    assert [event["event"] for event in data["results"]["timeline"]] == ["ready-now"]
    assert not (tmp_path / "stray").exists()
    run_id = json.loads(caller.succeed("activity", "show", job))["data"]["items"][0]["refs"]["run_id"]
    run = caller.call(get, "observation.sqlite", run_id)
    assert (run.state, run.runner_id, run.details["git_sha"]) == (
        "succeeded",
        "lab",
        repository.git("rev-parse", "HEAD").strip(),
    )
    assert Path(run.details["artifacts"]).is_relative_to(tmp_path / ".trace/artifacts")
    assert any(Path(run.details["artifacts"]).iterdir())


@pytest.fixture
def two_networks():
    """Gives how to enter each. They are joined to each other and to nothing else, and each has its own mounts."""
    with ExitStack() as stack:

        def held(*command):
            process = stack.enter_context(
                subprocess.Popen(
                    [*command, "sh", "-c", "echo; exec cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
                )
            )
            if not process.stdout.readline():
                pytest.skip("namespaces are not allowed here")
            return process.pid, [
                "nsenter",
                f"--target={process.pid}",
                "--user",
                "--net",
                "--mount",
                "--preserve-credentials",
            ]

        if not all(map(shutil.which, ("unshare", "nsenter", "ip"))):
            pytest.skip("it needs unshare, nsenter and ip")
        _, near = held("unshare", "--map-root-user", "--net", "--mount")
        pid, far = held(*near, "unshare", "--net", "--mount")
        if subprocess.run(
            [*near, "ip", "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", str(pid)]
        ).returncode:
            pytest.skip("a veth pair is not allowed here")
        for number, enter in enumerate((near, far), 1):
            subprocess.run(
                [
                    *enter,
                    "sh",
                    "-ec",
                    f"ip address add 192.0.2.{number}/24 dev wire; ip link set wire up; ip link set lo up",
                ],
                check=True,
            )
        yield near, far


def test_a_runner_in_its_own_network_with_no_shared_folder(two_networks, new_machine, tmp_path):
    near, far = two_networks
    project, carried = shutil.copytree(DEMO, tmp_path / "project"), tmp_path / "carried"
    here, there = new_machine([*near, f"--wd={project}"]), new_machine(far)
    for enter, hidden in ((far, project), (far, here.data), (far, there.data)):
        subprocess.run([*enter, "mount", "-t", "tmpfs", "none", hidden], check=True)
    there.succeed("daemon", "certificates", carried)
    daemon = there.spawn("daemon", "start", "--foreground", "--host", "192.0.2.2", "--port", "7070")
    # With no route out, a look-up of one would have left a warning before this.
    assert daemon.stderr.readline() == "The daemon is ready.\n"
    listening = subprocess.run([*far, "cat", "/proc/net/tcp"], capture_output=True, text=True).stdout.splitlines()[1:]
    assert {line.split()[1].partition(":")[0] for line in listening} == {"020200C0"}
    here.succeed("runner", "connect", "lab", "192.0.2.2:7070", "--certificates", carried)

    (out := project / "out").mkdir()
    (out / "notes.txt").write_text("mine")
    result = here.run(
        "run",
        "session.json",
        "--baseline",
        "baseline",
        "--candidate",
        project / "candidate",
        "--out",
        "out",
        "--no-screenshots",
        "--runner",
        "lab",
    )
    assert (result.returncode, result.stdout.split(":")[0]) == (1, "REGRESSION"), result.stderr
    assert (out / "report/index.html").is_file()
    assert "REDUCED" in here.succeed(
        "reduce", "out", "--runner", "lab", "--max-attempts", 3, "--confirm-runs", 1, "--reproduction-runs", 1
    )
    assert (out / "reduced.scenario.json").is_file()
    assert json.loads((out / "manifest.json").read_text())["candidate"]["ref"] == str(project / "candidate")
    assert ((out / "notes.txt").read_text(), list(out.rglob("*.kept-*"))) == ("mine", [])
    here.succeed("verify", "out")
    assert not list(there.data.iterdir())
    children = psutil.Process(daemon.pid).children(recursive=True)
    daemon.terminate()
    assert daemon.wait(60) == 0
    assert not psutil.wait_procs(children, 20)[1]


def test_a_copied_run_is_replayed_on_the_copys_build_or_the_one_that_is_named(caller, tmp_path):
    one, two = tmp_path / "one", tmp_path / "two"
    (one / "app").mkdir(parents=True)
    (one / "app/index.html").write_text("<!doctype html><button onclick=missing()>Go</button>")
    (one / "s.json").write_text(json.dumps({"actions": [act(0, "activate", "button")]}))
    assert caller.run("run", "s.json", "--candidate", "app", "--no-screenshots", cwd=one).returncode == 1
    caller.succeed("reduce", ".trace/s", "--confirm-runs", "1", "--reproduction-runs", "1", cwd=one)
    shutil.copytree(one, two)
    (one / "app/index.html").write_text("<!doctype html><button>Go</button>")
    replay = ("replay", ".trace/s", "--runner", "lab")
    assert caller.run(*replay, cwd=two).returncode == 1
    assert caller.run(*replay, "--candidate", str(one / "app"), cwd=two).returncode == 0
