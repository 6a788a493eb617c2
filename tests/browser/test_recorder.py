import io
from itertools import pairwise

import msgspec
import pytest
from PIL import Image
from support import act

from twintrace.browser import frame_recorder
from twintrace.browser.frame_recorder import CapturePlan

GO = act(0, "activate", "button")


def test_no_typed_text_or_value_is_kept(browser):
    played = browser.play(
        """<p>paragraph-secret</p><input value="prefilled-secret"><input id="typed"><script>
        publish({ kept: "yes", unlisted: "unlisted-secret", long: "x".repeat(65), nested: { a: 1 } });
        onkeyup = () => { throw new Error(`bad ${$("#typed").value} and ${$("input").value}`) }</script>""",
        act(0, "type", "#typed", text="qwzqwz"),
        job={"allowlist": ["kept", "long", "nested"]},
        checks=True,
    )
    saved = msgspec.json.encode(played.recording).decode()
    assert "secret" not in saved
    assert "qwz" not in saved
    assert played.events("page.error")[-1].data["message"] == "Error: bad … and …"
    assert [played.events(f"state.{key}")[0].data["value"] for key in ("kept", "long", "nested")] == ["yes", None, None]


@pytest.mark.parametrize(
    ("script", "counts"),
    [
        ("addEventListener('resize', f); addEventListener('resize', f)", {"window:resize": 1}),
        ("addEventListener('resize', f); removeEventListener('resize', f, true)", {"window:resize": 1}),
        ("addEventListener('resize', f, { capture: true }); removeEventListener('resize', f, true)", {}),
        ("addEventListener('resize', f, { once: true })", {}),
        ("const c = new AbortController(); addEventListener('resize', f, c); c.abort()", {}),
        ("document.addEventListener('keyup', f)", {"document:keyup": 1}),
        ("document.body.addEventListener('keyup', f)", {"body:keyup": 1}),
        ("$('button').addEventListener('keyup', f)", {"element:keyup": 1}),
        ("document.body.appendChild(new Image()).addEventListener('load', f)", {}),
        ("matchMedia('print').addListener(f)", {"matchMedia:change": 1}),
        ("visualViewport.addEventListener('resize', f)", {"visualViewport:resize": 1}),
        ("new BroadcastChannel('a').addEventListener('message', f)", {"BroadcastChannel:message": 1}),
        ("frames[0].addEventListener('blur', f)", {"window:blur": 1}),
        ("for (let n = 0; n < 80; n++) document.body.addEventListener('delegated' + n, f)", {}),
        ("new MutationObserver(f).observe($('button'), { attributes: true })", {"observer:MutationObserver": 1}),
        ("const o = new ResizeObserver(f); o.observe($('button')); o.unobserve($('button'))", {}),
        ("setInterval(f, 50); setTimeout(f, 9999); setTimeout(f, 1)", {"timer:interval": 1, "timer:timeout": 1}),
    ],
)
def test_resources_are_counted(browser, script, counts):
    played = browser.play(
        f"<button>Go</button><iframe></iframe><script>const f = () => {{}}; $('button').onclick = () => {{ {script} }}"
        "</script>",
        GO,
    )
    assert played.events("resources.counted")[-1].data["counts"] == counts


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("$('p').hidden = true", "broken"),
        ("$('p').ariaHidden = true", "broken"),
        ("$('p').hidden = true; $('input').focus()", "held"),
        ("$('p').remove()", "held"),
    ],
)
def test_focus_that_is_hidden_under_the_user_is_seen(browser, script, status):
    played = browser.play(
        f'<p><button onclick="{script}">Go</button></p><input>', GO, requirements=[{"kind": "focus-valid"}]
    )
    assert played.statuses == [status]


@pytest.mark.parametrize(("when", "status"), [("always", "broken"), ("settled", "held"), ("end", "held")])
def test_an_expression_is_judged_when_it_says(browser, when, status):
    played = browser.play(
        "<button onclick='state.busy = true; setTimeout(() => state.busy = false, 200)'>Go</button>",
        GO,
        act(100, "press", key="a"),
        act(400, "press", key="a"),
        requirements=[{"kind": "expression", "js": "const busy = state.busy; !busy;", "when": when}],
    )
    assert played.statuses == [status]


def test_a_settled_expression_sees_what_the_end_would_miss(browser):
    played = browser.play(
        "<button onclick='state.on = !state.on'>Go</button>",
        GO,
        act(100, "activate", "button"),
        requirements=[{"kind": "expression", "js": "!state.on", "when": when} for when in ("settled", "end")],
    )
    assert played.statuses == ["broken", "held"]


@pytest.mark.parametrize(
    ("js", "reason"),
    [("missing.name", "ReferenceError"), ("1 +", "SyntaxError"), ("() => false", "function"), ("fetch('')", "promise")],
)
def test_an_expression_that_cannot_answer_gives_no_verdict(browser, js, reason):
    played = browser.play("", requirements=[{"kind": "expression", "js": js}])
    assert "requirements[0]" in played.stopped
    assert reason in played.stopped


def test_an_expression_works_under_a_content_security_policy(browser):
    policy = """<!doctype html><meta http-equiv="Content-Security-Policy" content="default-src 'none'"><p>x"""
    played = browser.play("", files={"index.html": policy}, requirements=[{"kind": "expression", "js": "1 < 2"}])
    assert played.statuses == ["held"]


@pytest.mark.parametrize(("answer", "status"), [("", "broken"), ("publish({ count: 2 })", "held")])
def test_an_earlier_actions_late_answer_is_no_acknowledgement(browser, answer, status):
    played = browser.play(
        f"""<button onclick="setTimeout(() => publish({{ count: 1 }}), 120)">Go</button>
        <script>publish({{ count: 0 }}); onkeydown = () => setTimeout(() => {{ {answer} }}, 40)</script>""",
        GO,
        act(100, "press", key="a", ack={"key": "count", "withinMs": 50}),
    )
    assert played.statuses == [status]


def test_an_adapter_can_be_injected_and_must_be_the_right_one(browser):
    adapter = "__traceFixture = { id: 'a', version: '2', getState: () => ({ title: document.title }), subscribe() {} }"
    options = {"files": {"index.html": "<title>Hi</title>"}, "job": {"adapter": adapter, "allowlist": ["title"]}}
    assert browser.play("", **options).events("state.title")[0].data["value"] == "Hi"
    wrong = browser.play("", fixture={"id": "a", "version": "1"}, **options)
    assert wrong.stopped == 'the page is a version "2", but the scenario is for a version "1"'


def test_pictures_show_their_instant_and_change_nothing(browser):
    html = """<button>Go</button><script>$("button").onclick = () => {
      document.body.animate({ background: ["red", "blue"] }, { duration: 100, fill: "both" }); $("button").remove();
    }</script>"""
    played = browser.play(html, GO, job={"shoot": CapturePlan()})
    assert [frame[:2] for frame in played.frames] == [(0, 0), *((1, t_ms) for t_ms in range(0, 113, 16))]
    blues = [Image.open(io.BytesIO(frame.image.content)).getpixel((400, 400))[2] for frame in played.frames[1:]]
    assert blues == pytest.approx([min(255, 2.55 * t_ms) for t_ms in range(0, 113, 16)], abs=1)
    assert played.recording == browser.play(html, GO).recording


def test_a_long_film_is_thinned_throughout_but_not_near_a_failure(browser, monkeypatch):
    monkeypatch.setattr(frame_recorder, "MAX_PICTURES", 20)
    html = """<button>Go</button><script>
    $("button").onclick = () => document.body.animate({ background: ["red", "blue"] }, 3000)</script>"""
    capture = CapturePlan(length_ms=3200, vital_ms=(2900,))
    times = [frame.t_ms for frame in browser.play(html, GO, timing={"settleMs": 3200}, job={"shoot": capture}).frames]
    assert len([t_ms for t_ms in times if t_ms < 2650]) <= 20
    assert max(later - earlier for earlier, later in pairwise(times)) < 300
    assert set(range(2656, 3000, 16)) <= set(times)


def test_with_a_gap_a_movement_keeps_its_last_frame_and_all_those_near_a_failure(browser):
    html = """<button>Go</button><script>$("button").onclick = () => {
      const fade = () => document.body.animate({ background: ["red", "blue"] }, { duration: 400, fill: "both" });
      fade(); setTimeout(fade, 1600); $("button").remove();
    }</script>"""
    whole, thinned = (
        browser.play(html, GO, timing={"settleMs": 3000}, job={"shoot": capture}).frames
        for capture in (CapturePlan(), CapturePlan(vital_ms=(1800,), gap_ms=96))
    )
    assert [frame.t_ms for frame in thinned if frame.t_ms < 1600] == [0, 0, 96, 192, 288, 384, 400]
    assert [frame for frame in thinned if frame.t_ms >= 1600] == [frame for frame in whole if frame.t_ms >= 1600]
    assert all(frame in whole for frame in thinned)


@pytest.mark.parametrize(("steps", "step_ms", "gap"), [(64, 16, 0), (65, 16, 32), (9000, 16, 96), (9000, 250, 0)])
def test_only_a_long_film_has_gaps(steps, step_ms, gap):
    assert frame_recorder.gap_for(steps, step_ms) == gap


def test_a_caret_does_not_blink_in_a_film(browser):
    html = "<input><script>setInterval(() => { for (const end = Date.now() + 150; Date.now() < end; ); }, 100)</script>"
    played = browser.play(html, act(0, "focus", "input"), timing={"settleMs": 3000}, job={"shoot": CapturePlan()})
    assert len({frame.image for frame in played.frames}) == 2


def test_a_page_may_take_global_names_and_cut_characters_in_half(browser):
    played = browser.play(
        """<button>Go</button><script>
        var Promise = null, navigation = 1; function Node() {} function Animation() {} const history = [];
        const half = "😀"[0]; console.log(half); publish({ half }); $("button").onclick = () => { throw half };
        </script>""",
        act(0, "activate", {"role": "button", "name": "Go"}),
        job={"allowlist": ["half"]},
    )
    assert not played.stopped
    assert played.events("page.error")[0].data["message"] == played.events("state.half")[0].data["value"] == "\ufffd"


def test_pictures_have_the_size_of_the_window(browser):
    played = browser.play(
        "<p>Hello",
        act(0, "resize", width=1500, height=1200),
        viewport={"width": 300, "height": 200},
        job={"shoot": CapturePlan()},
    )
    sizes = [Image.open(io.BytesIO(frame.image.content)).size for frame in played.frames]
    assert sizes == [(300, 200), (1500, 1200)]


def test_the_page_has_the_scale_that_was_asked_for(browser):
    assert browser.play("<script>log.push(devicePixelRatio)</script>", viewport={"deviceScaleFactor": 1.5}).log == [1.5]


def test_a_frame_from_another_origin_is_noted_and_does_not_get_in_the_way(browser):
    other = browser.server.url.replace("127.0.0.1", "localhost")
    played = browser.play(f'<button>Go</button><iframe src="{other}"></iframe>', GO, act(9, "hover", "iframe"))
    assert (played.stopped, played.recording.escaped) == (None, ["cross-origin-frame"])
