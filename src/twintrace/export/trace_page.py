"""The result of a workload command as a web page."""

import os
import platform
import shlex
import sys
from itertools import count, pairwise
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from twintrace import __version__
from twintrace.core.limits import SAVED_LIMIT
from twintrace.model.errors import InvalidError
from twintrace.model.trace_views import TraceView
from twintrace.model.workload import Aggregate, RunOutput, TimingResult, TraceComparison
from twintrace.report.page import is_our_page, render_page
from twintrace.report.trace_listings import facts
from twintrace.report.trace_view import trace_view
from twintrace.store.run_record import command_line, timestamp
from twintrace.system.files import read_bytes, write_atomically
from twintrace.system.secrets import Secrets
from twintrace.workload.trace import new_folder


def write_trace_report(result: object, single_file: Path | None = None) -> Path:
    """Writes the page beside the result's own files, or else under `.trace/`, and returns its path."""
    view = trace_view(result, _read)
    if single_file and single_file.exists() and not is_our_page(_read(str(single_file))):
        raise InvalidError(f"{single_file} exists and is not a twintrace report; choose another --single-file")
    path = single_file or _free_page(_home(result) or new_folder(".trace", "report"))
    _link(view, None if single_file else path.parent)
    machine = f"{platform.system()} {platform.release()}, {platform.machine()}, {os.cpu_count()} cores"
    view.facts += facts({"Machine": machine, "twintrace": __version__, "Written": timestamp()})
    words = shlex.split(command_line()) if _is_command() else []
    secrets = Secrets(_secret_names(result, words))
    # Word by word, since quoting for the shell can split a secret.
    view.command = shlex.join(map(secrets.text, words)) or None
    write_atomically(path, render_page(_masked(view, secrets) if secrets else view))
    return path


def _read(path: str) -> bytes:
    return read_bytes(Path(path), SAVED_LIMIT) if Path(path).is_file() else b""


def _home(result: object) -> Path | None:
    match result:
        case RunOutput(artifact_path=str(path)) | {"artifact_path": str(path)} | {"patch_path": str(path)}:
            return Path(path).parent
        case TraceComparison(output_dir=str(path)) | TimingResult(output_dir=str(path)) | {"output_dir": str(path)}:
            return Path(path)
        case Aggregate():
            return next((Path(run["artifact_path"]).parents[1] for run in result.runs if run["artifact_path"]), None)
    return None


def _free_page(folder: Path) -> Path:
    """A workload may have left a report of its own there."""
    paths = (folder / (f"report-{number}.html" if number > 1 else "report.html") for number in count(1))
    return next(path for path in paths if not os.path.lexists(path) or is_our_page(_read(str(path))))


def _link(view: TraceView, folder: Path | None) -> None:
    """A page links only to files in its own folder, which travel with it."""
    for item in (item for listing in view.listings for item in listing.items):
        target = Path(item.link) if item.link else None
        if folder and target and target.is_relative_to(folder):
            item.detail = str(target.relative_to(folder))
            item.link = f"./{quote(item.detail)}"
        else:
            item.link = None


def _is_command() -> bool:
    """The arguments of someone's script are no way to reproduce anything."""
    program = Path(sys.argv[0])
    return (program.parent.name if program.name == "__main__.py" else program.name) == "twintrace"


def _secret_names(result: object, words: list[str]) -> list[str]:
    names = [name for option, name in pairwise(words) if option == "--secret-env"]
    names += [word.partition("=")[2] for word in words if word.startswith("--secret-env=")]
    if isinstance(result, RunOutput) and result.secret_env:
        names += [each["name"] for each in result.secret_env["secret_env"]]
    return [name for name in names if os.environ.get(name)]


def _masked(value: Any, secrets: Secrets) -> Any:
    """The packed events are left alone: they were masked when the run was kept."""
    if isinstance(value, msgspec.Struct):
        members = {name: _masked(getattr(value, name), secrets) for name in value.__struct_fields__ if name != "tone"}
        return msgspec.structs.replace(value, **members)
    if isinstance(value, list):
        return [_masked(each, secrets) for each in value]
    return secrets.text(value) if isinstance(value, str) else value
