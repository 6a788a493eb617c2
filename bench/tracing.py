"""`trace` and `bench`, as whole commands."""

import json
import os
import random
import shlex
import statistics
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from pathlib import Path

from measure import Row, seconds, twintrace
from playwright.sync_api import sync_playwright
from viewing import FRAME_MS

from twintrace.browser.engines.find import find_chromium
from twintrace.core.statistics import nearest_rank
from twintrace.host.execution import execute

ASSERTIONS = [
    {"kind": "count", "events": ["s.k0", "s.k1"], "min": 1},
    {"kind": "forbidden-event", "pattern": "s.crash"},
    {"kind": "max-concurrent", "track": ["s.k0", "s.k1"], "max": 10**9},
    {"kind": "no-overlap", "events": ["s.k2", "s.k3"], "by": "id", "window_ms": 5},
    {"kind": "ordering", "before": "s.k4", "after": "s.k5", "by": "id"},
    {"kind": "latency-bound", "from": "s.k6", "to": "s.k7", "p95_ms": 10**9},
    {"kind": "required-sequence", "sequence": ["s.k9", "s.k0", "s.k8"]},
]
STAMPER = """import json, os, time
epoch = int(os.environ["TWINTRACE_EPOCH_NS"])
for _ in range(200):
    for path, prefix in ((os.environ["TWINTRACE_EVENTS"], "s.a "), ("log", ""), ("file", "")):
        with open(path, "a") as file:
            file.write(prefix + json.dumps({"at": (time.time_ns() - epoch) / 1e6}) + "\\n")
        time.sleep(0.004)
"""
WHEN_DRAWN = """window.drawn = new Promise((done) => requestAnimationFrame(function look() {
  requestAnimationFrame(document.querySelector(".mark") ? () => done(performance.now()) : look);
}))"""
# A move in each frame, from one end to the other. It gives the time between frames.
DRAG = """async (selector) => {
  const bar = document.querySelector(selector), { left, width, top } = bar.getBoundingClientRect(), frames = [];
  for (let step = 1, last = await new Promise(requestAnimationFrame); step <= 200; step++) {
    const clientX = left + width * step / 200;
    bar.dispatchEvent(new PointerEvent("pointermove", { pointerId: 1, clientX, clientY: top }));
    const now = await new Promise(requestAnimationFrame);
    frames.push(now - last);
    last = now;
  }
  return frames;
}"""


def component(work: Path, name: str, script: str, suffix: str = "sh") -> Path:
    folder = work / name
    (folder / "traces").mkdir(parents=True, exist_ok=True)
    (folder / f"traces/it.trace.{suffix}").write_text(script)
    return folder


def overhead(work: Path) -> Iterator[Row]:
    envelope = json.dumps({"component_id": "c", "scenario_id": "it", "status": "pass"})
    folder = component(work, "trivial", f"echo '{envelope}' > \"$HOMEBOY_TRACE_RESULTS_FILE\"")
    one = seconds(partial(twintrace, "trace", folder, "it", says='"passed": true'), 30)
    floor = seconds(partial(subprocess.run, [sys.executable, "-c", "import click, msgspec, sqlite3"]), 30)
    yield Row("One trivial workload", one, "importing click, msgspec and sqlite3", floor)

    many = seconds(partial(twintrace, "trace", folder, "it", "--repeat", 501, says='"passed": true'), 3)
    hyperfine = ["hyperfine", "-N", "--runs=500", f"--export-json={work}/h.json", f"sh {folder}/traces/it.trace.sh"]
    subprocess.run(["env", f"HOMEBOY_TRACE_RESULTS_FILE={work}/r.json", *hyperfine], capture_output=True, check=True)
    theirs = json.loads((work / "h.json").read_text())["results"][0]["mean"]
    yield Row("Each further repeat", (many - one) * 2, "hyperfine", theirs * 1000, "ms")

    command = "gzip -c " + shlex.quote(sys.executable if Path(sys.executable).stat().st_size < 10**6 else __file__)
    verdicts = [json.loads(twintrace("bench", command, command))["data"]["verdict"] for _ in range(100)]
    yield Row("`bench` of equal commands: called slower", verdicts.count("slower"), "comparisons", len(verdicts), "")


def large(work: Path) -> Iterator[Row]:
    def timed(count: int, overlapping: bool) -> tuple[float, list[str], Path]:
        timeline = [
            {"t_ms": 0 if overlapping else n, "source": "s", "event": f"k{n % 10}", "data": {"id": n // 10}}
            for n in range(count)
        ]
        spans = [
            {
                "id": f"s{n}",
                "from": f"s.k{n % 10}",
                "to": f"s.k{(n + 1) % 10}" + "[data.id=7]" * (n >= 15) if n < 10 or n >= 15 else f"s.k{(n + 3) % 10}",
            }
            for n in range(20)
        ]
        assertions = [{"id": each["kind"], **each} for each in ASSERTIONS]
        folder = component(work, "large", 'cp results.json "$HOMEBOY_TRACE_RESULTS_FILE"')
        envelope = {"component_id": "c", "scenario_id": "it", "status": "pass", "timeline": timeline}
        (folder / "results.json").write_text(
            json.dumps(envelope | {"span_definitions": spans, "temporal_assertions": assertions})
        )
        arguments = ["trace", str(folder), "it", "--json-summary"]
        return (
            seconds(partial(twintrace, *arguments, says='"assertion_count": 7'), 3),
            arguments,
            folder / "results.json",
        )

    for overlapping, words in ((False, "A million events"), (True, "A million events that all overlap")):
        tenth = timed(10**5, overlapping)[0]
        whole, arguments, path = timed(10**6, overlapping)
        loading = seconds(
            partial(subprocess.run, [sys.executable, "-c", f"import json; json.load(open({str(path)!r}))"]), 3
        )
        yield Row(f"{words}, 20 spans, 7 assertions", whole, "`json.load`", loading)
        yield Row(words, whole, "a tenth as many", tenth)
    peak = execute(
        [sys.executable, "-m", "twintrace", *arguments], work, os.environ, work, 600, own_memory=True
    ).peak_megabytes
    yield Row("Peak memory for a million events", peak, "the limit", 1024, "MB")
    yield from large_page(work)


def large_page(work: Path) -> Iterator[Row]:
    chance, page_path = random.Random(0), work / "million.html"
    times = accumulate(chance.expovariate(10) for _ in range(10**6))
    timeline = [
        {"t_ms": round(time, 3), "source": f"s{n % 8}", "event": f"k{chance.randrange(5)}", "data": {"id": n}}
        for n, time in enumerate(times)
    ]
    timeline[700_000]["event"] = "crash"
    envelope = {"component_id": "c", "scenario_id": "it", "status": "pass", "timeline": timeline}
    envelope["span_definitions"] = [
        {"id": f"s{n}", "from": f"s{n}.k0[occurrence=1]", "to": f"s{n}.k1[last]"} for n in range(8)
    ]
    envelope["temporal_assertions"] = [{"id": "alive", "kind": "forbidden-event", "pattern": "s0.crash"}]
    folder = component(work, "million", 'cp results.json "$HOMEBOY_TRACE_RESULTS_FILE"')
    (folder / "results.json").write_text(json.dumps(envelope))
    without = seconds(partial(twintrace, "trace", folder, "it", "--json-summary", says="s0.crash"), 3)
    written = seconds(partial(twintrace, "trace", folder, "it", "--single-file", page_path, says="Report"), 3)
    yield Row("A million events, with the page", written, "without it", without)
    sizes = [path.stat().st_size / 1e6 for path in (page_path, folder / "results.json")]
    yield Row("That page", sizes[0], "the envelope", sizes[1], "MB")

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=find_chromium()) as browser:
        waits = []
        for _ in range(5):
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.add_init_script(WHEN_DRAWN)
            page.goto(page_path.as_uri())
            waits.append(page.evaluate("drawn") / 1000)
        yield Row("From opening it to the marked failure", statistics.median(waits), "the limit for a run", 0.5)
        for words, keys, selector in (("Scrubbing", "0", ".ruler"), ("Panning", "0+", ".overview")):
            for key in keys:
                page.keyboard.press(key)
            page.locator(selector).hover()
            page.mouse.down()
            before = page.locator(".chart").inner_html()
            slow = nearest_rank(sorted(page.evaluate(DRAG, selector)), 95)
            page.mouse.up()
            if page.locator(".chart").inner_html() == before:
                sys.exit(f"{words} moved nothing")
            yield Row(f"{words} a million events: time between frames, p95", slow, "a frame", FRAME_MS, "ms")


def stamping(work: Path) -> Iterator[Row]:
    folder = component(work, "stamps", STAMPER, "py")
    probes = [
        f"--probe={json.dumps({'type': kind, 'path': str(folder / name)})}"
        for kind, name in (("log.tail", "log"), ("file.watch", "file"))
    ]
    timeline = json.loads(twintrace("trace", folder, "it", *probes))["data"]["results"]["timeline"]
    written = [json.loads(line)["at"] for line in (folder / "file").read_text().splitlines()]
    writes = [event["t_ms"] for event in timeline if event["event"] == "fs.write"]
    delays = {
        "an emitted event": [event["t_ms"] - event["data"]["at"] for event in timeline if event["event"] == "a"],
        "a log line": [
            event["t_ms"] - json.loads(event["data"]["line"])["at"]
            for event in timeline
            if event["event"] == "log.line"
        ],
        "a file write": [min(time - at for time in writes if time >= at) for at in written],
    }
    for what, samples in delays.items():
        yield Row(f"Stamping {what}, p95", nearest_rank(sorted(samples), 95), "the limit", 5, "ms")
