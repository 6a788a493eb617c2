"""Timing, and the table."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

HEADING = "| Feature | Input | twintrace | Peer or floor | | Ratio |\n|---|---|---|---|---|---|"


class Row(NamedTuple):
    """Less is better in every row."""

    feature: str
    input: str
    ours: float
    beside: str
    theirs: float
    unit: str = "s"

    def __str__(self) -> str:
        ours, theirs = (f"{_rounded(figure, 3)} {self.unit}".strip() for figure in (self.ours, self.theirs))
        ratio = _rounded(self.ours / self.theirs, 2) if self.theirs else "-"
        return f"| {self.feature} | {self.input} | {ours} | {self.beside} | {theirs} | {ratio} |"


def _rounded(figure: float, digits: int) -> str:
    return f"{float(f'{figure:.{digits}g}'):,g}"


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
