"""The paired test on a simulated machine. docs/measurements.md gives these counts."""

from collections import Counter
from itertools import count
from random import Random

import pytest

from twintrace.core.paired import MeasureSpec, Rules, exit_code, run_pairs
from twintrace.core.unpaired import count_slow_runs, judge_separation


def simulate(seed, slowdown=0, jitter=0.05, rules=Rules(), order=None, memory=0, quarter=1):
    """The machine's speed drifts by 10% over a comparison, and one run in twenty stalls, with no bound on how long.

    A `slowdown`, and the factor by which a `quarter` of the runs is slow, are spent waiting, so only wall time has them.
    """
    random, runs = Random(seed), count()

    def run(side, is_warmup):
        if order is not None and not is_warmup:
            order.append(side)
        drift = 1 + 0.1 * min(1, next(runs) / 40)
        stall = 1.5 * random.paretovariate(1.5) if random.random() < 0.05 else 1
        change = (1 + slowdown) * (quarter if random.random() < 0.25 else 1) if side else 1
        return {
            "wall": 1000 * change * drift * stall * random.lognormvariate(0, jitter),
            "cpu": 900 * drift * random.lognormvariate(0, jitter),
            "memory": 50 * (1 + memory * side) * random.lognormvariate(0, 0.02),
        }

    return run_pairs(run, rules, toss=lambda: random.random() < 0.5, clock=lambda: 0)


def exit_codes(trials, **conditions):
    return Counter(exit_code(simulate(seed, **conditions)) for seed in range(trials))


def compare(baseline, candidate, measure=None, rules=Rules()):
    """Each side is a function of the run's number."""
    numbers = (count(), count())

    def run(side, is_warmup):
        return {"it": (baseline, candidate)[side](next(numbers[side]))}

    return run_pairs(run, rules, toss=lambda: True, clock=lambda: 0, describe=lambda _: measure or MeasureSpec())[0]


@pytest.mark.parametrize("jitter", [0.05, 0.5])
def test_equal_programs_pass_on_all_their_measures_together(jitter):
    assert exit_codes(500, jitter=jitter)[0] > 0.99 * 500


@pytest.mark.parametrize("change", [{"slowdown": 0.1}, {"memory": 0.1}, {"quarter": 2}, {"quarter": 15}], ids=str)
def test_a_regression_is_caught(change):
    assert exit_codes(200, **change)[1] >= 0.95 * 200


def test_faster_and_within_margin():
    assert {simulate(seed, -0.3)[0].verdict for seed in range(30)} == {"faster"}
    assert {simulate(seed, jitter=0.01)[0].verdict for seed in range(30)} == {"within margin"}
    intervals = [simulate(seed, 0.5, 0.02)[0].ratio_interval for seed in range(200)]
    assert sum(low < 1.5 < high for low, high in intervals) >= 180


@pytest.mark.parametrize("usual", [200, 50])
def test_a_slow_minority_is_slower_even_if_the_rest_is_faster(usual):
    result = compare(lambda n: 200, lambda n: 3000 if n % 4 == 3 else usual)
    assert (result.verdict, result.candidate_median, result.tail.baseline_worse) == ("slower", usual, 0)
    assert f"over 5 times worse in {(result.pairs + 1) // 4} of {result.pairs} pairs" in result.remark


def test_one_outlier_is_no_tail():
    assert compare(lambda n: 200, lambda n: 3000 if n == 2 else 200).verdict == "within margin"


@pytest.mark.parametrize(("rate", "verdict"), [(100, "slower"), (970, "within margin"), (2000, "faster")])
def test_a_rate_is_worse_when_it_falls(rate, verdict):
    assert compare(lambda n: 1000, lambda n: rate, MeasureSpec("", higher_is_better=True)).verdict == verdict


def test_the_floor_is_the_resolution_and_a_negative_number_has_a_margin_too():
    assert [compare(lambda n: 2, lambda n, ms=ms: ms, MeasureSpec("ms", 1)).verdict for ms in (3, 4)] == [
        "within margin",
        "slower",
    ]
    assert compare(lambda n: -100, lambda n: -100, MeasureSpec("")).verdict == "within margin"


def test_a_gain_that_five_pairs_cannot_prove_says_how_many_would():
    few = compare(lambda n: 100, lambda n: 10, rules=Rules(repeat=5))
    assert (few.verdict, few.pairs, exit_code([few])) == ("inconclusive", 5, 0)
    verdicts = [compare(lambda n: 100, lambda n: 10, rules=Rules(repeat=few.pairs_needed + more)) for more in (-1, 0)]
    assert [each.verdict for each in verdicts] == ["inconclusive", "faster"]


def test_saved_samples_must_stand_out_of_their_scatter():
    before = [100, 300, 500, 700, 900]
    assert [judge_separation(before, [each + rise for each in before]) for rise in (100, 500, 900)] == [
        "within margin",
        "inconclusive",
        "slower",
    ]
    assert [count_slow_runs(100, [100] * 9 + [900] * slow, 50) for slow in (2, 3)] == [0, 3]


@pytest.mark.parametrize(
    ("schedule", "expected"), [("grouped", [0, 0, 0, 1, 1, 1]), ("interleaved", [0, 1, 0, 1, 0, 1])]
)
def test_a_fixed_number_of_pairs_in_a_given_order(schedule, expected):
    order = []
    simulate(0, -0.5, 0.01, Rules(repeat=3, schedule=schedule), order)
    assert order == expected


def test_a_suspicion_is_settled_past_the_repeat_and_an_unsettled_one_is_no_pass():
    result = simulate(0, 0.5, 0.01, Rules(repeat=2))[0]
    assert (result.verdict, result.pairs > 2, exit_code([result])) == ("slower", True, 1)
    result = simulate(0, 0.5, 0.01, Rules(repeat=2, max_seconds=0))[0]
    assert (result.verdict, exit_code([result])) == ("inconclusive", 2)
