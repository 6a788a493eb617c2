"""Saving what was played as a run, with all that is needed to repeat it."""

import hashlib
import os
import sys
from collections.abc import Hashable
from functools import lru_cache
from pathlib import Path
from typing import cast

from twintrace import __version__
from twintrace.browser.agent import agent_source
from twintrace.builds.resolve import Build
from twintrace.core.credentials import mask_url, mask_urls
from twintrace.core.display import command_on
from twintrace.model.results import Side
from twintrace.model.runs import (
    BuildIdentity,
    Environment,
    FixtureUsed,
    Manifest,
    ScenarioIdentity,
    Source,
)
from twintrace.scenarios.folders import save_case
from twintrace.scenarios.runner import JudgedCase, ReplayRunner
from twintrace.store.run_folder import RunFolder
from twintrace.store.run_record import command_line
from twintrace.system.git import checkout_state
from twintrace.system.pool import cores

# A suite has one for each of three engines in two modes.
_MAX_OPEN_POOLS = 6


@lru_cache(maxsize=_MAX_OPEN_POOLS)
def checkout_source(_pool: Hashable) -> Source:
    """The state of the working folder. Git is asked once for each runner, which is known by its pool."""
    checkout = checkout_state(Path.cwd())
    return Source(commit=checkout.get("sha"), dirty=checkout.get("dirty"))


def _repeatable(build: Build) -> str:
    """A ref is given as its commit, which means the same tomorrow and in another clone."""
    return "git:." if build.git and build.git.revision.edits else _near(build.ref)


def _near(place: str) -> str:
    """A path within the working folder also holds in someone else's checkout."""
    return place.removeprefix(f"{Path.cwd()}{os.sep}")


def path_from(folder: RunFolder, ref: str) -> str:
    """From the run to a build that is named by its folder. Any other build has none."""
    return os.path.relpath(ref, folder.path) if Path(ref).is_absolute() else ""


def save_run(
    folder: RunFolder,
    played: JudgedCase,
    runner: ReplayRunner,
    builds: dict[Side, Build],
    scenario_path: Path,
    words: list[str],
) -> None:
    """Makes the folder hold this run, in place of any earlier one. `words` are the options that it depends on."""
    scenario, options, system = played.case.scenario, runner.sites["candidate"].options, os.uname()
    identities = {
        side: BuildIdentity(
            ref=build.ref,
            url=mask_url(runner.sites[side].url),
            sha256=build.sha256,
            called=build.git.name if build.git else _near(build.ref),
            relative=path_from(folder, build.ref),
        )
        for side, build in builds.items()
    }
    sides = [word for side, build in builds.items() for word in (f"--{side}", _repeatable(build))]
    login = runner.sites["candidate"].network.login
    manifest = Manifest(
        schema="trace.run/1",
        command=command_line(),
        reproduce=command_on("run", _near(str(scenario_path)), *sides, *map(mask_urls, words)),
        source=checkout_source(cast(Hashable, runner.pool)),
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
        login=bool(login and login.is_from_file),
        har=runner.sites["candidate"].network.traffic is not None,
        screenshots=bool(played.pictures),
        avoid=None if options.avoid is None else list(options.avoid),
    )
    folder.begin(manifest)
    save_case(folder, "original", played.case, played.pictures)
