"""Asking git, and temporary worktrees that are removed even after a crash."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from twintrace.model.errors import InvalidError
from twintrace.system import lfs
from twintrace.system.cleanup import Guard, scratch_folder
from twintrace.system.git_process import HOOK_VARIABLES
from twintrace.system.git_process import git as git
from twintrace.system.git_process import outside_git as outside_git
from twintrace.system.git_process import try_git as try_git
from twintrace.system.locks import lock
from twintrace.system.paths import data_folder, made_data_folder

WITHOUT_HOOKS = ("-c", f"core.hooksPath={os.devnull}")
OWN_INDEX = (
    *WITHOUT_HOOKS,
    *("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"),
    *("-c", "core.fsmonitor=false", "-c", "core.ignoreStat=false"),
)
"""Options for work on an index of ours, which turn off whatever would let git pass over a file."""
SUBMODULE_MODE = "160000"


def split_names(output: bytes) -> list[str]:
    """Reads what git printed with `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


def join_names(names: Iterable[str]) -> bytes:
    """Writes what git reads with `-z`."""
    return os.fsencode("".join(f"{name}\0" for name in names))


def is_ancestor(folder: Path, earlier: str, later: str) -> bool:
    return not try_git(folder, "merge-base", "--is-ancestor", earlier, later).returncode


def is_sparse(top: Path) -> bool:
    return try_git(top, "config", "--bool", "core.sparseCheckout").stdout.strip() == b"true"


def hidden_edits(top: Path) -> list[str]:
    """The edited files that `git status` and `git add` pass over: those marked assume-unchanged or skip-worktree.

    A submodule with such a file is listed too. What a sparse checkout leaves out is not an edit.
    """
    marked, skipped, submodules = {}, set(), []
    for line in split_names(git(top, *OWN_INDEX, "ls-files", "-z", "-v", "--stage")):
        # The tag is S for skip-worktree, and in lower case for assume-unchanged.
        tag, entry, path = line[0], line[2:], line.partition("\t")[2]
        if entry.startswith(SUBMODULE_MODE):
            if (top / path / ".git").exists() and (hidden_edits(top / path) or (tag != "H" and _has_moved(top, entry))):
                submodules.append(path)
        elif tag in "hSs":
            marked[path] = entry
            if tag != "h":
                skipped.add(path)
    absent = {path for path in skipped if not os.path.lexists(top / path)}
    if absent and is_sparse(top):
        marked = {path: entry for path, entry in marked.items() if path not in absent}
    if not marked:
        return submodules
    with scratch_folder() as scratch:
        # An index that knows only each file's hash makes git read the file.
        index, entries = scratch / "index", join_names(marked.values())
        git(top, *OWN_INDEX, "update-index", "-z", "--index-info", given=entries, index=index)
        return submodules + split_names(git(top, *OWN_INDEX, "ls-files", "-z", "--modified", index=index))


def _has_moved(top: Path, entry: str) -> bool:
    """Whether the submodule of an index entry is at another commit, or has edits."""
    facts, _, path = entry.partition("\t")
    state = checkout_state(top / path)
    return bool(state.get("dirty") or state.get("sha") != facts.split()[1])


def top_of(folder: Path) -> Path | None:
    folder = folder.resolve()
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


def checkout_state(folder: Path) -> dict[str, Any]:
    """`sha`, `branch`, `upstream`, `commits_ahead`, `commits_behind` and `dirty`, as far as there are any."""
    top = top_of(folder)
    if not top:
        return {}
    result = try_git(folder, "status", "--porcelain=v2", "--branch", "--untracked-files=normal")
    if result.returncode:
        return {}
    lines = result.stdout.decode(errors="replace").splitlines()
    facts = dict(line.removeprefix("# branch.").split(" ", 1) for line in lines if line.startswith("# branch."))
    names = {"oid": "sha", "head": "branch", "upstream": "upstream"}
    state: dict[str, Any] = {names[key]: value for key, value in facts.items() if key in names and value[0] != "("}
    if "ab" in facts:
        state["commits_ahead"], state["commits_behind"] = (abs(int(count)) for count in facts["ab"].split())
    return state | {"dirty": any(not line.startswith("#") for line in lines) or bool(hidden_edits(top))}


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
        lfs.refuse_pointers(tree, fill_lfs_files(tree, tree))
        yield tree / folder.resolve().relative_to(top)


def fill_lfs_files(
    repository: Path, tree: Path, index: Path | None = None, check: Callable[[], None] | None = None
) -> list[Path]:
    """Checks out again, through Git LFS, what a fresh `tree` has only pointers to. Gives the pointers that remain."""
    options = (*WITHOUT_HOOKS, f"--work-tree={tree}")
    names = split_names(git(repository, *options, *lfs.LIST_FILES, index=index))
    pointers = [name for name in names if lfs.is_pointer(tree / name)]
    if pointers and lfs.is_installed():
        for name in pointers:
            (tree / name).unlink()
        writing = ("checkout-index", "--index", "-z", "--stdin")
        git(repository, *options, *lfs.FORCE_SMUDGE, *writing, given=join_names(pointers), index=index, check=check)
    return [tree / name for name in pointers if lfs.is_pointer(tree / name)]


def remove_abandoned_worktrees() -> None:
    """Those whose guards died with their commands, as in a power cut."""
    for link in data_folder().glob("worktrees/*/repository"):
        # Its guard, or another command, may be removing it at this moment.
        with suppress(FileNotFoundError), lock(link.parent, make=False) as abandoned:
            if abandoned:
                Guard(_removal(link.parent)).act(spare_marked=True)


def _removal(home: Path) -> list[str]:
    script = f"""unset {" ".join(HOOK_VARIABLES)}
        for tree in "$0"/tree/* "$0"/tree/.[!.]*; do
          [ ! -d "$tree" ] || git -C "$0/repository" worktree remove --force --force "$tree"
        done; rm -rf -- "$0" """
    return ["/bin/sh", "-c", script, str(home)]
