"""What `--baseline` and `--candidate` name, and getting it served."""

import shlex
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from twintrace.browser.registry import Fixture, find_fixture
from twintrace.host.processes import Child
from twintrace.host.server import LOOPBACK_HOSTS, FolderServer
from twintrace.host.web import status_of
from twintrace.model.errors import InvalidError, known

START_SECONDS = 30


@dataclass(frozen=True)
class Build:
    ref: str
    folder: Path | None = None
    url: str = ""
    command: tuple[str, ...] = ()
    cwd: Path | None = None
    fixture: Fixture | None = None

    @property
    def is_ours(self) -> bool:
        """Whether twintrace starts its server, so that writing to it harms nobody."""
        return bool(self.folder or self.command)


def resolve_build(reference: str, registry: Path) -> Build:
    if "://" in reference:
        return Build(reference, url=_local(reference))
    identifier, at, name = reference.partition("@")
    if not at or "/" in identifier or Path(reference).is_dir():
        return Build(str(Path(reference).absolute()), folder=_page_folder(Path(reference)))
    fixture = find_fixture(registry, identifier)
    if name not in fixture.manifest.builds:
        raise InvalidError(f'{fixture.path} has no build "{name}" (known: {known(fixture.manifest.builds)})')
    source = fixture.manifest.builds[name]
    if source.dir:
        return Build(reference, folder=_page_folder(fixture.root / source.dir), fixture=fixture)
    command, cwd = tuple(source.command or ()), fixture.root / (source.cwd or "")
    return Build(reference, url=_local(source.url or ""), command=command, cwd=cwd, fixture=fixture)


def _page_folder(folder: Path) -> Path:
    if not folder.is_dir():
        raise InvalidError(f"{folder} is not a folder; a build is a folder, a local URL or fixture@build")
    if not (folder / "index.html").is_file():
        raise InvalidError(f"{folder} has no index.html")
    return folder


def _local(url: str) -> str:
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError as error:
        raise InvalidError(f"{url} is not a URL: {error}") from None
    # A browser reads a backslash as a slash, and would find another host in such a URL than we do.
    if parts.scheme not in ("http", "https") or parts.hostname not in LOOPBACK_HOSTS or "\\" in parts.netloc:
        raise InvalidError(f"{url} is not an http URL on this machine; its host must be 127.0.0.1, localhost or [::1]")
    return url


@contextmanager
def served(build: Build) -> Iterator[str]:
    """Gives the build's URL, while something answers there."""
    if build.folder:
        server = FolderServer(build.folder, application=True)
        server.start()
        try:
            yield server.url
        finally:
            server.stop()
    elif build.command:
        with _started(build):
            yield build.url
    elif _is_listening(build.url):
        yield build.url
    else:
        raise InvalidError(f"nothing is listening at {build.url}")


@contextmanager
def _started(build: Build) -> Iterator[None]:
    command = f"`{shlex.join(build.command)}`"
    if _is_listening(build.url):
        raise InvalidError(f"{build.ref}: something else already listens at {build.url}, so {command} was not started")
    with tempfile.TemporaryFile() as log:
        try:
            child = Child(build.command, cwd=build.cwd, stdout=log, stderr=log)
        except OSError as error:
            raise InvalidError(f"{build.ref}: cannot start {command}: {error.filename}: {error.strerror}") from None
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _answers(build.url):
                if (code := child.process.poll()) is not None or time.monotonic() > deadline:
                    fate = f"ran for {START_SECONDS} s" if code is None else f"exited with {code}"
                    log.seek(max(0, log.tell() - 2000))
                    lines = "".join(f"\n  {line}" for line in log.read().decode(errors="replace").splitlines()[-10:])
                    raise InvalidError(f"{build.ref}: {command} {fate}, and {build.url} never answered{lines}")
                time.sleep(0.02)
            yield
        finally:
            child.stop(grace_seconds=3)


def _is_listening(url: str) -> bool:
    parts = urlsplit(url)
    try:
        socket.create_connection((parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)), 2).close()
    except OSError:
        return False
    return True


def _answers(url: str) -> bool:
    """A redirect counts, and is not followed: it could lead off this machine."""
    try:
        return status_of(url, 5) < 400
    except OSError:
        return False
