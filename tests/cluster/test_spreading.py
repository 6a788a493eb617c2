"""Work that is spread over a daemon's workers. Each worker that joins has a data folder of its own."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from pathlib import Path

import msgspec
import psutil
import pytest
from support import act, scenario_of, wait_for

from twintrace import api
from twintrace.browser.engines.find import find_chromium
from twintrace.cluster.connection import SCHEDULER_VARIABLE, client_from_environment
from twintrace.doctor import DEMO
from twintrace.model.errors import InvalidError
from twintrace.model.project import MANIFEST
from twintrace.scenarios.config import Access, resolve_builds
from twintrace.scenarios.inputs import load_scenario
from twintrace.scenarios.setup import as_run, open_runner
from twintrace.system.archives import pack, unpack
from twintrace.system.file_server import FolderServer
from twintrace.workload.relocation import relocated

BUILDS = {"baseline": str(DEMO / "baseline"), "candidate": str(DEMO / "candidate")}
SECRET = "hunter2-hunter2"


class Cluster:
    def __init__(self, client, own):
        self.client, self.own = client, own

    def ask(self, question):
        return self.client.run(question)

    @property
    def joined(self):
        return sorted(self.client.nthreads().keys() - {self.own})

    def tasks_done(self):
        return self.ask(lambda dask_worker: dask_worker.state.executed_count)

    def used_since(self, before):
        return {address for address, count in self.tasks_done().items() if count > before.get(address, 0)}

    def files(self):
        return self.ask(lambda dask_worker: sorted(map(str, Path(dask_worker.local_directory).glob("twintrace-*/*/*"))))

    def children(self, address):
        return psutil.Process(self.ask(os.getpid)[address]).children()

    def is_clear(self):
        return not any(self.files().values()) and not any(map(self.children, self.client.nthreads()))


@pytest.fixture(scope="module")
def three_workers(daemon):
    daemon.join(cores=1)
    daemon.join(cores=1)
    return daemon


@pytest.fixture
def cluster(three_workers, monkeypatch, tmp_path):
    """Makes this process a job."""
    monkeypatch.chdir(tmp_path)
    for name, value in (three_workers.job_environment() | {"TWINTRACE_DATA_DIR": str(three_workers.data)}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("twintrace.cluster.worker_registry.TIMEOUT_SECONDS", 60)
    with closing(client_from_environment()) as client:
        client.wait_for_workers(3, timeout=60)
        opened = Cluster(client, next(each["address"] for each in three_workers.workers() if each["is_own"]))
        yield opened
        wait_for(opened.is_clear)


@pytest.fixture
def locally(monkeypatch):
    def call(work):
        with monkeypatch.context() as patch:
            patch.delenv(SCHEDULER_VARIABLE)
            return work()

    return call


def commit_all(folder):
    for words in ("init -q", "add .", "-c user.name=t -c user.email=t@example.com commit -qm start"):
        subprocess.run(["git", *words.split()], cwd=folder, check=True)


def patch_to(twintrace, word):
    return twintrace.write(f"{word}.patch", f"--- a/state\n+++ b/state\n@@ -1 +1 @@\n-fine\n+{word}\n")


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def demo_scenario():
    return as_run(load_scenario(DEMO / "session.json"))


def with_runner(candidate=BUILDS["candidate"], mode="controlled", **access):
    access = Access(**access)
    return open_runner(resolve_builds(None, str(candidate), access), mode, demo_scenario().state_keys, access)


def replayed(runner, scenario, times):
    started = [runner.start("candidate", scenario) for _ in range(times)]
    return {msgspec.json.encode(each.result().recording) for each in started}


def test_every_worker_gives_the_local_recording_and_keeps_one_copy_and_one_browser(cluster, locally):
    scenario, before = demo_scenario(), cluster.tasks_done()

    def play(times):
        with with_runner() as runner:
            return replayed(runner, scenario, times)

    with with_runner() as runner:
        recordings = replayed(runner, scenario, runner.pool.width)
        browsers = [cluster.children(address) for address in cluster.joined]
        recordings |= replayed(runner, scenario, 2 * runner.pool.width)
        assert all(browsers) and browsers == [cluster.children(address) for address in cluster.joined]
        files = cluster.files()
    assert cluster.is_clear()
    assert cluster.used_since(before) == {cluster.own, *cluster.joined}
    assert [len(files[address]) for address in (cluster.own, *cluster.joined)] == [0, 1, 1]
    assert recordings == locally(lambda: play(1))


def test_a_verdict_and_its_reduction_are_the_local_ones(cluster, locally, monkeypatch):
    # So short that one thread stops waiting while the results of others are being fetched.
    monkeypatch.setattr("twintrace.cluster.pool._GLANCE_SECONDS", 0.003)

    def run_and_reduce(out):
        result = api.run(DEMO / "session.json", **BUILDS, out=Path(out), screenshots=False)
        reduction = api.reduce(Path(out)).reduction
        return result.comparison, msgspec.structs.replace(reduction, elapsed_ms=0)

    before, (comparison, reduction) = cluster.tasks_done(), run_and_reduce("spread")
    assert len(cluster.used_since(before)) == 3
    assert (comparison.verdict, reduction.status) == ("regression", "reduced")
    assert (comparison, reduction) == locally(lambda: run_and_reduce("local"))


def test_an_exploration_finds_what_a_local_one_does(cluster, locally, twintrace):
    page = twintrace.page("page", "<button onclick='archive()'>Archive</button><button>Keep</button>")

    def explore(out):
        result = api.explore(candidate=page, out=Path(out), sessions=5)
        return result.actions, [(each.fingerprint, each.sentence) for each in result.findings]

    before, spread = cluster.tasks_done(), explore("spread")
    assert len(cluster.used_since(before)) == 3
    assert spread[1] and spread == locally(lambda: explore("local"))


def test_a_detached_suite_of_a_git_build_is_spread(cluster, three_workers, twintrace):
    twintrace.page("app/site", "<button onclick='go()'>Go</button><script src='/shop/go.js'></script>")
    twintrace.write("app/site/go.js", "function go() {}")
    twintrace.write(f"app/{MANIFEST}", {"schema": "twintrace.project/1", "dir": "site", "base": "/shop/"})
    for number in range(6):
        twintrace.write(f"app/suite/{number}.json", {"actions": [act(number, "activate", "button")]})
    commit_all(twintrace.folder / "app")
    before = cluster.tasks_done()
    job = three_workers.detach("run", "suite", "--candidate", "git:HEAD", cwd=twintrace.folder / "app")
    assert three_workers.wait(job)["exit_code"] == 0, three_workers.logs(job)
    assert [each["verdict"] for each in twintrace.read("app/.trace/suite/suite.json")["entries"]] == ["pass"] * 6
    assert cluster.used_since(before) >= set(cluster.joined) and "this machine" not in three_workers.logs(job)


def test_a_server_of_this_machine_keeps_the_work_here(cluster, twintrace):
    server = FolderServer(DEMO / "candidate", application=True)
    server.start()
    with closing(server.socket):
        before = cluster.tasks_done()
        with with_runner(server.url) as runner:
            replayed(runner, scenario_of(actions=[act(0, "press", key="Tab")]), 4)
        assert cluster.used_since(before) == {cluster.own}

        told = []
        call = f"fetch('{server.url}', {{mode: 'no-cors'}}).catch(() => {{ throw new Error('unreachable') }})"
        with with_runner(twintrace.page("page", f"<script>{call}</script>"), on_build=told.append) as runner:
            (recording,) = replayed(runner, as_run(scenario_of(actions=[act(0, "press", key="Tab")])), 4)
        server.stop()
    assert b"unreachable" not in recording
    assert told == [f"The work stays on this machine: the page uses 127.0.0.1:{server.server_address[1]}"]


def test_replays_in_real_time_take_turns_in_the_command_itself(cluster):
    scenario = as_run(scenario_of(actions=[act(0, "press", key="Tab")], timing={"settleMs": 50}), "wall")
    before = cluster.tasks_done()
    with with_runner(mode="wall") as runner:
        assert runner.pool.width == 1
        assert runner.play(scenario, screenshots=False).case.comparison.verdict == "pass"
    assert not cluster.used_since(before)


def test_workers_with_another_browser_or_other_fonts_are_left_out(cluster, tmp_path):
    browser, fonts = tmp_path / "old-headless-shell", tmp_path / "fonts.conf"
    browser.write_text(f'#!/bin/sh\n[ "$1" = --version ] && exec echo Chromium 99\nexec "{find_chromium()}" "$@"\n')
    browser.chmod(0o755)
    fonts.write_text("<fontconfig></fontconfig>")
    changes = dict(zip(cluster.joined, [("TWINTRACE_CHROMIUM", browser), ("FONTCONFIG_FILE", fonts)], strict=True))
    told, before = [], cluster.tasks_done()
    try:
        for address, (name, path) in changes.items():
            cluster.client.run(lambda name, value: os.environ.update({name: value}), name, str(path), workers=[address])
        with with_runner(on_build=told.append) as runner:
            replayed(runner, demo_scenario(), 4)
    finally:
        for address, (name, _) in changes.items():
            cluster.client.run(lambda name: os.environ.pop(name), name, workers=[address])
    assert cluster.used_since(before) == {cluster.own}
    assert "for browser it has Chromium 99" in "".join(told) and "for fonts it has" in "".join(told)


def test_errors_and_cancelling_are_as_in_the_local_pool(cluster, twintrace):
    page = twintrace.page("page", "<button onclick='for (;;);'>Hang</button>")
    hang = scenario_of(actions=[act(0, "activate", "button")])
    with with_runner(page) as runner:
        cluster.client.run(lambda: os.environ.update(TWINTRACE_CHROMIUM="gone"))
        try:
            with pytest.raises(InvalidError, match="TWINTRACE_CHROMIUM is gone"):
                runner.start("candidate", hang).result()
        finally:
            cluster.client.run(lambda: os.environ.pop("TWINTRACE_CHROMIUM"))
        started = [runner.start("candidate", hang) for _ in range(runner.pool.width + 2)]
        wait_for(lambda: all(map(cluster.children, cluster.joined)))
        assert started[-1].cancel() and not started[0].cancel()
    assert all(each.done() for each in started) and cluster.is_clear()
    with pytest.raises(CancelledError):
        started[-2].result()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_command_that_is_killed_leaves_nothing_on_the_workers(cluster, twintrace, ending, monkeypatch):
    # Whatever is in the command's folder is taken for a process that it left.
    monkeypatch.chdir(twintrace.folder.parent)
    command = twintrace.start("explore", "--candidate", BUILDS["baseline"], "--seconds", 600)
    wait_for(lambda: any(cluster.files().values()) and any(map(cluster.children, cluster.joined)))
    command.send_signal(ending)
    twintrace.finish(command)
    wait_for(cluster.is_clear)


WORKLOAD = """
echo "$HOMEBOY_COMPONENT_PATH $TOKEN" > "$HOMEBOY_TRACE_ARTIFACT_DIR/where.txt"
[ "$HOMEBOY_SETTINGS_SIZE" = local ] && [ "$(cat ../beside)" != here ] && exit 127
[ "$HOMEBOY_SETTINGS_SIZE" = big ] || grep -q broken state && status=fail || status=pass
cat > "$HOMEBOY_TRACE_RESULTS_FILE" <<END
{"component_id": "shop", "scenario_id": "boot", "status": "$status", "summary": "$TOKEN in $PWD",
 "timeline": [{"t_ms": 0, "source": "shop", "event": "start"}, {"t_ms": 5, "source": "shop", "event": "ready"}],
 "artifacts": [{"label": "where", "path": "artifacts/where.txt"}]}
END
"""


@pytest.fixture
def shop(twintrace, tmp_path, monkeypatch):
    twintrace.write("shop/traces/boot.trace.sh", WORKLOAD)
    twintrace.write("shop/state", "fine\n")
    twintrace.write("beside", "here")
    commit_all(tmp_path / "shop")
    monkeypatch.setenv("TOKEN", SECRET)
    return api.Request(
        path=tmp_path / "shop", scenario="boot", secret_env=["TOKEN"], spans=["up:shop.start:shop.ready"]
    )


def test_cells_run_on_copies_and_come_back_masked(cluster, locally, shop):
    def cells(out):
        return api.matrix(shop, {"size": ["small", "big", "tiny", "local"]}, Path(out))["cells"]

    def outcomes(cells):
        return [(each["label"], each["status"], Path(each["artifact_path"]).parent.name) for each in cells]

    before, spread = cluster.tasks_done(), cells("spread")
    assert cluster.used_since(before) == set(cluster.joined)
    assert outcomes(spread) == outcomes(locally(lambda: cells("local")))
    assert [each["status"] for each in spread] == ["pass", "fail", "pass", "pass"]
    places = [Path(each["artifact_dir"], "where.txt").read_text().split() for each in spread]
    assert len({place for place, _ in places}) == 3 and {secret for _, secret in places} == {"<redacted>"}
    for cell in spread:
        kept = json.loads(Path(cell["artifact_path"]).read_text())
        assert kept["summary"] == f"<redacted> in {shop.path}"
        output = json.loads(Path(cell["output_path"]).read_text())
        assert output["artifacts"][0]["path"] == str(Path(cell["artifact_dir"], "where.txt"))


def test_a_cell_that_cannot_run_on_a_worker_is_done_again_here(cluster, shop):
    told = []
    result = api.matrix(shop, {"size": ["local"], "turn": ["1", "2", "3"]}, Path("out"), told.append)
    assert result["passed"]
    assert any(each.startswith("A task is done again on this machine") and "127" in each for each in told)


def test_each_paired_comparison_stays_whole_on_one_machine(cluster, shop, twintrace):
    patches = [patch_to(twintrace, word) for word in ("better", "broken", "best")]
    request = msgspec.structs.replace(shop, overlays=patches, repeat=2)
    result = api.variant_matrix(request, "single", Path("out"))
    assert [each["passed"] for each in result["runs"]] == [True, False, True]
    places = []
    for row in result["runs"]:
        order = json.loads(Path(row["compare_path"]).read_text())["proof_run_order"]
        (place,) = {
            Path(each["artifact_path"]).with_name("artifacts").joinpath("where.txt").read_text() for each in order
        }
        places.append(place)
    assert len(set(places)) == 3
    assert (shop.path / "state").read_text() == "fine\n"


@pytest.fixture
def waiting_matrix(cluster, shop, twintrace, tmp_path, monkeypatch):
    """A comparison on each of three machines, whose patched side waits for the file `go`."""
    wait = (
        f"grep -q fine state || {{ echo $$ >> {tmp_path}/waiting; until [ -e {tmp_path}/go ]; do sleep 0.05; done; }}"
    )
    twintrace.write("shop/traces/wait.trace.sh", wait + WORKLOAD.replace("boot", "wait"))
    patches = [word for name in "abc" for word in ("--overlay", tmp_path / patch_to(twintrace, name))]
    monkeypatch.chdir(tmp_path.parent)
    words = ["trace", "compare-variant", "--path", shop.path, "--scenario", "wait", "--matrix", "single", *patches]
    command = twintrace.start(*words, "--repeat", 2, "--span", *shop.spans, "--output-dir", "out")
    waiting = tmp_path / "waiting"
    wait_for(lambda: command.poll() is not None or (waiting.exists() and len(waiting.read_text().split()) == 3), 60)
    assert command.poll() is None, command.communicate()
    return command, [psutil.Process(int(pid)) for pid in waiting.read_text().split()]


def test_ctrl_c_stops_every_comparison_and_takes_the_patch_off(waiting_matrix, shop, twintrace):
    command, workloads = waiting_matrix
    assert (shop.path / "state").read_text() != "fine\n"
    command.send_signal(signal.SIGINT)
    assert twintrace.finish(command).returncode == 130
    assert (shop.path / "state").read_text() == "fine\n"
    wait_for(lambda: all(map(has_ended, workloads)))


def test_a_comparison_whose_worker_is_killed_is_done_again(waiting_matrix, cluster, twintrace):
    command, _ = waiting_matrix
    os.kill(cluster.ask(os.getpid)[cluster.joined[0]], signal.SIGKILL)
    twintrace.write("go", "")
    assert twintrace.finish(command).returncode == 0, command.out
    assert [each["status"] for each in json.loads(command.out)["data"]["runs"]] == ["pass"] * 3
    cluster.client.wait_for_workers(3, timeout=60)


def test_a_worker_that_is_killed_in_mid_task_costs_only_time(cluster):
    scenario, victim = demo_scenario(), cluster.joined[0]
    with with_runner() as runner:
        expected = replayed(runner, scenario, 1)
        started = [runner.start("candidate", scenario) for _ in range(3 * runner.pool.width)]

        def pid_if_in_a_task(dask_worker):
            return bool(dask_worker.state.executing_count and psutil.Process().children()) and os.getpid()

        worker = psutil.Process(wait_for(lambda: cluster.client.run(pid_if_in_a_task, workers=[victim])[victim]))
        children = worker.children()
        worker.kill()
        assert {msgspec.json.encode(each.result().recording) for each in started} == expected
    wait_for(lambda: victim not in cluster.joined and len(cluster.joined) == 2)
    wait_for(lambda: all(map(has_ended, children)))


def test_a_trace_says_how_far_it_has_come(twintrace):
    events = 'printf "server.start\\nserver.ready {}\\n" > "$TWINTRACE_EVENTS"'
    twintrace.write("traces/boot.trace.sh", f"{events}; until [ -e go ]; do sleep 0.05; done")
    command = twintrace.start("trace", ".", "boot")
    wait_for(lambda: [each.progress for each in api.list_activity().items] == ["run 1: 2 events, latest server.ready"])
    twintrace.write("go", "")
    assert twintrace.finish(command).returncode == 0


def test_an_ordinary_command_does_not_load_dask():
    script = "import sys, twintrace.scenarios.run, twintrace.workload.compare; sys.exit('distributed' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_equal_builds_make_equal_parcels_and_a_large_one_is_refused(twintrace, tmp_path):
    for name in ("one", "two"):
        twintrace.write(f"{name}/deep/index.html", "page")
    os.utime(tmp_path / "two/deep/index.html", (1, 1))
    archives = {pack(tmp_path / name, contents_only=True) for name in ("one", "two")}
    assert len(archives) == 1
    unpack(archives.pop(), tmp_path / "copy")
    assert (tmp_path / "copy/deep/index.html").read_text() == "page"
    with pytest.raises(InvalidError, match="one is larger than"):
        pack(tmp_path / "one", limit=3)


def test_only_whole_paths_are_relocated():
    moves = {Path("/runs/1"): Path("/kept/7"), Path("/kept/7"): Path("/other")}
    given = {"paths": [Path("/runs/1/a"), "/runs/10", "/x/runs/1"], "text": b'"/runs/1"'}
    assert relocated(given, moves) == {"paths": [Path("/kept/7/a"), "/runs/10", "/x/runs/1"], "text": b'"/kept/7"'}
