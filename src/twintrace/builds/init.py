"""Setting a project up for `git:` builds and CI."""

import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from twintrace.builds.init_detection import Kind, detect, first_story
from twintrace.builds.init_workflow import SOURCE_VARIABLE, installed_from, workflow
from twintrace.model.base import encode
from twintrace.model.errors import InvalidError, known
from twintrace.model.project import MANIFEST
from twintrace.system.files import write_atomically
from twintrace.system.git import top_of, try_git

_TITLES: dict[Kind, str] = {"vite": "Vite", "next": "Next.js", "storybook": "Storybook"}


@dataclass
class Initialised:
    found: str
    written: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)

    def add(self, path: Path, content: bytes) -> bool:
        if is_new := not os.path.lexists(path):
            write_atomically(path, content)
        (self.written if is_new else self.kept).append(path)
        return is_new


def init(folder: Path = Path(), *, kind: Kind | None = None, source: str | None = None) -> Initialised:
    """Replaces no file. `source` is what the workflow gives to pip."""
    folder = folder.resolve()
    if not (top := top_of(folder)):
        raise InvalidError(f"{folder} is not in a git repository; run `git init` and commit first")
    if source and not re.search(r"[/\\]", source):
        raise InvalidError(f"--source {source} must be a URL or a path, since twintrace is not on PyPI")
    if source and re.search(r"https?://[^/]*@", source):
        raise InvalidError(
            f"--source holds a login, which the workflow would publish; leave it out, and set {SOURCE_VARIABLE} in CI"
        )
    detected = detect(folder, top)
    projects = {name: project for name, project in detected.projects.items() if kind in (name, None)}
    if not projects:
        raise InvalidError(
            f"{folder} has no {_TITLES[kind] if kind else 'Vite, Next.js or Storybook'} project "
            f"(found: {known(detected.projects)}); write {MANIFEST} by hand, as docs/real-apps.md shows"
        )
    result = Initialised(f"{' and '.join(_TITLES[name] for name in projects)}, with {detected.manager}")
    sides = ["--baseline", f"git:{_baseline(top)}", "--candidate", "git:."]
    starts = {name: ["--story", first_story(folder) or "STORY-ID"] if name == "storybook" else [] for name in projects}
    source = source or installed_from()
    text = workflow(top, folder, detected.manager, source, next(iter(starts.values())))
    for place, (name, project) in enumerate(projects.items()):
        manifest = f"twintrace.{name}.json" if place else MANIFEST
        if result.add(folder / manifest, encode(project)) and project.api:
            paths = ", ".join(project.api.paths)
            result.notes.append(f"`{project.api.command}` will serve {paths} for each build. It must listen on $PORT.")
        words = (["--project", manifest] if place else []) + starts[name]
        result.commands.append(shlex.join(["twintrace", "explore", *sides, *words]))
    suffix = "".join(f"-{part}" for part in folder.relative_to(top).parts)
    if result.add(top / f".github/workflows/twintrace{suffix}.yml", text.encode()) and not source:
        result.notes.append(f"For CI, set the repository variable {SOURCE_VARIABLE} to where pip can get twintrace.")
    if try_git(folder, "check-ignore", "--quiet", ".trace/run").returncode:
        with (folder / ".gitignore").open("a+b") as ignored:
            ignored.seek(0)
            ignored.write((b"\n" if ignored.read()[-1:] not in b"\n" else b"") + b".trace/\n")
        result.written.append(folder / ".gitignore")
    return result


def _baseline(top: Path) -> str:
    """The main branch. On that branch itself, with nothing to commit, the commit before."""

    def commit(name: str) -> bytes:
        return try_git(top, "rev-parse", "--verify", "--quiet", name).stdout

    main = next(filter(commit, ("main", "master", "origin/HEAD")), "HEAD")
    is_clean = not try_git(top, "status", "--porcelain", "--untracked-files=no").stdout
    return "HEAD~1" if commit(main) == commit("HEAD") and is_clean and commit("HEAD~1") else main
