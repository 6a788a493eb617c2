"""Reading and checking what a user wrote."""

from pathlib import Path

from twintrace.model.base import decode, decode_configuration
from twintrace.model.exploration import Accepted
from twintrace.model.fixtures import FixtureManifest
from twintrace.model.project import MANIFEST, Project
from twintrace.model.scenario import Scenario, parse_scenario
from twintrace.system.files import read_bytes, read_json, read_text

DEFAULT_ACCEPTED = Path("trace.accepted.json")


def load_scenario(path: Path) -> Scenario:
    return parse_scenario(read_bytes(path), path)


def validate(path: Path) -> Scenario | FixtureManifest | Project:
    """Checks a scenario, or the manifest of a fixture or a project."""
    content, place = read_bytes(path), str(path)
    schema = str(decode(content, dict, place).get("schema"))
    if schema.startswith("twintrace.project/") or path.name == MANIFEST:
        return decode_configuration(content, Project, place)
    if schema == "trace.fixture/1":
        return decode_configuration(content, FixtureManifest, place)
    return parse_scenario(content, path)


def load_accepted(path: Path | None) -> Accepted:
    """A file that is named must exist. The default one need not."""
    if not path and not DEFAULT_ACCEPTED.exists():
        return Accepted(schema="twintrace.accepted/1", accepted=[])
    return read_json(path or DEFAULT_ACCEPTED, Accepted)


def load_adapter(path: Path | None) -> str | None:
    return read_text(path) if path else None
