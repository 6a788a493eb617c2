"""Finds a Chromium on this machine."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from twintrace.model.errors import InvalidError

HOW_TO_INSTALL = (
    "install one with `apt-get install chromium-headless-shell` or "
    "`pipx run playwright install chromium-headless-shell`, or name yours in TWINTRACE_CHROMIUM"
)

_SHELLS = ("chromium-headless-shell", "chrome-headless-shell")
_FULL_BROWSERS = (
    "chromium",
    "google-chrome",
    "google-chrome-stable",
    "chromium-browser",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
)


def is_headless_shell(executable: str) -> bool:
    return Path(executable).resolve().name.replace("_", "-").endswith("headless-shell")


def _playwright_downloads(pattern: str) -> list[str]:
    chosen = os.environ.get("PLAYWRIGHT_BROWSERS_PATH")
    homes = (
        [Path(chosen)] if chosen else [Path.home() / cache / "ms-playwright" for cache in (".cache", "Library/Caches")]
    )
    return sorted((str(path) for home in homes for path in home.glob(pattern)), reverse=True)


def _installed() -> Iterator[str]:
    """The headless shell comes first: it starts faster, and renders frames on demand."""
    if chosen := os.environ.get("TWINTRACE_CHROMIUM"):
        if not (found := shutil.which(chosen)):
            raise InvalidError(f"TWINTRACE_CHROMIUM is {chosen}, which is not a program")
        yield found
    shells = _playwright_downloads("chromium_headless_shell-*/*/*headless[-_]shell")
    names = (*_SHELLS, *shells, *_FULL_BROWSERS, *_playwright_downloads("chromium-*/*/chrome"))
    yield from filter(None, map(shutil.which, names))


def find_chromium() -> str:
    for found in _installed():
        return found
    raise InvalidError(f"no Chromium was found; {HOW_TO_INSTALL}")


def find_chromium_with_window() -> str:
    for found in _installed():
        if not is_headless_shell(found):
            return found
    raise InvalidError(f"record needs a full Chromium or Chrome; {HOW_TO_INSTALL.replace('-headless-shell', '')}")
