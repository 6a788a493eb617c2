"""Finding the project's manifest: with the command line, the only place that a ref's commands can come from."""

from dataclasses import dataclass
from pathlib import Path

from twintrace.model.project import MANIFEST, Project
from twintrace.system.files import read_configuration
from twintrace.system.git import top_of


@dataclass(frozen=True)
class BuildConfig:
    project: Project
    folder: Path
    """In the user's checkout."""


def find_build_config(named: Path | None) -> BuildConfig:
    """The manifest that is named, else the nearest one within the repository, else an empty one."""
    here = Path.cwd()
    top = top_of(here) or here
    nearby = (folder / MANIFEST for folder in (here, *here.parents) if folder.is_relative_to(top))
    if not (path := named or next(filter(Path.exists, nearby), None)):
        return BuildConfig(Project(schema="twintrace.project/1"), here)
    path = path / MANIFEST if path.is_dir() else path
    return BuildConfig(read_configuration(path, Project), path.absolute().parent.resolve())
