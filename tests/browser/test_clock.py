import pytest
from support import act, witness

GO = act(0, "activate", "button")
BOX = "<style>div { width: 100px; height: 10px }</style><button>Go</button><div></div>"
WIDTHS = {"requirements": [{"kind": "single-interactive", "target": {"css": "div"}}]}


def widths(played):
    return {event.t_ms: event.data["rect"]["w"] for event in played.events("geometry.div") if event.data["rect"]}


def test_timers_fire_in_order_at_their_own_times(browser):
    played = browser.play(
        """<button>Go</button><script>$("button").onclick = () => {
          const start = performance.now(), note = (name) => () => log.push([name, performance.now() - start]);
          setTimeout(note("late"), 300);
          setTimeout(() => Promise.resolve().then(note("microtask")), 5);
          setTimeout(note("tie"), 5);
          clearInterval(setTimeout(note("cleared"), 1));
          requestIdleCallback(note("idle"));
          requestAnimationFrame(note("frame"));
          const interval = setInterval(note("interval"), 100);
          setTimeout(() => clearTimeout(interval), 250);
          AbortSignal.timeout(400).onabort = note("abort");
        }</script>""",
        GO,
    )
    assert played.log == [
        *[["microtask", 5], ["tie", 5], ["frame", 16], ["idle", 16]],
        *[["interval", 100], ["interval", 200], ["late", 300], ["abort", 400]],
    ]


def test_a_fixture_starts_where_trace_does(browser):
    played = browser.play(
        "<script>log.push(Date.now(), Math.random(), __traceSeed, __traceInit); publish({ on: true });"
        "onkeydown = (event) => log.push(Date.now(), event.timeStamp, document.timeline.currentTime)</script>",
        fixture={"id": "page", "version": "1"},
        initialState={"on": True},
    )
    assert played.log == [1000, 0.6270739405881613, 1, {"on": True}, 1016, 16, 16]


def test_every_way_to_ask_for_the_date_gives_the_scenarios(browser):
    played = browser.play(
        """<script>class Day extends Date {}
        log.push(new Date().toISOString(), new Day().getUTCFullYear(), Date().includes("2031"), +new Date(5));
        log.push(new Intl.DateTimeFormat("en", { year: "numeric" }).format(), performance.timeOrigin === Date.now());
        log.push(new Day().constructor === Day, new Date().constructor === Date, new Day() instanceof Date);
        log.push(window.Temporal?.Now.plainDateISO("UTC").year ?? 2031)</script>""",
        timing={"now": "2031-06-15T12:00:00Z"},
    )
    assert played.log == ["2031-06-15T12:00:00.000Z", 2031, True, 5, "2031", True, True, True, True, 2031]


@pytest.mark.parametrize(
    ("start", "event"),
    [
        ("Object.assign(box.style, { transition: 'width 160ms linear', width: '260px' })", "transitionend"),
        ("box.style.animation = 'grow 160ms linear forwards'", "animationend"),
        ("box.animate({ width: '260px' }, { duration: 160, fill: 'both' }).onfinish = ended", "none"),
    ],
)
@pytest.mark.parametrize("place", ["document", "shadow root", "frame"])
def test_animations_follow_the_clock_wherever_they_are(browser, start, event, place):
    inside = "<style>@keyframes grow { to { width: 260px } } div { width: 100px; height: 10px }</style><div></div>"
    make_root = {
        "document": "$('p')",
        "shadow root": "$('p').attachShadow({ mode: 'open' })",
        "frame": "$('p').appendChild(document.createElement('iframe')).contentDocument.body",
    }[place]
    played = browser.play(
        f"""<button>Go</button><p></p><script>const root = {make_root}; root.innerHTML = "{inside}";
        const box = root.querySelector("div"), ended = () => log.push(performance.now() - 16);
        box.addEventListener("{event}", ended);
        $("button").onclick = () => {{ {start} }}</script>""",
        GO,
        **WIDTHS,
    )
    assert widths(played) == {t: 100 + t for t in range(0, 161, 16)}
    assert played.log == [160]


def test_timers_in_a_frame_share_the_clock(browser):
    played = browser.play(
        '<iframe src="inner.html"></iframe>',
        files={"inner.html": "<script>setTimeout(() => parent.eval('log').push(Date.now()), 300)</script>"},
        timing={"now": 5000},
    )
    assert played.log == [5300]


def test_the_page_stays_in_charge_of_its_animations(browser):
    played = browser.play(
        f"""{BOX}<script>$("button").onclick = () => {{
          const animation = $("div").animate({{ width: "1100px" }}, 1000);
          const note = () => log.push([animation.playState, animation.playbackRate, Math.round(animation.currentTime)]);
          setTimeout(() => {{ note(); animation.pause(); }}, 96);
          setTimeout(() => {{ note(); animation.playbackRate = 2; animation.play(); }}, 192);
          setTimeout(() => {{ note(); animation.reverse(); }}, 288);
          animation.finished.then(note);
        }}</script>""",
        GO,
    )
    assert played.log == [["running", 1, 96], ["paused", 1, 96], ["running", 2, 288], ["finished", -2, 0]]


def test_css_can_pause_and_resume(browser):
    played = browser.play(
        f"""{BOX}<style>@keyframes grow {{ to {{ width: 1100px }} }} div {{ animation: grow 1s linear paused }}</style>
        <script>$("button").onclick = () => $("div").style.animationPlayState = "running"</script>""",
        act(320, "activate", "button"),
        **WIDTHS,
    )
    assert [t for t in widths(played) if t <= 336] == [0, 336]
    assert widths(played)[336] == 116


def test_a_timer_at_the_very_end_of_a_delayed_transition_lets_no_real_time_in(browser):
    played = browser.play(
        f"""{BOX}<script>addEventListener("transitionend", () => log.push(performance.now() - 16));
        $("button").onclick = () => {{
          Object.assign($("div").style, {{ transition: "opacity 100ms 50ms", opacity: 0 }});
          setTimeout(() => log.push($("div").getAnimations().length), 150);
        }}</script>""",
        GO,
    )
    assert played.log == [0, 160]


def test_a_delayed_animation_is_listed_and_announces_each_phase_on_time(browser):
    played = browser.play(
        f"""{BOX}<style>@keyframes fade {{ to {{ opacity: 0 }} }}</style><script>
        for (const name of ["start", "iteration", "end"]) {{
          addEventListener("animation" + name, () => log.push([name, performance.now() - 16]));
        }}
        $("button").onclick = () => {{
          $("div").style.animation = "fade 64ms 96ms 2";
          setTimeout(() => log.push($("div").getAnimations().length, document.getAnimations().length), 50);
        }}</script>""",
        GO,
    )
    assert played.log == [1, 1, ["start", 96], ["iteration", 160], ["end", 224]]


def test_start_time_is_on_the_held_clock(browser):
    played = browser.play(
        f"""{BOX}<script>$("button").onclick = () => {{
          const animation = $("div").animate({{ opacity: 0 }}, 320);
          animation.startTime = performance.now() - 160;
          animation.onfinish = () => log.push(performance.now() - 16);
        }}</script>""",
        GO,
    )
    assert played.log == [160]


def test_observers_and_the_resting_mouse_keep_up_with_an_animation(browser):
    played = browser.play(
        f"""{BOX}<script>
        new ResizeObserver(([entry]) => log.push(entry.contentRect.width)).observe($("div"));
        $("div").onmouseenter = () => state.entered = performance.now() - 16;
        $("button").onclick = () => $("div").animate({{ width: "164px" }}, {{ duration: 64, fill: "both" }});
        </script><style>body {{ margin: 0 }} div {{ position: fixed; top: 100px }}</style>""",
        GO,
        act(0, "hover", point={"space": "viewport-px", "x": 140, "y": 105}),
    )
    assert played.log == [100, 116, 132, 148, 164]
    assert played.read("state.entered") == 48


def test_a_frameworks_messages_all_run_before_the_next_timer(browser):
    played = browser.play(
        """<script>const { port1, port2 } = new MessageChannel();
        port1.onmessage = ({ data }) => { log.push(data); if (data < 3) port2.postMessage(data + 1); };
        setTimeout(() => port2.postMessage(1), 100); setTimeout(() => log.push("timer"), 100)</script>"""
    )
    assert played.log == [1, 2, 3, "timer"]


@pytest.mark.parametrize(
    "loop",
    [
        "(function again() { setTimeout(again) })()",
        "setInterval(() => {})",
        "const end = Date.now() + 20; while (Date.now() < end);",
        "requestIdleCallback((deadline) => { while (deadline.timeRemaining() > 0); })",
        "const { port1, port2 } = new MessageChannel(); (port1.onmessage = () => port2.postMessage(0))()",
        "(onmessage = () => postMessage(0))()",
    ],
)
def test_a_loop_that_real_time_would_survive_does_not_hang(browser, loop):
    assert browser.play(f"<script>{loop}; setTimeout(() => log.push('done'), 100)</script>").log == ["done"]


def test_an_error_in_one_timer_is_recorded_and_stops_no_other(browser):
    played = browser.play(
        """<script>setTimeout(() => { throw new RangeError("first") }, 116); setTimeout(() => log.push(2), 116);
        setTimeout(() => Promise.reject(new Error("second")), 216)</script>"""
    )
    errors = [(event.t_ms, event.data["message"]) for event in played.events("page.error")]
    assert errors == [(100, "RangeError: first"), (200, "Error: second")]
    assert played.log == [2]


def test_a_slow_server_takes_no_time_on_the_clock(browser):
    with witness(delay=lambda: 0.2) as (url, _):
        played = browser.play(
            f"""<button>Go</button><script>$("button").onclick = async () => {{
              log.push(await (await fetch("{url}")).json(), performance.now());
            }}</script>""",
            GO,
        )
    assert played.log == ["answer", 16]


@pytest.mark.parametrize(
    ("script", "channels"),
    [
        ("", []),
        ("new Worker('data:text/javascript,')", []),
        ("new Audio().play().catch(() => {})", ["media"]),
        (
            "setTimeout(() => document.body.innerHTML = `<iframe src='${location.href.replace('127.0.0.1', 'localhost')}../'></iframe>`, 50)",
            ["cross-origin-frame"],
        ),
        ("crypto.randomUUID()", ["crypto-random"]),
        ("scrollTo({ top: 9, behavior: 'smooth' })", ["smooth-scroll"]),
        ("fetch('index.html')", []),
        ("document.body.animate({ opacity: 0 }, { timeline: new ScrollTimeline() })", ["scroll-timeline"]),
    ],
)
def test_what_escapes_the_clock_is_listed(browser, script, channels):
    assert browser.play(f"<script>{script}</script>").recording.escaped == channels


def test_a_page_with_a_clock_of_its_own_gets_no_verdict(browser):
    assert "its own date" in browser.play("<script>Date.now = () => 5</script>").stopped


def test_the_clock_and_the_recording_go_on_in_the_next_document(browser):
    note = "<script>onkeydown = () => document.title = Date.now() + ' ' + sessionStorage.length</script>"
    played = browser.play(
        f'<a href="next.html">Next</a>{note}',
        act(100, "activate", "a"),
        act(300, "press", {"text": "Arrived"}, key="x"),
        act(400, "back"),
        act(500, "press", "a", key="x"),
        files={"next.html": f"<button>Arrived</button>{note}"},
        timing={"now": 0},
    )
    assert not played.stopped
    assert [event.t_ms for event in played.events("page.loaded")] == [100, 400]
    assert [event.data["index"] for event in played.events("action.end")] == [0, 1, 2, 3]
    assert played.read("document.title") == "516 0"


def test_wall_mode_leaves_time_alone(browser):
    played = browser.play(
        f"""{BOX}<script>publish({{ done: false }}); $("button").onclick = () => {{
          $("div").animate({{ width: "300px" }}, {{ duration: 200, fill: "both" }});
          setTimeout(() => publish({{ done: true }}), 200);
          log.push(new Date().getFullYear() > 2000);
        }}</script>""",
        GO,
        act(0, "waitFor", state={"done": True}, timeoutMs=20_000),
        timing={"mode": "wall", "settleMs": 300},
        **WIDTHS,
    )
    assert played.log == [True]
    assert played.statuses == ["held", "held"]
    assert played.events("state.done")[1].t_ms >= 199
    assert list(widths(played).values())[-1] == 300
