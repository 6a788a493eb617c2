"""What git knows about the folder that a command was run in."""

import subprocess

from twintrace.model.runs import Source


def current_source() -> Source:
    command = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=64", "--exclude=*"]
    try:
        described = subprocess.run(command, capture_output=True, text=True, check=True, timeout=10).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return Source(commit=None, dirty=None)
    return Source(commit=described.removesuffix("-dirty"), dirty=described.endswith("-dirty"))
