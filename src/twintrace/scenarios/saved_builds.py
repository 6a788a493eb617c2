"""Finding the builds of a saved run again. Its folder may have been moved since, or may come from a stranger."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from twintrace.builds.resolve import Build, is_git
from twintrace.core.credentials import MASK
from twintrace.model.errors import InvalidError
from twintrace.model.results import Side
from twintrace.model.runs import BuildIdentity, Manifest
from twintrace.scenarios.config import Access, resolve_reference
from twintrace.scenarios.folders import FINDINGS, RUNS
from twintrace.store.run_folder import RunFolder
from twintrace.store.run_record import was_built_for
from twintrace.system.files import hash_folder
from twintrace.system.git import is_ancestor, top_of, try_git

_MAIN_BRANCHES = ("main", "master")


def find_builds(
    folder: RunFolder, access: Access, named: Mapping[Side, str | None], *, latest: bool = False
) -> dict[Side, Build]:
    """The builds of the sides in `named`: each as the user has named it, or else as the run had it.

    Refs are at the commits that the run used. With `latest`, the candidate's ref is read again, so that a fix shows.
    The baseline's never is: a commit of the fix would turn git:HEAD~1 into the broken build.
    """
    builds = {}
    for side, reference in named.items():
        saved = folder.manifest.builds.get(side)
        if saved and reference is not None:
            build = resolve_reference(reference, access, mentions_edits=side == "candidate")
            builds[side] = (
                build if build.ref == saved.ref else _with_note(build, f"The {side} is {build.ref}, as given.")
            )
        elif saved:
            builds[side] = _find_build(folder, side, access, is_latest=latest and side == "candidate")
        elif reference is not None:
            raise InvalidError(f"the run in {folder.path} had no {side}, so --{side} has nothing to stand for")
    return builds


def _with_note(build: Build, note: str) -> Build:
    return replace(build, notes=(note, *build.notes))


def _find_build(folder: RunFolder, side: Side, access: Access, *, is_latest: bool) -> Build:
    saved = folder.manifest.builds[side]
    if MASK in saved.ref:
        raise InvalidError(f"the {side} was {saved.ref}, whose secret is never saved; give that URL again as --{side}")
    if Path(saved.ref).is_absolute():
        place = find_folder(folder, side, is_latest=is_latest)
        build = resolve_reference(str(place), access)
        return build if place == Path(saved.ref) else _with_note(build, f"The run has moved, so the {side} is {place}.")
    if not is_git(saved.ref):
        return resolve_reference(saved.ref, access)
    reference = saved.called if is_latest and is_git(saved.called) else saved.ref
    build = resolve_reference(reference, access, called=saved.called, mentions_edits=is_latest)
    assert build.git
    revision = build.git.revision
    if not _is_trusted(revision.top, revision.commit, folder.manifest) and not was_built_for(folder.path, reference):
        raise InvalidError(
            f"{folder.path} names commit {revision.commit[:12]}, which is in the history of neither HEAD nor the "
            f"baseline's branch. Building it runs its code; if you trust that, give --{side} git:{revision.pinned}"
        )
    if not is_latest:
        return build
    since = "as it was in the run" if build.ref == saved.ref else "and has changed since the run"
    return _with_note(build, f"{build.git.name} is {revision.short}, {since}.")


def _is_trusted(top: Path, commit: str, manifest: Manifest) -> bool:
    """Whether the commit is in the history of HEAD or of the baseline's branch.

    The folder itself says which branch that was, and could name that of a pull request which the user has only fetched.
    So the branch must be the project's own: a main branch, or one that `origin` has.
    """
    tips = ["HEAD"]
    if manifest.baseline and is_git(manifest.baseline.called):
        name = re.split(r"[~^]|@\{", manifest.baseline.called.removeprefix("git:"))[0]
        name = re.sub(r"^(refs/heads/|(refs/)?(remotes/)?origin/)", "", name)
        shared = f"refs/remotes/origin/{name}"
        if name in _MAIN_BRANCHES or not try_git(top, "show-ref", "--verify", "--quiet", shared).returncode:
            tips += [shared, f"refs/heads/{name}"]
    return any(is_ancestor(top, commit, tip) for tip in tips)


def find_folder(folder: RunFolder, side: Side, *, is_latest: bool) -> Path:
    """Where a build's folder is now. Once the run has moved, the old place belongs to another copy of the project."""
    saved, run = folder.manifest.builds[side], _normalise(folder.path)
    original, called = Path(saved.ref), Path(saved.called or saved.ref)
    relative = saved.relative or _infer_relative(folder.manifest, saved, run)
    if relative:
        places = [_normalise(start / relative) for start in (run, run.resolve())]
        if _normalise(original) in places:
            return original
    else:
        places = [] if called.is_absolute() else [_normalise(parent / called) for parent in run.parents]
    if not called.is_absolute():
        places = _with_working_folder(places, called, run)
    for place in places:
        if (place / "index.html").is_file():
            return original if place == _normalise(original) else place
    # A build outside the project stays where it is, and one that has not changed is the same wherever it is.
    if called.is_absolute() or (not is_latest and original.is_dir() and hash_folder(original) == saved.sha256):
        return original
    raise InvalidError(
        f"{folder.path} was not made here, and its {side}, {called}, is neither where it was beside the run nor in the "
        f"working folder; build it there, or give --{side}"
    )


def _with_working_folder(places: list[Path], called: Path, run: Path) -> list[Path]:
    """Adds the build in the working folder, for a run that was moved without its project, as a CI artifact is."""
    here, checkout = Path.cwd(), top_of(run)
    # A run that lies in another checkout belongs to that one, built or not.
    if checkout and not here.is_relative_to(checkout):
        return places
    own = _normalise(here / called)
    if not run.is_relative_to(here):
        return [*places, own]
    return [*(place for place in places if place.is_relative_to(here)), own, *places]


def _infer_relative(manifest: Manifest, saved: BuildIdentity, run: Path) -> str:
    """For a manifest without `relative`: works out from its command where the run was written, if that shows."""
    is_near = saved.ref.endswith(f"{os.sep}{saved.called}")
    origin = Path(saved.ref.removesuffix(saved.called) if is_near else "")
    try:
        words = [part for word in shlex.split(manifest.command) for part in re.split("(?<=^--out)=", word)]
    except ValueError:
        words = []
    outs = [value for option, value in pairwise(words) if option == "--out"]
    if outs:
        is_member = run.parent.name in (RUNS, FINDINGS) and Path(outs[-1]).parent.name != run.parent.name
        written = origin.joinpath(outs[-1], *(run.parts[-2:] if is_member else ()))
    else:
        above = next((parent.parent for parent in run.parents if parent.name == ".trace"), None)
        written = origin / run.relative_to(above) if above else Path()
    return os.path.relpath(saved.ref, written) if written.is_absolute() else ""


def _normalise(path: Path) -> Path:
    """Without `..`, and with its links as they are, since a link to a build may have been pointed elsewhere."""
    return Path(os.path.normpath(path.absolute()))
