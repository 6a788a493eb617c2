"""What counts as an error on each engine, what a blocked request excuses, and what keeps a page from being tested."""

import re

import pytest
from support import act, free_port, scenario_of, wait_for

from twintrace.browser.login import Login
from twintrace.judge.obstacles import explain_untested

GO = act(0, "activate", "#go")
BLOCKED = "http://127.0.0.2:8123"


def on_click(script, before=""):
    return f"{before}<button id=go>Go</button><script>go.onclick = async () => {{ {script} }}</script>"


def errors(played):
    """What each finding says after its time and its action, without the folder that the page is in."""
    assert not played.stopped, played.stopped
    found = [each.sentence for each in played.judgement.violations if each.requirement == "no-errors"]
    return [re.sub(r"/\d+/", "/", sentence.split(", ", 2)[2]) for sentence in found]


XHR = "const x = new XMLHttpRequest(); x.open('GET', '%s'); x.onerror = () => { %s }; x.send()"
TAB = {"tab.html": "<script>setTimeout(() => { throw new Error('late') }, 300)</script>"}
IN_TAB = "in a new tab at /tab.html, the page threw: Error: late."

BROKEN = {
    "a missing script": (on_click("", "<script src=app.js></script>"), {}, "the script /app.js answered 404."),
    "a missing style": (on_click("", "<link rel=stylesheet href=a.css>"), {}, "the style sheet /a.css answered 404."),
    "a module's missing import": (
        on_click("", "<script type=module src=app.js></script>"),
        {"app.js": "import './part.js'"},
        "the script /part.js answered 404.",
    ),
    "a module that is a page": (
        on_click("", "<script type=module src=app.html></script>"),
        {"app.html": "<p>Hello"},
        "the script /app.html could not be loaded.",
    ),
    "a missing chunk, caught": (
        on_click("import('./lazy.js').catch(() => {})"),
        {},
        "the script /lazy.js answered 404.",
    ),
    "a missing frame": (on_click("", "<iframe src=no.html></iframe>"), {}, "the page /no.html answered 404."),
    "a dead link": ("<a id=go href=no.html>Go</a>", {}, "the page /no.html answered 404."),
    "a request": (on_click("fetch('data.json?token=1')"), {}, "GET /data.json answered 404."),
    "a request at the start": (on_click("", "<script>fetch('a.json')</script>"), {}, "GET /a.json answered 404."),
    "a write": (on_click("fetch('save', {method: 'post'})"), {}, "POST /save answered 501."),
    "an XHR": (on_click(XHR % ("data.json", "")), {}, "GET /data.json answered 404."),
    "an error boundary": (
        on_click("console.error('%s in %o', 'Crash', new RangeError('no'), {card: 4242})"),
        {},
        "the page logged an error: Crash in RangeError: no [object Object].",
    ),
    "an error that is logged and thrown": (
        on_click("const e = new Error('no'); console.error(e); throw e"),
        {},
        "a promise was rejected and nothing handled it: Error: no.",
    ),
    "a link's tab": ("<a id=go href=tab.html target=_blank>Go</a>", TAB, IN_TAB),
    "an opened window": (on_click("open('tab.html')"), TAB, IN_TAB),
    "a blank window that gets an address": (on_click("open().location = 'tab.html'"), TAB, IN_TAB),
    "a form's tab": ("<form action=tab.html target=_blank><button id=go>Go</button></form>", TAB, IN_TAB),
    "a missing tab": ("<a id=go href=no.html target=_blank>Go</a>", {}, "the page /no.html answered 404."),
}


@pytest.mark.parametrize(("html", "files", "sentence"), BROKEN.values(), ids=BROKEN)
def test_each_kind_of_error_is_one_finding(each_browser, html, files, sentence):
    assert errors(each_browser.play(html, GO, files=files, checks=True)) == [sentence]


def test_errors_are_seen_in_real_time_too(each_browser):
    html = on_click("fetch('data.json'); console.error('no')", "<script src=app.js></script>")
    played = each_browser.play(html, GO, checks=True, timing={"mode": "wall", "settleMs": 1500})
    assert errors(played) == [
        "the script /app.js answered 404.",
        "the page logged an error: no.",
        "GET /data.json answered 404.",
    ]


SOUND = {
    "a missing image": on_click("", "<img src=avatar.png alt=''>"),
    "a warning": on_click("console.warn('old')"),
    "a request that is called off": on_click("fetch('a', {signal: AbortSignal.abort()}).catch(() => {})"),
    "a tab that is prevented": "<a id=go href=tab.html target=_blank onclick='return false'>Go</a>",
    "a blocked fetch": on_click(f"await fetch('{BLOCKED}/a')"),
    "a blocked fetch, thrown later": on_click(
        f"fetch('{BLOCKED}/a').catch((e) => setTimeout(() => {{ throw e }}, 99))"
    ),
    "a blocked fetch, wrapped": on_click(f"await fetch('{BLOCKED}/a').catch(() => {{ throw Error('No network') }})"),
    "a blocked fetch, logged": on_click(f"fetch('{BLOCKED}/a').catch(() => console.error('Oops'))"),
    "a blocked XHR": on_click(XHR % (f"{BLOCKED}/a", "Promise.reject(new Error('Network Error'))")),
    "a blocked import": on_click(f"await import('{BLOCKED}/a.js')"),
    "a blocked socket": on_click("new WebSocket('ws://127.0.0.2:8123').onerror = (e) => console.error(e)"),
    "a blocked loader": on_click(
        f"await new Promise((_, fail) => document.head.append(Object.assign(document.createElement('script'), {{src: '{BLOCKED}/pay.js', onerror: () => fail(Error('Failed to load'))}})))"
    ),
}


@pytest.mark.parametrize("html", SOUND.values(), ids=SOUND)
def test_what_is_no_fault_of_the_page_is_no_finding(each_browser, html):
    assert errors(each_browser.play(html, GO, checks=True)) == []


def test_a_blocked_request_excuses_only_what_it_caused(each_browser):
    image = f"<img src={BLOCKED}/pixel.gif alt=''>"
    down = f"await fetch('http://127.0.0.1:{free_port()}/orders')"
    after_it = f"await fetch('{BLOCKED}/a').catch(() => {{}}); null.name"
    for script in (down, after_it, "throw new Error('Network Error')"):
        assert len(errors(each_browser.play(on_click(script, image), GO, checks=True))) == 1, script


def test_a_sound_tab_leaves_the_page_as_it_was(each_browser):
    html = "<a id=go href=tab.html target=_blank>Go</a><input id=name>"
    typing = act(100, "type", "#name", text="Ann")
    played = each_browser.play(html, GO, typing, files={"tab.html": "<script>alert(1)</script>"}, checks=True)
    assert (errors(played), played.read("$('#name').value")) == ([], "Ann")


def test_the_first_document_must_not_be_an_error(each_browser):
    played = each_browser.play("", GO, path="/no.html", checks=True)
    assert played.stopped.endswith("/no.html answered 404")
    assert [each.requirement for each in played.judgement.violations] == ["no-errors"]


def test_a_page_that_logs_without_end_does_not_flood_the_recording(each_browser):
    played = each_browser.play(on_click("for (let n = 0; n < 5000; n++) console.error('row', n)"), GO, checks=True)
    assert (len(played.events("page.error")), len(errors(played))) == (100, 1)


ADVICE = "which twintrace blocked; --allow-host 127.0.0.2 permits it"


@pytest.mark.parametrize(
    ("html", "reason"),
    [
        (f"<script src={BLOCKED}/jq.js></script><script>jq()</script>", "the page lacks jq"),
        (on_click("dayjs()", f"<script async src={BLOCKED}/dayjs.min.js></script>"), "the page lacks dayjs"),
        (f"<script type=module>import '{BLOCKED}/lit.js'</script><button id=go>Go</button>", "a module did not run"),
    ],
)
def test_a_page_that_needs_a_blocked_script_gets_no_verdict(each_browser, html, reason):
    invalid = each_browser.play(html, GO, checks=True).recording.invalid
    assert (invalid.whole_run, invalid.reason[: len(reason)], invalid.reason[-len(ADVICE) :]) == (True, reason, ADVICE)


def untested(played, **fields):
    assert not played.stopped, played.stopped
    return explain_untested(scenario_of(actions=[GO], **fields), [played.recording])


def test_a_page_that_is_dead_without_a_blocked_script_does_not_pass(each_browser):
    needed, optional = (f"<script {how} src={BLOCKED}/x.js></script>" for how in ("defer", "async"))
    alive = "go.textContent = 'Done'"
    assert untested(each_browser.play(on_click("", needed), GO, checks=True)).startswith("no action had any effect")
    crash = f"{needed}<script>window.Lib.start()</script>"
    assert untested(each_browser.play(on_click(alive, crash), GO, checks=True)).startswith("the page met TypeError")
    assert untested(each_browser.play(on_click(alive, needed), GO, checks=True)) is None
    assert untested(each_browser.play(on_click("", optional), GO, checks=True)) is None


def test_a_login_that_the_page_refuses_does_not_pass(each_browser):
    job = {"reach": {"login": Login((), {"token": "0123456789abcdef"}, {})}}
    form = "<input type=email><input type=password><button id=go>Sign in</button>"
    assert "asks the user to sign in" in untested(each_browser.play(form, GO, job=job))
    assert untested(each_browser.play(form, GO, job=job), path="/login") is None
    assert untested(each_browser.play(form, GO)) is None
    assert untested(each_browser.play("<input type=password><button id=go>Delete</button>", GO, job=job)) is None
    away = each_browser.play("<script>location = 'sign-in.html'</script>", GO, files={"sign-in.html": "Hello"}, job=job)
    assert away.stopped.endswith("log in again and give the new file to --storage-state")


def test_a_copy_button_works_and_the_next_replay_finds_the_clipboard_empty(each_browser):
    read = "log.push(await navigator.clipboard.readText())"
    copied = each_browser.play(on_click(f"await navigator.clipboard.writeText('x'); {read}"), GO, checks=True)
    assert (errors(copied), wait_for(lambda: copied.log)) == ([], ["x"])
    assert each_browser.play(on_click(read), GO).log == [""]


@pytest.mark.parametrize(
    "html",
    [
        "<input id=go type=color>",
        "<label id=go>Colour <input type=color hidden></label>",
        "<input id=go type=date onclick='this.showPicker()'>",
        on_click("print()"),
    ],
)
def test_no_dialog_of_the_browser_takes_the_keys_that_follow(each_browser, html):
    watching = "<input id=who><script>onkeyup = (event) => log.push(event.key)</script>"
    assert each_browser.play(html + watching, GO, act(400, "type", "#who", text="ann")).log == ["a", "n", "n"]
