"""The part of a session that leads up to a violation."""

import math

from msgspec import structs

from twintrace.model.actions import Action, PointerCancel, PointerDown, PointerUp, Resize
from twintrace.model.results import Violation
from twintrace.model.scenario import Scenario
from twintrace.model.targets import ViewportPoint


def corner_of(window_height: int) -> ViewportPoint:
    """A place where a touch is least likely to do anything."""
    return ViewportPoint(x=1, y=window_height - 1)


def cut_after(scenario: Scenario, violation: Violation, *, touch: bool) -> Scenario:
    """Drops the actions that follow the violation.

    A scenario's pointer is a finger only if it has a cancel. So one that was played by `touch` gets a cancel at its
    end, if it has lost its own or stopped before it.
    """
    fixed = sum(action.setup for action in scenario.actions)
    cut = structs.replace(scenario, actions=scenario.actions[: max(1, fixed, violation.actions_done)])
    if not touch or cut.uses_touch:
        return cut
    at = max(cut.actions[-1].at, math.ceil(violation.at.t))
    pointer = [action for action in cut.actions if isinstance(action, PointerDown | PointerUp)]
    heights = [scenario.viewport.height, *(action.height for action in cut.actions if isinstance(action, Resize))]
    ending: list[Action] = [PointerCancel(at=at)]
    if not pointer or isinstance(pointer[-1], PointerUp):
        ending.insert(0, PointerDown(at=at, point=corner_of(heights[-1])))
    return structs.replace(cut, actions=cut.actions + ending)
