"""A notification on this machine's desktop, or else its terminal's bell."""

import subprocess
import sys
from contextlib import suppress

# The text is an argument, so nothing in it is read as script.
_APPLE_SCRIPT = ("on run given", 'display notification (item 1 of given) with title "twintrace"', "end run")


def send_notification(text: str) -> dict[str, object]:
    command = ["notify-send", "--", "twintrace", text]
    if sys.platform == "darwin":
        command = ["osascript", *(word for line in _APPLE_SCRIPT for word in ("-e", line)), "--", text]
    with suppress(OSError, subprocess.SubprocessError):
        subprocess.run(command, capture_output=True, timeout=5, check=True)
        return {"method": command[0], "delivered": True}
    if has_terminal := sys.stderr.isatty():
        print("\a", end="", file=sys.stderr, flush=True)
    return {"method": "bell", "delivered": has_terminal}
