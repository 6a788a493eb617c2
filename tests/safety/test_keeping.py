"""By default no secret is saved, no file of the user's is lost, and no run passes that proved nothing."""

import base64
import json
import shlex
from urllib.parse import quote_plus

from support import act, free_port, witness

from twintrace.system.secrets import Secrets

OLD, NEW = "old-0123456789abcdef", "new-fedcba9876543210"
ASKING = """<button>Go</button><script>$('button').onclick = async () => {
  const { token } = localStorage, answer = await fetch(`%s/${token}`, { method: "POST", body: token });
  log.push(await answer.json() === token);
}</script>"""


def test_a_login_stays_out_of_recorded_traffic_and_the_next_login_fits_it(twintrace):
    def logged_in(token):
        origin = {"origin": "http://localhost", "localStorage": [{"name": "token", "value": token}]}
        return *run, "--storage-state", twintrace.write("login.json", {"origins": [origin]})

    run = ("run", "s.json", "--candidate", "app", "--no-screenshots")
    holds = [{"kind": "expression", "js": "log[0]"}]
    twintrace.write("s.json", {"actions": [act(0, "activate", "button")], "requirements": holds})
    with witness(answer=lambda: OLD) as (url, _):
        twintrace.page("app", ASKING % url)
        assert f"POST {url}/… to a server" in twintrace(*logged_in(OLD)).out
        assert twintrace(*logged_in(OLD), "--record-har", "api.har", "--allow-writes").returncode == 0
        har = twintrace.folder / "api.har"
        assert (OLD in har.read_text(), har.stat().st_mode & 0o777) == (False, 0o600)
        assert twintrace(*logged_in(NEW), "--har", har).returncode == 0
    assert "was recorded with a login" in twintrace(*run, "--har", har).err


def test_a_secret_is_masked_in_the_forms_that_programs_give_it(monkeypatch):
    monkeypatch.setenv("KEY", value := 'it\'s "mörtal"/secret')
    secrets = Secrets(["KEY"])
    forms = [shlex.quote(value), json.dumps(value, ensure_ascii=False), quote_plus(value)]
    assert [secrets.text(form).strip("'\"") for form in forms] == ["<redacted>"] * 3
    for user in ("a:", "ab:", "abc:"):
        assert len(secrets.text(base64.b64encode(f"{user}{value}".encode()).decode()).replace("<redacted>", "")) <= 12


def test_a_workloads_credentials_and_records_are_kept_from_others(twintrace):
    port, data = free_port(), twintrace.folder / "data"
    probe = json.dumps({"type": "http.egress", "host": "127.0.0.1", "capture": "headers", "listen_port": port})
    with witness() as (url, seen):
        asking = f"curl -s --noproxy '' -x 127.0.0.1:{port} -H 'X-Auth-Token: {OLD}' '{url}/?page=2&api_key={OLD}'"
        twintrace.write("shop/traces/boot.trace.sh", f'{asking}; echo app.done >> "$TWINTRACE_EVENTS"')
        printed = twintrace("trace", "shop", "boot", "--probe", probe, TWINTRACE_DATA_DIR=str(data)).out
    assert seen == [f"GET /?page=2&api_key={OLD}"]
    assert ("?page=2&api_key=<redacted>" in printed, OLD in printed) == (True, False)
    assert data.stat().st_mode & 0o777 == 0o700


def test_a_slip_in_naming_an_output_costs_no_file(twintrace):
    scenario = {"actions": [act(0, "press", key="a")], "requirements": [{"kind": "expression", "js": "0"}]}
    twintrace("run", twintrace.write("s.json", scenario), "--candidate", twintrace.page("app", ""), "--no-screenshots")
    for command in (("activity", "--output"), ("export", ".trace/s", "--to", "playwright", "--out")):
        assert "s.json exists and is not" in twintrace(*command, "s.json").err
        assert [twintrace(*command, command[0]).returncode for _ in range(2)] == [0, 0]
    assert twintrace.read("s.json") == scenario


def test_a_matrix_replaces_its_own_summary_and_no_other(twintrace):
    twintrace.write("shop/traces/boot.trace.sh", 'echo app.done >> "$TWINTRACE_EVENTS"')
    matrix = ("trace", "matrix", "shop", "boot", "--axis", "size=1", "--output-dir", "notes")
    assert [twintrace(*matrix).returncode for _ in range(2)] == [0, 0]
    twintrace.write("notes/summary.md", "mine")
    assert (twintrace(*matrix).returncode, (twintrace.folder / "notes/summary.md").read_text()) == (2, "mine")


def test_a_run_that_exercises_nothing_has_no_verdict_unless_its_steps_have_failed_before(twintrace):
    still = [{"kind": "geometry-continuous", "target": {"css": "button"}, "maxStepPx": 5}]
    twintrace.write("s.json", {"actions": [act(0, "activate", "button")], "requirements": still})
    twintrace.page("app", """<button onclick="style.marginLeft = '99px'">Go</button>""")
    run = ("run", "s.json", "--candidate", "app", "--no-screenshots")
    assert (twintrace(*run).returncode, twintrace("reduce", ".trace/s").returncode) == (1, 0)
    twintrace.page("app", "<button>Go</button>")
    assert twintrace("replay", ".trace/s").returncode == 0
    idle = twintrace(*run)
    assert (idle.returncode, "the actions gave geometry-continuous nothing to judge" in idle.out) == (2, True)
