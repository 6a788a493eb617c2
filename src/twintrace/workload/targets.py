"""Turning the two targets of a comparison into checkouts: a folder as it is, or a git ref in a temporary worktree."""

import filecmp
import os
import shlex
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from twintrace.builds.revisions import find_revision, left_out
from twintrace.model.errors import InvalidError
from twintrace.system.cleanup import scratch_folder
from twintrace.system.git import checkout_state, git, join_names, resolve_ref, split_names, top_of, try_git, worktree
from twintrace.workload.sides import Side

_NOT_SOURCE = [*filecmp.DEFAULT_IGNORES, "node_modules", ".venv", "venv", ".trace", ".homeboy"]


class ComparisonTarget(NamedTuple):
    name: str
    folder: Path | None = None
    """If it is one. Otherwise it is a commit, with the working tree's `edits` on top."""
    commit: str | None = None
    edits: Sequence[str] = ()
    is_dirty: bool = False
    left_out: str | None = None
    """Says so if the working tree is at this commit, and has edits."""


class Harness(NamedTuple):
    """What does the measuring. It comes from the working tree, so that it is the same for both sides, however old."""

    files: Sequence[Path] = ()
    """These replace whatever a ref has."""
    commands: Sequence[str] = ()
    """A file that one of these names may be the program itself, so it counts only if the baseline lacks it."""
    scripts: Sequence[Path] = ()
    """These are run from where they are."""


def find_target(home: Path, name: str) -> ComparisonTarget:
    """From `git:REF` or `git:.`, as in `run`, or from a folder, or from a ref alone."""
    if name.startswith("git:"):
        revision = find_revision(home, name.removeprefix("git:"))
        if revision.edits and not revision.changes:
            raise InvalidError(f"{name} names edits that are gone; git:. is the working tree as it is now")
        edits = revision.changes.paths if revision.changes else ()
        for inner in (inner for inner in edits if (revision.top / inner / ".git").exists()):
            raise InvalidError(f"{name} cannot carry the edits in {inner}, which is a repository; give a folder")
        return ComparisonTarget(name, None, revision.commit, edits, bool(edits), left_out(revision, name))
    if not Path(name).is_dir():
        return ComparisonTarget(name, commit=resolve_ref(home, name))
    state = checkout_state(Path(name))
    return ComparisonTarget(name, Path(name).resolve(), state.get("sha"), is_dirty=bool(state.get("dirty")))


def describe_edits(baseline: ComparisonTarget, candidate: ComparisonTarget) -> list[str]:
    """Caveats on edits that no one else could have, and on those that the user may think are being judged."""
    caveats = [f"{target.name} has uncommitted changes." for target in (baseline, candidate) if target.is_dirty]
    return [*caveats, candidate.left_out] if candidate.left_out else caveats


@contextmanager
def open_sides(home: Path, targets: Sequence[ComparisonTarget], harness: Harness) -> Iterator[list[Side]]:
    """`home` is the folder in the working tree that each target stands for."""
    home = home.resolve()
    top = top_of(home) or home
    inner = home.relative_to(top)
    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        folders = [
            target.folder or stack.enter_context(worktree(home, str(target.commit))).resolve() for target in targets
        ]
        # A folder that is not laid out like the working tree can stand only for `home` itself.
        if not all(folder.parts[len(folder.parts) - len(inner.parts) :] == inner.parts for folder in folders):
            base, inner = home, Path()
        else:
            base = top
        roots = [Path(*folder.parts[: len(folder.parts) - len(inner.parts)]) for folder in folders]
        copied = _add_working_files(home, base, targets, roots, harness)
        differing = _changed_files(base, targets, roots)
        changed, overridden = [name for name in differing if name not in copied], sorted(copied.intersection(differing))
        variables = {}
        if os.environ.get("PYTHONDONTWRITEBYTECODE") and any(target.folder for target in targets):
            # A folder may have bytecode from earlier, which the other side could never get. So both get a new cache.
            variables = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}
        scripts = [script.resolve() for script in harness.scripts]
        yield [
            Side(
                target.name,
                root,
                folder,
                sorted({base, *roots} - {root}),
                changed,
                scratch,
                scripts,
                variables,
                overridden,
            )
            for target, root, folder in zip(targets, roots, folders, strict=True)
        ]


def _add_working_files(
    home: Path, base: Path, targets: Sequence[ComparisonTarget], roots: Sequence[Path], harness: Harness
) -> set[str]:
    """Puts edits and the harness into the worktrees, and never into a folder. Gives what all sides now share."""
    for target, root in zip(targets, roots, strict=True):
        _copy(base, root, _rebased(base, target.edits))
    named = _below(base, _named_files(home, harness.commands))
    shared = {*_below(base, harness.files), *(name for name in named if not os.path.lexists(roots[0] / name))}
    for target, root in zip(targets, roots, strict=True):
        if not target.folder:
            _copy(base, root, sorted(shared))
    return set() if any(target.folder and root != base for target, root in zip(targets, roots, strict=True)) else shared


def _below(base: Path, files: Iterable[Path]) -> Iterator[str]:
    for file in files:
        place = file.parent.resolve() / file.name
        if place.is_relative_to(base):
            yield str(place.relative_to(base))


def _rebased(base: Path, names: Iterable[str]) -> list[str]:
    """From paths as git gives them, which start at the top of the repository."""
    inner = base.relative_to(top_of(base) or base)
    return [str(Path(name).relative_to(inner)) for name in names if Path(name).is_relative_to(inner)]


def named_paths(command: str) -> Iterator[Path]:
    """Each word of a shell command that could be a path."""
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    with suppress(ValueError):
        for word in words:
            yield Path(word.rpartition("=")[2])


def _named_files(home: Path, commands: Iterable[str]) -> Iterator[Path]:
    """Not those that git ignores, which may have been built from the working tree's code."""
    for path in (home / path for command in commands for path in named_paths(command) if not path.is_absolute()):
        if os.path.isfile(path) and try_git(home, "check-ignore", "--quiet", "--", str(path)).returncode == 1:  # noqa: PTH113
            yield path


def _copy(source: Path, destination: Path, names: Iterable[str]) -> None:
    """Makes each path what it is in the source, where it may be gone. Folders must come before what they hold."""
    for name in names:
        old, new = destination / name, source / name
        if not old.parent.resolve().is_relative_to(destination):
            # A link in the ref leads out of the worktree, and nothing may be written there.
            continue
        if old.is_symlink() or old.is_file():
            old.unlink()
        elif old.is_dir():
            shutil.rmtree(old)
        if new.is_symlink() or new.is_file():
            old.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(new, old, follow_symlinks=False)


def _changed_files(base: Path, targets: Sequence[ComparisonTarget], roots: Sequence[Path]) -> list[str]:
    if any(target.folder for target in targets):
        return sorted(_differing_files(filecmp.dircmp(roots[0], roots[1], _NOT_SOURCE), Path()))
    commits = [str(target.commit) for target in targets]
    listing = git(base, "diff", "--name-only", "-z", "--no-renames", "--no-relative", *commits, "--")
    names = {*split_names(listing), *(name for target in targets for name in target.edits)}
    return sorted(_rebased(base, names))


def _differing_files(folders: "filecmp.dircmp[str]", inner: Path) -> Iterator[str]:
    yield from (str(inner / name) for name in folders.diff_files)
    for name, below in folders.subdirs.items():
        if not Path(below.left).is_symlink():
            yield from _differing_files(below, inner / name)


def diff_sides(sides: Sequence[Side]) -> bytes:
    """The change from one worktree to the other as a patch, without the harness, which they share."""
    trees = []
    for number, side in enumerate(sides):
        # With an index of our own, so that the worktree's stays as it is.
        index = side.scratch / f"index-{number}"
        git(side.root, "read-tree", "HEAD", index=index)
        updating = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        git(side.root, *updating, given=join_names(side.changed), index=index)
        trees.append(git(side.root, "write-tree", index=index).decode().strip())
    plain = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-renames", "--no-relative")
    prefixes = ("--src-prefix=a/", "--dst-prefix=b/")
    return git(sides[0].root, "diff", "--binary", "--unified=3", *plain, *prefixes, *trees, "--")
