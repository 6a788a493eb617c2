"""A job's files on the runner: what was sent, the tree in which that stands for the caller's disk, and the results."""

import os
import shutil
import tarfile
from collections.abc import Iterator
from pathlib import Path

from twintrace.model.errors import InvalidError

INPUTS, TREE, RESULTS = "inputs.tar", "tree", "results.tar"


def regular_files(place: Path) -> Iterator[Path]:
    """The file itself, or those within the folder. Links inside it are left out."""
    if place.is_file():
        yield place
    for parent, _, names in os.walk(place):
        yield from (path for name in sorted(names) if (path := Path(parent, name)).is_file() and not path.is_symlink())


def lay_out(folder: Path) -> None:
    shutil.rmtree(folder / TREE, ignore_errors=True)
    try:
        with tarfile.open(folder / INPUTS) as archive:
            archive.extractall(folder / TREE, filter=_as_ours)
    except tarfile.TarError as error:
        raise InvalidError(f"the files that were sent cannot be unpacked: {error}") from None


def _as_ours(member: tarfile.TarInfo, destination: str) -> tarfile.TarInfo:
    # The stricter filter refuses a link to an absolute path, which a checkout may hold.
    return tarfile.tar_filter(member, destination).replace(uid=os.getuid(), gid=os.getgid(), uname="", gname="")


def pack_results(folder: Path, outputs: list[str]) -> None:
    tree, partial = folder / TREE, folder / f"{RESULTS}.partial"
    with tarfile.open(partial, "w:gz", compresslevel=1, dereference=True) as archive:
        for path in dict.fromkeys(path for output in outputs for path in regular_files(tree / output.lstrip("/"))):
            archive.add(path, str(path.relative_to(tree)))
    partial.replace(folder / RESULTS)


def remove_inputs(folder: Path) -> None:
    """They may hold a login."""
    (folder / INPUTS).unlink(missing_ok=True)
    shutil.rmtree(folder / TREE, ignore_errors=True)
