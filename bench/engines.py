"""The demo's scenario in Firefox and in WebKit, beside Chromium."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from floors import compared
from measure import Row
from replaying import BROKEN, FOURTEEN, SESSION, warm_replays

from twintrace.model.errors import InvalidError


def replays(work: Path) -> Iterator[Row]:
    for browser, name in (("firefox", "Firefox"), ("webkit", "WebKit")):
        with ExitStack() as stack:
            try:
                ours, chromium = (
                    stack.enter_context(warm_replays(SESSION, BROKEN, each)) for each in (browser, "chromium")
                )
            except InvalidError as error:
                print(f"Skipping {name}: {error}", file=sys.stderr)
                continue
            yield compared(f"One replay in {name}", FOURTEEN, ours, "In Chromium", chromium, 15)


SECTIONS = {"engines": replays}
