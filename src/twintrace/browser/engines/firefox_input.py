"""Keys, mouse and touch as WebDriver's actions."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from twintrace.browser.engines import OUTSIDE, PageError, TouchPhase
from twintrace.browser.engines.proxied import Proxied
from twintrace.model.keys import Key
from twintrace.model.survey import Position

# https://w3c.github.io/webdriver/#keyboard-actions
_RUNS = {
    0xE003: "Backspace Tab",
    0xE006: "Enter NumpadEnter ShiftLeft ControlLeft AltLeft Pause Escape Space PageUp PageDown End Home ArrowLeft "
    "ArrowUp ArrowRight ArrowDown Insert Delete",
    0xE01A: " ".join(f"Numpad{digit}" for digit in range(10)) + " NumpadMultiply NumpadAdd",
    0xE027: "NumpadSubtract NumpadDecimal NumpadDivide",
    0xE031: " ".join(f"F{number}" for number in range(1, 13)) + " MetaLeft",
    0xE050: "ShiftRight ControlRight AltRight MetaRight",
}
_CHARACTERS = {code: chr(point) for first, run in _RUNS.items() for point, code in enumerate(run.split(), first)}


def _character(key: Key) -> str:
    if key.code not in _CHARACTERS and len(key.key) > 1:
        raise PageError(f"the key {key.key} cannot be pressed in Firefox")
    return _CHARACTERS.get(key.code, key.key)


class FirefoxInput(Proxied):
    _mouse = OUTSIDE
    _size = (0, 0)

    @abstractmethod
    def _perform(self, source: dict[str, Any]) -> None: ...

    def _point(self, kind: str, *actions: Mapping[str, object]) -> None:
        self._perform({"type": "pointer", "id": kind, "parameters": {"pointerType": kind}, "actions": actions})

    def _move_to(self, position: Position) -> dict[str, object]:
        """WebDriver refuses a point outside the window, except on its far edges, where there is nothing to hit."""
        width, height = self._size
        x, y = (
            (width, height)
            if position == OUTSIDE
            else (min(max(position.x, 0), width), min(max(position.y, 0), height))
        )
        if position != OUTSIDE and (x, y) != (position.x, position.y):
            self._state("Firefox cannot move a pointer out of the window, so it stopped at the edge.")
        return {"type": "pointerMove", "x": x, "y": y}

    def move_mouse(self, position: Position) -> None:
        self._mouse = position
        self._point("mouse", self._move_to(position))

    def press_mouse(self, clicks: int = 1) -> None:
        if clicks > 1:
            self._state(
                "In Firefox a double click was two real clicks and an imitated dblclick, which selects no text."
            )
            self._imitate(second=True)
        self._point("mouse", {"type": "pointerDown", "button": 0})

    def release_mouse(self, clicks: int = 1) -> None:
        self._point("mouse", {"type": "pointerUp", "button": 0})
        if clicks > 1:
            self._imitate()

    def wheel(self, delta_x: float, delta_y: float) -> None:
        numbers = {"x": self._mouse.x, "y": self._mouse.y, "deltaX": delta_x, "deltaY": delta_y}
        scroll = {"type": "scroll", **{name: round(number) for name, number in numbers.items()}}
        self._perform({"type": "wheel", "id": "wheel", "actions": [scroll]})

    def touch(self, phase: TouchPhase, position: Position | None = None) -> None:
        if phase == "cancel":
            self._state("Firefox cannot cancel a touch, so the finger was lifted and the page was told of a cancel.")
            self._imitate(cancel=True)
        moves = [self._move_to(position)] if position else []
        presses = [] if phase == "move" else [{"type": "pointerDown" if position else "pointerUp", "button": 0}]
        self._point("touch", *moves, *presses)
        if phase == "cancel":
            self._imitate()

    def press_keys(self, chord: list[Key]) -> None:
        if chord[-1].key == "Tab":
            # Focus that has left by the last control comes back by the first, as in the other engines.
            self.evaluate("(document.hasFocus() || window.focus(), '')")
        strokes = [("keyDown", key) for key in chord] + [("keyUp", key) for key in reversed(chord)]
        actions = [{"type": kind, "value": _character(key)} for kind, key in strokes]
        self._perform({"type": "key", "id": "keyboard", "actions": actions})
