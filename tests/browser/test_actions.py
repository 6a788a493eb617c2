import pytest
from support import act, point


def listening(*types, detail="event.type"):
    return f"""<script>for (const type of {list(types)}) {{
      addEventListener(type, (event) => log.push(event.isTrusted ? {detail} : "scripted"), true);
    }}</script>"""


def test_a_click_is_real_input(browser):
    played = browser.play(
        "<button>Go</button>" + listening("pointerdown", "mousedown", "focusin", "mouseup", "click", "dblclick"),
        act(0, "doubleClick", {"role": "button", "name": "Go"}),
    )
    click = ["pointerdown", "mousedown", "mouseup", "click"]
    assert played.log == [*click[:2], "focusin", *click[2:], *click, "dblclick"]


def test_typing_sends_keys_and_keeps_what_was_there(browser):
    played = browser.play(
        "<textarea></textarea>",
        act(0, "type", "textarea", text="aB1!\né日😀"),
        act(0, "press", key="Shift+KeyZ"),
        act(0, "type", "textarea", text="xy"),
        act(0, "press", key="Backspace"),
    )
    assert played.read("$('textarea').value") == "aB1!\né日😀Zx"


def test_chords_hold_their_modifiers(browser):
    played = browser.play(
        '<input value="old"><button></button>' + listening("keydown", detail="[event.key, event.ctrlKey]"),
        act(0, "press", "button", key="Shift+Tab"),
        act(0, "press", key="Control+a"),
        act(0, "press", key="+"),
    )
    assert played.log == [["Shift", False], ["Tab", False], ["Control", True], ["a", True], ["+", False]]
    assert played.read("$('input').value") == "+"


@pytest.mark.parametrize(("last", "kind"), [("pointerUp", "mouse"), ("pointerCancel", "touch")])
def test_one_cancel_makes_the_whole_drag_a_touch(browser, last, kind):
    played = browser.play(
        '<div style="position: fixed; inset: 0 auto auto 0; width: 400px; height: 200px; touch-action: none"></div>'
        + listening("pointerdown", "pointerup", "pointercancel", detail="[event.type, event.pointerType]")
        + "<script>onpointermove = (event) => event.buttons && log.push([event.clientX, event.clientY])</script>",
        act(0, "pointerDown", point={"space": "target-fraction", "target": {"css": "div"}, "x": 0.25, "y": 0.5}),
        act(50, "pointerMove", point=point(300, 150)),
        act(100, last),
    )
    assert played.log == [["pointerdown", kind], [300, 150], [last.lower(), kind]]


def test_scrolling_by_wheel_by_position_and_into_view(browser):
    played = browser.play(
        """<div style="height: 100px; overflow: auto"><p style="height: 900px"></p></div>
        <button style="margin-top: 3000px" onclick="log.push('clicked')">Far</button>
        <script>$("div").onscroll = () => log.push([$("div").scrollTop, performance.now() - 16])</script>""",
        act(0, "scroll", "div", top=50),
        act(100, "wheel", "div", deltaY=120),
        act(200, "activate", "button"),
    )
    assert played.log == [[50, 0], [170, 100], "clicked"]


def test_select_hover_resize_and_back(browser):
    played = browser.play(
        """<select onchange="log.push(this.value); history.pushState(0, '', '#chosen')">
        <option>a<option value="b">Bee</select><b onmouseenter="log.push('hovered')">b</b>
        <script>onresize = () => log.push(innerWidth); onpopstate = () => log.push(location.hash)</script>""",
        act(0, "select", "select", value="Bee"),
        act(10, "hover", "b"),
        act(20, "resize", width=500, height=300),
        act(30, "back"),
    )
    assert played.log == ["b", "hovered", 500, ""]


@pytest.mark.parametrize(
    "target",
    [
        {"role": "button", "name": "Save it"},
        {"text": "Save"},
        {"label": "Save it"},
        {"testId": "save"},
        {"traceId": "save"},
        {"css": "button.save"},
        {"role": "button", "nth": 1},
    ],
)
@pytest.mark.parametrize("place", ["shadow root", "frame"])
def test_every_kind_of_target_is_found_in_shadow_roots_and_frames(browser, target, place):
    root = {"shadow root": "$('p').attachShadow({ mode: 'open' })", "frame": "$('iframe').contentDocument.body"}[place]
    played = browser.play(
        f"""<button>Other</button><p></p><iframe style="margin: 40px; padding: 9px"></iframe><script>
        const root = {root};
        root.innerHTML = `<button class="save" aria-label="Save it"
          data-testid="save" data-trace-id="save">Save</button>`;
        root.firstChild.onclick = () => log.push("saved")</script>""",
        act(0, "activate", target),
        requirements=[{"kind": "focus-stays-on", "target": target, "whileState": {}}],
    )
    assert played.log == ["saved"]
    assert played.statuses == ["held"]


def test_a_click_lands_on_a_target_in_motion(browser):
    played = browser.play(
        """<button style="position: fixed" onclick="log.push(Math.round(event.clientX / 10))">Run</button>
        <style>button { width: 40px }</style>
        <script>$("button").animate({ left: ["0px", "800px"] }, 800)</script>""",
        act(384, "activate", "button"),
    )
    assert played.log == [42]


def test_a_partly_covered_target_is_clicked_where_it_shows(browser):
    played = browser.play(
        """<button style="width: 200px; height: 100px" onclick="log.push('clicked')"></button>
        <div style="position: fixed; top: 0; left: 80px; width: 60px; height: 200px"></div>""",
        act(0, "activate", "button"),
    )
    assert played.log == ["clicked"]


@pytest.mark.parametrize(
    ("html", "action", "reason"),
    [
        (
            "<button>Keep</button>",
            act(0, "activate", {"role": "button", "name": "Save"}),
            'button "Save" is not on the page, which has button "Keep"',
        ),
        ("<a href=#>x</a><a href=#>y</a>", act(0, "activate", "a"), 'matches 2 elements (link "x", link "y")'),
        ("<button hidden></button>", act(0, "activate", "button"), "on the page but hidden"),
        ("<button disabled>x</button>", act(0, "activate", "button"), "is disabled"),
        (
            "<button>x</button><div id=veil style='position: fixed; inset: 0'></div>",
            act(0, "activate", "button"),
            "covered by <div#veil>",
        ),
        ("<p>x</p>", act(0, "type", "p", text="a"), "cannot take focus"),
        ("<p>x</p>", act(0, "activate", "p >"), "is not a CSS selector"),
        ("<select><option>a</select>", act(0, "select", "select", value="b"), 'no option "b"'),
        ("", act(0, "pointerDown", point=point(5000, 10)), "outside the window"),
        ("", act(0, "back"), "no earlier page"),
        (
            "<script>publish({ on: 1 })</script>",
            act(0, "press", key="a", requires={"on": True}),
            "requires on to be true, but it is 1",
        ),
    ],
)
def test_an_action_that_cannot_be_done_stops_the_replay_and_says_why(browser, html, action, reason):
    played = browser.play(html, action)
    assert reason in played.stopped
    assert played.judgement.invalid.action_index == 0


def test_a_wait_delays_what_is_overdue_and_cleanup_counts_from_the_settling(browser):
    played = browser.play(
        "<script>publish({ ready: false }); setTimeout(() => publish({ ready: true }), 316)</script>",
        act(0, "waitFor", state={"ready": True}, timeoutMs=1000),
        act(100, "press", key="a"),
        act(400, "waitFor", state={"ready": False}, timeoutMs=50),
        cleanup=[act(10, "press", key="a")],
    )
    assert [event.t_ms for event in played.events("action.start")] == [0, 300, 400, 960]
    assert played.events("run.end")[0].t_ms == 1460
    assert [violation.fingerprint for violation in played.judgement.violations] == ["missed-ack/wait-condition/-"]


def test_a_dialog_from_the_browser_does_not_block(browser):
    played = browser.play("<button onclick=\"log.push(confirm('Sure?'))\">Go</button>", act(0, "activate", "button"))
    assert played.log == [True]
