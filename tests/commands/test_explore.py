import json
import signal
from pathlib import Path

import pytest
from support import BUILT, act, wait_for, witness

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


@pytest.mark.parametrize("harmless", ["inspector/legit-slow", "overlay/legit-instant", "combobox/legit-wide-list"])
def test_a_harmless_change_gives_no_finding(twintrace, harmless):
    builds = ["--baseline", (BUILT / harmless).with_name("correct"), "--candidate", BUILT / harmless]
    assert twintrace("explore", *builds, "--sessions", 30).out.startswith("PASS: No finding")
