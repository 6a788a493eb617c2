"""Says whether B is slower than A, from pairs of runs, and may stop as soon as it knows.

For each pair, s is the sign of B - A - margin. The wealth W is the mean, over a few stakes L, of the product of
(1 + L s). If B is not slower by the margin, W is a supermartingale, so by Ville's inequality it reaches 100 k with a
chance under 1 / (100 k), however often it is looked at. With k measures, false alarms stay under 1% in all.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Literal

import msgspec

from twintrace.core.statistics import median, median_interval, tidy

Verdict = Literal["slower", "faster", "within margin", "inconclusive"]
Schedule = Literal["grouped", "interleaved"]
Measures = Mapping[str, float]

_STAKES = (0.25, 0.5, 0.75, 0.95)
_ODDS = 100
_PATIENT_PAIRS = 60
_MOST_PAIRS = 200
_TRIES_FOR_A_SAMPLE = 3


class Rules(msgspec.Struct, frozen=True):
    threshold_percent: float = 5
    min_delta: float = 0
    repeat: int | None = None
    """Exactly this many pairs, and more only to settle a suspected slowdown."""
    warmup: int = 1
    max_seconds: float = 600
    schedule: Schedule | None = None


class PairedResult(msgspec.Struct):
    id: str
    verdict: Verdict
    suspected: bool
    """Inconclusive, with more pairs slower than not."""
    pairs: int
    baseline_median: float
    candidate_median: float
    median_ratio: float | None
    ratio_interval: tuple[float, float] | None
    samples: list[tuple[float, float]] = []
    """The baseline and the candidate of each pair, in order."""
    threshold_percent: float | None = None
    min_delta: float = 0


class _Bet:
    def __init__(self) -> None:
        self.signs = 0
        self.best = 1.0
        self._wealths = [1.0] * len(_STAKES)

    def add(self, excess: float) -> None:
        sign = (excess > 0) - (excess < 0)
        self.signs += sign
        self._wealths = [wealth * (1 + stake * sign) for wealth, stake in zip(self._wealths, _STAKES, strict=True)]
        self.best = max(self.best, sum(self._wealths) / len(_STAKES))


class PairedTest:
    def __init__(self, threshold_percent: float, min_delta: float) -> None:
        self.pairs: list[tuple[float, float]] = []
        self._percent = threshold_percent
        self._share = threshold_percent / 100
        self._min_delta = min_delta
        self._slower, self._within, self._faster = _Bet(), _Bet(), _Bet()

    def add(self, baseline: float, candidate: float) -> None:
        self.pairs.append((baseline, candidate))
        excess = tidy(candidate - baseline - max(self._share * baseline, self._min_delta))
        self._slower.add(excess)
        # Exactly on the margin is within it. Otherwise a measure that is always 0 would never settle.
        self._within.add(-excess or 1)
        self._faster.add(tidy(baseline - candidate - max(self._share * candidate, self._min_delta)))

    def verdict(self, judged: int) -> Verdict:
        if self._slower.best >= _ODDS * judged:
            return "slower"
        if self._faster.best >= _ODDS * judged:
            return "faster"
        return "within margin" if self._within.best >= _ODDS else "inconclusive"

    def is_suspected(self, judged: int) -> bool:
        return self.verdict(judged) == "inconclusive" and self._slower.signs > 0

    def is_open(self, judged: int) -> bool:
        verdict = self.verdict(judged)
        return verdict == "inconclusive" or (verdict == "within margin" and self._faster.signs > 0)

    def result(self, name: str, judged: int) -> PairedResult:
        ratios = sorted(round(candidate / baseline, 6) for baseline, candidate in self.pairs if baseline > 0)
        medians = [tidy(median(sorted(side))) for side in zip(*self.pairs, strict=True)]
        ratio = tidy(median(ratios)) if ratios else None
        verdict, suspected = self.verdict(judged), self.is_suspected(judged)
        return PairedResult(
            name,
            verdict,
            suspected,
            len(self.pairs),
            medians[0],
            medians[1],
            ratio,
            median_interval(ratios),
            samples=[(tidy(baseline), tidy(candidate)) for baseline, candidate in self.pairs],
            threshold_percent=self._percent,
            min_delta=self._min_delta,
        )


def run_pairs(
    run: Callable[[int, bool], Measures],
    rules: Rules,
    *,
    toss: Callable[[], bool],
    clock: Callable[[], float],
    focus: Collection[str] = (),
    min_deltas: Measures | None = None,
) -> list[PairedResult]:
    """`run` takes the side, 0 or 1, and whether it is only a warm-up. It gives nothing for a run that went wrong."""
    deadline = clock() + rules.max_seconds
    for _ in range(rules.warmup):
        run(0, True), run(1, True)
    tests: dict[str, PairedTest] = {}
    for done, (baseline, candidate) in enumerate(_pairs(run, rules, toss), 1):
        for name in (name for name in baseline if name in candidate and (not focus or name in focus)):
            test = tests.setdefault(
                name, PairedTest(rules.threshold_percent, (min_deltas or {}).get(name, rules.min_delta))
            )
            test.add(baseline[name], candidate[name])
        if done < (rules.repeat or (0 if tests else _TRIES_FOR_A_SAMPLE)):
            continue
        patient = not rules.repeat and done < _PATIENT_PAIRS
        going = any(test.is_open(len(tests)) if patient else test.is_suspected(len(tests)) for test in tests.values())
        if not going or done >= _MOST_PAIRS or clock() >= deadline:
            break
    return [test.result(name, len(tests)) for name, test in tests.items()]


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
    return (
        1 if any(each.verdict == "slower" for each in results) else 2 if any(each.suspected for each in results) else 0
    )
