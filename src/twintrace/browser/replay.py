"""Takes one build through a scenario, and returns what happened."""

import threading
from dataclasses import dataclass
from typing import NamedTuple

from twintrace.browser.acting import Actor
from twintrace.browser.agent import Agent, RefusedError, agent_source, page_scripts
from twintrace.browser.engines import Engine, PageError, Visit
from twintrace.browser.engines.chromium import Chromium
from twintrace.browser.guard import RequestGuard
from twintrace.model import agent as commands
from twintrace.model.actions import WaitFor
from twintrace.model.errors import InvalidError
from twintrace.model.results import Interruption, Recording
from twintrace.model.runs import BrowserIdentity
from twintrace.model.scenario import Mode, Scenario


class Instant(NamedTuple):
    """A time in a replay. Actions take no time, so the number done tells apart the instants around one."""

    actions_done: int
    t_ms: float


@dataclass(frozen=True)
class ReplayJob:
    scenario: Scenario
    url: str
    allowlist: list[str]
    adapter: str | None = None
    own_servers: tuple[str, ...] = ()
    allow_writes: bool = False
    pictures_at: frozenset[Instant] = frozenset()


@dataclass(frozen=True)
class Replay:
    recording: Recording
    pictures: dict[Instant, bytes]
    browser: BrowserIdentity
    can_be_repeated: bool
    """False if another replay would only wait out the same hang, or try the same write."""


class _Playback:
    def __init__(self, job: ReplayJob, engine: Engine) -> None:
        self._job = job
        self._engine = engine
        self._guard = RequestGuard(job.own_servers, job.allow_writes)
        self._agent = Agent(engine, self._guard)
        self._pictures: dict[Instant, bytes] = {}
        self._wanted = sorted(job.pictures_at, reverse=True)
        self._now: float = 0

    def play(self) -> Replay:
        interruption = None
        try:
            self._play()
        except RefusedError as error:
            started = [event.data["index"] for event in self._agent.timeline if event.key == "action.start"]
            ended = [event.data["index"] for event in self._agent.timeline if event.key == "action.end"]
            interruption = Interruption(reason=str(error), action_index=started[-1] if started != ended else None)
            if self._job.pictures_at:
                self._pictures[Instant(len(ended), self._agent.now)] = self._engine.screenshot()
        except PageError as error:
            interruption = Interruption(reason=str(error), action_index=self._agent.last_action)
        if write := self._guard.refused_write:
            reason = f"the page sent {write} to a server that twintrace did not start; --allow-writes permits that"
            interruption = Interruption(reason=reason, action_index=self._agent.last_action, whole_run=True)
        recording = Recording(invalid=interruption, blocked=sorted(self._guard.blocked), timeline=self._agent.timeline)
        can_be_repeated = self._engine.usable and not write and bool(self._agent.timeline)
        return Replay(recording, self._pictures, self._engine.identity, can_be_repeated)

    def _play(self) -> None:
        job, agent, scenario = self._job, self._agent, self._job.scenario
        scripts = page_scripts(scenario, job.allowlist, job.adapter)
        self._engine.visit(Visit(job.url, scripts, scenario.viewport, scenario.uses_touch, self._guard))
        actor = Actor(scenario, self._engine, agent)
        agent.queue(commands.Start())
        origin: float = 0
        for index, action in enumerate(scenario.all_actions):
            cleanup = index >= len(scenario.actions)
            if index == len(scenario.actions):
                origin = self._linger(index)
                agent.queue(commands.Mark(phase="cleanup"))
            self._advance(index, origin + action.at)
            agent.queue(
                commands.Begin(
                    index=index, cleanup=cleanup, type=action.type, label=action.label, requires=action.requires
                )
            )
            agent.queue(commands.End(pressed=actor.perform(action)))
            if isinstance(action, WaitFor) or scenario.timing.mode == "wall":
                self._now = agent.flush().now
        self._linger(len(scenario.all_actions))
        agent.flush(commands.Mark(phase="end"))

    def _linger(self, actions_done: int) -> float:
        self._advance(actions_done, self._now + self._job.scenario.timing.settle_ms)
        return self._now

    def _advance(self, actions_done: int, to: float) -> None:
        """An overdue action runs at once. Pictures are taken without changing where the steps fall."""
        self._now = max(self._now, to)
        last = actions_done == len(self._job.scenario.all_actions)
        while self._wanted and (last or self._wanted[-1] <= (actions_done, self._now)):
            instant = self._wanted.pop()
            self._agent.flush(commands.Advance(to=self._now, pause_at=instant.t_ms))
            self._pictures[instant] = self._engine.screenshot()
        self._agent.queue(commands.Advance(to=self._now, pause_at=None))


class Player:
    """Owns one browser, which is started when it is first needed and again after a page has ruined it."""

    def __init__(self, executable: str, mode: Mode) -> None:
        self._executable = executable
        self._mode = mode
        self.engine: Engine | None = None
        self._closed = False
        self._lock = threading.Lock()

    def __call__(self, job: ReplayJob) -> Replay:
        with self._lock:
            if self._closed:
                raise InvalidError("the browser was closed")
            # The clipboard belongs to the browser, so only a new one is sure to have it empty.
            if self.engine and (not self.engine.usable or job.scenario.pastes):
                self.engine.close()
                self.engine = None
            self.engine = engine = self.engine or Chromium(self._executable, self._mode, agent_source())
        return _Playback(job, engine).play()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self.engine:
                self.engine.close()
