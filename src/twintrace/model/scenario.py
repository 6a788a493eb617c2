"""A scenario (`trace.scenario/1`): the steps that both builds go through, and what must hold."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from datetime import datetime
from pathlib import PurePath
from typing import Annotated, Literal
from urllib.parse import urlencode, urljoin

import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from twintrace.core.assertions import TemporalAssertion
from twintrace.core.limits import LARGEST_SCALE, MOST_ACTIONS, MOST_REQUIREMENTS, MOST_STEPS
from twintrace.core.spans import SpanDefinition
from twintrace.model.actions import Action, Pixels, PointerCancel, PointerDown, PointerUp, Press, WaitFor
from twintrace.model.base import Ms, Name, State, Text, Written, convert, decode
from twintrace.model.errors import InvalidError, known
from twintrace.model.keys import parse_chord
from twintrace.model.requirements import Requirement
from twintrace.model.setting import Network, Preferences
from twintrace.model.targets import Target, TargetReference, describe

Mode = Literal["controlled", "wall"]


class FixtureIdentity(Written):
    id: Name
    version: Name


class Viewport(Written, omit_defaults=False):
    width: Pixels = 900
    height: Pixels = 640
    device_scale_factor: (
        Annotated[int, Meta(ge=1, le=LARGEST_SCALE)] | Annotated[float, Meta(ge=1, le=LARGEST_SCALE)]
    ) = 1


class Timing(Written, omit_defaults=False):
    mode: Mode = "controlled"
    step_ms: Annotated[int, Meta(ge=1, le=100)] = 16
    settle_ms: Ms = 500
    now: str | Annotated[int, Meta(ge=0, le=8 * 10**15)] | msgspec.UnsetType = msgspec.UNSET

    def __post_init__(self) -> None:
        self.start_ms()

    def start_ms(self) -> int:
        """`Date.now()` while the page loads. Text is ISO 8601, in the machine's zone unless it names one."""
        if not isinstance(self.now, str):
            return 1000 if self.now is msgspec.UNSET else self.now
        try:
            return round(datetime.fromisoformat(self.now).timestamp() * 1000)
        except ValueError:
            raise ValueError(f'now is "{self.now}", which is not a date such as 2030-01-31T09:00:00Z') from None


class Scenario(Written, omit_defaults=False, kw_only=True):
    editor_schema: str | msgspec.UnsetType = field(default=msgspec.UNSET, name="$schema")
    schema: Literal["trace.scenario/1"] = "trace.scenario/1"
    id: Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9-]*$")] = ""
    description: Annotated[str, Meta(max_length=240)] | msgspec.UnsetType = msgspec.UNSET
    fixture: FixtureIdentity | msgspec.UnsetType = msgspec.UNSET
    path: Annotated[str, Meta(pattern=r"^/([^/\\\s][^\\\x00-\x1f]*)?$")] | msgspec.UnsetType = msgspec.UNSET
    story: Text | msgspec.UnsetType = msgspec.UNSET
    preferences: Preferences | msgspec.UnsetType = msgspec.UNSET
    network: Network | msgspec.UnsetType = msgspec.UNSET
    seed: Annotated[int, Meta(ge=0)] = 1
    initial_state: State = {}
    viewport: Viewport = field(default_factory=Viewport)
    timing: Timing = field(default_factory=Timing)
    targets: Annotated[dict[Name, Target], Meta(max_length=MOST_REQUIREMENTS)] = {}
    requirements: Annotated[list[Requirement], Meta(max_length=MOST_REQUIREMENTS)] = []
    actions: Annotated[list[Action], Meta(min_length=1, max_length=MOST_ACTIONS)]
    cleanup: Annotated[list[Action], Meta(max_length=MOST_ACTIONS)] = []
    span_definitions: list[SpanDefinition] = field(default=[], name="span_definitions")
    temporal_assertions: list[TemporalAssertion] = field(default=[], name="temporal_assertions")

    def target(self, reference: TargetReference) -> Target:
        return self.targets[reference] if isinstance(reference, str) else reference

    def start_url(self, build_url: str) -> str:
        """A path is within the build, which may itself be served under one."""
        path = f"/iframe.html?{urlencode({'id': self.story})}&viewMode=story" if self.story else self.path
        return urljoin(build_url, f".{path}") if path else build_url

    @property
    def all_actions(self) -> list[Action]:
        """Main actions, then cleanup. An action's `index` in a recording is its place in this list."""
        return self.actions + self.cleanup

    @property
    def observed(self) -> dict[str, Target]:
        """The targets whose boxes and focus are recorded, by the name that the timeline gives them."""
        traced = {name: target for name, target in self.targets.items() if target.trace_id}
        required = [target for requirement in self.requirements for target in requirement.targets]
        return traced | {describe(target): self.target(target) for target in required}

    @property
    def state_keys(self) -> list[str]:
        """Every state key that the scenario names, and that the page must therefore publish."""
        keys = [*self.initial_state, *(key for requirement in self.requirements for key in requirement.state_keys)]
        for action in self.all_actions:
            keys += [*action.requests, *action.requires, *getattr(action, "state", ())]
            keys += [action.ack.key] if action.ack else []
        return list(dict.fromkeys(keys))

    @property
    def timed_state_keys(self) -> list[str]:
        """Those that spans and temporal assertions mention. They are recorded, but need not be published."""
        text = msgspec.json.encode([self.span_definitions, self.temporal_assertions]).decode()
        return re.findall(r'"state\.([^"\[]+)', text)

    @property
    def uses_touch(self) -> bool:
        """Only a touch can be cancelled, so one cancel makes every pointer action a touch."""
        return any(isinstance(action, PointerCancel) for action in self.all_actions)

    @property
    def pastes(self) -> bool:
        chords = [parse_chord(action.key) for action in self.all_actions if isinstance(action, Press)]
        return any(len(chord) > 1 and chord[-1].code in ("KeyV", "Insert") for chord in chords)

    @property
    def duration_ms(self) -> int:
        """How long it lasts if its longest wait runs out."""
        waits = [action.timeout_ms for action in self.all_actions if isinstance(action, WaitFor)]
        parts = [actions[-1].at + self.timing.settle_ms for actions in (self.actions, self.cleanup) if actions]
        return sum(parts) + max(waits, default=0)

    def sha256(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()

    def problems(self) -> Iterator[str]:
        """What is wrong beyond the shape of each field."""
        if self.path and self.story:
            yield "a scenario starts at a path or at a story, but not both"
        if self.duration_ms > MOST_STEPS * self.timing.step_ms:
            yield (
                f"it lasts {self.duration_ms:,} ms, which is more than the limit of {MOST_STEPS:,} steps "
                f"of {self.timing.step_ms} ms; shorten it, or raise timing.stepMs"
            )
        for name in self.targets:
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9-]*", name):
                yield f'targets: "{name}" must be a letter followed by letters, digits or hyphens'
        named = dict(self.targets)
        for index, requirement in enumerate(self.requirements):
            for target in requirement.targets:
                yield from self._undeclared(target, f"requirements[{index}]")
                if not isinstance(target, str) and named.setdefault(describe(target), target) != target:
                    yield f'requirements[{index}]: two targets would both be called "{describe(target)}"; declare one'
        pressed = False
        for list_name, actions in (("actions", self.actions), ("cleanup", self.cleanup)):
            for index, action in enumerate(actions):
                place = f"{list_name}[{index}]"
                yield from self._undeclared(action.aimed_at, place)
                if index and action.at < actions[index - 1].at:
                    yield f"{place}: at is {action.at}, which is before the action above it"
                if isinstance(action, PointerDown | PointerUp | PointerCancel):
                    if pressed == isinstance(action, PointerDown):
                        yield f"{place}: {action.type} while the pointer is {'already down' if pressed else 'up'}"
                    pressed = isinstance(action, PointerDown)

    def _undeclared(self, target: TargetReference | None, place: str) -> Iterator[str]:
        if isinstance(target, str) and target not in self.targets:
            yield f'{place}: unknown target "{target}" (declared: {known(self.targets)})'


def starting_at(scenario: Scenario, path: str | None, story: str | None) -> Scenario:
    """For a start that was given as an option."""
    place = {name: value for name, value in (("path", path), ("story", story)) if value is not None}
    checked = convert({**place, "actions": [{"type": "back", "at": 0}]}, Scenario, "the start")
    for problem in checked.problems():
        raise InvalidError(problem)
    return replace(scenario, path=checked.path, story=checked.story)


def parse_scenario(content: bytes, path: PurePath) -> Scenario:
    scenario = decode(content, Scenario, str(path))
    for problem in scenario.problems():
        raise InvalidError(f"{path}: {problem}")
    letters = unicodedata.normalize("NFKD", path.stem).encode("ascii", "ignore").decode().lower()
    return replace(scenario, id=scenario.id or "-".join(re.findall(r"[a-z0-9]+", letters)) or "scenario")
