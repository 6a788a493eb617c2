"""A US keyboard, and the key syntax that Playwright's users know: `a`, `Enter`, `KeyA`, `Shift+Tab`."""

import re
import string
import sys
from typing import NamedTuple

MODIFIERS = ("Alt", "Control", "Meta", "Shift")


class Key(NamedTuple):
    key: str
    code: str = ""
    key_code: int = 0
    shifted: str = ""

    @property
    def text(self) -> str:
        """What the key types."""
        return "\r" if self.key == "Enter" else self.key if len(self.key) == 1 else ""


def _keyboard() -> dict[str, Key]:
    named = {"Backspace": 8, "Tab": 9, "Enter": 13, "Pause": 19, "CapsLock": 20, "Escape": 27, "PageUp": 33}
    named |= {"PageDown": 34, "End": 35, "Home": 36, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39}
    named |= {"ArrowDown": 40, "PrintScreen": 44, "Insert": 45, "Delete": 46, "ContextMenu": 93, "NumLock": 144}
    named |= {"ScrollLock": 145, "AltGraph": 225} | {f"F{number}": 111 + number for number in range(1, 13)}
    keys = [Key(name, name, key_code) for name, key_code in named.items()]
    for name, key_code in zip(MODIFIERS, (18, 17, 91, 16), strict=True):
        keys += [Key(name, name + side, key_code) for side in ("Left", "Right")]
    keys += [Key(letter.lower(), f"Key{letter}", ord(letter), letter) for letter in string.ascii_uppercase]
    keys += [Key(str(digit), f"Digit{digit}", 48 + digit, shifted) for digit, shifted in enumerate(")!@#$%^&*(")]
    keys += [
        Key(" ", "Space", 32),
        Key(";", "Semicolon", 186, ":"),
        Key("=", "Equal", 187, "+"),
        Key(",", "Comma", 188, "<"),
        Key("-", "Minus", 189, "_"),
        Key(".", "Period", 190, ">"),
        Key("/", "Slash", 191, "?"),
        Key("`", "Backquote", 192, "~"),
        Key("[", "BracketLeft", 219, "{"),
        Key("\\", "Backslash", 220, "|"),
        Key("]", "BracketRight", 221, "}"),
        Key("'", "Quote", 222, '"'),
    ]
    keys += [Key(key.shifted, key.code, key.key_code) for key in keys if key.shifted]
    keys += [Key(str(digit), f"Numpad{digit}", 96 + digit) for digit in range(10)]
    keys += [Key("*", "NumpadMultiply", 106), Key("+", "NumpadAdd", 107), Key("-", "NumpadSubtract", 109)]
    keys += [Key(".", "NumpadDecimal", 110), Key("/", "NumpadDivide", 111), Key("Enter", "NumpadEnter", 13)]
    # Reversed, so that a name shared by several keys means the first of them.
    by_name = {name: key for key in reversed(keys) for name in (key.key, key.code)}
    shortcut = by_name["Meta" if sys.platform == "darwin" else "Control"]
    return by_name | {"\n": by_name["Enter"], "\r": by_name["Enter"], "ControlOrMeta": shortcut}


_KEYBOARD = _keyboard()


def key_for(character: str) -> Key:
    return _KEYBOARD.get(character) or Key(character)


def parse_chord(chord: str) -> list[Key]:
    """The keys to hold down, in order."""
    keys: list[Key] = []
    for name in re.split(r"(?<=[^+])\+", chord):
        if name not in _KEYBOARD and len(name) != 1:
            raise ValueError(f'unknown key "{name}" (keys look like a, Enter, Escape, ArrowDown and Shift+Tab)')
        key = key_for(name)
        if key.shifted and any(held.key == "Shift" for held in keys):
            key = key._replace(key=key.shifted)
        keys.append(key)
    return keys
