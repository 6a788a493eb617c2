from itertools import count
from random import Random

import pytest

from twintrace.core.paired import Rules, exit_code, run_pairs


def simulate(seed, slowdown, jitter, rules=Rules(), order=None):
    """A machine whose speed drifts by 10% over a comparison, and on which 5% of runs take twice as long."""
    random, runs = Random(seed), count()

    def run(side, is_warmup):
        if order is not None and not is_warmup:
            order.append(side)
        drift, spike = 1 + 0.1 * min(1, next(runs) / 40), 2 if random.random() < 0.05 else 1
        return {"span": 1000 * (1 + slowdown * side) * drift * spike * random.lognormvariate(0, jitter)}

    return run_pairs(run, rules, toss=lambda: random.random() < 0.5, clock=lambda: 0)


def share(verdict, slowdown, jitter, trials):
    return sum(simulate(seed, slowdown, jitter)[0].verdict == verdict for seed in range(trials)) / trials


@pytest.mark.parametrize("jitter", [0.05, 0.2])
def test_equal_builds_are_hardly_ever_called_slower(jitter):
    assert share("slower", 0, jitter, 1000) < 0.01


def test_a_tenth_slower_is_caught():
    assert share("slower", 0.1, 0.05, 400) >= 0.95


def test_faster_and_within_margin():
    assert share("faster", -0.3, 0.05, 50) == 1
    assert share("within margin", 0, 0.01, 50) == 1
    intervals = [simulate(seed, 0.5, 0.02)[0].ratio_interval for seed in range(200)]
    assert sum(low < 1.5 < high for low, high in intervals) >= 180


@pytest.mark.parametrize(
    ("schedule", "expected"), [("grouped", [0, 0, 0, 1, 1, 1]), ("interleaved", [0, 1, 0, 1, 0, 1])]
)
def test_a_fixed_number_of_pairs_in_a_given_order(schedule, expected):
    simulate(0, -0.5, 0.01, Rules(repeat=3, schedule=schedule), order := [])
    assert order == expected


def test_a_suspicion_is_settled_past_the_repeat_and_an_unsettled_one_is_no_pass():
    (result,) = simulate(0, 0.5, 0.01, Rules(repeat=2))
    assert (result.verdict, result.pairs > 2, exit_code([result])) == ("slower", True, 1)
    (result,) = simulate(0, 0.5, 0.01, Rules(repeat=2, max_seconds=0))
    assert (result.verdict, exit_code([result])) == ("inconclusive", 2)
