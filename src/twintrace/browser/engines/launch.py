"""From the name of an engine to something that starts it."""

from collections.abc import Callable
from functools import partial

from twintrace.browser.agent import agent_source
from twintrace.browser.engines import Engine
from twintrace.browser.engines.chromium import Chromium
from twintrace.browser.engines.find import find_chromium
from twintrace.model.errors import InvalidError
from twintrace.model.runs import BrowserName
from twintrace.model.scenario import Mode

Launch = Callable[[], Engine]


def launcher(name: BrowserName, mode: Mode, allowed_hosts: tuple[str, ...] = ()) -> Launch:
    """Finds the programs at once, so that a missing one is reported before any work is done."""
    if name != "chromium":
        raise InvalidError(f"no {name} was found")
    return partial(Chromium, find_chromium(), mode, agent_source(), allowed_hosts)
