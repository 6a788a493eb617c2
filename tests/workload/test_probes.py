import json
import os
import socket
import sys
from pathlib import Path

import pytest
from support import free_port, witness


def seen(shop, script, *probes, attach=(), code=0):
    shop.workload(script, summary="watched")
    options = [word for probe in probes for word in ("--probe", json.dumps(probe))] + [
        f"--attach={each}" for each in attach
    ]
    found, data = shop.trace("shop", "boot", *options)
    assert found == code, data
    return [(event["event"], event["data"]) for event in data["results"]["timeline"]]


def test_attachments(shop):
    with witness() as (url, _):
        targets = [
            "logfile:ms",
            "fswatch:new",
            f"pid:{os.getpid()}",
            f"port:{url.rpartition(':')[2]}",
            f"port:{free_port()}",
            url,
            "systemd:none.service",
        ]
        events = seen(shop, "touch new", attach=targets)
    statuses = [name for name, _ in events if name.startswith("before.")]
    assert statuses[:6] == [
        f"before.{status}" for status in ("present", "missing", "running", "listening", "closed", "reachable")
    ]
    assert statuses[6] == ("before.missing" if Path("/run/systemd/system").exists() else "before.unavailable")
    assert "fs.create" in dict(events)
    assert [data["status"] for _, data in events if data.get("kind") == "fswatch"] == ["missing", "present"]


def test_a_file_that_lives_for_an_instant_is_seen(shop):
    events = seen(shop, "echo a > brief; rm brief", {"type": "file.watch", "path": "brief", "interval_ms": 60000})
    assert [name for name, _ in events] == ["fs.create", "fs.write", "fs.delete"]


def test_a_log_survives_rotation_truncation_and_odd_bytes(shop):
    steps = [
        "mkdir -p a/b",
        "echo one >> a/b/log",
        r"printf 'tw\377o\r\n' >> a/b/log; mv a/b/log a/b/old; echo three-long > a/b/log",
        ": > a/b/log",
        "printf four >> a/b/log",
    ]
    events = seen(shop, "; sleep 0.2; ".join(steps), {"type": "log.tail", "path": "a/b/log", "grep": "^t"})
    assert [data["line"] for name, data in events if name == "log.line"] == ["one", "tw\ufffdo", "three-long", "four"]
    assert sum(name == "log.match" for name, _ in events) == 2


def test_processes_and_ports_come_and_go_and_the_port_is_left_alone(shop):
    port = free_port()
    shop.write(
        "serve.py",
        f"import select, socket\nserver = socket.create_server(('127.0.0.1', {port}))\nassert not select.select([server], [], [], 1)[0]",
    )
    probes = [
        {"type": "port.snapshot", "port-range": f"{port}-{port}", "interval": 1},
        {"type": "process.snapshot", "pattern": r"serve\.py", "interval_ms": 20},
    ]
    names = [name for name, _ in seen(shop, f"'{sys.executable}' serve.py", *probes)]
    assert [name for name in names if "bind" in name] == ["net.bind", "net.unbind"]
    assert names.count("proc.spawn") == names.count("proc.exit") >= 1


@pytest.mark.parametrize(("status", "code"), [(200, 0), (204, 1)])
def test_a_failed_status_fails_the_run(shop, status, code):
    with witness() as (url, _):
        events = seen(shop, "", {"type": "http.poll", "url": url, "assert-status": status}, code=code)
    assert dict(events)["http.response"]["ok"] == (not code)


def test_a_token_in_a_url_is_sent_and_not_kept(shop):
    with witness() as (url, requests):
        secret = f"{url}/?token=hunter2222"
        shop.workload("", summary="watched")
        probe = json.dumps({"type": "http.poll", "url": secret, "assert-status": 200})
        result = shop("trace", "shop", "boot", "--probe", probe, "--attach", secret)
    kept = Path(json.loads(result.out)["data"]["artifact_path"]).parent.rglob("*.json")
    assert set(requests) == {"GET /?token=hunter2222"}
    assert "hunter2222" not in result.out + "".join(path.read_text() for path in kept)


def test_a_commands_lines_are_stamped_as_they_come(shop):
    shop.workload("", summary="watched")
    probe = {"type": "cmd.run", "command": "sh", "args": ["-c", "echo a; sleep 0.5; echo b >&2; exit 3"]}
    start, out, err, end = shop.trace("shop", "boot", "--probe", json.dumps(probe))[1]["results"]["timeline"]
    assert (start["event"], out["data"], err["event"], end["data"]["exit_code"]) == (
        "cmd.start",
        {"line": "a"},
        "cmd.stderr",
        3,
    )
    assert err["t_ms"] - out["t_ms"] > 100


def test_the_proxy_notes_requests_without_their_credentials(shop):
    port = free_port()
    with witness() as (url, requests):
        shop.write(
            "ask.py",
            f"""import http.client
direct, tunnel = (http.client.HTTPConnection("127.0.0.1", {port}) for _ in range(2))
direct.request("POST", "{url}/a", "hello", {{"Authorization": "secret"}})
assert direct.getresponse().read() == b'"answer"'
tunnel.set_tunnel("{url.removeprefix("http://")}")
tunnel.request("GET", "/b")
assert tunnel.getresponse().status == 200""",
        )
        events = dict(
            seen(
                shop,
                f"'{sys.executable}' ask.py",
                {"type": "http.egress", "host": "127.0.0.1", "capture": "body", "listen_port": port},
            )
        )
    assert requests == ["POST /a", "GET /b"]
    assert (events["http.request"]["request_body"], events["http.request"]["headers"]["authorization"]) == (
        "hello",
        "<redacted>",
    )
    assert (events["http.response"]["response_body"], "http.connect" in events) == ('"answer"', True)


def test_observe_runs_only_probes(shop):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        code, data = shop.trace(
            "observe", "--duration", "50ms", "--probe", json.dumps({"type": "port.snapshot", "port": port})
        )
    timeline = json.loads(Path(data["artifact_path"]).read_text())["timeline"]
    assert (code, timeline[0]["event"], timeline[1]["data"], timeline[-1]["event"]) == (
        0,
        "passive.started",
        {"ports": [port]},
        "passive.finished",
    )
    assert shop.trace("observe")[0] == shop.trace("observe", "--tail-log", "x", "--duration", "5")[0] == 2
