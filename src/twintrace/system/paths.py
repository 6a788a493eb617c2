"""Where twintrace keeps what belongs to no project."""

import os
import sys
from pathlib import Path


def data_folder() -> Path:
    if folder := os.environ.get("TWINTRACE_DATA_DIR"):
        return Path(folder).absolute()
    # platformdirs would say the same, but importing it adds a seventh to the time of a small trace.
    usual = "Library/Application Support" if sys.platform == "darwin" else ".local/share"
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / usual, "twintrace").absolute()


def made_data_folder() -> Path:
    """Only its owner may enter a new one, since it holds command lines, logs, source code and keys."""
    (folder := data_folder()).mkdir(parents=True, exist_ok=True, mode=0o700)
    return folder
