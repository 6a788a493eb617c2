"""What a page may reach, and as whom. It comes from the command, and never from a run folder."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from twintrace.browser.har import read_traffic
from twintrace.browser.login import Login, read_login
from twintrace.browser.router import RecordedResponse
from twintrace.core.credentials import mask_argument, secrets_in_url
from twintrace.model.errors import InvalidError


@dataclass(frozen=True)
class NetworkPolicy:
    own_servers: tuple[str, ...] = ()
    """Those that twintrace started, so that writing to them harms nobody."""
    allow_writes: bool = False
    allowed_hosts: tuple[str, ...] = ()
    login: Login | None = None
    traffic: tuple[RecordedResponse, ...] | None = None

    def masking(self, urls: Iterable[str]) -> "NetworkPolicy":
        """With the passwords and tokens of these URLs among the login's secrets."""
        secrets = tuple(secret for url in urls for secret in secrets_in_url(url))
        return replace(self, login=replace(self.login or Login(), url_secrets=secrets)) if secrets else self


def load_network_policy(
    allow_writes: bool, hosts: tuple[str, ...], storage_state: Path | None, har: Path | None
) -> NetworkPolicy:
    for host in hosts:
        if not re.fullmatch(r"(\*\.)?[\w-]+(\.[\w-]+)*", host, re.ASCII):
            shown = mask_argument(host)
            raise InvalidError(f"--allow-host {shown} must be a host alone, such as api.example.com or *.example.com")
    allowed = tuple(host.lower() for host in hosts)
    login = read_login(storage_state, allowed) if storage_state else None
    return NetworkPolicy((), allow_writes, allowed, login, tuple(read_traffic(har, login)) if har else None)
