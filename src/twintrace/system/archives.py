"""A file or a folder as bytes, to be sent to another machine."""

import io
import tarfile
import tempfile
from pathlib import Path, PurePosixPath

from twintrace.core.limits import MEGABYTE
from twintrace.model.errors import InvalidError

MAX_BYTES = 256 * MEGABYTE
_ROOT = "parcel"


def pack(path: Path, *, contents_only: bool = False, left_out: tuple[str, ...] = (), limit: float = MAX_BYTES) -> bytes:
    """With `contents_only`, links are followed and dates dropped, so that equal folders give equal bytes."""
    packed = io.BytesIO()

    def admit(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        if member.isdev() or PurePosixPath(member.name).name in left_out:
            return None
        if packed.tell() + member.size > limit:
            raise InvalidError(f"{path} is larger than {limit / MEGABYTE:g} MB")
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        if contents_only:
            member.mtime, member.mode = 0, 0o755
        return member

    try:
        with tarfile.open(fileobj=packed, mode="w", dereference=contents_only) as archive:
            archive.add(path.resolve(), _ROOT, filter=admit)
    except OSError as error:
        raise InvalidError(f"cannot read {error.filename}: {error.strerror}") from None
    return packed.getvalue()


def unpack(packed: bytes, destination: Path) -> None:
    """`destination` must not exist. It appears whole, or not at all."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=destination.parent, prefix=".") as partial,
        tarfile.open(fileobj=io.BytesIO(packed)) as archive,
    ):
        # The stricter filter refuses links to absolute paths, which any virtual environment has.
        archive.extractall(partial, filter="tar")
        Path(partial, _ROOT).rename(destination)
