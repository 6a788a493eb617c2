"""Whether more of a metric is better or worse. It comes from the user or from a plain name, and is never a guess."""

import re
from collections.abc import Iterable

from twintrace.model.errors import InvalidError

_DIRECTIONS = {"higher": True, "lower": False}
_RATE = re.compile(r"\b(throughput|bandwidth|[rqtf]ps|iops|[kmg]bps|per (s|sec|second|ms|min|minute|hour))\b")
_TIME = re.compile(r"\b(latency|duration|elapsed|time|ns|us|ms|millis|milliseconds|secs?|seconds)\b")
_FAULT = re.compile(r"\b(errors?|failures?|failed|retries|timeouts|miss|misses|dropped|drops|leaks?|leaked)\b")
_COST = re.compile(r"\b(memory|rss|heap|allocs|allocations|cpu|cycles|instructions|size|bytes|[kmg]i?b|queries)\b")
# These turn a name round, as in `idle_ms`, or make it a setting or a moment and not a result, as in `timeout_ms`.
_UNCLEAR = re.compile(
    r"\b(idle|free|available|remaining|left|saved|savings|uptime|up|between|without|no|speedup|score|ratio|hits?"
    r"|processed|served|timeout|deadline|budget|limit|interval|window|target|batch|pool|sample|unix|epoch|at)\b"
)


def _words(name: str) -> str:
    """`reqsPerSec`, `reqs_per_sec` and `reqs/sec` all give `reqs per sec`."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z]{2})(?=[A-Z])", " ", name).replace("/", " per ")
    return " ".join(re.findall(r"[a-z]+", spaced.lower()))


def is_higher_better(name: str) -> bool | None:
    """None if the name does not plainly say."""
    words = _words(name)
    if _UNCLEAR.search(words):
        return None
    if _FAULT.search(words):
        return False
    if _RATE.search(words):
        # Bytes or queries a second are work done. Allocations or milliseconds a second could be either.
        rest = re.sub(r"\b(queries|bytes|[kmg]i?b)\b", "", _RATE.sub("", words))
        return None if _COST.search(rest) or _TIME.search(rest) else True
    # With time below the line, as in `rows_per_cpu_second`, it is a rate of some kind.
    if _TIME.search(words.partition(" per ")[2]):
        return None
    cost = words.partition(" per ")[0]
    return False if _TIME.search(cost) or _COST.search(cost) else None


def is_speed(name: str) -> bool:
    """Whether the name plainly says that it is a time or a rate."""
    words = _words(name)
    return is_higher_better(name) is not None and bool(_RATE.search(words) or _TIME.search(words))


def parse_focus_metrics(texts: Iterable[str]) -> dict[str, bool]:
    """From `NAME`, `NAME:higher` or `NAME:lower`: for each name, whether higher is better."""
    metrics: dict[str, bool] = {}
    for text in texts:
        name, _, word = text.rpartition(":")
        name, direction = (name, _DIRECTIONS[word]) if name and word in _DIRECTIONS else (text, is_higher_better(text))
        if direction is None:
            raise InvalidError(
                f"--focus-metric {name}: its name does not say whether more is better; "
                f"write {name}:higher or {name}:lower for the better direction"
            )
        if metrics.setdefault(name, direction) != direction:
            raise InvalidError(f"--focus-metric {name} is given with both directions")
    return metrics
