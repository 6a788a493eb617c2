"""Serving the builds, and starting the browsers that replay them."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial

from twintrace.browser.agent import PageOptions
from twintrace.browser.builds import Build, served
from twintrace.browser.engines.launch import launcher
from twintrace.browser.playback import Site
from twintrace.browser.reach import Reach
from twintrace.browser.replay import Player
from twintrace.browser.stage import Stage
from twintrace.host.pool import LocalPool, cores
from twintrace.model.errors import InvalidError
from twintrace.model.results import Side
from twintrace.model.runs import BrowserName
from twintrace.model.scenario import Mode

MOST_BROWSERS = 16


@contextmanager
def open_stage(
    builds: dict[Side, Build],
    *,
    mode: Mode,
    options: PageOptions = PageOptions(),
    accepted: frozenset[str] = frozenset(),
    browser: BrowserName = "chromium",
    reach: Reach = Reach(),
    workers: int | None = None,
) -> Iterator[Stage]:
    launch = launcher(browser, mode, reach.allowed_hosts)
    distinct = {build.ref: build for build in builds.values()}
    if len({build.url for build in distinct.values() if build.command}) < sum(
        bool(b.command) for b in distinct.values()
    ):
        raise InvalidError(f"both builds would be served at {builds['candidate'].url}; give each its own port")
    # Replays in real time must not compete for a core.
    width = 1 if mode == "wall" else min(cores(), MOST_BROWSERS)
    with ExitStack() as stack:
        urls = {ref: stack.enter_context(served(build)) for ref, build in distinct.items()}
        pool = stack.enter_context(closing(LocalPool(partial(Player, launch), workers or width)))
        ours = tuple(urls[ref] for ref, build in distinct.items() if build.is_ours)
        reach = replace(reach, own_servers=reach.own_servers + ours)
        sites = {side: Site(urls[build.ref], options, reach) for side, build in builds.items()}
        yield Stage(pool, sites, accepted)
