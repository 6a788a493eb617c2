"""What every job that opens a browser has in common: getting builds on stage, and saving what was played."""

import dataclasses
import hashlib
import os
import sys
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import cast

import msgspec
from msgspec.structs import replace

from twintrace import __version__
from twintrace.api.folders import save_case
from twintrace.api.inputs import DEFAULT_REGISTRY, load_accepted, load_adapter
from twintrace.api.spreading import has_cluster, spread
from twintrace.browser.agent import PageOptions, agent_source
from twintrace.browser.builds import Build, is_git, resolve_build, resolve_git_build
from twintrace.browser.opening import Spread, open_stage
from twintrace.browser.project import Recipe, find_recipe
from twintrace.browser.reach import load_reach
from twintrace.browser.stage import Played, Stage
from twintrace.core.display import command_on
from twintrace.host.git import checkout_state
from twintrace.host.pool import cores
from twintrace.host.run_folder import RunFolder
from twintrace.host.store import command_line
from twintrace.model.base import convert
from twintrace.model.errors import InvalidError
from twintrace.model.project import Project
from twintrace.model.results import Side
from twintrace.model.runs import (
    BrowserName,
    BuildIdentity,
    Environment,
    FixtureUsed,
    Manifest,
    ScenarioIdentity,
    Source,
)
from twintrace.model.scenario import Mode, Scenario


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

    def recipe(self) -> Recipe:
        """The project's manifest, with these options over it. An empty one takes a step away."""
        found = find_recipe(self.project)
        fields = msgspec.to_builtins(found.project)
        if self.output_dir or self.serve_command:
            fields |= {"dir": self.output_dir or None, "serve": self.serve_command or None}
        for name, command in (("install", self.install_command), ("build", self.build_command)):
            fields |= {} if command is None else {name: command or None}
        if self.api_command is not None:
            fields["api"] = fields.get("api", {}) | {"command": self.api_command} if self.api_command else None
        fields["env"] = [*found.project.env, *self.build_env]
        return Recipe(convert(fields, Project, "the build options"), found.folder)

    def words(self) -> list[str]:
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
        given += ["--browser", self.browser] * (self.browser != "chromium")
        return given + ["--allow-writes"] * self.allow_writes


def resolve_builds(baseline: str | None, candidate: str, access: Access) -> dict[Side, Build]:
    references: dict[Side, str | None] = {"baseline": baseline, "candidate": candidate}
    # Beside git:., HEAD is there because it lacks the edits.
    mentions_edits = "git:." not in references.values()
    return {
        side: _resolve(reference, access, mentions_edits=mentions_edits and side == "candidate")
        for side, reference in references.items()
        if reference is not None
    }


def _resolve(reference: str, access: Access, *, called: str = "", mentions_edits: bool = False) -> Build:
    if is_git(reference):
        return resolve_git_build(reference, access.recipe(), called=called, mentions_edits=mentions_edits)
    return resolve_build(reference, access.registry)


def with_defaults(access: Access, builds: dict[Side, Build]) -> tuple[Access, tuple[str, ...]]:
    """Adds those of the project's manifest, unless the builds are folders from elsewhere. Also gives notes."""
    recipe = find_recipe(access.project)
    project, folder = recipe.project, recipe.folder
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


def as_run(scenario: Scenario, mode: Mode | None = None) -> Scenario:
    """Fixes what was left open, so that every later replay of this run starts on the same date."""
    timing = replace(scenario.timing, mode=mode or scenario.timing.mode)
    if not scenario.fixture and timing.now is msgspec.UNSET:
        timing = replace(timing, now=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()))
    return replace(scenario, timing=timing)


def allowlist_for(scenario: Scenario, builds: dict[Side, Build], given: list[str] | None) -> list[str]:
    """The state keys to record: those given, else the manifest's, else those that the scenario names."""
    for fixture in (build.fixture for build in reversed(builds.values()) if build.fixture and scenario.fixture):
        manifest, wanted = fixture.manifest, scenario.fixture
        if wanted and manifest.id == wanted.id and manifest.version != wanted.version:
            raise InvalidError(
                f"{fixture.path} is version {manifest.version}, but the scenario is for {wanted.version}"
            )
        given = manifest.state_allowlist if given is None else given
    return list(dict.fromkeys(scenario.state_keys + scenario.timed_state_keys)) if given is None else given


def _spread_for(mode: Mode, access: Access) -> Spread | None:
    most = 1 if mode == "wall" else access.workers
    return partial(spread, most=most, tell=access.on_build) if has_cluster() else None


@contextmanager
def staged(
    builds: dict[Side, Build], mode: Mode, allowlist: list[str], access: Access, avoid: list[str] | None = None
) -> Iterator[Stage]:
    access, notes = with_defaults(access, builds)
    options = PageOptions(tuple(allowlist), load_adapter(access.adapter), avoid=None if avoid is None else tuple(avoid))
    accepted = frozenset(each.fingerprint for each in load_accepted(access.accepted).accepted)
    reach = load_reach(access.allow_writes, access.allow_hosts, access.storage_state, access.har)
    with open_stage(
        builds,
        mode=mode,
        options=options,
        accepted=accepted,
        browser=access.browser,
        reach=reach,
        workers=access.workers,
        notes=notes,
        progress=access.on_build,
        spread=_spread_for(mode, access),
    ) as stage:
        yield stage


@contextmanager
def staged_again(manifest: Manifest, access: Access, *, latest: bool = False) -> Iterator[Stage]:
    """The builds of a saved run, with refs at the commits that it used.

    With `latest`, the candidate's ref is read again, so that a fix shows. The baseline's never is: a commit of the fix
    would turn git:HEAD~1 into the broken build.
    """
    builds = {
        side: _resolve(build.ref, access, called=build.called)
        for side, build in manifest.builds.items()
        if not (latest and side == "candidate")
    }
    if latest:
        builds["candidate"] = _as_it_is_now(manifest.candidate, access)
    given, _ = with_defaults(access, builds)
    if manifest.adapter and not access.adapter:
        raise InvalidError("the run used an adapter; give --adapter again")
    if manifest.login and not given.storage_state:
        raise InvalidError("the run was logged in; give --storage-state again")
    if manifest.har and not given.har:
        raise InvalidError("the run was answered from a HAR file; give --har again")
    access = dataclasses.replace(access, browser=manifest.environment.browser.name)
    with staged(builds, manifest.mode, manifest.fixture.state_allowlist, access, manifest.avoid) as stage:
        yield stage


def _as_it_is_now(saved: BuildIdentity, access: Access) -> Build:
    build = _resolve(saved.called if is_git(saved.ref) and saved.called else saved.ref, access, mentions_edits=True)
    if not build.git:
        return build
    since = "as it was in the run" if build.ref == saved.ref else "and has changed since the run"
    return dataclasses.replace(build, notes=(f"{build.git.name} is {build.git.revision.short}, {since}.", *build.notes))


@lru_cache(maxsize=1)
def _source(_pool: Hashable) -> Source:
    """Git is asked once for each stage, which is known by its pool."""
    checkout = checkout_state(Path.cwd())
    return Source(commit=checkout.get("sha"), dirty=checkout.get("dirty"))


def _repeatable(build: Build) -> str:
    """A ref is given as its commit, which means the same tomorrow and in another clone."""
    return "git:." if build.git and build.git.revision.edits else _near(build.ref)


def _near(place: str) -> str:
    """A path within the working folder also holds in someone else's checkout."""
    return place.removeprefix(f"{Path.cwd()}{os.sep}")


def save_run(
    folder: RunFolder, played: Played, stage: Stage, builds: dict[Side, Build], scenario_path: Path, words: list[str]
) -> None:
    """Makes the folder hold this run, in place of any earlier one. `words` are the options that it depends on."""
    scenario, options, system = played.case.scenario, stage.sites["candidate"].options, os.uname()
    identities = {
        side: BuildIdentity(
            ref=build.ref,
            url=stage.sites[side].url,
            sha256=build.sha256,
            called=build.git.name if build.git else _near(build.ref),
        )
        for side, build in builds.items()
    }
    sides = [word for side, build in builds.items() for word in (f"--{side}", _repeatable(build))]
    manifest = Manifest(
        schema="trace.run/1",
        command=command_line(),
        reproduce=command_on("run", _near(str(scenario_path)), *sides, *words),
        source=_source(cast(Hashable, stage.pool)),
        dependencies={"twintrace": __version__, "python": sys.version.split()[0]},
        environment=Environment(
            os=f"{system.sysname} {system.release}",
            hardware=f"{system.machine}, {cores()} cores",
            browser=played.browser,
        ),
        scenario=ScenarioIdentity(
            id=scenario.id,
            path=str(scenario_path),
            sha256=scenario.sha256(),
            seed=scenario.seed,
            viewport=scenario.viewport,
        ),
        fixture=FixtureUsed(
            id=scenario.fixture.id if scenario.fixture else None,
            version=scenario.fixture.version if scenario.fixture else None,
            state_allowlist=list(options.allowlist),
        ),
        baseline=identities.get("baseline"),
        candidate=identities["candidate"],
        mode=scenario.timing.mode,
        recorder_sha256=hashlib.sha256(agent_source().encode()).hexdigest(),
        adapter=options.adapter is not None,
        login=stage.sites["candidate"].reach.login is not None,
        har=stage.sites["candidate"].reach.traffic is not None,
        screenshots=bool(played.pictures),
        avoid=None if options.avoid is None else list(options.avoid),
    )
    folder.begin(manifest)
    save_case(folder, "original", played.case, played.pictures)
