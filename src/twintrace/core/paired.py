"""Says whether B is worse than A, from pairs of runs, and may stop as soon as it knows.

Each question is a sequential test by betting. A pair has an outcome s, and the wealth W is the mean, over a few stakes
L, of the product of (1 + L s). While the mean of s is at most 0, W is a supermartingale, so by Ville's inequality it
reaches N with a chance under 1 / N, however often it is looked at.

Two bets can call a measure worse:

- On the median, s is the sign of B - A - margin.
- On the tail, s is 1 if B is several times A, -1 if A is several times B, and else 0. Ordinary pairs cost it nothing,
  so it sees a slow minority of runs, to which the median is blind.

The order within a pair is random, so for equal programs both outcomes are as likely as each other, whatever the noise.
With k measures each bet must reach 200 k, and false alarms stay under 1% in all.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from typing import Literal

import msgspec

from twintrace.core.statistics import median, median_interval, tidy, upper_tail

Verdict = Literal["slower", "faster", "within margin", "inconclusive"]
"""For a measure that is no time, `slower` means worse and `faster` better."""
Schedule = Literal["grouped", "interleaved"]
Measures = Mapping[str, float]

_STAKES = (0.25, 0.5, 0.75, 0.95)
_ODDS = 100
# Noise drowns the small factors, and only the small ones see a mild tail, so the bet is spread over all.
_TAIL_FACTORS = (1.2, 1.6, 2.5, 5)
# The share of slow runs that a pass rules out. A rarer one may never come up: a quarter already takes 20 pairs.
_TAIL_SHARE = 0.25
# Well under that share, so that chance seldom hides it, and low enough for ten pairs to outweigh one outlier.
_TAIL_SHARE_TO_PURSUE = 0.1
_PATIENT_PAIRS = 60
_MAX_PAIRS = 200
_TRIES_FOR_A_SAMPLE = 3


class Rules(msgspec.Struct, frozen=True):
    threshold_percent: float = 5
    min_delta: float = 0
    """The least change of a time that counts, in milliseconds, if that is more than its timer's resolution."""
    repeat: int | None = None
    """Exactly this many pairs, and more only to settle a suspected slowdown."""
    warmup: int = 1
    max_seconds: float = 600
    schedule: Schedule | None = None


class MeasureSpec(msgspec.Struct, frozen=True):
    """How the numbers of one name are to be read."""

    unit: str = "ms"
    resolution: float = 0
    """A difference of this much or less may be only rounding."""
    higher_is_better: bool = False
    is_judged: bool = True
    """One that is not is reported, and decides nothing."""


class Tail(msgspec.Struct, frozen=True):
    """How many pairs had one side worse than the other by a factor."""

    factor: float
    candidate_worse: int
    baseline_worse: int


class PairedResult(msgspec.Struct):
    id: str
    verdict: Verdict
    suspected: bool
    """Inconclusive, though the pairs point to a slowdown."""
    pairs: int
    baseline_median: float
    candidate_median: float
    median_ratio: float | None
    ratio_interval: tuple[float, float] | None
    samples: list[tuple[float, float]] = []
    """The baseline and the candidate of each pair, in order."""
    threshold_percent: float | None = None
    min_delta: float = 0
    unit: str = "ms"
    higher_is_better: bool = False
    tail: Tail | None = None
    """Set if the verdict or the suspicion rests on a minority of the runs."""
    pairs_needed: int | None = None
    """Set if it looks faster: the fewest pairs in all that could prove it."""

    @property
    def remark(self) -> str:
        """What the verdict and the medians leave unsaid, as a clause. It is empty if there is nothing."""
        if self.tail:
            return (
                f"the candidate was over {self.tail.factor:g} times worse in {self.tail.candidate_worse} of "
                f"{self.pairs} pairs, and the baseline in {self.tail.baseline_worse}"
            )
        if self.pairs_needed:
            gain = verdict_in_words("faster", self.unit)
            return f"it looks {gain}, which would take at least {self.pairs_needed} pairs to prove"
        return ""


def verdict_in_words(verdict: Verdict | None, unit: str) -> str:
    """Only a time is slower or faster."""
    words: dict[Verdict | None, str] = {} if unit == "ms" else {"slower": "worse", "faster": "better"}
    return words.get(verdict, verdict or "not judged")


def _sign(number: float) -> int:
    return (number > 0) - (number < 0)


class _Bet:
    def __init__(self) -> None:
        self.wins = self.losses = 0
        self.wealth = self.best = 1.0
        self._wealths = [1.0] * len(_STAKES)

    @property
    def lead(self) -> int:
        return self.wins - self.losses

    def is_significant(self, tests: int) -> bool:
        """By a plain sign test, as if the number of pairs had been fixed, among that many tests that share the 1%."""
        return self.lead > 0 and upper_tail(self.lead / math.sqrt(self.wins + self.losses)) < 1 / (_ODDS * tests)

    def add(self, outcome: float) -> None:
        if not outcome:
            return
        self.wins += outcome > 0
        self.losses += outcome < 0
        self._wealths = [wealth * (1 + stake * outcome) for wealth, stake in zip(self._wealths, _STAKES, strict=True)]
        self.wealth = sum(self._wealths) / len(_STAKES)
        self.best = max(self.best, self.wealth)


class _TailBets:
    """For one factor: a bet that the candidate is that much worse more often than the baseline, and one against."""

    def __init__(self, factor: float) -> None:
        self.factor = factor
        self.worse, self._rare = _Bet(), _Bet()

    def add(self, allowed: float, cost: float, floor: float) -> None:
        outcome = (cost > self.factor * allowed + floor) - (allowed > self.factor * cost + floor)
        self.worse.add(outcome)
        self._rare.add((_TAIL_SHARE - outcome) / (1 - _TAIL_SHARE))

    @property
    def is_ruled_out(self) -> bool:
        return self._rare.best >= _ODDS

    def leans(self, pairs: float) -> bool:
        return self.worse.lead > _TAIL_SHARE_TO_PURSUE * pairs

    def is_suspected(self, pairs: int, judged: int) -> bool:
        """Any machine has the odd outlier, so it takes two, and odds that noise on both sides would seldom give."""
        is_lopsided = self.worse.wins >= 4 * self.worse.losses or self.worse.is_significant(
            2 * judged * len(_TAIL_FACTORS)
        )
        return self.leans(pairs) and self.worse.lead >= 2 and is_lopsided


class PairedTest:
    """One measure's pairs. `judged` is always the number of measures that share the 1% of false alarms."""

    def __init__(self, threshold_percent: float, min_delta: float, measure: MeasureSpec | None = None) -> None:
        self.pairs: list[tuple[float, float]] = []
        self.measure = measure or MeasureSpec()
        self._percent = threshold_percent
        self._floor = max(self.measure.resolution, min_delta if self.measure.unit == "ms" else 0)
        self._slower, self._within, self._faster, self._slower_at_all = _Bet(), _Bet(), _Bet(), _Bet()
        self._tails = [_TailBets(factor) for factor in _TAIL_FACTORS]
        self._best_tail_wealth = 1.0

    def add(self, baseline: float, candidate: float) -> None:
        self.pairs.append((baseline, candidate))
        # A rate that falls by a factor is a time that rises by it, so the two only change places.
        old, new = (candidate, baseline) if self.measure.higher_is_better else (baseline, candidate)
        share = self._percent / 100
        excess = _sign(tidy(new - old - max(share * abs(old), self._floor)))
        self._slower.add(excess)
        # Exactly on the margin is within it. Otherwise a measure that is always 0 would never settle.
        self._within.add(-excess or 1)
        self._faster.add(_sign(tidy(old - new - max(share * abs(new), self._floor))))
        self._slower_at_all.add(_sign(new - old))
        for tail in self._tails:
            tail.add(max(0, old) * (1 + share), max(0, new), self._floor)
        tail_wealth = sum(tail.worse.wealth for tail in self._tails) / len(self._tails)
        self._best_tail_wealth = max(self._best_tail_wealth, tail_wealth)

    def is_slower(self, judged: int) -> bool:
        return max(self._slower.best, self._best_tail_wealth) >= 2 * _ODDS * judged

    def verdict(self, judged: int) -> Verdict:
        if self.is_slower(judged):
            return "slower"
        if self._has_suspect_tail(judged):
            return "inconclusive"
        if self._faster.best >= _ODDS * judged:
            return "faster"
        return "within margin" if self._within.best >= _ODDS else "inconclusive"

    def _has_suspect_tail(self, judged: int) -> bool:
        return any(tail.is_suspected(len(self.pairs), judged) for tail in self._tails)

    def _median_leans(self) -> bool:
        return self._slower.lead > 0 and self._within.best < _ODDS

    def _has_suspect_median(self, judged: int) -> bool:
        """On a noisy machine a bare majority is chance. It takes two pairs in three, or proof of some slowdown."""
        is_clear = self._slower.wins >= 2 * self._slower.losses or self._slower_at_all.is_significant(2 * judged)
        return self._median_leans() and is_clear

    def is_suspected(self, judged: int) -> bool:
        """Whether it would be wrong to pass it, if the pairs ended here."""
        return not self.is_slower(judged) and (self._has_suspect_median(judged) or self._has_suspect_tail(judged))

    def leans(self, judged: int) -> bool:
        """Whether more pairs than were planned might well prove it slower."""
        has_far_outlier = self._tails[-1].leans(len(self.pairs))
        return not self.is_slower(judged) and (
            self._median_leans() or self._has_suspect_tail(judged) or has_far_outlier
        )

    def tail_leans(self) -> bool:
        """Whether a tail has come up half as often as one that is pursued, and is not yet ruled out."""
        return any(tail.leans(len(self.pairs) / 2) and not tail.is_ruled_out for tail in self._tails)

    def is_open(self, judged: int) -> bool:
        """Whether any question about it is still unanswered."""
        verdict = self.verdict(judged)
        if verdict == "slower":
            return False
        may_be_faster = verdict == "within margin" and self._faster.lead > 0
        return verdict == "inconclusive" or may_be_faster or not all(tail.is_ruled_out for tail in self._tails)

    def _telling_tail(self, judged: int) -> Tail | None:
        if self._slower.lead > 0 or not (self.is_slower(judged) or self._has_suspect_tail(judged)):
            return None
        tail = max(self._tails, key=lambda each: (each.worse.wealth, each.factor))
        return Tail(tail.factor, tail.worse.wins, tail.worse.losses)

    def _pairs_needed(self, judged: int) -> int | None:
        is_unproved = self.verdict(judged) in ("inconclusive", "within margin") and not self.is_suspected(judged)
        if not is_unproved or self._faster.wins <= 2 * self._faster.losses:
            return None
        bet, pairs = deepcopy(self._faster), len(self.pairs)
        while bet.best < _ODDS * judged:
            bet.add(1)
            pairs += 1
        return pairs

    def result(self, name: str, judged: int) -> PairedResult:
        ratios = sorted(round(candidate / baseline, 6) for baseline, candidate in self.pairs if baseline > 0)
        medians = [tidy(median(sorted(side))) for side in zip(*self.pairs, strict=True)]
        return PairedResult(
            name,
            self.verdict(judged),
            self.is_suspected(judged),
            len(self.pairs),
            medians[0],
            medians[1],
            tidy(median(ratios)) if ratios else None,
            median_interval(ratios),
            samples=[(tidy(baseline), tidy(candidate)) for baseline, candidate in self.pairs],
            threshold_percent=self._percent,
            min_delta=self._floor,
            unit=self.measure.unit,
            higher_is_better=self.measure.higher_is_better,
            tail=self._telling_tail(judged),
            pairs_needed=self._pairs_needed(judged),
        )


def run_pairs(
    run: Callable[[int, bool], Measures],
    rules: Rules,
    *,
    toss: Callable[[], bool],
    clock: Callable[[], float],
    describe: Callable[[str], MeasureSpec] = lambda name: MeasureSpec(),
) -> list[PairedResult]:
    """Runs pairs until every judged measure is settled, or the rules say to stop.

    `run` takes the side, 0 or 1, and whether it is only a warm-up. It gives nothing for a run that went wrong.
    `describe` is asked about a measure when the first pair has it on both sides.
    """
    for _ in range(rules.warmup):
        run(0, True)
        run(1, True)
    # From here, since a warm-up may have had to build or to fill a cache.
    deadline = clock() + rules.max_seconds
    tests: dict[str, PairedTest] = {}
    judged: list[PairedTest] = []
    for done, (baseline, candidate) in enumerate(_pairs(run, rules, toss), 1):
        for name in filter(candidate.__contains__, baseline):
            if name not in tests:
                tests[name] = PairedTest(rules.threshold_percent, rules.min_delta, describe(name))
            tests[name].add(baseline[name], candidate[name])
        judged = [test for test in tests.values() if test.measure.is_judged]
        if done < (rules.repeat or (0 if judged else _TRIES_FOR_A_SAMPLE)):
            continue
        if done >= _MAX_PAIRS or clock() >= deadline or not _needs_more(judged, done, rules):
            break
    return [test.result(name, max(1, len(judged))) for name, test in tests.items()]


def _needs_more(tests: list[PairedTest], done: int, rules: Rules) -> bool:
    judged = len(tests)
    if any(test.is_slower(judged) for test in tests):
        # The outcome is known. More pairs can only name what else got worse.
        return done < _PATIENT_PAIRS and any(test.is_suspected(judged) for test in tests)
    if any(test.leans(judged) for test in tests):
        return True
    if rules.repeat:
        return False
    return any(test.is_open(judged) if done < _PATIENT_PAIRS else test.tail_leans() for test in tests)


def _pairs(
    run: Callable[[int, bool], Measures], rules: Rules, toss: Callable[[], bool]
) -> Iterator[tuple[Measures, Measures]]:
    if rules.schedule == "grouped":
        baselines = [run(0, False) for _ in range(rules.repeat or 1)]
        yield from ((baseline, run(1, False)) for baseline in baselines)
    while True:
        if rules.schedule == "interleaved" or toss():
            yield run(0, False), run(1, False)
        else:
            candidate = run(1, False)
            yield run(0, False), candidate


def exit_code(results: list[PairedResult]) -> int:
    """A suspicion that was never settled has proved nothing, and so is no pass."""
    if any(each.verdict == "slower" for each in results):
        return 1
    return 2 if any(each.suspected for each in results) else 0
