"""A suite of 100 different scenarios on the demo's two builds."""

import json
import random
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from measure import Row, seconds, twintrace
from replaying import BROKEN, GOOD, SESSION

FAILING = 10


def _visit(chance: random.Random, resizes: bool) -> Iterator[dict[str, Any]]:
    """Opens the panel, and works in it."""
    yield {"type": "activate", "target": "trigger", "requests": {"panel": "open"}}
    for _ in range(chance.randint(1, 3)):
        if chance.random() < 0.6:
            yield {"type": "type", "target": "name", "text": chance.choice([" v2", " copy", " final", " (old)"])}
        else:
            yield {"type": "press", "key": "Tab"}
            yield {"type": "press", "key": "Shift+Tab"}
    if resizes:
        yield {"type": "resize", "width": chance.choice([760, 820, 1020, 1180]), "height": 640}


def scenario(number: int) -> dict[str, Any]:
    """Two or three visits. The candidate's bug needs a resize before the last, which one scenario in ten has."""
    chance = random.Random(number)
    visits, steps = chance.randint(2, 3), []
    for visit in range(1, visits + 1):
        resizes = chance.random() < 0.5 if visit == visits else visit == 1 and number % (100 // FAILING) == 0
        steps += _visit(chance, resizes)
        closing = [{"type": "activate", "target": "done"}, {"type": "press", "key": "Escape", "target": "name"}]
        steps.append(chance.choice(closing) | {"requests": {"panel": "closed"}})
    at = 0
    for step in steps:
        step["at"], at = at, at + chance.randrange(400, 600, 10)
    return json.loads(SESSION.read_text()) | {"description": f"{visits} visits to the panel.", "actions": steps}


def write_suite(folder: Path) -> list[Path]:
    texts = [json.dumps(scenario(number)) for number in range(100)]
    if len(set(texts)) < len(texts):
        sys.exit("two of the scenarios are the same")
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"session-{number:02}.json" for number in range(100)]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return paths


def hundred(work: Path) -> Iterator[Row]:
    """Beside it is the shell loop that a suite replaces, which is also spared the pictures of what passes."""
    paths = write_suite(work / "hundred")
    builds = ("--baseline", GOOD, "--candidate", BROKEN)

    def one_by_one() -> None:
        for number, path in enumerate(paths):
            fails = number % (100 // FAILING) == 0
            options = ["--out", work / "one", *["--no-screenshots"] * (not fails)]
            twintrace("run", path, *builds, *options, says="REGRESSION" if fails else "PASS")

    says = f"Of 100 scenarios, {FAILING} failed and {100 - FAILING} passed."
    ours = seconds(partial(twintrace, "run", work / "hundred", *builds, "--out", work / "suite", says=says), 1)
    given = f"100 scenarios, of which {FAILING} fail and are filmed"
    yield Row("`run` of a suite", given, ours, "One `run` for each", seconds(one_by_one, 1))


SECTIONS = {"suite": hundred}
