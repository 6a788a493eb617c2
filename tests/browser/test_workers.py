"""Workers keep to the page's clock, in every engine."""

import random

import pytest
from clicking import GO, errors, on_click
from support import PRELUDE, act, slow_server, witness

# It takes real time, whatever the worker's clock says.
WORK = "const work = () => { let sum = 0; for (let n = 0; n < 1e7; n++) sum += n % 7; return sum > 0 };"
ASK = "const worker = new Worker('w.js'%s); worker.onmessage = ({ data }) => note(data);"


@pytest.mark.parametrize("options", ["", ", { type: 'module' }"])
def test_every_answer_comes_before_the_clock_moves(each_browser, options):
    files = {
        "w.js": WORK + "postMessage('ready'); onmessage = ({ data }) => { postMessage(data); postMessage(work()) }"
    }
    html = on_click("worker.postMessage('asked')", ASK % options)
    played = each_browser.play(html, GO, files=files)
    assert played.log == [[-16, "ready"], [100, "asked"], [100, True]]
    assert played.recording.escaped == []
    assert each_browser.play(html, GO, files=files).recording == played.recording


def test_a_workers_timers_date_and_chance_are_the_scenarios(each_browser):
    script = """onmessage = () => {
      setTimeout(() => postMessage(Date.now()), 2000);
      const interval = setInterval(() => postMessage(Math.random()), 300);
      setTimeout(() => clearInterval(interval), 700);
    }"""
    html, timing = on_click("worker.postMessage(0)", ASK % ""), {"now": 5000, "settleMs": 3000}
    first, again = (each_browser.play(html, GO, files={"w.js": script}, timing=timing).log for _ in range(2))
    assert [t for t, _ in first] == [400, 700, 2100]
    assert (first[-1][1], again) == (7116, first)


def test_a_worker_finds_its_files_and_is_waited_for_while_it_fetches(each_browser):
    with witness(delay=lambda: 0.2) as (url, _):
        files = {
            "w.js": f"""importScripts("more.js"); onmessage = async () => {{
              const digest = await crypto.subtle.digest("SHA-256", await (await fetch("more.js")).arrayBuffer());
              postMessage([more, location.search, digest.byteLength, await (await fetch("{url}")).json()]);
            }}""",
            "more.js": "var more = 'more'",
        }
        html = on_click("""const worker = new Worker("w.js?v=1");
        worker.onmessage = ({ data }) => note(data); worker.postMessage(0)""")
        assert each_browser.play(html, GO, files=files).log == [[100, ["more", "?v=1", 32, "answer"]]]


def test_a_worker_may_import_before_it_answers(each_browser):
    files = {"w.js": "onmessage = async () => postMessage((await import('./m.js')).m)", "m.js": "export const m = 1"}
    played = each_browser.play(on_click("worker.postMessage(0)", ASK % ", { type: 'module' }"), GO, files=files)
    assert played.log == [[100, 1]]


def test_a_worker_may_ask_one_of_its_own(each_browser):
    files = {
        "w.js": "onmessage = () => new Worker('inner.js').onmessage = ({ data }) => postMessage(data)",
        "inner.js": "postMessage(1)",
    }
    played = each_browser.play(on_click("worker.postMessage(0)", ASK % ""), GO, files=files)
    assert (played.log, played.recording.escaped) == ([[100, 1]], ["worker"])


def test_a_worker_that_sends_without_pause_can_be_ended(each_browser):
    html = on_click(
        "const worker = new Worker('w.js'); worker.onmessage = ({ data }) => { note(data); worker.terminate() }"
    )
    assert each_browser.play(html, GO, files={"w.js": "for (let n = 0; ; n++) postMessage(n)"}).log == [[100, 0]]


def test_a_worker_from_a_blob_that_is_revoked_at_once(each_browser):
    html = on_click("""const url = URL.createObjectURL(new Blob(["postMessage('hello'); close(); postMessage('bye')"]));
    new Worker(url).onmessage = ({ data }) => note(data); URL.revokeObjectURL(url)""")
    assert each_browser.play(html, GO).log == [[100, "hello"], [100, "bye"]]


def test_ports_that_are_handed_over_in_both_directions(each_browser):
    script = """onmessage = ({ ports: [given] }) => { given.onmessage = () => {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = ({ data }) => port1.postMessage([data, work()]);
      given.postMessage(port2, [port2]);
    } }"""
    html = on_click(
        """const { port1, port2 } = new MessageChannel();
        port1.addEventListener("message", ({ data: port }) => { port.onmessage = ({ data }) => note(data); port.postMessage("call") });
        port1.start(); port1.postMessage("early"); worker.postMessage(0, [port2])""",
        ASK % "",
    )
    played = each_browser.play(html, GO, files={"w.js": WORK + script})
    assert (played.log, played.recording.escaped) == ([[100, ["call", True]]], [])


def test_two_workers_that_talk_to_each_other(each_browser):
    script = """onmessage = ({ data, ports: [port] }) => {
      port.onmessage = ({ data }) => data < 3 ? port.postMessage(data + work()) : postMessage(data);
      if (data) port.postMessage(0);
    }"""
    html = on_click("""const { port1, port2 } = new MessageChannel();
    for (const port of [port1, port2]) {
      const worker = new Worker("w.js"); worker.onmessage = ({ data }) => note(data); worker.postMessage(port === port1, [port]);
    }""")
    assert each_browser.play(html, GO, files={"w.js": WORK + script}).log == [[100, 3]]


def test_a_shared_worker_is_shared_and_its_errors_are_seen(each_browser):
    script = """let count = 0; onconnect = ({ ports: [port] }) => {
      port.onmessage = () => { port.postMessage(count += work()); if (count === 2) throw new RangeError("two") } }"""
    html = on_click("""for (const _ of [1, 2]) {
      const { port } = new SharedWorker("w.js"); port.postMessage(0);
      note((await new Promise((resume) => port.onmessage = resume)).data);
    }""")
    played = each_browser.play(html, GO, files={"w.js": WORK + script})
    assert played.log == [[100, 1], [100, 2]]
    assert [(t, message.endswith("RangeError: two")) for t, message in errors(played)] == [(100, True)]


@pytest.mark.parametrize(
    ("script", "handler", "is_error"),
    [
        ("onmessage = () => { work(); throw new RangeError('no') }", "", True),
        ("onmessage = async () => { work(); throw new RangeError('no') }", "", True),
        ("onmessage = () => setTimeout(() => { throw new RangeError('no') })", "", True),
        ("throw new RangeError('no')", "", True),
        (
            "onmessage = () => { throw new RangeError('no') }",
            "worker.onerror = (event) => event.preventDefault()",
            False,
        ),
        ("onerror = () => true; onmessage = () => { throw new RangeError('no') }", "", False),
    ],
)
def test_an_error_in_a_worker_counts_unless_it_is_handled(each_browser, script, handler, is_error):
    html = on_click(f"{ASK % ''} {handler}; worker.postMessage(0)")
    found = errors(each_browser.play(html, GO, files={"w.js": WORK + script}))
    assert [(t, message.endswith("RangeError: no")) for t, message in found] == ([(100, True)] if is_error else [])


@pytest.mark.parametrize("options", ["", ", { type: 'module' }"])
@pytest.mark.parametrize("files", [{}, {"w.js": "not ) a script"}])
def test_a_worker_that_cannot_start_says_so(each_browser, options, files):
    played = each_browser.play(
        on_click(f"{ASK % options} worker.onerror = ({{ type }}) => note(type)"), GO, files=files
    )
    assert (played.log, played.recording.escaped) == ([[100, "error"]], [])


def test_a_worker_that_never_answers_is_known_to_be_idle(each_browser):
    html = on_click("setInterval(() => worker.postMessage(0), 16); await pause(480); note('on')", ASK % "")
    played = each_browser.play(html, GO, files={"w.js": "onmessage = () => {}"})
    assert (played.log, played.recording.escaped) == ([[580, "on"]], [])


def test_an_endless_exchange_does_not_stop_time(each_browser):
    html = on_click(
        "worker.onmessage = () => worker.postMessage(0); worker.postMessage(0); await pause(50); note('on')", ASK % ""
    )
    played = each_browser.play(html, GO, files={"w.js": "onmessage = () => postMessage(0)"}, timing={"settleMs": 100})
    assert (played.log, played.recording.escaped) == ([[150, "on"]], ["message-loop"])


def test_a_worker_that_never_ends_is_waited_for_once(each_browser):
    if each_browser.name != "chromium":
        pytest.skip("The bound is the same in every engine, and takes seconds to run out.")
    html = on_click("worker.postMessage(0); note('sent')", ASK % "")
    clicks = [act(100 + 20 * n, "activate", "button") for n in range(30)]
    played = each_browser.play(html, *clicks, files={"w.js": "onmessage = () => { for (;;); }"})
    assert (len(played.log), played.recording.escaped) == (30, ["worker"])


def test_under_a_security_policy_a_worker_runs_untouched_and_its_answer_is_awaited(each_browser):
    policy = """<script>document.head.insertAdjacentHTML("beforeend", `<meta http-equiv="Content-Security-Policy" content="worker-src 'self'">`)</script>"""
    html = policy + on_click(f"{ASK % ''} worker.postMessage(0)")
    played = each_browser.play(html, GO, files={"w.js": "onmessage = () => setTimeout(() => postMessage(1), 100)"})
    assert (played.log, played.recording.escaped) == ([[100, 1]], ["worker"])


def test_replays_of_racing_workers_jobs_and_requests_are_identical(each_browser):
    page = on_click("""const say = (what) => publish({ last: $("button").textContent = String(what) });
    for (const name of ["a", "b"]) {
      const worker = new Worker("w.js", { name }); worker.onmessage = ({ data }) => say(data); worker.postMessage(0);
    }
    new Blob(["blob"]).text().then(say); fetch("w.js").then(({ status }) => say(status))""")
    script = "onmessage = () => fetch('w.js?' + name).then(() => { postMessage(name); setTimeout(postMessage, 30, name + '!') })"
    chance = random.Random(1)
    with slow_server(
        {"index.html": PRELUDE + page + "<script>publish({ last: 0 })</script>", "w.js": script},
        lambda: chance.uniform(0, 0.05),
    ) as url:
        first, *others = (each_browser.play("", GO, job={"url": url, "allowlist": ["last"]}) for _ in range(3))
    assert [event.data["value"] for event in first.events("state.last")][1:] == ["blob", "200", "a", "b", "a!", "b!"]
    assert [each.recording for each in others] == [first.recording] * 2
