"""The builds, served, and the browsers that replay them."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial

from msgspec import structs

from twintrace.browser.agent import PageOptions
from twintrace.browser.builds import Build, served
from twintrace.browser.engines.find import find_chromium
from twintrace.browser.playback import Instant, Site
from twintrace.browser.replay import Job, Player, Replay, ReplayJob
from twintrace.host.pool import LocalPool, Pool, cores
from twintrace.judge.checks import enabled_checks
from twintrace.judge.requirements import judge
from twintrace.judge.verdict import compare
from twintrace.model.errors import InvalidError
from twintrace.model.results import Picture, Side
from twintrace.model.runs import BrowserIdentity, Case, CaseName
from twintrace.model.scenario import Mode, Scenario

MOST_PICTURES = 60
MOST_BROWSERS = 16


@dataclass(frozen=True)
class Played:
    case: Case
    pictures: dict[str, bytes]
    browser: BrowserIdentity


@dataclass(frozen=True)
class Stage:
    pool: Pool[Job, Replay]
    sites: dict[Side, Site]
    accepted: frozenset[str] = frozenset()

    def start(
        self, side: Side, scenario: Scenario, pictures_at: frozenset[Instant] = frozenset(), only: str | None = None
    ) -> Future[Replay]:
        """With `only`, a kind of requirement, no time is spent on the other built-in checks."""
        checks = enabled_checks(scenario)
        return self.pool.submit(ReplayJob(scenario, self.sites[side], checks & {only} if only else checks, pictures_at))

    def _on_every_build(self, scenario: Scenario, pictures_at: frozenset[Instant] = frozenset()) -> dict[Side, Replay]:
        started = {side: self.start(side, scenario, pictures_at) for side in self.sites}
        return {side: replay.result() for side, replay in started.items()}

    def play(self, name: CaseName, scenario: Scenario, *, screenshots: bool, about: str = "") -> Played:
        """Replays and judges every build. The fingerprint `about` leads, if there are several failures."""
        replays = self._on_every_build(scenario)
        recordings = {side: replay.recording for side, replay in replays.items()}
        judgements = {side: judge(scenario, recording) for side, recording in recordings.items()}
        judgements["candidate"].violations.sort(key=lambda violation: violation.fingerprint != about)
        comparison = compare(scenario, judgements, self.accepted)
        if blocked := sorted({origin for recording in recordings.values() for origin in recording.blocked}):
            comparison.notes.append(f"Requests that would leave this machine were blocked: {', '.join(blocked)}.")
        played = Played(
            Case(scenario=scenario, recordings=recordings, comparison=comparison), {}, replays["candidate"].browser
        )
        if screenshots and all(replay.can_be_repeated for replay in replays.values()):
            self._photograph(name, played)
        return played

    def _photograph(self, name: CaseName, played: Played) -> None:
        """In a replay of its own, so that taking pictures cannot change a verdict."""
        scenario, comparison = played.case.scenario, played.case.comparison
        for side, replay in self._on_every_build(scenario, _instants(played.case)).items():
            pictures = comparison.pictures[side] = []
            for instant, image in sorted(replay.pictures.items()):
                path = f"pictures/{name}-{hashlib.sha256(image).hexdigest()[:16]}.png"
                played.pictures[path] = image
                pictures.append(Picture(t_ms=instant.t_ms, actions_done=instant.actions_done, path=path))
            failure = comparison.failure
            again = structs.replace(replay.recording, companions=played.case.recordings[side].companions)
            if side == "candidate" and failure and not judge(scenario, again).violation(failure.fingerprint):
                comparison.notes.append("The failure did not come back in the replay that took the pictures.")


def _instants(case: Case) -> frozenset[Instant]:
    """Each violation, and how the page looked when each action was about to begin and at the end."""
    timeline = max((recording.timeline for recording in case.recordings.values()), key=len)
    pauses = [event.t_ms for event in timeline if event.key in ("action.start", "run.end")]
    every = -(-len(pauses) // MOST_PICTURES) or 1
    violations = [each for judgement in case.comparison.judgements.values() for each in judgement.violations]
    return frozenset(
        [Instant(done, t_ms) for done, t_ms in enumerate(pauses) if done % every == 0 or done == len(pauses) - 1]
        + [Instant(violation.actions_done, violation.at.t) for violation in violations]
    )


@contextmanager
def open_stage(
    builds: dict[Side, Build],
    *,
    mode: Mode,
    options: PageOptions = PageOptions(),
    accepted: frozenset[str] = frozenset(),
    allow_writes: bool = False,
    workers: int | None = None,
) -> Iterator[Stage]:
    executable = find_chromium()
    distinct = {build.ref: build for build in builds.values()}
    if len({build.url for build in distinct.values() if build.command}) < sum(
        bool(b.command) for b in distinct.values()
    ):
        raise InvalidError(f"both builds would be served at {builds['candidate'].url}; give each its own port")
    # Replays in real time must not compete for a core.
    width = 1 if mode == "wall" else min(cores(), MOST_BROWSERS)
    with ExitStack() as stack:
        urls = {ref: stack.enter_context(served(build)) for ref, build in distinct.items()}
        pool = stack.enter_context(closing(LocalPool(partial(Player, executable, mode), workers or width)))
        own_servers = tuple(urls[ref] for ref, build in distinct.items() if build.is_ours)
        sites = {side: Site(urls[build.ref], options, own_servers, allow_writes) for side, build in builds.items()}
        yield Stage(pool, sites, accepted)
