"""What a command is given to reach its builds, and the builds and defaults that follow from it."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from twintrace.builds.project import BuildConfig, find_build_config
from twintrace.builds.registry import DEFAULT_REGISTRY
from twintrace.builds.resolve import Build, is_git, resolve_build, resolve_git_build
from twintrace.model.base import convert
from twintrace.model.project import Project
from twintrace.model.results import Side
from twintrace.model.runs import (
    BrowserName,
)


@dataclass(frozen=True)
class Access:
    """What lets builds be run and judged. It is given anew for each command, and never read from a run folder."""

    registry: Path = DEFAULT_REGISTRY
    adapter: Path | None = None
    allow_writes: bool = False
    workers: int | None = None
    accepted: Path | None = None
    browser: BrowserName = "chromium"
    allow_hosts: tuple[str, ...] = ()
    storage_state: Path | None = None
    har: Path | None = None
    project: Path | None = None
    install_command: str | None = None
    build_command: str | None = None
    output_dir: str | None = None
    serve_command: str | None = None
    api_command: str | None = None
    build_env: tuple[str, ...] = ()
    on_build: Callable[[str], None] = lambda message: None
    """Is told each step of building a ref, from any thread."""

    def build_config(self) -> BuildConfig:
        """The project's manifest, with these options over it. An empty one takes a step away."""
        found = find_build_config(self.project)
        fields = msgspec.to_builtins(found.project)
        if self.output_dir or self.serve_command:
            fields |= {"dir": self.output_dir or None, "serve": self.serve_command or None}
        for name, command in (("install", self.install_command), ("build", self.build_command)):
            fields |= {} if command is None else {name: command or None}
        if self.api_command is not None:
            fields["api"] = fields.get("api", {}) | {"command": self.api_command} if self.api_command else None
        fields["env"] = [*found.project.env, *self.build_env]
        return BuildConfig(convert(fields, Project, "the build options"), found.folder)

    def to_argv(self) -> list[str]:
        """As options of a command."""
        paths = {"--registry": self.registry, "--adapter": self.adapter, "--accepted": self.accepted}
        paths |= {"--storage-state": self.storage_state, "--har": self.har, "--project": self.project}
        given = [
            word for name, path in paths.items() if path and path != DEFAULT_REGISTRY for word in (name, str(path))
        ]
        given += [word for host in self.allow_hosts for word in ("--allow-host", host)]
        steps = {"--install-command": self.install_command, "--build-command": self.build_command}
        steps |= {"--output-dir": self.output_dir, "--serve-command": self.serve_command}
        steps |= {"--api-command": self.api_command}
        given += [word for name, step in steps.items() if step is not None for word in (name, step)]
        given += [word for name in self.build_env for word in ("--build-env", name)]
        given += ["--browser", self.browser] if self.browser != "chromium" else []
        return given + (["--allow-writes"] if self.allow_writes else [])


def resolve_builds(baseline: str | None, candidate: str, access: Access) -> dict[Side, Build]:
    references: dict[Side, str | None] = {"baseline": baseline, "candidate": candidate}
    # Beside git:., HEAD is there because it lacks the edits.
    mentions_edits = "git:." not in references.values()
    return {
        side: resolve_reference(reference, access, mentions_edits=mentions_edits and side == "candidate")
        for side, reference in references.items()
        if reference is not None
    }


def resolve_reference(reference: str, access: Access, *, called: str = "", mentions_edits: bool = False) -> Build:
    if is_git(reference):
        return resolve_git_build(reference, access.build_config(), called=called, mentions_edits=mentions_edits)
    return resolve_build(reference, access.registry)


def with_defaults(access: Access, builds: dict[Side, Build]) -> tuple[Access, tuple[str, ...]]:
    """Adds those of the project's manifest, unless the builds are folders from elsewhere. Also gives notes."""
    build_config = find_build_config(access.project)
    project, folder = build_config.project, build_config.folder
    places = [build.folder and build.folder.resolve() for build in builds.values()]
    # The demo is in our package, which may be installed within the project.
    package = Path(__file__).resolve().parents[1]
    if (
        all(each and (each.is_relative_to(package) or not each.is_relative_to(folder)) for each in places)
        and not access.project
    ):
        return access, ()
    login = access.storage_state or (folder / project.storage_state if project.storage_state else None)
    hosts = (*access.allow_hosts, *project.allow_hosts)
    access = dataclasses.replace(access, storage_state=login, allow_hosts=hosts)
    if access.har or not project.har:
        return access, ()
    # It cannot be required, or it could never be recorded.
    if not (folder / project.har).exists():
        return access, (f"The project's {project.har} is not there, so the servers answered.",)
    return dataclasses.replace(access, har=folder / project.har), ()
