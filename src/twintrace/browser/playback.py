"""One visit to a page: actions at their times, and then the surveys that the built-in checks need."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from twintrace.browser.acting import Actor
from twintrace.browser.agent import Agent, PageOptions, RefusedError, page_scripts
from twintrace.browser.camera import Camera, Shoot
from twintrace.browser.engines import OUTSIDE, Engine, PageError, Visit
from twintrace.browser.guard import RequestGuard
from twintrace.browser.loads import LoadKeeper
from twintrace.browser.reach import Reach
from twintrace.browser.routing import Router
from twintrace.judge.checks import pace
from twintrace.judge.checks.trail import Trail
from twintrace.model import agent as commands
from twintrace.model.actions import Action, WaitFor
from twintrace.model.results import Interruption, Recording, Variation
from twintrace.model.scenario import Scenario
from twintrace.model.setting import Network, Preferences


@dataclass(frozen=True)
class Site:
    """A build as it is served, and what its page may do."""

    url: str
    options: PageOptions
    reach: Reach = Reach()
    folder: Path | None = None
    """For work that is spread: the build, if it is nothing but a folder, which any machine can serve."""
    guard: Callable[[tuple[str, ...], bool, tuple[str, ...]], RequestGuard] = RequestGuard


class Playback:
    """Use it as a context manager, which turns whatever stops the page into the recording's `invalid`."""

    def __init__(self, engine: Engine, site: Site, scenario: Scenario, shoot: Shoot | None = None) -> None:
        self.camera = Camera(engine, shoot or Shoot())
        self.actions: list[Action] = []
        self.now: float = 0
        self._engine = engine
        self._site = site
        self._scenario = scenario
        self._guard = site.guard(site.reach.own_servers, site.reach.allow_writes, site.reach.allowed_hosts)
        self.router = Router(scenario.network or Network(), site.reach.traffic)
        self._loads = LoadKeeper(engine, site.url, scenario.timing.mode)
        self.agent = Agent(engine, self._guard, self._respond, site.reach.login.secrets if site.reach.login else ())
        self._actor = Actor(scenario, engine, self.agent, touch=site.options.touch)
        self._shoot = shoot
        self._caveats: set[str] = set()
        self._interruption: Interruption | None = None

    def __enter__(self) -> "Playback":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        if not isinstance(error, RefusedError | PageError):
            return False
        ended = sum(event.key == "action.end" for event in self.agent.timeline)
        within = self.agent.last_action if isinstance(error, PageError) or self.agent.last_action == ended else None
        lacks_story = self._scenario.story and not self.agent.timeline and str(error).endswith("answered 404")
        advice = "; a story needs a build of Storybook, which --project may name" * bool(lacks_story)
        self._interruption = Interruption(reason=f"{error}{advice}", action_index=within)
        return True

    @property
    def recording(self) -> Recording:
        interruption = self._interruption
        if write := self._guard.refused_write:
            reason = f"the page sent {write} to a server that twintrace did not start; --allow-writes permits that"
            interruption = Interruption(reason=reason, action_index=self.agent.last_action, whole_run=True)
        # An address may hold one of the login's tokens.
        masked = self._site.reach.login.masked if self._site.reach.login else str
        return Recording(
            invalid=interruption and structs.replace(interruption, reason=masked(interruption.reason)),
            blocked=sorted(self._guard.blocked),
            notes=[*sorted(self._caveats), *(() if interruption else map(masked, self.router.notes()))],
            timeline=self.agent.timeline,
        )

    def open(self) -> None:
        site, scenario = self._site, self._scenario
        login, network = site.reach.login, scenario.network or Network()
        is_routed = bool(network.routes) or site.reach.traffic is not None
        routing = site.options.routing or ("routed" if is_routed else None)
        options = replace(site.options, filming=bool(self._shoot), awaits_loads=self._loads.is_careful, routing=routing)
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
            )
        )
        self.agent.queue(commands.Start())

    def _respond(self, reply: commands.Reply) -> object:
        match reply.question:
            case commands.Loading():
                return self._loads.finish()
            case commands.Sending(requests=requests):
                return [self.router.handle(request) for request in requests]
            case commands.Receiving(number=number, stub=stub):
                self.router.keep(number, stub)
            case commands.Pose() as pose:
                self.camera.take(pose, reply.now)
                return self.camera.pace
            case None:
                self._loads.check()
        return None

    def play(self, variation: Variation | None = None) -> None:
        """The scenario's main actions. A variation's pauses push back all that follow them."""
        delay: float = 0
        for place, action in enumerate(self._scenario.actions):
            if variation and (place in variation.rest_before or place in variation.idle_before):
                self.advance(action.at + delay)
                self.rest()
                self._idle(self.now + (pace.QUIET_MS if place in variation.idle_before else variation.extra_ms))
                delay = self.now - action.at
            self.act(action, action.at + delay)

    def act(self, action: Action, at: float, *, cleanup: bool = False) -> None:
        self.advance(at)
        index = len(self.actions)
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

    def finish(self, variation: Variation | None = None) -> None:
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

    def _survey(self, variation: Variation | None) -> None:
        self.now = self.agent.flush(commands.Rest(), commands.Observe(moment="rested", outline=False)).now
        if self._scenario.timing.mode == "wall" or (self._shoot and self._shoot.last_ms <= self.now):
            return
        hurried = (
            variation.interruptions
            if variation
            else len(pace.interruptions(Trail(self.actions, self.agent.timeline, lambda _: None)))
        )
        delay = pace.longest_delay(hurried)
        horizon = (variation and variation.horizon) or self.now + pace.QUIET_MS + delay
        self._idle(horizon)
        self.agent.queue(commands.Observe(moment="horizon", outline=bool(hurried)))
        if hurried and not (self._shoot and self._shoot.last_ms <= horizon):
            self._observe_at(horizon + delay, "later")
            self.agent.flush()
            self._engine.move_mouse(OUTSIDE)
            self.agent.queue(commands.Settle(scrolling=False))
            self._observe_at(horizon + 2 * delay, "parked")
            self._observe_at(horizon + 3 * delay, "parked-later")

    def _observe_at(self, t_ms: float, moment: commands.SurveyMoment) -> None:
        self._idle(t_ms)
        self.agent.queue(commands.Observe(moment=moment, outline=True))
