import json

import pytest
from repository import Repository
from support import wait_for

from twintrace.store.database import latest


class Project(Repository):
    """A repository, and the commands that are run in it."""

    def __init__(self, twintrace, signals):
        super().__init__(twintrace.folder)
        self.twintrace, self.signals = twintrace, signals

    def envelope(self, *arguments, **environment):
        process = self.twintrace(*arguments, **environment)
        envelope = json.loads(process.out)
        assert envelope["exit_code"] == process.returncode
        return envelope

    def data(self, *arguments, **environment):
        envelope = self.envelope(*arguments, **environment)
        assert "data" in envelope, envelope["summary"]
        return envelope["data"]

    def refusal(self, *arguments):
        envelope = self.envelope(*arguments)
        assert envelope["exit_code"] == 2, envelope
        return envelope["summary"]

    def run(self, script, *options, **environment):
        return self.data("agent-task", "run", *options, "--", "sh", "-c", script, **environment)

    def cook(self, gate, script, *options, **environment):
        return self.data("agent-task", "cook", "--gate", gate, *options, "--", "sh", "-c", script, **environment)

    def begin(self, *arguments):
        """Gives the process and the task's id, once something has made $SIGNALS/ready."""
        process = self.twintrace.start("agent-task", *arguments)
        wait_for((self.signals / "ready").exists, 60)
        return process, latest("agent-task.lifecycle", active=True)[0].id

    def state(self):
        """All of the user's that a task must leave alone."""
        files = {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}
        own = [self.folder / ".git" / name for name in ("HEAD", "index", "config", "refs/heads/main")]
        return {path: content for path, content in files.items() if ".git" not in path.parts or path in own}


@pytest.fixture
def project(twintrace, tmp_path_factory, monkeypatch):
    signals = tmp_path_factory.mktemp("signals")
    monkeypatch.setenv("SIGNALS", str(signals))
    made = Project(twintrace, signals)
    made.commit({"app.txt": "broken\n", "check.sh": "cat app.txt; grep -q fixed app.txt\n", ".gitignore": "*.local\n"})
    return made
