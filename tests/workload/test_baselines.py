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
