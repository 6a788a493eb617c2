"""Small pages in a real browser, real servers, and the real command."""

import json
import mimetypes
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

import psutil
import pytest

from twintrace.browser.agent import PageOptions
from twintrace.browser.engines.launch import launcher
from twintrace.browser.network_policy import NetworkPolicy
from twintrace.browser.page_session import ServedBuild
from twintrace.browser.replay import BrowserWorker, ReplayJob
from twintrace.judge.checks import enabled_checks
from twintrace.judge.requirements import judge
from twintrace.model.errors import InvalidError
from twintrace.model.scenario import parse_scenario
from twintrace.store.database import latest
from twintrace.system.file_server import FolderServer

EXAMPLES = Path(__file__).parents[1] / "examples"
BUILT = EXAMPLES / ".build"

# `log` collects what a page wants to tell the test, and `publish` is its adapter.
PRELUDE = """<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,"><body><script>
const log = [], state = {}, $ = (selector) => document.querySelector(selector);
let changed = () => {};
const publish = (values) => { Object.assign(state, values); changed(); };
window.__traceFixture = { id: "page", version: "1", getState: () => state, subscribe: (f) => { changed = f; } };
</script>"""


def act(at, kind, target=None, **fields):
    """A target given as text is a CSS selector."""
    aimed = {"target": {"css": target} if isinstance(target, str) else target} if target else {}
    return {"at": at, "type": kind, **aimed, **fields}


def point(x, y):
    return {"space": "viewport-px", "x": x, "y": y}


def scenario_of(**fields):
    return parse_scenario(json.dumps(fields).encode(), Path("test.json"))


class JudgedCase:
    def __init__(self, scenario, replay, read):
        self.recording, self.frames, self.read = replay.recording, replay.frames, read
        self.judgement = judge(scenario, replay.recording)
        self.stopped = self.judgement.invalid and self.judgement.invalid.reason

    @property
    def log(self):
        assert not self.stopped, self.stopped
        return self.read("log")

    @property
    def statuses(self):
        assert not self.stopped, self.stopped
        return [result.status for result in self.judgement.stated]

    @property
    def found(self):
        """The sentence of each built-in finding, by its check."""
        assert not self.stopped, self.stopped
        return {violation.requirement: violation.sentence for violation in reversed(self.judgement.violations)}

    def events(self, key):
        return [event for event in self.recording.timeline if event.key == key]


class Browser:
    def __init__(self, launcher, folder):
        """`launcher` takes the mode."""
        self.folder, self.numbers = folder, count()
        self.players = {mode: BrowserWorker(launcher(mode)) for mode in ("controlled", "wall")}
        self.server = FolderServer(folder, application=True)

    def __enter__(self):
        self.server.start()
        return self

    def __exit__(self, *_):
        for browser_worker in self.players.values():
            browser_worker.close()
        self.server.stop()

    def play(self, html, *actions, files=None, job=None, checks=False, **fields):
        """The built-in checks are off unless asked for, since they let the page run on after the scenario."""
        page = self.folder / str(next(self.numbers))
        page.mkdir()
        for name, content in {"index.html": PRELUDE + html, **(files or {})}.items():
            (page / name).write_text(content)
        scenario = scenario_of(actions=list(actions) or [act(0, "press", key="Shift")], **fields)
        browser_worker = self.players[scenario.timing.mode]
        job = {"allowlist": scenario.state_keys, "own_servers": (self.server.url,), **(job or {})}
        options = PageOptions(job["allowlist"], job.get("adapter"))
        site = ServedBuild(
            job.get("url", f"{self.server.url}{page.name}/"),
            options,
            NetworkPolicy(job["own_servers"], job.get("allow_writes", False), **job.get("reach", {})),
        )
        wanted = enabled_checks(scenario) if checks else frozenset()
        replay = browser_worker(ReplayJob(scenario, site, wanted, job.get("shoot")))

        def read(js):
            return json.loads(browser_worker.engine.evaluate(f"(async () => JSON.stringify({js}))()"))

        return JudgedCase(scenario, replay, read)


@contextmanager
def witness(host="127.0.0.1", delay=lambda: 0, redirect=None, answer=lambda: "answer"):
    """A server that notes every request, and gives the URL and the notes."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            seen.append(f"{self.command} {self.path}")
            time.sleep(delay())
            self.send_response(307 if redirect else 200)
            self.send_header("Access-Control-Allow-Origin", "*")
            self.send_header("Location", redirect or "")
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(json.dumps(answer()).encode())

        do_GET = do_POST = do_DELETE = respond

        def log_message(self, *_):
            pass

    with _serving(host, Handler) as url:
        yield url, seen


@contextmanager
def slow_server(files, delay):
    """Serves the files, each after a wait, and lets browsers cache them."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.partition("?")[0].lstrip("/") or "index.html"
            time.sleep(delay())
            self.send_response(200 if name in files else 404)
            self.send_header("Content-Type", mimetypes.guess_type(name)[0] or "text/plain")
            self.send_header("Cache-Control", "max-age=60")
            with suppress(ConnectionError):
                self.end_headers()
                self.wfile.write(files.get(name, "").encode())

        def log_message(self, *_):
            pass

    with _serving("127.0.0.1", Handler) as url:
        yield url


@contextmanager
def _serving(host, handler):
    with ThreadingHTTPServer((host, 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://{host}:{server.server_port}"
        server.shutdown()


def stored_runs():
    return [(run.kind, run.details.get("status", run.state)) for run in reversed(latest("observation.sqlite"))]


def require_engine(name):
    try:
        launcher(name, "controlled")
    except InvalidError as error:
        pytest.skip(str(error))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


def wait_for(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


class Command:
    """Runs `twintrace` in a folder, and holds every run to leaving no stack trace and no process."""

    def __init__(self, folder):
        self.folder, self.started = folder, []

    def start(self, *arguments, **environment):
        process = subprocess.Popen(
            [sys.executable, "-m", "twintrace", *map(str, arguments)],
            cwd=self.folder,
            env={**os.environ, "STARTED_BY_TEST": str(self.folder), **environment},
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self.started.append(process)
        return process

    def finish(self, process):
        process.out, process.err = process.communicate(timeout=120)
        assert "Traceback" not in process.err, process.err
        wait_for(lambda: not self.processes())
        return process

    def __call__(self, *arguments, **environment):
        return self.finish(self.start(*arguments, **environment))

    def processes(self):
        every = psutil.process_iter(["environ", "cwd", "status"])
        return [
            process
            for process in every
            if process.info["status"] != psutil.STATUS_ZOMBIE
            # Chromium overwrites its environment with its title, so it is known by its folder.
            and str(self.folder) in ((process.info["environ"] or {}).get("STARTED_BY_TEST"), process.info["cwd"])
        ]

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return name

    def page(self, name, html):
        self.write(f"{name}/index.html", PRELUDE + html)
        return name

    def read(self, name):
        return json.loads((self.folder / name).read_text())
