"""Recording what servers answer, so that later runs can do without them."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path

from twintrace.browser.engines import Engine
from twintrace.browser.har import write_traffic
from twintrace.browser.page_session import PageSession, ServedBuild
from twintrace.browser.replay import Engines, ReplayResult, run_controls
from twintrace.browser.router import RecordedResponse
from twintrace.core.limits import SAVED_LIMIT
from twintrace.model.actions import Action, Type
from twintrace.model.errors import InvalidError
from twintrace.model.scenario import Scenario
from twintrace.model.traffic import Har
from twintrace.scenarios.config import Access, resolve_builds
from twintrace.scenarios.inputs import load_scenario
from twintrace.scenarios.setup import allowlist_for, as_run, open_runner
from twintrace.system.files import read_json, write_atomically


@dataclass(frozen=True)
class _Listened(ReplayResult):
    traffic: tuple[RecordedResponse, ...] = ()
    passwords: tuple[str, ...] = ()
    storage: dict[str, str] = field(default_factory=dict)


class _TrafficSession(PageSession):
    """Also notes what is typed into password fields, since a request may send that under any name."""

    def __init__(self, engine: Engine, site: ServedBuild, scenario: Scenario) -> None:
        super().__init__(engine, site, scenario)
        self.passwords: list[str] = []
        self.storage: dict[str, str] = {}
        self._evaluate = engine.evaluate

    def act(self, action: Action, at: float, *, cleanup: bool = False) -> None:
        super().act(action, at, cleanup=cleanup)
        if isinstance(action, Type):
            self.read_secrets()

    def read_secrets(self) -> None:
        self.agent.flush()
        passwords, storage = json.loads(self._evaluate("__traceSecrets()"))
        self.passwords += passwords
        self.storage |= storage


@dataclass(frozen=True)
class _ListeningJob:
    scenario: Scenario
    site: ServedBuild

    def __call__(self, engines: Engines) -> _Listened:
        options = replace(self.site.options, touch=self.scenario.uses_touch, surveying=True, routing="recorded")
        site, engine = replace(self.site, options=options), engines(self.scenario)
        page = _TrafficSession(engine, site, self.scenario)
        with page:
            page.open()
            page.play()
            page.finish()
            page.read_secrets()
        replay = run_controls(engines, engine, site, self.scenario, page, frozenset())
        traffic = tuple(each for _, each in sorted(page.router.recorded.items()))
        return _Listened(**vars(replay), traffic=traffic, passwords=tuple(page.passwords), storage=page.storage)


def record_har(scenario_path: Path, candidate: str, destination: Path, access: Access = Access()) -> Path:
    """Replays the scenario once, and saves each `fetch` and XHR that a server answered."""
    try:
        if destination.exists():
            read_json(destination, Har, SAVED_LIMIT)
    except InvalidError:
        raise InvalidError(f"{destination} exists and is not a HAR file, so it is left alone") from None
    scenario, access = as_run(load_scenario(scenario_path), "controlled"), replace(access, har=None)
    builds = resolve_builds(None, candidate, access)
    with open_runner(builds, "controlled", allowlist_for(scenario, builds, None), access) as runner:
        site = runner.sites["candidate"]
        listened = runner.pool.submit(
            _ListeningJob(scenario, replace(site, network=replace(site.network, traffic=None)))
        ).result()
    assert isinstance(listened, _Listened)
    if stopped := listened.recording.invalid:
        raise InvalidError(f"no traffic was recorded, since the replay stopped: {stopped.reason}")
    write_atomically(
        destination, write_traffic(listened.traffic, site.network.login, listened.passwords, listened.storage)
    )
    # Responses are a user's data, even with the credentials taken out.
    destination.chmod(0o600)
    return destination
