"""Asking git, and temporary worktrees that are removed even after a crash."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from twintrace.host.guards import Guard, unmarked
from twintrace.host.locks import lock
from twintrace.host.places import data_folder, made_data_folder
from twintrace.host.signals import uninterrupted
from twintrace.model.errors import InvalidError

_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
WITHOUT_HOOKS = ("-c", f"core.hooksPath={os.devnull}")


def outside_git() -> dict[str, str]:
    """The environment, less what git tells its hooks, which would aim any git command at the user's checkout."""
    return {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK}


def try_git(
    folder: Path, *arguments: str, given: bytes = b"", index: Path | None = None, guard: Guard | None = None
) -> subprocess.CompletedProcess[bytes]:
    """However we end, git is not stopped halfway through a change. A `guard` that is given waits for it."""
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    environment = unmarked(outside_git()) | ({"GIT_INDEX_FILE": str(index)} if index else {})
    pipes = [guard.pipe.fileno()] if guard else []
    try:
        with uninterrupted():
            return subprocess.run(
                command, input=given, capture_output=True, env=environment, pass_fds=pipes, start_new_session=True
            )
    except FileNotFoundError:
        return subprocess.CompletedProcess(command, 127, b"", b"git is not installed")


def git(folder: Path, *arguments: str, index: Path | None = None, guard: Guard | None = None) -> bytes:
    result = try_git(folder, *arguments, index=index, guard=guard)
    if result.returncode:
        cause = result.stderr.decode(errors="replace").strip()
        raise InvalidError(f"`git {' '.join(arguments)}` failed in {folder}: {cause}", "git.command_failed")
    return result.stdout


def top_of(folder: Path) -> Path | None:
    folder = folder.resolve()
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


def checkout_state(folder: Path) -> dict[str, Any]:
    """`sha`, `branch`, `upstream`, `commits_ahead`, `commits_behind` and `dirty`, as far as there are any."""
    result = try_git(folder, "status", "--porcelain=v2", "--branch") if top_of(folder) else None
    if not result or result.returncode:
        return {}
    lines = result.stdout.decode(errors="replace").splitlines()
    facts = dict(line.removeprefix("# branch.").split(" ", 1) for line in lines if line.startswith("# branch."))
    names = {"oid": "sha", "head": "branch", "upstream": "upstream"}
    state: dict[str, Any] = {names[key]: value for key, value in facts.items() if key in names and value[0] != "("}
    if "ab" in facts:
        state["commits_ahead"], state["commits_behind"] = (abs(int(count)) for count in facts["ab"].split())
    return state | {"dirty": any(not line.startswith("#") for line in lines)}


def resolve_ref(folder: Path, ref: str) -> str:
    result = try_git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    if result.returncode:
        raise InvalidError(f"`{ref}` is neither a path nor a git ref of {folder}")
    return result.stdout.decode().strip()


@contextmanager
def worktree(folder: Path, commit: str, *, hooks: bool = True) -> Iterator[Path]:
    """Gives the counterpart of `folder` at a commit."""
    top = top_of(folder)
    assert top
    home = made_data_folder() / "worktrees" / os.urandom(6).hex()
    with ExitStack() as locks, ExitStack() as stack:
        guard = Guard(_removal(home))
        stack.callback(guard.act, spare_marked=True)
        home.mkdir(parents=True)
        locks.enter_context(lock(home, wait=True))
        (home / "repository").symlink_to(top)
        settings, tree = () if hooks else WITHOUT_HOOKS, home / "tree" / top.name
        git(top, *settings, "worktree", "add", "--quiet", "--detach", str(tree), commit, guard=guard)
        yield tree / folder.resolve().relative_to(top)


def remove_abandoned_worktrees() -> None:
    """Those whose guards died with their commands, as in a power cut."""
    for link in data_folder().glob("worktrees/*/repository"):
        # Its guard, or another command, may be removing it at this moment.
        with suppress(FileNotFoundError), lock(link.parent, make=False) as abandoned:
            if abandoned:
                Guard(_removal(link.parent)).act(spare_marked=True)


def _removal(home: Path) -> list[str]:
    script = f"""unset {" ".join(_OF_A_HOOK)}
        for tree in "$0"/tree/* "$0"/tree/.[!.]*; do
          [ ! -d "$tree" ] || git -C "$0/repository" worktree remove --force --force "$tree"
        done; rm -rf -- "$0" """
    return ["/bin/sh", "-c", script, str(home)]
