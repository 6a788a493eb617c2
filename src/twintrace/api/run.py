"""Replaying a scenario on two builds, or one, and saving the verdict."""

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
from twintrace.api.folders import write_report
from twintrace.api.inputs import DEFAULT_REGISTRY, load_adapter, load_scenario
from twintrace.browser.agent import agent_source
from twintrace.browser.builds import Build, resolve_build
from twintrace.browser.stage import Played, Stage, open_stage
from twintrace.host.files import hash_folder
from twintrace.host.git import current_source
from twintrace.host.pool import cores
from twintrace.host.run_folder import REDUCED_SCENARIO, RunFolder
from twintrace.host.store import RunRecord, recorded
from twintrace.model.errors import InvalidError
from twintrace.model.results import Comparison, Side
from twintrace.model.runs import BuildIdentity, Case, Environment, FixtureUsed, Manifest, ScenarioIdentity
from twintrace.model.scenario import Mode, Scenario


@dataclass(frozen=True)
class Access:
    """What lets builds be run. It is given anew for each command, and never read from a run folder."""

    registry: Path = DEFAULT_REGISTRY
    adapter: Path | None = None
    allow_writes: bool = False
    workers: int | None = None


@dataclass(frozen=True)
class RunResult:
    id: str
    case: Case
    folder: Path
    report: Path
    notes: list[str]

    @property
    def comparison(self) -> Comparison:
        return self.case.comparison


def command_line() -> str:
    return shlex.join(["twintrace", *sys.argv[1:]]).encode(errors="replace").decode()


def run(
    scenario_path: Path,
    *,
    candidate: str,
    baseline: str | None = None,
    out: Path | None = None,
    mode: Mode | None = None,
    allowlist: list[str] | None = None,
    screenshots: bool = True,
    access: Access = Access(),
) -> RunResult:
    scenario = _as_run(load_scenario(scenario_path), mode)
    references: dict[Side, str | None] = {"baseline": baseline, "candidate": candidate}
    builds = {
        side: resolve_build(reference, access.registry)
        for side, reference in references.items()
        if reference is not None
    }
    allowlist = _allowlist(scenario, builds, allowlist)
    out = out or Path(".trace", scenario.id)
    with (
        RunFolder(out).locked(create=True) as folder,
        recorded("run", command_line(), scenario=scenario.id, out=str(out.absolute())) as record,
    ):
        folder.check_usable()
        with _stage(builds, scenario.timing.mode, allowlist, access) as stage:
            played = stage.play("original", scenario, screenshots=screenshots)
        identities = {
            side: BuildIdentity(
                ref=build.ref, url=stage.urls[side], sha256=hash_folder(build.folder) if build.folder else None
            )
            for side, build in builds.items()
        }
        system = os.uname()
        manifest = Manifest(
            schema="trace.run/1",
            command=command_line(),
            source=current_source(),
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
                state_allowlist=allowlist,
            ),
            baseline=identities.get("baseline"),
            candidate=identities["candidate"],
            mode=scenario.timing.mode,
            recorder_sha256=hashlib.sha256(agent_source().encode()).hexdigest(),
            adapter=access.adapter is not None,
            screenshots=screenshots,
        )
        folder.begin(manifest)
        folder.write_case("original", played.case, played.pictures)
        return _conclude(record, folder, played)


def replay(run_folder: Path, access: Access = Access()) -> RunResult:
    """Runs the reduced scenario again, on the builds as they are now."""
    with (
        RunFolder(run_folder).locked() as folder,
        recorded("replay", command_line(), out=str(run_folder.absolute())) as record,
    ):
        if not folder.has(REDUCED_SCENARIO):
            raise InvalidError(f"{run_folder} has no {REDUCED_SCENARIO}; run `twintrace reduce` first")
        scenario = _as_run(folder.scenario(REDUCED_SCENARIO), folder.manifest.mode)
        with stage_of(folder.manifest, access) as stage:
            played = stage.play("reduced", scenario, screenshots=folder.manifest.screenshots)
        folder.write_case("reduced", played.case, played.pictures)
        return _conclude(record, folder, played)


@contextmanager
def stage_of(manifest: Manifest, access: Access) -> Iterator[Stage]:
    """The builds of a saved run."""
    if manifest.adapter and not access.adapter:
        raise InvalidError("the run used an adapter; give --adapter again")
    builds = {side: resolve_build(identity.ref, access.registry) for side, identity in manifest.builds.items()}
    with _stage(builds, manifest.mode, manifest.fixture.state_allowlist, access) as stage:
        yield stage


@contextmanager
def _stage(builds: dict[Side, Build], mode: Mode, allowlist: list[str], access: Access) -> Iterator[Stage]:
    adapter = load_adapter(access.adapter)
    with open_stage(
        builds,
        mode=mode,
        allowlist=allowlist,
        adapter=adapter,
        allow_writes=access.allow_writes,
        workers=access.workers,
    ) as stage:
        yield stage


def _conclude(record: RunRecord, folder: RunFolder, played: Played) -> RunResult:
    comparison = played.case.comparison
    report = write_report(folder)
    record.conclude(comparison.exit_code, verdict=comparison.verdict, sentence=comparison.sentence)
    record.git_sha = folder.manifest.source.commit
    return RunResult(record.id, played.case, folder.path, report, comparison.notes + folder.notes)


def _as_run(scenario: Scenario, mode: Mode | None) -> Scenario:
    """Fixes what was left open, so that every later replay of this run starts on the same date."""
    timing = replace(scenario.timing, mode=mode or scenario.timing.mode)
    if not scenario.fixture and timing.now is msgspec.UNSET:
        timing = replace(timing, now=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()))
    return replace(scenario, timing=timing)


def _allowlist(scenario: Scenario, builds: dict[Side, Build], given: list[str] | None) -> list[str]:
    """The state keys to record: those given, else the manifest's, else those that the scenario names."""
    for fixture in (build.fixture for build in reversed(builds.values()) if build.fixture):
        manifest, wanted = fixture.manifest, scenario.fixture
        if wanted and manifest.id == wanted.id and manifest.version != wanted.version:
            raise InvalidError(
                f"{fixture.path} is version {manifest.version}, but the scenario is for {wanted.version}"
            )
        given = manifest.state_allowlist if given is None else given
    return scenario.state_keys if given is None else given
