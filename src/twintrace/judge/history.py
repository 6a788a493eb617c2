"""A recording, indexed for the questions that requirements ask."""

import json
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Final, NamedTuple

from twintrace.core.timeline import Event
from twintrace.model.actions import Action, Activate, DoubleClick, Focus, PointerDown, Press, Select, Type
from twintrace.model.base import State
from twintrace.model.results import Drawing
from twintrace.model.scenario import Scenario
from twintrace.model.survey import Box, Subject

UNSET: Final = object()
"""The value of a state key that the page has not published. It is not `None`."""


class IndexedEvent(NamedTuple):
    """An event with its place in the timeline."""

    seq: int
    t: int | float
    tick: int
    data: dict[str, Any]


class RawViolation(NamedTuple):
    """How a requirement was broken. `what` finishes a sentence that starts with the time and the action."""

    at: IndexedEvent
    subject: str
    what: str
    drawing: Drawing = Drawing()
    element: Subject | None = None
    amount: int | None = None
    is_advisory: bool = False
    """It belongs among the `advisories` of a `Judgement`. The fields around it are those of a `Violation`."""
    doubtful: bool = False
    former_subject: str | None = None


class NotJudged(NamedTuple):
    """There was something to judge, and the rule could not. `reason` follows the word "since"."""

    reason: str
    in_doubt: bool = False
    """What the rule saw looked like a fault."""


Findings = Iterator[RawViolation | NotJudged | None]
"""A rule gives one item each time that it has something to judge: `None` if the requirement held."""


@dataclass
class ActionStep:
    """An action as it was performed. `end` is missing if the replay stopped within it."""

    index: int
    action: Action
    start: IndexedEvent
    end: IndexedEvent | None

    @property
    def moves_focus(self) -> bool:
        return isinstance(self.action, Focus | Activate | Press | PointerDown | Type | DoubleClick | Select)


def same(one: object, other: object) -> bool:
    """Equality as in JavaScript, where `true` is not `1`."""
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def shown(value: object) -> str:
    return "unset" if value is UNSET else json.dumps(value, ensure_ascii=False)


def shown_state(state: State) -> str:
    return " and ".join(f"{key} was {shown(value)}" for key, value in state.items())


def value_of(entry: IndexedEvent | None) -> object:
    return entry.data.get("value", UNSET) if entry else UNSET


class History:
    def __init__(self, scenario: Scenario, timeline: list[Event]) -> None:
        self.scenario = scenario
        self.entries = [
            IndexedEvent(seq, event.t_ms, event.data["tick"], event.data) for seq, event in enumerate(timeline)
        ]
        self._by_key: dict[str, list[IndexedEvent]] = defaultdict(list)
        for event, entry in zip(timeline, self.entries, strict=True):
            self._by_key[event.key].append(entry)
        ends = {entry.data["index"]: entry for entry in self["action.end"]}
        actions = scenario.all_actions
        self.steps = [
            ActionStep(index, actions[index], start, ends.get(index))
            for index, start in enumerate(self["action.start"])
        ]
        self.main_steps = self.steps[: len(scenario.actions)]
        # Both are missing from a replay that was cut short, about whose end nothing can be said.
        self.end = next(iter(self["run.end"]), None)
        self.main_end = next(iter(self["run.cleanup"]), self.end)

    def __getitem__(self, key: str) -> list[IndexedEvent]:
        return self._by_key.get(key, [])

    @property
    def published_keys(self) -> list[str]:
        return [key.removeprefix("state.") for key in self._by_key if key.startswith("state.")]

    def before_cleanup(self, key: str) -> list[IndexedEvent]:
        return self.between(key, -1, self.main_end.seq if self.main_end else len(self.entries))

    def between(self, key: str, after: int, before: int) -> list[IndexedEvent]:
        return self[key][self.count_before(key, after + 1) : self.count_before(key, before)]

    def count_before(self, key: str, seq: int) -> int:
        return bisect_left(self[key], seq, key=lambda entry: entry.seq)

    def last_before(self, key: str, seq: int) -> IndexedEvent | None:
        count = self.count_before(key, seq)
        return self[key][count - 1] if count else None

    def first_after(self, key: str, seq: int) -> IndexedEvent | None:
        count = self.count_before(key, seq + 1)
        return self[key][count] if count < len(self[key]) else None

    def first_after_tick(self, tick: int) -> int:
        return bisect_right(self.entries, tick, key=lambda entry: entry.tick)

    def at_time(self, t: float) -> IndexedEvent:
        """The instant `t`, after everything that happened by then."""
        return self.entries[bisect_right(self.entries, t, key=lambda entry: entry.t) - 1]._replace(t=t)

    def just_before(self, entry: IndexedEvent) -> IndexedEvent:
        """The instant of an action's start, but before the action, which is then not to blame."""
        return self.entries[entry.seq - 1]._replace(t=entry.t)

    def value_before(self, key: str, seq: int) -> object:
        return value_of(self.last_before(f"state.{key}", seq))

    def box_at(self, target: str, seq: int) -> Box | None:
        entry = self.last_before(f"geometry.{target}", seq + 1)
        return Box(**entry.data["rect"]) if entry and entry.data["rect"] else None

    def holds_at_tick(self, state: State, tick: int) -> bool:
        """State counts as it is at the end of a tick, so the order of events within one does not matter."""
        seq = self.first_after_tick(tick)
        return all(same(self.value_before(key, seq), value) for key, value in state.items())

    def changes_of(self, state: State) -> list[IndexedEvent]:
        return sorted(entry for key in state for entry in self.before_cleanup(f"state.{key}"))

    def step_at(self, seq: int) -> ActionStep | None:
        """The latest action to have begun."""
        count = self.count_before("action.start", seq + 1)
        return self.steps[count - 1] if count else None

    def next_main_start(self, step: ActionStep) -> IndexedEvent | None:
        return self.main_steps[step.index + 1].start if step.index + 1 < len(self.main_steps) else None
