"""A recording as the built-in checks read it: actions, with a survey of the page before each and after the last."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import msgspec

from twintrace.core.timeline import Event
from twintrace.judge.history import Findings, IndexedEvent, NotJudged
from twintrace.model.actions import Action, Activate, DoubleClick, Focus, Hover, PointerMove, Press, Type
from twintrace.model.results import ControlSpec, Recording
from twintrace.model.scenario import Scenario
from twintrace.model.survey import Box, Landing, Layer, Survey, Whereabouts

Fetch = Callable[[ControlSpec], list[Event] | None]
"""Gives the timeline of a variation: by replaying it, or from a saved recording. `None` if it is not to be had."""

LOADING, NO_CONTROL = "loading", "the page"
"""What a fingerprint says for the place of something that no action set off, or one that landed on no control."""

_OPENING_KEYS = ("Enter", "Space", " ", "ArrowDown")


@dataclass(frozen=True)
class PerformedAction:
    index: int
    action: Action
    t: float
    interrupted_motion: bool
    had_effect: bool
    landed: Landing | None


@dataclass(frozen=True)
class Checkpoint:
    """A survey, taken once `done` actions had been done."""

    entry: IndexedEvent
    done: int
    page: Survey

    def control(self, key: str) -> Whereabouts | None:
        return next((control for control in self.page.controls if control.key == key), None)

    def layer(self, like: Layer) -> Layer | None:
        return next((layer for layer in self.page.layers if layer.node == like.node), None)


@dataclass(frozen=True)
class Opening:
    """A layer, the action that brought it up, and the control that the action landed on."""

    layer: Layer
    act: PerformedAction
    opener: Landing


class CheckContext:
    def __init__(
        self,
        actions: list[Action],
        timeline: list[Event],
        fetch: Fetch,
        *,
        in_real_time: bool = False,
    ) -> None:
        self.actions = actions
        self.in_real_time = in_real_time
        self.acts: list[PerformedAction] = []
        self.stops: list[Checkpoint] = []
        self.errors: list[IndexedEvent] = []
        self.overtaken: set[int] = set()
        self.reordered: set[int] = set()
        """The actions whose requests were answered before an earlier one."""
        self.last: dict[str, Checkpoint] = {}
        """The surveys after the scenario's end, by their moment."""
        self._fetch = fetch
        start: Event | None = None
        for seq, event in enumerate(timeline):
            entry = IndexedEvent(seq, event.t_ms, event.data["tick"], event.data)
            if event.source == "survey":
                stop = self.last[event.event] = Checkpoint(entry, len(self.acts), msgspec.convert(event.data, Survey))
                if event.event in ("before", "rested", "horizon"):
                    self.stops.append(stop)
            elif event.key == "action.start":
                start = event
            elif event.key == "action.end" and start:
                landed = msgspec.convert(event.data.get("landed"), Landing | None)
                index, moving, effect = len(self.acts), start.data.get("moving"), event.data.get("effect")
                self.acts.append(PerformedAction(index, actions[index], start.t_ms, bool(moving), bool(effect), landed))
            elif event.key == "action.overtaken":
                self.overtaken.add(event.data["index"])
            elif event.key == "action.reordered":
                self.reordered.add(event.data["index"])
            elif event.key == "page.error":
                self.errors.append(entry)

    @classmethod
    def of(cls, scenario: Scenario, recording: Recording, fetch: Fetch | None = None) -> "CheckContext":
        def saved(variation: ControlSpec) -> list[Event] | None:
            return next((each.timeline for each in recording.companions if each.variation == variation), None)

        is_wall = scenario.timing.mode == "wall"
        return cls(scenario.all_actions, recording.timeline, fetch or saved, in_real_time=is_wall)

    def vary(self, variation: ControlSpec) -> "CheckContext | None":
        """The context of a control run. It can be varied in turn if its steps are the first of the scenario's."""
        timeline = self._fetch(variation) if self.is_complete else None
        if timeline is None:
            return None
        return CheckContext([self.actions[step] for step in variation.steps], timeline, self._fetch)

    def missing_variation(self, *, in_doubt: bool) -> Findings:
        """What to say if `vary` gave nothing. On the held clock, the replay stopped or the suspicion is an old one."""
        if self.in_real_time and self.is_complete:
            yield NotJudged("it needs a control experiment, which wall mode cannot do", in_doubt)

    def unsettled_end(self) -> Findings:
        """What to say, for a check that judges only a settled page, if it never saw where the last action led."""
        ends = [stop for stop in self.stops if stop.done == len(self.acts)]
        if self.is_complete and not any(stop.page.settled for stop in ends):
            # In real time the page is watched too briefly to tell every harmless loop from work that is stuck.
            yield NotJudged("the page never settled after the last action", in_doubt=not self.in_real_time)

    def steady_view(self, stop: Checkpoint) -> str:
        """How the page looked at a stop, but for what keeps changing by itself. Its dialogs and menus always count."""
        views = self.last["horizon"].page.steady_views if "horizon" in self.last else {}
        layers = [layer.role for layer in stop.page.layers if layer.role]
        return f"{views.get(stop.page.view, stop.page.view)} {layers}"

    @property
    def is_complete(self) -> bool:
        return "rested" in self.last

    @property
    def at_rest(self) -> list[Checkpoint]:
        """A page may be any way that it likes while it moves, or in the middle of a drag."""
        return [stop for stop in self.stops if stop.page.settled and not stop.page.pressed]

    def between(self, earlier: Checkpoint, later: Checkpoint) -> list[PerformedAction]:
        return self.acts[earlier.done : later.done]

    def landing_of(self, index: int) -> Landing | None:
        return self.acts[index].landed if 0 <= index < len(self.acts) else None

    def place_of(self, index: int) -> str:
        """What an action was done to, for a fingerprint. Unlike its index, this outlasts shrinking."""
        if not 0 <= index < len(self.acts):
            return LOADING
        return landed.key if (landed := self.acts[index].landed) else NO_CONTROL

    def box_acted_on(self, index: int) -> Box | None:
        """Where the control that an action landed on was, once the action was over."""
        control = self.stops[index + 1].control(self.place_of(index)) if 0 <= index < len(self.stops) - 1 else None
        return control.box if control else None

    @cached_property
    def openings(self) -> list[list[Opening]]:
        """For each stop, its layers whose opener is known for sure."""
        found: list[list[Opening]] = [[]]
        for before, stop in zip(self.stops, self.stops[1:], strict=False):
            known = {opening.layer.node: opening for opening in found[-1]}
            act = self.acts[before.done] if stop.done > before.done else None
            opener = act.landed if act and _can_open(act.action) and (before.page.settled or act.had_effect) else None
            found.append([])
            for layer in stop.page.layers:
                earlier = before.layer(layer)
                # One tooltip or menu may serve many controls, with other content for each.
                if earlier and earlier.share and (earlier.key == layer.key or layer.role not in ("tooltip", "menu")):
                    if opening := known.get(layer.node):
                        found[-1].append(Opening(layer, opening.act, opening.opener))
                elif act and opener and stop.control(opener.key):
                    found[-1].append(Opening(layer, act, opener))
        return found

    def dragged(self, earlier: int, later: int) -> bool:
        """Whether something was dragged between two counts of actions done."""
        steps = zip(self.acts[earlier:later], self.stops[earlier:later], strict=False)
        return any(isinstance(act.action, PointerMove) and stop.page.pressed for act, stop in steps)


def _can_open(action: Action) -> bool:
    opens_by_key = isinstance(action, Press) and action.key in _OPENING_KEYS
    return opens_by_key or isinstance(action, Activate | DoubleClick | Hover | Focus | Type)
