"""`run` and `reduce` on the demo's scenario: 14 actions over 5.3 s."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import playwright_script
import psutil
from measure import Row, seconds, twintrace
from playwright.sync_api import sync_playwright

from twintrace.api.doctor import DEMO
from twintrace.api.inputs import load_scenario
from twintrace.browser.agent import PageOptions
from twintrace.browser.builds import Build, served
from twintrace.browser.engines.find import find_chromium
from twintrace.browser.opening import open_stage

SESSION, GOOD, BROKEN = DEMO / "session.json", DEMO / "baseline", DEMO / "candidate"
PEERS = {"real": "Playwright, real time", "clock": "Playwright, `page.clock`"}


@contextmanager
def warm_replays(scenario_path: Path, folder: Path) -> Iterator[Callable[[], None]]:
    scenario = load_scenario(scenario_path)
    builds = {"candidate": Build("build", folder)}
    with open_stage(builds, mode="controlled", options=PageOptions(tuple(scenario.state_keys)), workers=1) as stage:

        def replay() -> None:
            if stopped := stage.start("candidate", scenario).result().recording.invalid:
                sys.exit(stopped.reason)

        replay()
        yield replay


def replay_seconds(scenario_path: Path, folder: Path, runs: int) -> float:
    with warm_replays(scenario_path, folder) as replay:
        return seconds(replay, runs)


def peer_seconds(scenario_path: Path, folder: Path, timing: str) -> float:
    with (
        served(Build("build", folder)) as url,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=find_chromium()) as browser,
    ):
        scenario = json.loads(scenario_path.read_text())
        return seconds(partial(playwright_script.play, browser, scenario, url, timing == "clock"), 3)


def run_command(work: Path, candidate: Path = BROKEN, scenario: Path = SESSION, baseline: Path = GOOD) -> None:
    verdict = "PASS" if candidate == baseline else "REGRESSION"
    twintrace("run", scenario, "--baseline", baseline, "--candidate", candidate, "--out", work / "run", says=verdict)


def one_replay(work: Path) -> Iterator[Row]:
    ours = replay_seconds(SESSION, BROKEN, 30)
    for timing, peer in PEERS.items():
        yield Row("One replay, browser open", ours, peer, peer_seconds(SESSION, BROKEN, timing))


def commands(work: Path) -> Iterator[Row]:
    run = seconds(partial(run_command, work), 5)
    reduce = seconds(partial(twintrace, "reduce", work / "run", says="From 14 actions to 4 "), 5)
    with served(Build("good", GOOD)) as good, served(Build("broken", BROKEN)) as broken:
        for timing, peer in PEERS.items():
            script = [sys.executable, playwright_script.__file__, timing, SESSION, find_chromium(), work, good, broken]
            theirs = seconds(partial(subprocess.run, script, check=True), 3 if timing == "clock" else 1)
            yield Row("`run`: two builds, pictures, report", run, f"{peer}: two builds, pictures", theirs)
    yield Row("`reduce`: 14 actions to 4, confirmed", reduce, "`run`", run)


def scale(work: Path) -> Iterator[Row]:
    session = json.loads(SESSION.read_text())
    lap = [{"at": 0, "type": "resize", **session["viewport"]}, *session["actions"][:12]]
    lap.append({"at": 4800, "type": "press", "key": "Escape"})
    session["actions"] = [{**action, "at": action["at"] + 5300 * number} for number in range(10) for action in lap]
    long = work / "long.json"
    long.write_text(json.dumps(session))

    heavy = {}
    row = "<div><span>Row {0}</span> <a href='#{0}'>Open {0}</a> <button>Edit {0}</button></div>"
    for build in (GOOD, BROKEN):
        heavy[build] = shutil.copytree(build, work / f"heavy-{build.name}")
        page = heavy[build] / "index.html"
        page.write_text(page.read_text().replace("<script", "".join(map(row.format, range(2500))) + "<script"))

    small = replay_seconds(SESSION, BROKEN, 10)
    yield Row("One replay, 140 actions", replay_seconds(long, BROKEN, 5), "14 actions", small)
    crowded = replay_seconds(SESSION, heavy[BROKEN], 5)
    yield Row("One replay, 10,000 elements", crowded, PEERS["clock"], peer_seconds(SESSION, heavy[BROKEN], "clock"))
    run = seconds(partial(run_command, work), 3)
    yield Row(
        "`run`, 10,000 elements",
        seconds(partial(run_command, work, heavy[BROKEN], SESSION, heavy[GOOD]), 3),
        "small page",
        run,
    )
    yield Row("`run`, 140 actions", seconds(partial(run_command, work, BROKEN, long), 3), "14 actions", run)
    reduce = seconds(partial(twintrace, "reduce", work / "run", says="From 140 actions to 4 "), 1)
    yield Row("`reduce`, 140 actions to 4", reduce, "`run`, 14 actions", run)


def memory(work: Path) -> Iterator[Row]:
    def megabytes() -> float:
        ours = psutil.Process()
        return sum(each.memory_full_info().uss for each in [ours, *ours.children(recursive=True)]) / 1e6

    with warm_replays(SESSION, BROKEN) as replay:
        # A garbage collector's sawtooth is larger than any trend, so each figure is the peak of its hundred.
        peaks = [max((seconds(replay, 10), megabytes())[1] for _ in range(10)) for _ in range(10)]
    yield Row("Memory with the browser, replays 901 to 1,000", peaks[-1], "replays 101 to 200", peaks[1], "MB")


def smoke(work: Path) -> Iterator[Row]:
    for name, candidate in (("a good pair", GOOD), ("a failure", BROKEN)):
        yield Row(f"`run`, {name}", seconds(partial(run_command, work, candidate), 1), "one build in real time", 5.3)
