"""What `trace` adds to a workload: once, for each repeat, on a huge timeline, and to the time of an event."""

import json
import os
import random
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, islice
from pathlib import Path
from unittest.mock import patch

from floors import Work, beside_starting, compared, medians, ours, program, python
from measure import Row, seconds, twintrace
from playwright.sync_api import sync_playwright
from viewing import FRAME_MS

from twintrace.browser.engines.find import find_chromium
from twintrace.core.statistics import nearest_rank
from twintrace.system.execution import execute

ASSERTIONS = [
    {"kind": "count", "events": ["s.k0", "s.k1"], "min": 1},
    {"kind": "forbidden-event", "pattern": "s.crash"},
    {"kind": "max-concurrent", "track": ["s.k0", "s.k1"], "max": 10**9},
    {"kind": "no-overlap", "events": ["s.k2", "s.k3"], "by": "id", "window_ms": 5},
    {"kind": "ordering", "before": "s.k4", "after": "s.k5", "by": "id"},
    {"kind": "latency-bound", "from": "s.k6", "to": "s.k7", "p95_ms": 10**9},
    {"kind": "required-sequence", "sequence": ["s.k9", "s.k0", "s.k8"]},
]
COMPARISONS = 20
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
    once = beside_starting("`trace`", "A trivial workload", ours("trace", folder, "it", says='"passed": true'))
    yield once

    many = seconds(partial(twintrace, "trace", folder, "it", "--repeat", 201, says='"passed": true'), 3)
    with patch.dict(os.environ, HOMEBOY_TRACE_RESULTS_FILE=str(work / "results.json")):
        (theirs,) = hyperfine(work, "--runs=200", f"sh {shlex.quote(str(folder))}/traces/it.trace.sh")
    yield Row(
        "`trace`, each further repeat", once.input, (many - once.ours) / 200 * 1000, "hyperfine", theirs * 1000, "ms"
    )

    command = f"gzip -c {shlex.quote(__file__)}"
    verdicts = [json.loads(twintrace("bench", command, command))["data"]["verdict"] for _ in range(COMPARISONS)]
    means = [hyperfine(work, "--runs=60", command, command) for _ in range(COMPARISONS)]
    alarms = sum(second > 1.05 * first for first, second in means)
    given = f"{COMPARISONS} comparisons of equal commands"
    yield Row(
        "`bench`: called slower", given, verdicts.count("slower"), "hyperfine's means, by the same 5%", alarms, ""
    )


def hyperfine(work: Path, *words: str) -> list[float]:
    """The mean of each command."""
    program("hyperfine", "-N", f"--export-json={work}/hyperfine.json", *words)()
    return [each["mean"] for each in json.loads((work / "hyperfine.json").read_text())["results"]]


def large(work: Path) -> Iterator[Row]:
    def written(count: int, overlapping: bool) -> Path:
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
        folder = component(work, f"large-{count}", 'cp results.json "$HOMEBOY_TRACE_RESULTS_FILE"')
        envelope = {"component_id": "c", "scenario_id": "it", "status": "pass", "timeline": timeline}
        (folder / "results.json").write_text(
            json.dumps(envelope | {"span_definitions": spans, "temporal_assertions": assertions})
        )
        return folder

    def judging(folder: Path) -> Work:
        return ours("trace", folder, "it", "--json-summary", says='"assertion_count": 7')

    feature = "`trace`, with 20 spans and 7 assertions"
    for overlapping, given in ((False, "A million events"), (True, "A million events that all overlap")):
        folder, smaller = written(10**6, overlapping), written(10**5, overlapping)
        load = f"import json; json.load(open({str(folder / 'results.json')!r}))"
        whole, loading, tenth = medians((judging(folder), python(load), judging(smaller)), 2)
        yield Row(feature, given, whole, "`json.load`", loading)
        yield Row(feature, given, whole, "A tenth as many", tenth)
    peaks = [
        execute([sys.executable, *words], work, os.environ, work, 600, own_memory=True).peak_megabytes
        for words in (["-m", "twintrace", "trace", str(folder), "it", "--json-summary"], ["-c", load])
    ]
    yield Row("`trace`, peak memory", "A million events", peaks[0], "`json.load`", peaks[1], "MB")
    yield from large_page(work)


def large_page(work: Path) -> Iterator[Row]:
    chance, page_path = random.Random(0), work / "million.html"
    moments = accumulate(chance.expovariate(10) for _ in range(10**6))
    timeline = [
        {"t_ms": round(moment, 3), "source": f"s{n % 8}", "event": f"k{chance.randrange(5)}", "data": {"id": n}}
        for n, moment in enumerate(moments)
    ]
    timeline[700_000]["event"] = "crash"
    envelope = {"component_id": "c", "scenario_id": "it", "status": "pass", "timeline": timeline}
    envelope["span_definitions"] = [
        {"id": f"s{n}", "from": f"s{n}.k0[occurrence=1]", "to": f"s{n}.k1[last]"} for n in range(8)
    ]
    envelope["temporal_assertions"] = [{"id": "alive", "kind": "forbidden-event", "pattern": "s0.crash"}]
    folder = component(work, "million", 'cp results.json "$HOMEBOY_TRACE_RESULTS_FILE"')
    (folder / "results.json").write_text(json.dumps(envelope))
    given, without = "A million events", ours("trace", folder, "it", "--json-summary", says="s0.crash")
    drawing = ours("trace", folder, "it", "--single-file", page_path, says="Report")
    yield compared("`trace --single-file`", given, drawing, "Without", without, 1)
    sizes = [path.stat().st_size / 1e6 for path in (page_path, folder / "results.json")]
    yield Row("The size of that page", given, sizes[0], "The envelope", sizes[1], "MB")
    (inert := work / "inert.html").write_text(
        page_path.read_text().replace("<script", '<script type="text/plain"') + '<p class="mark">'
    )

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=find_chromium()) as browser:
        waits: dict[Path, list[float]] = {inert: [], page_path: []}
        for path in [*waits] * 3:
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.add_init_script(WHEN_DRAWN)
            page.goto(path.as_uri())
            waits[path].append(page.evaluate("drawn") / 1000)
        floor, wait = map(statistics.median, waits.values())
        yield Row("From opening it to the marked failure", given, wait, "The same file with its scripts off", floor)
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
            yield Row(f"{words} it: time between frames, p95", given, slow, "A frame", FRAME_MS, "ms")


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
        "An emitted event": [event["t_ms"] - event["data"]["at"] for event in timeline if event["event"] == "a"],
        "A log line": [
            event["t_ms"] - json.loads(event["data"]["line"])["at"]
            for event in timeline
            if event["event"] == "log.line"
        ],
        "A file write": [min(moment - at for moment in writes if moment >= at) for at in written],
    }
    piped = _delays(folder, "/dev/stdout")
    tailed = _delays(folder, os.devnull, "tail", "-n0", "-f", "log")
    floors = [("Reading a pipe", piped), ("`tail -f`", tailed), ("`tail -f`", tailed)]
    for (given, samples), (beside, theirs) in zip(delays.items(), floors, strict=True):
        slow, floor = (nearest_rank(sorted(each), 95) for each in (samples, theirs))
        yield Row("The delay of a stamp, p95", given, slow, beside, floor, "ms")


def _delays(folder: Path, events: str, *follower: str) -> list[float]:
    """Until each of the workload's lines is read here: from the follower, or else from the workload itself."""
    epoch = time.time_ns()
    environment = os.environ | {"TWINTRACE_EPOCH_NS": str(epoch), "TWINTRACE_EVENTS": events}
    start = partial(subprocess.Popen, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)
    processes = [start(words) for words in (follower, (sys.executable, "traces/it.trace.py")) if words]
    try:
        lines = [((time.time_ns() - epoch) / 1e6, line) for line in islice(processes[0].stdout, 200)]
    finally:
        for process in processes:
            process.terminate()
            process.communicate()
    return [now - json.loads(line.removeprefix("s.a "))["at"] for now, line in lines]


SECTIONS = {"trace": overhead, "large": large, "stamps": stamping}
