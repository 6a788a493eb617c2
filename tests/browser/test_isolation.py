"""A replay is the same every time, leaves nothing for the next, and does no harm."""

import os
import subprocess
import sys

import msgspec
import pytest
from support import BUILT, EXAMPLES, act, point, witness

from twintrace.browser.agent import PageOptions
from twintrace.builds.resolve import Build
from twintrace.scenarios.inputs import load_scenario
from twintrace.scenarios.serve import serve_and_launch

LOOK = """<p style="height: 3000px"><input></p><script>
log.push(localStorage.length, sessionStorage.length, document.cookie, name, history.length, history.state);
log.push(scrollY, innerWidth, navigator.maxTouchPoints, navigator.userActivation.hasBeenActive);
setTimeout(() => log.push(!!$(":hover"), $("input").value), 50);
onpointermove = onkeydown = (event) => log.push([event.buttons, event.shiftKey]);
</script>"""

DOWN = act(0, "pointerDown", point=point(60, 60))
STORED = "[...await indexedDB.databases(), ...await caches.keys()]"
SOIL = """<p style="height: 3000px"><input></p><script>
function soil() { localStorage.a = sessionStorage.a = name = "x"; document.cookie = "a=1; path=/"; }
soil(); onpagehide = soil; indexedDB.open("a"); caches.open("a"); history.pushState(1, "", "#a");
onbeforeunload = (event) => event.preventDefault();
</script>"""


@pytest.mark.parametrize(
    ("ending", "key"),
    [
        ([DOWN], "End"),
        ([DOWN, act(0, "pointerCancel"), DOWN], "End"),
        ([act(0, "press", key="Control+a"), act(0, "press", key="Control+c")], "Control+v"),
    ],
    ids=["mouse down", "finger down", "clipboard"],
)
def test_a_replay_is_not_affected_by_the_one_before(browser, ending, key):
    def look():
        played = browser.play(LOOK, act(100, "hover", point=point(50, 50)), act(100, "press", "input", key=key))
        return played.log, played.read("$('input').value"), played.recording, played.read(STORED)

    clean = look()
    soiling = [act(0, "type", "input", text="abc"), act(0, "resize", width=400, height=400)]
    assert not browser.play(SOIL, *soiling, act(0, "scroll", "html", top=300), *ending).stopped
    assert look() == clean
    assert clean[0][:12] == [0, 0, "", "", 2, None, 0, 900, 0, False, False, ""]
    assert (clean[1], clean[3]) == ("", [])


def test_a_hundred_replays_give_one_recording_while_every_core_is_busy():
    scenario = load_scenario(EXAMPLES / "inspector/scenarios/editing-session.json")
    build = Build("example", folder=BUILT / "inspector/stale-origin")
    burn = "import time\nwhile time.process_time() < 120: pass"
    burners = [subprocess.Popen([sys.executable, "-c", burn]) for _ in range(os.cpu_count())]
    try:
        with serve_and_launch(
            {"candidate": build}, mode="controlled", options=PageOptions(("panel", "narrow", "titleLength"))
        ) as runner:
            recordings = [each.result().recording for each in [runner.start("candidate", scenario) for _ in range(100)]]
    finally:
        for burner in burners:
            burner.kill()
            burner.wait()
    assert not recordings[0].invalid
    assert len({msgspec.json.encode(recording) for recording in recordings}) == 1


# Another loopback address stands for the rest of the world: twintrace allows only 127.0.0.1 and ::1.
ELSEWHERE = "127.0.0.2"
IN_WORKER = "new Worker(URL.createObjectURL(new Blob([`{}`])))"


def play_slowly(browser, script, **options):
    """Gives the script real time in which to reach a server."""
    with witness(delay=lambda: 0.3) as (slow, _):
        html = f"<button>Go</button><script>$('button').onclick = () => {{ fetch('{slow}'); {script} }}</script>"
        return browser.play(html, act(0, "activate", "button"), **options)


@pytest.mark.parametrize(
    "script",
    [
        "fetch('URL')",
        "new Image().src = 'URL'",
        "navigator.sendBeacon('URL')",
        "new WebSocket('URL'.replace('http', 'ws'))",
        "open('URL')",
        IN_WORKER.format("fetch('URL')"),
        IN_WORKER.format("new WebSocket('URL'.replace('http', 'ws'))"),
    ],
)
def test_a_page_reaches_this_machine_and_nothing_else(browser, script):
    for host, reached in (("127.0.0.1", True), (ELSEWHERE, False)):
        with witness(host) as (url, seen):
            play_slowly(browser, script.replace("'URL'", f"'{url}'"), job={"allow_writes": True})
        assert bool(seen) == reached


def test_a_redirect_does_not_lead_out(browser):
    with witness(ELSEWHERE) as (outside, seen), witness(redirect=outside) as (url, _):
        played = play_slowly(browser, f"fetch('{url}').catch(() => {{}})")
    assert not seen
    assert played.recording.blocked == [outside]


@pytest.mark.parametrize(
    "script",
    [
        "fetch('URL/items?token=1', { method: 'POST' })",
        "navigator.sendBeacon('URL/items')",
        IN_WORKER.format("fetch('URL/items', { method: 'POST' })"),
        "Object.assign(document.body.appendChild(document.createElement('form')), "
        "{ method: 'post', action: 'URL/items' }).submit()",
    ],
)
def test_a_write_to_someone_elses_server_stops_the_run(browser, script):
    with witness() as (url, seen):
        played = play_slowly(browser, script.replace("'URL", f"'{url}"))
    assert not seen
    assert f"POST {url}/items to a server" in played.stopped
    assert "--allow-writes" in played.stopped


def test_a_write_to_our_own_server_goes_through(browser):
    with witness() as (url, seen):
        played = play_slowly(browser, f"fetch('{url}', {{ method: 'POST' }})", job={"own_servers": (url,)})
    assert (played.stopped, seen) == (None, ["POST /"])


def test_leaving_the_origin_stops_the_replay(browser):
    with witness() as (url, _):
        played = browser.play(f'<a href="{url}">Out</a>', act(0, "activate", "a"))
    assert played.stopped == f"the page left for {url}"
