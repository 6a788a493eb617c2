import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from twintrace import api

BOOT = ("shop", "boot")
EVENT = {"t_ms": 1, "source": "s", "event": "a"}


@pytest.mark.parametrize(
    ("script", "envelope", "status", "code"),
    [
        ("", {"summary": "fine"}, "pass", 0),
        ("emit s.a", {}, "pass", 0),
        ("", {}, "error", 1),
        ("emit s.a; exit 7", {}, "error", 7),
        ("emit nodot", {"summary": "fine"}, "error", 1),
        ("exit 7", {"summary": "fine"}, "error", 7),
        ("kill -9 $$", {"summary": "fine"}, "error", 1),
        ("sleep 60", {"summary": "fine"}, "error", 1),
        ("exit 7", {"status": "fail"}, "fail", 7),
        ("", {"assertions": [{"id": "a", "status": "fail"}]}, "fail", 1),
        (
            "",
            {"status": "error", "temporal_assertions": [{"id": "a", "kind": "count", "events": ["x.y"], "min": 1}]},
            "error",
            1,
        ),
        ("", {"artifacts": [{"label": "log", "path": "gone.log"}]}, "error", 1),
    ],
)
def test_only_a_run_that_proved_something_passes(shop, script, envelope, status, code):
    shop.workload(script, **envelope)
    found, data = shop.trace(*BOOT, "--timeout", "2s", "--attach", "pid:1")
    assert (found, data["status"], data["results"]["status"]) == (code, status, status)
    assert "attach.pid" in [
        event["source"] for event in json.loads(Path(data["artifact_path"]).read_text())["timeline"]
    ]


def test_an_envelope_keeps_what_we_do_not_know_and_gains_what_we_measure(shop):
    timeline = [{**EVENT, "t_ms": 2.5, "event": "b", "note": "kept"}, EVENT]
    checks = [{"id": "once", "kind": "count", "events": ["s.a"], "max": 1}]
    artifacts = [{"label": "log", "path": "app.log"}]
    shop.workload(
        'echo hi > "$HOMEBOY_TRACE_ARTIFACT_DIR/app.log"',
        timeline=timeline,
        extra=1,
        temporal_assertions=checks,
        artifacts=artifacts,
    )
    _, data = shop.trace(*BOOT, "--span", "it:s.a:s.b")
    results = data["results"]
    assert (results["timeline"], results["extra"], results["span_results"][0]["duration_ms"]) == (timeline, 1, 1.5)
    assert "temporal_assertions" not in results
    assert results["assertions"][0]["details"] == {
        "kind": "count",
        "events": ["s.a"],
        "min": None,
        "max": 1,
        "actual": 1,
        "matches": [{**EVENT, "data": {}}],
    }
    assert Path(data["artifacts"][0]["path"]).read_text() == "hi\n"
    summary = shop.trace(*BOOT, "--json-summary", "--output", "../full.json")[1]
    assert (summary["summary_only"], summary["assertion_count"], "results" in summary) == (True, 1, False)
    assert "results" in shop.read("../full.json")["data"]


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["shed", "boot"], 4, "(known: shop)"),
        (["shop"], 2, "(known: boot)"),
        ([*BOOT, "--rig", "lab"], 4, 'no rig "lab"'),
        ([*BOOT, "--span", "a:b"], 2, "must be id:from:to"),
        ([*BOOT, "--phase", "a.b"], 2, "at least two"),
        ([*BOOT, "--attach", "port:0"], 2, "from 1 to 65535"),
        ([*BOOT, "--repeat", "0"], 2, "at least 1"),
        ([*BOOT, "--secret-env", "UNSET_HERE"], 2, "UNSET_HERE"),
        ([*BOOT, "--probe", '{"type": "log.tail", "path": "x", "grep": "("}'], 2, "not a regular expression"),
        ([*BOOT, "--probe", '{"type": "tail"}'], 2, "(known: cmd.run, file.watch"),
        ([*BOOT], 1, "timeline[1].t_ms"),
    ],
)
def test_bad_input_is_named(shop, arguments, code, words):
    shop.workload("", timeline=[EVENT, {**EVENT, "t_ms": -1}])
    found, message = shop.trace(*arguments)
    assert found == code
    assert words in message


def test_listing_and_an_unknown_scenario(shop):
    shop.workload("")
    shop.write("scripts/trace/other.py", "")
    assert [each["id"] for each in shop.trace("shop", "list")[1]["scenarios"]] == ["other", "boot"]
    code, data = shop.trace("shop", "bot")
    assert (code, data["results"]["failure"]) == (3, 'shop has no scenario "bot" (known: boot, other)')


def test_the_generic_runner_gets_settings_and_is_not_held_up_by_a_child(shop):
    shop.workload('sleep 300 & emit "s.a $HOMEBOY_SETTINGS_JSON"; emit "s.b $HOMEBOY_SETTINGS_DB"')
    _, data = shop.trace(*BOOT, "--setting", "db.host=a=b", "--setting-json", "db.port=5")
    assert [event["data"] for event in data["results"]["timeline"]] == [
        {"db": {"host": "a=b", "port": 5}},
        {"host": "a=b", "port": 5},
    ]


def test_an_extension_runs_and_lists(shop):
    home = "../home/.config/homeboy/extensions/web"
    shop.write(
        f"{home}/web.json",
        {"trace": {"extension_script": "run.sh"}, "settings": [{"id": "a", "default": 1}, {"id": "b", "default": 1}]},
    )
    listing = (
        """[ "$HOMEBOY_TRACE_LIST_ONLY" = 1 ] && echo '{"component_id": "shop", "scenarios": [{"id": "x"}]}' && exit"""
    )
    shop.write(
        f"{home}/run.sh",
        f'{listing}\n[ -d "$HOMEBOY_INVOCATION_STATE_DIR" ] && echo "$HOMEBOY_EXTENSION_ID.ran $HOMEBOY_SETTINGS_JSON" >> "$TWINTRACE_EVENTS"',
    )
    shop.write("homeboy.json", {"id": "shop", "extensions": {"web": {"version": "1", "b": 2}}})
    assert shop.trace("shop", "list")[1]["scenarios"] == [{"id": "x"}]
    (event,) = shop.trace("shop", "x")[1]["results"]["timeline"]
    assert (event["source"], event["data"]) == ("web", {"a": 1, "b": 2})
    shop.write("homeboy.json", {"id": "shop", "scripts": {"trace": ['echo own.ran >> "$TWINTRACE_EVENTS"']}})
    assert shop.trace("shop", "x")[1]["results"]["timeline"][0]["source"] == "own"


def test_a_secret_is_in_nothing_that_is_stored_or_printed(shop):
    script = 'echo "$TOKEN" | tee "$HOMEBOY_TRACE_ARTIFACT_DIR/a.log" >&2; emit "s.a {\\"t\\": \\"$TOKEN\\"}"; exit 1'
    shop.workload(script, summary="with $TOKEN")
    result = shop("trace", *BOOT, "--secret-env", "TOKEN", "--setting", "t=hunter22", TOKEN="hunter22")
    stored = [path.read_bytes() for path in Path(os.environ["TWINTRACE_DATA_DIR"]).rglob("*") if path.is_file()]
    assert "with <redacted>" in result.out
    assert not any(b"hunter22" in content for content in [*stored, result.out.encode(), result.err.encode()])


def test_one_clock_and_a_span_between_two(shop):
    script = """import json, os, time
time.sleep(0.2)
began = time.time() * 1000
open(os.environ["TWINTRACE_EVENTS"], "a").write("s.b " + json.dumps({"at": began - int(os.environ["TWINTRACE_EPOCH_NS"]) / 1e6}) + "\\n")
envelope = {"component_id": "shop", "scenario_id": "x", "status": "pass", "timeline": [{"t_ms": 0, "source": "s", "event": "a"}]}
json.dump(envelope | ({"started_unix_ms": began - 1} if os.environ.get("ALIGN") else {}), open(os.environ["HOMEBOY_TRACE_RESULTS_FILE"], "w"))
"""
    shop.write("traces/x.trace.py", script)
    loose, aligned = (shop.trace("shop", "x", "--span", "it:s.a:s.b", ALIGN=align)[1]["results"] for align in ("", "1"))
    assert loose["span_results"][0]["uncertainty_ms"] >= loose["span_results"][0]["duration_ms"] >= 200
    assert "uncertainty_ms" not in aligned["span_results"][0]
    assert aligned["timeline"][0]["t_ms"] == pytest.approx(aligned["timeline"][1]["data"]["at"] - 1, abs=0.01)


def test_a_dirty_checkout_is_recorded_and_not_refused(shop):
    shop.workload("emit s.a")
    code, data = shop.trace(*BOOT, "--canonical")
    assert (code, data["evidence"]["canonical"], data["evidence"]["checks"][0]["status"]) == (0, False, "dirty")


def test_text_on_a_terminal_and_markdown_keeps_text_as_text(shop):
    idle = [{"id": "order", "kind": "ordering", "before": "s.aa", "after": "s.b"}]
    shop.workload("", summary="<img src=x> | *hi*", timeline=[EVENT], temporal_assertions=idle)
    report = shop("trace", *BOOT, "--report", "markdown", "--span", "it:s.a:s.z").out
    assert r"\<img src=x\> \| \*hi\*" in report
    assert "| `it` | `s.a` | `s.z` | - | skipped: missing `s.z` |" in report
    assert "| not exercised |" in report
    assert "nearest keys: `s.a`" in report
    terminal, follower = os.openpty()
    with subprocess.Popen([sys.executable, "-m", "twintrace", "trace", shop.folder, "boot"], stdout=follower):
        # With our end closed, a command that prints nothing ends the read.
        os.close(follower)
        shown = os.read(terminal, 200)
        os.close(terminal)
    assert b"Trace" in shown
    assert b"schema" not in shown


def test_repeats_are_summed_up_and_errors_give_no_samples(shop):
    shop.write("ms", "10\n21\n999\n40\n30\n")
    shop.timed(script='n=$(head -1 ms); sed -i 1d ms; [ "$n" != 999 ]')
    code, data = shop.trace(*BOOT, "--repeat", 5)
    (span,) = data["spans"]
    assert (code, data["failure_count"], data["metrics"][0]["median"]) == (1, 1, 25.5)
    assert [span[name] for name in ("n", "failures", "median_ms", "p75_ms", "max_run_index")] == [4, 1, 25, 30, 4]
    assert all(Path(run["artifact_path"]).exists() for run in data["runs"])


def test_finished_repeats_survive_a_crash(shop):
    shop.timed(script="[ -e once ] && kill -9 $PPID; touch once")
    assert shop("trace", *BOOT, "--repeat", 3, "--artifact-root", "../kept").returncode == -9
    assert [json.loads(path.read_text())["status"] for path in shop.folder.parent.glob("kept/*/*/trace.json")] == [
        "pass"
    ]


def test_matrix(shop):
    shop.workload('emit s.$HOMEBOY_TRACE_MATRIX_SIZE; [ "$HOMEBOY_SETTINGS_TLS" = on ]')
    code, data = shop.trace("matrix", *BOOT, "--axis", "tls=on,off", "--axis", "size=s,l", "--output-dir", "../m")
    assert (code, [(cell["label"], cell["passed"]) for cell in data["cells"]][1:3]) == (
        1,
        [("size-l__tls-on", True), ("size-s__tls-off", False)],
    )
    assert shop.read("../m/cell-002-size-l__tls-on/trace.json")["results"]["timeline"][0]["event"] == "l"
    assert r"size-s\_\_tls-off" in (shop.folder / "../m/summary.md").read_text()


def test_the_python_api(shop):
    shop.timed()
    assert api.trace(api.Request(path=shop.folder, scenario="boot")).finished.durations == {"it": 100}
    with pytest.raises(api.InvalidError, match="no component"):
        api.trace(api.Request("shed", "boot"))
    assert all(getattr(api, name) for name in api.__all__)
