"""What is judged, and that judging nothing is no pass. Times come from files, so none depends on the machine."""

import json
import sys

import pytest

from twintrace.model.errors import InvalidError
from twintrace.workload.metrics import is_higher_better, is_speed, parse_focus_metrics

BOOT = ("shop", "boot")
REFS = ("--baseline-target", "git:HEAD~", "--candidate", "git:HEAD", "--output-dir", "../out")
IDLE = {"id": "idle", "kind": "ordering", "before": "s.opened", "after": "s.shut"}


def compare(shop, before, after, *options):
    """Each side is the arguments of `requests`."""
    for lengths, envelope in (before, after):
        shop.requests(lengths, **envelope)
        shop.commit()
    return shop.trace("compare", *BOOT, *REFS, "--measure", "none", *options)


def verdicts(data):
    return {each["id"]: each["verdict"] for each in data["paired"]}


@pytest.mark.parametrize(
    ("before", "after", "options", "code"),
    [(2, 45, [], 1), (2, 3, [], 0), (0.02, 0.09, [], 1), (2, 45, ["--regression-min-delta-ms", 50], 0)],
)
def test_in_pairs_the_floor_is_the_timers_resolution(shop, before, after, options, code):
    assert compare(shop, ([before], {}), ([after], {}), "--repeat", 2, *options)[0] == code


@pytest.mark.parametrize(
    ("after", "slower"),
    [
        ([10] + [300] * 39, ["it", "it p95", "it avg"]),
        ([10] * 36 + [300] * 4, ["it p95", "it avg"]),
        ([10] * 39 + [300], ["it avg"]),
    ],
    ids=["most", "tenth", "one"],
)
def test_a_span_that_repeats_is_a_distribution_in_pairs(shop, after, slower):
    code, data = compare(shop, ([10] * 40, {}), (after, {}), "--focus-span", "it")
    assert (code, data["reasons"]) == (1, [f"`{name}` is slower" for name in slower])
    assert (data["focus_regression_count"], data["spans"][0]["median_delta_ms"]) == (1, 0)


def test_a_slow_quarter_of_the_runs_fails_in_pairs_and_in_saved_series(shop):
    shop.timed(script="(tail -n +2 ms; head -1 ms) > next; mv next ms")
    for name, last in (("a", 100), ("b", 1500)):
        shop.write("ms", f"100\n100\n100\n{last}\n")
        shop.commit()
        shop.trace(*BOOT, "--repeat", 12, "--output", f"../{name}.json")
    code, data = shop.trace("compare", *BOOT, *REFS, "--measure", "none", "--junit", "../junit.xml")
    assert (code, data["paired"][0]["median_ratio"]) == (1, 1)
    assert data["reasons"][0].startswith("`it` is slower: the candidate was over 5 times worse in 10 of 39 pairs")
    assert "over 5 times worse" in (shop.folder / "../junit.xml").read_text()
    code, data = shop.trace("compare", "../a.json", "../b.json")
    assert (code, data["reasons"]) == (1, ["`it` is slower: 3 runs took far longer than any before"])


def test_requests_that_no_longer_end_fail_a_comparison(shop):
    timeline = [{"t_ms": time, "source": "s", "event": name} for time, name in ((0, "a"), (10, "b"), (20, "a"))]
    code, data = compare(shop, ([10, 10], {}), ([], {"timeline": timeline}))
    assert (code, data["reasons"]) == (1, ["`it unanswered` is worse"])


@pytest.mark.parametrize(("period", "code"), [(3, 0), (999, 1)])
def test_a_span_that_is_missed_now_and_then_fails_only_if_that_is_new(shop, period, code):
    shop.requests([10])
    shop.write("none.json", {"component_id": "shop", "scenario_id": "boot", "status": "pass"})
    shop.workload(
        "echo >> runs; file=results; [ $(($(wc -l < runs) % $(cat period))) != $(cat turn) ] || file=none\n"
        'cp $file.json "$HOMEBOY_TRACE_RESULTS_FILE"'
    )
    for every, turn in ((period, 0), (3, 2)):
        shop.write("period", str(every))
        shop.write("turn", str(turn))
        shop.commit()
    assert shop.trace("compare", *BOOT, *REFS, "--measure", "none")[0] == code


def test_saved_series_are_compared_by_occurrences_unless_one_has_none(shop):
    for name, lengths in (("a", [10] * 5), ("b", [10, *[300] * 4])):
        shop.requests(lengths)
        shop.trace(*BOOT, "--repeat", 2, "--output", f"../{name}.json")
    code, data = shop.trace("compare", "../a.json", "../b.json")
    assert (code, data["reasons"][0], data["unpaired"][0]["medians"]) == (1, "`it` is slower", [10, 300])
    assert "| `it` | 10ms | 300ms | **+290ms** |" in shop("trace", "compare", "../a.json", "../b.json", "--text").out
    shop.write("../old.json", {"spans": [{"id": "it", "n": 2, "failures": 0, "median_ms": 0}]})
    code, data = shop.trace("compare", "../old.json", "../b.json")
    assert (code, "Save it again" in data["caveats"][0]) == (0, True)
    assert "| `it` | 300ms | 300ms | 242ms |" in shop("trace", *BOOT, "--repeat", 2, "--text").out


@pytest.mark.parametrize(
    ("metric", "options", "code", "verdict"),
    [
        ("requests_per_second", [], 1, "slower"),
        ("requests_per_second", ["--focus-metric", "requests_per_second"], 1, "slower"),
        ("p95_ms", [], 0, "faster"),
        ("score", [], 0, None),
        ("score", ["--focus-metric", "score:higher"], 1, "slower"),
        ("score", ["--focus-metric", "score:lower"], 0, "faster"),
    ],
)
def test_a_metric_that_falls_is_judged_by_its_direction(shop, metric, options, code, verdict):
    sides = [([10], {"metrics": {metric: value}}) for value in (1000, 100)]
    found, data = compare(shop, *sides, "--repeat", 12, *options)
    assert (found, verdicts(data).get(metric), verdicts(data)["it"]) == (code, verdict, "within margin")


@pytest.mark.parametrize(
    ("direction", "names"),
    [
        (True, "requests_per_second reqsPerSec ops/s qps throughput_mb queries_per_sec MB/s"),
        (False, "p95_ms latency bootTimeMs errors_per_second peak_rss_kb queries ns_per_op cache_misses bundle.size"),
        (
            None,
            "score requests idle_ms timeout_ms cache_hit_ratio bytes_processed batch_size rows_per_cpu_second items",
        ),
    ],
)
def test_only_a_plain_name_gives_a_direction(direction, names):
    assert {name: is_higher_better(name) for name in names.split()} == dict.fromkeys(names.split(), direction)


def test_a_direction_is_never_guessed():
    assert (is_speed("p95_ms"), is_speed("queries"), parse_focus_metrics(["a:b:higher"])) == (
        True,
        False,
        {"a:b": True},
    )
    with pytest.raises(InvalidError, match="write score:higher or score:lower"):
        parse_focus_metrics(["score"])


def test_a_comparison_judges_the_workloads_memory_unless_told_otherwise(shop):
    shop.timed(script="dd if=/dev/zero of=/dev/null bs=$(cat size) count=1")
    for size in ("1M", "30M"):
        shop.write("size", size)
        shop.commit()
    code, data = shop.trace("compare", *BOOT, *REFS)
    assert (code, "`peak_memory_mb` is worse" in data["reasons"]) == (1, True)
    assert shop.trace("compare", *BOOT, *REFS, "--focus-span", "it", "--repeat", 1)[0] == 0


def test_a_measured_workload_keeps_its_signals_and_sees_its_daemon_end(shop):
    script = """import os, signal, time
assert signal.getsignal(signal.SIGINT) != signal.SIG_IGN
open(os.environ["TWINTRACE_EVENTS"], "a").write("s.a\\n")
if not (child := os.fork()):
    if not (daemon := os.fork()):
        time.sleep(60)
        os._exit(0)
    open("daemon", "w").write(str(daemon))
    os._exit(0)
os.waitpid(child, 0)
assert f"PPid:\\t{os.getppid()}\\n" not in open(f"/proc/{open('daemon').read()}/status").read()
"""
    shop.write("daemon.py", script)
    command = f"{sys.executable} daemon.py"
    result = shop("bench", command, command, "--runs", 1, "--warmup", 0, "--regression-threshold", 10**6)
    assert result.returncode == 0, result.out


@pytest.mark.parametrize(
    ("assertions", "options", "status", "words"),
    [
        ([IDLE], [], "error", "nothing was judged"),
        ([IDLE, {"id": "up", "kind": "count", "events": ["s.a"], "min": 1}], [], "pass", ""),
        ([], ["--span", "it:s.a:s.b[data.status>=500]"], "error", "the only operator is ="),
        ([], ["--phase", "s.a", "--phase", "s.b[last"], "error", "must look like key[term]"),
        ([], ["--span", "it:s.a:s.case[1]"], "pass", ""),
        ([], ["--span", "it:s.a:s.never"], "pass", ""),
        ([], ["--tail-log", "ap.log"], "error", "ap.log never existed"),
        ([], ["--probe", '{"type": "cmd.run", "command": "no-such-program"}'], "error", "could not be started"),
    ],
)
def test_what_judged_nothing_is_no_pass(shop, assertions, options, status, words):
    shop.workload("emit s.a; emit 's.case[1]'", temporal_assertions=assertions)
    code, data = shop.trace(*BOOT, *options)
    assert (code, data["status"]) == (int(status != "pass"), status)
    assert words in data["results"].get("failure", "")


def test_assertions_from_the_command_line_and_from_a_file(shop):
    shop.workload("emit s.open; emit s.open")
    shop.write("rules.json", [{"id": "one", "kind": "max-concurrent", "track": ["s.open", "s.shut"], "max": 1}])
    seen = json.dumps({"kind": "count", "events": ["s.open"], "min": 1})
    code, data = shop.trace(*BOOT, "--assertions", "rules.json", "--assert", seen)
    assert (code, [(each["id"], each["status"]) for each in data["results"]["assertions"]]) == (
        1,
        [("one", "fail"), ("count-2", "pass")],
    )
    shop.write("rules.json", {"temporal_assertions": [{"kind": "count", "events": [], "mxa": 1}]})
    assert 'rules.json: [0]: unknown field "mxa"' in shop.trace(*BOOT, "--assertions", "rules.json")[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("trace shop boot --build true --build false", "--build is given twice"),
        ("trace shop boot --repeat 2 --runs 3", "--repeat or --runs is given twice"),
        ("trace shop boot --json --text", "--json and --text cannot go together"),
        ("trace shop boot --setting a=1 --setting a=2", "--setting a is given twice"),
        ("trace shop boot --baseline --ignore-baseline", "give only one of"),
        ("trace shop boot --baseline-target HEAD --candidate HEAD", "it goes with `trace compare`"),
        ("trace shop boot --repeat 2 --metric-guardrail size:lte", "--metric-guardrail would do nothing"),
        ("--output a.json trace shop boot --output b.json", "--output is given twice"),
        ("trace shop boot --matrix single", "--matrix would do nothing"),
        ("trace shop boot --grep ERROR", "it goes with --tail-log"),
        ("trace compare shop boot --baseline git:main --candidate git:.", "is --baseline-target"),
        ("trace compare shop bot --baseline-target HEAD --candidate HEAD", 'no scenario \\"bot'),
        ("bench true true --warmup 1 --warmup 2", "--warmup is given twice"),
        ("bench true true --prepare a --prepare b --prepare c", "once for both sides, or once for each"),
        ("bench true true --measure disk", "takes any of wall, cpu, memory"),
        ("bench true", "two commands, or one with --baseline"),
        ("perf s.json --baseline a --baseline b --candidate c", "--baseline is given twice"),
        ("run s.json --baseline a --baseline b --candidate c", "--baseline is given twice"),
        ("explore --candidate a --seed 1 --seed 2", "--seed is given twice"),
        ("runs list --limit 1 --limit 2", "--limit is given twice"),
        ("rig install a --id b --id c", "--id is given twice"),
    ],
)
def test_no_option_is_dropped(shop, words, message):
    shop.timed()
    result = shop(*words.split())
    assert (result.returncode, message in result.out + result.err) == (2, True), result.out + result.err


def test_a_slip_does_not_cost_a_saved_series(shop):
    shop.workload("emit s.a; emit s.b")
    saving, saved = ("--repeat", 2, "--output", "../before.json"), shop.folder / "../before.json"
    shop.trace(*BOOT, "--span", "it:s.a", *saving)
    assert "must be id:from:to" in saved.read_text()
    shop.trace(*BOOT, "--span", "it:s.a:s.b", *saving)
    series = saved.read_text()
    for slip in ([*BOOT, "--span", "it:s.a"], [*BOOT, "--span", "it:s.a:s.bb"], ["shop", "bot"]):
        assert "is left as it was" in shop("trace", *slip, *saving).err
        assert saved.read_text() == series
    shop.trace(*BOOT, "--span", "new:s.a:s.b", *saving)
    assert shop.read("../before.json")["data"]["spans"][0]["id"] == "new"
