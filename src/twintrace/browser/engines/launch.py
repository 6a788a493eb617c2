"""From the name of an engine to something that starts it."""

from collections.abc import Callable
from functools import partial

from twintrace.browser.agent import agent_source
from twintrace.browser.engines import Engine
from twintrace.browser.engines.chromium import Chromium
from twintrace.browser.engines.find import find_chromium, find_firefox, find_webkit, find_xvfb
from twintrace.model.runs import BrowserName
from twintrace.model.scenario import Mode

Launch = Callable[[], Engine]


def launcher(name: BrowserName, mode: Mode, allowed_hosts: tuple[str, ...] = ()) -> Launch:
    """Finds the programs at once, so that a missing one is reported before any work is done."""
    match name:
        case "chromium":
            return partial(Chromium, find_chromium(), mode, agent_source(), allowed_hosts)
        case "firefox":
            from twintrace.browser.engines.firefox import Firefox

            return partial(Firefox, find_firefox(), mode, agent_source())
        case "webkit":
            from twintrace.browser.engines.webkit import WebKit

            return partial(WebKit, find_webkit(), find_xvfb(), mode, agent_source())
