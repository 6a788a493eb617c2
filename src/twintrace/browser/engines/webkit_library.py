"""WebKitGTK and the libraries under it, through ctypes. PyGObject would need a compiler, or the system's Python."""

import ctypes
from collections.abc import Callable
from ctypes import c_char_p, c_double, c_int, c_int8, c_uint, c_uint16, c_void_p
from typing import Any

_Fields = list[tuple[str, Any]]

_COMMON: _Fields = [("type", c_int), ("window", c_void_p), ("send_event", c_int8), ("time", c_uint)]
_PLACE: _Fields = [*_COMMON, ("x", c_double), ("y", c_double)]
_ROOT: _Fields = [("device", c_void_p), ("x_root", c_double), ("y_root", c_double)]


class PointerEvent(ctypes.Structure):
    """GdkEventButton. GdkEventMotion has the same layout."""

    _fields_ = (*_PLACE, ("axes", c_void_p), ("state", c_uint), ("button", c_uint), *_ROOT)


class ScrollEvent(ctypes.Structure):
    _fields_ = (*_PLACE, ("state", c_uint), ("direction", c_int), *_ROOT, ("delta_x", c_double), ("delta_y", c_double))


class KeyEvent(ctypes.Structure):
    _fields_ = (
        *_COMMON,
        ("state", c_uint),
        ("keyval", c_uint),
        ("length", c_int),
        ("string", c_void_p),
        ("hardware_keycode", c_uint16),
    )


class _Error(ctypes.Structure):
    _fields_ = (("domain", c_uint), ("code", c_int), ("message", c_char_p))


class LibraryError(Exception):
    """A call gave a GError."""


def error_message(error: int) -> str:
    return str(_Error.from_address(error).message.decode(errors="replace"))


def _argument(value: object) -> object:
    """On a 64-bit machine, an integer of any size is passed as a pointer is."""
    match value:
        case str():
            return value.encode(errors="replace")
        case float():
            return c_double(value)
        case int():
            return c_void_p(value)
    return value


class Library:
    """Each attribute is a C function that takes Python's values, and by default gives a pointer."""

    def __init__(self, path: str) -> None:
        self._library = ctypes.CDLL(path)
        self._callbacks: list[object] = []
        self._results: dict[int, int] = {}
        self._tickets = 0
        self._on_ready = self.callback(3, self._keep_result)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        function = getattr(self._library, name)

        def call(*arguments: object, gives: Any = c_void_p) -> Any:
            function.restype = gives
            return function(*map(_argument, arguments))

        return call

    def callback(self, arguments: int, function: Callable[..., object], gives: Any = c_int) -> object:
        """A C function that gives the truth of `function`'s result, or with `c_void_p` that result itself."""
        answer = function if gives is c_void_p else lambda *given: bool(function(*given))
        pointer = ctypes.CFUNCTYPE(gives, *[c_void_p] * arguments)(answer)
        self._callbacks.append(pointer)
        return pointer

    def connect(self, instance: int, signal: str, callback: object) -> None:
        self.g_signal_connect_data(instance, signal, callback, None, None, 0)

    def new(self, kind: str, **properties: object) -> int:
        pairs = [part for name, value in properties.items() for part in (name, value)]
        return int(self.g_object_new(getattr(self, f"{kind}_get_type")(), *pairs, None))

    def set(self, instance: int, **properties: object) -> None:
        for name, value in properties.items():
            self.g_object_set(instance, name, value, None)

    def text_of(self, script_value: int) -> str:
        characters = self.jsc_value_to_string(script_value)
        text = ctypes.string_at(characters).decode(errors="replace")
        self.g_free(characters)
        return text

    def run_until(self, condition: Callable[[], object]) -> None:
        while not condition():
            self.g_main_context_iteration(None, True)

    def _keep_result(self, _: int, result: int, ticket: int) -> None:
        self._results[ticket] = self.g_object_ref(result)

    def wait(self, name: str, instance: int, *arguments: object, unless: Callable[[], object] = bool) -> Any:
        """Calls an asynchronous function, and gives its result. It gives None as soon as `unless` holds."""
        ticket = self._tickets = self._tickets + 1
        getattr(self, name)(instance, *arguments, None, self._on_ready, ticket)
        self.run_until(lambda: ticket in self._results or unless())
        if not (result := self._results.pop(ticket, None)):
            return None
        error = c_void_p()
        value = getattr(self, f"{name}_finish")(instance, result, ctypes.byref(error))
        self.g_object_unref(result)
        if error.value:
            raise LibraryError(error_message(error.value))
        return value
