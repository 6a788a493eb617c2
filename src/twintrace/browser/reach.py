"""What a page may reach, and as whom. It comes from the command, and never from a run folder."""

import re
from dataclasses import dataclass
from pathlib import Path

from twintrace.host.files import read_json
from twintrace.model.errors import InvalidError
from twintrace.model.setting import StorageState


@dataclass(frozen=True)
class Reach:
    own_servers: tuple[str, ...] = ()
    """Those that twintrace started, so that writing to them harms nobody."""
    allow_writes: bool = False
    allowed_hosts: tuple[str, ...] = ()
    login: StorageState | None = None
    traffic: None = None


def load_reach(allow_writes: bool, hosts: tuple[str, ...], storage_state: Path | None, har: Path | None) -> Reach:
    for host in hosts:
        if not re.fullmatch(r"(\*\.)?[\w-]+(\.[\w-]+)*", host, re.ASCII):
            raise InvalidError(f"--allow-host {host} must be a host alone, such as api.example.com or *.example.com")
    login = read_json(storage_state, StorageState) if storage_state else None
    return Reach((), allow_writes, tuple(host.lower() for host in hosts), login)
