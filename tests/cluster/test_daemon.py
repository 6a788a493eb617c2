"""A real daemon on loopback: its jobs, its doors, and what is left when it or its worker dies."""

import http.client
import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
from contextlib import closing

import psutil
import pytest
from support import wait_for

from twintrace import __version__
from twintrace.cluster.certificates import make_certificates
from twintrace.cluster.credentials import Credentials
from twintrace.cluster.endpoint import Endpoint
from twintrace.model.cluster_requests import CALLS, VERSION_HEADER, Open, pack
from twintrace.model.errors import InvalidError
from twintrace.remote import submit
from twintrace.store.database import get

SECRET = "open-sesame-4711"


def workload(folder, script):
    (folder / "traces").mkdir(parents=True)
    (folder / "traces/boot.trace.sh").write_text(f'{script}\necho app.ready >> "$TWINTRACE_EVENTS"\n')
    return folder


def gated(folder):
    """Adds its process id to `started`, and then waits for `go`."""
    return workload(folder, "echo $$ >> started; until [ -e go ]; do sleep 0.05; done")


def starts(folder):
    return [int(each) for each in (folder / "started").read_text().split()] if (folder / "started").exists() else []


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def trace_in(monkeypatch):
    """Detaches from this process, which saves loading Dask for each job."""

    def detach(daemon, folder):
        monkeypatch.chdir(folder)
        invocation = submit.Invocation("trace", ["trace", ".", "boot"], {"words": (".", "boot")})
        return daemon.call(submit.detach, invocation)

    return detach


def request(daemon, route, method="GET"):
    context = Credentials(daemon.certificates).context()
    with closing(http.client.HTTPSConnection("127.0.0.1", daemon.facts["port"], context=context)) as connection:
        connection.request(method, route)
        response = connection.getresponse()
        return response.status, json.loads(response.read()) if method == "GET" else None


def test_a_job_runs_in_the_callers_folder_and_environment_and_no_secret_is_stored(daemon, tmp_path):
    workload(tmp_path, 'touch app.log; echo "$GREETING ${#TOKEN} ${#OTHER} ${OMP_NUM_THREADS-}" > seen; echo "$TOKEN"')
    words = ["trace", ".", "boot", "--secret-env", "TOKEN", "--setting", f"token={SECRET}"]
    words += ["--tail-log", "app.log", "--grep", "--runner"]
    job = daemon.detach(*words, cwd=tmp_path, GREETING="hello", TOKEN=SECRET, OTHER=f"{SECRET}-too", OMP_NUM_THREADS="")
    ended = daemon.wait(job)
    assert (ended["status"], ended["exit_code"], ended["kind"]) == ("succeeded", 0, "trace"), daemon.logs(job)
    assert ended["command"].endswith("'token=<redacted>' --tail-log app.log --grep --runner")
    assert (tmp_path / "seen").read_text() == "hello 16 20 \n"
    assert json.loads(daemon.succeed("daemon", "logs", job))["success"]
    assert daemon.call(get, "observation.sqlite", ended["durable_run_id"]).job_id == job
    assert not [path for path in daemon.data.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


def test_a_call_must_name_its_version_and_a_caller_needs_no_dask(daemon):
    before = set(daemon.data.glob("jobs/*"))
    endpoint = Endpoint("127.0.0.1", daemon.facts["port"], Credentials(daemon.certificates))
    with pytest.raises(InvalidError, match="the caller unknown; use one version"):
        endpoint.exchange(CALLS, bytes, 60, pack(Open()))
    with pytest.raises(InvalidError, match=r"^Expecting value"):
        endpoint.exchange(CALLS, bytes, 60, b"nonsense", {VERSION_HEADER: __version__})
    assert set(daemon.data.glob("jobs/*")) == before
    daemon.succeed("runner", "connect", "itself", daemon.address)
    result = daemon.run("runner", "exec", "itself", "--", "seq", 10**6, PYTHONPROFILEIMPORTTIME="1")
    daemon.succeed("runner", "disconnect", "itself", "--forget")
    assert result.stdout.split() == list(map(str, range(1, 10**6 + 1)))
    assert "twintrace.cluster.client" in result.stderr
    assert "distributed" not in result.stderr


def test_timed_jobs_take_turns_can_be_cancelled_and_show_on_the_routes(daemon, tmp_path, trace_in):
    first, second = gated(tmp_path / "first"), gated(tmp_path / "second")
    running = trace_in(daemon, first)
    (pid,) = wait_for(lambda: starts(first))
    waiting = trace_in(daemon, second)
    wait_for(lambda: daemon.job(waiting)["progress"] == "Waiting for its turn on the machine")

    _, listed = request(daemon, "/jobs")
    assert {running: "running", waiting: "queued"}.items() <= {j["job_id"]: j["status"] for j in listed["jobs"]}.items()
    assert not listed["is_idle"]
    assert request(daemon, "/activity")[1]["counts"]["active"] == 2
    assert request(daemon, f"/activity/{waiting}")[1]["items"][0]["state"] == "queued"
    assert request(daemon, "/activity/nothing")[0] == 404
    assert request(daemon, "/jobs", "POST")[0] == 405
    refused = daemon.run("daemon", "stop")
    assert (refused.returncode, "2 jobs to finish" in refused.stderr) == (2, True)

    for job in (waiting, running):
        assert "is cancelled" in daemon.succeed("daemon", "cancel", job)
    wait_for(lambda: is_gone(pid))
    assert not starts(second)
    wait_for(lambda: request(daemon, "/jobs")[1]["is_idle"])


def test_a_job_whose_worker_is_killed_ends_with_the_same_result(daemon, tmp_path, trace_in):
    def result(job):
        assert daemon.wait(job)["status"] == "succeeded", daemon.logs(job)
        results = json.loads((daemon.data / "jobs" / job / "stdout").read_text())["data"]["results"]
        return results["status"], [(event["source"], event["event"]) for event in results["timeline"]]

    job = trace_in(daemon, gated(tmp_path))
    (first,) = wait_for(lambda: starts(tmp_path))
    psutil.Process(daemon.workers()[0]["pid"]).kill()
    wait_for(lambda: len(starts(tmp_path)) == 2, 90)
    assert is_gone(first)
    (tmp_path / "go").touch()
    assert result(job) == result(trace_in(daemon, tmp_path))
    assert "starts again" in daemon.logs(job)


def answer(port, context, message):
    try:
        with socket.create_connection(("127.0.0.1", port), timeout=20) as plain:
            if not context:
                plain.sendall(message)
                # An alert of TLS itself is no answer.
                return b"" if (said := plain.recv(100)).startswith(b"\x15\x03") else said
            with context.wrap_socket(plain) as secured:
                secured.sendall(message)
                return secured.recv(100)
    except (ssl.SSLError, ConnectionError):
        return b""


def test_every_socket_is_on_loopback_and_answers_only_the_right_certificate(daemon, tmp_path):
    joined = daemon.join()
    assert sorted(worker["is_own"] for worker in daemon.workers()) == [False, True]
    processes = [*daemon.processes(), psutil.Process(joined.pid), *psutil.Process(joined.pid).children()]
    sockets = [each for process in processes for each in process.net_connections()]
    assert {end.ip for each in sockets for end in (each.laddr, each.raddr) if end} == {"127.0.0.1"}
    ports = [each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN]
    assert len(ports) == len(["routes", "scheduler", "nanny", "worker", "joined nanny", "joined worker"])

    make_certificates(tmp_path)
    # It trusts the daemon, so it is the daemon that must refuse.
    shutil.copy(daemon.certificates / "ca.pem", tmp_path)
    anonymous = ssl.create_default_context(cafile=daemon.certificates / "ca.pem")
    anonymous.check_hostname = False
    asking = b"GET /jobs HTTP/1.1\r\nHost: twintrace\r\n\r\n"
    for port in ports:
        for context in (None, anonymous, Credentials(tmp_path).context()):
            assert answer(port, context, asking) == b""
        # Dask greets a caller that it accepts.
        assert answer(
            port, Credentials(daemon.certificates).context(), asking * (port == daemon.facts["port"]) or b"\0"
        )
    assert {path.stat().st_mode & 0o777 for path in daemon.certificates.iterdir()} == {0o600}
    joined.terminate()
    assert joined.wait(60) == 0


def test_a_restarted_daemon_keeps_finished_jobs_and_says_which_were_interrupted(daemon, tmp_path, trace_in):
    finished = daemon.wait(trace_in(daemon, workload(tmp_path / "quick", "")))
    killed = trace_in(daemon, gated(tmp_path / "slow"))
    (pid,) = wait_for(lambda: starts(tmp_path / "slow"))
    queued, address, processes = trace_in(daemon, tmp_path / "slow"), daemon.address, daemon.processes()
    processes[0].kill()
    wait_for(lambda: all(is_gone(each) for each in (pid, *(process.pid for process in processes))))
    assert [daemon.job(job)["status"] for job in (killed, queued)] == ["stale", "stale"]

    report = json.loads(daemon.succeed("daemon", "start", "--json"))
    jobs = {job["job_id"]: job for job in report["jobs"]}
    assert (report["state"], report["address"]) == ("running", address)
    assert (daemon.job(finished["job_id"]), finished["status"]) == (finished, "succeeded")
    assert json.loads(daemon.logs(finished["job_id"]))["success"]

    stopped = trace_in(daemon, tmp_path / "slow")
    wait_for(lambda: len(starts(tmp_path / "slow")) == 2)
    daemon.succeed("daemon", "stop", "--force")
    for job in (jobs[killed], jobs[queued], daemon.job(stopped)):
        assert (job["status"], job["progress"], job.get("exit_code")) == (
            "failed",
            "Interrupted: the daemon ended before the job did.",
            None,
        )
    assert all(map(is_gone, starts(tmp_path / "slow")))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["bench", "true", "true", "--detach", "--text"], "no daemon is running"),
        (["explore", "--candidate", ".", "--runner", "lab"], 'there is no runner "lab"'),
        (["explore", "--candidate", ".", "--send", "."], "need --runner"),
        (["daemon", "start", "--host", "0.0.0.0"], "is every address"),
        (["daemon", "logs", "../x"], "not the id of a job"),
        (["runner", "connect", "../x", "127.0.0.1:1"], "cannot name a runner"),
        (["runner", "connect", "lab", "nowhere"], "is not HOST:PORT"),
    ],
)
def test_bad_input_names_its_cause(new_machine, words, cause):
    result = new_machine().run(*words)
    assert result.returncode == 2
    assert cause in result.stderr


def test_without_the_extra_only_the_daemon_is_missing(tmp_path):
    def without(*words):
        script = "import sys; sys.modules.update(distributed=None, dask=None); from twintrace.cli import main; main()"
        return subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True, env=os.environ)

    assert ".[cluster]" in without("daemon", "start").stderr
    assert without("daemon", "status").stdout == "No daemon is running.\n"
    assert "--detach" in without("agent-task", "run", "--help").stdout
    assert without("trace", workload(tmp_path, ""), "boot").returncode == 0
