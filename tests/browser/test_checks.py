"""Each built-in check on a page with the fault, and on honest pages that look much like it."""

import pytest
from support import act, point, scenario_of

from twintrace.judge.verdict import compare

CLICK = act(0, "activate", "#open")


def click(at, selector="#open"):
    return act(at, "activate", selector)


def escape(at):
    return act(at, "press", key="Escape")


def page(script, html=""):
    return f'<button id="open">Open</button><p id="out">-</p>{html}<script>{script}</script>'


def on_click(script, html="", before=""):
    return page(f'{before}; $("#open").onclick = (event) => {{ {script} }}', html)


def fading(on_reopen):
    return on_click(
        f"""const box = $("#box"), opening = event.target.ariaExpanded !== "true";
        if (running?.playState === "running") {{ {on_reopen} }}
        event.target.ariaExpanded = opening; box.hidden = false;
        running = box.animate({{ opacity: opening ? [0, 1] : [1, 0] }}, 300);
        if (!opening) running.onfinish = () => box.hidden = true;""",
        '<div id="box" hidden>Inside</div>',
        "let running",
    )


def dialog(opened="", closed="", style="", restore='$("#open").focus()'):
    return page(
        f"""const shut = () => {{ $("[role=dialog]")?.remove(); $("main").inert = false; {restore}; {closed} }};
        $("#open").onclick = () => {{
          document.body.insertAdjacentHTML("beforeend", `<div role="dialog" aria-modal="true" aria-label="Edit"
            style="position: fixed; top: 100px; left: 20px; width: 200px; {style}"><button id="done">Done</button></div>`);
          $("#done").onclick = shut; $("#done").focus(); $("main").inert = true; {opened}
        }};
        onkeydown = (event) => {{ if (event.key === "Escape") shut() }};""",
        "<main><button id='other'>Other</button></main>",
    )


def menu(on_resize="", on_scroll="", opened="", left="left"):
    return on_click(
        f"""menu.hidden = !menu.hidden; place(); {opened}""",
        """<style>body { height: 2000px } #open { margin: 150px 0 0 60% }</style>
        <div id="menu" role="menu" aria-label="Tools" hidden style="position: fixed; width: 100px">Cut</div>""",
        f"""const menu = $("#menu"), place = () => {{
          const box = $("#open").getBoundingClientRect();
          Object.assign(menu.style, {{ left: box.{left} + "px", top: box.bottom + "px" }});
        }}; onresize = () => {{ {on_resize} }}; onscroll = () => {{ {on_scroll} }}""",
    )


def draggable(ends):
    return page(
        f"""let held; $("#note").onpointerdown = () => held = true;
        onpointermove = (event) => held && ($("#note").style.left = event.clientX - 20 + "px");
        for (const type of {ends}) addEventListener(type, () => held = false)""",
        '<div id="note" style="position: fixed; top: 200px; left: 80px; width: 40px; touch-action: none">Note</div>',
    )


def popup(style, role="menu", root="", around="position: relative", script=""):
    """`root` is the style of the root element, and `around` that of what holds the control and its popup."""
    return f"""<style>html {{ {root} }}</style><div style="{around}">
      <button id="open" aria-expanded="false" onclick="$('#box').hidden = false; this.ariaExpanded = true">Open</button>
      <div id="box" role="{role}" aria-label="Tools" hidden
        style="position: absolute; width: 200px; height: 200px; {style}"><p>Cut</p><p>Copy</p></div></div>{script}"""


# What a page does by itself, for ever.
RESTLESS = {
    "a spinner": """<p id="spin">/</p><script>
      (function turn() { $("#spin").animate({ translate: ["0", "90px"] }, 500).onfinish = turn })()</script>""",
    "a spinner that a click starts": """<p id="spin">/</p><script>
      const turn = () => $("#spin").animate({ translate: ["0", "90px"] }, 500).onfinish = turn;
      addEventListener("click", turn, { once: true })</script>""",
    "slides that CSS turns": """<style>.in { animation: in 700ms } @keyframes in { from { opacity: 0 } }</style>
      <section><div role="tablist"><b role="tab" aria-controls="s0">1</b><b role="tab" aria-controls="s1">2</b></div>
      <div id="s0">First</div><div id="s1">Second</div></section><script>
      let at = 0;
      function turn() {
        at ^= 1;
        for (const n of [0, 1]) {
          Object.assign($("#s" + n), { hidden: n !== at, className: n === at ? "in" : "" });
          $(`[aria-controls=s${n}]`).ariaSelected = n === at;
        }
      }
      turn(); $("section").onanimationend = turn</script>""",
    "a carousel": """<div style="overflow: hidden; width: 200px"><div id="slide">Slide 0</div></div><script>
      let shown = 0;
      function turn() { $("#slide").textContent = "Slide " + ++shown % 3; $("#slide").animate({ translate: ["200px", "0"] }, 1000) }
      turn(); setInterval(turn, 1000)</script>""",
}
HURRY = [CLICK, click(500), click(600)]
ROUND_TRIP = [CLICK, escape(300)]
NARROW = [CLICK, act(300, "resize", width=400, height=640)]
SCROLL = [CLICK, act(300, "scroll", "html", top=100)]
DRAG = [act(0, "pointerDown", point=point(100, 208)), act(50, "pointerMove", point=point(200, 208))]
AWAY = act(300, "hover", point=point(500, 400))
TWICE = [CLICK, click(150)]
BUMP = '$("#out").textContent = ++count'
TOAST = """const toast = document.body.appendChild(document.createElement("div")); toast.textContent = "Saved";
  toast.style = "position: fixed; right: 0; width: 200px; top: " + 40 * document.querySelectorAll("div").length + "px";
  toast.animate({ opacity: [0, 1] }, 300); setTimeout(() => toast.remove(), LIFE)"""
SLIDE = '$("#out").animate({ translate: ["90px", "0"] }, 400)'

FAULTS = {
    "an old animation wins": (fading(""), HURRY, "pace-independent", "was missing at the end, unlike when action 3"),
    "an old timer wins": (
        on_click(
            'const mine = ++count; $("#out").textContent = "…" + mine; setTimeout(() => $("#out").textContent = mine, 900 / mine ** 2)',
            "",
            "let count = 0",
        ),
        TWICE,
        "pace-independent",
        "ended with other text",
    ),
    "a throw": (on_click("null.name"), [CLICK], "no-errors", "the page threw: TypeError"),
    "a rejection": (on_click("Promise.reject(new Error('no'))"), [CLICK], "no-errors", "nothing handled it: Error: no"),
    "a scroll lock": (
        dialog('document.body.style.overflow = "hidden"'),
        ROUND_TRIP,
        "page-usable",
        "scrolling was left",
    ),
    "a pointer lock": (
        dialog('document.body.style.pointerEvents = "none"'),
        ROUND_TRIP,
        "page-usable",
        "pointer-events",
    ),
    "inert": (
        dialog('$("main").append($("#open"))', '$("main").inert = true'),
        ROUND_TRIP,
        "page-usable",
        "inert was left on the main",
    ),
    "a backdrop": (
        dialog("""document.body.insertAdjacentHTML("afterbegin", "<div style='position: fixed; inset: 0'></div>")"""),
        ROUND_TRIP,
        "page-usable",
        "taking every click",
    ),
    "focus dropped": (dialog(restore=""), ROUND_TRIP, "focus-sound", 'instead of going back to button "Open"'),
    "focus dropped by a button": (dialog(restore=""), [CLICK, click(300, "#done")], "focus-sound", "fell to the body"),
    "focus escapes": (dialog(), [CLICK, act(300, "press", key="Shift+Tab")], "focus-sound", 'behind dialog "Edit"'),
    "focus hidden": (on_click("event.target.ariaHidden = true"), [CLICK], "focus-sound", "which is hidden"),
    "a dangling id": (
        on_click("event.target.setAttribute('aria-controls', 'no')"),
        [CLICK],
        "aria-truthful",
        "no element",
    ),
    "expanded, but hidden": (
        on_click(
            "event.target.ariaExpanded = true",
            "<p id='more' hidden>More</p>",
            "$('#open').setAttribute('aria-controls', 'more')",
        ),
        [CLICK],
        "aria-truthful",
        "aria-expanded=true, but what it controls was hidden",
    ),
    "collapsed, but showing": (
        on_click(
            "$('#more').hidden = false",
            "<p id='more' hidden>More</p>",
            "$('#open').setAttribute('aria-controls', 'more'); $('#open').ariaExpanded = false",
        ),
        [CLICK],
        "aria-truthful",
        "aria-expanded=false, but what it controls was showing",
    ),
    "expanded after closing": (dialog("$('#open').ariaExpanded = true"), ROUND_TRIP, "aria-truthful", "had closed"),
    "listeners pile up": (
        dialog("addEventListener('blur', () => {})"),
        ROUND_TRIP,
        "close-undoes-open",
        "1 blur listener on window",
    ),
    "intervals pile up": (dialog("setInterval(() => {}, 900)"), ROUND_TRIP, "close-undoes-open", "1 interval was left"),
    "portals pile up": (
        dialog("document.body.append(document.createElement('div'))"),
        ROUND_TRIP,
        "close-undoes-open",
        "hidden element",
    ),
    "a ghost": (
        menu(opened="onkeydown = () => menu.style.opacity = 0"),
        ROUND_TRIP,
        "close-undoes-open",
        "had faded out",
    ),
    "a dialog off screen": (dialog(style="left: 600px"), NARROW, "in-place", "wholly outside the window"),
    "a menu left by a resize": (menu(), NARROW, "in-place", "unlike when it is opened at that size"),
    "a menu left by a scroll": (menu(), SCROLL, "in-place", '100 px away from button "Open"'),
    "an old animation wins, and a later action then meets another page": (
        fading("")
        + """<button id="next" style="position: fixed; top: 300px" onclick="($('#box').hidden ? this : $('#open')).focus()">Next</button>""",
        [*HURRY, click(1500, "#next"), act(1600, "press", key="a")],
        "pace-independent",
        "after action 4 (activate #next), a <div> was missing at the end",
    ),
    **{
        f"an old animation wins beside {name}": (fading("") + html, HURRY, "pace-independent", "was missing at the end")
        for name, html in RESTLESS.items()
    },
    "focus dropped beside a spinner": (
        dialog(restore="") + RESTLESS["a spinner"],
        ROUND_TRIP,
        "focus-sound",
        "fell to",
    ),
    "listeners pile up beside a carousel": (
        dialog("addEventListener('blur', () => {})") + RESTLESS["a carousel"],
        [CLICK, escape(1300)],
        "close-undoes-open",
        "1 blur listener on window",
    ),
    **{
        f"a menu opens beyond the {edge} edge": (html, [CLICK], "in-place", "% beyond the window's edge")
        for edge, html in {
            "left": popup("left: -160px"),
            "right, from the right,": popup("right: -160px", root="direction: rtl"),
            "right": popup("left: 850px", root="overflow-x: hidden"),
            "top": popup("top: -160px"),
            "bottom": popup("top: 100%", around="position: fixed; bottom: 40px"),
        }.items()
    },
    "a dropdown with no role opens beyond the edge": (popup("left: -160px", role=""), [CLICK], "in-place", "% beyond"),
    "a drag outlives its cancel": (
        draggable(["pointerup"]),
        [*DRAG, act(99, "pointerCancel"), AWAY],
        "in-place",
        "followed",
    ),
    "a drag outlives its release": (draggable([]), [*DRAG, act(99, "pointerUp"), AWAY], "in-place", "followed"),
}

HONEST = {
    "an interrupted animation is cancelled": (fading("running.cancel()"), HURRY),
    "input is ignored while it moves": (fading("return"), HURRY),
    "a clock": (on_click(SLIDE, "", 'setInterval(() => $("#out").textContent = new Date().toISOString(), 250)'), TWICE),
    "a stopwatch": (
        on_click(f'{SLIDE}; $("#out").textContent = Date.now() - (start ||= Date.now())', "", "let start"),
        TWICE,
    ),
    "chance": (
        on_click(
            f'{SLIDE}; $("#out").textContent = Math.random()',
            "",
            "(function spin() { Math.random(); requestAnimationFrame(spin) })()",
        ),
        TWICE,
    ),
    "a debounce": (
        on_click(f"clearTimeout(timer); timer = setTimeout(() => {BUMP}, 300)", "", "let timer, count = 0"),
        TWICE,
    ),
    "a debounce of typing": (
        page(
            f"let timer, count = 0; oninput = () => {{ clearTimeout(timer); timer = setTimeout(() => {BUMP}, 300) }}",
            "<input>",
        ),
        [act(0, "type", "input", text="a"), act(100, "type", "input", text="b")],
    ),
    "a debounce with a spinner": (
        page(
            f"""let timer, count = 0; oninput = () => {{ $("i").hidden = false; $("i").animate({{ rotate: "1turn" }}, {{ duration: 500, iterations: Infinity }});
            clearTimeout(timer); timer = setTimeout(() => {{ {BUMP}; $("i").hidden = true }}, 300) }}""",
            "<input><i hidden>/</i>",
        ),
        [act(0, "type", "input", text="a"), act(100, "type", "input", text="b")],
    ),
    "a double click by counting": (
        on_click(
            'if (++count === 1) setTimeout(() => { $("#out").textContent = count; count = 0 }, 300)',
            "",
            "let count = 0",
        ),
        TWICE,
    ),
    "a double click by the time, with a ripple": (
        on_click(
            'event.target.animate({ scale: [0.9, 1] }, 300); $("#out").textContent = event.timeStamp - last < 300; last = event.timeStamp',
            "",
            "let last = -1000",
        ),
        TWICE,
    ),
    **{
        f"toasts that last {life} ms": (on_click(TOAST.replace("LIFE", str(life))), TWICE)
        for life in (800, 4000, 15_000, 600_000)
    },
    "a timer of minutes": (on_click(f"{SLIDE}; setTimeout(() => {BUMP}, 300_000)", "", "let count = 0"), TWICE),
    "a spinner by script": (
        on_click(
            "", "", '(function spin(now) { $("#out").style.rotate = now + "deg"; requestAnimationFrame(spin) })(0)'
        ),
        TWICE,
    ),
    "a dialog": (dialog('document.body.style.overflow = "hidden"', 'document.body.style.overflow = ""'), ROUND_TRIP),
    "a native dialog": (on_click("$('dialog').showModal()", "<dialog><button>Done</button></dialog>"), ROUND_TRIP),
    "a click into a dialog that is leaving": (
        dialog("""onkeydown = () => { $("#open").focus(); $("#done").onclick = null;
          $("[role=dialog]").animate({ opacity: 0 }, 300).onfinish = () => $("[role=dialog]").remove() }""").replace(
            '$("main").inert = true;', ""
        ),
        [*ROUND_TRIP, click(400, "#done")],
    ),
    "focus is sent elsewhere": (dialog(restore='$("#other").focus()'), ROUND_TRIP),
    "focus is on a wrapper of the dialog": (
        dialog(
            "const w = document.body.appendChild(document.createElement('div')); w.tabIndex = -1; w.style.height = '9px'; w.append($('[role=dialog]')); w.focus()"
        ),
        [CLICK],
    ),
    "a layout that never scrolls": (on_click("document.body.style.overflow = 'hidden'"), [CLICK]),
    "a listener that is set up once": (dialog("addEventListener('blur', publish)"), ROUND_TRIP),
    "items with listeners of their own": (
        on_click("$('#out').append(document.createElement('br')); addEventListener('blur', () => {})"),
        [CLICK],
    ),
    "collapsed means cut short": (
        on_click("", "", "$('#open').setAttribute('aria-controls', 'out'); $('#open').ariaExpanded = false"),
        [CLICK],
    ),
    "a list for screen readers only": (
        on_click(
            "event.target.setAttribute('aria-controls', 'list'); event.target.ariaExpanded = true",
            "<div id='list' style='width: 0; height: 0; overflow: hidden'>apple</div>",
        ),
        [CLICK],
    ),
    "a toast fades long after its action": (
        on_click(
            f"{TOAST.replace('LIFE', '4400')}; setTimeout(() => toast.animate({{ opacity: [0.01, 0] }}, 400), 4000)"
        ),
        [CLICK, act(2000, "press", key="a"), act(4200, "press", key="a")],
    ),
    "a menu follows a resize": (menu(on_resize="place()"), NARROW),
    "a menu follows a scroll": (menu(on_scroll="place()"), SCROLL),
    **{
        f"an interrupted animation beside {name}": (fading("running.cancel()") + html, HURRY)
        for name, html in RESTLESS.items()
    },
    "a dialog beside a carousel": (dialog() + RESTLESS["a carousel"], ROUND_TRIP),
    "a closed trigger whose popup is not rendered yet": (
        page("", "<button aria-expanded='false' aria-controls='later'>More</button>"),
        [CLICK],
    ),
    "a menu that scrolling right reaches": (popup("left: 850px"), [CLICK]),
    "a menu that scrolling left reaches": (popup("right: 850px", root="direction: rtl"), [CLICK]),
    "a menu that scrolling down reaches": (popup("top: 100%", around="position: relative; margin-top: 580px"), [CLICK]),
    "a menu that a panel's scrolling reaches": (
        popup("top: 600px", around="position: fixed; inset: 0; overflow: auto"),
        [CLICK],
    ),
    "a sheet that peeks": (popup("position: fixed; left: 300px; top: 580px", role="dialog"), [CLICK]),
    "a side drawer that peeks": (popup("position: fixed; left: -160px; top: 0; height: 100%"), [CLICK]),
    "a drag ends": (draggable(["pointerup", "pointercancel"]), [*DRAG, act(99, "pointerCancel"), AWAY]),
    "a request that we blocked": (on_click("fetch('http://127.0.0.2/')"), [CLICK]),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found(browser, name):
    html, actions, check, words = FAULTS[name]
    assert words in browser.play(html, *actions, checks=True).found.get(check, "")


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_page_is_left_alone(browser, name):
    html, actions = HONEST[name]
    assert browser.play(html, *actions, checks=True).found == {}


def test_two_faults_of_one_kind_have_two_fingerprints(browser):
    html = on_click("null.name", "<button id='other' onclick='null.name'>Other</button>")
    violations = browser.play(html, CLICK, click(100, "#other"), click(200), checks=True).judgement.violations
    assert [violation.fingerprint.rpartition(" from ")[2] for violation in violations] == [
        'button "Open"',
        'button "Other"',
    ]


def test_a_check_can_be_turned_off(browser):
    played = browser.play(
        on_click("null.name"), CLICK, checks=True, requirements=[{"kind": "no-errors", "enabled": False}]
    )
    assert played.found == {}
    assert "no-errors" not in [result.kind for result in played.judgement.requirements]


def not_judged(played):
    return {each.kind: each.not_judged for each in played.judgement.requirements if each.status == "not-judged"}


def test_a_race_that_has_no_calm_equal_is_said_not_to_be_judged(browser):
    html = on_click(
        """$("#brief").hidden = false; $("#brief").animate({ opacity: 0 }, 900).onfinish = () => $("#brief").hidden = true""",
        '<div id="brief" hidden><button id="undo">Undo</button></div>',
    )
    played = browser.play(html, CLICK, click(100, "#undo"), checks=True)
    assert played.found == {}
    assert not_judged(played)["pace-independent"].startswith("action 2 does not land on the same control")


def test_wall_mode_says_which_suspicions_it_cannot_test(browser):
    html = dialog("addEventListener('blur', () => {})")
    played = browser.play(html, *ROUND_TRIP, checks=True, timing={"mode": "wall", "settleMs": 0})
    assert not_judged(played) == {"close-undoes-open": "it needs a control experiment, which wall mode cannot do"}


def compared(browser, baseline, candidate, *actions):
    sides = {"baseline": baseline, "candidate": candidate}
    judgements = {side: browser.play(html, *actions, checks=True).judgement for side, html in sides.items()}
    return compare(scenario_of(actions=list(actions)), judgements)


LAZY = "<button aria-expanded='false' aria-controls='later'>More</button>"
DANGLING = "<button aria-controls='none'>More</button>"
LEAKS = "for (let count = 0; count < {}; count++) addEventListener('blur', () => {{}})"


@pytest.mark.parametrize(
    ("baseline", "candidate", "verdict"),
    [
        ("", LAZY, "pass"),
        (
            "",
            "<div role='tablist'><button role='tab' aria-selected='false' aria-controls='later'>Two</button></div>",
            "pass",
        ),
        ("<button>More</button>", LAZY, "regression"),
        (LAZY, "<button>More</button>", "fixed"),
        (DANGLING, "<button>More</button>", "fixed"),
        (DANGLING, "", "diverged"),
        (DANGLING, DANGLING.replace("More", "Further"), "pass"),
    ],
)
def test_a_finding_is_set_against_the_same_control_on_the_baseline(browser, baseline, candidate, verdict):
    assert compared(browser, page("", baseline), page("", candidate), CLICK).verdict == verdict


def test_a_leak_that_has_grown_is_a_regression(browser):
    comparison = compared(browser, dialog(LEAKS.format(1)), dialog(LEAKS.format(3)), *ROUND_TRIP)
    assert (comparison.verdict, comparison.resolved) == ("regression", [])
    assert comparison.sentence.endswith("The leak has grown from 1 to 3.")
