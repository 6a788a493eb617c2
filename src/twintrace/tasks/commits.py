"""Making and comparing commits, without a hook and without a change to the checkout that they are made from."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from twintrace.system.cleanup import scratch_folder
from twintrace.system.git import OWN_INDEX, SUBMODULE_MODE, WITHOUT_HOOKS, git, hidden_edits, join_names, try_git
from twintrace.system.paths import data_folder

_SETTINGS = (*WITHOUT_HOOKS, "-c", "core.splitIndex=false", "-c", "core.fsmonitor=false")
_ANONYMOUS = ("-c", "user.name=twintrace", "-c", "user.email=twintrace@localhost")
_REGULAR = "100"


def say(folder: Path, *arguments: str, index: Path | None = None) -> str:
    return os.fsdecode(git(folder, *_SETTINGS, *arguments, index=index)).removesuffix("\n")


def entries(folder: Path, *arguments: str) -> list[str]:
    return say(folder, *arguments).split("\0")[:-1]


def find_commit(folder: Path, name: str) -> str | None:
    found = try_git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    return None if found.returncode else found.stdout.decode().strip()


def tree_of(folder: Path, commit: str) -> str:
    return say(folder, "rev-parse", f"{commit}^{{tree}}")


def _work(top: Path) -> list[str]:
    """Pathspecs for everything but twintrace's own output."""
    data = data_folder().resolve()
    inside = data.is_relative_to(top) and try_git(top, "check-ignore", "--quiet", str(data)).returncode
    return [".", ":(exclude,glob)**/.trace/**", *([f":(exclude,literal){data.relative_to(top)}"] if inside else [])]


def uncommitted(top: Path) -> list[str]:
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=none")
    shown = [entry[3:] for entry in entries(top, "status", *options, "--", *_work(top))]
    return list(dict.fromkeys(shown + hidden_edits(top)))


def snapshot(top: Path, parents: Sequence[str], message: str) -> str:
    """A commit of every file that git does not ignore. It is the one parent itself, if nothing differs from that."""
    with scratch_folder() as scratch:
        index = scratch / "index"
        # A copy knows which files are unchanged, and which a sparse checkout leaves out.
        with suppress(FileNotFoundError):
            shutil.copy2(top / say(top, "rev-parse", "--git-path", "index"), index)
        hidden = join_names(hidden_edits(top))
        if hidden:
            # Git takes one of these at a time. The last reads each file again, or drops it if it has gone.
            for step in ("--no-assume-unchanged", "--no-skip-worktree", "--remove"):
                git(top, *OWN_INDEX, "update-index", step, "-z", "--stdin", given=hidden, index=index)
        git(top, *OWN_INDEX, "add", "--all", "--", *_work(top), index=index)
        tree = say(top, "write-tree", index=index)
    if len(parents) == 1 and tree == tree_of(top, parents[0]):
        return parents[0]
    author = _ANONYMOUS if try_git(top, "var", "GIT_COMMITTER_IDENT").returncode else ()
    lineage = [word for parent in parents for word in ("-p", parent)]
    return say(top, *author, "commit-tree", "--no-gpg-sign", *lineage, "-m", message, tree)


def changed(top: Path, before: str, after: str, pathspecs: Sequence[str] = ()) -> list[str]:
    return entries(top, "diff-tree", "-r", "-z", "--name-only", before, after, "--", *pathspecs)


class FileChange(NamedTuple):
    """A file that differs between two commits. Where it is absent, its mode and its hash are all zeros."""

    path: str
    old_mode: str
    new_mode: str
    old_hash: str
    new_hash: str

    @property
    def is_new(self) -> bool:
        return not int(self.old_mode)

    @property
    def keeps_its_kind(self) -> bool:
        """Whether it is a regular file in both."""
        return self.old_mode.startswith(_REGULAR) and self.new_mode.startswith(_REGULAR)


def changes(top: Path, before: str, after: str) -> list[FileChange]:
    raw = entries(top, "diff-tree", "-r", "-z", "--raw", "--no-renames", "--no-abbrev", before, after)
    return [FileChange(path, *facts.lstrip(":").split()[:4]) for facts, path in zip(raw[::2], raw[1::2], strict=True)]


def contents(top: Path, change: FileChange) -> tuple[bytes, bytes]:
    """The file before and after, and nothing where it is absent or is a submodule."""

    def read(mode: str, name: str) -> bytes:
        return git(top, "cat-file", "blob", name) if int(mode) and mode != SUBMODULE_MODE else b""

    return read(change.old_mode, change.old_hash), read(change.new_mode, change.new_hash)


def revert(top: Path, commit: str, unwanted: Sequence[FileChange]) -> str:
    """Makes a child of the commit, on no branch, in which these files are as they were."""
    with scratch_folder() as scratch:
        index = scratch / "index"
        git(top, *OWN_INDEX, "read-tree", commit, index=index)
        # A mode of zero removes the file.
        old = join_names(f"{each.old_mode} {each.old_hash}\t{each.path}" for each in unwanted)
        git(top, *OWN_INDEX, "update-index", "-z", "--index-info", given=old, index=index)
        tree = say(top, "write-tree", index=index)
    return say(top, *_ANONYMOUS, "commit-tree", "--no-gpg-sign", "-p", commit, "-m", "Without the new tests", tree)


def has_path(top: Path, commit: str, pathspec: str) -> bool:
    return bool(changed(top, say(top, "hash-object", "-t", "tree", os.devnull), commit, [pathspec]))


def patch(top: Path, before: str, after: str) -> bytes:
    """By plumbing, which the user's settings for diffs cannot turn into something that does not apply."""
    return git(top, "diff-tree", "--patch", "--binary", "--full-index", before, after)
