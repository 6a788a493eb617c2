"""Building a revision by the project's commands, and serving what comes out."""

import hashlib
import json
import os
import re
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from twintrace.builds import cache as build_cache
from twintrace.builds.commands import BuildMonitor, Running, running
from twintrace.builds.environment import environment_digest
from twintrace.builds.project import BuildConfig
from twintrace.builds.revisions import Revision, lay_out
from twintrace.builds.warm_up import warm_up
from twintrace.model.errors import InvalidError
from twintrace.system.file_server import FolderServer
from twintrace.system.files import hash_file
from twintrace.system.git import outside_git
from twintrace.system.http_client import free_port, is_listening
from twintrace.system.locks import lock

START_SECONDS = 120
# Other installers, such as Yarn 1, corrupt their own cache when two run at once.
_INSTALLS_SAFELY_BESIDE_ITSELF = re.compile(r"\b(npm|pnpm|bun|uv) ")
_installing = threading.Lock()


@dataclass(frozen=True)
class GitBuild:
    name: str
    revision: Revision
    build_config: BuildConfig
    absent_submodules: tuple[tuple[str, str], ...] = ()
    """The path and the commit of each."""

    @property
    def needs_tree(self) -> bool:
        return bool(self.build_config.project.serve or self.build_config.project.api)

    def place(self, tree: Path, path: str = ".") -> Path:
        """The counterpart in a tree of a path in the manifest."""
        found = (tree / self.build_config.folder.relative_to(self.revision.top) / path).resolve()
        if not found.is_relative_to(tree):
            raise InvalidError(f"{self.name}: {path} leads out of the repository")
        return found

    @property
    def copied(self) -> list[str]:
        return [path for path in self.build_config.project.copy if (self.build_config.folder / path).exists()]

    @cached_property
    def key(self) -> str:
        """Its name in the cache: a hash of all that it is made from."""
        project, folder = self.build_config.project, self.build_config.folder
        facts = [
            [self.revision.pinned, self.absent_submodules, str(folder.relative_to(self.revision.top))],
            [project.install, project.build, project.dir, self.needs_tree, os.uname().machine],
            [(path, hash_file(folder / path)) for path in self.copied],
        ]
        stem = hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:24]
        # A saved run's files cannot be built again once they have been edited. The one build of them is the run's own.
        if self.revision.is_lost():
            kept = build_cache.sealed_keys(f"{stem}-")
            if len(kept) == 1:
                return kept[0]
        return f"{stem}-{environment_digest(self.build_config, self.revision)[:24]}"


def _shell(
    build: GitBuild, command: str, tree: Path, watch: BuildMonitor, **added: str
) -> AbstractContextManager[Running]:
    cwd, environment = build.place(tree), outside_git() | added
    tools = [str(folder / "node_modules/.bin") for folder in (cwd, *cwd.parents) if folder.is_relative_to(tree)]
    environment |= {"PATH": os.pathsep.join([*tools, environment.get("PATH", os.defpath)]), "PWD": str(cwd)}
    script = command.replace("{port}", added.get("PORT", "{port}"))
    return running(build.name, command, ["/bin/sh", "-c", script], cwd, environment, watch)


@contextmanager
def _built(build: GitBuild, watch: BuildMonitor) -> Iterator[Path]:
    """Gives the cache's entry, which has the `tree` if a server needs it, and the `site` if there is a folder."""
    title = f"{build.name} ({build.revision.short})"
    with build_cache.hold_entry(build.key) as entry:
        has_waited = False
        while not build_cache.is_sealed(entry):
            with lock(entry / "making") as is_our_turn:
                if is_our_turn and not build_cache.is_sealed(entry):
                    began = time.monotonic()
                    _make(build, entry, title, watch)
                    build_cache.seal(entry)
                    watch.progress(f"{title}: built in {time.monotonic() - began:.0f} s")
                    break
            if not has_waited:
                watch.progress(f"{title}: waiting for the same build elsewhere")
            has_waited = True
            watch.pause()
        else:
            watch.progress(f"{title}: cached")
        yield entry


def _make(build: GitBuild, entry: Path, title: str, watch: BuildMonitor) -> None:
    project, tree = build.build_config.project, entry / "tree"
    for unfinished in (tree, entry / "site"):
        shutil.rmtree(unfinished, ignore_errors=True)
    lay_out(build.revision, tree, watch.check)
    if not build.place(tree).is_dir():
        raise InvalidError(f"{title} has no folder {build.place(tree).relative_to(tree)}")
    for path in build.copied:
        build.place(tree, path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(build.build_config.folder / path, build.place(tree, path))
    turn = nullcontext() if _INSTALLS_SAFELY_BESIDE_ITSELF.search(project.install or "") else _installing
    for command, guard in ((project.install, turn), (project.build, nullcontext())):
        if command:
            with guard:
                watch.progress(f"{title}: {command}")
                with _shell(build, command, tree, watch) as step:
                    step.finish()
    if project.dir:
        output = build.place(tree, project.dir)
        if not any(output.glob("*.html")):
            pages = (page.parent.name for page in build.place(tree).glob("*/index.html"))
            others = ", ".join(sorted(pages))
            raise InvalidError(f"{title} has no page in {project.dir}" + (others and f", but has one in {others}"))
        # Links are followed, since the tree that they lead into may go.
        shutil.copytree(output, entry / "site", ignore=shutil.ignore_patterns(".git"), ignore_dangling_symlinks=True)
    if not build.needs_tree:
        shutil.rmtree(tree, ignore_errors=True)


def _copy_tree(tree: Path, copy: Path, watch: BuildMonitor) -> None:
    """Packages are most of it and are not written to, so they are only linked."""

    def link_or_copy(source: str, destination: str) -> None:
        watch.check()
        if "/node_modules/" in source.removeprefix(str(tree)):
            try:
                return os.link(source, destination)
            except OSError:
                pass
        shutil.copy2(source, destination)
        return None

    shutil.copytree(tree, copy, symlinks=True, copy_function=link_or_copy)


@contextmanager
def _server(
    build: GitBuild, command: str, tree: Path, watch: BuildMonitor, **added: str
) -> Iterator[tuple[str, Running]]:
    port = free_port()
    # What listens on `localhost` may have taken either address.
    urls = [f"http://127.0.0.1:{port}/", f"http://[::1]:{port}/"]
    watch.progress(f"{build.name}: {command}")
    with _shell(build, command, tree, watch, PORT=str(port), HOST="127.0.0.1", **added) as server:
        otherwise = f"nothing listened on port {port}, which it was given as $PORT and {{port}}"
        server.wait_until(lambda: any(map(is_listening, urls)), START_SECONDS, otherwise)
        yield next(filter(is_listening, urls), urls[0]), server


@contextmanager
def served_revision(build: GitBuild, watch: BuildMonitor) -> Iterator[list[str]]:
    """Gives the app's URL, and then those of the servers behind it."""
    project = build.build_config.project
    with ExitStack() as stack:
        entry = stack.enter_context(_built(build, watch))
        routes: dict[str, str] = {}
        behind: list[str] = []
        if build.needs_tree:
            # What a server writes, such as its database, must not reach the next run through the cache.
            tree = stack.enter_context(build_cache.hold_entry()) / "tree"
            _copy_tree(entry / "tree", tree, watch)
        told = {}
        if project.api:
            url, _ = stack.enter_context(_server(build, project.api.command, tree, watch))
            routes, behind = dict.fromkeys(project.api.paths, url), [url]
            told = {"API_URL": url.rstrip("/"), "API_PORT": url.rstrip("/").rpartition(":")[2]}
        if project.serve:
            url, server = stack.enter_context(_server(build, project.serve, tree, watch, **told))
            start = url + project.base.lstrip("/")
            for page in (start + path.lstrip("/") for path in ("/", *project.warm)):
                server.wait_until(partial(warm_up, page, watch), START_SECONDS, f"{page} never answered")
            if not routes:
                yield [start, *behind]
                return
            routes, behind = {"/": url} | routes, [*behind, url]
        front = FolderServer(entry / "site", application=True, base=project.base, routes=routes)
        front.start()
        stack.callback(front.stop)
        yield [front.url + project.base.lstrip("/"), *behind]
