import json

from support import act

CLICKS = [act(0, "activate", "button"), act(100, "activate", "button")]


def test_a_scenario_has_spans_and_temporal_assertions(twintrace):
    prompt = {
        "id": "prompt",
        "kind": "ordering",
        "before": "dom.click",
        "after": "state.done[data.value=true]",
        "within_ms": 100,
    }
    twintrace.write("s.json", {"actions": CLICKS[:1], "temporal_assertions": [prompt]})
    page = "<button onclick='setTimeout(() => publish({{ done: true }}), {})'>Go</button>"
    builds = [
        "--baseline",
        twintrace.page("old", page.format(50)),
        "--candidate",
        twintrace.page("new", page.format(300)),
    ]
    result = twintrace("run", "s.json", *builds, "--span", "wait:action.start:state.done", "--out", "out")
    assert result.returncode == 1
    assert "prompt failed: 1 of 1 `dom.click` had no" in result.out
    assert "Span wait: baseline 50 ms, candidate 300 ms" in result.out
    assert twintrace("reduce", "out").returncode == 0


def test_perf_catches_a_slow_handler(twintrace):
    twintrace.write("s.json", {"actions": CLICKS, "timing": {"settleMs": 50}})
    page = "<button onclick='const end = Date.now() + {}; while (Date.now() < end); publish({{ at: end }})'>Go</button>"
    builds = [
        "--baseline",
        twintrace.page("old", page.format(0)),
        "--candidate",
        twintrace.page("new", page.format(80)),
    ]
    result = twintrace("perf", "s.json", *builds, "--json", "--out", "out", "--max-seconds", 100)
    verdicts = {each["id"]: each["verdict"] for each in json.loads(result.out)["measures"]}
    assert (result.returncode, verdicts["click input-to-commit"], verdicts["script-ms"]) == (1, "slower", "slower")
    assert verdicts["click input-to-commit p95"] == "slower"
    assert twintrace.read("out/perf.summary.json")["candidate"]["click input-to-commit"]["min"] >= 79


def test_perf_has_no_verdict_on_a_page_that_stops_answering(twintrace):
    twintrace.write("s.json", {"actions": CLICKS[:1], "timing": {"settleMs": 50}})
    old = twintrace.page("old", "<button onclick='publish({ at: 1 })'>Go</button>")
    new = twintrace.page("new", "<button>Go</button>")
    once = ("--runs", 1, "--warmup", 0, "--max-seconds", 0)
    result = twintrace("perf", "s.json", "--baseline", old, "--candidate", new, *once, "--json")
    assert (result.returncode, "The baseline has click input-to-commit" in json.loads(result.out)["sentence"]) == (
        2,
        True,
    )
