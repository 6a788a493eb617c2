"""Finds the checkout that is to be traced."""

import os
from pathlib import Path
from typing import NamedTuple

from twintrace.model.errors import InvalidError, known
from twintrace.model.rigs import ComponentFile
from twintrace.system.files import at_home, read_configuration
from twintrace.system.git import top_of

FILE_NAME = "homeboy.json"


class Component(NamedTuple):
    id: str
    path: Path
    file: ComponentFile
    overridden: bool = False


def config_root() -> Path:
    return Path.home() / ".config/homeboy"


def component_at(
    path: Path, identifier: str | None = None, *, overridden: bool = False, fallback: ComponentFile | None = None
) -> Component:
    if not path.is_dir():
        raise InvalidError(f"{path} is not a folder", "component.not_found")
    path = Path(os.path.normpath(path.absolute()))
    file = (
        read_configuration(path / FILE_NAME, ComponentFile)
        if (path / FILE_NAME).exists()
        else fallback or ComponentFile()
    )
    return Component(identifier or file.id or path.name, path, file, overridden)


def registered(identifier: str) -> Component | None:
    path = config_root() / "components" / f"{identifier}.json"
    if not path.is_file():
        return None
    file = read_configuration(path, ComponentFile)
    if not file.local_path:
        raise InvalidError(f'{path}: object missing required field "local_path"')
    return component_at(at_home(file.local_path), identifier, fallback=file)


def find_component(name: str | None, path: Path | None) -> Component:
    if path:
        component = component_at(path, None if name in (None, ".") else name, overridden=True)
        if component.file.id not in ("", component.id):
            raise InvalidError(f'{path / FILE_NAME} is the component "{component.file.id}", not "{name}"')
        return component
    top = top_of(Path.cwd()) or Path.cwd()
    folders = [each for each in (Path.cwd(), *Path.cwd().parents) if each.is_relative_to(top)]
    current = component_at(next((each for each in folders if (each / FILE_NAME).exists()), Path.cwd()))
    # A package often has a folder with the component's own name in it.
    is_plain_folder = bool(name) and Path(str(name)).is_dir() and not Path(str(name), FILE_NAME).exists()
    if name is None or (name == current.file.id and is_plain_folder):
        return current
    if Path(name).is_dir():
        return component_at(Path(name))
    if found := current if name == current.id else registered(name):
        return found
    names = {current.id, *(each.stem for each in config_root().glob("components/*.json"))}
    raise InvalidError(f'there is no component "{name}" (known: {known(names)})', "component.not_found")
