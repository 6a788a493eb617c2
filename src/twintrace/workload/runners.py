"""What runs a scenario: the component's own script, an extension, or the generic runner."""

import os
import shlex
from pathlib import Path
from typing import NamedTuple

from twintrace.core.limits import SAVED_LIMIT
from twintrace.model.base import convert
from twintrace.model.documents import as_utf8
from twintrace.model.errors import InvalidError, known
from twintrace.model.rigs import Extension, Json, Workload
from twintrace.system.files import read_bytes, read_configuration
from twintrace.workload.components import FILE_NAME, Component, config_root
from twintrace.workload.rigs import Rig, scenario_of

GENERIC = "generic-shell"
WORKLOAD_FOLDERS = ("traces", "scripts/trace")
_INTERPRETERS = {".mjs": "node", ".sh": "sh", ".py": "python3"}


class WorkloadRunner(NamedTuple):
    id: str
    workloads: list[Workload]
    """The rig's, for this runner."""
    files: list[Path]
    settings: Json
    script: str = ""
    folder: Path | None = None
    manifest: Extension = Extension()

    def file(self, scenario: str) -> Path | None:
        return next((file for file in self.files if scenario_of(file.name) == scenario), None)

    def command(self, scenario: str) -> list[str] | None:
        if self.script:
            return ["/bin/sh", "-c", self.script]
        file = self.file(scenario)
        if file and file.suffix == ".sh" and (script := _for_the_shell(file)):
            return ["sh", "-c", script, str(file)]
        return [*filter(None, [_INTERPRETERS.get(file.suffix)]), str(file)] if file else None


def _for_the_shell(file: Path) -> str | None:
    """The text of a script that was saved on Windows. The shell would take its mark and its CRs for parts of words."""
    saved = read_bytes(file, SAVED_LIMIT) if file.is_file() else b""
    try:
        script = as_utf8(saved).replace(b"\r\n", b"\n")
    except UnicodeError:
        return None
    return os.fsdecode(script) if script != saved and b"\0" not in script else None


def choose_runner(component: Component, rig: Rig | None) -> WorkloadRunner:
    linked: dict[str, Json] = {name: {} for name in (rig.file.trace_workloads if rig else ())}
    in_rig = rig.file.components.get(component.id) if rig else None
    for extensions in (component.file.extensions, in_rig.extensions if in_rig else None):
        for name, given in (extensions or {}).items():
            flat = {key: value for key, value in (given or {}).items() if key not in ("version", "settings")}
            nested = convert(
                (given or {}).get("settings", {}), dict, f"{component.path / FILE_NAME}: extensions.{name}.settings"
            )
            linked[name] = linked.get(name, {}) | nested | flat
    folders = {name: config_root() / "extensions" / name for name in linked}
    manifests = {
        name: read_configuration(path, Extension)
        for name in linked
        if (path := folders[name] / f"{name}.json").exists()
    }
    capable = {
        name: each.trace.extension_script
        for name, each in manifests.items()
        if each.trace and each.trace.extension_script
    }
    every_setting = {key: value for settings in linked.values() for key, value in settings.items()}

    def files_for(extension: str | None) -> list[Path]:
        return [rig.resolve(workload.path) for workload in rig.workloads(extension)] if rig else []

    scripts = convert(
        component.file.scripts.get("trace") or [], list[str], f"{component.path / FILE_NAME}: scripts.trace"
    )
    if scripts:
        script = " && ".join(f"sh -c {shlex.quote(each)}" for each in scripts)
        return WorkloadRunner(
            "component-script",
            rig.workloads(None) if rig else [],
            files_for(None),
            every_setting,
            script,
            component.path,
        )
    chosen = component.file.capability_extensions.get("trace")
    if chosen and chosen not in capable:
        raise InvalidError(
            f'no linked extension "{chosen}" can trace (those that can: {known(capable)})', "extension.not_found"
        )
    if len(capable) > 1 and not chosen:
        raise InvalidError(
            f"several extensions can trace; set capability_extensions.trace in {FILE_NAME} to one of {known(capable)}"
        )
    if name := chosen or next(iter(capable), ""):
        defaults = {setting.id: setting.default for setting in manifests[name].settings if setting.default is not None}
        path = folders[name] / capable[name]
        script = f"{'' if os.access(path, os.X_OK) else 'bash '}{shlex.quote(str(path))}"
        workloads = rig.workloads(name) if rig else []
        return WorkloadRunner(
            name, workloads, files_for(name), defaults | linked[name], script, folders[name], manifests[name]
        )
    patterns = [pattern + suffix for pattern in ("traces/*.trace", "scripts/trace/*") for suffix in _INTERPRETERS]
    extra = [
        component.path / each for each in os.environ.get("HOMEBOY_TRACE_EXTRA_WORKLOADS", "").split(os.pathsep) if each
    ]
    files = {*extra, *files_for(None), *(file for pattern in patterns for file in component.path.glob(pattern))}
    return WorkloadRunner(GENERIC, rig.workloads(None) if rig else [], sorted(files), every_setting)
