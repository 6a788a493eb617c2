"""What the agent replaces behaves as the browser's own does, in every engine."""

from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

import pytest
from clicking import GO, on_click
from support import _serving

LONG_AGO = {"now": "2020-02-01T00:00:00Z", "settleMs": 3000}


def test_a_timeout_runs_text_in_the_global_scope(each_browser):
    html = on_click("setTimeout('var x = 1; function f() {}'); await pause(1); log.push(window.x, typeof f)")
    assert each_browser.play(html, GO).log == [1, "function"]


def test_a_distant_abort_signal_does_not_fire_at_once(browser):
    html = on_click("const signal = AbortSignal.timeout(2 ** 31 + 5); await pause(100); log.push(signal.aborted)")
    assert browser.play(html, GO).log == [False]


def test_marks_measures_and_files_are_on_the_clock(each_browser):
    html = on_click("""performance.mark("a"); await pause(1000); const b = performance.mark("b", { detail: 7 });
    const lengths = [["a", "b"], ["a"], [], [{ start: "a" }], [{ start: "a", duration: 5 }]].map((ends) => performance.measure("m", ...ends).duration);
    log.push(lengths, b.startTime, b.detail, Date.now() - performance.timing.navigationStart, Date.now() - new File([], "a").lastModified)""")
    assert each_browser.play(html, GO, timing=LONG_AGO).log == [[1000, 1000, 1116, 1000, 5], 1116, 7, 1116, 0]


@pytest.mark.parametrize("now", ["2020-02-01T00:00:00Z", "2090-02-01T00:00:00Z"])
def test_cookies_expire_by_the_held_date(each_browser, now):
    html = on_click(r"""const after = (ms) => new Date(Date.now() + ms).toUTCString();
    const look = () => log.push(document.cookie.split("; ").sort().join(" "));
    document.cookie = `tomorrow=1; expires=${after(864e5)}; path=/`;
    document.cookie = "gone=1"; document.cookie = `gone=1; Expires=${after(-5000)}`;
    document.cookie = `soon=1; expires=${after(2000).replace(/ (\\\\w{3}) /, "-$1-")}`;
    document.cookie = "brief=1; max-age=1"; document.cookie = "kept=1; max-age=1"; document.cookie = "kept=1";
    look(); await pause(1100); look(); await pause(1000); look()""")
    assert each_browser.play(html, GO, timing={**LONG_AGO, "now": now}).log == [
        "brief=1 kept=1 soon=1 tomorrow=1",
        "kept=1 soon=1 tomorrow=1",
        "kept=1 tomorrow=1",
    ]


def test_the_cookie_store_goes_by_the_held_date(each_browser):
    if each_browser.name == "webkit":
        pytest.skip("WebKitGTK has no cookieStore.")
    html = on_click("""const look = async () => log.push((await cookieStore.getAll()).map(({ name }) => name).sort());
    for (const [name, ms] of Object.entries({ tomorrow: 864e5, soon: 1000, past: -1000 })) await cookieStore.set({ name, value: "1", expires: Date.now() + ms });
    await look(); await pause(1100); await look()""")
    assert each_browser.play(html, GO, timing=LONG_AGO).log == [["soon", "tomorrow"], ["tomorrow"]]


class Echo(BaseHTTPRequestHandler):
    """Answers with the `type` and the `hex` bytes that the query names."""

    def do_GET(self):
        query = parse_qs(urlsplit(self.path).query)
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = bytes.fromhex(query["hex"][0])
        self.send_response(200)
        for header in {
            "Content-Type": query["type"][0],
            "Content-Length": len(body),
            "Access-Control-Allow-Origin": "*",
        }.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


XHR = """const open = (type, hex, method = "GET") => {
  const request = new XMLHttpRequest(); request.open(method, `%s/?${new URLSearchParams({ type, hex })}`); return request };
const load = (request, body) => new Promise((resume) => { request.onloadend = () => resume(request); request.send(body) });"""


def test_xhr_reads_a_body_as_the_browser_does(each_browser):
    xml = "<?xml version='1.0' encoding='windows-1252'?><a>é</a>".encode("cp1252").hex()
    script = f"""const read = (type, hex, override) => {{
      const request = open(type, hex); if (override) request.overrideMimeType(override); return load(request) }};
    log.push((await read("text/plain; charset=binary", "c3a9")).responseText);
    log.push((await read("text/plain", "fffee900")).responseText);
    log.push((await read("text/plain", "80ff", "text/plain; charset=x-user-defined")).responseText);
    log.push((await read("text/plain", "{xml}", "text/xml")).responseXML.documentElement.textContent);
    log.push((await read("text/xml", "3c61")).responseXML)"""
    with _serving("127.0.0.1", Echo) as url:
        assert each_browser.play(on_click(script, XHR % url), GO).log == ["é", "é", "\uf780\uf7ff", "é", None]


def test_xhr_goes_through_its_states_and_tells_of_its_upload(each_browser):
    script = """const request = open("text/plain", "6869", "POST");
    for (const type of ["readystatechange", "loadstart", "progress", "load", "loadend"]) {
      request.addEventListener(type, ({ loaded }) => log.push([type, loaded ?? request.readyState].join(" ")));
      request.upload.addEventListener(type, ({ loaded }) => log.push(`upload ${type} ${loaded}`));
    }
    await load(request, "abc");
    try { request.send() } catch ({ name }) { log.push(name) }"""
    with _serving("127.0.0.1", Echo) as url:
        assert each_browser.play(on_click(script, XHR % url), GO, job={"allow_writes": True}).log == [
            *["loadstart 0", "upload loadstart 0", "upload progress 3", "upload load 3", "upload loadend 3"],
            *["readystatechange 2", "readystatechange 3", "progress 2", "readystatechange 4", "load 2", "loadend 2"],
            "InvalidStateError",
        ]


def test_going_through_many_pages_of_a_list_is_not_taken_for_polling(browser):
    html = on_click("for (let page = 0; page < 40; page++) await fetch('/list?page=' + page); note('all')")
    assert browser.play(html, GO, network={"routes": [{"url": "/list", "json": []}]}).log == [[100, "all"]]


def test_a_body_that_is_being_read_cannot_be_read_again(each_browser):
    html = on_click("""const response = await fetch("index.html"); response.body.getReader();
    await response.text().catch(({ name }) => log.push(name));
    const other = new Response("text"); log.push(other.body === other.body, await other.text())""")
    assert each_browser.play(html, GO).log == ["TypeError", True, "text"]


def test_an_animation_that_is_cut_short_is_over_and_a_shadow_root_keeps_its_own(each_browser):
    html = on_click("""const inner = document.body.appendChild(document.createElement("p")).attachShadow({ mode: "open" });
    const animation = inner.appendChild(document.createElement("b")).animate({ opacity: 0 }, 1000);
    await pause(200); log.push(document.body.getAnimations({ subtree: true }).length);
    animation.effect.updateTiming({ duration: 100 }); log.push(animation.playState)""")
    assert each_browser.play(html, GO).log == [0, "finished"]


def test_an_animation_is_ready_before_it_moves(each_browser):
    html = on_click("""for (let n = 0; n < 6; n++) {
      await pause(n); const animation = $("button").animate({ opacity: 0 }, 40);
      await animation.ready; log.push(animation.currentTime); await animation.finished;
    }""")
    played = each_browser.play(html, GO)
    assert (played.log, played.recording.escaped) == ([0] * 6, [])
