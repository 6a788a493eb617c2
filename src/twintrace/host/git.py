"""Asking git, and temporary worktrees that are removed even after a crash."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from twintrace.host.locks import lock
from twintrace.host.store import data_folder
from twintrace.model.errors import InvalidError

_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
WITHOUT_HOOKS = ("-c", f"core.hooksPath={os.devnull}")


def outside_git() -> dict[str, str]:
    """The environment, less what git tells its hooks, which would aim any git command at the user's checkout."""
    return {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK}


def try_git(
    folder: Path, *arguments: str, given: bytes = b"", index: Path | None = None
) -> subprocess.CompletedProcess[bytes]:
    """In a session of its own, so that Ctrl-C cannot stop it halfway through a change."""
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    environment = outside_git() | ({"GIT_INDEX_FILE": str(index)} if index else {})
    try:
        return subprocess.run(command, input=given, capture_output=True, env=environment, start_new_session=True)
    except FileNotFoundError:
        return subprocess.CompletedProcess(command, 127, b"", b"git is not installed")


def git(folder: Path, *arguments: str, index: Path | None = None) -> bytes:
    result = try_git(folder, *arguments, index=index)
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
    home = data_folder() / "worktrees" / os.urandom(6).hex()
    home.mkdir(parents=True)
    with lock(home, wait=True):
        (home / "repository").symlink_to(top)
        try:
            settings = () if hooks else WITHOUT_HOOKS
            git(top, *settings, "worktree", "add", "--detach", str(home / "tree" / top.name), commit)
            yield home / "tree" / top.name / folder.resolve().relative_to(top)
        finally:
            _remove(home)


def remove_abandoned_worktrees() -> None:
    for link in data_folder().glob("worktrees/*/repository"):
        with lock(link.parent) as abandoned:
            if abandoned:
                _remove(link.parent)


def _remove(home: Path) -> None:
    for tree in home.glob("tree/*"):
        try_git(home / "repository", "worktree", "remove", "--force", "--force", str(tree))
    shutil.rmtree(home, ignore_errors=True)
