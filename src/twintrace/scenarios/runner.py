"""The builds, served, and the browsers that replay them."""

import hashlib
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field

from twintrace.browser.frame_recorder import CapturePlan, gap_for
from twintrace.browser.page_session import ServedBuild
from twintrace.browser.replay import Job, ReplayJob, ReplayResult, vary_scenario
from twintrace.core.display import one_line
from twintrace.judge.checks import enabled_checks
from twintrace.judge.obstacles import explain_untested
from twintrace.judge.requirements import judge
from twintrace.judge.verdict import compare
from twintrace.model.errors import InvalidError
from twintrace.model.results import Comparison, Picture, Recording, Side, Track
from twintrace.model.runs import BrowserIdentity, Case
from twintrace.model.scenario import Scenario
from twintrace.system.pool import Pool

# An old fault with even odds is then called new less than once in a hundred runs.
_BASELINE_RETRIES = 6


@dataclass(frozen=True)
class JudgedCase:
    case: Case
    pictures: dict[str, bytes]
    browser: BrowserIdentity


@dataclass(frozen=True)
class ReplayRunner:
    pool: Pool[Job, ReplayResult]
    sites: dict[Side, ServedBuild]
    accepted: Mapping[str, int | None] = field(default_factory=dict)

    def start(self, side: Side, scenario: Scenario, only: str | None = None) -> Future[ReplayResult]:
        """With `only`, a kind of requirement, no time is spent on the other built-in checks."""
        checks = enabled_checks(scenario)
        return self.pool.submit(ReplayJob(scenario, self.sites[side], checks & {only} if only else checks))

    def play(
        self,
        scenario: Scenario,
        *,
        screenshots: bool,
        about: str = "",
        film_passes: bool = True,
        every_frame: bool = False,
    ) -> JudgedCase:
        """Replays and judges every build. The fingerprint `about` leads, if there are several failures."""
        started = {side: self.start(side, scenario) for side in self.sites}
        replays = {side: replay.result() for side, replay in started.items()}
        _check_one_browser([replay.browser for replay in replays.values()])
        recordings = {side: replay.recording for side, replay in replays.items()}
        judgements = {side: judge(scenario, recording) for side, recording in recordings.items()}
        judgements["candidate"].violations.sort(key=lambda violation: violation.fingerprint != about)
        comparison = compare(scenario, judgements, self.accepted, has_failed=bool(about))
        for _ in range(_BASELINE_RETRIES):
            if about or not _may_be_chance(comparison, replays):
                break
            recording = self.start("baseline", scenario).result().recording
            retried = compare(scenario, judgements | {"baseline": judge(scenario, recording)}, self.accepted)
            if not recording.invalid and len(retried.introduced) < len(comparison.introduced):
                recordings["baseline"], comparison = recording, retried
        if not comparison.exit_code and (reason := explain_untested(scenario, [recordings["candidate"]])):
            comparison.verdict, comparison.sentence = "invalid", one_line(f"The candidate was not tested: {reason}.")
        if blocked := sorted({origin for recording in recordings.values() for origin in recording.blocked}):
            comparison.notes.append(f"Requests that would leave this machine were blocked: {', '.join(blocked)}.")
        comparison.notes += dict.fromkeys(note for recording in recordings.values() for note in recording.notes)
        played = JudgedCase(
            Case(scenario=scenario, recordings=recordings, comparison=comparison), {}, replays["candidate"].browser
        )
        is_wanted = screenshots and (film_passes or comparison.exit_code)
        if is_wanted and all(replay.can_be_repeated for replay in replays.values()):
            self._film(played, brief=not film_passes, every_frame=every_frame)
        return played

    def _film(self, played: JudgedCase, *, brief: bool, every_frame: bool) -> None:
        """In replays of their own, so that taking pictures cannot change a verdict."""
        case, comparison = played.case, played.case.comparison
        scenario, checks = case.scenario, enabled_checks(case.scenario)
        marks = [
            event for each in case.recordings.values() for event in each.timeline if event.source in ("run", "action")
        ]
        length = max((event.t_ms for event in marks), default=0)
        # Time jumps while nothing moves, so the clock's steps are about the pictures that a whole film would take.
        steps = max((event.data["tick"] for event in marks), default=0)
        capture = CapturePlan(
            length_ms=length,
            vital_ms=tuple(violation.shown_at[1] for _, violation in comparison.findings),
            gap_ms=0 if every_frame else length if brief else gap_for(steps, scenario.timing.step_ms),
        )
        jobs: dict[Track, ReplayJob] = {
            side: ReplayJob(scenario, site, checks, capture) for side, site in self.sites.items()
        }
        if comparison.hurried:
            side, calm = comparison.hurried
            jobs["calm"] = ReplayJob(
                vary_scenario(scenario, case.recordings[side], calm), self.sites[side], checks, capture, calm
            )
        replays = {track: self.pool.submit(job) for track, job in jobs.items()}
        _check_one_browser([played.browser, *(replay.result().browser for replay in replays.values())])
        for track, replay in replays.items():
            pictures = case.film.tracks[track] = []
            for done, t_ms, image, glimpse in replay.result().frames:
                path = f"pictures/{hashlib.sha256(image.content).hexdigest()[:16]}.{image.format}"
                played.pictures[path] = image.content
                pictures.append(Picture(t_ms=t_ms, actions_done=done, path=path, glimpse=glimpse))
            if track != "calm" and _course(replay.result().recording) != _course(case.recordings[track]):
                comparison.notes.append(f"The {track}'s pictures are from a replay that went differently.")


def _may_be_chance(comparison: Comparison, replays: dict[Side, ReplayResult]) -> bool:
    """Whether a regression may be an old fault that comes by chance, and that spared the baseline this once.

    After a write, another replay of the baseline proves nothing: it may fail only because the server remembers.
    """
    candidate = replays["candidate"]
    return (
        comparison.verdict == "regression"
        and all(violation.built_in for violation in comparison.introduced)
        and (candidate.scenario.timing.mode == "wall" or bool(candidate.recording.escaped))
        and not any(replay.has_written for replay in replays.values())
    )


def _check_one_browser(browsers: list[BrowserIdentity]) -> None:
    """Workers are compared when they join, but one may be upgraded after that."""
    if len(versions := sorted({browser.version for browser in browsers})) > 1:
        raise InvalidError(f"the browser changed during the run, which used {' and '.join(versions)}; run it again")


def _course(recording: Recording) -> list[tuple[str, object]]:
    """What a picture can be held to, but not when, since in real time no two replays agree on that."""
    latest: dict[str, object] = {}
    course: list[tuple[str, object]] = []
    for event in recording.timeline:
        if event.source in ("geometry", "state"):
            latest[event.key] = event.data.get("rect", event.data.get("value"))
        elif event.key == "run.end" or (event.key == "survey.before" and event.data["settled"]):
            course += [*sorted(latest.items()), ("view", event.data.get("view"))]
    return course
