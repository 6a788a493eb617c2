"""What a `git:` build names, and laying its files out in a folder of ours. The repository is only read.

`git worktree` would not do: it runs the user's hooks, and shares their configuration with install scripts, which
change it.
"""

import hashlib
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from twintrace.core.limits import MEGABYTE
from twintrace.core.words import counted, listed
from twintrace.model.errors import InvalidError
from twintrace.system import lfs
from twintrace.system.git import (
    OWN_INDEX,
    SUBMODULE_MODE,
    fill_lfs_files,
    git,
    hidden_edits,
    split_names,
    top_of,
    try_git,
)

_WITH_EDITS = re.compile(r"([0-9a-f]{40,64})\+([0-9a-f]{16})")
_OURS = re.compile(r"(^|/)(\.trace/|twintrace(\.[\w-]+)?\.json$)")
_MAX_LISTED = 3
_MAX_EDITED_BYTES = 512 * MEGABYTE


class _File(NamedTuple):
    mode: int
    content: bytes


class _Edits(NamedTuple):
    """They are held whole, since the user goes on working while we build."""

    paths: list[str]
    files: dict[str, _File]

    @property
    def digest(self) -> str:
        facts = [(name, file.mode, hashlib.sha256(file.content).digest()) for name, file in self.files.items()]
        return hashlib.sha256(ascii((self.paths, facts)).encode()).hexdigest()[:16] if self.paths else ""


@dataclass(frozen=True)
class Revision:
    top: Path
    commit: str
    edits: str = ""
    """A digest of the working tree's changes to the commit, if they belong to it."""
    changes: _Edits | None = field(default=None, compare=False, repr=False)

    @property
    def pinned(self) -> str:
        """A name that keeps its meaning when branches move."""
        return self.commit + (self.edits and f"+{self.edits}")

    @property
    def short(self) -> str:
        return self.commit[:7] + (self.edits and " with edits")

    @cached_property
    def current_edits(self) -> _Edits:
        return (self.changes or _read_edits(self.top)) if self.edits else _Edits([], {})

    def is_lost(self) -> bool:
        """Whether its edits are those of a saved run, which the working tree no longer has."""
        return not self.changes and self.current_edits.digest != self.edits

    def edited_contents(self) -> list[bytes]:
        return [file.content for file in self.current_edits.files.values()]


def find_revision(folder: Path, name: str) -> Revision:
    if not (top := top_of(folder)):
        raise InvalidError(f"git:{name} needs a git repository, and {folder} is not in one")
    if pinned := _WITH_EDITS.fullmatch(name):
        return Revision(top, pinned[1], pinned[2])
    if not (commit := _commit(top, "HEAD" if name == "." else name)):
        raise InvalidError(f"git:{name} is not a commit of {top}{_advice(top, name)}")
    changes = _read_edits(top) if name == "." else None
    return Revision(top, commit, changes.digest if changes else "", changes)


def _say(folder: Path, *arguments: str) -> str:
    return os.fsdecode(git(folder, *arguments)).removesuffix("\n")


def _entries(folder: Path, *arguments: str) -> list[str]:
    return split_names(git(folder, *arguments))


def _commit(repository: Path, name: str) -> str:
    found = try_git(repository, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    return "" if found.returncode else found.stdout.decode().strip()


def _advice(top: Path, name: str) -> str:
    is_shallow = _say(top, "rev-parse", "--is-shallow-repository") == "true"
    if _commit(top, f"origin/{name}"):
        return f", but git:origin/{name} is"
    if is_shallow:
        return (
            ", which is a shallow clone. Fetch more with `git fetch --unshallow origin "
            "'+refs/heads/*:refs/remotes/origin/*'`, or give actions/checkout `fetch-depth: 0`"
        )
    branches = _say(
        top, "for-each-ref", "--count=8", "--sort=-committerdate", "--format=%(refname:short)", "refs/heads"
    )
    return f" (recent branches: {', '.join(branches.split())})" if branches else ", which has no commit yet"


def _edited(top: Path) -> list[str]:
    """What differs from HEAD, apart from what is ignored and what is twintrace's own."""
    status = _entries(top, "status", "--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules=none")
    paths = {entry[3:].rstrip("/") for entry in status} | set(hidden_edits(top))
    return sorted(path for path in paths if not _OURS.search(path))


def _files(top: Path, paths: list[str]) -> Iterator[str]:
    """A submodule stands for all of its files."""
    for path in paths:
        if (top / path).parent.resolve() != (top / path).parent:
            # Its folder has become a link, which is itself among the edits.
            continue
        if (top / path).is_symlink() or (top / path).is_file():
            yield path
        elif (top / path / ".git").exists():
            inner = _entries(top / path, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
            yield from _files(top, sorted({f"{path}/{each.rstrip('/')}" for each in inner}))


def _read_edits(top: Path) -> _Edits:
    paths = _edited(top)
    sizes = {name: (top / name).lstat().st_size for name in _files(top, paths)}
    if sum(sizes.values()) > _MAX_EDITED_BYTES:
        largest = max(sizes, key=sizes.__getitem__)
        limit = _MAX_EDITED_BYTES // MEGABYTE
        raise InvalidError(f"git:. has over {limit} MB of uncommitted files, such as {largest}; have git ignore them")
    return _Edits(paths, {name: _read(top / name) for name in sizes})


def _read(path: Path) -> _File:
    return _File(path.lstat().st_mode, os.fsencode(path.readlink()) if path.is_symlink() else path.read_bytes())


def left_out(revision: Revision, name: str) -> str | None:
    """Says so if the checkout is at this commit, but has more."""
    if revision.edits or revision.commit != _commit(revision.top, "HEAD") or not (paths := _edited(revision.top)):
        return None
    more = [f"{len(paths) - _MAX_LISTED} more"] if len(paths) > _MAX_LISTED else []
    names = listed([os.fsencode(path).decode(errors="replace") for path in paths[:_MAX_LISTED]] + more)
    return f"{name} leaves out uncommitted edits to {counted(len(paths), 'file')} ({names}). git:. includes them."


def _submodules(repository: Path, commit: str) -> Iterator[tuple[str, str, Path | None]]:
    """The path, the commit and the repository of each, if the user has it."""
    if try_git(repository, "cat-file", "-e", f"{commit}:.gitmodules").returncode:
        return
    for entry in _entries(repository, "ls-tree", "-r", "-z", "--full-tree", commit):
        facts, _, path = entry.partition("\t")
        if facts.startswith(SUBMODULE_MODE):
            # One that has since been removed from the checkout is still kept there.
            kept = _git_path(repository, f"modules/{path}")
            home = repository / path if (repository / path / ".git").exists() else kept if kept.is_dir() else None
            yield path, facts.split()[2], home


def absent_submodules(repository: Path, commit: str) -> dict[str, str]:
    """The commit of each submodule that the user has not checked out, by its path."""
    absent: dict[str, str] = {}
    for path, inner, home in _submodules(repository, commit):
        if home:
            absent |= {f"{path}/{name}": each for name, each in absent_submodules(home, inner).items()}
        else:
            absent[path] = inner
    return absent


def _git_path(repository: Path, name: str) -> Path:
    return repository / _say(repository, "rev-parse", "--git-path", name)


def lay_out(revision: Revision, tree: Path, check: Callable[[], None]) -> None:
    """`check` is called while git works, and stops it by raising."""
    edits = revision.current_edits
    if revision.is_lost():
        raise InvalidError("the working tree has changed since the run, and its build is not cached; do the run again")
    pointers = _check_out(revision.top, revision.commit, tree, check)
    # Sorted, so a link has gone before any path that would lead through it.
    for path in (tree / each for each in edits.paths):
        if path.is_symlink() or path.is_file():
            path.unlink()
        elif path.is_dir():
            shutil.rmtree(path)
    for name, (mode, content) in edits.files.items():
        (path := tree / name).parent.mkdir(parents=True, exist_ok=True)
        if stat.S_ISLNK(mode):
            path.symlink_to(os.fsdecode(content))
        else:
            path.write_bytes(content)
            path.chmod(stat.S_IMODE(mode))
    # Only now, since an edit may have replaced a pointer, or be one.
    lfs.refuse_pointers(tree, [*pointers, *(tree / name for name in edits.files)])


def _check_out(repository: Path, commit: str, tree: Path, check: Callable[[], None]) -> list[Path]:
    """Writes the commit's files, and gives those that are still Git LFS pointers.

    The tree gets a repository of its own that borrows the objects, since builds ask git for their version.
    """
    tree.mkdir(parents=True, exist_ok=True)
    own = tree / ".git"
    git(tree, "init", "--quiet", "--template=", f"--object-format={'sha1' if len(commit) == 40 else 'sha256'}")
    (own / "objects/info/alternates").write_bytes(os.fsencode(_git_path(repository, "objects")) + b"\n")
    (own / "HEAD").write_text(f"{commit}\n")
    (own / "packed-refs").write_bytes(git(repository, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"))
    if (shallow := _git_path(repository, "shallow")).exists():
        shutil.copy(shallow, own)
    # Through the user's repository, which knows its filters and where a partial clone gets the rest.
    reading = ("read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
    git(repository, *OWN_INDEX, f"--work-tree={tree}", *reading, index=own / "index", check=check)
    pointers = fill_lfs_files(repository, tree, own / "index", check)
    for path, inner, home in _submodules(repository, commit):
        if home and not _commit(home, inner):
            raise InvalidError(f"the submodule {path} lacks commit {inner[:7]}; run `git fetch` in {home}")
        if home:
            pointers += _check_out(home, inner, tree / path, check)
    return pointers
