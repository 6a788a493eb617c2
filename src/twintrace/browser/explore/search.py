"""Runs sessions on every worker, learns from each, and follows up what they meet.

Session n is planned from the sessions before n minus a window, and results are taken in order. So a seed gives
the same sessions however the work happens to be scheduled.
"""

import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from random import Random

from twintrace.browser.explore.divergence import ControlComparer
from twintrace.browser.explore.session import Session, SessionJob
from twintrace.browser.explore.triage import Confirmed, Triage
from twintrace.browser.replay import Replay
from twintrace.browser.stage import Stage
from twintrace.judge.requirements import judge
from twintrace.model.actions import Action
from twintrace.model.errors import InvalidError
from twintrace.model.exploration import Exploration
from twintrace.model.scenario import Scenario

MOST_FINDINGS = 25
_WINDOW = 8
_SESSIONS_PER_PLACE = 32
_LONGEST_PATH = 12
_SHARE_OF_RACES = 0.4
_SHARE_FROM_A_PATH = 0.35


@dataclass(frozen=True)
class Bounds:
    seconds: float | None
    sessions: int | None


class Search:
    def __init__(
        self,
        stage: Stage,
        start: Scenario,
        result: Exploration,
        cancelled: Callable[[], bool],
        on_finding: Callable[[Confirmed], None],
        on_progress: Callable[[], None],
    ) -> None:
        """It keeps `result` up to date, apart from its findings, which are for `on_finding` to add."""
        self._stage = stage
        self._start = start
        self._result = result
        self._cancelled = cancelled
        self._on_finding = on_finding
        self._on_progress = on_progress
        self._random = Random(result.seed)
        self._triage = Triage(stage, cancelled, result.already_present)
        self._comparer = ControlComparer(stage, start)
        self._pending: deque[Future[Replay]] = deque()
        self._tried: Counter[str] = Counter()
        self._topics: Counter[str] = Counter()
        self._visits: Counter[str] = Counter()
        self._makes_requests = False
        self._paths: dict[str, tuple[Action, ...]] = {}
        self._began = time.monotonic()
        self._escaped: set[str] = set()
        self._blocked: set[str] = set()
        self.stopped_by: str | None = None

    def follow_up(self, replay: Replay) -> None:
        """Looks into each new violation, with the search's clock stopped."""
        violations = judge(replay.scenario, replay.recording).violations
        for violation in violations:
            if (
                len(self._result.findings) < MOST_FINDINGS
                and not self._cancelled()
                and self._triage.is_news(replay, violation)
            ):
                wait(self._pending)
                paused = time.monotonic()
                self._result.seconds = round(paused - self._began, 2)
                if confirmed := self._triage.investigate(replay, violation):
                    self._on_finding(confirmed)
                self._began += time.monotonic() - paused

    def run(self, bounds: Bounds) -> None:
        result, planned = self._result, 0
        while True:
            result.seconds = round(time.monotonic() - self._began, 2)
            out_of_time = bounds.seconds is not None and result.seconds >= bounds.seconds and result.sessions > 0
            if out_of_time or self._cancelled() or self.stopped_by or len(result.findings) >= MOST_FINDINGS:
                self._pending = deque(future for future in self._pending if not future.cancel())
            else:
                # A search of so many sessions must find the same anywhere, so its window cannot follow the pool.
                wanted = self._stage.pool.width if bounds.sessions is None else result.sessions // _SESSIONS_PER_PLACE
                while len(self._pending) < max(_WINDOW, wanted) and planned != bounds.sessions:
                    self._pending.append(self._stage.pool.submit(self._plan(planned)))
                    planned += 1
            if not self._pending:
                break
            session = self._pending.popleft().result()
            assert isinstance(session, Session)
            self._learn(session)
            if session.scenario.actions:
                self.follow_up(session)
            self._on_progress()
        self._conclude()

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
        return SessionJob(
            self._start, self._stage.sites["candidate"], seed, path, dict(self._tried), cleared, races=races
        )

    def _learn(self, session: Session) -> None:
        recording, result = session.recording, self._result
        if recording.invalid and (recording.invalid.whole_run or not (result.sessions or session.seen)):
            self.stopped_by = self.stopped_by or f"The candidate could not be explored: {recording.invalid.reason}."
        elif not result.sessions and not session.seen[0].look.controls:
            raise InvalidError("the page has nothing to act on: no control is visible and enabled")
        elif recording.invalid and not session.can_be_repeated and session.scenario.actions:
            note = f"After {session.scenario.actions[-1].label}, {recording.invalid.reason}."
            self.stopped_by = self.stopped_by or note
        result.sessions += 1
        self._makes_requests |= any(event.key == "network.sent" for event in recording.timeline)
        result.actions += sum(event.key == "action.end" for event in recording.timeline)
        self._escaped.update(recording.escaped)
        self._blocked.update(recording.blocked)
        self._tried.update(session.moves)
        self._topics.update(topic for companion in recording.companions for topic in companion.variation.topics)
        for seen in session.seen:
            state = seen.look.state
            self._visits[state] += 1
            # A finger in a path would need the session's cancel to come with it.
            has_drag = any(action.type == "pointerDown" for action in seen.path)
            if not has_drag and len(seen.path) <= min(_LONGEST_PATH, len(self._paths.get(state, seen.path))):
                self._paths[state] = seen.path
            if not has_drag and not self.stopped_by and not self._cancelled():
                self._comparer.consider(seen)

    def _conclude(self) -> None:
        result = self._result
        result.divergences = [*self._comparer.differences.values(), *self._triage.divergences]
        result.notes += [
            f"Seen once, but it did not come back every time: {each}" for each in self._triage.unconfirmed.values()
        ]
        if len(result.findings) >= MOST_FINDINGS:
            result.notes.append(f"The search stopped at {MOST_FINDINGS} findings.")
        if self._escaped:
            result.notes.append(f"Escaped the clock: {', '.join(sorted(self._escaped))}")
        if self._blocked:
            result.notes.append(
                f"Requests that would leave this machine were blocked: {', '.join(sorted(self._blocked))}."
            )
