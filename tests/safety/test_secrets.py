"""Passwords and tokens that nobody declared stay out of all that is saved or printed, and the commands still work."""

import base64
import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import PRELUDE, act, free_port, slow_server

from twintrace.browser.har import read_traffic, write_traffic
from twintrace.browser.login import Login
from twintrace.browser.router import RecordedResponse, Router
from twintrace.core.credentials import mask_argument, mask_urls
from twintrace.model.agent import Outgoing, Stub
from twintrace.model.setting import Network
from twintrace.system.secrets import Masker

KEY, PASSWORD = "sk_live_0123456789abcdefgh", 'c0rrect horse&/"é'
CLAIMS = base64.urlsafe_b64encode(b'{"name":"Ada"}').decode().rstrip("=")
SIGNATURE = "s1gnature-0f-the-t0ken"
JWT = f"eyJhbGciOiJIUzI1NiJ9.{CLAIMS}.{SIGNATURE}"


def everything_kept(twintrace, *results):
    """The reports are compressed, and are made from the other files alone."""
    folders = (twintrace.folder / "out", Path(os.environ["TWINTRACE_DATA_DIR"]))
    files = [
        file.read_bytes().decode(errors="replace") for folder in folders for file in folder.rglob("*") if file.is_file()
    ]
    return "\n".join([*files, *(each.out + each.err for each in results)])


@given(st.text(min_size=6).filter(lambda text: "\0" not in text), st.binary(max_size=5), st.binary(max_size=5))
def test_base64_is_masked_at_every_alignment(secret, before, after):
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        masked = Masker([secret], "…").text(encode(before + secret.encode() + after).decode())
        # What is left is the neighbours' own characters, with one that is shared at each end.
        assert len(masked.replace("…", "").rstrip("=")) <= (len(before) + len(after)) * 4 / 3 + 3


def test_no_encoding_of_a_login_or_of_a_new_token_is_saved(twintrace):
    origin = {"origin": "http://localhost:5173", "localStorage": [{"name": "apiKey", "value": KEY}]}
    script = """const forms = (key) => ["", "a", "ab"].map((user) => btoa(user + key + ":")).join(" ");
    publish({ header: btoa("u:" + localStorage.apiKey) });
    $("button").onclick = () => {
      localStorage.fresh = "fresh" + "9876543210fedcba";
      throw new Error(`401 ${forms(localStorage.apiKey)} ${forms(localStorage.fresh)} Bearer ${"only1n" + "memory77"}`);
    }"""
    twintrace.page("app", f"<button>Go</button><script>{script}</script>")
    twintrace.write("s.json", {"actions": [act(0, "activate", "button")]})
    options = ("--storage-state", twintrace.write("login.json", {"origins": [origin]}), "--allowlist", "header")
    result = twintrace("run", "s.json", "--candidate", "app", "--out", "out", "--no-screenshots", *options)
    assert (result.returncode, result.out.count("…")) == (1, 7)
    kept = everything_kept(twintrace, result)
    for key in (KEY, "fresh9876543210fedcba"):
        assert [skip for skip in range(3) if base64.b64encode(key[skip:][:12].encode()).decode() in kept] == []


def test_pictures_do_not_depend_on_the_token_that_the_page_shows(twintrace):
    page = """<style>* { font-family: monospace }</style><button>Go</button><p></p><input size=40><div></div><script>
    $("p").textContent = `Key of ${localStorage.name}: ${localStorage.apiKey}.`;
    $("div").attachShadow({ mode: "closed" }).append(localStorage.apiKey);
    $("button").onclick = () => { $("input").value = localStorage.apiKey }</script>"""
    twintrace.page("app", page)
    twintrace.write("s.json", {"actions": [act(0, "activate", "button")]})

    def pictures(**storage):
        items = [{"name": name, "value": value} for name, value in storage.items()]
        login = twintrace.write("login.json", {"origins": [{"origin": "http://localhost", "localStorage": items}]})
        assert twintrace("run", "s.json", "--candidate", "app", "--storage-state", login).returncode == 0
        return {file.name for file in twintrace.folder.glob(".trace/s/report/pictures/*")}

    first = pictures(name="Ada", apiKey=KEY)
    assert first == pictures(name="Ada", apiKey=KEY[::-1])
    assert first != pictures(name="Eve", apiKey=KEY)


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("http://ada:hunter2@localhost:3000/a", "http://*@localhost:3000/a"),
        ("http://ada:p@s/s w#rd@localhost/", "http://*@localhost/"),
        ("http://ada:pa/ss#rd@localhost/", "http://*@localhost/"),
        ("--candidate=https://ghp_token@host/x.git", "--candidate=https://*@host/x.git"),
        ("ada:hunter2@localhost:3000", "*@localhost:3000"),
        ("localhost:3000/?token=abc", "localhost:3000/?token=*"),
        (
            "http://localhost/?page=2&apiKey=abc#access_token=x&state=1",
            "http://localhost/?page=2&apiKey=*#access_token=*&state=1",
        ),
        (f"http://localhost/?t={KEY}&next=%2F%3Ftoken%3Dabc", "http://localhost/?t=*&next=*"),
        (f"http://localhost/#/in?jwt={JWT}", "http://localhost/#/in?jwt=*"),
        ("http://localhost/invite/0123456789abcdef0123/a", "http://localhost/invite/*/a"),
        ("curl -s 'http://a:b@127.0.0.1/' | wc", "curl -s 'http://*@127.0.0.1/' | wc"),
        *(
            (harmless, harmless)
            for harmless in (
                "http://localhost:6006/iframe.html?id=forms-button--primary-2&viewMode=story",
                "http://localhost/@vite/client?author=ada@example.com&auth=1&key=name",
                "http://localhost/orders/507f1f77bcf86cd799439011?userId=507f1f77bcf86cd799439011",
                "ssh://git@host/x.git",
                "git@host:x.git",
                "git:main@{1}",
                "editor@main",
            )
        ),
    ],
)
def test_what_is_masked_in_a_url(given, shown):
    masked = mask_argument(given)
    assert masked.replace("<redacted>", "*") == shown
    assert mask_urls(masked) == masked


def test_a_token_in_a_builds_url_is_never_kept(twintrace):
    page = "<button onclick='throw new Error(document.URL + btoa(location.search))'>Go</button>"
    twintrace.write("s.json", {"actions": [act(0, "activate", "button")]})
    with slow_server({"index.html": PRELUDE + page}, lambda: 0) as server:
        url = server.replace("//", "//ada:hunter22@") + f"/?token={KEY}"
        options = ("--out", "out/run", "--no-screenshots", "--junit", "out/junit.xml", "--json")
        results = [
            twintrace("run", "s.json", "--candidate", url, *options),
            twintrace(
                "run", "s.json", "-k", "s", f"--candidate={url}", "--out", "out/suite", "--no-screenshots", "--json"
            ),
            twintrace("explore", "--candidate", url, "--sessions", 1, "--out", "out/found", "--json"),
        ]
        assert [each.returncode for each in results] == [1, 1, 1]
        timed = ("--baseline", url, "--candidate", url, "--repeat", 1, "--max-seconds", 0, "--out", "out/perf")
        results.append(twintrace("perf", "s.json", *timed))
        assert (twintrace.folder / "out/perf/perf.summary.json").exists()
    kept = everything_kept(twintrace, *results)
    assert (KEY in kept, "hunter22" in kept, base64.b64encode(KEY[2:20].encode()).decode() in kept) == (False,) * 3


def test_two_urls_that_differ_only_in_a_token_are_two_builds(twintrace):
    page = "<button onclick='location.search.endsWith(2) && missing()'>Go</button>"
    twintrace.write("s.json", {"actions": [act(0, "activate", "button")]})
    with slow_server({"index.html": PRELUDE + page}, lambda: 0) as url:
        sides = ("--baseline", f"{url}/?token={KEY}1", "--candidate", f"{url}/?token={KEY}2")
        assert twintrace("run", "s.json", *sides, "--no-screenshots").out.startswith("REGRESSION")


@pytest.mark.parametrize(
    "words",
    [
        "run s.json --candidate http://ada:hunter22@127.0.0.2/",
        "run s.json --candidate http://ada:hunter22@localhost:PORT/ --out out",
        "run s.json --candidate http://ada:hunter22/x@localhost/",
        "run s.json --candidate ada:hunter22@localhost:PORT",
        "run s.json --candidate . --allow-host https://ada:hunter22@localhost",
        "doctor http://ada:hunter22@localhost",
        "runner connect lab ada:hunter22@localhost",
        "rig install http://ada:hunter22@127.0.0.1:PORT/rigs.git",
        'trace shop boot --probe {"type":"http.poll","url":"ftp://ada:hunter22@localhost/"}',
        "trace shop boot --secret-env hunter22",
        "trace shop boot --secret-env TOKEN=hunter22",
        "trace shop boot --secret-env HUNTER22",
        "trace shop boot --secret-env hunter22 --runner lab",
        "trace shop boot --send-env TOKEN=hunter22 --runner lab",
    ],
)
def test_a_refusal_does_not_quote_the_secret(twintrace, words):
    twintrace.write("s.json", {"actions": [act(0, "press", key="a")]})
    twintrace.write("shop/traces/boot.trace.sh", "true")
    twintrace.page(".", "")
    environment = {"SHOUTED": "HUNTER22", "HOME": str(twintrace.folder), "no_proxy": "*"}
    result = twintrace(*words.replace("PORT", str(free_port())).split(), **environment)
    assert (result.returncode in (2, 20), "hunter22" in everything_kept(twintrace, result).lower()) == (True, False)


@contextmanager
def api_with_a_login():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.answer({"jwt": JWT, "k": KEY} if sent == {"u": "ada", "p": PASSWORD} else {})

        def do_GET(self):
            self.answer({"/start": {"t": "opaque-ticket-77"}, f"/orders/{KEY}": ["book"]}.get(self.path))

        def answer(self, content):
            self.send_response(200)
            self.send_header("Access-Control-Allow-Origin", "*")
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_scenario_that_logs_in_is_recorded_without_its_secrets_and_replays(twintrace):
    script = """const get = async (path, options) => (await fetch("%s" + path, options)).json();
    $("button").onclick = async () => {
      localStorage.token = (await get("/start")).t;
      const body = JSON.stringify({ u: "ada", p: $("input").value });
      $("input").remove();
      const { jwt, k } = await get("/login", { method: "POST", body });
      log.push(JSON.parse(atob(jwt.split(".")[1])).name, ...(await get("/orders/" + k)));
    }"""

    def run(password, *options):
        actions = [act(0, "type", "input", text=password), act(2000, "activate", "button")]
        twintrace.write(
            "s.json", {"actions": actions, "requirements": [{"kind": "expression", "js": "log == 'Ada,book'"}]}
        )
        return twintrace("run", "s.json", "--candidate", "app", "--no-screenshots", *options)

    with api_with_a_login() as url:
        twintrace.page("app", f"<input type=password><button>Go</button><script>{script % url}</script>")
        recorded = run(PASSWORD, "--record-har", "api.har", "--allow-writes")
        assert recorded.returncode == 0, recorded.out + recorded.err
    har = (twintrace.folder / "api.har").read_text()
    assert [each for each in ("c0rrect", KEY, SIGNATURE, "opaque-ticket") if each in har] == []
    assert run(PASSWORD, "--har", "api.har").returncode == 0
    assert run("a wrong one", "--har", "api.har").returncode != 0


def exchange(url, body="", answer=""):
    stub = Stub(status=200, headers={}, body=base64.b64encode(answer.encode()).decode())
    return RecordedResponse(Outgoing(method="POST", url=f"http://localhost{url}", body=body), stub)


def recorded_and_read(tmp_path, exchanges, login=None):
    (tmp_path / "api.har").write_bytes(write_traffic(exchanges, login, [], {}))
    return (tmp_path / "api.har").read_text(), Router(Network(), read_traffic(tmp_path / "api.har", login))


@pytest.mark.parametrize("password", ["hunter", "hunter2%21+x"])
@pytest.mark.parametrize(
    ("url", "body"),
    [
        ("/in", '{"user": {"name": "ada", "password": "PW"}}'),
        ("/in", "user=ada&user%5Bpassword%5D=PW&next=1"),
        ("/in?user=ada&pwd=PW", ""),
        ("/in", '--b\r\nContent-Disposition: form-data; name="password"\r\n\r\nPW\r\n--b--\r\n'),
        ("/in", '{"query": "mutation { login(password: \\"PW\\") { id } }"}'),
        ("/in", "<login><password>PW</password></login>"),
    ],
)
def test_a_posted_password_is_left_out_and_only_the_right_one_matches(tmp_path, url, body, password):
    def posting(word):
        return exchange(url.replace("PW", word), body.replace("PW", word), "welcome")

    text, router = recorded_and_read(tmp_path, [posting(password)])
    assert "hunter" not in text
    assert [bool(router.handle(posting(word).request).stub) for word in (password, "other")] == [True, False]


def test_the_data_that_a_page_reads_stays_as_it_was(tmp_path):
    answer = json.dumps(
        {"role": "admin", "id": "507f1f77bcf86cd799439011", "token_type": "Bearer", "password": "too_short"}
        | {"session": "2031-01-02T03:04:05Z", "echo": "my-own-session-1"}
    )
    sent = exchange("/login?sessionId=my-own-session-1", '{"password": "admin"}', answer)
    text, router = recorded_and_read(tmp_path, [sent])
    assert ("my-own" in text, base64.b64decode(router.handle(sent.request).stub.body).decode()) == (False, answer)


def test_a_login_in_base64_stays_out_of_recorded_traffic(tmp_path):
    sent = exchange("/a", encoded := base64.b64encode(f"u:{KEY}".encode()).decode())
    text, router = recorded_and_read(tmp_path, [sent], Login(local_storage={"key": KEY}))
    assert (encoded[4:-4] in text, bool(router.handle(sent.request).stub)) == (False, True)
