"""The real command, with little memory and time: past a limit, it must refuse and not grow or wait."""

import resource
import subprocess
import sys

_MEMORY = 1536 * 1024 * 1024


def capped(folder, *arguments, given=None):
    """The exit code, and all that it printed."""
    result = subprocess.run(
        [sys.executable, "-m", "twintrace", *map(str, arguments)],
        cwd=folder,
        input=given,
        capture_output=True,
        text=True,
        timeout=90,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY)),
    )
    assert "Traceback" not in result.stderr, result.stderr
    return result.returncode, result.stdout + result.stderr
