"""The demo's scenario in Firefox and in WebKit, beside Chromium."""

import statistics
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from measure import Row, seconds

from twintrace.api.doctor import DEMO
from twintrace.api.inputs import load_scenario
from twintrace.browser.agent import PageOptions
from twintrace.browser.builds import Build
from twintrace.browser.opening import open_stage
from twintrace.model.errors import InvalidError
from twintrace.model.runs import BrowserName

ROUNDS = 15


@contextmanager
def warm_replays(browser: BrowserName) -> Iterator[Callable[[], None]]:
    scenario = load_scenario(DEMO / "session.json")
    builds, options = {"candidate": Build("build", DEMO / "candidate")}, PageOptions(tuple(scenario.state_keys))
    with open_stage(builds, mode="controlled", options=options, browser=browser, workers=1) as stage:

        def replay() -> None:
            if stopped := stage.start("candidate", scenario).result().recording.invalid:
                sys.exit(stopped.reason)

        replay()
        yield replay


def replays(work: Path) -> Iterator[Row]:
    for browser, name in (("firefox", "Firefox"), ("webkit", "WebKit")):
        with ExitStack() as stack:
            try:
                pair = [stack.enter_context(warm_replays(each)) for each in (browser, "chromium")]
            except InvalidError as error:
                print(f"Skipping {name}: {error}", file=sys.stderr)
                continue
            # By turns, so that whatever else the machine is doing slows both alike.
            rounds = [[seconds(replay, 1) for replay in pair] for _ in range(ROUNDS)]
        ours, chromium = map(statistics.median, zip(*rounds, strict=True))
        yield Row(f"One replay in {name}, browser open", ours, "Chromium", chromium)
