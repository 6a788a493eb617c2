"""Runs sessions on every worker, learns from each, and follows up what they meet.

Session n is planned from the sessions before n minus a window, and results are taken in order. So a seed gives
the same sessions however the work happens to be scheduled.
"""

import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from random import Random

from msgspec import structs

from twintrace.browser.replay import ReplayResult
from twintrace.explore.cancellation import CancellablePool, SearchCancelledError, await_replay
from twintrace.explore.divergence import ControlComparer
from twintrace.explore.evidence import Found, ObservedViolation
from twintrace.explore.gaps import Gaps
from twintrace.explore.session import Session, SessionJob, time_of_last_new_control
from twintrace.explore.triage import Triage
from twintrace.judge.obstacles import explain_interruption
from twintrace.judge.requirements import judge
from twintrace.judge.verdict import compare
from twintrace.model.actions import Action, Press
from twintrace.model.errors import InvalidError
from twintrace.model.exploration import Exploration
from twintrace.model.results import Judgement
from twintrace.model.scenario import Scenario
from twintrace.scenarios.runner import ReplayRunner

MAX_FINDINGS = 25
_WINDOW = 8
_SESSIONS_PER_PLACE = 32
_MAX_PATH_LENGTH = 12
_SHARE_OF_RACES = 0.4
_SHARE_FROM_A_PATH = 0.35
_EARLY_SESSION_EVERY = 4
"""On a page that goes on rendering, some sessions still act at once. So do people, and some controls do not stay."""
_SECONDS_FOR_RUNNING_SESSIONS = 2
"""How long a search that is cut short waits for them, since one may have just seen something."""


@dataclass(frozen=True)
class Bounds:
    seconds: float | None
    sessions: int | None


class Search:
    def __init__(
        self,
        runner: ReplayRunner,
        start: Scenario,
        result: Exploration,
        cancelled: Callable[[], bool],
        on_finding: Callable[[Found, ReplayRunner], None],
        on_progress: Callable[[], None],
    ) -> None:
        """It keeps `result` up to date, apart from its findings, which are for `on_finding` to add.

        That is given a runner on which every wait raises `SearchCancelledError` once the search is cancelled.
        """
        self._pool = runner.pool
        self._runner = replace(runner, pool=CancellablePool(runner.pool, cancelled))
        self._start = start
        self._result = result
        self._cancelled = cancelled
        self._on_finding = on_finding
        self._on_progress = on_progress
        self._random = Random(result.seed)
        self._triage = Triage(self._runner, cancelled, result.already_present)
        self._comparer = ControlComparer(self._runner, start)
        self._gaps = Gaps(start)
        self._pending: deque[tuple[SessionJob, Future[ReplayResult]]] = deque()
        self._unexamined: list[ObservedViolation] = []
        self._tried: Counter[str] = Counter()
        self._topics: Counter[str] = Counter()
        self._visits: Counter[str] = Counter()
        self._makes_requests = False
        self._paths: dict[str, tuple[Action, ...]] = {}
        self._began = time.monotonic()
        self._ready_ms: float = 0
        self._first_control_ms: float = 0
        self.stopped_by: str | None = None
        """Why the search cannot give a pass."""

    def run(self, bounds: Bounds, given: Scenario | None = None) -> None:
        """`given` is the scenario that the start was made from, which is judged first."""
        try:
            self._on_progress()
            if given:
                self._judge_given(given)
            self._watch_load()
            self._search(bounds)
            for found in self._triage.settle_suspects():
                self._keep(found)
            self.stopped_by = self.stopped_by or self._gaps.reason_for_no_verdict()
        except SearchCancelledError:
            self._keep_what_was_seen()
        result = self._result
        result.divergences += [*self._comparer.differences.values(), *self._triage.divergences]
        result.notes += [*self._triage.notes, *self._gaps.notes()]
        if self._is_full:
            result.notes.append(f"The search stopped at {MAX_FINDINGS} findings.")

    @property
    def _is_full(self) -> bool:
        return len(self._result.findings) >= MAX_FINDINGS

    def _judge_given(self, given: Scenario) -> None:
        started = {side: self._runner.start(side, given) for side in self._runner.sites}
        replays = {side: future.result() for side, future in started.items()}
        judgements = {side: judge(given, replay.recording) for side, replay in replays.items()}
        comparison = compare(given, judgements, self._runner.accepted)
        if comparison.verdict == "diverged":
            self._result.divergences.append(comparison.sentence)
        self._gaps.add(judgements["candidate"], replays["candidate"].recording)
        self._unexamined += _evidence_in(replays["candidate"], judgements["candidate"])
        self._follow_up()

    def _watch_load(self) -> None:
        """Learns when both builds have rendered their controls, and that there is something to explore."""
        start = structs.replace(self._start, requirements=[])
        started = {
            side: self._runner.pool.submit(SessionJob(start, site, "", only_look=True, watches_load=True))
            for side, site in self._runner.sites.items()
        }
        visits = {side: _as_session(future.result()) for side, future in started.items()}
        self._ready_ms = self._comparer.ready_ms = max(time_of_last_new_control(each.seen) for each in visits.values())
        for side, visit in visits.items():
            invalid = visit.recording.invalid
            if invalid and side == "baseline" and start.actions and not invalid.whole_run:
                self._result.divergences.append(f"The baseline cannot follow to the start: {invalid.reason}.")
            elif invalid and (invalid.whole_run or not visit.seen):
                self.stopped_by = f"The {side} could not be explored: {invalid.reason}."
        candidate = visits["candidate"]
        self._gaps.add_looks(candidate.seen)
        times = [seen.t_ms for seen in candidate.seen if seen.look.controls]
        if times:
            self._first_control_ms = times[0]
        elif not (candidate.recording.invalid and candidate.recording.invalid.whole_run):
            self._examine_empty_page()

    def _examine_empty_page(self) -> None:
        """An error may be what kept the page from rendering. A scenario needs an action, so it gets an idle one."""
        actions = self._start.actions or [Press(at=0, key="Shift")]
        replay = self._runner.start("candidate", structs.replace(self._start, actions=actions)).result()
        self._unexamined += _evidence_in(replay, judge(replay.scenario, replay.recording))
        self._follow_up()
        reason = "the page has nothing to act on: no control is visible and enabled"
        if hint := explain_interruption(replay.scenario, replay.recording):
            reason = f"{reason}; {hint}"
        if not self._result.findings and not self.stopped_by:
            raise InvalidError(". ".join([reason, *self._gaps.notes()]))
        self.stopped_by = self.stopped_by or f"The candidate could not be explored: {reason}."

    def _search(self, bounds: Bounds) -> None:
        result, planned = self._result, 0
        while True:
            result.seconds = round(time.monotonic() - self._began, 2)
            out_of_time = bounds.seconds is not None and result.seconds >= bounds.seconds and result.sessions > 0
            if out_of_time or self.stopped_by or self._is_full:
                self._drop_waiting_sessions()
            else:
                # A search of so many sessions must find the same anywhere, so its window cannot follow the pool.
                wanted = self._pool.width if bounds.sessions is None else result.sessions // _SESSIONS_PER_PLACE
                while len(self._pending) < max(_WINDOW, wanted) and planned != bounds.sessions:
                    job = self._plan(planned)
                    self._pending.append((job, self._pool.submit(job)))
                    planned += 1
            if not self._pending:
                return
            job, future = self._pending[0]
            session = _as_session(await_replay(future, self._cancelled))
            self._pending.popleft()
            self._count(session, job)
            self._learn(session, job)
            self._follow_up()
            self._on_progress()

    def _drop_waiting_sessions(self) -> None:
        self._pending = deque((job, future) for job, future in self._pending if not future.cancel())

    def _plan(self, number: int) -> SessionJob:
        path: tuple[Action, ...] = ()
        if self._paths and self._random.random() < _SHARE_FROM_A_PATH:
            state = self._random.choices(list(self._paths), [1 / self._visits[state] for state in self._paths])[0]
            path = self._paths[state]
        # Each suspicion is looked into twice, since what came before may matter, and not at all once it is proved.
        cleared = frozenset(topic for topic, count in self._topics.items() if count >= 2)
        cleared |= {finding.fingerprint.split("/", 2)[2] for finding in self._result.findings}
        seed = f"{self._result.seed} {number}"
        # The actions of a start were timed for the network as it is.
        races = self._makes_requests and not self._start.actions and self._random.random() < _SHARE_OF_RACES
        is_early = not path and (number + 1) % _EARLY_SESSION_EVERY == 0
        ready_ms = min(self._first_control_ms, self._ready_ms) if is_early else self._ready_ms
        site = self._runner.sites["candidate"]
        return SessionJob(self._start, site, seed, path, dict(self._tried), cleared, races=races, ready_ms=ready_ms)

    def _count(self, session: Session, job: SessionJob) -> None:
        """Takes in what a session did and met. That needs no replay, so it cannot be cut short."""
        judgement = judge(session.scenario, session.recording)
        self._result.sessions += 1
        self._result.actions += sum(event.key == "action.end" for event in session.recording.timeline)
        self._gaps.add(judgement, session.recording)
        self._gaps.add_looks(session.seen)
        self._unexamined += _evidence_in(session, judgement, job)

    def _learn(self, session: Session, job: SessionJob) -> None:
        """Notes what later sessions are planned from, and compares the builds' controls along the way."""
        recording = session.recording
        if recording.invalid and recording.invalid.whole_run:
            self.stopped_by = self.stopped_by or f"The candidate could not be explored: {recording.invalid.reason}."
        elif recording.invalid and not session.can_be_repeated and session.scenario.actions:
            note = f"After {session.scenario.actions[-1].label}, {recording.invalid.reason}."
            self.stopped_by = self.stopped_by or note
        self._makes_requests |= any(event.key == "network.sent" for event in recording.timeline)
        self._tried.update(session.moves)
        self._topics.update(topic for companion in recording.companions for topic in companion.variation.topics)
        # Two builds need not be equally far at a moment when they are still loading.
        if job.ready_ms < self._ready_ms:
            return
        for seen in session.seen:
            state = seen.look.state
            self._visits[state] += 1
            # A finger in a path would need the session's cancel to come with it.
            has_drag = any(action.type == "pointerDown" for action in seen.path)
            if not has_drag and len(seen.path) <= min(_MAX_PATH_LENGTH, len(self._paths.get(state, seen.path))):
                self._paths[state] = seen.path
            if not has_drag and not self.stopped_by:
                self._comparer.consider(seen)

    def _follow_up(self) -> None:
        """Looks into each new violation that is `_unexamined`, with the search's clock stopped."""
        self._unexamined = [each for each in self._unexamined if self._triage.is_news(each) and not self._is_full]
        if not self._unexamined:
            return
        for _, future in self._pending:
            await_replay(future, self._cancelled)
        paused = time.monotonic()
        self._result.seconds = round(paused - self._began, 2)
        self._unexamined = self._triage.set_aside_old_errors(self._unexamined)
        while self._unexamined:
            evidence = self._unexamined[0]
            found = self._triage.investigate(evidence) if self._triage.is_news(evidence) and not self._is_full else None
            del self._unexamined[0]
            if found:
                self._keep(found)
        self._began += time.monotonic() - paused

    def _keep(self, found: Found) -> None:
        if not self._is_full:
            self._on_finding(found, self._runner)

    def _keep_what_was_seen(self) -> None:
        """Ends a search that was cut short. Each violation that it had not yet explained is saved as it was seen."""
        self._drop_waiting_sessions()
        wait([future for _, future in self._pending], _SECONDS_FOR_RUNNING_SESSIONS)
        for job, future in self._pending:
            if future.done() and not future.exception():
                self._count(_as_session(future.result()), job)
        for evidence in self._unexamined:
            if self._triage.is_news(evidence):
                self._triage.note_unexamined(evidence)
        for found in self._triage.unsettled():
            self._keep(found)
        self.stopped_by = self.stopped_by or f"The search was cut short after {self._result.effort}."


def _as_session(replay: ReplayResult) -> Session:
    assert isinstance(replay, Session)
    return replay


def _evidence_in(replay: ReplayResult, judgement: Judgement, job: SessionJob | None = None) -> list[ObservedViolation]:
    touch = replay.touch if isinstance(replay, Session) else replay.scenario.uses_touch
    violations = judgement.violations + judgement.advisories if replay.scenario.actions else []
    # What follows a refused write or a blocked script is our own doing.
    if judgement.invalid and judgement.invalid.whole_run:
        stop = judgement.invalid.action_index
        violations = [each for each in violations if stop is not None and each.actions_done <= stop]
    return [ObservedViolation(replay, judgement, violation, touch, job) for violation in violations]
