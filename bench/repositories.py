"""Everything that uses git, in a large repository."""

import json
import os
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from random import Random
from shutil import copytree
from unittest.mock import patch

from floors import Work, beside_starting, compared, in_turn, ours, program, shell
from measure import Row, seconds, twintrace
from replaying import GOOD
from spreading import own_runner
from tracing import component
from workloads import DONE, EMIT, PASSED, SPAN

FILES = 30_000
GIVEN = f"A repository of {FILES:,} files"
CHANGED = "src/0/0/0.js"
STATUS = program("git", "status", "--porcelain")
CHECK_OUT = shell("git worktree add --quiet --detach ../checkout; git worktree remove ../checkout")
ALONE = shell("TWINTRACE_EVENTS=/dev/null sh traces/it.trace.sh")


def fill(folder: Path) -> None:
    chance = Random(1)
    for number in range(FILES):
        (path := folder / f"src/{number // 1000}/{number // 20 % 50}/{number}.js").parent.mkdir(
            parents=True, exist_ok=True
        )
        path.write_text("".join(f"export const value{line} = {chance.random()};\n" for line in range(30)))
    copytree(GOOD, folder / "site")
    project = {"schema": "twintrace.project/1", "build": "cp -R site dist", "dir": "dist"}
    (folder / "twintrace.json").write_text(json.dumps(project))
    # Git reads again each file that is no older than its index, so the index is written once more.
    shell("git init --quiet --initial-branch=main; git add .; git commit --quiet --message=All; git gc --quiet")()
    shell("sleep 1; git update-index --refresh --force-write-index")()


def large(work: Path) -> Iterator[Row]:
    (home := work / "repository").mkdir()
    (home / "gitconfig").write_text("[user]\nname = Bench\nemail = bench@localhost\n[gc]\nauto = 0\n")
    folder = component(home, "large", f"{EMIT}sleep 0.05\n{DONE}")
    with chdir(folder), patch.dict(os.environ, GIT_CONFIG_GLOBAL=str(home / "gitconfig")):
        fill(folder)
        yield from _builds(home)
        yield from _traces()
        yield from _tasks()
        with own_runner(home / "runner") as name:
            sending = ours("trace", ".", "it", "--runner", name, says=PASSED)
            copying = shell("mkdir ../copy; tar -cf - . | gzip -1 | tar -xzf - -C ../copy; cd ../copy; git status")
            yield compared(
                "`trace --runner`", GIVEN, sending, "`tar` and `gzip -1` there, and `git status`", copying, 1
            )


def _builds(home: Path) -> Iterator[Row]:
    (scenario := home / "key.json").write_text(json.dumps({"actions": [{"at": 0, "type": "press", "key": "Escape"}]}))

    def run(build: str) -> Work:
        return ours("run", scenario, "--candidate", build, "--no-screenshots", "--out", home / "run", says="PASS")

    building = ("`git worktree add` and `remove`, and `run` of a folder", in_turn(CHECK_OUT, run("site")))
    looking = ("`git status`, and `run` of a folder", in_turn(STATUS, run("site")))
    yield compared("`run` of `git:main`, not cached", GIVEN, run("git:main"), *building, 1)
    yield compared("`run` of `git:main`, cached", GIVEN, run("git:main"), *looking, 3)
    shell(f"echo '// edited' >> {CHANGED}; git diff > ../edit.patch")()
    yield compared("`run` of `git:.`, after an edit", GIVEN, run("git:."), *building, 1)
    yield compared("`run` of `git:.`, cached", GIVEN, run("git:."), *looking, 3)
    program("git", "restore", CHANGED)()


def _traces() -> Iterator[Row]:
    overlay, pairs = ("--overlay", "../edit.patch"), 5
    patched = in_turn(program("git", "apply", "../edit.patch"), ALONE, program("git", "apply", "-R", "../edit.patch"))
    tracing = ours("trace", ".", "it", *overlay, says=CHANGED)
    yield compared(
        "`trace --overlay`", GIVEN, tracing, "`git status`, `git apply` and the workload", in_turn(STATUS, patched)
    )
    options, says = (*SPAN, "--repeat", pairs, "--output-dir", "../compared"), '"success": true'
    variant = ours("trace", "compare-variant", ".", "it", *overlay, *options, says=says)
    by_hand = in_turn(*[ALONE, patched] * (pairs + 1))
    yield compared("`trace compare-variant`", GIVEN, variant, "`git apply`, and the runs", by_hand, 1)
    refs = ours("trace", "compare", ".", "it", "--baseline-target", "main", "--candidate", "HEAD", *options, says=says)
    by_hand = in_turn(CHECK_OUT, CHECK_OUT, *[ALONE] * 2 * (pairs + 1))
    yield compared("`trace compare` of two refs", GIVEN, refs, "Two worktrees, and the runs", by_hand, 1)


def _tasks() -> Iterator[Row]:
    agent, says = ("--", "touch", "made"), '"state": "succeeded"'
    committing = "git worktree add --quiet --detach ../{0}; cd ../{0}; touch made; git add .; git commit -qm Made"
    running = ours("agent-task", "run", *agent, says=says)
    yield compared("`agent-task run`", GIVEN, running, "A worktree and a commit", shell(committing.format("one")), 1)
    looking = ("`git status` there", program("git", "-C", "../one", "status"))
    yield compared("`worktree list`", GIVEN, ours("worktree", "list", says='"unsaved": []'), *looking, 3)
    task = json.loads(twintrace("worktree", "list"))["data"]["worktrees"][0]["task"]["id"]
    readers = {"status": says, "logs": task, "artifacts": ".patch"}
    reading = (ours("agent-task", word, task, says=answer) for word, answer in readers.items())
    yield beside_starting("`agent-task status`, `logs`, `artifacts`", "That task", *reading)
    closing, removing = ours("worktree", "close", task, says=says), program("git", "worktree", "remove", "../one")
    yield compared("`worktree close`", GIVEN, closing, "`git worktree remove`", removing, 1)
    cooking = seconds(ours("agent-task", "cook", "--gate", "test -e made", *agent, says=says), 1)
    by_hand = seconds(in_turn(CHECK_OUT, shell(committing.format("two")), CHECK_OUT), 1)
    yield Row("`agent-task cook`", GIVEN, cooking, "The same, and a checkout for the gate before and after", by_hand)


SECTIONS = {"repository": large}
