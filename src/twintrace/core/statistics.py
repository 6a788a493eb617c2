"""The summaries that reports use. Each takes samples that are already sorted."""

import math
from collections.abc import Sequence


def tidy(number: float) -> float:
    """Without the noise that subtracting floats leaves."""
    return number if isinstance(number, int) else round(number, 6)


def median(ordered: Sequence[float]) -> float:
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def median_duration(ordered: Sequence[float]) -> float:
    """Whole milliseconds give a whole median, rounded down, as in Homeboy."""
    low, high = ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2]
    return (low + high) // 2 if isinstance(low + high, int) else tidy((low + high) / 2)


def nearest_rank(ordered: Sequence[float], percent: int) -> float:
    return ordered[-(-len(ordered) * percent // 100) - 1]


def interpolated(ordered: Sequence[float], percent: float) -> float:
    """R-7."""
    rank = (len(ordered) - 1) * percent / 100
    low, high = ordered[math.floor(rank)], ordered[math.ceil(rank)]
    return round(float(low + (high - low) * (rank % 1)), 6)


def upper_tail(deviations: float) -> float:
    """The chance that a normal variable is more than this many standard deviations above its mean."""
    return math.erfc(deviations / math.sqrt(2)) / 2


def median_interval(ordered: Sequence[float]) -> tuple[float, float] | None:
    """Holds the true median 95% of the time, whatever the distribution. That takes at least six samples."""
    size, outside, tail = len(ordered), 0, 1
    while 40 * tail <= 2**size:
        outside += 1
        tail += math.comb(size, outside)
    return (ordered[outside - 1], ordered[size - outside]) if outside else None
