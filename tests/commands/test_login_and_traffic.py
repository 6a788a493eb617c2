import itertools
import json

import pytest
from support import act, witness

from twintrace.browser.router import RecordedResponse, Router
from twintrace.model.agent import Outgoing, Stub
from twintrace.model.setting import Network

COOKIE, TOKEN, SESSION = "c00kie+value/9", "eyJhbGciOi.payload123.signature", "sess-0123456789abcdef"
STATE = {
    "cookies": [
        {
            "name": "sid",
            "value": COOKIE,
            "domain": "localhost",
            "path": "/",
            "expires": -1,
            "httpOnly": False,
            "secure": True,
            "sameSite": "Lax",
        },
        {"name": "foreign", "value": "not-for-this-app", "domain": ".example.com", "path": "/", "expires": -1},
    ],
    "origins": [
        {
            "origin": "http://localhost:5173",
            "localStorage": [{"name": "auth", "value": json.dumps({"name": "Ada Lovelace", "token": TOKEN})}],
            "sessionStorage": [{"name": "tab", "value": SESSION}],
        }
    ],
}
LEAKY = """<button>Go</button><p></p><script>
const { name, token } = JSON.parse(localStorage.auth), seen = [document.cookie, token, sessionStorage.tab].join(" ");
publish({ token, name }); $("button").title = $("button").ariaLabel = token;
$("button").onclick = () => {
  localStorage.clear(); document.cookie = "sid=; max-age=0"; localStorage.fresh = "fresh" + "0123456789abcdef";
  fetch("/" + token); throw new Error(`${name} ${seen} ${encodeURIComponent(seen)} ${localStorage.fresh}`);
}</script>"""


def test_a_login_is_there_for_every_replay_and_in_nothing_that_is_saved(twintrace):
    twintrace.write("login.json", STATE)
    twintrace.page("app", LEAKY)
    twintrace.write("s.json", {"actions": [act(0, "press", key="Shift"), act(50, "activate", "button")]})
    options = ["--storage-state", "login.json"]
    result = twintrace(
        "run",
        "s.json",
        "--candidate",
        "app",
        "--out",
        "out",
        "--allowlist",
        "token,name",
        "--junit",
        "out/junit.xml",
        *options,
    )
    assert "Error: Ada Lovelace sid=… … … " in result.out
    assert "give --storage-state again" in twintrace("reduce", "out").err
    assert "reproduced 10 of 10" in twintrace("reduce", "out", *options).out
    saved = b"".join(file.read_bytes() for file in (twintrace.folder / "out").rglob("*") if file.is_file())
    for secret in ("c00kie", "payload123", SESSION, "fresh0123", "not-for-this-app"):
        assert secret.encode() not in saved + result.out.encode()


@pytest.mark.parametrize("cookie", [{"domain": "example.com"}, {"domain": "localhost", "expires": 1000}])
def test_a_login_that_would_do_nothing_is_refused(twintrace, cookie):
    twintrace.write("login.json", {"cookies": [{"name": "sid", "value": COOKIE, **cookie}]})
    twintrace.write("s.json", {"actions": [act(0, "press", key="Shift")]})
    result = twintrace("run", "s.json", "--candidate", twintrace.page("app", ""), "--storage-state", "login.json")
    assert (result.returncode, "log in again" in result.err) == (2, True)


def fetching(twintrace, url, wanted):
    js = f'for (const n of [1, 2, 3]) log.push(await (await fetch("{url}/count?_=" + crypto.randomUUID())).json())'
    twintrace.page("app", f"<button>Go</button><script>$('button').onclick = async () => {{ {js} }}</script>")
    requirement = {"kind": "expression", "js": f"String(log) === '{wanted}'"}
    twintrace.write("s.json", {"actions": [act(0, "activate", "button")], "requirements": [requirement]})
    return ["run", "s.json", "--candidate", "app", "--no-screenshots"]


def test_traffic_is_recorded_and_then_answers_in_order_with_the_server_gone(twintrace):
    with witness(answer=itertools.count(1).__next__) as (url, seen):
        run = fetching(twintrace, url, "1,2,3")
        assert twintrace(*run, "--record-har", "api.har").out.startswith("PASS")
        assert len(seen) == 3
    assert twintrace(*run, "--har", "api.har").out.startswith("PASS")
    missed = twintrace(*fetching(twintrace, f"{url}/other", "1,2,3"), "--har", "api.har")
    assert (missed.returncode, "Not in the HAR file, and so left to the server: GET /other/count." in missed.out) == (
        1,
        True,
    )
    assert "is not a HAR file" in twintrace(*run, "--record-har", "s.json").err


@pytest.mark.parametrize(
    ("recorded", "asked", "matches"),
    [
        (("/a?x=1&y=2", ""), ("/a?y=2&x=1&t=1700000000000&r=0.123456789&mine=7", ""), True),
        (("/a?1700000000000", ""), ("/a?1800000000000", ""), True),
        (("/a?t=30", ""), ("/a?t=60", ""), False),
        (("/a?id=1700000000000", ""), ("/a?id=1800000000000", ""), False),
        (("/a", '{"a": 1, "b": 2}'), ("/a", '{"b":2,"a":1}'), True),
        (("/a", '{"query": "one"}'), ("/a", '{"query": "two"}'), False),
        (("/a", "--one\r\nx\r\n--one--"), ("/a", "--two\r\nx\r\n--two--"), True),
    ],
)
def test_what_counts_as_the_same_request(recorded, asked, matches):
    def request(port, path, body):
        return Outgoing(method="POST", url=f"http://localhost:{port}{path}", body=body)

    router = Router(
        Network(ignore_params=["mine"]),
        [RecordedResponse(request(1, *recorded), Stub(status=200, headers={}, body=""))],
    )
    assert bool(router.handle(request(2, *asked)).stub) == matches


def test_another_host_is_blocked_and_listed_unless_it_is_named(twintrace):
    with witness("127.0.0.2") as (url, seen):
        run = fetching(twintrace, url, "answer,answer,answer")
        assert f"were blocked: {url}." in twintrace(*run).out
        assert not seen
        assert twintrace(*run, "--allow-host", "127.0.0.2").out.startswith("PASS")
    assert "must be a host alone" in twintrace(*run, "--allow-host", "a.test, EXCLUDE *").err


SEARCH = """<input aria-label="Search"><ul></ul><script>let latest, timer;
$("input").oninput = () => { clearTimeout(timer); timer = setTimeout(async () => {
  const query = latest = $("input").value;
  await (await fetch("/index.html?q=" + query)).text();
  if (%s) $("ul").innerHTML = `<li>Results for ${query}`;
}, 150) }</script>"""


def test_explore_finds_the_stale_result_that_overwrites_a_newer_one(twintrace):
    good, stale = twintrace.page("good", SEARCH % "query === latest"), twintrace.page("stale", SEARCH % "true")
    found = json.loads(
        twintrace(
            "explore", "--baseline", good, "--candidate", stale, "--sessions", 30, "--path", "/search", "--json"
        ).out
    )
    assert "responses keep the order" in found["findings"][0]["sentence"]
    assert found["findings"][0]["actions"] == 2
    assert twintrace("explore", "--candidate", good, "--sessions", 24).returncode == 0
