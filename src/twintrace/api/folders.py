"""What can be done with a run folder without a browser."""

import base64
import shlex
from pathlib import Path

from twintrace.host.files import SAVED_LIMIT, read_bytes, read_json, write_atomically
from twintrace.host.run_folder import REPORT, RunFolder
from twintrace.host.server import FolderServer
from twintrace.model.errors import InvalidError
from twintrace.model.exploration import Exploration
from twintrace.model.run_views import IndexView, RunView
from twintrace.model.runs import Case, CaseName
from twintrace.model.views import Fact
from twintrace.report.index_view import entry_for, exploration_view
from twintrace.report.packing import pack
from twintrace.report.page import is_our_page, render_page
from twintrace.report.run_view import run_view

EXPLORATION = "exploration.json"
INDEX = "index.html"


def view_of(folder: RunFolder, at_hand: dict[CaseName, Case] | None = None) -> RunView:
    """Cases that are `at_hand` are not read again."""
    manifest, progress = folder.manifest, folder.progress()
    cases = {name: (at_hand or {}).get(name) or folder.case(name) for name in folder.cases()}
    commands = [Fact(name="This run", value=manifest.reproduce or manifest.command)]
    if "reduced" in cases:
        commands.append(Fact(name="The reduced scenario, as after a fix", value=_on(folder, "replay")))
    elif cases["original"].comparison.failure and not folder.reduction():
        commands.append(Fact(name="Shrink the failure", value=_on(folder, "reduce")))
    return run_view(manifest, cases, folder.reduction(), progress.attempts if progress else [], commands)


def _on(folder: RunFolder, command: str) -> str:
    return shlex.join(["twintrace", command, str(folder.path)])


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


def findings_of(out: Path, exploration: Exploration) -> list[RunFolder]:
    return [RunFolder(out / "findings" / Path(each.scenario).parent.name) for each in exploration.findings]


def _index_of(out: Path, *, whole: bool) -> IndexView:
    exploration = read_json(out / EXPLORATION, Exploration)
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


def report(folder: Path) -> Path:
    """Makes the report of a run or an exploration again from the saved files."""
    with RunFolder(folder).locked() as locked:
        if not (folder / EXPLORATION).is_file():
            return write_report(locked)
        for finding in findings_of(folder, read_json(folder / EXPLORATION, Exploration)):
            report(finding.path)
        return write_index(folder)


def single_file(folder: Path, destination: Path) -> Path:
    """Writes the report of a run or an exploration as one page that holds its pictures."""
    is_many = (folder / EXPLORATION).is_file()
    return _write_page(
        destination, _index_of(folder, whole=True) if is_many else _with_pictures_inside(RunFolder(folder))
    )


def verify(run_folder: Path) -> tuple[int, dict[str, str]]:
    """How many files the manifest lists, and which of them are `missing` or `changed`."""
    folder = RunFolder(run_folder)
    if not folder.manifest.files:
        raise InvalidError(f"the manifest in {run_folder} lists no files, so there is nothing to verify")
    return len(folder.manifest.files), folder.differences()


def open_server(folder: Path, port: int) -> tuple[FolderServer, str]:
    """A server for the folder, on `port` or else on any free one, and the URL to start at."""
    if not folder.is_dir():
        raise InvalidError(f"{folder} is not a folder")
    try:
        server = FolderServer(folder, port)
    except OSError:
        server = FolderServer(folder)
    return server, server.url + (REPORT if (folder / REPORT).is_file() else "")
