"""Finds the browsers on this machine."""

import os
import shutil
import sysconfig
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
_FIREFOXES = ("firefox", "firefox-esr", "/Applications/Firefox.app/Contents/MacOS/firefox")
_WEBKITS = ("libwebkit2gtk-4.1.so.0", "libwebkit2gtk-4.0.so.37")


def is_headless_shell(executable: str) -> bool:
    return Path(executable).resolve().name.replace("_", "-").endswith("headless-shell")


def _playwright_downloads(pattern: str) -> list[str]:
    chosen = os.environ.get("PLAYWRIGHT_BROWSERS_PATH")
    homes = (
        [Path(chosen)] if chosen else [Path.home() / cache / "ms-playwright" for cache in (".cache", "Library/Caches")]
    )
    return sorted((str(path) for home in homes for path in home.glob(pattern)), reverse=True)


def _named_in(variable: str) -> Iterator[str]:
    if chosen := os.environ.get(variable):
        if not (found := shutil.which(chosen)):
            raise InvalidError(f"{variable} is {chosen}, which is not a program")
        yield found


def _installed() -> Iterator[str]:
    """The headless shell comes first: it starts faster, and renders frames on demand."""
    yield from _named_in("TWINTRACE_CHROMIUM")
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


def find_firefox() -> str:
    """Playwright's build comes last, since it is patched for another protocol than ours."""
    downloads = _playwright_downloads("firefox-*/firefox/firefox")
    downloads += _playwright_downloads("firefox-*/firefox/*.app/Contents/MacOS/firefox")
    for found in (*_named_in("TWINTRACE_FIREFOX"), *filter(None, map(shutil.which, (*_FIREFOXES, *downloads)))):
        return found
    raise InvalidError(
        "no Firefox was found; install one with `apt-get install firefox-esr`, or name yours in TWINTRACE_FIREFOX"
    )


def find_webkit() -> str:
    """The library of WebKitGTK for GTK 3. Playwright's build is for GTK 4, and speaks only Playwright's protocol."""
    if chosen := os.environ.get("TWINTRACE_WEBKIT"):
        if not Path(chosen).is_file():
            raise InvalidError(f"TWINTRACE_WEBKIT is {chosen}, which is not a library such as {_WEBKITS[0]}")
        return str(Path(chosen).absolute())
    folders = (f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}", "/usr/lib64", "/usr/lib", "/usr/local/lib")
    for library in (Path(folder, name) for name in _WEBKITS for folder in folders):
        if library.is_file():
            return str(library)
    raise InvalidError(
        "no WebKit was found; on Linux, install one with `apt-get install libwebkit2gtk-4.1-0 xvfb`, "
        f"or name your {_WEBKITS[0]} in TWINTRACE_WEBKIT"
    )


def find_xvfb() -> str:
    if found := shutil.which("Xvfb"):
        return found
    raise InvalidError("WebKit needs Xvfb for a screen; install it with `apt-get install xvfb`")
