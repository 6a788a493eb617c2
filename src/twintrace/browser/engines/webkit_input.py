"""Keys and the mouse as GDK's input events, which WebKit cannot tell from a person's."""

import ctypes
import time
from collections.abc import Callable
from ctypes import byref, c_int, c_uint

from twintrace.browser.engines.webkit_library import KeyEvent, Library, PointerEvent, ScrollEvent

_MOTION, _BUTTON_PRESS, _BUTTON_RELEASE, _KEY_PRESS, _KEY_RELEASE, _SCROLL = 3, 4, 7, 8, 9, 31
_SMOOTH_SCROLL = 4
_BUTTON_MASK = 1 << 8
_MODIFIER_MASKS = {"Shift": 1, "Control": 1 << 2, "Alt": 1 << 3, "Meta": 1 << 28}
_NO_SUCH_KEY = 0xFFFFFF
_KEYSYMS = {"Backspace": "BackSpace", "Enter": "Return", "CapsLock": "Caps_Lock", "PageUp": "Page_Up"}
_KEYSYMS |= {"PageDown": "Page_Down", "PrintScreen": "Print", "ContextMenu": "Menu", "NumLock": "Num_Lock"}
_KEYSYMS |= {"ScrollLock": "Scroll_Lock", "AltGraph": "ISO_Level3_Shift"}


def _keysym(key: str, code: str) -> str:
    if key in _MODIFIER_MASKS:
        return f"{key}_{'R' if code.endswith('Right') else 'L'}"
    if code.startswith("Numpad"):
        return f"KP_{code.removeprefix('Numpad')}"
    return _KEYSYMS.get(key, key.removeprefix("Arrow"))


class GdkInput:
    def __init__(self, library: Library, view: int, await_page: Callable[[], None]) -> None:
        self._library = library
        self._view = view
        self._await_page = await_page
        self._display = library.gdk_display_get_default()
        self._seat = library.gdk_display_get_default_seat(self._display)
        self._mouse = (-1.0, -1.0)
        self._state = 0

    def _post(self, layout: type[ctypes.Structure], kind: int, **fields: object) -> None:
        library = self._library
        address = library.gdk_event_new(kind)
        event = layout.from_address(address)
        window = library.g_object_ref(library.gtk_widget_get_window(self._view))
        for name, value in {
            "window": window,
            "time": int(time.monotonic() * 1000),
            "state": self._state,
            **fields,
        }.items():
            setattr(event, name, value)
        device = (library.gdk_seat_get_keyboard if layout is KeyEvent else library.gdk_seat_get_pointer)(self._seat)
        library.gdk_event_set_device(address, device)
        library.gdk_event_set_source_device(address, device)
        library.gtk_widget_event(self._view, address)
        library.gdk_event_free(address)

    def _send(self, layout: type[ctypes.Structure], kind: int, **fields: object) -> None:
        self._post(layout, kind, **fields)
        # WebKit queues an event until the page has handled the last, and a script would overtake it.
        self._await_page()

    @property
    def _place(self) -> dict[str, float]:
        x, y = self._mouse
        return {"x": x, "y": y, "x_root": x, "y_root": y}

    def move_mouse(self, x: float, y: float) -> None:
        self._mouse = (x, y)
        self._send(PointerEvent, _MOTION, **self._place)

    def repoint(self) -> None:
        self._post(PointerEvent, _MOTION, **self._place)

    def press_mouse(self, clicks: int) -> None:
        # WebKit counts clicks by the real time between them, which means nothing here.
        self._library.set(self._library.gtk_settings_get_default(), gtk_double_click_time=60_000 * (clicks - 1))
        self._send(PointerEvent, _BUTTON_PRESS, button=1, **self._place)
        self._state |= _BUTTON_MASK

    def release_mouse(self) -> None:
        self._send(PointerEvent, _BUTTON_RELEASE, button=1, **self._place)
        self._state &= ~_BUTTON_MASK

    def wheel(self, delta_x: float, delta_y: float) -> None:
        # GDK counts in notches, and WebKit makes a notch as long as GTK does in a view of this size.
        across, down = (
            int(length(self._view, gives=c_int) ** (2 / 3))
            for length in (self._library.gtk_widget_get_allocated_width, self._library.gtk_widget_get_allocated_height)
        )
        deltas = {"delta_x": delta_x / across, "delta_y": delta_y / down}
        self._send(ScrollEvent, _SCROLL, direction=_SMOOTH_SCROLL, **deltas, **self._place)

    def press_keys(self, chord: list[tuple[str, str]]) -> None:
        for key, code in chord:
            self._send(KeyEvent, _KEY_PRESS, **self._key(key, code))
            self._state |= _MODIFIER_MASKS.get(key, 0)
        for key, code in reversed(chord):
            self._send(KeyEvent, _KEY_RELEASE, **self._key(key, code))
            self._state &= ~_MODIFIER_MASKS.get(key, 0)

    def _key(self, key: str, code: str) -> dict[str, int]:
        library = self._library
        keyval = library.gdk_keyval_from_name(_keysym(key, code), gives=c_uint)
        if keyval == _NO_SUCH_KEY:
            keyval = library.gdk_unicode_to_keyval(ord(key), gives=c_uint)
        entries, count = ctypes.POINTER(c_uint)(), c_int()
        keymap = library.gdk_keymap_get_for_display(self._display)
        library.gdk_keymap_get_entries_for_keyval(keymap, keyval, byref(entries), byref(count))
        hardware_keycode = entries[0] if count.value else 0
        library.g_free(entries)
        return {"keyval": keyval, "hardware_keycode": hardware_keycode}
