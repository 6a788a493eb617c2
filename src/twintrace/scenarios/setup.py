"""What every job that opens a browser has in common: opening a `ReplayRunner` for its builds and options."""

import dataclasses
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

import msgspec
from msgspec.structs import replace

from twintrace.browser.agent import PageOptions
from twintrace.browser.network_policy import load_network_policy
from twintrace.builds.resolve import Build
from twintrace.cluster.spread import has_cluster, spread
from twintrace.model.errors import InvalidError
from twintrace.model.results import Side
from twintrace.model.runs import (
    Manifest,
)
from twintrace.model.scenario import Mode, Scenario
from twintrace.scenarios.config import Access, resolve_reference, with_defaults
from twintrace.scenarios.inputs import load_accepted, load_adapter
from twintrace.scenarios.runner import ReplayRunner
from twintrace.scenarios.serve import Spread, serve_and_launch
from twintrace.store.run_record import note_refs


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
    return partial(spread, most=most, log=access.on_build) if has_cluster() else None


@contextmanager
def open_runner(
    builds: dict[Side, Build], mode: Mode, allowlist: list[str], access: Access, avoid: list[str] | None = None
) -> Iterator[ReplayRunner]:
    note_refs([name for build in builds.values() if build.git for name in (build.ref, build.git.name)])
    access, notes = with_defaults(access, builds)
    options = PageOptions(tuple(allowlist), load_adapter(access.adapter), avoid=None if avoid is None else tuple(avoid))
    accepted = load_accepted(access.accepted).amounts
    network = load_network_policy(access.allow_writes, access.allow_hosts, access.storage_state, access.har)
    with serve_and_launch(
        builds,
        mode=mode,
        options=options,
        accepted=accepted,
        browser=access.browser,
        network=network,
        workers=access.workers,
        notes=notes,
        progress=access.on_build,
        spread=_spread_for(mode, access),
    ) as runner:
        yield runner


@contextmanager
def reopen_runner(
    manifest: Manifest, access: Access, found: Mapping[Side, Build] | None = None
) -> Iterator[ReplayRunner]:
    """The builds of a saved run, as `find_builds` has `found` them. Any other is taken from the manifest on trust."""
    builds = {
        side: (found or {}).get(side) or resolve_reference(build.ref, access, called=build.called)
        for side, build in manifest.builds.items()
    }
    given, _ = with_defaults(access, builds)
    if manifest.adapter and not access.adapter:
        raise InvalidError("the run used an adapter; give --adapter again")
    if manifest.login and not given.storage_state:
        raise InvalidError("the run was logged in; give --storage-state again")
    if manifest.har and not given.har:
        raise InvalidError("the run was answered from a HAR file; give --har again")
    access = dataclasses.replace(access, browser=manifest.environment.browser.name)
    with open_runner(builds, manifest.mode, manifest.fixture.state_allowlist, access, manifest.avoid) as runner:
        yield runner
