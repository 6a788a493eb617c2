"""Serving the builds, and starting the browsers that replay them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from types import MappingProxyType
from typing import Any

from twintrace.browser.agent import PageOptions
from twintrace.browser.engines.launch import launcher
from twintrace.browser.network_policy import NetworkPolicy
from twintrace.browser.page_session import ServedBuild
from twintrace.browser.replay import BrowserWorker, Job, ReplayResult
from twintrace.builds.databases import find_remote_database
from twintrace.builds.resolve import Build, check_comparable, notes_of, serve_builds, whole_folder
from twintrace.core.credentials import mask_url
from twintrace.model.errors import InvalidError
from twintrace.model.results import Side
from twintrace.model.runs import BrowserName
from twintrace.model.scenario import Mode
from twintrace.scenarios.runner import JudgedCase, ReplayRunner
from twintrace.system.pool import LocalPool, Pool, WorkerSpec, cores

MAX_BROWSERS = 16

Spread = Callable[[WorkerSpec[Job, ReplayResult], int], AbstractContextManager[Pool[Job, ReplayResult]]]
"""Opens a pool of other processes. It is told how many browsers this one would start."""


@dataclass(frozen=True)
class _NotingRunner(ReplayRunner):
    """What is to be said about the builds goes with every verdict on them."""

    build_notes: tuple[str, ...] = ()

    def play(self, *arguments: Any, **options: Any) -> JudgedCase:
        played = super().play(*arguments, **options)
        played.case.comparison.notes += self.build_notes
        return played


@contextmanager
def serve_and_launch(
    builds: dict[Side, Build],
    *,
    mode: Mode,
    options: PageOptions = PageOptions(),
    accepted: Mapping[str, int | None] = MappingProxyType({}),
    browser: BrowserName = "chromium",
    network: NetworkPolicy = NetworkPolicy(),
    workers: int | None = None,
    notes: tuple[str, ...] = (),
    progress: Callable[[str], None] = lambda message: None,
    spread: Spread | None = None,
) -> Iterator[ReplayRunner]:
    check_comparable(builds)
    launch = launcher(browser, mode, network.allowed_hosts)
    distinct = {build.identity: build for build in builds.values()}
    if len({build.url for build in distinct.values() if build.command}) < sum(
        bool(b.command) for b in distinct.values()
    ):
        raise InvalidError(
            f"both builds would be served at {mask_url(builds['candidate'].url)}; give each its own port"
        )
    # Replays in real time must not compete for a core.
    width = 1 if mode == "wall" else workers or min(cores(), MAX_BROWSERS)
    databases = (find_remote_database(build.git) for build in distinct.values() if build.git)
    database = None if network.allow_writes else next(filter(None, databases), None)
    if database:
        notes += (f"{database}, so the app's servers are treated as ones that twintrace did not start.",)
        progress(notes[-1])
    with ExitStack() as stack:
        urls = dict(zip(distinct, stack.enter_context(serve_builds(list(distinct.values()), progress)), strict=True))
        writable = [] if database else [build for build in distinct.values() if build.is_ours]
        ours = tuple(url for build in writable for url in urls[build.identity])
        network = replace(network, own_servers=network.own_servers + ours).masking(
            build.url for build in builds.values()
        )
        sites = {side: ServedBuild(urls[build.identity][0], options, network) for side, build in builds.items()}
        pool: Pool[Job, ReplayResult]
        if spread:
            from twintrace.browser.worker_spec import BrowserWorkerSpec

            for side, build in builds.items():
                sites[side] = replace(sites[side], folder=stack.enter_context(whole_folder(build)))
            pool = stack.enter_context(spread(BrowserWorkerSpec(browser, mode, network.allowed_hosts), width))
        else:
            pool = stack.enter_context(closing(LocalPool(partial(BrowserWorker, launch), width)))
        yield _NotingRunner(pool, sites, accepted, build_notes=(*notes_of(builds), *notes))
