"""One visit to a page: actions at their times, and then the surveys that the built-in checks need."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from msgspec import structs

from twintrace.browser.actions import Actor
from twintrace.browser.agent import BUNDLED, Agent, PageOptions, RefusedError, page_scripts
from twintrace.browser.engines import OUTSIDE, Engine, PageError, Visit
from twintrace.browser.failed_loads import FailedLoadLog
from twintrace.browser.frame_recorder import CapturePlan, FrameRecorder
from twintrace.browser.guard import RequestGuard
from twintrace.browser.network_policy import NetworkPolicy
from twintrace.browser.router import Router
from twintrace.browser.subresources import SubresourceGate
from twintrace.judge import obstacles
from twintrace.judge.checks import pace
from twintrace.judge.checks.context import CheckContext
from twintrace.model import agent as commands
from twintrace.model.actions import Action, Activate, DoubleClick, Hover, Type, WaitFor
from twintrace.model.results import ControlSpec, Interruption, Recording
from twintrace.model.scenario import Scenario
from twintrace.model.setting import Network, Preferences
from twintrace.model.targets import describe

FIRST_RENDER_MS = 5000
"""How long the first target is waited for. An app may show a spinner or a splash screen as it starts."""
STALL_SECONDS = 60
"""A page that answers, but takes no step for this long, is stuck. It is twice the longest wait for any one thing."""


@cache
def _tab_script() -> str:
    return (BUNDLED / "tab.js").read_text(encoding="utf-8")


@dataclass(frozen=True)
class ServedBuild:
    """A build as it is served, and what its page may do."""

    url: str
    options: PageOptions
    network: NetworkPolicy = NetworkPolicy()
    folder: Path | None = None
    """For work that is spread: the build, if it is nothing but a folder, which any machine can serve."""
    guard: Callable[[tuple[str, ...], bool, tuple[str, ...]], RequestGuard] = RequestGuard


class PageSession:
    """Use it as a context manager, which turns whatever stops the page into the recording's `invalid`."""

    def __init__(
        self, engine: Engine, site: ServedBuild, scenario: Scenario, capture: CapturePlan | None = None
    ) -> None:
        self.frame_recorder = FrameRecorder(engine, capture or CapturePlan())
        self.actions: list[Action] = []
        self.now: float = 0
        self._engine = engine
        self._site = site
        self._scenario = scenario
        self._guard = site.guard(site.network.own_servers, site.network.allow_writes, site.network.allowed_hosts)
        self._guard.is_exploring = site.options.avoid is not None
        self.router = Router(scenario.network or Network(), site.network.traffic)
        self._loads = SubresourceGate(engine, site.url, scenario.timing.mode)
        self.agent = Agent(engine, self._guard, self._respond, site.network.login.secrets if site.network.login else ())
        self._actor = Actor(scenario, engine, self.agent, touch=site.options.touch)
        self._capture = capture
        self._is_logged_in = bool(site.network.login and site.network.login.is_from_file)
        self._caveats: set[str] = set()
        self._refreshes: dict[str, str] = {}
        self._interruption: Interruption | None = None
        self._failed_loads = FailedLoadLog(self._mask)
        self._progress, self._progressed_at = -1, time.monotonic()

    def __enter__(self) -> "PageSession":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        if not isinstance(error, RefusedError | PageError):
            return False
        ended = sum(event.key == "action.end" for event in self.agent.timeline)
        within = self.agent.last_action if isinstance(error, PageError) or self.agent.last_action == ended else None
        self._interruption = Interruption(reason=str(error), action_index=within)
        return True

    def _mask(self, text: str) -> str:
        """An address may hold one of the login's tokens, or what the scenario typed."""
        login = self._site.network.login
        for action in self.actions:
            # As in the page, a letter or two are no secret, and would be found everywhere.
            if isinstance(action, Type) and len(action.text) > 2:
                text = text.replace(action.text, "…")
        return login.masked(text) if login else text

    @property
    def has_written(self) -> bool:
        return self._guard.has_written

    @property
    def recording(self) -> Recording:
        timeline = self._failed_loads.merge_into(self.agent.timeline)
        blocked = sorted(self._guard.blocked)
        obstacles.mark_blocked_errors(timeline, blocked)
        recording = Recording(blocked=blocked, notes=sorted(self._caveats), timeline=timeline)
        interruption = self._explain_interruption(recording)
        # An address may hold one of the login's tokens.
        masked = self._site.network.login.masked if self._site.network.login else str
        if interruption:
            recording.invalid = structs.replace(interruption, reason=masked(interruption.reason))
        else:
            recording.notes += map(masked, self.router.notes())
        return recording

    def _explain_interruption(self, recording: Recording) -> Interruption | None:
        """Why the replay tells nothing about the build, if it does not, with what may help."""
        if write := self._guard.refused_write:
            refusal = f"the page sent {write} to a server that twintrace did not start; --allow-writes permits that"
            return Interruption(reason=refusal, action_index=self.agent.last_action, whole_run=True)
        if reason := obstacles.find_missing_library(recording, self._failed_loads.blocked_scripts):
            return Interruption(reason=reason, whole_run=True)
        if not self._interruption:
            return None
        if status := self._failed_loads.start_status:
            return Interruption(reason=self._describe_refused_start(status))
        hint = obstacles.explain_interruption(self._scenario, recording)
        reason = self._interruption.reason
        return structs.replace(self._interruption, reason=f"{reason}; {hint}" if hint else reason)

    def _describe_refused_start(self, status: int) -> str:
        reason = f"{self._scenario.start_url(self._site.url)} answered {status}"
        if status == 404 and self._scenario.story:
            return f"{reason}; a story needs a build of Storybook, which --project may name"
        if status in (401, 403):
            return f"{reason}; {obstacles.LOG_IN_AGAIN if self._is_logged_in else '--storage-state gives it a login'}"
        return reason

    def open(self) -> None:
        site, scenario = self._site, self._scenario
        login, network = site.network.login, scenario.network or Network()
        is_routed = bool(network.routes) or site.network.traffic is not None
        routing = site.options.routing or ("routed" if is_routed else None)
        options = replace(
            site.options, filming=bool(self._capture), awaits_loads=self._loads.is_careful, routing=routing
        )
        scripts = page_scripts(scenario, options, login)
        url, preferences = scenario.start_url(site.url), scenario.preferences or Preferences()
        self._engine.visit(
            Visit(
                url,
                scripts,
                scenario.viewport,
                site.options.touch,
                self._guard,
                preferences,
                login.cookies if login else (),
                self._caveats,
                self._failed_loads.arrivals,
                _tab_script(),
                self._refreshes,
            )
        )
        self.agent.queue(commands.Start())

    def _respond(self, reply: commands.Reply) -> object:
        self._check_progress(reply)
        match reply.question:
            case commands.Failures() as failures:
                self._failed_loads.place(failures, reply.now)
                if self._failed_loads.start_status:
                    raise RefusedError
                return self._refreshes.get(failures.address.partition("#")[0])
            case commands.Loading():
                return self._loads.finish()
            case commands.Sending(requests=requests):
                return [self.router.handle(request) for request in requests]
            case commands.Receiving(number=number, stub=stub):
                self.router.keep(number, stub)
            case commands.Pose() as pose:
                self.frame_recorder.take(pose, reply.now)
                return self.frame_recorder.pace
            case None:
                self._loads.check()
        return None

    def _check_progress(self, reply: commands.Reply) -> None:
        if reply.progress != self._progress or not reply.busy:
            self._progress, self._progressed_at = reply.progress, time.monotonic()
        elif time.monotonic() - self._progressed_at > STALL_SECONDS:
            self._engine.close()
            raise PageError(f"the page waited for the browser or the network for {STALL_SECONDS} s without a step")

    def play(self, variation: ControlSpec | None = None) -> None:
        """The scenario's main actions. A variation's pauses, and a late first render, push back all that follow."""
        delay: float = 0
        first_aimed = next((action for action in self._scenario.actions if action.aimed_at), None)
        for place, action in enumerate(self._scenario.actions):
            if variation and (place in variation.rest_before or place in variation.idle_before):
                self.advance(action.at + delay)
                self.rest()
                self._idle(self.now + (pace.QUIET_MS if place in variation.idle_before else variation.extra_ms))
                delay = self.now - action.at
            if action is first_aimed:
                delay += self._await_target(action, action.at + delay)
            self.act(action, action.at + delay)

    def _await_target(self, action: Action, at: float) -> float:
        """Goes to the time `at`, and on from there while the action's target is missing. Gives how much further."""
        assert action.aimed_at
        self.advance(at)
        due = self.now
        target = commands.Sought(target=self._scenario.target(action.aimed_at), called=describe(action.aimed_at))
        for_pointer = isinstance(action, Activate | DoubleClick | Hover)
        self.agent.queue(commands.AwaitTarget(target=target, for_pointer=for_pointer, until=due + FIRST_RENDER_MS))
        self.now = max(due, self.agent.flush().now)
        return self.now - due

    def act(self, action: Action, at: float, *, cleanup: bool = False) -> None:
        self.advance(at)
        index = len(self.actions)
        if index == 0 and self._is_logged_in:
            self.agent.queue(commands.DescribeEntrance())
        self.actions.append(action)
        self.agent.queue(
            commands.Begin(index=index, cleanup=cleanup, type=action.type, label=action.label, requires=action.requires)
        )
        self.agent.queue(commands.End(pressed=self._actor.perform(action)))
        if isinstance(action, WaitFor) or self._scenario.timing.mode == "wall":
            self.now = self.agent.flush().now

    def advance(self, to: float) -> None:
        """An overdue action runs at once."""
        self.now = max(self.now, to)
        self.agent.queue(commands.Advance(to=self.now))

    def rest(self) -> None:
        self.now = self.agent.flush(commands.Rest()).now

    def _idle(self, to: float) -> None:
        self.now = max(self.now, to)
        self.agent.queue(commands.Idle(to=self.now))

    def finish(self, variation: ControlSpec | None = None) -> None:
        """Settling, cleanup, settling again, and the last surveys."""
        scenario = self._scenario
        self.advance(self.now + scenario.timing.settle_ms)
        if scenario.cleanup:
            origin = self.now
            self.agent.queue(commands.Mark(phase="cleanup"))
            for action in scenario.cleanup:
                self.act(action, origin + action.at, cleanup=True)
            self.advance(self.now + scenario.timing.settle_ms)
        self.agent.queue(commands.Mark(phase="end"))
        if self._site.options.surveying:
            self._survey(variation)
        self.agent.flush()

    def _survey(self, variation: ControlSpec | None) -> None:
        self.now = self.agent.flush(commands.Rest(), commands.Observe(moment="rested", outline=False)).now
        if self._scenario.timing.mode == "wall" or (self._capture and self._capture.last_ms <= self.now):
            return
        hurried = (
            variation.interruptions
            if variation
            else len(pace.interruptions(CheckContext(self.actions, self.agent.timeline, lambda _: None)))
        )
        delay = pace.longest_delay(hurried)
        horizon = (variation and variation.horizon) or self.now + pace.QUIET_MS + delay
        self._idle(horizon)
        self.agent.queue(commands.Observe(moment="horizon", outline=bool(hurried)))
        if hurried and not (self._capture and self._capture.last_ms <= horizon):
            self._observe_at(horizon + delay, "later")
            self.agent.flush()
            self._engine.move_mouse(OUTSIDE)
            self.agent.queue(commands.Settle(scrolling=False))
            self._observe_at(horizon + 2 * delay, "parked")
            self._observe_at(horizon + 3 * delay, "parked-later")

    def _observe_at(self, t_ms: float, moment: commands.SurveyMoment) -> None:
        self._idle(t_ms)
        self.agent.queue(commands.Observe(moment=moment, outline=True))
