"""Reading a rig, with what it extends and the defaults of its workloads."""

import os
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from twintrace.core.limits import LONGEST_CHAIN_OF_PATHS, LONGEST_TEXT, MOST_RIG_FILES
from twintrace.model.base import convert
from twintrace.model.errors import InvalidError, known
from twintrace.model.rigs import Json, RigFile, RigSource, Workload
from twintrace.store.run_record import timestamp
from twintrace.system.files import read_configuration
from twintrace.system.git import checkout_state
from twintrace.workload.components import Component, component_at, config_root, registered

# A name that ends so holds a secret itself, where TOKEN_FILE only says where one is.
_SECRET_NAME = re.compile(
    r"(TOKEN|SECRET|PASSWORD|PASSWD|(^|_)(API|PRIVATE_|ACCESS_)?KEY|CREDENTIALS?)$", re.IGNORECASE
)
# Masking anything shorter, such as the 1 of USE_TOKEN=1, would spoil ordinary text.
_MIN_SECRET_LENGTH = 8


def rig_root() -> Path:
    return Path(os.environ.get("HOMEBOY_RIG_REGISTRY_ROOT") or config_root())


def rig_ids() -> list[str]:
    return sorted(path.stem for path in rig_root().glob("rigs/*.json"))


def variable_name(text: str) -> str:
    return re.sub(r"[^A-Z0-9]", "_", text.upper())


def scenario_of(path: str) -> str:
    name = Path(path).name
    return name.partition(".trace.")[0] if ".trace." in name else Path(name).stem


class Rig(msgspec.Struct, frozen=True):
    id: str
    file: RigFile
    package_root: Path
    overrides: dict[str, Path] = {}

    def expand(self, text: str, within: tuple[str, ...] = ()) -> str:
        """In one pass, so that what a variable holds is never expanded again."""

        def value(match: re.Match[str]) -> str:
            name = match[1]
            component = name.removeprefix("components.").removesuffix(".path")
            if name == f"components.{component}.path" and component in self.file.components:
                return str(self.component_path(component, within))
            if name.startswith("env."):
                return os.environ.get(name.removeprefix("env."), "")
            return str(self.package_root) if name == "package.root" else match[0]

        home = str(Path.home()) if text == "~" or text.startswith("~/") else ""
        return home + re.sub(r"\$\{([^${}]*)\}", value, text[bool(home) :])

    def variables(self) -> list[str]:
        """The names of those that it uses as `${env.NAME}`."""
        return re.findall(r"\$\{env\.([^${}]*)\}", msgspec.json.encode(self.file).decode())

    def secret_names(self) -> list[str]:
        """Of those, the ones that are masked without being named by `--secret-env`."""
        named = filter(_SECRET_NAME.search, self.variables())
        return [name for name in named if len(os.environ.get(name, "")) >= _MIN_SECRET_LENGTH]

    def resolve(self, text: str) -> Path:
        return self.package_root / self.expand(text)

    def component_path(self, name: str, within: tuple[str, ...] = ()) -> Path:
        if name not in self.file.components:
            raise InvalidError(
                f'the rig {self.id} has no component "{name}" (known: {known(self.file.components)})',
                "component.not_found",
            )
        if name in within:
            raise InvalidError(f'in the rig {self.id}, the path of "{name}" refers to itself')
        if len(within) >= LONGEST_CHAIN_OF_PATHS:
            raise InvalidError(
                f'in the rig {self.id}, the path of "{within[0]}" goes through more than '
                f"the limit of {LONGEST_CHAIN_OF_PATHS} components"
            )
        entry = self.file.components[name]
        variable = f"HOMEBOY_RIG_COMPONENT_PATH__{variable_name(self.id)}__{variable_name(name)}"
        path = self.overrides.get(name) or os.environ.get(variable) or self.expand(entry.path, (*within, name))
        if not path and (found := registered(entry.component_id or name)):
            path = found.path
        if not (path := path or os.environ.get(entry.path_setting or "", "")):
            raise InvalidError(
                f'in the rig {self.id}, "{name}" has no path; give --path, or set {entry.path_setting or variable}'
            )
        if len(str(path)) > LONGEST_TEXT:
            raise InvalidError(
                f'in the rig {self.id}, the path of "{name}" is longer than the limit of {LONGEST_TEXT:,} characters'
            )
        return Path(path).absolute()

    def component(self, name: str | None) -> Component:
        return component_at(self.component_path(self.component_name(name)), self.component_name(name), overridden=True)

    def component_name(self, name: str | None) -> str:
        only = next(iter(self.file.components)) if len(self.file.components) == 1 else None
        if not (name := name or self.file.trace.get("default_component") or only):
            raise InvalidError(
                f"name a component of the rig {self.id}: {known(self.file.components)}", "validation.missing_argument"
            )
        return name

    def workloads(self, extension: str | None) -> list[Workload]:
        """Those of one extension, or else all."""
        return [
            each for key, listed in self.file.trace_workloads.items() for each in listed if extension in (None, key)
        ]

    def state(self) -> Json:
        components = {}
        for name, entry in self.file.components.items():
            try:
                path = self.component_path(name)
            except InvalidError:
                continue
            facts = {key: value for key, value in checkout_state(path).items() if key in ("sha", "branch")}
            components[name] = {"path": str(path), **facts} | (
                {"declared_path": entry.path} if entry.path != str(path) else {}
            )
        return {"rig_id": self.id, "captured_at": timestamp(), "components": components}


def load_rig(identifier: str) -> Rig:
    path, origin = (rig_root() / folder / f"{identifier}.json" for folder in ("rigs", "rig-sources"))
    if not path.is_file():
        raise InvalidError(f'there is no rig "{identifier}" (installed: {known(rig_ids())})', "rig.not_found")
    return read_rig(
        path.resolve(),
        Path(read_configuration(origin, RigSource).package_path) if origin.exists() else path.parent,
        identifier,
    )


def read_rig(path: Path, package_root: Path, default_id: str) -> Rig:
    document = read_configuration(path, dict)
    shared = convert(document.get("shared_templates", []), list[str], f"{path}: shared_templates")
    allowed = [
        package_root.resolve(),
        *((base / each).resolve() for each in shared for base in (package_root, path.parent)),
    ]
    document = _extended(path, allowed, (), count(1))
    workloads = convert(document.get("trace_workloads", {}), dict[str, list[Json | str]], f"{path}: trace_workloads")
    document["trace_workloads"] = {
        extension: [
            _completed({"path": each} if isinstance(each, str) else each, extension, document, path) for each in listed
        ]
        for extension, listed in workloads.items()
    }
    file = convert(document, RigFile, str(path))
    return Rig(file.id or default_id, file, package_root)


def _extended(path: Path, allowed: list[Path], children: tuple[Path, ...], reads: Iterator[int]) -> Json:
    if path in children:
        raise InvalidError(f"{path} extends itself")
    if next(reads) > MOST_RIG_FILES:
        raise InvalidError(f"{children[0]} extends more than the limit of {MOST_RIG_FILES} files")
    document = read_configuration(path, dict)
    parents = convert(document.pop("extends", []), list[str] | str, f"{path}: extends")  # type: ignore[arg-type]
    result: Json = {}
    for name in [parents] if isinstance(parents, str) else parents:
        parent = (path.parent / name).resolve()
        if not any(parent.is_relative_to(root) for root in allowed):
            raise InvalidError(f"{path}: extends {name}, which is outside its package and its shared_templates")
        result = _merged(result, _extended(parent, allowed, (*children, path), reads), path)
    return _merged(result, document, path) if parents else document


def _merged(base: Any, over: Any, path: Path) -> Any:
    if not isinstance(over, dict):
        return over
    inherited = base if isinstance(base, list) else []
    if "$append" in over:
        return inherited + convert(over["$append"], list, f"{path}: $append")
    if "$merge_by" in over:
        key, result = str(over["$merge_by"]), list(inherited)
        for entry in convert(over.get("entries"), list[Json], f"{path}: entries of $merge_by"):
            places = [
                place
                for place, each in enumerate(result)
                if isinstance(each, dict) and key in entry and each.get(key) == entry[key]
            ]
            result[slice(places[0], places[0] + 1) if places else slice(len(result), None)] = [
                _merged(result[places[0]] if places else {}, entry, path)
            ]
        return result
    base = base if isinstance(base, dict) else {}
    return base | {key: _merged(base.get(key), value, path) for key, value in over.items()}


def _completed(workload: Json, extension: str, rig: Json, path: Path) -> Json:
    defaults, templates = (
        convert(rig.get(name, {}), dict[str, Json], f"{path}: {name}")
        for name in ("trace_workload_defaults", "trace_phase_templates")
    )
    workload = _filled(workload, defaults.get(extension, {}))
    name = workload.get("trace_phase_template")
    if name is not None and str(name) not in templates:
        raise InvalidError(f'{path}: there is no phase template "{name}" (known: {known(templates)})')
    return _filled(workload, templates[str(name)]) if name is not None else workload


def _filled(own: Json, defaults: Json) -> Json:
    result = defaults | {key: value for key, value in own.items() if value is not None}
    for key, default in defaults.items():
        if isinstance(default, list) and isinstance(own.get(key), list):
            result[key] = default + [each for each in own[key] if each not in default]
        elif isinstance(default, dict) and isinstance(own.get(key), dict):
            result[key] = default | own[key]
    return result
