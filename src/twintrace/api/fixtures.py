"""The registry of named builds."""

from pathlib import Path

from twintrace.api.inputs import DEFAULT_REGISTRY
from twintrace.browser import registry as registries
from twintrace.browser.registry import Fixture


def list_fixtures(registry: Path = DEFAULT_REGISTRY) -> list[Fixture]:
    return [registries.find_fixture(registry, entry.id) for entry in registries.read_registry(registry).fixtures]


def add_fixture(manifest: Path, registry: Path = DEFAULT_REGISTRY) -> Fixture:
    """Registers a manifest, in place of any that has the same id."""
    return registries.add_fixture(registry, manifest)
