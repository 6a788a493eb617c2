"""Which requests a page may make. Actions are repeated many times and in parallel, so they must do no harm."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from twintrace.browser.destructive import is_destructive_address
from twintrace.model.agent import HOT_RELOAD
from twintrace.system.file_server import LOOPBACK_HOSTS

_READING_METHODS = ("GET", "HEAD", "OPTIONS")


def origin_of(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def _server(url: str) -> str:
    return origin_of(url).replace("//localhost", "//127.0.0.1")


@dataclass
class RequestGuard:
    own_servers: tuple[str, ...]
    allow_writes: bool
    allowed_hosts: tuple[str, ...] = ()
    """Names, in which `*` stands for any characters."""
    is_exploring: bool = False
    """Nobody chose the actions, so an address that reads as destructive counts as a write with any method."""
    blocked: set[str] = field(default_factory=set)
    refused_write: str | None = None
    has_written: bool = False

    def allows(self, method: str, url: str) -> bool:
        parts = urlsplit(url)
        host = parts.hostname or ""
        if host not in LOOPBACK_HOSTS and not any(fnmatchcase(host, allowed) for allowed in self.allowed_hosts):
            self.blocked.add(origin_of(url))
            return False
        is_read = method in _READING_METHODS and not (self.is_exploring and is_destructive_address(url))
        if is_read or self.allow_writes or _server(url) in map(_server, self.own_servers):
            self.has_written |= not is_read
            return True
        # The query is left out, since it may hold a token or typed text.
        self.refused_write = self.refused_write or f"{method} {origin_of(url)}{parts.path}"
        return False

    def allows_message(self, url: str, protocols: str) -> bool:
        """On a WebSocket. Any may be a write, except what a dev server's own script tells it about reloading."""
        parts = urlsplit(url)
        is_hot_reload = parts.hostname in LOOPBACK_HOSTS and re.search(HOT_RELOAD, f"{parts.path} {protocols}")
        return bool(is_hot_reload) or self.allows("a WebSocket message for", url)
