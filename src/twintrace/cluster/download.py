"""Taking in what a runner sends back. It can write only where the command's output belongs, and loses nothing."""

import hashlib
import os
import tarfile
from itertools import count
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import quote, unquote_to_bytes

import msgspec
from msgspec.structs import replace

from twintrace.cluster.upload import absolute
from twintrace.core.limits import MEGABYTE, SAVED_LIMIT
from twintrace.model.cluster_requests import Delivery
from twintrace.model.errors import InvalidError
from twintrace.model.records import ACTIVE, Record
from twintrace.store import database
from twintrace.system.files import hash_file, write_atomically

_TEXT = (".html", ".json", ".md", ".xml")


class _Sealed(msgspec.Struct):
    """A run's manifest, whose files must keep their hashes."""

    files: dict[str, str]


def localised(content: bytes, delivery: Delivery) -> bytes:
    """With the runner's paths turned into ours."""
    root = os.fsencode(delivery.root)
    return content.replace(root, b"").replace(quote(root).encode(), b"")


def _is_output(path: Path, delivery: Delivery) -> bool:
    """Also where its folders are links."""
    return path == absolute(path) and any(
        path == output or (path.is_relative_to(output) and path.parent.resolve().is_relative_to(output.resolve()))
        for output in map(Path, delivery.outputs)
    )


def _destination(member: tarfile.TarInfo, delivery: Delivery) -> Path:
    path = Path("/", member.name)
    if not member.isreg() or PurePosixPath(member.name).is_absolute() or not _is_output(path, delivery):
        raise InvalidError(f"the runner sent {path}, which is no file of the output folder; nothing was written")
    if member.size > SAVED_LIMIT:
        raise InvalidError(f"the runner's {path} is larger than the limit of {SAVED_LIMIT // MEGABYTE} MB")
    return path


def _read(archive: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    file = archive.extractfile(member)
    return file.read() if file else b""


def _sealed(archive: tarfile.TarFile, members: dict[Path, tarfile.TarInfo]) -> set[Path]:
    sealed: set[Path] = set()
    for path in (path for path in members if path.name == "manifest.json"):
        try:
            names = msgspec.json.decode(_read(archive, members[path]), type=_Sealed).files
        except msgspec.DecodeError:
            continue
        sealed.update(path.parent / name for name in names)
    return sealed


def _hash_of(path: Path) -> str | None:
    return hash_file(path) if path.is_file() and not path.is_symlink() else None


def _write(path: Path, content: bytes, sent: str | None) -> Path | None:
    """Gives where the file that was there is kept, if the runner never saw it."""
    digest, found, kept = hashlib.sha256(content).hexdigest(), _hash_of(path), None
    if digest == found or (digest == sent and found):
        return None
    if os.path.lexists(path) and (found is None or found != sent):
        spare = (path.with_stem(f"{path.stem}.kept-{number}") for number in count(1))
        kept = path.rename(next(other for other in spare if not os.path.lexists(other)))
    write_atomically(path, content)
    return kept


def take_results(file: IO[bytes], delivery: Delivery) -> list[str]:
    """Makes the outputs as the command left them on the runner. Gives notes for the user."""
    notes = []
    try:
        with tarfile.open(fileobj=file) as archive:
            members = {_destination(member, delivery): member for member in archive}
            sealed = _sealed(archive, members)
            for path, member in members.items():
                content = _read(archive, member)
                content = localised(content, delivery) if path.suffix in _TEXT and path not in sealed else content
                if kept := _write(path, content, delivery.sent.get(str(path))):
                    notes.append(f"{path} was not as the runner knew it, and is kept as {kept.name}.")
    except (tarfile.TarError, EOFError) as error:
        raise InvalidError(f"the runner's results are damaged: {error}") from None
    for name, digest in delivery.sent.items():
        if Path(name) not in members and _hash_of(Path(name)) == digest:
            Path(name).unlink()
    return notes


def take_record(run: Record, runner: str, job: str, delivery: Delivery) -> None:
    """The run becomes one of ours. It may point only at what came back, since pruning deletes what a run points at."""
    if run.state in ACTIVE or database.get("observation.sqlite", run.id):
        return
    run = msgspec.json.decode(localised(msgspec.json.encode(run), delivery), type=Record)
    artifacts = [
        each
        for each in run.artifacts
        if _is_output(Path(os.fsdecode(unquote_to_bytes(each.uri.removeprefix("file://")))), delivery)
    ]
    details = {
        name: value
        for name, value in run.details.items()
        if name not in ("out", "artifacts") or _is_output(Path(str(value)), delivery)
    }
    ours = replace(run, source="observation.sqlite", run_id=run.id, runner_id=runner, job_id=job, owner=None)
    database.put(replace(ours, transport="daemon", artifacts=artifacts, evidence=[], details=details))
