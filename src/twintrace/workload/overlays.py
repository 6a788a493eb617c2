"""Patches that are on a checkout only while it is measured.

Every run holds its checkout's lock: shared, or alone if it patches. Patches are written to a journal before they are
applied, so a journal whose lock is free belongs to a run that was killed. Its guard undoes it at once, or
else the next command does.
"""

import hashlib
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from twintrace.model.base import encode
from twintrace.model.documents import is_crlf
from twintrace.model.errors import InvalidError
from twintrace.model.workload import AppliedOverlay, Json
from twintrace.store.run_record import data_folder, timestamp
from twintrace.system.cleanup import Guard
from twintrace.system.files import read_json, read_patch, write_atomically
from twintrace.system.git import top_of, try_git
from twintrace.system.locks import lock
from twintrace.system.signals import uninterrupted
from twintrace.workload.bytecode import bytecode_files

_RECOVERY = (sys.executable, "-P", "-m", "twintrace.workload.overlays")
# Whoever undoes the patches of a killed run holds the lock for a moment.
_TIMEOUT_SECONDS = 1


class Overlay(NamedTuple):
    patch: Path
    component_path: Path
    component_id: str
    variant: str | None = None


class _Holder(msgspec.Struct):
    pid: int
    component_path: str
    acquired_at: str
    version: int = 1
    command: str = "twintrace trace"
    overlay_paths: list[str] = []
    touched_files: list[str] = []
    options: list[list[str]] = []
    """For each patch, how `git apply` was told where its paths start."""


def _checkout(path: Path) -> Path:
    return top_of(path) or path.resolve()


def _journal(checkout: Path) -> Path:
    return data_folder() / "trace-overlay-locks" / f"{hashlib.sha256(os.fsencode(checkout)).hexdigest()[:24]}.lock"


@contextmanager
def lock_checkouts(measured: Iterable[Path], to_patch: Iterable[Path]) -> Iterator[None]:
    patched_checkouts = set(map(_checkout, to_patch))
    with ExitStack() as stack:
        for checkout in sorted({*map(_checkout, measured), *patched_checkouts}):
            journal, shared = _journal(checkout), checkout not in patched_checkouts
            if not stack.enter_context(lock(journal.with_suffix(".flock"), shared=shared, timeout=_TIMEOUT_SECONDS)):
                raise InvalidError(f"another trace is using {checkout}, and one of the two would patch it")
            if journal.exists() and (stuck := _undo(journal)):
                raise InvalidError(stuck)
        yield


@contextmanager
def apply_overlays(overlays: list[Overlay], *, keep: bool = False) -> Iterator[list[AppliedOverlay]]:
    """Their checkouts must be `lock_checkouts`."""
    if not overlays:
        yield []
        return
    holders: dict[Path, _Holder] = {}
    with Guard(_RECOVERY) as guard:
        try:
            yield [_apply(overlay, holders, keep, guard) for overlay in overlays]
            for journal in holders if keep else ():
                shutil.rmtree(journal)
        finally:
            with uninterrupted():
                stuck = [problem for journal in holders if journal.exists() and (problem := _undo(journal, guard))]
            if stuck:
                raise InvalidError(stuck[0])


def _apply(overlay: Overlay, holders: dict[Path, _Holder], keep: bool, guard: Guard) -> AppliedOverlay:
    checkout, given = _checkout(overlay.component_path), read_patch(overlay.patch)
    inner = overlay.component_path.resolve().relative_to(checkout)
    # A patch's paths may start at the component or at the top of its repository.
    ways = [[f"--directory={inner}"], []] if inner.parts else [[]]
    # Its CRs may belong to the files, or have come from the way in which it was saved.
    forms = [given.replace(b"\r\n", b"\n"), given] if is_crlf(given) else [given]
    tries = [
        (form, way, try_git(checkout, "apply", "--check", "--numstat", "-z", *way, given=form))
        for form in forms
        for way in ways
    ]
    patch, options, check = next((each for each in tries if not each[2].returncode), tries[0])
    if check.returncode:
        raise _misfit(overlay, check.stderr)
    backwards = try_git(checkout, "apply", "--reverse", "--numstat", "-z", *options, given=patch)
    # Read both ways, since each lists only one name of a renamed file.
    files = list(
        dict.fromkeys(
            os.fsdecode(line.split(b"\t", 2)[-1]) for line in (check.stdout + backwards.stdout).split(b"\0") if line
        )
    )
    journal = _journal(checkout)
    holder = holders.get(journal) or _Holder(os.getpid(), str(checkout), timestamp())
    if dirty := _dirty(checkout, [name for name in files if name not in holder.touched_files]):
        raise InvalidError(f"{overlay.patch} touches {', '.join(dirty)}, which has uncommitted changes")
    holders[journal] = holder
    write_atomically(saved := journal / f"{len(holder.options)}.patch", patch)
    holder.overlay_paths.append(str(overlay.patch))
    holder.options.append(options)
    holder.touched_files = list(dict.fromkeys(holder.touched_files + files))
    write_atomically(journal / "holder.json", encode(holder))
    if complaint := _change(checkout, files, guard, *options, str(saved)):
        saved.unlink()
        raise _misfit(overlay, complaint)
    return AppliedOverlay(
        variant=overlay.variant,
        component_id=overlay.component_id,
        path=str(overlay.patch),
        component_path=str(overlay.component_path),
        touched_files=[os.path.relpath(name, inner) for name in files],
        kept=keep,
    )


def _change(checkout: Path, files: list[str], guard: Guard | None, *arguments: str) -> bytes:
    """Applies a patch wholly or not at all, and gives git's complaint.

    Git removes each file before it writes it again, so on a full disk the old ones must be put back.
    """
    paths = [path for name in files if not (path := checkout / name).is_symlink() and not path.is_dir()]
    before = {path: (path.read_bytes(), path.stat().st_mode) for path in paths if path.exists()}
    with uninterrupted():
        result = try_git(checkout, "apply", "--whitespace=nowarn", *arguments, guard=guard)
        _forget_bytecode(checkout, files)
        if not result.returncode:
            return b""
        spoilt = [
            path for path in paths if not (path in before and path.is_file() and path.read_bytes() == before[path][0])
        ]
        for path in spoilt:
            with suppress(FileNotFoundError, NotADirectoryError):
                path.unlink()
        for path in filter(before.__contains__, spoilt):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(before[path][0])
            path.chmod(before[path][1])
    return result.stderr or b"git was killed"


def _forget_bytecode(checkout: Path, files: list[str]) -> None:
    """Python trusts its cache if the size and the second are the same, and would run the other side's code."""
    for cached in [cached for name in files for cached in bytecode_files(checkout / name)]:
        cached.unlink(missing_ok=True)


def _misfit(overlay: Overlay, complaint: bytes) -> InvalidError:
    cause = complaint.decode(errors="replace").strip()
    return InvalidError(f"{overlay.patch} does not apply to {overlay.component_path}: {cause}", "validation.overlay")


def _dirty(checkout: Path, files: list[str]) -> list[str]:
    status = (
        try_git(checkout, "--literal-pathspecs", "status", "--porcelain", "-z", "--no-renames", "--", *files).stdout
        if files
        else b""
    )
    return [os.fsdecode(line[3:]) for line in status.split(b"\0") if line]


def _undo(journal: Path, guard: Guard | None = None) -> str | None:
    """Reverses only the patches' own lines, so an edit made since then is kept. Says so if one is in the way."""
    if (journal / "holder.json").exists():
        holder = read_json(journal / "holder.json", _Holder)
        checkout = Path(holder.component_path)
        for number, options in reversed(list(enumerate(holder.options))):
            patch = journal / f"{number}.patch"
            if not patch.exists() or not checkout.is_dir():
                continue
            arguments, stuck = [*options, str(patch)], f"{holder.overlay_paths[number]} is still on {checkout}"
            if complaint := _change(checkout, holder.touched_files, guard, "--reverse", *arguments):
                if not try_git(checkout, "apply", "--check", "--reverse", *arguments).returncode:
                    return f"{stuck}, and the next trace will try again: {complaint.decode(errors='replace').strip()}"
                # One that still applies never got as far as the checkout.
                if try_git(checkout, "apply", "--check", *arguments).returncode:
                    return (
                        f"{stuck}, since its lines have been edited; "
                        "undo it by hand, then run `twintrace trace overlay-locks cleanup --stale --force`"
                    )
            # Removing it needs no room on the disk, as a note in the journal would.
            patch.unlink()
    shutil.rmtree(journal, ignore_errors=True)
    return None


def journals(*, undo: bool = False, force: bool = False) -> list[Json]:
    """Lists them, or with `undo`, those of killed runs that could be cleared."""
    found = []
    for journal in sorted(data_folder().glob("trace-overlay-locks/*.lock")):
        with lock(journal.with_suffix(".flock")) as is_free:
            entry: Json = {"lock_path": str(journal), "status": "stale" if is_free else "active"}
            try:
                entry["holder"] = read_json(journal / "holder.json", _Holder)
            except InvalidError:
                entry["status"] = "unknown" if is_free else "active"
            if undo and is_free and (force if entry["status"] == "unknown" else not _undo(journal) or force):
                shutil.rmtree(journal, ignore_errors=True)
            if not undo or not journal.exists():
                found.append(entry)
    return found


if __name__ == "__main__":
    journals(undo=True)
