"""Reading what users give us, and writing so that a crash leaves either the old file or the new one."""

import hashlib
import os
from pathlib import Path
from typing import TypeVar

from twintrace.model.base import decode
from twintrace.model.errors import InvalidError

MEGABYTE = 1024 * 1024
INPUT_LIMIT = 8 * MEGABYTE
SAVED_LIMIT = 512 * MEGABYTE

Shape = TypeVar("Shape")


def read_bytes(path: Path, limit: int = INPUT_LIMIT) -> bytes:
    try:
        with path.open("rb") as file:
            # The size on disk says nothing about a pipe, so the read is bounded too.
            size = os.fstat(file.fileno()).st_size
            content = b"" if size > limit else file.read(size or limit + 1)
    except OSError as error:
        raise InvalidError(f"{path}: {error.strerror}") from None
    if max(size, len(content)) > limit:
        raise InvalidError(f"{path}: larger than the limit of {limit // MEGABYTE} MB")
    return content


def read_json(path: Path, shape: type[Shape], limit: int = INPUT_LIMIT) -> Shape:
    return decode(read_bytes(path, limit), shape, str(path))


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content)
            if path.is_file():
                partial.chmod(path.stat().st_mode)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InvalidError(f"cannot write {path}: {error.strerror}") from None


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_folder(folder: Path) -> str:
    """Covers names and contents. Hidden folders, where runs are kept, and node_modules are left out."""
    digest = hashlib.sha256()
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        for path in (Path(parent, name) for name in sorted(names)):
            if path.is_file():
                digest.update(os.fsencode(f"{path.relative_to(folder)}\0{hash_file(path)}\0"))
    return digest.hexdigest()
