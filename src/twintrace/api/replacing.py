"""A slip such as `--junit scenario.json` must not cost the scenario, so a result replaces only one of its own kind."""

from pathlib import Path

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


def check_output_folder(folder: Path) -> None:
    """Some of a comparison's files have names that anyone might use."""
    for name, mark in _IN_AN_OUTPUT_FOLDER.items():
        check_replaceable(folder / name, mark, "from an earlier comparison", "--output-dir")
