"""What recording costs the page's main thread in real time."""

import statistics
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from measure import Row
from replaying import BROKEN, SESSION

from twintrace.browser.agent import PageOptions
from twintrace.browser.page_session import PageSession
from twintrace.browser.replay import Engines
from twintrace.builds.resolve import Build
from twintrace.scenarios.inputs import load_scenario
from twintrace.scenarios.serve import serve_and_launch
from twintrace.scenarios.setup import as_run

ROUNDS = 3


def main_thread(work: Path) -> Iterator[Row]:
    """Processor time, by Chromium's own count. The floor still finds each target and delivers each input."""
    scenario = as_run(load_scenario(SESSION), "wall")
    keys = tuple(scenario.state_keys)
    ways = [PageOptions(keys, timing_only=True), PageOptions(keys), PageOptions(keys, surveying=True)]
    with serve_and_launch({"candidate": Build("build", BROKEN)}, mode="wall") as runner:

        def busy(options: PageOptions) -> float:
            def job(engines: Engines) -> float:
                engine = engines(scenario)
                with PageSession(engine, replace(runner.sites["candidate"], options=options), scenario) as page:
                    page.open()
                    page.agent.flush()
                    before = engine.work_done()["task-ms"]
                    page.play()
                    page.finish()
                    return engine.work_done()["task-ms"] - before
                raise SystemExit(page.recording.invalid)

            return runner.pool.submit(job).result()

        rounds = [list(map(busy, ways)) for _ in range(ROUNDS)]
    floor, *recorded = map(statistics.median, zip(*rounds, strict=True))
    for checks, ours in zip(("off", "on"), recorded, strict=True):
        given = f"The demo in real time, built-in checks {checks}"
        yield Row("Recording: the page's main thread", given, ours, "The same actions, not recorded", floor, "ms")


SECTIONS = {"recording": main_thread}
