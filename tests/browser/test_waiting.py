"""A page that starts late is waited for, and no wait for a browser is without end."""

import signal
from functools import partial

import psutil
import pytest
from support import Browser, act, require_engine, wait_for, witness

from twintrace.browser import page_session
from twintrace.browser.engines import chromium
from twintrace.browser.engines.devtools import DevTools
from twintrace.browser.engines.launch import launcher

GO = act(0, "activate", "#go")
BUTTON = "<button id=go onclick='log.push(1)'>Go</button>"


@pytest.fixture
def own_browser(tmp_path):
    """For tests that ruin it."""
    with Browser(partial(launcher, "chromium"), tmp_path) as opened:
        yield opened


@pytest.mark.parametrize(
    ("html", "then"),
    [
        ("<div id=root>Loading</div>", f"root.innerHTML = `{BUTTON}`"),
        (f"{BUTTON}<div id=splash style='position: fixed; inset: 0'></div>", "splash.remove()"),
        (BUTTON.replace("id=go", "id=go disabled"), "go.disabled = false"),
    ],
)
def test_the_first_target_is_waited_for_and_later_actions_keep_their_gaps(browser, html, then):
    played = browser.play(f"{html}<script>setTimeout(() => {{ {then} }}, 816)</script>", GO, {**GO, "at": 100})
    assert (played.log, [event.t_ms for event in played.events("action.start")]) == ([1, 1], [800, 900])


def test_a_later_target_is_not_waited_for(browser):
    html = f"{BUTTON}<script>setTimeout(() => go.after(document.createElement('hr')), 800)</script>"
    assert "is not on the page" in browser.play(html, GO, act(100, "hover", "hr")).stopped


def test_a_frame_that_never_finishes_is_no_fault_of_the_page(own_browser, monkeypatch):
    monkeypatch.setattr(chromium.Chromium, "_loses_frames", False)
    send, frames = DevTools.send, []

    def lose_the_third_frame(self, method, *arguments, **options):
        frames.extend([method] if method.endswith("beginFrame") else [])
        if len(frames) == 3 and method.endswith("beginFrame"):
            # A promise that is never kept leaves the command without an answer.
            never = {"expression": "window.never = new Promise(() => {})", "awaitPromise": True}
            return send(self, "Runtime.evaluate", never, arguments[1])
        return send(self, method, *arguments, **options)

    monkeypatch.setattr(DevTools, "send", lose_the_third_frame)
    assert own_browser.play(BUTTON, GO).log == [1]


def test_a_page_that_reloads_without_end_gets_no_verdict(own_browser, monkeypatch):
    monkeypatch.setattr(chromium, "LOAD_SECONDS", 5)
    assert "may reload in a loop" in own_browser.play("<script>onload = () => location.reload()</script>").stopped


def test_a_page_that_answers_but_takes_no_step_gets_no_verdict(own_browser, monkeypatch):
    monkeypatch.setattr(page_session, "STALL_SECONDS", 3)
    with witness(delay=lambda: 8) as (url, _):
        assert "without a step" in own_browser.play(f"<script>fetch('{url}')</script>").stopped


@pytest.mark.parametrize(
    ("engine", "ending"), [("chromium", signal.SIGTERM), ("firefox", signal.SIGINT), ("webkit", signal.SIGTERM)]
)
def test_a_signal_ends_a_command_whose_browser_is_frozen(twintrace, engine, ending):
    require_engine(engine)
    scenario = twintrace.write("s.json", {"actions": [{**GO, "at": 100_000}], "timing": {"mode": "wall"}})
    with witness() as (url, seen):
        page = twintrace.page("page", f"{BUTTON}<script>fetch('{url}')</script>")
        process = twintrace.start("run", scenario, "--candidate", page, "--browser", engine)
        wait_for(lambda: seen, seconds=90)
    for child in psutil.Process(process.pid).children(recursive=True):
        if any(word in " ".join(child.cmdline()).lower() for word in ("chrom", "firefox", "webkit")):
            child.suspend()
    process.send_signal(ending)
    assert twintrace.finish(process).returncode == 128 + ending
