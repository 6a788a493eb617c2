"""Judging runs that were not made in pairs: two saved series, or a run against its saved baseline.

The machine may have changed between them, and nothing can cancel that, so the margin has a floor.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from twintrace.core.paired import Verdict
from twintrace.core.statistics import tidy, upper_tail

MIN_DELTA_MS = 50
"""Homeboy's floor."""

# With one run in twenty an outlier, equal series have three such runs, and a fifth of all, in under 1% of cases.
_TAIL_RUNS, _TAIL_SHARE, _TAIL_FACTOR = 3, 0.2, 1.5
_SIGNIFICANCE = 0.01
# Short of that, a later run that is the slower in three couples of four is still no pass.
_SUSPECT_SHARE = 0.75


def exceeds_margin(before: float, after: float, threshold_percent: float, min_delta: float) -> bool:
    return tidy(after - before - max(min_delta, abs(before) * threshold_percent / 100)) > 0


def count_slow_runs(slowest_before: float, after: Sequence[float], min_delta: float) -> int:
    """How many runs are far slower than any before, or 0 if they are so few that they may be outliers."""
    slow = sum(each > _TAIL_FACTOR * slowest_before + min_delta for each in after)
    return slow if slow >= max(_TAIL_RUNS, _TAIL_SHARE * len(after)) else 0


def judge_separation(before: Sequence[float], after: Sequence[float]) -> Verdict:
    """Whether the later samples stand above the earlier ones by more than their scatter, by the Mann-Whitney test.

    A few samples can never be significant, so it is also enough that they do not overlap.
    """
    ordered, couples = sorted(before), len(before) * len(after)
    higher = sum(bisect_left(ordered, each) + bisect_right(ordered, each) for each in after) / 2
    deviation = math.sqrt(couples * (len(before) + len(after) + 1) / 12)
    if higher == couples or upper_tail((higher - couples / 2) / deviation) < _SIGNIFICANCE:
        return "slower"
    return "inconclusive" if higher >= _SUSPECT_SHARE * couples else "within margin"
