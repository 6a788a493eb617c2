"""Making sure that a checkout has the content of its Git LFS files, and not the pointers that git stores for them."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from twintrace.model.errors import InvalidError

LIST_FILES = ("ls-files", "-z", "--", ":(attr:filter=lfs)")
"""Arguments for git, which lists the files that LFS looks after."""
FORCE_SMUDGE = ("-c", "filter.lfs.process=GIT_LFS_SKIP_SMUDGE=0 git-lfs filter-process", "-c", "filter.lfs.required")
"""Options for git, which then fills those files in even where the filter was never set up, or is told to skip."""

# Both are from the Git LFS specification.
_POINTER_START = b"version https://git-lfs.github.com/spec/"
_MAX_POINTER_BYTES = 1024


def is_installed() -> bool:
    return bool(shutil.which("git-lfs"))


def is_pointer(path: Path) -> bool:
    is_small = path.is_file() and not path.is_symlink() and path.stat().st_size < _MAX_POINTER_BYTES
    return is_small and path.read_bytes().startswith(_POINTER_START)


def refuse_pointers(tree: Path, files: Iterable[Path]) -> None:
    """Both sides would be built without the content alike, so a change to it would pass unseen."""
    pointer = next(filter(is_pointer, files), None)
    if pointer:
        advice = (
            "see that lfs.fetchexclude and lfs.fetchinclude let it be fetched" if is_installed() else "install git-lfs"
        )
        name = os.path.relpath(pointer, tree)
        raise InvalidError(f"{name} is a Git LFS pointer, and its content could not be checked out; {advice}")
