"""Writing a scenario by using the page."""

import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from twintrace.browser.agent import PageOptions, agent_source, page_scripts
from twintrace.browser.captured_actions import join_actions
from twintrace.browser.engines.find import find_chromium_with_window
from twintrace.browser.engines.window import Window
from twintrace.browser.network_policy import load_network_policy
from twintrace.builds.resolve import serve_build
from twintrace.model.actions import Action
from twintrace.model.base import encode
from twintrace.model.errors import InvalidError
from twintrace.model.scenario import Scenario, Timing, Viewport, starting_at
from twintrace.scenarios.config import Access, resolve_builds, with_defaults
from twintrace.system.files import write_atomically


def record(
    build: str,
    out: Path,
    *,
    path: str | None = None,
    story: str | None = None,
    access: Access = Access(),
    cancelled: Callable[[], bool] = lambda: False,
    on_open: Callable[[], None] = lambda: None,
) -> list[Action]:
    """Opens a window, and saves what was done in it once it is closed or `cancelled` says so."""
    if os.path.lexists(out):
        raise InvalidError(f"{out} already exists; choose another --out")
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise InvalidError("record opens a window, but there is no display")
    source = resolve_builds(None, build, access)["candidate"]
    for note in source.notes:
        access.on_build(note)
    access, _ = with_defaults(access, {"candidate": source})
    network = load_network_policy(access.allow_writes, access.allow_hosts, access.storage_state, None)
    blank = starting_at(Scenario(actions=[], timing=Timing(mode="wall")), path, story)
    start = {name: value for name, value in (("path", path), ("story", story)) if value}
    captured: list[Action] = []
    size = (blank.viewport.width, blank.viewport.height)

    def take(payload: str) -> None:
        # What a scenario cannot say, such as a key that a US keyboard lacks, is left out.
        with suppress(ValueError, KeyError, TypeError):
            fields = json.loads(payload)
            captured.append(msgspec.convert(fields | {"at": max(0, fields["at"] - began)}, Action))
            save()

    def save() -> list[Action]:
        """After every action, so that nothing is lost however the recording ends."""
        if actions := join_actions(captured, size):
            write_atomically(
                out, encode(start | {"viewport": {"width": size[0], "height": size[1]}, "actions": actions})
            )
        return actions

    with (
        serve_build(source, access.on_build) as url,
        closing(Window(find_chromium_with_window(), take, network.allowed_hosts)) as window,
    ):
        began = round(time.time() * 1000)
        scripts = [agent_source(), *page_scripts(blank, PageOptions(capturing=True), network.login)]
        size = window.open(blank.start_url(url), scripts, Viewport(), network.login.cookies if network.login else ())
        on_open()
        window.watch(cancelled)
    if not (actions := save()):
        raise InvalidError("nothing was done in the window, so no scenario was written")
    return actions
