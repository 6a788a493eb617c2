"""A slip such as `--junit scenario.json` must not cost the scenario, so a result replaces only one of its own kind."""

import json
from pathlib import Path
from typing import Any

from twintrace.model.base import encode
from twintrace.model.errors import InvalidError

_HEAD_BYTES = 4096
_IN_AN_OUTPUT_FOLDER = {
    "summary.md": b"\n\n**Status:** ",
    **dict.fromkeys(("baseline.json", "variant.json", "compare.json", "matrix.json", "reduction.json"), b'"trace.'),
}


def check_replaceable(path: Path, mark: bytes, kind: str, option: str) -> None:
    """`mark` is near the start of every file of that `kind`. An empty file is nobody's loss."""
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if head.strip() and mark not in head:
            raise InvalidError(f"{path} exists and is not {kind}; choose another {option}")
    elif path.exists():
        raise InvalidError(f"{path} is not a regular file; choose another {option}")


def save_output(path: Path, envelope: dict[str, Any]) -> bool:
    """Writes a command's envelope, unless that would trade results for none, as after a mistyped option or name."""
    content = encode(envelope)
    if path.exists() and not path.is_file():
        # A pipe or a device.
        path.write_bytes(content)
        return True
    if path.exists() and _would_lose_results(path, envelope.get("data")):
        return False
    # It is imported here since `activity` must start quickly.
    from twintrace.system.files import write_atomically

    write_atomically(path.resolve(), content)
    return True


def _would_lose_results(path: Path, data: Any) -> bool:
    is_error = data is None
    # Only a trace can end with an outcome and no measurement. Its types are not imported, for the same reason.
    is_empty_series = hasattr(data, "run_count") and not any(each.n for each in [*data.spans, *data.metrics])
    is_broken_run = isinstance(data, dict) and data.get("status") == "error"
    if not (is_error or is_empty_series or is_broken_run):
        return False
    try:
        saved = json.loads(path.read_bytes()).get("data")
        if is_error:
            return saved is not None
        return "run_count" in saved and any(each["n"] for each in [*saved["spans"], *saved.get("metrics", [])])
    except (ValueError, LookupError, TypeError, AttributeError):
        return False


def check_output_folder(folder: Path) -> None:
    """Some of a comparison's files have names that anyone might use."""
    for name, mark in _IN_AN_OUTPUT_FOLDER.items():
        check_replaceable(folder / name, mark, "from an earlier comparison", "--output-dir")
