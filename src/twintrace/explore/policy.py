"""Chooses the next move. Pure, and repeatable from its seed.

Interaction bugs come from doing one thing several ways and changing one's mind halfway, so the policy stays with a
control once it has touched it. Across sessions it prefers what has been tried least.
"""

import math
from collections.abc import Mapping
from random import Random
from typing import Literal, NamedTuple, TypeVar

from twintrace.model.survey import Control, Look

Option = TypeVar("Option")
Kind = Literal[
    "click",
    "double-click",
    "hover",
    "focus",
    "type",
    "drag",
    "choose",
    "scroll",
    "key",
    "leave",
    "dismiss",
    "resize",
    "wheel",
]

_WEIGHTS: dict[str, dict[Kind, float]] = {
    "click": {"click": 3, "hover": 0.4, "focus": 0.15, "double-click": 0.1, "drag": 0.05},
    "hover": {"hover": 3},
    "type": {"type": 4},
    "drag": {"drag": 4, "click": 0.3},
    "choose": {"choose": 3},
    "scroll": {"scroll": 0.7},
}
_KEYS = {"Tab": 3, "Shift+Tab": 1.5, "Enter": 2, "Space": 0.7, "Escape": 1, "ArrowDown": 1, "ArrowRight": 0.7}
_MORE_KEYS = {"ArrowUp": 0.4, "ArrowLeft": 0.4, "End": 0.2, "Backspace": 0.3}
_NEW_CONTROL_BONUS = 6


class Move(NamedTuple):
    kind: Kind
    control: Control | None = None
    key: str = ""

    @property
    def name(self) -> str:
        return f"{self.kind} {self.control.key if self.control else self.key}"


class Policy:
    def __init__(self, random: Random, tried: Mapping[str, int], *, touch: bool) -> None:
        self.moves: list[Move] = []
        self._random = random
        self._tried = tried
        self._touch = touch
        self._first_seen: dict[int, int] = {}

    def choose(self, look: Look, *, hurried: bool) -> Move:
        for control in look.controls:
            self._first_seen.setdefault(control.node, len(self.moves))
        hovering = bool(self.moves) and self.moves[-1].kind == "hover"
        covered = look.layers > 0
        groups: list[tuple[float, list[tuple[float, Move]]]] = [
            (1.5 if hurried else 4 if self.moves else 40, self._on_controls(look)),
            (6 if hurried else 2.5, self._again(look)),
            (
                1.2 if look.focus_role else 0.2,
                [(weight, Move("key", key=key)) for key, weight in (_KEYS | _MORE_KEYS).items()],
            ),
            (2.5 if covered else 0, [(1, Move("key", key="Escape"))]),
            (8 if hovering else 0.3, [(1, Move("leave"))]),
            (0 if hurried or self._touch else 0.7 if covered else 0.1, [(1, Move("dismiss"))]),
            (1.5 if covered and not hurried else 0.2, [(1, Move("resize"))]),
            (0 if hurried else 0.5 if covered else 0.1, [(1, Move("wheel"))]),
        ]
        move = self._pick(self._pick([(weight, moves) for weight, moves in groups if moves]))
        self.moves.append(move)
        return move

    def _on_controls(self, look: Look) -> list[tuple[float, Move]]:
        options = []
        for control in look.controls:
            appeared = self._first_seen[control.node]
            bonus = _NEW_CONTROL_BONUS if control.in_layer or 0 < appeared >= len(self.moves) - 1 else 1
            for use in control.uses:
                for kind, weight in _WEIGHTS[use].items():
                    move = Move(kind, control)
                    boost = 4 if self._touch and kind == "drag" else 1
                    options.append((weight * bonus * boost / math.sqrt(1 + self._tried.get(move.name, 0)), move))
        return options

    def _again(self, look: Look) -> list[tuple[float, Move]]:
        """One of the last few moves on a control, or a click on what was only hovered."""
        present = {control.node: control for control in look.controls}
        by_key = {control.key: control for control in look.controls}
        options = []
        recent = [move for move in self.moves if move.control][-3:]
        for weight, move in zip((3, 3, 1), reversed(recent), strict=False):
            assert move.control
            if control := present.get(move.control.node) or by_key.get(move.control.key):
                is_idle = move is self.moves[-1] and move.kind in ("hover", "focus")
                options.append((weight / 3, Move("click", control)) if is_idle else (weight, Move(move.kind, control)))
        return options

    def _pick(self, options: list[tuple[float, Option]]) -> Option:
        return self._random.choices([option for _, option in options], [weight for weight, _ in options])[0]
