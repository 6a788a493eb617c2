"""One visit in which the actions are made up on the way. What it did is a scenario that replays the same."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import NamedTuple

from msgspec import structs

from twintrace.browser.page_session import PageSession, ServedBuild
from twintrace.browser.replay import Engines, ReplayResult, run_controls
from twintrace.explore.lead_up import corner_of
from twintrace.explore.policy import Move, Policy
from twintrace.judge.checks import enabled_checks
from twintrace.model import actions
from twintrace.model import agent as commands
from twintrace.model.actions import Action
from twintrace.model.results import ControlSpec, Recording
from twintrace.model.scenario import Scenario
from twintrace.model.setting import Network
from twintrace.model.survey import Control, Look, Position
from twintrace.model.targets import Target, TargetPoint, ViewportPoint

_MAX_MOVES = 14
_GRAIN_MS = 50
_MAX_AIM_MS = 1000
_LOOKS_AFTER_LOAD_MS = (250, 500, 1000, 1500, 2000, 3000, 5000)
_LOOKS_AT_AN_EMPTY_PAGE_MS = (7500, 10_000)
_WAIT_AFTER_NAVIGATION_MS = 1500
"""No action is the cause of a new document's timers, so resting does not wait for them."""
_TEXTS = ("a", "a", "b", "e", "p", "ap", "1", "hello")
_SIZES = ((360, 640), (900, 360), (600, 480), (1280, 800))


class VisitedState(NamedTuple):
    """A settled page, and the calm actions that led to it."""

    path: tuple[Action, ...]
    look: Look
    t_ms: float


@dataclass(frozen=True)
class Session(ReplayResult):
    seen: tuple[VisitedState, ...] = ()
    moves: tuple[str, ...] = ()
    touch: bool = False


@dataclass(frozen=True)
class SessionJob:
    start: Scenario
    """Its actions, if it has any, come first in every session."""
    site: ServedBuild
    seed: str
    path: tuple[Action, ...] = ()
    tried: Mapping[str, int] = field(default_factory=dict)
    cleared: frozenset[str] = frozenset()
    only_look: bool = False
    """Follow the path, waiting for the page before each action, and see what is there."""
    races: bool = False
    """Reverse the order of responses, and try to have two requests on their way at once."""
    ready_ms: float = 0
    """When the page has rendered its controls. Nothing is done before then, apart from the start's own actions."""
    watches_load: bool = False
    """With `only_look`: look again and again over the first seconds."""
    only: str | None = None
    """The one kind of check to spend time on."""

    def __call__(self, engines: Engines) -> Session:
        random = Random(self.seed)
        fixed = [*self.start.actions, *self.path]
        drags = any(isinstance(action, actions.PointerDown) for action in fixed)
        cancels = any(isinstance(action, actions.PointerCancel) for action in fixed)
        touch = cancels or (not drags and not self.only_look and not self.races and random.random() < 0.2)
        options = replace(self.site.options, touch=touch, surveying=not self.only_look)
        network = structs.replace(self.start.network or Network(), order="reversed")
        start = structs.replace(self.start, network=network) if self.races else self.start
        site, engine = replace(self.site, options=options), engines(start)
        with PageSession(engine, site, start) as page:
            walker = _Walker(page, random, Policy(random, self.tried, touch=touch), self.start, touch and not cancels)
            page.open()
            page.play()
            if self.ready_ms:
                page.advance(self.ready_ms)
            walker.follow(self.path, patiently=self.only_look or self.races)
            if self.watches_load:
                walker.watch_load()
            elif self.only_look:
                walker.look_calmly()
            elif self.races:
                walker.race()
            else:
                walker.walk()
            if not self.only_look:
                page.finish()
        scenario = structs.replace(start, actions=page.actions[: walker.main_actions or None])
        checks = frozenset() if self.only_look else enabled_checks(scenario)
        if self.only:
            checks &= {self.only}
        replay = run_controls(engines, engine, site, scenario, page, checks, self._is_wanted)
        moves = tuple(move.name for move in walker.policy.moves)
        return Session(**vars(replay), seen=tuple(walker.seen), moves=moves, touch=touch)

    def _is_wanted(self, variation: ControlSpec, recording: Recording) -> bool:
        """There will be other sessions, so one need not follow up everything, nor what others have."""
        done = sum(companion.variation.purpose == "repeat" for companion in recording.companions)
        is_cleared = bool(variation.topics) and all(
            topic in self.cleared or topic.rpartition(" by ")[0] in self.cleared for topic in variation.topics
        )
        return not is_cleared and not (done and variation.purpose == "repeat")


def time_of_last_new_control(looks: Sequence[VisitedState]) -> float:
    """When a page that was watched as it loaded had shown all its controls. It is 0 if they were there at once."""
    known = {control.key for control in looks[0].look.controls} if looks else set()
    latest: float = 0
    for seen in looks[1:]:
        keys = {control.key for control in seen.look.controls}
        if not keys <= known:
            latest = seen.t_ms
        known |= keys
    return latest


class _Walker:
    def __init__(self, page: PageSession, random: Random, policy: Policy, start: Scenario, owes_cancel: bool) -> None:
        """A scenario's pointer is a finger only if it has a cancel, so a session that uses one `owes_cancel`."""
        self.seen: list[VisitedState] = []
        self.policy = policy
        self.main_actions = 0
        self._page = page
        self._random = random
        self._start = start
        self._owes_cancel = owes_cancel
        self._touch = owes_cancel
        self._has_hurried = False
        self._size = (start.viewport.width, start.viewport.height)

    def follow(self, path: tuple[Action, ...], *, patiently: bool) -> None:
        for action in path:
            if patiently:
                self._page.rest()
            self._do(action, action.at - self._page.now)

    def walk(self) -> None:
        """Calm moves, then in most sessions a burst of hurried ones. Pace is judged by the end, so that comes soon."""
        random = self._random
        burst = random.choice((0, 0, 1, 1, 1, 2, 2, 3))
        calm = random.randint(1, 7) if burst else _MAX_MOVES
        for number in range(_MAX_MOVES):
            look = self._look_in_flight() if number >= calm and burst else None
            if self._has_hurried and not look and random.random() < 0.75:
                break
            burst -= bool(look)
            self._has_hurried |= bool(look)
            seen = look or self.look_calmly()
            if not seen.controls and not self._page.actions:
                return
            self._make(self.policy.choose(seen, hurried=bool(look)), seen)
        if self._owes_cancel:
            self._do(actions.PointerDown(at=0, point=corner_of(self._size[1])), _MAX_AIM_MS)
            self._do(actions.PointerCancel(at=0))
        self.main_actions = len(self._page.actions)

    def race(self) -> None:
        """Calm moves until one makes a request, and then more while that is still unanswered."""
        for _ in range(_MAX_MOVES):
            seen = self.look_calmly()
            self._make(self.policy.choose(seen, hurried=False), seen)
            if self._has_asked() and self._random.random() < 0.75:
                for _ in range(self._random.choice((1, 1, 2))):
                    seen = self._look()
                    self._make(self.policy.choose(seen, hurried=True), seen)
                break
        self.main_actions = len(self._page.actions)

    def _has_asked(self) -> bool:
        """Waits out a debounce, if there is one."""
        page = self._page
        for _ in range(_MAX_AIM_MS // (2 * _GRAIN_MS)):
            page.advance(page.now + 2 * _GRAIN_MS)
            is_busy = page.agent.flush(commands.Sense()).in_flight_ms
            keys = (event.key for event in reversed(page.agent.timeline))
            if (
                has_asked := next(key for key in keys if key in ("network.sent", "action.start")) == "network.sent"
            ) or not is_busy:
                return has_asked
        return False

    def _look(self) -> Look:
        look = self._page.agent.flush(commands.LookAround()).look
        assert look
        return look

    def look_calmly(self) -> Look:
        page = self._page
        if page.actions:
            page.rest()
            if self._has_navigated():
                page.advance(page.now + _WAIT_AFTER_NAVIGATION_MS)
            page.advance((page.now // _GRAIN_MS + 2) * _GRAIN_MS)
        look = self._look()
        if not self._has_hurried:
            self.seen.append(VisitedState(tuple(page.actions[len(self._start.actions) :]), look, page.now))
        return look

    def _has_navigated(self) -> bool:
        keys = (event.key for event in reversed(self._page.agent.timeline))
        return next((key for key in keys if key in ("page.loaded", "action.start")), None) == "page.loaded"

    def watch_load(self) -> None:
        """Looks at a page that is left alone, and for longer if it has no control yet."""
        self.look_calmly()
        began = self._page.now
        for delay in (*_LOOKS_AFTER_LOAD_MS, *_LOOKS_AT_AN_EMPTY_PAGE_MS):
            if delay in _LOOKS_AT_AN_EMPTY_PAGE_MS and self.seen[-1].look.controls:
                break
            self._page.advance(began + delay)
            self.seen.append(VisitedState((), self._look(), self._page.now))

    def _look_in_flight(self) -> Look | None:
        """Goes to some moment before the page would settle. Early moments are as likely as late ones in proportion."""
        left = min(self._page.agent.flush(commands.Sense()).in_flight_ms, _MAX_AIM_MS)
        if left < 20:
            return None
        share = self._random.random()
        delay = 10 * (left / 10) ** share if self._random.random() < 0.4 else left * share
        self._page.advance(self._page.now + max(10, math.floor(delay / 10) * 10))
        return self._look()

    def _do(self, action: Action, after_ms: float = 0) -> None:
        at = round(self._page.now + max(0, after_ms))
        self._page.act(structs.replace(action, at=at), at)
        if isinstance(action, actions.Resize):
            self._size = (action.width, action.height)

    def _make(self, move: Move, look: Look) -> None:
        random, blank = self._random, ViewportPoint(x=look.blank.x, y=look.blank.y)
        if move.control:
            target = self._page.agent.flush(commands.Identify(node=move.control.node)).target
            assert target
            self._use(move, move.control, target)
        elif move.kind == "key":
            self._do(actions.Press(at=0, key=move.key))
        elif move.kind == "leave":
            self._do(actions.Hover(at=0, point=blank))
        elif move.kind == "wheel":
            self._do(actions.Wheel(at=0, point=blank, delta_y=random.choice((120, 240, -120))))
        elif move.kind == "dismiss":
            self._do(actions.PointerDown(at=0, point=blank))
            self._do(actions.PointerUp(at=0), _GRAIN_MS)
        else:
            sizes = [*_SIZES, (self._start.viewport.width, self._start.viewport.height)]
            width, height = random.choice([size for size in sizes if size != self._size])
            self._do(actions.Resize(at=0, width=width, height=height))

    def _use(self, move: Move, control: Control, target: Target) -> None:
        random = self._random
        match move.kind:
            case "drag":
                self._drag(control, target)
            case "type":
                self._do(actions.Type(at=0, target=target, text=random.choice(_TEXTS)))
            case "choose" if control.options:
                self._do(actions.Select(at=0, target=target, value=random.choice(control.options)))
            case "scroll":
                self._do(actions.Wheel(at=0, target=target, delta_y=random.choice((120, 400, -120))))
            case "hover":
                self._do(actions.Hover(at=0, target=target))
            case "double-click":
                self._do(actions.DoubleClick(at=0, target=target))
            case "focus" | "choose" if control.focusable:
                self._do(actions.Focus(at=0, target=target))
            case _:
                self._do(actions.Activate(at=0, target=target))

    def _drag(self, control: Control, target: Target) -> None:
        """Sometimes with a key in the middle, and mostly with a move afterwards that must move nothing."""
        random, box = self._random, control.box
        place = Position(x=box.x + box.w / 2, y=box.y + box.h / 2)

        def somewhere_near() -> ViewportPoint:
            nonlocal place
            across, down = (random.choice((-1, 1)) * random.randint(30, 160) for _ in range(2))
            width, height = self._size
            place = Position(x=min(max(place.x + across, 5), width - 5), y=min(max(place.y + down, 5), height - 5))
            return ViewportPoint(x=round(place.x), y=round(place.y))

        self._do(actions.PointerDown(at=0, point=TargetPoint(target=target, x=0.5, y=0.5)))
        self._do(actions.PointerMove(at=0, point=somewhere_near()), 100)
        if random.random() < 0.4:
            self._do(actions.Press(at=0, key=random.choice(("Escape", "Escape", "Escape", "Tab", "Delete"))), 100)
        self._do(actions.PointerMove(at=0, point=somewhere_near()), 100)
        cancels = self._owes_cancel or (self._touch and random.random() < 0.5)
        self._do(actions.PointerCancel(at=0) if cancels else actions.PointerUp(at=0), 200)
        self._owes_cancel = False
        if random.random() < 0.8:
            self._page.rest()
            self._do(actions.Hover(at=0, point=somewhere_near()), 2 * _GRAIN_MS)
