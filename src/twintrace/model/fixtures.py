"""Named builds: a fixture's manifest (`trace.fixture/1`) and the registry of manifests (`trace.registry/1`)."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, field

from twintrace.model.base import Text, Written


class BuildSource(Written):
    """A folder to serve, a running server, or a command that starts one."""

    dir: Text | None = None
    url: Text | None = None
    command: Annotated[list[str], Meta(min_length=1)] | None = None
    cwd: str | None = None

    def __post_init__(self) -> None:
        if bool(self.dir) == bool(self.url) or (self.dir and self.command) or (self.cwd and not self.command):
            raise ValueError("a build is {dir}, {url} or {command, url, cwd?}")


class ClockChannels(Written):
    """Accepted for Trace's sake. Every channel is always held."""

    channels: list[Literal["timers", "frames", "animations", "date", "performance"]]


class FixtureManifest(Written, kw_only=True):
    editor_schema: str | msgspec.UnsetType = field(default=msgspec.UNSET, name="$schema")
    schema: Literal["trace.fixture/1"]
    id: Text
    version: Text
    state_allowlist: list[str] | None = None
    clock: ClockChannels | None = None
    source: str | None = None
    builds: dict[str, BuildSource]


class RegistryEntry(Written):
    id: str
    manifest: str


class Registry(Written, kw_only=True):
    editor_schema: str | msgspec.UnsetType = field(default=msgspec.UNSET, name="$schema")
    schema: Literal["trace.registry/1"]
    fixtures: list[RegistryEntry]
