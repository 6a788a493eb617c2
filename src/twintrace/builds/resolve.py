"""What `--baseline` and `--candidate` name, and getting it served."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from twintrace.builds import cache
from twintrace.builds.commands import BuildMonitor, running
from twintrace.builds.git_builds import GitBuild, served_revision
from twintrace.builds.project import BuildConfig
from twintrace.builds.registry import Fixture, find_fixture
from twintrace.builds.revisions import absent_submodules, find_revision, left_out
from twintrace.core.credentials import MASK, mask_argument, mask_url
from twintrace.core.words import listed
from twintrace.model.errors import InvalidError, known
from twintrace.model.project import MANIFEST
from twintrace.model.results import Side
from twintrace.system.file_server import LOOPBACK_HOSTS, FolderServer
from twintrace.system.files import hash_folder
from twintrace.system.http_client import is_listening, status_of
from twintrace.system.signals import interruptible

START_SECONDS = 30


@dataclass(frozen=True)
class Build:
    ref: str
    """Its name in all that is printed or saved. That of a URL has the password and tokens masked."""
    folder: Path | None = None
    url: str = ""
    command: tuple[str, ...] = ()
    cwd: Path | None = None
    fixture: Fixture | None = None
    git: GitBuild | None = None
    notes: tuple[str, ...] = ()

    @property
    def identity(self) -> tuple[str, str]:
        """Two URLs that differ only in a token have the same `ref`."""
        return self.ref, self.url

    @property
    def is_ours(self) -> bool:
        """Whether twintrace starts its server, so that writing to it harms nobody."""
        return bool(self.folder or self.command or self.git)

    @cached_property
    def sha256(self) -> str | None:
        return hash_folder(self.folder) if self.folder else None


def notes_of(builds: Mapping[Side, Build]) -> list[str]:
    return list(dict.fromkeys(note for build in builds.values() for note in build.notes))


def is_git(reference: str) -> bool:
    return reference.startswith("git:") and "://" not in reference


def resolve_git_build(
    reference: str, build_config: BuildConfig, *, called: str = "", mentions_edits: bool = False
) -> Build:
    """Its `ref` names the commit, whatever the user `called` it."""
    revision, name = find_revision(build_config.folder, reference.removeprefix("git:")), called or reference
    if not build_config.project.dir and not build_config.project.serve:
        raise InvalidError(
            f"nothing says how to serve {name}; run `twintrace init` to write {MANIFEST}, "
            "or give --build-command and --output-dir, or --serve-command"
        )
    absent = absent_submodules(revision.top, revision.commit)
    notes = [left_out(revision, name)] if mentions_edits else []
    if absent:
        notes.append(f"Built without {listed(absent)}; `git submodule update --init --recursive` gets submodules.")
    build = GitBuild(name, revision, build_config, tuple(absent.items()))
    return Build(f"git:{revision.pinned}", git=build, notes=tuple(filter(None, notes)))


def check_comparable(builds: Mapping[Side, Build]) -> None:
    """Refuses refs that differ in a submodule which neither build would have, since that change would pass untested."""
    absent = [dict(build.git.absent_submodules) for build in builds.values() if build.git]
    if len(absent) < 2:
        return
    for path, commit in absent[0].items():
        if absent[1].get(path, commit) != commit:
            raise InvalidError(
                f"the builds differ in the submodule {path}, which is not checked out; "
                "`git submodule update --init --recursive` gets it"
            )


def resolve_build(reference: str, registry: Path) -> Build:
    # An unset variable in a script would otherwise name the working folder, whose index.html is no build.
    if not reference.strip():
        raise InvalidError("a build's name is empty; give a folder, a local URL, git:<ref> or fixture@build")
    if "://" in reference:
        return Build(mask_url(reference), url=_local(reference))
    shown = mask_argument(reference)
    if shown != reference and not Path(reference).is_dir():
        raise InvalidError(f"{shown} is not a folder; a URL must start with http://")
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
        raise InvalidError(f"{folder} is not a folder; a build is a folder, a local URL, git:<ref> or fixture@build")
    if not (folder / "index.html").is_file():
        raise InvalidError(f"{folder} has no index.html")
    return folder


def _local(url: str) -> str:
    shown = mask_url(url)
    if MASK in url:
        raise InvalidError(f"{shown} lacks its password or token, which is never saved; put that in place of {MASK}")
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError as error:
        # The error quotes the part that it could not read, which may be the password.
        cause = error if shown == url else "percent-encode its password, and check its port"
        raise InvalidError(f"{shown} is not a URL: {cause}") from None
    # A browser reads a backslash as a slash, and would find another host in such a URL than we do.
    if parts.scheme not in ("http", "https") or parts.hostname not in LOOPBACK_HOSTS or "\\" in parts.netloc:
        raise InvalidError(
            f"{shown} is not an http URL on this machine; its host must be 127.0.0.1, localhost or [::1]"
        )
    return url


@contextmanager
def serve_build(build: Build, progress: Callable[[str], None] = lambda message: None) -> Iterator[str]:
    """Gives the build's URL, while something answers there."""
    with serve_builds([build], progress) as urls:
        yield urls[0][0]


@contextmanager
def serve_builds(builds: list[Build], progress: Callable[[str], None]) -> Iterator[list[list[str]]]:
    """Gives the URL of each build, followed by those of any servers behind it. Refs are built side by side."""
    watch, recipes = BuildMonitor(progress), [build.git.build_config for build in builds if build.git]
    width = len(builds) if recipes and all(build_config.project.parallel for build_config in recipes) else 1
    with ExitStack() as stack:
        with ThreadPoolExecutor(width) as threads:
            try:
                with interruptible():
                    started = [threads.submit(stack.enter_context, _served(build, watch)) for build in builds]
                    for finished in as_completed(started):
                        finished.result()
            finally:
                watch.abandoned.set()
        yield [each.result() for each in started]


@contextmanager
def whole_folder(build: Build) -> Iterator[Path | None]:
    """The folder of a build that is being served, if there is no more to it than that. Any machine can serve it."""
    if build.git and not build.git.needs_tree:
        with cache.hold_entry(build.git.key) as entry:
            yield entry / "site"
    else:
        yield build.folder


@contextmanager
def _served(build: Build, watch: BuildMonitor) -> Iterator[list[str]]:
    if build.git:
        with served_revision(build.git, watch) as urls:
            yield urls
    elif build.folder:
        server = FolderServer(build.folder, application=True)
        server.start()
        try:
            yield [server.url]
        finally:
            server.stop()
    elif build.command:
        shown = shlex.join(build.command)
        if is_listening(build.url):
            raise InvalidError(
                f"{build.ref}: something else already listens at {mask_url(build.url)}, so `{shown}` was not started"
            )
        with running(build.ref, shown, build.command, build.cwd, None, watch) as command:
            command.wait_until(lambda: _answers(build.url), START_SECONDS, f"{mask_url(build.url)} never answered")
            yield [build.url]
    elif is_listening(build.url):
        yield [build.url]
    else:
        raise InvalidError(f"nothing is listening at {mask_url(build.url)}")


def _answers(url: str) -> bool:
    """A redirect counts, and is not followed: it could lead off this machine."""
    try:
        return status_of(url, 5) < 400
    except OSError:
        return False
