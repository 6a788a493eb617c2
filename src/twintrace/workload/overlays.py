"""Patches that are on a checkout only while it is measured.

Every run holds its checkout's lock: shared, or alone if it patches. Patches are written to a journal before they are
applied, so a journal whose lock is free belongs to a run that was killed, and the next command undoes it.
"""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from twintrace.host.files import SAVED_LIMIT, read_bytes, read_json, write_atomically
from twintrace.host.git import top_of, try_git
from twintrace.host.locks import lock
from twintrace.host.store import data_folder, timestamp
from twintrace.model.base import encode
from twintrace.model.errors import InvalidError
from twintrace.model.workload import AppliedOverlay, Json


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
def held(measured: Iterable[Path], to_patch: Iterable[Path]) -> Iterator[None]:
    patched_checkouts = set(map(_checkout, to_patch))
    with ExitStack() as stack:
        for checkout in sorted({*map(_checkout, measured), *patched_checkouts}):
            journal = _journal(checkout)
            if not stack.enter_context(lock(journal.with_suffix(".flock"), shared=checkout not in patched_checkouts)):
                raise InvalidError(f"another trace is using {checkout}, and one of the two would patch it")
            if journal.exists() and (stuck := _undo(journal)):
                raise InvalidError(
                    f"{stuck}; undo it by hand, then run `twintrace trace overlay-locks cleanup --stale --force`"
                )
        yield


@contextmanager
def patched(overlays: list[Overlay], *, keep: bool = False) -> Iterator[list[AppliedOverlay]]:
    """Their checkouts must be `held`."""
    holders: dict[Path, _Holder] = {}
    try:
        yield [_apply(overlay, holders, keep) for overlay in overlays]
        for journal in holders if keep else ():
            shutil.rmtree(journal)
    finally:
        stuck = [problem for journal in holders if journal.exists() and (problem := _undo(journal))]
        if stuck:
            raise InvalidError(stuck[0])


def _apply(overlay: Overlay, holders: dict[Path, _Holder], keep: bool) -> AppliedOverlay:
    checkout, patch = _checkout(overlay.component_path), read_bytes(overlay.patch, SAVED_LIMIT)
    inner = overlay.component_path.resolve().relative_to(checkout)
    # A patch's paths may start at the component or at the top of its repository.
    ways = [[f"--directory={inner}"], []] if inner.parts else [[]]
    checks = [try_git(checkout, "apply", "--check", "--numstat", "-z", *way, given=patch) for way in ways]
    options, check = next((pair for pair in zip(ways, checks, strict=True) if not pair[1].returncode), ([], checks[0]))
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
    write_atomically(journal / f"{len(holder.options)}.patch", patch)
    holder.overlay_paths.append(str(overlay.patch))
    holder.options.append(options)
    holder.touched_files = list(dict.fromkeys(holder.touched_files + files))
    write_atomically(journal / "holder.json", encode(holder))
    if (result := try_git(checkout, "apply", "--whitespace=nowarn", *options, given=patch)).returncode:
        raise _misfit(overlay, result.stderr)
    _forget_bytecode(checkout, files)
    return AppliedOverlay(
        variant=overlay.variant,
        component_id=overlay.component_id,
        path=str(overlay.patch),
        component_path=str(overlay.component_path),
        touched_files=[os.path.relpath(name, inner) for name in files],
        kept=keep,
    )


def _forget_bytecode(checkout: Path, files: list[str]) -> None:
    """Python trusts its cache if the size and the second are the same, and would run the other side's code."""
    for source in (checkout / name for name in files if name.endswith(".py")):
        for cached in source.parent.glob("__pycache__/*.pyc"):
            if cached.name.startswith(f"{source.stem}."):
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


def _undo(journal: Path) -> str | None:
    """Reverses only the patches' own lines, so an edit made since then is kept. Says so if one is in the way."""
    if (journal / "holder.json").exists():
        holder = read_json(journal / "holder.json", _Holder)
        checkout = Path(holder.component_path)
        while holder.options and checkout.is_dir():
            patch, options = (journal / f"{len(holder.options) - 1}.patch").read_bytes(), holder.options[-1]
            is_undone = not try_git(
                checkout, "apply", "--reverse", "--whitespace=nowarn", *options, given=patch
            ).returncode
            # One that still applies never got as far as the checkout.
            if not is_undone and try_git(checkout, "apply", "--check", *options, given=patch).returncode:
                name = holder.overlay_paths[len(holder.options) - 1]
                return f"{name} is still on {checkout}, since its lines have been edited"
            holder.options.pop()
            _forget_bytecode(checkout, holder.touched_files)
            write_atomically(journal / "holder.json", encode(holder))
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
