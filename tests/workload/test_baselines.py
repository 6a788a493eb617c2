import json

import pytest

BOOT = ("shop", "boot")


@pytest.fixture(autouse=True)
def saved(shop):
    shop.write("homeboy.json", '{\n\t"zebra": "é",\n\t"id": "shop",\n\t"baselines": {"audit": 1}\n}\n')
    shop.timed(script="[ $(wc -l < ms) = 1 ] || sed -i 1d ms")
    assert shop.trace(*BOOT, "--baseline")[0] == 0


def stored(shop, scenario="boot"):
    return shop.read("homeboy.json")["baselines"]["trace"]["scenarios"][scenario]["metadata"]["spans"][0]["duration_ms"]


@pytest.mark.parametrize(("times", "code"), [("150", 0), ("151", 1), ("900\n900\n100", 0), ("900\n100", 0)])
def test_a_slowdown_counts_only_if_it_repeats(shop, times, code):
    shop.write("ms", f"{times}\n")
    found, data = shop.trace(*BOOT)
    assert (found, data["status"], data["passed"]) == (code, "pass", not code)


@pytest.mark.parametrize(("times", "expected"), [("10\n30\n20", 30), ("10\n100", 100), ("120", 100)])
def test_the_ratchet_moves_only_for_a_gain_that_repeats(shop, times, expected):
    shop.write("ms", f"{times}\n")
    shop.trace(*BOOT, "--ratchet")
    assert stored(shop) == expected


def test_each_scenario_has_its_own_and_the_rest_of_the_file_is_kept(shop):
    names = [f"s{number}" for number in range(6)]
    shop.write("ms", "900\n")
    for name in names:
        shop.timed(name)
    for process in [shop.start("trace", "shop", name, "--baseline") for name in names]:
        assert process.wait() == 0
    assert [stored(shop, name) for name in ("boot", *names)] == [100, *[900] * 6]
    assert (
        (shop.folder / "homeboy.json")
        .read_text()
        .startswith('{\n\t"zebra": "é",\n\t"id": "shop",\n\t"baselines": {\n\t\t"audit": 1,')
    )


def test_a_series_stores_and_compares_medians(shop):
    shop.write("ms", "10\n5000\n20\n")
    shop.trace(*BOOT, "--baseline", "--repeat", 3)
    assert stored(shop) == 20
    shop.write("ms", "20\n5000\n20\n")
    assert shop.trace(*BOOT, "--repeat", 3)[0] == 0


def test_a_span_that_stops_being_measured_regresses_unless_the_baseline_is_homeboys(shop):
    shop.workload("emit s.a")
    assert shop.trace(*BOOT)[0] == 1
    spans = [{"id": "it", "duration_ms": 10}, {"id": "another-scenarios", "duration_ms": 1}]
    shop.write(
        "homeboy.json", {"id": "shop", "baselines": {"trace": {"context_id": "shop", "metadata": {"spans": spans}}}}
    )
    assert shop.trace(*BOOT)[0] == 0
    shop.timed()
    assert shop.trace(*BOOT)[1]["baseline_comparison"]["reasons"] == ["`it` went from 10ms to 100ms"]


def test_a_rising_count_regresses(shop):
    counted = [{"id": "few", "kind": "count", "events": ["s.retry"], "max": 9}]
    shop.workload("emit s.retry", temporal_assertions=counted)
    shop.trace(*BOOT, "--baseline")
    shop.workload("emit s.retry; emit s.retry", temporal_assertions=counted)
    assert shop.trace(*BOOT)[1]["baseline_comparison"]["reasons"] == ["`few` went from 1.0 to 2.0"]


def test_a_corrupt_one_is_an_error(shop):
    shop.write("homeboy.json", json.dumps({"id": "shop", "baselines": {"trace": {"metadata": {"spans": 7}}}}))
    code, message = shop.trace(*BOOT)
    assert code == 2
    assert "homeboy.json: baselines.trace: metadata.spans" in message
    assert shop.trace(*BOOT, "--ignore-baseline")[0] == shop.trace(*BOOT, "--baseline")[0] == 0


def latency(shop, lengths, *options):
    """Runs requests of these lengths back to back, as the span `it` and under a bound that they keep."""
    bound = {"id": "quick", "kind": "latency-bound", "from": "s.a", "to": "s.b", "p95_ms": 9000}
    shop.requests(lengths, temporal_assertions=[bound])
    return shop.trace(*BOOT, *options)


def test_a_latency_has_the_margin_of_a_span_and_zero_can_regress(shop):
    latency(shop, [0], "--baseline")
    assert latency(shop, [20.1])[0] == 0
    assert latency(shop, [60])[1]["baseline_comparison"]["reasons"] == [
        "`it` went from 0ms to 60ms",
        "`quick` went from 0.0 to 60.0",
    ]


def test_a_span_that_repeats_is_held_to_its_median_and_its_tail(shop):
    shop.requests([100] * 10)
    shop.trace(*BOOT, "--baseline")
    shop.requests([100] * 9 + [400])
    code, data = shop.trace(*BOOT)
    comparison = data["baseline_comparison"]
    assert (code, comparison["reasons"]) == (1, ["`it p95` went from 100ms to 400ms"])
    assert (comparison["spans"][0]["current_duration_ms"], comparison["spans"][0]["regression"]) == (0, True)
    shop.requests([10] * 10)
    shop.trace(*BOOT, "--ratchet")
    shop.requests([100] * 10)
    assert "`it median` went from 10ms to 100ms" in shop.trace(*BOOT)[1]["baseline_comparison"]["reasons"]


def test_an_older_baseline_is_compared_by_nearest_pairs_and_says_so(shop):
    entry = {"metadata": {"spans": [{"id": "it", "duration_ms": 0}]}}
    shop.write("homeboy.json", {"id": "shop", "baselines": {"trace": {"scenarios": {"boot": entry}}}})
    shop.requests([300] * 10)
    code, data = shop.trace(*BOOT)
    assert (code, "save it again" in data["hints"][0]) == (0, True)


def test_a_slow_quarter_of_a_series_regresses(shop):
    shop.write("ms", "100\n100\n100\n1500\n" * 3)
    code, data = shop.trace(*BOOT, "--repeat", 12)
    assert (code, "in 3 of 12 runs" in data["baseline_comparison"]["reasons"][0]) == (1, True)


def test_an_assertion_that_has_lost_its_events_is_no_improvement(shop):
    one = {"id": "one", "kind": "max-concurrent", "track": ["s.open", "s.shut"], "max": 1}
    some = {"id": "some", "kind": "count", "events": ["s.tick"], "min": 1}
    shop.workload("emit s.open; emit s.tick", temporal_assertions=[one, some])
    shop.trace(*BOOT, "--baseline")
    shop.workload("emit s.tick; emit s.tick", temporal_assertions=[one, some])
    assert shop.trace(*BOOT, "--ratchet")[1]["baseline_comparison"]["reasons"] == [
        "`one` no longer has any event to judge"
    ]
    shop.workload("emit s.tick", temporal_assertions=[some])
    assert shop.trace(*BOOT)[1]["baseline_comparison"]["reasons"] == ["`one` is in the baseline, but was not judged"]


def test_a_run_with_nothing_to_save_says_so(shop):
    shop.workload("emit s.a")
    assert (shop.trace(*BOOT, "--baseline")[0], stored(shop)) == (2, 100)
