import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest
from support import wait_for

TWINTRACE = [sys.executable, "-m", "twintrace"]


class Machine:
    """A data folder and the commands that use it, with or without a daemon."""

    def __init__(self, data, prefix=()):
        self.data, self.prefix, self.started = data, list(prefix), []
        data.mkdir(parents=True, exist_ok=True)

    def spawn(self, *words, cwd=None, **environment):
        process = subprocess.Popen(
            [*self.prefix, *TWINTRACE, *map(str, words)],
            cwd=cwd or self.data,
            env={**os.environ, "TWINTRACE_DATA_DIR": str(self.data), **environment},
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self.started.append(process)
        return process

    def run(self, *words, cwd=None, **environment):
        process = self.spawn(*words, cwd=cwd, **environment)
        out, err = process.communicate(timeout=180)
        assert "Traceback" not in err, err
        return subprocess.CompletedProcess(words, process.returncode, out, err)

    def succeed(self, *words, **options):
        result = self.run(*words, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def start(self, *options, **environment):
        self.succeed("daemon", "start", *options, **environment)
        return self

    @property
    def facts(self):
        return json.loads((self.data / "daemon/daemon.json").read_text())

    @property
    def address(self):
        return f"{self.facts['host']}:{self.facts['port']}"

    @property
    def certificates(self):
        return self.data / "daemon/certificates"

    def processes(self):
        daemon = psutil.Process(self.facts["pid"])
        return [daemon, *daemon.children(recursive=True)]

    def call(self, function, *arguments):
        """In this process, which is quicker than a command."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TWINTRACE_DATA_DIR", str(self.data))
            return function(*arguments)

    def workers(self):
        from msgspec import to_builtins

        from twintrace.remote.daemon import status

        return to_builtins(self.call(status).workers)

    def job(self, identifier):
        from msgspec.structs import asdict

        from twintrace.cluster import jobs

        return asdict(self.call(lambda: jobs.entry(jobs.get(identifier))))

    def detach(self, *words, **options):
        printed = self.succeed(*words, "--detach", **options)
        return json.loads(printed)["job_id"] if printed.startswith("{") else printed.strip()

    def wait(self, identifier):
        wait_for(lambda: self.job(identifier)["status"] not in ("queued", "running"), 180)
        return self.job(identifier)

    def logs(self, identifier):
        return "".join((self.data / "jobs" / identifier / stream).read_text() for stream in ("stderr", "stdout"))

    def join(self, cores=1):
        """A worker with a data folder of its own."""
        before, other = len(self.workers()), Machine(self.data.parent / f"joined-{len(self.started)}")
        process = other.spawn("daemon", "join", self.address, "--certificates", self.certificates, "--cores", cores)
        self.started.append(process)
        wait_for(lambda: process.poll() is not None or len(self.workers()) > before, 90)
        assert process.poll() is None, process.communicate()
        return process

    def job_environment(self):
        return {
            "TWINTRACE_SCHEDULER": f"tls://{self.facts['host']}:{self.facts['dask_port']}",
            "TWINTRACE_CERTIFICATES": str(self.certificates),
        }

    def close(self):
        from twintrace.remote.daemon import stop

        for process in self.started:
            process.terminate()
        self.call(lambda: stop(force=True))
        for process in self.started:
            with suppress(subprocess.TimeoutExpired, ValueError):
                process.communicate(timeout=20)
            process.kill()


@contextmanager
def machines(folders):
    made = []

    def make(prefix=()):
        made.append(Machine(folders.mktemp("machine") / "data", prefix))
        return made[-1]

    try:
        yield make
    finally:
        for machine in made:
            machine.close()


@pytest.fixture
def new_machine(tmp_path_factory):
    with machines(tmp_path_factory) as make:
        yield make


@pytest.fixture
def start_daemon(new_machine):
    return lambda *options, **environment: new_machine().start(*options, **environment)


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with machines(tmp_path_factory) as make:
        yield make().start()
