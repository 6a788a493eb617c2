"""Makes whichever Python a workload starts import its own side's code, though an editable install names another copy.

Python runs this at start-up, since its folder is put first in PYTHONPATH. It is not part of twintrace's own process,
and must work in any Python 3.6 or later. It loads as little as it can, since it runs within every measurement.
"""

# pathlib would take longer to import than all the rest.
# ruff: noqa: PTH100, PTH110, PTH117, PTH120, PTH123

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OWN, *_FOREIGN = os.environ.get("TWINTRACE_CHECKOUTS", "").split("\n")
_STANDARD_LIBRARY = os.path.dirname(os.path.realpath(os.__file__))


def _is_within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def _relocate(path: str) -> str:
    """The counterpart in this side's checkout, if there is one. A virtual environment in a checkout stays as it is."""
    if not os.path.isabs(path) or "-packages" in path:
        return path
    real = os.path.realpath(path)
    holder = max((root for root in (_OWN, _STANDARD_LIBRARY, *_FOREIGN) if _is_within(real, root)), key=len, default="")
    counterpart = _OWN + real[len(holder) :]
    return counterpart if holder in _FOREIGN and os.path.exists(counterpart) else path


class _RelocatingFinder:
    """Stands in for a finder that an editable install has added, and corrects what it finds."""

    def __init__(self, finder: "Any") -> None:
        self._finder = finder

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._finder, name)

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        spec = self._finder.find_spec(name, path, target)
        if spec is None or not spec.origin or _relocate(spec.origin) == spec.origin:
            return spec
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, _relocate(spec.origin))


def _log_imports(log: str) -> None:
    files = [getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())]
    try:
        with open(log, "ab") as file:
            file.write(b"".join(os.fsencode(name) + b"\0" for name in files if isinstance(name, str)))
    except OSError:
        # A daemon may outlive the comparison, and with it the log's folder.
        pass


def _install() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [_relocate(entry) for entry in sys.path if entry != here]
    for place, finder in enumerate(sys.meta_path):
        home = getattr(finder, "__module__", "")
        if hasattr(finder, "find_spec") and not home.startswith(
            ("_frozen_importlib", "_distutils_hack", "_virtualenv")
        ):
            sys.meta_path[place] = _RelocatingFinder(finder)
    if "TWINTRACE_IMPORT_LOG" in os.environ:
        import atexit

        atexit.register(_log_imports, os.environ["TWINTRACE_IMPORT_LOG"])
    # The user's own sitecustomize, which this one hides, must still run.
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


if __name__ == "sitecustomize":
    _install()
