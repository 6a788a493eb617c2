"""The registry of named builds."""

from pathlib import Path

from twintrace.builds import registry as registries
from twintrace.builds.registry import DEFAULT_REGISTRY, Fixture


def list_fixtures(registry: Path = DEFAULT_REGISTRY) -> list[Fixture]:
    return [registries.find_fixture(registry, entry.id) for entry in registries.read_registry(registry).fixtures]


def add_fixture(manifest: Path, registry: Path = DEFAULT_REGISTRY) -> Fixture:
    """Registers a manifest, in place of any that has the same id."""
    return registries.add_fixture(registry, manifest)
