import json
import signal
from pathlib import Path

import pytest
from support import BUILT, act, point, slow_server, wait_for, witness

from twintrace.explore import exploration as api

GOOD = "<button>Save</button><button>Print</button>"
THROWS = "<button onclick='null.name'>Save</button><button>Print</button>"
THROWS_TWICE = "<button onclick='null.name'>Save</button><button onclick='null.name'>Print</button>"


def explore(twintrace, candidate, baseline=None, *options, sessions=8):
    builds = ["--candidate", twintrace.page("new", candidate)]
    builds += ["--baseline", twintrace.page("old", baseline)] if baseline else []
    result = twintrace("explore", *builds, "--sessions", sessions, "--out", "found", "--json", *options)
    return result.returncode, json.loads(result.out)


def test_a_finding_is_a_sentence_a_scenario_that_runs_and_a_report(twintrace):
    code, result = explore(twintrace, THROWS, GOOD)
    (finding,) = result["findings"]
    assert (code, result["verdict"], result["sessions"]) == (1, "regression", 8)
    assert (finding["check"], finding["actions"]) == ("no-errors", 1)
    assert finding["sentence"] in Path(finding["report"]).read_text().replace("&quot;", '"').replace("&#x27;", "'")
    again = twintrace("run", finding["scenario"], "--baseline", "old", "--candidate", "new", "--json")
    assert json.loads(again.out)["introduced"][0]["fingerprint"] == finding["fingerprint"]
    assert twintrace("verify", Path(finding["scenario"]).parent).returncode == 0

    twintrace.write("found/findings/notes.txt", "mine")
    assert explore(twintrace, GOOD, GOOD)[0] == 0
    assert [path.name for path in (twintrace.folder / "found/findings").iterdir()] == ["notes.txt"]


def test_an_old_fault_is_listed_apart_and_hides_no_new_one(twintrace):
    code, result = explore(twintrace, THROWS, THROWS)
    assert (code, result["findings"], len(result["already_present"])) == (0, [], 1)
    code, result = explore(twintrace, THROWS_TWICE, THROWS)
    assert (code, len(result["already_present"])) == (1, 1)
    assert [finding["fingerprint"].endswith('button "Print"') for finding in result["findings"]] == [True]


def test_a_new_way_to_an_old_symptom_is_a_finding(twintrace):
    page = "<button onclick='if (++state.clicks >= {}) this.setAttribute(`aria-owns`, `none`)'>Go</button><script>state.clicks = 0</script>"
    (finding,) = explore(twintrace, page.format(1), page.format(3), sessions=30)[1]["findings"]
    assert finding["actions"] == 1


@pytest.mark.parametrize(("requirements", "verdict"), [([], "pass"), ([{"kind": "no-errors"}], "shared-failure")])
def test_run_fails_on_a_shared_finding_only_if_the_check_is_stated(twintrace, requirements, verdict):
    twintrace.write("s.json", {"actions": [act(0, "activate", {"text": "Save"})], "requirements": requirements})
    builds = ["--baseline", twintrace.page("old", THROWS), "--candidate", twintrace.page("new", THROWS)]
    result = json.loads(twintrace("run", "s.json", *builds, "--json").out)
    assert (result["verdict"], len(result["already_present"])) == (verdict, int(verdict == "pass"))


def test_accepted_findings_leave_a_single_builds_verdict_alone(twintrace):
    assert explore(twintrace, THROWS)[1]["verdict"] == "fail"
    assert twintrace("accept", "found").out.endswith("Added 1 to trace.accepted.json.\n")
    code, result = explore(twintrace, THROWS)
    assert (code, len(result["already_present"])) == (0, 1)
    assert len(explore(twintrace, THROWS_TWICE)[1]["findings"]) == 1


@pytest.mark.parametrize(
    ("baseline", "candidate", "words"),
    [
        (
            GOOD,
            GOOD + "<button onclick='null.name'>Share</button>",
            'Only the candidate has button "Share" at the start',
        ),
        (
            "<button onclick='$(`a`).hidden = false'>More</button><a href=# hidden>Help</a>",
            "<button>More</button>",
            'Only the baseline has link "Help" after activate button "More"',
        ),
    ],
)
def test_other_controls_are_a_divergence_and_never_a_bug(twintrace, baseline, candidate, words):
    code, result = explore(twintrace, candidate, baseline)
    assert (code, result["verdict"], result["findings"]) == (2, "diverged", [])
    assert words in result["divergences"][0]


def test_a_page_with_nothing_to_act_on(twintrace):
    code, result = explore(twintrace, "<p>Hello</p><button disabled>No</button>")
    assert code == 2
    assert "nothing to act on" in result["sentence"]


def test_it_never_touches_what_it_must_avoid_even_by_keyboard_or_form(twintrace):
    with witness() as (url, seen):
        html = f"""<script>const tell = (what) => fetch("{url}/" + what)</script>
        <button onclick="tell('fine')">Fine</button><button onpointerup="tell('out')" onclick="tell('out')">Log out</button>
        <form onsubmit="tell('delete'); return false"><input aria-label="Name"><button>Delete (all)</button></form>
        <a href="{url}/link">Docs</a><button onclick="location = '{url}/script'">Away</button>"""
        assert explore(twintrace, html, None, "--avoid", "delete (all", sessions=60)[0] == 0
    assert set(seen) == {"GET /fine"}


def test_a_write_to_someone_elses_server_ends_the_search(twintrace):
    with witness() as (url, seen):
        code, result = explore(twintrace, f"<button onclick=\"fetch('{url}', {{ method: 'POST' }})\">Send</button>")
    assert (code, seen) == (2, [])
    assert "--allow-writes" in result["sentence"]


def test_it_starts_from_a_scenario_and_judges_its_requirements(twintrace):
    html = """<input oninput="$('button').hidden = !this.value.includes('sesame')">
    <button hidden onclick="state.gone = true">Remove</button>"""
    requirement = {"kind": "expression", "js": "!state.gone", "when": "always"}
    twintrace.write("s.json", {"actions": [act(0, "type", "input", text="sesame")], "requirements": [requirement]})
    (finding,) = explore(twintrace, html, None, "--from", "s.json")[1]["findings"]
    assert (finding["check"], finding["actions"]) == ("expression", 2)


def test_a_seed_gives_the_same_search_on_any_number_of_workers(twintrace):
    def search(seed, workers):
        build = ["--candidate", BUILT / "inspector/stale-completion", "--sessions", 24, "--json"]
        result = json.loads(twintrace("explore", *build, "--seed", seed, "--workers", workers).out)
        return result["actions"], [(each["fingerprint"], each["sentence"]) for each in result["findings"]]

    assert search(1, 1) == search(1, 3) != search(2, 3)


def test_ctrl_c_keeps_what_was_found(twintrace):
    process = twintrace.start(
        "explore", "--candidate", twintrace.page("new", THROWS), "--seconds", 100, "--out", "found"
    )
    wait_for((twintrace.folder / "found/exploration.json").exists)
    process.send_signal(signal.SIGINT)
    result = twintrace.finish(process)
    assert result.returncode == 1
    assert "1. At 0 ms" in result.out
    assert twintrace.read("found/exploration.json")["seconds"] < 100


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_search_that_is_cut_short_is_no_pass(twintrace, ending):
    with witness() as (url, seen):
        build = twintrace.page("new", f"<button onclick=\"fetch('{url}')\">Go</button>")
        process = twintrace.start("explore", "--candidate", build, "--seconds", 100, "--json")
        wait_for(lambda: seen)
        process.send_signal(ending)
        result = twintrace.finish(process)
    assert result.returncode == 2
    assert "cut short" in json.loads(result.out)["sentence"]


def test_what_was_seen_but_not_yet_confirmed_outlasts_an_interruption(twintrace):
    """Nothing types into the baseline until an error is being looked into."""
    with witness() as (url, seen):
        html = """<input aria-label="Name" oninput="{}">"""
        result = api.explore(
            baseline=str(twintrace.folder / twintrace.page("old", html.format(f"fetch('{url}')"))),
            candidate=str(twintrace.folder / twintrace.page("new", html.format("null.name"))),
            out=twintrace.folder / "found",
            sessions=8,
            cancelled=lambda: bool(seen),
        )
    (finding,) = result.findings
    assert (result.verdict, finding.standing) == ("invalid", "unconfirmed")
    assert "TypeError" in Path(finding.report).read_text()
    assert twintrace("run", finding.scenario, "--baseline", "old", "--candidate", "new").returncode == 1
    assert twintrace("verify", "found").returncode == 0


# Its one button has a new name at each visit, as the rows of a server that remembers do, so no scenario replays.
NEVER_TWICE = """<button onclick="{}"></button><script>$("button").append("Open " + crypto.randomUUID())</script>"""
WORD = "[...crypto.getRandomValues(new Uint8Array(3))].map((byte) => [...'bcdfg'][byte % 5] + 'oo').join(' ')"
NEW_WORDS_EACH_TIME = (
    f"""<button onclick="throw new Error('No ' + {WORD} + ' here')">Save</button><button>Print</button>"""
)
FLAKY = "<button onclick='if (crypto.getRandomValues(new Uint8Array(1))[0] < 100) null.name'>Save</button>"


@pytest.mark.parametrize(
    ("baseline", "candidate", "verdict"),
    [
        (GOOD, NEW_WORDS_EACH_TIME, "regression"),
        (NEW_WORDS_EACH_TIME, NEW_WORDS_EACH_TIME, "pass"),
        (FLAKY, FLAKY, "pass"),
    ],
    ids=["new words", "old words", "old and flaky"],
)
def test_a_fault_that_does_not_replay_alike_is_tried_on_both_builds(twintrace, baseline, candidate, verdict):
    result = explore(twintrace, candidate, baseline, sessions=3)[1]
    assert result["verdict"] == verdict
    assert result["findings" if verdict == "regression" else "already_present"]


def test_an_error_that_no_scenario_can_replay_is_reported_from_the_session_itself(twintrace):
    code, result = explore(twintrace, NEVER_TWICE.format("null.name"), NEVER_TWICE.format(""), sessions=1)
    (finding,) = result["findings"]
    assert (code, finding["standing"]) == (1, "new")
    assert "not reduced" in finding["remark"]
    assert "TypeError" in Path(finding["report"]).read_text()


def test_an_error_that_shows_only_under_touch_is_found_and_keeps_its_cancel(twintrace):
    html = """<div style="height: 200px; touch-action: none" onpointerdown="{}">Drag</div>"""
    candidate = html.format("if (event.pointerType === 'touch') null.name")
    (finding,) = explore(twintrace, candidate, html.format(""), sessions=12)[1]["findings"]
    actions = json.loads(Path(finding["scenario"]).read_text())["actions"]
    assert ([action["type"] for action in actions], finding["remark"]) == (["pointerDown", "pointerCancel"], "")


@pytest.mark.parametrize("frame", ["", "<button>Menu</button>"])
def test_it_waits_for_controls_that_render_late(twintrace, frame):
    html = frame + "<main>Loading</main><script>setTimeout(() => $('main').innerHTML = `{}`, {})</script>"
    code, result = explore(twintrace, html.format(THROWS, 2500), html.format(GOOD, 4000), sessions=3)
    assert (code, result["divergences"]) == (1, [])


@pytest.mark.parametrize("candidate", ["<script>null.name</script>", "<script src='/gone.js'></script>"])
def test_an_error_that_leaves_the_page_empty_is_a_finding(twintrace, candidate):
    code, result = explore(twintrace, candidate, GOOD)
    assert (code, [finding["check"] for finding in result["findings"]]) == (1, ["no-errors"])


def test_a_page_that_a_blocked_script_left_dead_is_no_pass(twintrace):
    html = "<script src='http://127.0.0.2/alpine.js'></script><button>Open</button>"
    code, result = explore(twintrace, html, html, sessions=3)
    assert (code, result["findings"]) == (2, [])
    assert "--allow-host 127.0.0.2" in result["sentence"]


def test_a_crash_that_takes_the_next_target_away_is_a_regression_that_shrinks(twintrace):
    clicks = [act(at, "activate", {"text": text}) for at, text in [(0, "Print"), (500, "Save"), (1000, "Print")]]
    twintrace.write("s.json", {"actions": clicks})
    crash = GOOD.replace("<button>", "<button onclick='document.body.innerHTML = ``; null.name'>", 1)
    builds = ["--baseline", twintrace.page("old", GOOD), "--candidate", twintrace.page("new", crash)]
    result = twintrace("run", "s.json", *builds, "--no-screenshots")
    assert (result.returncode, "The candidate stopped at action 3" in result.out) == (1, True)
    assert "From 3 actions to 1" in twintrace("reduce", ".trace/s", "--reproduction-runs", 2).out


def test_a_leak_that_has_grown_is_a_finding_until_its_new_size_is_accepted(twintrace):
    html = """<button onclick="$('p').hidden ^= 1; for (let n = 0; n < {}; n++) addEventListener('blur', () => {{}})">Go</button><p>-</p>"""
    result = explore(twintrace, html.format(3), html.format(1), sessions=4)[1]
    assert [finding["check"] for finding in result["findings"]] == ["close-undoes-open"]
    twintrace("accept", "found")
    assert twintrace.read("trace.accepted.json")["accepted"][0]["amount"] == 6
    scenario = result["findings"][0]["scenario"]
    assert twintrace("run", scenario, "--candidate", "new", "--no-screenshots").returncode == 0
    larger = twintrace.page("newer", html.format(4))
    assert twintrace("run", scenario, "--candidate", larger, "--no-screenshots").returncode == 1


def test_a_requirement_that_both_builds_break_is_a_shared_failure(twintrace):
    html = """<button onclick="state.gone = true">Remove</button>"""
    requirement = {"kind": "expression", "js": "!state.gone", "when": "always"}
    twintrace.write("s.json", {"actions": [act(0, "press", key="Shift")], "requirements": [requirement]})
    code, result = explore(twintrace, html, html, "--from", "s.json", sessions=2)
    assert (code, result["verdict"], result["findings"][0]["standing"]) == (1, "shared-failure", "shared")


@pytest.mark.parametrize("allowed", [False, True])
def test_what_reads_as_destructive_is_left_alone_on_someone_elses_server(twintrace, allowed):
    with witness() as (url, seen):
        html = f"""<body onclick="fetch('{url}/' + event.target.id); return false">
        <button id="fine">Fine</button><a id="name" href="/7">Delete project</a>
        <a id="query" href="/?action=removeItem">x</a><form action="/7/destroy"><button id="form">Go</button></form>"""
        with slow_server({"index.html": html}, lambda: 0) as app:
            result = twintrace("explore", "--candidate", app, "--sessions", 6, *(["--allow-writes"] if allowed else []))
    harmful = {"GET /name", "GET /query", "GET /form"}
    assert (result.returncode, harmful & set(seen)) == (0, harmful if allowed else set())
    assert ('did not start: link "Delete project", link "x" and button "Go"' in result.out) != allowed


def test_old_errors_cost_the_baseline_few_visits(twintrace):
    with witness() as (url, seen):
        html = "".join(f"<button onclick='fail()'>Button {name}</button>" for name in "ABCDEF")
        html += "<script>const fail = () => null.name</script>"
        code, result = explore(twintrace, html, f"{html}<script>fetch('{url}')</script>", sessions=20)
    assert (code, len(result["already_present"])) == (0, 6)
    # Eight visits compare the controls. Each error needs one look at most, and three more are allowed.
    assert len(seen) <= 8 + 6 + 3


@pytest.mark.parametrize("harmless", ["inspector/legit-slow", "overlay/legit-instant", "combobox/legit-wide-list"])
def test_a_harmless_change_gives_no_finding(twintrace, harmless):
    builds = ["--baseline", (BUILT / harmless).with_name("correct"), "--candidate", BUILT / harmless]
    assert twintrace("explore", *builds, "--sessions", 30).out.startswith("PASS: No finding")


def test_the_reducer_drops_what_follows_a_touch_failure_but_for_the_cancel(twintrace):
    html = """<div style="height: 99px; touch-action: none" onpointerup="if (event.pointerType === 'touch') null.name">Pad</div>"""
    down = [act(0, "pointerDown", point=point(20, 20)), act(50, "pointerUp")]
    padding = [act(at, "press", key="F2") for at in range(100, 1000, 100)]
    cancel = [act(1000, "pointerDown", point=point(20, 400)), act(1050, "pointerCancel")]
    twintrace.write("s.json", {"actions": down + padding + cancel})
    twintrace("run", "s.json", "--candidate", twintrace.page("new", html), "--no-screenshots")
    assert "From 13 actions to 4" in twintrace("reduce", ".trace/s", "--max-attempts", 4, "--reproduction-runs", 1).out
