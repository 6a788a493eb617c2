"""What the browser does for a page in real time takes no time on the clock, in every engine."""

import base64
import hashlib
import re
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler

import pytest
from clicking import GO, errors, on_click
from support import _serving, act, witness
from websocket import ABNF, frame_buffer

MATERIAL = """const canvas = Object.assign(document.createElement("canvas"), { width: 1500, height: 1500 });
const pen = canvas.getContext("2d"); for (let n = 0; n < 300; n++) { pen.fillStyle = `hsl(${n * 37} 80% 50%)`; pen.fillRect(n * 5, n * 3, 90, 900) }
const big = new Blob([new Uint8Array(8e6)]), toBlob = () => new Promise((resume) => canvas.toBlob(resume));
const event = (target, type) => new Promise((resume) => target.addEventListener(type, resume));
const wasm = new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0]), wasmResponse = () => new Response(wasm, { headers: { "content-type": "application/wasm" } });
const picture = async () => Object.assign(new Image(), { src: URL.createObjectURL(await toBlob()) });"""

# Each is an expression, and the global that it needs, which not every engine has.
JOBS = {
    "toBlob": ("toBlob()", "Blob"),
    "convertToBlob": ("new OffscreenCanvas(1500, 1500).getContext('2d').canvas.convertToBlob()", "OffscreenCanvas"),
    "createImageBitmap": ("toBlob().then(createImageBitmap)", "Blob"),
    "decode": ("picture().then((image) => image.decode())", "Blob"),
    "decode of a file": ("Object.assign(new Image(), { src: 'wide.svg' }).decode()", "Blob"),
    "image": ("picture().then((image) => event(image, 'load'))", "Blob"),
    "FileReader": ("(reader => (reader.readAsDataURL(big), event(reader, 'loadend')))(new FileReader())", "Blob"),
    "blob stream": ("big.stream().pipeTo(new WritableStream())", "Blob"),
    "compression": ("new Response(big.stream().pipeThrough(new CompressionStream('gzip'))).blob()", "CompressionStream"),
    "wasm": ("WebAssembly.instantiate(wasm).then(() => WebAssembly.compileStreaming(wasmResponse()))", "WebAssembly"),
    "cache": ("caches.open('c').then((cache) => cache.put('/big', new Response(big)).then(() => cache.match('/big')))", "caches"),
    "keys": ("""crypto.subtle.importKey('raw', wasm, 'PBKDF2', false, ['deriveBits']).then((key) =>
      crypto.subtle.deriveBits({ name: 'PBKDF2', hash: 'SHA-256', salt: wasm, iterations: 1e5 }, key, 256))""", "SubtleCrypto"),
    "font": ("new FontFace('Late', 'url(wide.svg)').load().catch(() => {})", "FontFace"),
    "lock": ("navigator.locks.request('a', () => {})", "LockManager"),
    "clipboard": ("navigator.clipboard.writeText('a').catch(() => {})", "Clipboard"),
    "permission": ("navigator.permissions.query({ name: 'geolocation' })", "Permissions"),
    "files": ("navigator.storage.getDirectory().then((root) => root.getFileHandle('a', { create: true })).catch(() => {})", "FileSystemFileHandle"),
    "audio": ("new OfflineAudioContext(1, 441000, 44100).startRendering()", "OfflineAudioContext"),
    "database": ("event(indexedDB.deleteDatabase('a'), 'success')", "indexedDB"),
    "broadcast": ("(([a, b]) => (a.postMessage(0), event(b, 'message')))([1, 2].map(() => new BroadcastChannel('a')))", "BroadcastChannel"),
    "history": ("(history.pushState(0, '', '#a'), history.back(), event(window, 'popstate'))", "history"),
}  # fmt: skip
PICTURE = {"wide.svg": '<svg xmlns="http://www.w3.org/2000/svg" width="300" height="120"/>'}


def test_each_kind_of_job_ends_before_the_clock_moves(each_browser):
    steps = "".join(
        f'if (window.{needs}) await {job}; note("{name}"); await pause(20);' for name, (job, needs) in JOBS.items()
    )
    played = each_browser.play(on_click(steps, MATERIAL), GO, files=PICTURE, timing={"stepMs": 1})
    assert played.log == [[100 + 20 * place, name] for place, name in enumerate(JOBS)]
    assert (errors(played), played.recording.escaped) == ([], [])


def test_jobs_end_in_the_order_in_which_they_began(each_browser):
    html = on_click("toBlob().then(() => note('slow')); new Blob(['a']).text().then(() => note('quick'))", MATERIAL)
    assert each_browser.play(html, GO).log == [[100, "slow"], [100, "quick"]]


def test_a_file_reader_tells_its_story_once_and_can_be_aborted(each_browser):
    html = on_click("""const reader = new FileReader();
    for (const type of ["loadstart", "progress", "load", "abort", "loadend"]) reader.addEventListener(type, () => log.push(type));
    reader.readAsText(big); reader.abort(); reader.readAsText(big)""", MATERIAL)  # fmt: skip
    assert each_browser.play(html, GO).log == ["abort", "loadend", "loadstart", "progress", "load", "loadend"]


def test_a_job_may_wait_for_the_clock(each_browser):
    html = on_click("""const body = new ReadableStream({ async pull(stream) { await pause(50); stream.enqueue(new Uint8Array([65])); stream.close() } });
    new Response(body).text().then(note);
    navigator.locks.request("a", () => pause(200)); navigator.locks.request("a", () => note("second holder"))""")
    played = each_browser.play(html, GO)
    assert (played.log, played.recording.escaped) == ([[150, "A"], [300, "second holder"]], [])


def test_a_job_may_wait_for_a_later_one(each_browser):
    html = on_click("""const item = new ClipboardItem({ "text/plain": pause(50).then(() => new Blob(["a"], { type: "text/plain" })) });
    await navigator.clipboard.write([item]).catch(() => {});
    const opening = indexedDB.open("a"); opening.onupgradeneeded = () => opening.result.createObjectStore("things");
    await new Promise((resume) => opening.onsuccess = resume);
    const things = opening.result.transaction("things").objectStore("things"); let text;
    (function keepOpen() { if (!text) things.get(0).onsuccess = keepOpen })();
    note(text = await new Blob(["read"]).text())""")
    played = each_browser.play(html, GO)
    assert ([what for _, what in played.log], played.recording.escaped) == (["read"], [])


def test_posted_tasks_keep_their_priorities_and_delays(each_browser):
    if each_browser.name == "webkit":
        pytest.skip("WebKit has no scheduler.")
    html = on_click("""const controller = new TaskController();
    scheduler.postTask(() => note("late"), { delay: 300 });
    scheduler.postTask(() => note("background"), { priority: "background" });
    scheduler.postTask(async () => { note("usual"); await scheduler.yield(); note("went on") });
    scheduler.postTask(() => note("next"));
    scheduler.postTask(() => note("never"), { signal: controller.signal }).catch(({ name }) => note(name));
    controller.abort()""")
    played = each_browser.play(html, GO)
    assert played.log == [
        *([100, what] for what in ("AbortError", "usual", "went on", "next", "background")),
        [400, "late"],
    ]
    assert played.recording.escaped == []


def test_an_endless_chain_of_jobs_does_not_stop_time(browser):
    html = on_click("pause(50).then(() => note('on')); for (;;) await crypto.subtle.digest('SHA-1', new Uint8Array())")
    played = browser.play(html, GO, timing={"settleMs": 100})
    assert (played.log, played.recording.escaped) == ([[150, "on"]], ["message-loop"])


@contextmanager
def streaming(content_type, ending="close"):
    """Sends three events, with pauses. Then it closes the stream, breaks it, or leaves it open."""
    stopped = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            self.send_response(200)
            for header in {
                "Content-Type": content_type,
                "Transfer-Encoding": "chunked",
                "Access-Control-Allow-Origin": "*",
            }.items():
                self.send_header(*header)
            self.end_headers()
            self.close_connection = True
            with suppress(ConnectionError):
                for event in (b"data: a\n\n", b"event: named\ndata: b\n\n", b"data: c\n\n"):
                    self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))
                    time.sleep(0.05)
                if ending == "close":
                    self.wfile.write(b"0\r\n\r\n")
                elif ending == "never":
                    stopped.wait()

        def log_message(self, *_):
            pass

    with _serving("127.0.0.1", Handler) as url:
        try:
            yield url
        finally:
            stopped.set()


WHOLE = "data: a\n\nevent: named\ndata: b\n\ndata: c\n\n"
READ = """const reader = (await fetch("%s")).body.pipeThrough(new TextDecoderStream()).getReader();
try { for (let next = await reader.read(); !next.done; next = await reader.read()) note(next.value); note("end") }
catch { note("broken") }"""


@pytest.mark.parametrize(
    ("content_type", "ending", "last", "escaped"),
    [
        ("text/event-stream", "close", ["end"], []),
        ("application/x-ndjson", "close", ["end"], []),
        ("text/event-stream", "never", [], ["socket"]),
        ("application/x-ndjson", "break", ["broken"], []),
    ],
)
def test_a_streamed_body_is_read_before_the_clock_moves(each_browser, content_type, ending, last, escaped):
    if (each_browser.name, ending) == ("webkit", "break"):
        pytest.skip("WebKitGTK takes a connection that breaks between two chunks for the end of the body.")
    with streaming(content_type, ending) as url:
        played = each_browser.play(on_click(READ % url), GO)
        chunks = re.findall(".*?\n\n" if content_type == "text/event-stream" else ".*?\n", WHOLE, re.DOTALL)
        assert (played.log, played.recording.escaped) == ([[100, what] for what in (*chunks, *last)], escaped)


def test_xhr_shows_what_has_come_of_a_stream_that_goes_on(each_browser):
    with streaming("text/event-stream", "never") as url:
        html = on_click(f"""const request = new XMLHttpRequest(); request.open("GET", "{url}");
        request.onprogress = request.onload = () => note([request.readyState, request.responseText]); request.send()""")
        assert each_browser.play(html, GO).log[-1] == [100, [3, WHOLE]]


@pytest.mark.parametrize(("ending", "last"), [("close", [[100, "error"]]), ("never", [])])
def test_server_sent_events_come_before_the_clock_moves(each_browser, ending, last):
    with streaming("text/event-stream", ending) as url:
        html = on_click(f"""const source = new EventSource("{url}"), tell = ({{ data }}) => note([data, source.readyState]);
        source.onmessage = tell; source.addEventListener("named", tell); source.onerror = () => {{ note("error"); source.close() }}""")
        assert each_browser.play(html, GO).log == [*([100, [data, 1]] for data in "abc"), *last]


class Replier(BaseHTTPRequestHandler):
    """A WebSocket that answers "ask" twice, with pauses, and nothing else."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.send_response_only(101)
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        for header in {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Accept": accept}.items():
            self.send_header(*header)
        self.end_headers()
        self.close_connection = True
        frames = frame_buffer(self.rfile.read, skip_utf8_validation=True)
        with suppress(ConnectionError):
            while self.rfile.peek(1) and (frame := frames.recv_frame()).opcode == ABNF.OPCODE_TEXT:
                for reply in (b"taken", b"done") if frame.data == b"ask" else ():
                    time.sleep(0.05)
                    self.wfile.write(ABNF(fin=1, mask_value=0, data=reply).format())


def test_a_sockets_replies_are_awaited_and_its_silence_is_not_awaited_for_long(each_browser):
    with _serving("127.0.0.1", Replier) as url:
        html = on_click(
            "socket.send('ask'); await pause(50); setInterval(() => socket.send('ignored'), 5); await pause(400); note('on')",
            f"const socket = new WebSocket('{url.replace('http', 'ws')}'); socket.onmessage = ({{ data }}) => note(data)",
        )
        assert each_browser.play(html, GO, job={"allow_writes": True}).log == [
            [100, "taken"],
            [100, "done"],
            [550, "on"],
        ]


ARRIVED = {"end.html": "<button onclick='log = [location.hash]'>Arrived</button>"}


@pytest.mark.parametrize(("content", "t_ms"), [("0; url=end.html#a", 100), ("2;URL='end.html#a'", 2100)])
@pytest.mark.parametrize("is_inserted", [False, True])
def test_a_declared_refresh_is_on_the_clock(each_browser, content, t_ms, is_inserted):
    meta = f'<meta http-equiv="Refresh" content="{content}">'
    script = f"document.head.insertAdjacentHTML('beforeend', `{meta}`)" if is_inserted else "location = 'saved.html'"
    later = act(t_ms + 10, "activate", {"text": "Arrived"})
    played = each_browser.play(on_click(script), GO, later, files={"saved.html": meta, **ARRIVED})
    assert (played.log, played.events("page.loaded")[-1].t_ms) == (["#a"], t_ms)


def test_a_form_in_a_frame_is_submitted_before_the_clock_moves(each_browser):
    html = '<iframe src="form.html"></iframe>' + on_click(
        "frames[0].document.forms[0].submit(); $('iframe').onload = () => note('loaded')"
    )
    played = each_browser.play(html, GO, files={"form.html": '<form action="end.html"></form>', **ARRIVED})
    assert (played.log, played.recording.escaped) == ([[100, "loaded"]], [])


def test_a_refresh_header_is_on_the_clock(each_browser):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            if self.path == "/":
                self.send_header("Refresh", "2; url=end.html#a")
            self.end_headers()
            self.wfile.write(ARRIVED.get(self.path[1:], "Saved").encode())

        def log_message(self, *_):
            pass

    with _serving("127.0.0.1", Handler) as url:
        played = each_browser.play("", act(0, "press", key="Shift"), act(3000, "activate", "button"), job={"url": url})
        assert (played.log, played.events("page.loaded")[-1].t_ms) == (["#a"], 1984)


def test_real_time_does_not_bring_a_refresh_forward(each_browser):
    wait = "const request = new XMLHttpRequest(); request.open('GET', url); request.send(); request.onload = () => note('stayed')"
    with witness(delay=lambda: 1.3) as (url, _):
        html = '<meta http-equiv="refresh" content="1;url=end.html">' + on_click(wait, f"const url = '{url}'")
        assert each_browser.play(html, GO, files=ARRIVED).log == [[100, "stayed"]]


@pytest.mark.parametrize(
    "script",
    [
        "location.href = 'end.html'",
        "location.replace('end.html')",
        "$('form').submit()",
        "$('form').requestSubmit()",
        "$('a').click()",
    ],
)
def test_a_scripts_navigation_takes_no_time(each_browser, script):
    if each_browser.name == "webkit" and "form" not in script:
        pytest.skip("Without the Navigation API, nothing tells the agent at once that such a navigation has begun.")
    html = '<form action="end.html"></form><a href="end.html"></a>' + on_click(f"await pause(50); {script}")
    played = each_browser.play(html, GO, act(200, "activate", {"text": "Arrived"}), files=ARRIVED)
    assert (played.log, played.events("page.loaded")[-1].t_ms) == ([""], 150)
