"""`run` and `reduce` on the demo, and on a longer scenario and a heavier page."""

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

from twintrace.browser.agent import PageOptions
from twintrace.browser.engines.find import find_chromium
from twintrace.builds.resolve import Build, serve_build
from twintrace.doctor import DEMO
from twintrace.model.runs import BrowserName
from twintrace.scenarios.inputs import load_scenario
from twintrace.scenarios.serve import serve_and_launch

SESSION, GOOD, BROKEN = DEMO / "session.json", DEMO / "baseline", DEMO / "candidate"
PEERS = {"real": "Playwright, real time", "clock": "Playwright, `page.clock`"}
FOURTEEN = "The demo: 14 actions over 5.3 s"


@contextmanager
def warm_replays(scenario_path: Path, folder: Path, browser: BrowserName = "chromium") -> Iterator[Callable[[], None]]:
    scenario = load_scenario(scenario_path)
    builds, options = {"candidate": Build("build", folder)}, PageOptions(tuple(scenario.state_keys))
    with serve_and_launch(builds, mode="controlled", options=options, browser=browser, workers=1) as runner:

        def replay() -> None:
            if stopped := runner.start("candidate", scenario).result().recording.invalid:
                sys.exit(stopped.reason)

        replay()
        yield replay


def replay_seconds(scenario_path: Path, folder: Path, runs: int) -> float:
    with warm_replays(scenario_path, folder) as replay:
        return seconds(replay, runs)


def peer_seconds(scenario_path: Path, folder: Path, timing: str, runs: int = 3) -> float:
    with (
        serve_build(Build("build", folder)) as url,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=find_chromium()) as browser,
    ):
        scenario = json.loads(scenario_path.read_text())
        return seconds(partial(playwright_script.play, browser, scenario, url, timing == "clock"), runs)


def peer_command_seconds(work: Path, scenario: Path, builds: tuple[Path, Path], timing: str, runs: int) -> float:
    """The whole script on both builds, with a picture after each action."""
    with serve_build(Build("good", builds[0])) as good, serve_build(Build("broken", builds[1])) as broken:
        script = [sys.executable, playwright_script.__file__, timing, scenario, find_chromium(), work, good, broken]
        return seconds(partial(subprocess.run, script, check=True), runs)


def run_command(
    work: Path, candidate: Path = BROKEN, scenario: Path = SESSION, baseline: Path = GOOD, *more: str
) -> None:
    verdict = "PASS" if candidate == baseline else "REGRESSION"
    sides = ("--baseline", baseline, "--candidate", candidate)
    twintrace("run", scenario, *sides, "--out", work / "run", *more, says=verdict)


def beside_playwright(work: Path, given: str, scenario: Path, builds: tuple[Path, Path], runs: int) -> Iterator[Row]:
    """It leaves the run, filmed, in `work`."""
    good, broken = builds
    ours = replay_seconds(scenario, broken, 3 * runs)
    yield Row("One replay", given, ours, PEERS["clock"], peer_seconds(scenario, broken, "clock"))
    theirs = peer_command_seconds(work, scenario, builds, "clock", runs)
    for options in (["--no-screenshots"], []):
        ours = seconds(partial(run_command, work, broken, scenario, good, *options), runs)
        yield Row(f"`{' '.join(['run', *options])}`", given, ours, f"{PEERS['clock']}, a picture an action", theirs)


def reducing(work: Path, given: str, scenario: Path, actions: int, runs: int) -> Row:
    """The peer is given the answer, and only repeats it as often as we had to try or confirm something."""
    ours = seconds(partial(twintrace, "reduce", work / "run", says=f"From {actions} actions to 4 "), runs)
    result = json.loads((work / "run/reduction.json").read_text())
    replays = result["attempts"] + sum(
        result[f"{each}Reproduction"]["runs"] for each in ("original", "reduced", "baseline")
    )
    theirs = replays * peer_seconds(work / "run/reduced.scenario.json", BROKEN, "clock")
    return Row(
        "`reduce`",
        given,
        ours,
        f"{PEERS['clock']}: the 4 actions, once for each of {replays} attempts and closing runs",
        theirs,
    )


def demo(work: Path) -> Iterator[Row]:
    rows = list(beside_playwright(work, FOURTEEN, SESSION, (GOOD, BROKEN), 5))
    yield from rows
    yield rows[0]._replace(beside=PEERS["real"], theirs=peer_seconds(SESSION, BROKEN, "real", 1))
    theirs = peer_command_seconds(work, SESSION, (GOOD, BROKEN), "real", 1)
    yield rows[-1]._replace(beside=f"{PEERS['real']}, a picture an action", theirs=theirs)
    yield reducing(work, FOURTEEN, SESSION, 14, 3)
    ours = seconds(partial(twintrace, "replay", work / "run", says="REGRESSION"), 3)
    theirs = peer_command_seconds(work, work / "run/reduced.scenario.json", (GOOD, BROKEN), "clock", 3)
    yield Row("`replay`", "The demo's 4 reduced actions", ours, f"{PEERS['clock']}, a picture an action", theirs)


def scale(work: Path) -> Iterator[Row]:
    session = json.loads(SESSION.read_text())
    lap = [{"at": 0, "type": "resize", **session["viewport"]}, *session["actions"][:12]]
    lap.append({"at": 4800, "type": "press", "key": "Escape"})
    session["actions"] = [{**action, "at": action["at"] + 5300 * number} for number in range(10) for action in lap]
    long = work / "long.json"
    long.write_text(json.dumps(session))
    yield from beside_playwright(work, "140 actions over 53 s", long, (GOOD, BROKEN), 1)
    yield reducing(work, "140 actions over 53 s", long, 140, 1)

    heavy = {}
    row = "<div><span>Row {0}</span> <a href='#{0}'>Open {0}</a> <button>Edit {0}</button></div>"
    for build in (GOOD, BROKEN):
        heavy[build] = shutil.copytree(build, work / f"heavy-{build.name}")
        page = heavy[build] / "index.html"
        page.write_text(page.read_text().replace("<script", "".join(map(row.format, range(2500))) + "<script"))
    yield from beside_playwright(work, "14 actions, 10,000 elements", SESSION, (heavy[GOOD], heavy[BROKEN]), 1)


def memory(work: Path) -> Iterator[Row]:
    def megabytes() -> float:
        ours = psutil.Process()
        return sum(each.memory_full_info().uss for each in [ours, *ours.children(recursive=True)]) / 1e6

    with warm_replays(SESSION, BROKEN) as replay:
        # A garbage collector's sawtooth is larger than any trend, so each figure is the peak of its hundred.
        peaks = [max((seconds(replay, 10), megabytes())[1] for _ in range(10)) for _ in range(10)]
    yield Row("Memory, with the browser", "Replays 901 to 1,000", peaks[-1], "Replays 101 to 200", peaks[1], "MB")


def smoke(work: Path) -> Iterator[Row]:
    for name, candidate in (("A good pair", GOOD), ("A failure", BROKEN)):
        yield Row("`run`", name, seconds(partial(run_command, work, candidate), 1), "One build in real time", 5.3)


SECTIONS = {"demo": demo, "scale": scale, "memory": memory}
