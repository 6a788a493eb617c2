"""What every job that opens a browser has in common: getting builds on stage, and saving what was played."""

import dataclasses
import hashlib
import os
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from twintrace import __version__
from twintrace.api.folders import save_case
from twintrace.api.inputs import DEFAULT_REGISTRY, load_accepted, load_adapter
from twintrace.browser.agent import PageOptions, agent_source
from twintrace.browser.builds import Build, resolve_build
from twintrace.browser.opening import open_stage
from twintrace.browser.reach import load_reach
from twintrace.browser.stage import Played, Stage
from twintrace.host.files import hash_folder
from twintrace.host.git import checkout_state
from twintrace.host.pool import cores
from twintrace.host.run_folder import RunFolder
from twintrace.host.store import command_line
from twintrace.model.errors import InvalidError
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

    def words(self) -> list[str]:
        """As options of a command."""
        paths = {"--registry": self.registry, "--adapter": self.adapter, "--accepted": self.accepted}
        paths |= {"--storage-state": self.storage_state, "--har": self.har}
        given = [
            word for name, path in paths.items() if path and path != DEFAULT_REGISTRY for word in (name, str(path))
        ]
        given += [word for host in self.allow_hosts for word in ("--allow-host", host)]
        given += ["--browser", self.browser] * (self.browser != "chromium")
        return given + ["--allow-writes"] * self.allow_writes


def resolve_builds(baseline: str | None, candidate: str, access: Access) -> dict[Side, Build]:
    references: dict[Side, str | None] = {"baseline": baseline, "candidate": candidate}
    return {
        side: resolve_build(reference, access.registry)
        for side, reference in references.items()
        if reference is not None
    }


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


@contextmanager
def staged(
    builds: dict[Side, Build], mode: Mode, allowlist: list[str], access: Access, avoid: list[str] | None = None
) -> Iterator[Stage]:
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
    ) as stage:
        yield stage


@contextmanager
def staged_again(manifest: Manifest, access: Access) -> Iterator[Stage]:
    """The builds of a saved run."""
    if manifest.adapter and not access.adapter:
        raise InvalidError("the run used an adapter; give --adapter again")
    if manifest.login and not access.storage_state:
        raise InvalidError("the run was logged in; give --storage-state again")
    if manifest.har and not access.har:
        raise InvalidError("the run was answered from a HAR file; give --har again")
    access = dataclasses.replace(access, browser=manifest.environment.browser.name)
    builds = resolve_builds(manifest.baseline.ref if manifest.baseline else None, manifest.candidate.ref, access)
    with staged(builds, manifest.mode, manifest.fixture.state_allowlist, access, manifest.avoid) as stage:
        yield stage


def _near(place: str) -> str:
    """A path within the working folder also holds in someone else's checkout."""
    return place.removeprefix(f"{Path.cwd()}{os.sep}")


def save_run(
    folder: RunFolder, played: Played, stage: Stage, builds: dict[Side, Build], scenario_path: Path, words: list[str]
) -> None:
    """Makes the folder hold this run, in place of any earlier one. `words` are the options that it depends on."""
    scenario, options, system = played.case.scenario, stage.sites["candidate"].options, os.uname()
    checkout = checkout_state(Path.cwd())
    identities = {
        side: BuildIdentity(
            ref=build.ref,
            url=stage.sites[side].url,
            sha256=hash_folder(build.folder) if build.folder else None,
            called=_near(build.ref),
        )
        for side, build in builds.items()
    }
    sides = [word for side, build in identities.items() for word in (f"--{side}", build.called)]
    manifest = Manifest(
        schema="trace.run/1",
        command=command_line(),
        reproduce=shlex.join(["twintrace", "run", _near(str(scenario_path)), *sides, *words]),
        source=Source(commit=checkout.get("sha"), dirty=checkout.get("dirty")),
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
