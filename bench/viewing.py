"""How large a report is, how soon it shows its failure, and how smoothly it scrubs."""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path

from measure import Row, twintrace
from playwright.sync_api import Browser, sync_playwright
from replaying import run_command

from twintrace.browser.engines.find import find_chromium

FRAME_MS = 1000 / 60
WHEN_SHOWN = """window.shown = new Promise((done) => requestAnimationFrame(function look() {
  if (document.querySelector(".pane.main [data-painted=true] .fault")) requestAnimationFrame(() => done(performance.now()));
  else requestAnimationFrame(look);
}))"""
# A move in each frame, from one end to the other. It gives the time from each move until its picture is up.
SCRUB = """async () => {
  const [bar, time] = [document.querySelector(".scrubber"), document.querySelector(".pane.main .time")];
  const { left, width, top } = bar.getBoundingClientRect(), waits = [];
  for (let step = 1; step <= 200; step++) {
    const [before, began] = [time.textContent, performance.now()];
    bar.dispatchEvent(new PointerEvent("pointermove", { pointerId: 1, clientX: left + width * step / 210, clientY: top }));
    do await new Promise(requestAnimationFrame); while (time.textContent === before);
    waits.push(performance.now() - began);
  }
  return waits;
}"""
RESTLESS = """<!doctype html><button>Go</button><div style="position: absolute; width: 90px; height: 90px; background: teal;
animation: across 7.31s linear infinite alternate, down 1.73s linear infinite alternate"></div>
<style>@keyframes across { from { left: 0 } to { left: 800px } } @keyframes down { from { top: 0 } to { top: 500px } }</style>"""


def megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


def seconds_to_failure(browser: Browser, report: Path) -> float:
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page = context.new_page()
        page.add_init_script(WHEN_SHOWN)
        page.goto(report.as_uri())
        return page.evaluate("shown") / 1000


def scrub_waits(browser: Browser, report: Path) -> list[float]:
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.goto(report.as_uri())
    page.wait_for_function("() => !document.querySelector(`[data-painted=false], [data-cut='']`)")
    page.locator(".scrubber").hover(position={"x": 1, "y": 9})
    page.mouse.down()
    return page.evaluate(SCRUB)


def reports(work: Path) -> Iterator[Row]:
    report = work / "run/report/index.html"
    run_command(work)
    yield Row("The report's size", "The demo", megabytes(report.parent), "The target", 2, "MB")
    twintrace("reduce", work / "run", says="REDUCED")
    yield Row("The report's size", "The demo, with its reduction", megabytes(report.parent), "The target", 2, "MB")

    (work / "restless").mkdir()
    (work / "restless/index.html").write_text(RESTLESS)
    scenario = {"actions": [{"at": 0, "type": "press", "key": "Tab"}], "timing": {"settleMs": 80_000}}
    (work / "restless.json").write_text(json.dumps(scenario))
    sides = ["--baseline", work / "restless", "--candidate", work / "restless"]
    twintrace("run", work / "restless.json", *sides, "--every-frame", "--out", work / "long", says="PASS")
    frames = len(json.loads((work / "long/raw/original.film.json").read_text())["tracks"]["candidate"])

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=find_chromium()) as browser:
        shown = statistics.median(seconds_to_failure(browser, report) for _ in range(7))
        yield Row("The report, from opening to the drawn failure", "The demo", shown, "The target", 0.5)
        waits = scrub_waits(browser, work / "long/report/index.html")
        wait = statistics.quantiles(waits, n=20)[-1]
        yield Row("Scrubbing, from a move to its picture, p95", f"{frames:,} frames", wait, "One frame", FRAME_MS, "ms")


SECTIONS = {"report": reports}
