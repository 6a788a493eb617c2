"""What a page may reach, and as whom. It comes from the command, and never from a run folder."""

import re
from dataclasses import dataclass
from pathlib import Path

from twintrace.browser.har import read_traffic
from twintrace.browser.login import Login, read_login
from twintrace.browser.routing import Recorded
from twintrace.model.errors import InvalidError


@dataclass(frozen=True)
class Reach:
    own_servers: tuple[str, ...] = ()
    """Those that twintrace started, so that writing to them harms nobody."""
    allow_writes: bool = False
    allowed_hosts: tuple[str, ...] = ()
    login: Login | None = None
    traffic: tuple[Recorded, ...] | None = None


def load_reach(allow_writes: bool, hosts: tuple[str, ...], storage_state: Path | None, har: Path | None) -> Reach:
    for host in hosts:
        if not re.fullmatch(r"(\*\.)?[\w-]+(\.[\w-]+)*", host, re.ASCII):
            raise InvalidError(f"--allow-host {host} must be a host alone, such as api.example.com or *.example.com")
    allowed = tuple(host.lower() for host in hosts)
    login = read_login(storage_state, allowed) if storage_state else None
    return Reach((), allow_writes, allowed, login, tuple(read_traffic(har, login)) if har else None)
