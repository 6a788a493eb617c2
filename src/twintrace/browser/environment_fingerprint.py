"""What a page's behaviour and pictures depend on, apart from the build. Finding it out starts no browser."""

import hashlib
import os
import shutil
import subprocess
import time
from pathlib import Path

from twintrace.browser.agent import agent_source
from twintrace.browser.engines.find import find_chromium, find_firefox, find_webkit, is_headless_shell
from twintrace.model.errors import InvalidError
from twintrace.model.runs import BrowserName
from twintrace.system.files import hash_file

_FONT = "%{family}|%{style}|%{fontversion}|%{hintstyle}|%{antialias}|%{rgba}\n"
_GENERIC_FAMILIES = ("serif", "sans-serif", "monospace", "system-ui", "emoji")
_FONT_FOLDERS = ("/usr/share/fonts", "/usr/local/share/fonts", "~/.fonts", "~/.local/share/fonts")
_MAC_FONT_FOLDERS = ("/System/Library/Fonts", "/Library/Fonts", "~/Library/Fonts")


def environment_fingerprint(browser: BrowserName) -> dict[str, str]:
    return {
        "browser": _version(browser),
        "fonts": _digest(_fonts()),
        "recorder": _digest([agent_source()]),
        "time zone": f"{'/'.join(time.tzname)} {-time.timezone / 3600:+g}",
        "language": _language(),
    }


def _version(browser: BrowserName) -> str:
    if browser == "webkit":
        return f"WebKit {hash_file(Path(find_webkit()))[:12]}"
    program = find_firefox() if browser == "firefox" else find_chromium()
    return _output(program, "--version").strip() + (" (headless shell)" if is_headless_shell(program) else "")


def _fonts() -> list[str]:
    if shutil.which("fc-list") and shutil.which("fc-match"):
        chosen = [_output("fc-match", "--format", _FONT, family) for family in _GENERIC_FAMILIES]
        return chosen + sorted(set(_output("fc-list", "--format", _FONT).splitlines()))
    files = (file for folder in _FONT_FOLDERS + _MAC_FONT_FOLDERS for file in Path(folder).expanduser().rglob("*.*"))
    return sorted(f"{file.name} {file.stat().st_size}" for file in files if file.is_file())


def _language() -> str:
    given = next(filter(None, map(os.environ.get, ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))), "C")
    return "C" if given == "POSIX" else given.partition(".")[0]


def _output(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, timeout=60, check=True).stdout.decode(errors="replace")
    except (OSError, subprocess.SubprocessError) as error:
        raise InvalidError(f"`{command[0]} {command[1]}` failed: {error}") from None


def _digest(lines: list[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:12]
