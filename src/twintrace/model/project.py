"""How a repository's app is built and served (`twintrace.project/1`)."""

from pathlib import PurePosixPath
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, field

from twintrace.model.base import Text, Written

MANIFEST = "twintrace.json"
Prefix = Annotated[str, Meta(pattern=r"^/[\w.~/-]*$")]
Variables = Annotated[str, Meta(pattern=r"^[\w*]+$")]


class Api(Written):
    """A server that is started beside each build, and the paths of the app that lead to it."""

    command: Text
    paths: list[Prefix] = field(default_factory=lambda: ["/api"])


class Project(Written, kw_only=True):
    """Commands are for `sh`. They run in the manifest's folder, which paths are relative to."""

    editor_schema: str | msgspec.UnsetType = field(default=msgspec.UNSET, name="$schema")
    schema: Literal["twintrace.project/1"]
    install: Text | None = None
    build: Text | None = None
    dir: Text | None = None
    serve: Text | None = None
    warm: list[Prefix] = []
    base: Prefix = "/"
    api: Api | None = None
    env: list[Variables] = []
    ignore_env: list[Variables] = []
    copy: list[Text] = []
    parallel: bool = True
    storage_state: Text | None = None
    allow_hosts: list[Text] = []
    har: Text | None = None

    def __post_init__(self) -> None:
        if self.dir and self.serve:
            raise ValueError("a project has a dir to serve or a serve command, but not both")
        for path in (self.dir or "", *self.copy):
            if PurePosixPath(path).is_absolute():
                raise ValueError(f"{path} must be relative, since each ref is built in a folder of its own")
