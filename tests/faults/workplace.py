"""A checkout with edits in hand, its own temporary and data folders, and what must hold of them after any fault."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from repository import Repository
from support import PRELUDE, act, wait_for

from twintrace.scenarios.folders import verify

MARKER = "STARTED_BY_FAULT_TEST"
GOOD = PRELUDE + "<button id=a onclick='this.textContent += 1'>A</button><button id=b>B</button>"
BROKEN = GOOD.replace("id=b", "id=b onclick=missing()")
LINES = "".join(f"# {number}\n" for number in range(30))
PAUSE = "0.0417"
"""Every workload, build and agent sleeps for this long, which is how its processes are told from the others."""
WORKLOAD = f"""sleep {PAUSE} || exit
cat > "$HOMEBOY_TRACE_RESULTS_FILE" <<END
{{"component_id": "shop", "scenario_id": "boot", "status": "pass",
"timeline": [{{"t_ms": 0, "source": "s", "event": "a"}}, {{"t_ms": $(head -1 ms), "source": "s", "event": "b"}}],
"span_definitions": [{{"id": "it", "from": "s.a", "to": "s.b"}}]}}
END
sleep {PAUSE}
"""


def scenario(*buttons):
    return json.dumps({"actions": [act(100 * number, "activate", f"#{name}") for number, name in enumerate(buttons)]})


def judgement(result):
    """What a user would act on, without what differs from one run to the next."""
    said = json.loads(result.stdout)
    said = said.get("data") or said
    return {
        "code": result.returncode,
        "verdict": said.get("verdict") or said.get("status") or said.get("state"),
        "entries": [each["verdict"] for each in said.get("entries", [])],
        "findings": sorted(each["fingerprint"] for each in said.get("findings", [])),
        "kept": said.get("keptIndices") or said.get("hunks"),
    }


class Workplace(Repository):
    """HEAD is broken and slow, and the commit before it is neither."""

    def __init__(self, root):
        self.root, self.temporary, self.data, self.out = root, root / "tmp", root / "data", root / "out"
        for name in ("shop", "tmp", "data", "out"):
            (root / name).mkdir(exist_ok=True)
        super().__init__(root / "shop")
        self.environment = {MARKER: str(root), "TMPDIR": str(self.temporary), "TWINTRACE_DATA_DIR": str(self.data)}
        self.seen = set()
        files = {"good/index.html": GOOD, "broken/index.html": BROKEN, "notes.txt": "first\n"}
        files |= {"suite/passes.json": scenario(*"aaa"), "suite/fails.json": scenario(*"aaba")}
        files |= {"homeboy.json": '{"id": "shop"}', "traces/boot.trace.sh": WORKLOAD, ".gitignore": "/twintrace.json\n"}
        self.commit(files | {"page.html": GOOD, "ms": f"100\n{LINES}"})
        self.commit({"page.html": BROKEN, "ms": f"900\n{LINES}#\n"})
        (root / "fast.patch").write_text(self.git("diff", "HEAD", "HEAD~"))
        self.write({"notes.txt": "edited\n", "untracked.txt": "mine\n"})

    def start(self, *arguments):
        """Output goes to pipes that only the command holds, as a terminal or a CI log would take it."""
        process = psutil.Popen(
            [sys.executable, "-m", "twintrace", *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | self.environment,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self.seen.add(process)
        return process

    def finish(self, process):
        out, err = process.communicate(timeout=180)
        assert "Traceback" not in err, err
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def __call__(self, *arguments):
        return self.finish(self.start(*arguments))

    def descendants(self, process):
        """They are remembered, since Chromium overwrites its environment and so loses the marker."""
        with suppress(psutil.NoSuchProcess):
            self.seen.update(found := process.children(recursive=True))
            return found
        return []

    def processes(self):
        return [
            each
            for each in psutil.process_iter(["environ", "status", "cmdline"])
            if each.info["status"] != psutil.STATUS_ZOMBIE
            and (each in self.seen or (each.info["environ"] or {}).get(MARKER) == str(self.root))
        ]

    def check_no_process(self, but=frozenset):
        deadline = time.monotonic() + 20
        while left := set(self.processes()) - set(but()):
            assert time.monotonic() < deadline, [each.info["cmdline"] for each in left]
            time.sleep(0.02)

    def checkout(self):
        files = {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}
        own = [self.folder / ".git" / name for name in ("HEAD", "index", "config", "refs/heads/main")]
        return {
            str(path.relative_to(self.folder)): content
            for path, content in files.items()
            if ".git" not in path.parts or path in own or path.suffix == ".lock"
        }

    def litter(self):
        found = [*self.temporary.iterdir(), *self.out.rglob(".*"), *self.out.rglob("*.kept-*")]
        found += [*self.data.glob("worktrees/*"), *self.data.glob("trace-overlay-locks/*.lock")]
        found += [each for each in self.data.glob("work/*") if not each.is_symlink()]
        found += [each for each in self.data.glob("builds/*") if not (each / "size").exists()]
        trees = (Path(each.read_text().strip()) for each in self.folder.glob(".git/worktrees/*/gitdir"))
        return found + [each for each in trees if each.is_relative_to(self.data / "worktrees")]

    def whole_runs(self):
        folders = [manifest.parent for manifest in self.out.rglob("manifest.json") if "/." not in str(manifest.parent)]
        for folder in folders:
            assert verify(folder).differences == {}
            assert (folder / "report/index.html").exists()
        return folders

    def finished_repeats(self):
        return {path: json.loads(path.read_text()) for path in self.data.glob("artifacts/*/*/trace.json")}

    def activity(self):
        result = self("activity", "--all", "--limit", 1000, "--json")
        assert result.returncode == 0, result.stdout + result.stderr
        # A task's worktree holds the agent's work, and stays open until the user closes it.
        items = json.loads(result.stdout)["data"]["items"]
        return {item["id"]: item["state"] for item in items if item["source_store"] != "worktree.provider"}

    def close(self):
        def all_ended():
            for each in (left := self.processes()):
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            return not left

        wait_for(all_ended)
