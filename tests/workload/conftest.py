import json
import subprocess
from itertools import accumulate, pairwise

import pytest
from support import Command


class Project(Command):
    """A component called shop, in git, with a home folder of its own."""

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.test"]
        return subprocess.run(
            ["git", *identity, *arguments], cwd=self.folder, check=True, capture_output=True, text=True
        ).stdout

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-qm", "change")

    def workload(self, script, name="boot", **envelope):
        """With members, it also writes an envelope that has them."""
        content = json.dumps({"component_id": "shop", "scenario_id": name, "status": "pass", **envelope})
        writing = f'cat > "$HOMEBOY_TRACE_RESULTS_FILE" <<END\n{content}\nEND\n' if envelope else ""
        self.write(f"traces/{name}.trace.sh", f'emit() {{ echo "$@" >> "$TWINTRACE_EVENTS"; }}\n{writing}{script}\n')

    def timed(self, name="boot", script=""):
        """Its span `it` lasts as many milliseconds as the file `ms` says."""
        timeline = [{"t_ms": 0, "source": "s", "event": "a"}, {"t_ms": "MS", "source": "s", "event": "b"}]
        self.workload(
            script,
            name,
            timeline=timeline,
            span_definitions=[{"id": "it", "from": "s.a", "to": "s.b"}],
            metrics={"size": "MS"},
        )
        path = self.folder / f"traces/{name}.trace.sh"
        path.write_text(path.read_text().replace('"MS"', "$(head -1 ms)"))

    def requests(self, lengths, **envelope):
        """Its span `it` repeats with these lengths, each starting at the instant at which the last one ends."""
        times = list(accumulate(lengths, initial=0))
        moments = [moment for start, end in pairwise(times) for moment in ((start, "a"), (end, "b"))]
        timeline = [{"t_ms": time, "source": "s", "event": name} for time, name in moments]
        members = {"timeline": timeline, "span_definitions": [{"id": "it", "from": "s.a", "to": "s.b"}], **envelope}
        self.write("results.json", {"component_id": "shop", "scenario_id": "boot", "status": "pass", **members})
        self.workload('cp results.json "$HOMEBOY_TRACE_RESULTS_FILE"')

    def patch(self, name, file, content):
        before = (self.folder / file).read_text()
        self.write(file, content)
        path = self.folder.parent / name
        path.write_text(self.git("diff"))
        self.write(file, before)
        return path

    def rig(self, **fields):
        package = self.folder.parent / "package"
        package.mkdir(exist_ok=True)
        (package / "rig.json").write_text(
            json.dumps({"id": "lab", "components": {"shop": {"path": str(self.folder)}}, **fields})
        )
        assert self("rig", "install", package, "--reinstall").returncode == 0
        return package

    def trace(self, *arguments, **environment):
        """The exit code, and the data or else the message."""
        result = self("trace", *arguments, **environment)
        envelope = json.loads(result.out)
        assert (envelope["exit_code"], envelope["success"]) == (result.returncode, not result.returncode)
        return result.returncode, envelope.get("data") or envelope["diagnostics"]["message"]


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    project = Project(tmp_path / "the shop")
    project.write("homeboy.json", {"id": "shop"})
    project.write("ms", "100\n")
    project.git("init", "-qb", "main")
    project.commit()
    yield project
    for process in project.started:
        process.kill()
