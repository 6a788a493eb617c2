import json
import os
import shutil
import signal
import subprocess

import msgspec
import pytest
from support import act, point, wait_for, witness

from twintrace.browser.captured_actions import join_actions
from twintrace.model.actions import Action

PAGE = """<style>body > * { position: fixed; left: 20px; width: 200px; height: 40px; margin: 0 }</style>
<input aria-label="User" style="top: 0"><input aria-label="Password" type="password" style="top: 50px">
<button style="top: 100px" onclick="log.push($('input').value)"><b>Sign in</b></button>
<a href="#" style="top: 150px" onmouseenter="this.title = 'Help'" ondblclick="log.push('twice')">Help</a>
<p style="top: 200px; user-select: none" onpointermove="event.buttons && log.push('dragged')">Card</p>
<script>onload = () => localStorage.user + document.cookie + location.pathname === "adaid=7/home" && setTimeout(() => fetch(`URL/${screenX + outerWidth - innerWidth}/${screenY + outerHeight - innerHeight}`), 500)</script>"""


@pytest.fixture
def display():
    if missing := [name for name in ("Xvfb", "xdotool", "chromium") if not shutil.which(name)]:
        pytest.skip(f"a real window needs {' and '.join(missing)}")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1400x1000x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


@pytest.mark.parametrize("ending", ["close the tab", "ctrl-c"])
def test_what_is_done_in_a_window_becomes_a_scenario_that_does_the_same(twintrace, display, ending):
    with witness() as (url, seen):
        stored = [{"origin": "http://localhost", "localStorage": [{"name": "user", "value": "ada"}]}]
        twintrace.write(
            "login.json", {"cookies": [{"name": "id", "value": "7", "domain": "localhost"}], "origins": stored}
        )
        app, options = (
            twintrace.page("app", PAGE.replace("URL", url)),
            ["--storage-state", "login.json", "--path", "/home"],
        )
        process = twintrace.start("record", app, *options, DISPLAY=display)
        left, top = map(int, wait_for(lambda: seen, 60)[0].split("/")[1:])

        def do(*words, at=None):
            move = ["mousemove", left + at[0], top + at[1], "sleep", 0.1] if at else []
            subprocess.run(["xdotool", *map(str, [*move, *words])], env={**os.environ, "DISPLAY": display}, check=True)

        do("click", 1, "type", "ada", at=(60, 20))
        do("key", "Tab", "type", "hunter2x")
        do("key", "BackSpace", "sleep", 1)
        do("click", 1, at=(120, 120))
        do("sleep", 0.7, "click", "--repeat", 2, "--delay", 60, 1, at=(60, 170))
        do("mousedown", 1, at=(60, 220))
        do("mouseup", 1, at=(180, 220))
        wait_for(lambda: "pointerUp" in (twintrace.folder / "session.json").read_text())
        do("key", "ctrl+w") if ending == "close the tab" else process.send_signal(signal.SIGINT)
        assert twintrace.finish(process).returncode == 0

        scenario = twintrace.read("session.json")
        assert scenario["viewport"] == {"width": 900, "height": 640}
        assert scenario["path"] == "/home"
        assert "hunter" not in json.dumps(scenario)
        actions = [action for action in scenario["actions"] if action["type"] not in ("hover", "pointerMove")]
        assert [(action["type"], action.get("text") or action.get("key")) for action in actions] == [
            *[("activate", None), ("type", "ada"), ("press", "Tab"), ("type", "password")],
            *[("activate", None), ("doubleClick", None), ("pointerDown", None), ("pointerUp", None)],
        ]
        assert actions[4]["target"] == {"role": "button", "name": "Sign in"}
        assert actions[4]["at"] - actions[3]["at"] >= 1000
        scenario["requirements"] = [{"kind": "expression", "js": "[...new Set(log)].join() === 'ada,twice,dragged'"}]
        assert twintrace("run", twintrace.write("again.json", scenario), "--candidate", "app").returncode == 0


def test_it_overwrites_nothing_and_says_when_there_is_no_display(twintrace):
    assert "no display" in twintrace("record", twintrace.page("app", ""), DISPLAY="", WAYLAND_DISPLAY="").err
    assert "already exists" in twintrace("record", "app", "--out", "app/index.html").err


@pytest.mark.parametrize(
    ("captured", "expected"),
    [
        (
            [act(5000, "type", "a", text="x"), act(5100, "type", "a", text="y"), act(5900, "type", "a", text="z")],
            [act(1000, "type", "a", text="xy"), act(1900, "type", "a", text="z")],
        ),
        (
            [
                act(0, "resize", width=900, height=640),
                act(9, "resize", width=800, height=600),
                act(50, "resize", width=700, height=500),
            ],
            [act(50, "resize", width=700, height=500)],
        ),
        (
            [act(0, "pointerDown", point=point(1, 1)), act(9, "pointerDown", point=point(1, 1))],
            [act(0, "pointerDown", point=point(1, 1)), act(9, "pointerUp"), act(9, "pointerDown", point=point(1, 1))],
        ),
    ],
    ids=["typing", "resizing", "a lost release"],
)
def test_joining(captured, expected):
    assert join_actions(msgspec.convert(captured, list[Action]), (900, 640)) == msgspec.convert(expected, list[Action])
