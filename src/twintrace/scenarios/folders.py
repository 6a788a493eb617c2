"""What can be done with a run folder without a browser."""

import base64
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from twintrace.core.display import command_on
from twintrace.core.limits import SAVED_LIMIT
from twintrace.model.base import encode
from twintrace.model.errors import InvalidError
from twintrace.model.exploration import Exploration
from twintrace.model.run_views import IndexView, RunView
from twintrace.model.runs import Case, CaseName
from twintrace.model.suites import SuiteEntry, SuiteResult
from twintrace.model.views import Fact
from twintrace.report.compression import pack
from twintrace.report.index_view import entry_for, exploration_view, suite_entry, suite_view
from twintrace.report.page import is_our_page, render_page
from twintrace.report.run_view import run_view
from twintrace.store.run_folder import MANIFEST, REPORT, RunFolder, check_plain
from twintrace.system.file_server import FolderServer
from twintrace.system.files import read_bytes, read_json, write_atomically

EXPLORATION = "exploration.json"
INDEX = "index.html"
SUITE = "suite.json"
RUNS = "runs"
FINDINGS = "findings"
# For each kind of result: the file that tells it, that file's schema, and the subfolders that belong to it.
_LAYOUTS = {
    "a run": (MANIFEST, "trace.run/", ("raw", "report")),
    "a suite": (SUITE, "twintrace.suite/", (RUNS,)),
    "an exploration": (EXPLORATION, "twintrace.exploration/", (FINDINGS,)),
}


def view_of(folder: RunFolder, at_hand: dict[CaseName, Case] | None = None) -> RunView:
    """Cases that are `at_hand` are not read again."""
    manifest, progress = folder.manifest, folder.progress()
    cases = {name: (at_hand or {}).get(name) or folder.case(name) for name in folder.cases()}
    commands = [Fact(name="This run", value=manifest.reproduce or manifest.command)]
    if "reduced" in cases:
        commands.append(Fact(name="The reduced scenario, as after a fix", value=command_on("replay", folder.path)))
    elif cases["original"].comparison.failure and not folder.reduction():
        commands.append(Fact(name="Shrink the failure", value=command_on("reduce", folder.path)))
    return run_view(manifest, cases, folder.reduction(), progress.attempts if progress else [], commands)


def save_case(folder: RunFolder, name: CaseName, case: Case, pictures: dict[str, bytes]) -> None:
    shared = folder.picture_sizes("original") if name == "reduced" else {}
    folder.write_case(name, case, pack(case, pictures, shared))


def write_report(folder: RunFolder, at_hand: dict[CaseName, Case] | None = None) -> Path:
    folder.write({REPORT: render_page(view_of(folder, at_hand))})
    return folder.path / REPORT


def _with_pictures_inside(folder: RunFolder) -> RunView:
    view = view_of(folder)
    view.pictures = [
        f"data:image/{path.rpartition('.')[2]};base64,{base64.b64encode(folder.picture(path)).decode()}"
        for path in view.pictures
    ]
    return view


def _member(parent: Path, saved: Path) -> RunFolder:
    """By its name alone, since the suite or the exploration may have been moved, or be from elsewhere."""
    if saved.name in ("", "..") or "\0" in saved.name:
        raise InvalidError(f'"{saved}" is not a run folder in {parent}')
    check_plain(parent, parent / saved.name)
    return RunFolder(parent / saved.name)


def _exploration_in(out: Path) -> Exploration:
    check_plain(out / EXPLORATION, out / INDEX)
    return read_json(out / EXPLORATION, Exploration)


def findings_of(out: Path, exploration: Exploration) -> list[RunFolder]:
    return [_member(out / FINDINGS, Path(each.scenario).parent) for each in exploration.findings]


def _has_schema(path: Path, prefix: str) -> bool:
    """A file with one of our names could be anybody's, even a scenario."""
    try:
        check_plain(path)
        return str(read_json(path, dict, SAVED_LIMIT).get("schema")).startswith(prefix)
    except InvalidError:
        return False


def holds_suite(out: Path) -> bool:
    return _has_schema(out / SUITE, "twintrace.suite/")


def check_out_folder(out: Path, kind: Literal["a run", "a suite", "an exploration"]) -> None:
    """Refuses a place for a new result where it would damage an earlier one, and not replace it as a whole.

    A run and a suite replace each other. An exploration replaces only an exploration.
    """
    place = Path(os.path.realpath(out))
    for other, (file, schema, subfolders) in _LAYOUTS.items():
        if other != kind and "an exploration" in (other, kind) and _has_schema(place / file, schema):
            raise InvalidError(f"{out} holds {other}; choose another --out")
        for folder in (place, *place.parents):
            if folder.name in subfolders and _has_schema(folder.parent / file, schema):
                raise InvalidError(f"{out} is part of {folder.parent}, which holds {other}; choose another --out")


def _suite_in(out: Path) -> SuiteResult:
    check_plain(out / SUITE, out / INDEX)
    return read_json(out / SUITE, SuiteResult, SAVED_LIMIT)


def _folder_of(out: Path, entry: SuiteEntry) -> RunFolder:
    return _member(out / RUNS, Path(entry.folder))


def remove_suite(out: Path, successor: SuiteResult | None = None, keep: Collection[str] = ()) -> list[str]:
    """Removes an earlier suite, as far as it is ours and unchanged, but for the runs named in `keep`. Gives notes.

    A `successor` is saved first, so that nothing is removed for one that cannot be.
    """
    if (was_there := (out / SUITE).exists()) and not holds_suite(out):
        raise InvalidError(f"{out} has its own {SUITE}; choose another --out")
    folders = [_folder_of(out, entry) for entry in _suite_in(out).entries] if was_there else []
    if successor:
        write_atomically(out / SUITE, encode(successor))
    if not was_there:
        return []
    notes = []
    for folder in folders:
        # One that is gone, in use or no longer a run is left as it is. No index leads there.
        with suppress(InvalidError):
            if folder.path.name not in keep:
                with folder.locked():
                    folder.remove()
        notes += folder.notes
    with suppress(InvalidError):
        check_page(out / INDEX)
        (out / INDEX).unlink(missing_ok=True)
    with suppress(OSError):
        (out / RUNS).rmdir()
    if not successor:
        (out / SUITE).unlink()
    return notes


def _holds_many(folder: Path) -> bool:
    return (folder / EXPLORATION).is_file() or holds_suite(folder)


def runs_in(folder: Path) -> list[RunFolder]:
    """Those of an exploration or a suite, or else the folder itself."""
    if (folder / EXPLORATION).is_file():
        return findings_of(folder, _exploration_in(folder))
    if holds_suite(folder):
        return [_folder_of(folder, entry) for entry in _suite_in(folder).entries if entry.report]
    return [RunFolder(folder)]


def _suite_index(out: Path, *, whole: bool) -> IndexView:
    result, entries = _suite_in(out), []
    for entry in result.entries:
        folder, run = _folder_of(out, entry), None
        # A link to a run that passed needs nothing from its files.
        if entry.report and (whole or entry.exit_code):
            run = _with_pictures_inside(folder) if whole else view_of(folder)
        entries.append(suite_entry(entry, run, None if whole else f"{RUNS}/{folder.path.name}/report/"))
    return suite_view(result, entries)


def _index_of(out: Path, *, whole: bool) -> IndexView:
    if not (out / EXPLORATION).is_file():
        return _suite_index(out, whole=whole)
    exploration = _exploration_in(out)
    entries = [
        entry_for(_with_pictures_inside(folder), None)
        if whole
        else entry_for(view_of(folder), f"findings/{folder.path.name}/report/")
        for folder in findings_of(out, exploration)
    ]
    return exploration_view(exploration, entries)


def check_page(path: Path) -> None:
    if path.exists() and not is_our_page(read_bytes(path, SAVED_LIMIT)):
        raise InvalidError(f"{path} exists and is not a twintrace report, so it is left alone; choose another place")


def _write_page(path: Path, view: RunView | IndexView) -> Path:
    check_page(path)
    write_atomically(path, render_page(view))
    return path


def write_index(out: Path) -> Path:
    return _write_page(out / INDEX, _index_of(out, whole=False))


def report(folder: Path, *, single_file: Path | None = None) -> Path:
    """Makes the report of a run, a suite or an exploration again from the saved files, and returns its path."""
    if single_file:
        return write_single_file(folder, single_file)
    with RunFolder(folder).locked() as locked:
        if not _holds_many(folder):
            return write_report(locked)
        for run in runs_in(folder):
            report(run.path)
        return write_index(folder)


def write_single_file(folder: Path, destination: Path) -> Path:
    """Writes the report of a run, a suite or an exploration as one page that holds its pictures."""
    return _write_page(
        destination, _index_of(folder, whole=True) if _holds_many(folder) else _with_pictures_inside(RunFolder(folder))
    )


class Verification(NamedTuple):
    files: int
    """How many the manifests list."""
    differences: dict[str, str]
    """`missing` or `changed`, by the name of each file that is."""


def verify(run_folder: Path) -> Verification:
    """Checks the files of a run, a suite or an exploration against the hashes in their manifests."""
    runs = runs_in(run_folder)
    if not (count := sum(len(run.manifest.files) for run in runs)):
        raise InvalidError(f"the manifest in {run_folder} lists no files, so there is nothing to verify")
    differences = {
        str(run.path.relative_to(run_folder) / name): difference
        for run in runs
        for name, difference in run.differences().items()
    }
    return Verification(count, differences)


def open_server(folder: Path, port: int) -> tuple[FolderServer, str]:
    """A server for the folder, on `port` or else on any free one, and the URL to start at."""
    if not folder.is_dir():
        raise InvalidError(f"{folder} is not a folder")
    try:
        server = FolderServer(folder, port)
    except OSError:
        server = FolderServer(folder)
    return server, server.url + (REPORT if (folder / REPORT).is_file() else "")
