"""The registry of fixtures: the only place that a named build's command can come from."""

import os
from dataclasses import dataclass
from pathlib import Path, PurePath

from twintrace.model.base import encode
from twintrace.model.errors import InvalidError, known
from twintrace.model.fixtures import FixtureManifest, Registry, RegistryEntry
from twintrace.system.files import read_configuration, write_atomically

DEFAULT_REGISTRY = Path("trace.fixtures.json")


@dataclass(frozen=True)
class Fixture:
    manifest: FixtureManifest
    path: Path

    @property
    def root(self) -> Path:
        """What `dir` and `cwd` are relative to."""
        folder, source = self.path.absolute().parent, PurePath(self.manifest.source or "").parts
        return folder.parents[len(source) - 1] if source and folder.parts[-len(source) :] == source else folder


def read_registry(path: Path) -> Registry:
    return read_configuration(path, Registry) if path.exists() else Registry(schema="trace.registry/1", fixtures=[])


def find_fixture(registry: Path, identifier: str) -> Fixture:
    entries = {entry.id: entry for entry in read_registry(registry).fixtures}
    if identifier not in entries:
        raise InvalidError(f'{registry} has no fixture "{identifier}" (known: {known(entries)}); see `fixtures add`')
    path = registry.parent / entries[identifier].manifest
    return Fixture(read_configuration(path, FixtureManifest), path)


def add_fixture(registry_path: Path, manifest_path: Path) -> Fixture:
    manifest = read_configuration(manifest_path, FixtureManifest)
    registry = read_registry(registry_path)
    added = RegistryEntry(id=manifest.id, manifest=os.path.relpath(manifest_path, registry_path.absolute().parent))
    registry.fixtures = list({entry.id: entry for entry in [*registry.fixtures, added]}.values())
    write_atomically(registry_path, encode(registry))
    return Fixture(manifest, manifest_path)
