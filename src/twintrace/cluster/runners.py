"""The runners that this machine knows: a folder for each, with its address and our credentials for it."""

import re
from pathlib import Path

from twintrace.cluster.credentials import Credentials
from twintrace.cluster.endpoint import Endpoint
from twintrace.model.base import encode
from twintrace.model.cluster import Runner
from twintrace.model.errors import InvalidError, known
from twintrace.system.files import read_json, write_atomically
from twintrace.system.paths import data_folder

_FILE = "runner.json"


def folder_of(name: str) -> Path:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
        raise InvalidError(f"`{name}` cannot name a runner; use up to 64 letters, digits, dots, dashes and underscores")
    return data_folder() / "runners" / name


def names() -> list[str]:
    return sorted(path.parent.name for path in data_folder().glob(f"runners/*/{_FILE}"))


def require_known(name: str) -> None:
    if not (folder_of(name) / _FILE).exists():
        raise InvalidError(f'there is no runner "{name}" (known: {known(names())}); see `twintrace runner connect`')


def load(name: str) -> Runner:
    require_known(name)
    return read_json(folder_of(name) / _FILE, Runner)


def save(runner: Runner) -> None:
    write_atomically(folder_of(runner.name) / _FILE, encode(runner))


def endpoint_of(runner: Runner) -> Endpoint:
    if not runner.connected:
        raise InvalidError(f"the runner {runner.name} is disconnected; run `twintrace runner connect {runner.name}`")
    return Endpoint(runner.host, runner.port, Credentials(folder_of(runner.name)))
