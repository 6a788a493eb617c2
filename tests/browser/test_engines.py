"""Firefox and WebKit give Chromium's verdicts, keep the same promises, and say what they only imitate."""

import io
import json
import os
import random
from dataclasses import replace
from functools import cache, partial

import PIL.Image
import pytest
from support import BUILT, EXAMPLES, Browser, act, point, require_engine, slow_server, witness

from twintrace.browser.agent import PageOptions
from twintrace.browser.engines.launch import launcher
from twintrace.browser.frame_recorder import CapturePlan
from twintrace.browser.login import Login
from twintrace.builds.resolve import Build, resolve_build
from twintrace.judge.requirements import judge
from twintrace.judge.verdict import compare
from twintrace.model.setting import Cookie
from twintrace.scenarios.inputs import load_scenario
from twintrace.scenarios.serve import serve_and_launch

LABELS = json.loads((EXAMPLES / "labels.json").read_text())["variants"]
ELSEWHERE = "127.0.0.2"
GO = act(0, "activate", "button")


@pytest.fixture(scope="module", params=["firefox", "webkit"])
def engine(request):
    require_engine(request.param)
    return request.param


@pytest.fixture(scope="module")
def browser(engine, tmp_path_factory):
    with Browser(partial(launcher, engine), tmp_path_factory.mktemp("pages")) as opened:
        yield opened


def examples():
    """Each is a good build, the builds to compare with it, their scenarios, and the state that they publish."""
    for family in sorted({label["fixture"] for label in LABELS}):
        names = [label["build"] for label in LABELS if label["fixture"] == family]
        builds = {name: resolve_build(f"{family}@{name}", EXAMPLES / "trace.fixtures.json") for name in names}
        scenarios = {path.stem: load_scenario(path) for path in sorted((EXAMPLES / family / "scenarios").iterdir())}
        yield family, builds, scenarios, tuple(builds["correct"].fixture.manifest.state_allowlist)
    for path in sorted(EXAMPLES.glob("real-bugs/*/scenario.json")):
        folder = BUILT / "real-bugs" / path.parent.name
        builds = {"correct": Build("good", folder / "good"), "broken": Build("broken", folder / "broken")}
        yield path.parent.name, builds, {"scenario": load_scenario(path)}, ()


def verdicts(engine, wanted=None):
    """By example, build and scenario. One runner serves all, since starting a browser costs many replays."""
    everything = list(examples())
    served = {
        (example, name): replace(build, ref=f"{example}@{name}")
        for example, builds, _, _ in everything
        for name, build in builds.items()
    }
    started = {}
    with serve_and_launch(served, mode="controlled", browser=engine) as runner:
        for example, builds, scenarios, allowlist in everything:
            for name in builds:
                runner.sites[example, name] = replace(runner.sites[example, name], options=PageOptions(allowlist))
                for title, scenario in scenarios.items():
                    if wanted is None or (example, name, title) in wanted:
                        started[example, name, title] = scenario, runner.start((example, name), scenario)
        judged = {key: judge(scenario, replay.result().recording) for key, (scenario, replay) in started.items()}
    found = {}
    for (example, name, title), (scenario, _) in started.items():
        sides = {"baseline": judged[example, "correct", title], "candidate": judged[example, name, title]}
        comparison = compare(scenario, sides)
        found[example, name, title] = comparison.verdict, sorted({each.requirement for each in comparison.introduced})
    return found


@cache
def chromium_verdicts():
    return verdicts("chromium")


def test_the_corpus_and_the_real_bugs_give_the_verdicts_of_chromium(engine):
    """Every build meets one scenario, which is one that catches it if any does. TWINTRACE_WHOLE_CORPUS=1 runs all."""
    expected = chromium_verdicts()
    if not os.environ.get("TWINTRACE_WHOLE_CORPUS"):
        chosen = {}
        # Builds that nothing catches take turns, so that more scenarios are met.
        for key in random.Random(1).sample(list(expected), len(expected)):
            if key[:2] not in chosen or expected[chosen[key[:2]]][0] == "pass":
                chosen[key[:2]] = key
        expected = {key: verdict for key, verdict in expected.items() if key[1] == "correct" or key in chosen.values()}
    assert len({key[:2] for key, (verdict, _) in expected.items() if verdict == "regression"}) == 24 + 10
    assert verdicts(engine, expected) == expected


def test_keys_clicks_the_wheel_and_history(browser):
    played = browser.play(
        """<textarea></textarea><button>Go</button><b onmouseenter="log.push('hovered')">b</b>
        <div style="height: 100px; overflow: auto"><p style="height: 900px"></p></div><script>
        $("button").onclick = ({ detail, isTrusted }) => { log.push([detail, isTrusted]); history.pushState(0, "", "#" + detail) };
        $("button").ondblclick = () => log.push(confirm("Sure?"));
        $("div").onscroll = () => log.push($("div").scrollTop);
        onpopstate = () => log.push(location.hash)</script>""",
        act(0, "type", "textarea", text="aB1!\né日😀x"),
        act(0, "press", key="Backspace"),
        act(10, "doubleClick", "button"),
        act(20, "hover", "b"),
        act(30, "wheel", "div", deltaY=120),
        act(40, "back"),
        act(50, "back"),
    )
    assert played.log == [[1, True], [2, True], True, "hovered", 120, "#1", ""]
    assert played.read("$('textarea').value") == "aB1!\né日😀"
    assert "no earlier page" in browser.play("", act(0, "back")).stopped


def test_tab_leaves_the_page_and_comes_round_again(browser):
    html = """<button onfocus="log.push('first')">a</button><button onfocus="log.push('last')">b</button>"""
    assert browser.play(html, *[act(0, "press", key="Tab")] * 4).log == ["first", "last", "first"]


def test_a_cancelled_touch_is_imitated_and_stated(browser):
    played = browser.play(
        """<div style="position: fixed; inset: 0; touch-action: none"></div><script>
        for (const type of ["pointerdown", "pointermove", "pointerup", "pointercancel", "touchstart", "touchend", "touchcancel", "mousedown", "click"])
          addEventListener(type, (event) => log.push(`${type} ${event.pointerType ?? ""}`.trim()))</script>""",
        act(0, "pointerDown", point=point(50, 50)),
        act(50, "pointerMove", point=point(300, 150)),
        act(100, "pointerCancel"),
    )
    assert played.log == ["pointerdown touch", "touchstart", "pointermove touch", "pointercancel touch", "touchcancel"]
    assert "finger" in played.recording.notes[0]
    assert browser.play("<button>Go</button>", GO).recording.notes == []


def test_a_resting_mouse_enters_what_moves_under_it(browser):
    played = browser.play(
        """<div style="position: fixed; left: 0; top: 100px; width: 100px; height: 50px"></div><script>
        $("div").onmouseenter = () => log.push(performance.now() - 16);
        onmousemove = () => { log.push("moved"); $("div").animate({ width: "164px" }, { duration: 64, fill: "both" }) }</script>""",
        act(0, "hover", point=point(140, 105)),
    )
    assert played.log == ["moved", 48]


def test_the_window_is_exact_however_narrow_and_is_pictured(browser):
    played = browser.play(
        """<style>html { background: rgb(0 0 255); height: 2000px }</style>
        <script>(onresize = () => log.push([document.documentElement.clientWidth, innerHeight]))()</script>""",
        act(100, "resize", width=240, height=1300),
        viewport={"width": 320, "height": 200},
        job={"shoot": CapturePlan()},
    )
    assert played.log == [[320, 200], [240, 1300]]
    picture = PIL.Image.open(io.BytesIO(played.frames[-1].image.content)).convert("RGB")
    assert (picture.size, picture.getpixel((100, 1250))) == ((240, 1300), (0, 0, 255))


def test_a_view_transition_runs_or_is_said_not_to(browser, engine):
    script = "document.startViewTransition(() => log.push('updated')).finished.then(() => log.push('finished'))"
    played = browser.play(f'<button onclick="{script}">Go</button>', GO, job={"shoot": CapturePlan()})
    assert played.log == ["updated", "finished"]
    assert any("view transition" in note for note in played.recording.notes) == (engine == "webkit")


def test_navigation_carries_the_replay_on_and_leaving_stops_it(browser):
    files = {"next.html": "<button onclick='log = [performance.now()]'>Go</button>"}
    link = act(0, "activate", "a")
    assert browser.play("<a href='next.html'>On</a>", link, act(100, "activate", "button"), files=files).log == [100]
    with witness() as (url, _):
        assert browser.play(f'<a href="{url}">Out</a>', link).stopped == f"the page left for {url}"
    assert "could not be loaded: Connection refused" in browser.play("", job={"url": f"{url}/"}).stopped
    assert browser.play("", path="/absent.html").stopped.endswith("/absent.html answered 404")


LOOK = """<script>log.push(localStorage.length, sessionStorage.length, document.cookie, name, history.length, history.state);
setTimeout(() => log.push(!!$(":hover")), 50)</script>"""
STORED = "[...await indexedDB.databases(), ...await caches.keys(), ...await navigator.serviceWorker.getRegistrations()]"
SOIL = """<script>function soil() { localStorage.a = sessionStorage.a = name = "x"; document.cookie = "a=1; path=/"; }
soil(); onpagehide = soil; indexedDB.open("a"); caches.open("a"); history.pushState(1, "", "#a"); %s</script>"""


@pytest.mark.parametrize("more", ["", "navigator.serviceWorker.register('worker.js')"])
def test_a_replay_is_not_affected_by_the_one_before(browser, more):
    clean = browser.play(LOOK).log
    soiled = browser.play(SOIL % more, act(0, "pointerDown", point=point(60, 60)), files={"worker.js": ""})
    assert len(soiled.read(STORED)) == 2 + bool(more)
    after = browser.play(LOOK)
    assert (after.log, after.read(STORED)) == (clean, [])
    assert clean[:4] + clean[5:] == [0, 0, "", "", None, False]


REACH = """fetch("URL/fetch").catch(() => {}); new Image().src = "URL/image"; navigator.sendBeacon("URL/beacon");
new WebSocket("URL/socket".replace("http", "ws"));
new Worker(URL.createObjectURL(new Blob([`fetch("URL/worker")`])));"""


def play_slowly(browser, script, **options):
    """Gives the script real time in which to reach a server."""
    with witness(delay=lambda: 0.7) as (slow, _):
        html = f"<button>Go</button><script>$('button').onclick = () => {{ fetch('{slow}'); {script} }}</script>"
        return browser.play(html, GO, **options)


@pytest.mark.parametrize(("host", "allowed"), [("127.0.0.1", ()), (ELSEWHERE, ()), (ELSEWHERE, (ELSEWHERE,))])
def test_a_page_reaches_this_machine_and_the_hosts_allowed(browser, host, allowed):
    with witness(host) as (url, seen):
        job = {"allow_writes": True, "reach": {"allowed_hosts": allowed}}
        played = play_slowly(browser, REACH.replace('"URL', f'"{url}'), job=job)
    if host == ELSEWHERE and not allowed:
        assert (seen, played.recording.blocked) == ([], [url])
    else:
        assert {line.split("/")[1] for line in seen} == {"fetch", "image", "beacon", "socket", "worker"}
        # The browser's own requests would be listed too.
        assert played.recording.blocked == []


def test_a_write_to_someone_elses_server_stops_the_run(browser):
    with witness() as (url, seen):
        played = play_slowly(browser, f"fetch('{url}/items', {{ method: 'POST' }})")
    assert not seen
    assert f"POST {url}/items to a server" in played.stopped


def test_a_slow_server_cannot_change_a_recording(browser):
    files = {
        "index.html": """<!doctype html><link rel="icon" href="data:,"><button>Go</button><main></main><script>log = [];
        const note = (what) => () => log.push([what, performance.now() - 16]);
        document.querySelector("button").onclick = () => setTimeout(() => {
          import("./lazy.js").then(note("script"));
          Object.assign(new Image(), { src: "wide.svg", onload: note("image") });
          fetch("index.html?data").then(note("fetch"));
        }, 50)</script>""",
        "lazy.js": "export {}",
        "wide.svg": '<svg xmlns="http://www.w3.org/2000/svg" width="300" height="120"/>',
    }
    for delay in (0, 0.2):
        with slow_server(files, lambda delay=delay: delay) as url:
            assert browser.play("", GO, job={"url": url}).log == [["fetch", 50], ["script", 50], ["image", 50]]


def test_preferences_scale_and_cookies(browser):
    html = """<script>log.push(matchMedia("(prefers-reduced-motion)").matches, matchMedia("(prefers-color-scheme: dark)").matches,
    navigator.language, (1234.5).toLocaleString(), new Date().getHours(), devicePixelRatio, innerWidth, document.cookie)</script>"""
    assert browser.play(html).log[:2] == [False, False]
    cookies = (
        Cookie(name="a", value="1", domain="127.0.0.1"),
        Cookie(name="b", value="2", domain="127.0.0.1", http_only=True),
    )
    played = browser.play(
        html,
        timing={"now": "2030-01-01T00:00:00Z"},
        viewport={"deviceScaleFactor": 2},
        preferences={"reducedMotion": True, "colorScheme": "dark", "locale": "de-DE", "timeZone": "Asia/Tokyo"},
        job={"reach": {"login": Login(cookies, {}, {})}},
    )
    assert played.log == [True, True, "de-DE", "1.234,5", 9, 2, 900, "a=1"]


def test_the_command_names_the_engine_states_its_caveats_and_leaves_no_process(engine, twintrace):
    actions = [act(0, "pointerDown", point=point(50, 50)), act(50, "pointerCancel")]
    scenario, page = twintrace.write("touch.json", {"actions": actions}), twintrace.page("page", "<p>Text</p>")
    result = twintrace("run", scenario, "--baseline", page, "--candidate", page, "--browser", engine, "--out", "run")
    assert result.returncode == 0
    assert "finger" in result.out
    identity = twintrace.read("run/manifest.json")["environment"]["browser"]
    assert (identity["name"], identity["version"][0].isdigit()) == (engine, True)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("firefox", "/nowhere", "TWINTRACE_FIREFOX is /nowhere, which is not a program"),
        ("firefox", "/bin/false", "the browser /bin/false ended unexpectedly"),
        ("webkit", "/nowhere", "TWINTRACE_WEBKIT is /nowhere, which is not a library"),
    ],
)
def test_doctor_says_what_is_wrong_with_an_engine_that_it_can_do_without(twintrace, name, value, message):
    absent = {"TWINTRACE_FIREFOX": "/nowhere", "TWINTRACE_WEBKIT": "/nowhere"}
    result = twintrace("doctor", **{**absent, f"TWINTRACE_{name.upper()}": value})
    assert result.returncode == 0
    assert f"optional {name}: {message}" in result.out
