"""Replaying in another process: with its own browser, and on another machine with its own copy of the build."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from twintrace.browser.engines.launch import Launch, launcher
from twintrace.browser.environment_fingerprint import environment_fingerprint
from twintrace.browser.guard import RequestGuard
from twintrace.browser.page_session import ServedBuild
from twintrace.browser.replay import BrowserWorker, Job, ReplayResult
from twintrace.model.runs import BrowserName
from twintrace.model.scenario import Mode
from twintrace.system.archives import pack
from twintrace.system.file_server import LOOPBACK_HOSTS, FolderServer
from twintrace.system.pool import NotHereError, Worker


@dataclass(frozen=True)
class BrowserWorkerSpec:
    browser: BrowserName
    mode: Mode
    allowed_hosts: tuple[str, ...] = ()

    @property
    def is_timed(self) -> bool:
        return self.mode == "wall"

    def environment_fingerprint(self) -> dict[str, str]:
        return environment_fingerprint(self.browser)

    def needs(self, job: Job) -> Sequence[Path] | None:
        # Another machine may get other answers from an allowed host, or none, and is faster or slower in real time.
        site = getattr(job, "site", None)
        return [site.folder] if site and site.folder and not self.allowed_hosts and not self.is_timed else None

    def pack(self, path: Path) -> bytes:
        return pack(path, contents_only=True, left_out=(".git", ".trace"))

    def worker(self, copies: Mapping[Path, Path] | None) -> Worker[Job, ReplayResult]:
        launch = launcher(self.browser, self.mode, self.allowed_hosts)
        return BrowserWorker(launch) if copies is None else _RemoteBrowserWorker(launch, copies)


@dataclass
class _Fence(RequestGuard):
    """On another machine, any other port on loopback is not the server that the page means."""

    strays: list[str] = field(default_factory=list)

    def allows(self, method: str, url: str) -> bool:
        parts = urlsplit(url)
        if parts.hostname in LOOPBACK_HOSTS and parts.port != urlsplit(self.own_servers[0]).port:
            self.strays.append(f"{parts.hostname}:{parts.port}")
            return False
        return super().allows(method, url)


class _RemoteBrowserWorker(BrowserWorker):
    def __init__(self, launch: Launch, copies: Mapping[Path, Path]) -> None:
        super().__init__(launch)
        self._copies = copies
        self._servers: dict[str, FolderServer] = {}

    def __call__(self, job: Any) -> ReplayResult:
        """The job is a dataclass, whose `site` has a folder."""
        url, strays = self._serve(job.site), list[str]()
        network = replace(job.site.network, own_servers=(url,))
        site = replace(job.site, url=url, network=network, guard=partial(_Fence, strays=strays))
        replay = super().__call__(replace(job, site=site))
        # No guard sees where a socket leads.
        if strays or "socket" in replay.recording.escaped:
            raise NotHereError(f"the page uses {strays[0] if strays else 'a socket'}", holds_for_all=True)
        return replay

    def _serve(self, site: ServedBuild) -> str:
        assert site.folder
        base = urlsplit(site.url).path
        with self._lock:
            if self._closed:
                raise NotHereError("the browser was closed")
            if site.url not in self._servers:
                self._servers[site.url] = FolderServer(self._copies[site.folder], application=True, base=base)
                self._servers[site.url].start()
            return self._servers[site.url].url + base.lstrip("/")

    def close(self) -> None:
        super().close()
        while self._servers:
            self._servers.popitem()[1].stop()
