"""A saved run, in the format of another tool."""

import os
import re
from pathlib import Path
from typing import Literal, get_args

import msgspec

from twintrace.core.limits import SAVED_LIMIT
from twintrace.model.documents import as_utf8, check_structure
from twintrace.model.errors import InvalidError, known
from twintrace.report import perfetto
from twintrace.report.playwright import render_test
from twintrace.scenarios.inputs import load_adapter
from twintrace.store.run_folder import MANIFEST, RunFolder, check_plain
from twintrace.system.files import read_bytes, write_atomically
from twintrace.system.overwrite import check_replaceable

Format = Literal["perfetto", "playwright", "gif"]

_SUFFIXES: dict[Format, str] = {"perfetto": ".perfetto.json", "playwright": ".spec.ts", "gif": ".gif"}
_MARKS: dict[Format, bytes] = {"perfetto": b'"traceEvents"', "playwright": b"// On the broken build:", "gif": b"GIF8"}


def export(run: Path, to: Format, out: Path | None = None, *, adapter: Path | None = None) -> Path:
    """Writes the file and returns its path. Only an earlier export that `out` names is ever replaced."""
    if to not in _SUFFIXES:
        raise InvalidError(f'cannot export to "{to}" (known: {known(get_args(Format))})')
    if to == "perfetto" and not os.path.lexists(run / MANIFEST):
        source = run / "trace.json" if run.is_dir() else run
        if not source.exists():
            raise InvalidError(f"{run} is neither a run folder nor a workload's trace.json")
        if source != run:
            check_plain(source)
        workload = _read_workload(source)
        name, content, sources = workload.scenario_id, perfetto.render_workload(workload), [source]
    else:
        folder = RunFolder(run)
        name, content = folder.manifest.scenario.id, _from_folder(folder, to, adapter)
        sources = [run / each for each in (MANIFEST, *folder.manifest.files)]
    path = out or Path(re.sub(r"[^\w-]+", "-", name) + _SUFFIXES[to])
    if path.resolve() in {each.resolve() for each in [*sources, *filter(None, [adapter])]}:
        raise InvalidError(f"{path} is part of what is being exported; choose another --out")
    if out:
        check_replaceable(out, _MARKS[to], f"an export to {to}", "--out")
    elif path.exists() and read_bytes(path, SAVED_LIMIT) != content:
        raise InvalidError(f"{path} exists; to replace it, name it with --out")
    write_atomically(path, content)
    return path


def _from_folder(folder: RunFolder, to: Format, adapter: Path | None) -> bytes:
    if to == "gif":
        from twintrace.export.gif import export_gif

        return export_gif(folder)
    if to == "perfetto":
        return perfetto.render_case(folder.case("original"))
    if folder.manifest.adapter and not adapter:
        raise InvalidError("the run used an adapter, which the test needs too; give --adapter again")
    # `replay` judges the reduced scenario anew, so after a fix it is the original that still holds the failure.
    failing = [name for name in folder.cases() if folder.comparison(name).failure]
    return render_test(folder.case(failing[-1] if failing else "original"), load_adapter(adapter)).encode()


class _Wrapper(msgspec.Struct):
    """The command's envelope has the run in `data`, and the run has what the workload gave in `results`."""

    data: msgspec.Raw = msgspec.Raw()
    results: msgspec.Raw = msgspec.Raw()
    timeline: msgspec.Raw = msgspec.Raw()


def _read_workload(path: Path) -> perfetto.DrawnWorkload:
    content: bytes | msgspec.Raw
    try:
        check_structure(content := as_utf8(read_bytes(path, SAVED_LIMIT)))
        while not (wrapper := msgspec.json.decode(content, type=_Wrapper)).timeline:
            if not (content := wrapper.data or wrapper.results):
                raise InvalidError(f"{path} holds no timeline; give the trace.json of one run")
        return msgspec.json.decode(content, type=perfetto.DrawnWorkload)
    except (ValueError, RecursionError) as error:
        raise InvalidError(f"{path} is not a saved trace: {error}") from None
