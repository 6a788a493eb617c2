"""The commands that set up and check, and those that work on a saved run."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from itertools import count
from pathlib import Path
from unittest.mock import patch
from urllib.request import ProxyHandler, build_opener

from floors import Work, beside_starting, compared, in_turn, ours, program, python, shell
from measure import Row, twintrace
from replaying import BROKEN, GOOD, SESSION
from suites import scenario

LOAD = "import json, sys; [json.load(open(name)) for name in sys.argv[1:]]"
ANIMATE = """import sys; from PIL import Image
first, *rest = (Image.open(name).convert("RGB") for name in sys.argv[1:])
first.save("plain.gif", save_all=True, append_images=rest)"""


def setting_up(work: Path) -> Iterator[Row]:
    (folder := work / "chores").mkdir()
    with chdir(folder):
        yield beside_starting("`--version`", "-", ours("--version", says="twintrace"))
        yield beside_starting("`--help`", "-", ours("--help", says="agent-task"))
        yield beside_starting("`run --help`", "-", ours("run", "--help", says="--candidate"))
        yield _doctor()
        yield _init()
        yield beside_starting("`validate`", "One scenario", ours("validate", SESSION, says="14 actions"))
        files = [Path(f"scenario-{number}.json") for number in range(1000)]
        for number, path in enumerate(files):
            path.write_text(json.dumps(scenario(number)))
        checking = ours("validate", *files, says="scenario-999:")
        yield compared("`validate`", "1,000 scenarios", checking, "`json.load` of each", python(LOAD, *files))
        yield _fixtures()
        yield _rigs(folder)


def _doctor() -> Row:
    engines = ["chromium", *re.findall(r"^ok +(firefox|webkit):", twintrace("doctor"), re.MULTILINE)]
    Path("click.json").write_text(
        json.dumps({"actions": [{"at": 0, "type": "activate", "target": {"role": "button"}}]})
    )
    click = ("run", "click.json", "--candidate", GOOD, "--no-screenshots")
    each = in_turn(*(ours(*click, "--browser", engine, says="PASS") for engine in engines))
    doctor = ours("doctor", says="held clock works")
    return compared("`doctor`", ", ".join(engines), doctor, "`run` of one click in each", each, 1)


def _init() -> Row:
    shell("""git init -q app; cd app; touch index.html; echo '{"devDependencies": {"vite": "7"}}' > package.json""")()

    def init() -> None:
        Path("twintrace.json").unlink(missing_ok=True)
        twintrace("init", says="Wrote twintrace.json")

    with chdir("app"):
        return beside_starting("`init`", "A Vite app", init)


def _fixtures() -> Row:
    numbers = count()

    def add() -> None:
        name = f"editor{next(numbers)}"
        manifest = {"schema": "trace.fixture/1", "id": name, "version": "1", "builds": {"main": {"dir": str(GOOD)}}}
        Path(f"{name}.json").write_text(json.dumps(manifest))
        twintrace("fixtures", "add", f"{name}.json", says=f"Added {name}")

    return beside_starting("`fixtures add`, `list`", "A few fixtures", add, ours("fixtures", "list", says="editor0"))


def _rigs(folder: Path) -> Row:
    (package := folder / "package").mkdir()
    check = {"kind": "check", "label": "is-there", "file": "${package.root}/rig.json"}
    (package / "rig.json").write_text(json.dumps({"id": "lab", "pipeline": {"check": [check]}}))
    with patch.dict(os.environ, HOMEBOY_RIG_REGISTRY_ROOT=str(folder / "rigs")):
        return beside_starting(
            "`rig install`, `list`, `check`",
            "One rig",
            ours("rig", "install", package, "--reinstall", says='"success": true'),
            ours("rig", "list", says='"lab"'),
            ours("rig", "check", "lab", says="is-there"),
        )


def saved(work: Path) -> Iterator[Row]:
    (folder := work / "saved").mkdir()
    with chdir(folder):
        running = ("run", SESSION, "--baseline", GOOD, "--candidate", BROKEN)
        twintrace(*running, "--out", "run", says="REGRESSION")
        given, files = "The demo's run", [path for path in Path("run").rglob("*") if path.is_file()]
        hashing = "import hashlib, sys; [hashlib.sha256(open(name, 'rb').read()) for name in sys.argv[1:]]"
        verifying = ours("verify", "run", says="files match")
        yield compared("`verify`", given, verifying, "Python hashing its files", python(hashing, *files))
        loading = ("`json.load` of its recordings", python(LOAD, *Path("run/raw").glob("*.json")))
        yield compared("`report`", given, ours("report", "run", says="index.html"), *loading)
        yield compared("`accept`", given, ours("accept", "run", says="Added"), *loading)
        for form in ("perfetto", "playwright"):
            yield compared(f"`export --to {form}`", given, _export(form), *loading)
        pictures = sorted(Path("run").rglob("*.png"))
        animating = (f"Pillow's GIF of its {len(pictures)} pictures", python(ANIMATE, *pictures))
        yield compared("`export --to gif`", given, _export("gif"), *animating, 1)
        unfilmed = (*running, "--no-screenshots", "--out", "again")
        both = ours(*unfilmed, "--junit", "junit.xml", "--report", "markdown", says="| ")
        yield compared(
            "`run --junit --report markdown`", "The demo", both, "`run`", ours(*unfilmed, says="REGRESSION"), 3
        )
        program("grep", "<failure", "junit.xml")()
        plain = ("http.server", "--bind", "127.0.0.1", "--directory", "run", "0")
        with _fetching(files, "twintrace", "serve", "run", "--port", "0") as one, _fetching(files, *plain) as other:
            yield compared("`serve`", f"{len(files)} files of a run", one, "`python -m http.server`", other)


def _export(form: str) -> Work:
    return ours("export", "run", "--to", form, "--out", f"exported.{form}", says=f"exported.{form}")


@contextmanager
def _fetching(files: list[Path], *module: str) -> Iterator[Work]:
    command, opener = [sys.executable, "-u", "-m", *module], build_opener(ProxyHandler({}))
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:

        def fetch() -> None:
            for path in files:
                with opener.open(f"{url}/{path.relative_to('run')}") as answer:
                    if answer.read() != path.read_bytes():
                        sys.exit(f"{module[0]} gave something else for {path}")

        try:
            url = re.search(r"http://127.0.0.1:\d+", server.stdout.readline())[0]
            yield fetch
        finally:
            server.terminate()


SECTIONS = {"setting-up": setting_up, "saved": saved}
