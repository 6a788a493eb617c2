"""Keys, mouse and touch as Chromium's input events."""

from abc import ABC, abstractmethod

from twintrace.browser.engines import OUTSIDE, TouchPhase
from twintrace.browser.engines.devtools import Parameters
from twintrace.model.keys import MODIFIERS, Key, parse_chord
from twintrace.model.survey import Position

_MODIFIER_BITS = {name: 1 << position for position, name in enumerate(MODIFIERS)}
_SHIFT = _MODIFIER_BITS["Shift"]


def _key_event(key: Key, modifiers: int) -> Parameters:
    keypad = key.code.startswith("Numpad")
    location = 3 if keypad else 0 if key.key not in MODIFIERS else 2 if key.code.endswith("Right") else 1
    return {
        "key": key.key,
        "code": key.code,
        "windowsVirtualKeyCode": key.key_code,
        "modifiers": modifiers,
        "location": location,
        "isKeypad": keypad,
    }


class ChromiumInput(ABC):
    def __init__(self) -> None:
        self._forget_input()

    @abstractmethod
    def _dispatch(self, method: str, events: list[Parameters], *, with_frames: str = "") -> None: ...

    def _forget_input(self) -> None:
        self._mouse = OUTSIDE
        self._pressed = self._touching = False

    def _release_input(self) -> None:
        """A scenario may end with the pointer down, and the next page would find the mouse where it was left."""
        if self._pressed:
            self.release_mouse()
        if self._touching:
            self.touch("cancel")
        if self._mouse != OUTSIDE:
            self.move_mouse(OUTSIDE)

    def _mouse_event(self, kind: str, with_frames: str = "", **details: object) -> None:
        held = {
            "buttons": int(self._pressed),
            "button": "left" if self._pressed else "none",
            "force": self._pressed / 2,
        }
        event = {"type": kind, "x": self._mouse.x, "y": self._mouse.y, **held, **details}
        self._dispatch("Input.dispatchMouseEvent", [event], with_frames=with_frames)

    def move_mouse(self, position: Position) -> None:
        self._mouse = position
        self._mouse_event("mouseMoved", "layout")

    def press_mouse(self, clicks: int = 1) -> None:
        self._pressed = True
        self._mouse_event("mousePressed", clickCount=clicks)

    def release_mouse(self, clicks: int = 1) -> None:
        self._pressed = False
        self._mouse_event("mouseReleased", button="left", clickCount=clicks)

    def wheel(self, delta_x: float, delta_y: float) -> None:
        self._mouse_event("mouseWheel", "draw", deltaX=delta_x, deltaY=delta_y)

    def touch(self, phase: TouchPhase, position: Position | None = None) -> None:
        self._touching = position is not None
        event = {"type": f"touch{phase.title()}", "touchPoints": [position] if position else []}
        self._dispatch("Input.dispatchTouchEvent", [event], with_frames="draw")

    def close_picker(self) -> None:
        # The picker takes the press. The release would come after it has closed, and reach the page.
        (escape,) = parse_chord("Escape")
        self._dispatch("Input.dispatchKeyEvent", [{"type": "rawKeyDown", **_key_event(escape, 0)}])

    def press_keys(self, chord: list[Key]) -> None:
        events: list[Parameters] = []
        modifiers = 0
        for key in chord:
            modifiers |= _MODIFIER_BITS.get(key.key, 0)
            # A shortcut types nothing.
            text = "" if modifiers & ~_SHIFT else key.text
            events.append({"type": "keyDown" if text else "rawKeyDown", "text": text, **_key_event(key, modifiers)})
        for key in reversed(chord):
            modifiers &= ~_MODIFIER_BITS.get(key.key, 0)
            events.append({"type": "keyUp", **_key_event(key, modifiers)})
        self._dispatch("Input.dispatchKeyEvent", events)
