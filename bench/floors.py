"""Commands to time, and timing one beside its peer or its floor."""

import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial

from measure import Row, seconds, twintrace

Work = Callable[[], object]


def ours(*words: object, says: str) -> Work:
    return partial(twintrace, *words, says=says)


def program(*words: object, says: str = "") -> Work:
    def work() -> None:
        result = subprocess.run(list(map(str, words)), capture_output=True, text=True, errors="replace")
        if says not in result.stdout or (result.returncode and not says):
            sys.exit(f"{words} exited with {result.returncode}, and said:\n{result.stdout}{result.stderr}")

    return work


def shell(script: str, says: str = "") -> Work:
    return program("sh", "-ec", script, says=says)


def python(script: str, *arguments: object, says: str = "") -> Work:
    return program(sys.executable, "-c", script, *arguments, says=says)


def in_turn(*works: Work) -> Work:
    return lambda: [work() for work in works]


def medians(works: tuple[Work, ...], runs: int) -> list[float]:
    """By turns, so that whatever else the machine does slows all alike."""
    rounds = [[seconds(work, 1) for work in works] for _ in range(runs)]
    return list(map(statistics.median, zip(*rounds, strict=True)))


def compared(feature: str, given: str, work: Work, beside: str, other: Work, runs: int = 5) -> Row:
    one, two = medians((work, other), runs)
    return Row(feature, given, one, beside, two)


def beside_starting(feature: str, given: str, *works: Work) -> Row:
    """For commands that have next to nothing to do. Of several, it gives the slowest."""
    floor, *times = medians((python("import click, msgspec, sqlite3"), *works), 7)
    return Row(
        feature + ", the slowest" * (len(works) > 1), given, max(times), "Python with click, msgspec and sqlite3", floor
    )
