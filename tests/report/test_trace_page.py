"""The page of a workload, written by the real command and read in a real browser."""

import json
import re
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support import Command
from viewing import scrolls_sideways, serious_faults

from twintrace.core.assertions import AssertionResult
from twintrace.core.paired import PairedResult, PairedTest
from twintrace.core.selectors import Index
from twintrace.core.timeline import Event
from twintrace.export.trace_page import write_trace_report
from twintrace.model.base import decode
from twintrace.model.errors import InvalidError
from twintrace.model.workload import TimingResult
from twintrace.report.trace_evidence import evidence_of
from twintrace.workload import trace as tracing

HOSTILE = "</script><img src=x onerror=alert(1)>"
EVENTS = [
    (0, "app.boot", {}),
    (40, "db.open", {"pool": 4}),
    (90, "app.ready", {}),
    (120, "http.request", {"id": 1}),
    (150, "http.response", {"id": 1}),
    (200, "http.request", {"id": 2}),
    (260, "db.open", {"pool": 2**63 - 1}),
    (300, "job.start", {"worker": "a"}),
    (305, "job.start", {"worker": "b"}),
    (380, "job.end", {}),
    (400, "job.end", {}),
    (620, "http.response", {"id": 2}),
    (700, "cache.miss", {"line": HOSTILE}),
    (800, "app.flush", {}),
    (1000, "app.stop", {}),
]
SPANS = [
    {"id": "startup", "from": "app.boot", "to": "app.ready"},
    {"id": "jobs", "from": "job.start[occurrence=1]", "to": "job.end[last]"},
    {"id": "warm", "from": "app.ready", "to": "cache.warm"},
]
# Each with the times of the events that it must point at. The cursor goes to the first.
BROKEN = {
    "one-pool": ({"kind": "count", "events": ["db.open"], "max": 1}, [260]),
    "no-miss": ({"kind": "forbidden-event", "pattern": "cache.miss"}, [700]),
    "one-job": ({"kind": "max-concurrent", "track": ["job.start", "job.end"], "max": 1}, [305, 300]),
    "apart": ({"kind": "no-overlap", "events": ["job.start"], "by": "worker", "window_ms": 10}, [305, 300]),
    "saved": ({"kind": "ordering", "before": "app.flush", "after": "app.stop", "within_ms": 50}, [800]),
    "quick": (
        {"kind": "latency-bound", "from": "http.request", "to": "http.response", "by": "id", "p95_ms": 99},
        [200, 620],
    ),
    "order": ({"kind": "required-sequence", "sequence": ["job.end", "app.ready"]}, [380, 90]),
}
IDLE = {"id": "idle", "kind": "ordering", "before": "db.opne", "after": "app.stop"}
WIDTHS = pytest.mark.parametrize("width", [1440, 320])


def timeline(events):
    return [
        dict(zip(("source", "event"), key.split("."), strict=True), t_ms=time, data=data) for time, key, data in events
    ]


class Shop(Command):
    def workload(self, script="", events=EVENTS, **members):
        envelope = {"component_id": "shop", "scenario_id": "boot", "status": "pass", "timeline": timeline(events)}
        self.write("results.json", envelope | members)
        self.write("traces/boot.trace.sh", f'cp results.json "$HOMEBOY_TRACE_RESULTS_FILE"\n{script}\n')

    def timed(self):
        """Its span `it` lasts as long as the file `ms` says, and its patch makes that 400."""
        self.write("ms", "100\n")
        self.write("slow.patch", "--- a/ms\n+++ b/ms\n@@ -1 +1 @@\n-100\n+400\n")
        script = 'sed "s/777/$(cat ms)/" results.json > "$HOMEBOY_TRACE_RESULTS_FILE"'
        script += '\n[ "$HOMEBOY_SETTINGS_MODE" != bad ] || { echo no such mode >&2; exit 7; }'
        self.workload(
            script, [(0, "s.a", {}), (777, "s.b", {})], span_definitions=[{"id": "it", "from": "s.a", "to": "s.b"}]
        )

    def report(self, *arguments, **environment):
        result = self(*arguments, "--report", "html", TWINTRACE_DATA_DIR=str(self.folder / "store"), **environment)
        assert result.out.startswith("Report: "), result.out + result.err
        return self.folder / result.out.strip().removeprefix("Report: ")


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.fixture(scope="module")
def failing(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("shop"))
    shop.workload(
        'echo hello > "$HOMEBOY_TRACE_ARTIFACT_DIR/app log.txt"',
        span_definitions=SPANS,
        temporal_assertions=[IDLE, *({"id": name, **fields} for name, (fields, _) in BROKEN.items())],
        assertions=[{"id": "home-ok", "status": "fail", "message": HOSTILE, "details": {"got": 500}}],
        artifacts=[{"label": "The log", "path": "app log.txt"}],
    )
    return shop.report("trace", ".", "boot")


def opened(viewer, path, **options):
    page = viewer(path, **options)
    page.locator(".trace").wait_for()
    return page


def cursor(page):
    return float(page.get_by_role("slider").get_attribute("aria-valuenow"))


def window(page):
    """The part of the run that is in view, as percentages."""
    return page.locator(".window").evaluate(
        "({style}) => [style.left, style.width].map((it) => Math.round(parseFloat(it)))"
    )


def spot(page, selector, share):
    page.locator(selector).scroll_into_view_if_needed()
    box = page.locator(selector).bounding_box()
    return box["x"] + box["width"] * share, box["y"] + 10


def drag(page, selector, start, end):
    page.mouse.move(*spot(page, selector, start))
    page.mouse.down()
    page.mouse.move(*spot(page, selector, end), steps=2)
    page.mouse.up()


def assert_sound(page):
    assert (serious_faults(page), scrolls_sideways(page)) == ([], False)


@pytest.mark.parametrize(("width", "scheme"), [(1440, "light"), (320, "dark")])
def test_it_opens_on_the_first_failure_and_each_assertion_points_at_its_events(viewer, failing, width, scheme):
    page = opened(viewer, failing, width=width, scheme=scheme)
    assert "The assertion “quick” (and 7 others) failed: latency from" in page.locator("h1").inner_text()
    assert cursor(page) == 200
    assert_sound(page)
    for name, (_, times) in BROKEN.items():
        page.locator(".assertions b").get_by_text(name, exact=True).click()
        assert (name, cursor(page), page.locator(".mark").count()) == (name, times[0], len(times))
        expect(page.locator(".mark").first).to_be_in_viewport()
    page.locator(".assertions").get_by_text("home-ok").click()
    expect(page.locator(".caption")).to_contain_text('no event to point at. Its details: {"got": 500}')
    assert page.locator(".mark").count() == 0
    words = page.locator("main").inner_text()
    for expected in ("not exercised", "nearest names are db.open", "Skipped: there was no cache.warm event", HOSTILE):
        assert expected in words
    assert (
        failing.parent / page.get_by_role("link", name="The log").get_attribute("href").replace("%20", " ")
    ).exists()


@WIDTHS
def test_keys(viewer, failing, width):
    page = opened(viewer, failing, width=width)

    def after(*keys):
        for key in keys:
            page.keyboard.press(key)
        return cursor(page)

    assert [after("]"), after("]"), after("["), after("f"), after("f")] == [260, 300, 260, 200, 260]
    expect(page.locator(".data")).to_have_text('{"pool":9223372036854775807}')
    assert [after("}"), after("}"), after("{")] == [0, 300, 0]
    after("0", "+", "=")
    left, size = window(page)
    assert size == 25
    after("ArrowRight", "ArrowRight", "ArrowLeft")
    assert window(page) == [left + 5, 25]
    after("-")
    assert window(page)[1] == 50
    after("0")
    assert window(page) == [0, 100]
    page.get_by_role("slider").focus()
    assert [after("End"), after("Home"), after("ArrowRight"), after("]")] == [1000, 0, 10.6, 40]
    after("?")
    expect(page.get_by_role("dialog")).to_contain_text("Next span")


@WIDTHS
def test_mouse(viewer, failing, width):
    page = opened(viewer, failing, width=width)
    drag(page, ".ruler", 0.1, 0.5)
    assert cursor(page) == pytest.approx(500, abs=6)
    drag(page, ".tracks", 0.5, 0.69)
    expect(page.locator(".data")).to_contain_text(HOSTILE)
    page.get_by_role("button", name="Zoom in").click()
    left, size = window(page)
    drag(page, ".tracks", 0.3, 0.5)
    assert window(page) == [pytest.approx(left - 10, abs=1), 50]
    drag(page, ".overview", 0.2, 0.5)
    assert window(page) == [pytest.approx(25, abs=1), size]
    page.mouse.click(*spot(page, ".tracks", 0.5))
    assert cursor(page) == pytest.approx(500, abs=9)
    page.mouse.wheel(2000, 0)
    expect(page.locator(".window")).to_have_attribute("style", re.compile(r"left: (50|49\.9)"))
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    expect(page.locator(".window")).to_have_attribute("style", re.compile(r"width: 30\."))
    page.keyboard.up("Control")
    page.get_by_role("button", name="Show all").click()
    page.get_by_role("button", name="jobs").click()
    expect(page.locator(".caption")).to_contain_text("From job.start[occurrence=1] to job.end[last].")
    page.locator(".nearby").get_by_text("380 ms").click()
    page.get_by_role("button", name="Next event").click()
    assert cursor(page) == 400


@WIDTHS
def test_touch(viewer, failing, width):
    page = opened(viewer, failing, width=width, touch=True)
    devtools = page.context.new_cdp_session(page)

    def touch(selector, *moments):
        for kind, shares in zip(["touchStart", *["touchMove"] * len(moments)], moments, strict=False):
            points = [dict(zip("xy", spot(page, selector, share), strict=True), id=n) for n, share in enumerate(shares)]
            devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    touch(".ruler", [0.1], [0.3], [0.5])
    assert cursor(page) == pytest.approx(500, abs=6)
    touch(".tracks", [0.4, 0.6], [0.3, 0.7], [0.1, 0.9])
    left, size = window(page)
    assert (size, cursor(page)) == (pytest.approx(25, abs=1), pytest.approx(500, abs=6))
    touch(".tracks", [0.9], [0.7], [0.5])
    assert window(page)[0] == pytest.approx(left + 10, abs=1)


def test_a_link_points_at_a_moment(viewer, failing):
    page = opened(viewer, failing)
    for key in "ff+]":
        page.keyboard.press(key)
    page.get_by_role("button", name="Copy link").click()
    again = opened(viewer, failing, hash=page.evaluate("navigator.clipboard.readText()").partition("#")[2])
    assert (cursor(again), window(again)) == (cursor(page), window(page))
    assert again.locator(".caption").inner_text() == page.locator(".caption").inner_text()
    again.evaluate("location.hash = 't=700&from=x&to=1e999&assertion=99&event=-3'")
    expect(again.locator(".data")).to_contain_text(HOSTILE)


def test_a_long_timeline_opens_on_the_peak_and_not_on_the_first_events(viewer, shop):
    events = [(time, "job.end" if time % 2 else "job.start", {"n": time}) for time in range(5000)]
    shop.workload(
        events=[*events, (4000.5, "job.start", {"n": "extra"})],
        temporal_assertions=[{"id": "one", **BROKEN["one-job"][0]}],
    )
    page = opened(viewer, shop.report("trace", ".", "boot"))
    assert (cursor(page), page.locator(".mark").count(), window(page)[1]) == (4000.5, 2, 1)
    expect(page.locator(".data")).to_have_text('{"n":"extra"}')


def test_a_peak_marks_what_was_still_open_and_a_repeated_span_is_drawn_at_its_median(viewer, shop):
    jobs = [(0, "start", 1), (10, "start", 2), (20, "end", 2), (20, "start", 3), (40, "start", 4), (50, "end", 3)]
    shop.workload(
        events=[(time, f"job.{name}", {"id": job}) for time, name, job in [*jobs, (90, "end", 1), (90, "end", 4)]],
        span_definitions=[{"id": "job", "from": "job.start", "to": "job.end", "by": "id"}],
        temporal_assertions=[{"id": "two", "kind": "max-concurrent", "track": ["job.start", "job.end"], "max": 2}],
    )
    page = opened(viewer, shop.report("trace", ".", "boot"))
    lefts = sorted(page.locator(".mark").evaluate_all("(marks) => marks.map(({style}) => parseFloat(style.left))"))
    assert [round((left - lefts[0]) / (lefts[-1] - lefts[0]) * 40) for left in lefts] == [0, 20, 40]
    assert page.locator(".bar").inner_text() == "40 ms"


def test_marks_come_into_view_under_many_spans_and_sources(viewer, shop):
    events = [(time, f"source{time}.tick", {}) for time in range(40)]
    spans = [{"id": f"span{n}", "from": "source0.tick", "to": f"source{n}.tick"} for n in range(40)]
    rule = {"id": "quiet", "kind": "forbidden-event", "pattern": "source39.tick"}
    shop.workload(events=events, span_definitions=spans, temporal_assertions=[rule])
    page = opened(viewer, shop.report("trace", ".", "boot"))
    page.locator(".assertions button").click()
    expect(page.locator(".lane").last.locator(".mark")).to_be_in_viewport()
    expect(page.get_by_role("slider")).to_be_in_viewport()
    assert page.locator(".names > div").last.get_attribute("title") == "25 other sources"


def test_a_run_with_no_event_says_so(viewer, shop):
    shop.write("traces/boot.trace.sh", "true")
    page = opened(viewer, shop.report("trace", ".", "boot"))
    for key in "]}f+0":
        page.keyboard.press(key)
    assert "so it proved nothing" in page.locator("h1:has(.verdict.unsure)").inner_text()
    assert "The run recorded no event." in page.locator(".timeline").inner_text()


@pytest.mark.parametrize("details", [{"kind": "count"}, {"kind": ["x"]}, {"kind": "no-overlap", "events": 3}, [1], "x"])
def test_a_runner_may_write_any_details(details):
    index = Index([Event(1, "s", "a"), Event(1, "s", "b")])
    assert evidence_of(AssertionResult("own", "fail", None, details), index).places == []
    listing = {"was": details, "at": {"t_ms": 1, "source": "s", "event": "b"}}
    assert evidence_of(AssertionResult("own", "fail", None, listing), index).places == [1]


def test_an_error_shows_standard_error_and_no_secret(viewer, shop):
    secret = "it's-a-secret"
    shop.write(
        "traces/boot.trace.sh",
        'echo "db.login {\\"as\\": \\"$TOKEN\\"}" >> "$TWINTRACE_EVENTS"; echo "refused $TOKEN" >&2; exit 7',
    )
    for more in ([], ["--repeat", 2]):
        path = shop.report(
            "trace", ".", "boot", "--secret-env", "TOKEN", "--setting", f"key={secret}", *more, TOKEN=secret
        )
        page = opened(viewer, path, width=320)
        assert "runner exited with 7" in page.locator("h1").inner_text()
        expect(page.locator("pre")).to_have_text(["refused <redacted>", '{"as":"<redacted>"}'])
        expect(page.locator(".command")).to_contain_text("--setting 'key=<redacted>'")
        assert "a-secret" not in path.read_text()
    assert_sound(page)


def test_a_pass_and_then_a_regression_against_its_baseline(viewer, shop):
    shop.timed()
    page = opened(viewer, shop.report("trace", ".", "boot", "--baseline"))
    assert page.locator("h1").text_content() == "pass The run passed: “it” took 100 ms."
    shop.write("ms", "400")
    page = opened(viewer, shop.report("trace", ".", "boot"))
    assert "worse than its saved baseline: “it” went from 100ms to 400ms" in page.locator("h1").inner_text()
    assert page.locator(".bar.worse").inner_text() == "400 ms"


@pytest.mark.parametrize(("width", "scheme"), [(1440, "dark"), (320, "light")])
def test_a_comparison_shows_every_sample_and_the_interval_against_the_margin(viewer, shop, width, scheme):
    shop.timed()
    path = shop.report("trace", "compare-variant", ".", "boot", "--overlay", "slow.patch", "--output-dir", "out")
    page, pairs = opened(viewer, path, width=width, scheme=scheme), shop.read("out/compare.json")["paired"][0]["pairs"]
    assert path == shop.folder / "out/report.html"
    assert (
        page.locator("h1").text_content()
        == "fail “it” is slower, at 4 times the baseline: its median went from 100 ms to 400 ms."
    )
    card = page.locator(".measure").first
    assert [card.locator(f"[data-side={side}] circle").count() for side in ("Baseline", "Candidate")] == [pairs] * 2
    expect(card.locator(".legend span")).to_have_text(["95% interval, 4 to 4", "within the margin, 0.9524 to 1.05"])
    margin, estimate = (card.locator(f".gauge .{name}").bounding_box() for name in ("margin", "estimate"))
    assert margin["x"] + margin["width"] < estimate["x"]
    assert_sound(page)


@pytest.mark.parametrize(
    ("arguments", "sentence", "shown"),
    [
        (". boot --repeat 3", "3 of 3 runs passed, and “it” took 100 ms at the median.", "most 100 ms"),
        ("matrix . boot --axis mode=good,bad", "1 of 2 combinations did not pass, first “mode=bad”", "no such mode"),
        ("compare-variant . boot --overlay slow.patch --matrix single --output-dir out", "first “slow”", "slow: it"),
        ("reduce . boot --overlay slow.patch", "1 of 1 hunks are enough", "+400"),
        ("observe . --duration 50ms --tail-log ms", "2 events in", "trace.passive.started"),
    ],
)
def test_other_results(viewer, shop, arguments, sentence, shown):
    shop.timed()
    page = opened(viewer, shop.report("trace", *arguments.split()), width=320)
    assert sentence in page.locator("h1").inner_text()
    assert (shown in page.locator(".trace").inner_text(), scrolls_sideways(page)) == (True, False)


def test_saved_runs_are_compared_by_their_medians(viewer, shop):
    for name, values in (("before", [90, 100, 110]), ("after", [300, 310])):
        samples = [{"run_index": 1, "duration_ms": value, "artifact_path": ""} for value in values]
        shop.write(
            name, {"spans": [{"id": "it", "n": len(values), "failures": 0, "median_ms": values[1], "samples": samples}]}
        )
    page = opened(viewer, shop.report("trace", "compare", "before", "after", "--focus-span", "it"))
    assert (
        "“it” is slower, at 3.1 times the baseline: its median went from 100 ms to 310 ms"
        in page.locator("h1").inner_text()
    )
    assert (page.locator("circle").count(), page.locator(".interval").count()) == (5, 0)


def test_bench_says_which_measures_it_judged(viewer, shop):
    page = opened(viewer, shop.report("bench", "true", "sleep 0.03", "--measure", "wall"))
    assert "The candidate's “wall_ms” is slower" in page.locator("h1").inner_text()
    assert ["not judged" in words for words in page.locator(".measure .status").all_inner_texts()] == [
        False,
        True,
        True,
    ]


def test_an_unsettled_timing_is_no_failure_and_no_pass(viewer, tmp_path):
    test = PairedTest(5, 0)
    for pair in ((10, 12), (10, 9), (10, 13)):
        test.add(*pair)
    names = {"command": "perf", "baseline": "a", "candidate": "b", "sentence": "", "judged": ["click"]}
    result = TimingResult(
        **names,
        verdict="inconclusive",
        exit_code=2,
        lead="click",
        measures=[test.result("click", 1)],
        output_dir=str(tmp_path),
    )
    page = opened(viewer, write_trace_report(result))
    assert "“click” is not settled" in page.locator("h1:has(.verdict.unsure)").inner_text()
    assert "An interval takes at least six pairs." in page.locator(".measure").inner_text()


def test_a_paired_result_that_was_saved_without_samples_still_loads():
    saved = {"id": "it", "verdict": "slower", "suspected": False, "pairs": 9, "baseline_median": 1}
    saved |= {"candidate_median": 2, "median_ratio": 2, "ratio_interval": None}
    assert decode(json.dumps(saved).encode(), PairedResult, "saved").samples == []


def test_only_a_page_of_ours_is_replaced(shop, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["script.py"])
    shop.workload('echo mine > "$HOMEBOY_RUN_DIR/report.html"')
    result = tracing.trace(tracing.Request(component=str(shop.folder), scenario="boot"))
    theirs = Path(result.artifact_path).with_name("report.html")
    assert [write_trace_report(result).name for _ in range(2)] == ["report-2.html"] * 2
    for taken in (theirs, shop.folder):
        with pytest.raises(InvalidError, match="is not a twintrace report"):
            write_trace_report(result, taken)
    assert theirs.read_text() == "mine\n"
    assert '"command":null' in write_trace_report(result, theirs.with_name("report-2.html")).read_text()
    with pytest.raises(InvalidError, match="no web page"):
        write_trace_report({"command": "trace.list"})
