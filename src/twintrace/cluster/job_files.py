"""A job's files on the runner: what was sent, the tree in which that stands for the caller's disk, and the results."""

import os
import shutil
import subprocess
import tarfile
from collections.abc import Iterator
from pathlib import Path

from twintrace.model.errors import InvalidError
from twintrace.system.processes import Child

INPUTS, TREE, RESULTS = "inputs.tar", "tree", "results.tar"
_AS_OURS = ("--no-same-owner", "--no-same-permissions")


def regular_files(place: Path) -> Iterator[Path]:
    """The file itself, or those within the folder. Links inside it are left out."""
    if place.is_file():
        yield place
    for parent, _, names in os.walk(place):
        yield from (path for name in sorted(names) if (path := Path(parent, name)).is_file() and not path.is_symlink())


def lay_out(folder: Path) -> None:
    shutil.rmtree(folder / TREE, ignore_errors=True)
    (folder / TREE).mkdir(exist_ok=True)
    # The system's is several times as quick as `tarfile` on the many small files of a repository.
    unpacking = ["tar", "-x", "-z", *_AS_OURS, "-f", str(folder / INPUTS), "-C", str(folder / TREE)]
    child = Child(unpacking, stderr=subprocess.PIPE)
    try:
        complaint = child.process.communicate()[1].decode(errors="replace").strip()
    finally:
        child.stop()
    if child.process.returncode:
        raise InvalidError(f"the files that were sent cannot be unpacked: {complaint[-500:]}")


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
