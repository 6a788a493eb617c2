"""What can be done with a run folder without a browser."""

from pathlib import Path

from twintrace.host.run_folder import REPORT, RunFolder
from twintrace.host.server import FolderServer
from twintrace.model.errors import InvalidError
from twintrace.report.html import render_report


def write_report(folder: RunFolder) -> Path:
    cases = {name: folder.case(name) for name in folder.cases()}
    folder.write({REPORT: render_report(folder.manifest, cases, folder.reduction())})
    return folder.path / REPORT


def report(run_folder: Path) -> Path:
    """Makes the report again from the saved files."""
    with RunFolder(run_folder).locked() as folder:
        return write_report(folder)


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
