"""Timing, and the table."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple


class Row(NamedTuple):
    work: str
    ours: float
    beside: str
    theirs: float
    unit: str = "s"


def seconds(work: Callable[[], object], runs: int) -> float:
    """The median."""
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def twintrace(*arguments: object, says: str = "") -> str:
    """Runs the real command. A time means nothing if the answer is wrong, so the answer is checked."""
    command = [str(Path(sys.executable).with_name("twintrace")), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    if says not in result.stdout:
        sys.exit(f"{command} did not say {says!r}:\n{result.stdout}{result.stderr}")
    return result.stdout


def print_table(rows: Iterable[Row]) -> None:
    print("| Work | twintrace | Beside | | Ratio |\n|---|---|---|---|---|")
    for work, ours, beside, theirs, unit in rows:
        ratio = f"{ours / theirs:.3g}" if theirs else "-"
        print(f"| {work} | {ours:.4g} {unit} | {beside} | {theirs:.4g} {unit} | {ratio} |", flush=True)
