"""Reading what users give us, and writing so that a crash leaves either the old file or the new one."""

import hashlib
import os
import select
import stat
from pathlib import Path
from typing import TypeVar

from twintrace.core.limits import INPUT_LIMIT, SAVED_LIMIT, SECONDS_FOR_A_WRITER, megabytes
from twintrace.model.base import decode, decode_configuration
from twintrace.model.documents import as_utf8, is_crlf
from twintrace.model.errors import InvalidError

Shape = TypeVar("Shape")


def at_home(text: str) -> Path:
    """As in a shell, and unlike with `Path.expanduser`, `~name` stays as it is if there is no such user."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def read_bytes(path: Path, limit: int = INPUT_LIMIT) -> bytes:
    try:
        # Opened in the usual way, a pipe that nothing writes to would be waited on for ever.
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            facts = os.fstat(file.fileno())
            if is_pipe := stat.S_ISFIFO(facts.st_mode):
                arrival = select.poll()
                arrival.register(file, select.POLLIN)
                arrival.poll(SECONDS_FOR_A_WRITER * 1000)
            os.set_blocking(file.fileno(), True)
            # The size says nothing about a pipe or a device, so the read is bounded too.
            size = facts.st_size if stat.S_ISREG(facts.st_mode) else 0
            content = b"" if size > limit else file.read(size or limit + 1)
    except OSError as error:
        raise InvalidError(f"{path}: {error.strerror}") from None
    except MemoryError:
        raise InvalidError(f"{path}: too large for the memory that is free") from None
    if max(size, len(content)) > limit:
        raise InvalidError(f"{path}: larger than the limit of {megabytes(limit)}")
    if is_pipe and not content:
        raise InvalidError(f"{path}: a pipe to which nothing was written")
    return content


def read_text(path: Path, limit: int = INPUT_LIMIT) -> str:
    try:
        return as_utf8(read_bytes(path, limit)).decode()
    except UnicodeError:
        raise InvalidError(f"{path}: not Unicode text; save it as UTF-8") from None


def read_patch(path: Path) -> bytes:
    """It stays bytes, since its lines are in whatever encoding their files have."""
    try:
        patch = as_utf8(read_bytes(path, SAVED_LIMIT))
    except UnicodeError:
        raise InvalidError(f"{path}: not a patch") from None
    # An editor may drop the last line end, without which git calls the patch corrupt.
    return patch if patch.endswith(b"\n") else patch + (b"\r\n" if is_crlf(patch) else b"\n")


def read_configuration(path: Path, shape: type[Shape]) -> Shape:
    return decode_configuration(read_bytes(path), shape, str(path))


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


def tail(log: Path, most_bytes: int) -> str:
    with log.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        return os.pread(file.fileno(), most_bytes, max(0, size - most_bytes)).decode(errors="replace")
