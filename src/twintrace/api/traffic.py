"""Recording what servers answer, so that later runs can do without them."""

from dataclasses import dataclass, replace
from pathlib import Path

from twintrace.api.access import Access, resolve_builds
from twintrace.api.inputs import load_scenario
from twintrace.api.staging import allowlist_for, as_run, staged
from twintrace.browser.har import write_traffic
from twintrace.browser.playback import Playback, Site
from twintrace.browser.replay import Engines, Replay, examined
from twintrace.browser.routing import Recorded
from twintrace.core.limits import SAVED_LIMIT
from twintrace.host.files import read_json, write_atomically
from twintrace.model.errors import InvalidError
from twintrace.model.scenario import Scenario
from twintrace.model.traffic import Har


@dataclass(frozen=True)
class _Listened(Replay):
    traffic: tuple[Recorded, ...] = ()


@dataclass(frozen=True)
class _ListeningJob:
    scenario: Scenario
    site: Site

    def __call__(self, engines: Engines) -> _Listened:
        options = replace(self.site.options, touch=self.scenario.uses_touch, surveying=True, routing="recorded")
        site, engine = replace(self.site, options=options), engines(self.scenario)
        with Playback(engine, site, self.scenario) as playback:
            playback.open()
            playback.play()
            playback.finish()
        replay = examined(engines, engine, site, self.scenario, playback, frozenset())
        return _Listened(**vars(replay), traffic=tuple(each for _, each in sorted(playback.router.recorded.items())))


def record_har(scenario_path: Path, candidate: str, destination: Path, access: Access = Access()) -> Path:
    """Replays the scenario once, and saves each `fetch` and XHR that a server answered."""
    try:
        if destination.exists():
            read_json(destination, Har, SAVED_LIMIT)
    except InvalidError:
        raise InvalidError(f"{destination} exists and is not a HAR file, so it is left alone") from None
    scenario, access = as_run(load_scenario(scenario_path), "controlled"), replace(access, har=None)
    builds = resolve_builds(None, candidate, access)
    with staged(builds, "controlled", allowlist_for(scenario, builds, None), access) as stage:
        site = stage.sites["candidate"]
        listened = stage.pool.submit(
            _ListeningJob(scenario, replace(site, reach=replace(site.reach, traffic=None)))
        ).result()
    assert isinstance(listened, _Listened)
    if stopped := listened.recording.invalid:
        raise InvalidError(f"no traffic was recorded, since the replay stopped: {stopped.reason}")
    write_atomically(destination, write_traffic(listened.traffic, site.reach.login))
    # Responses are a user's data, and may hold a token that the page got during the scenario.
    destination.chmod(0o600)
    return destination
