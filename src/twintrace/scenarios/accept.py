"""Marking built-in findings as known, so that they fail no run."""

from pathlib import Path

from msgspec.structs import replace

from twintrace.model.base import encode
from twintrace.model.exploration import Acceptance, Accepted
from twintrace.scenarios.folders import (
    runs_in,
)
from twintrace.scenarios.inputs import DEFAULT_ACCEPTED, load_accepted
from twintrace.system.files import write_atomically


def accept(folder: Path, accepted: Path = DEFAULT_ACCEPTED) -> list[Acceptance]:
    """Adds the built-in findings of a run, a suite or an exploration to the `accepted` file, and returns them.

    A leak that was accepted before, and has grown, gets its new amount.
    """
    comparisons = [run.comparison("original") for run in runs_in(folder)]
    file = load_accepted(accepted) if accepted.exists() else Accepted(schema="twintrace.accepted/1", accepted=[])
    entries = {each.fingerprint: each for each in file.accepted}
    added: dict[str, Acceptance] = {}
    for violation in (each for one in comparisons for each in one.introduced + one.vanished if each.built_in):
        fingerprint, known = violation.fingerprint, entries.get(violation.fingerprint)
        if not known or (violation.amount or 0) > (known.amount or 0):
            note = known.note if known else violation.sentence
            entries[fingerprint] = added[fingerprint] = Acceptance(
                fingerprint=fingerprint, note=note, amount=violation.amount
            )
    write_atomically(accepted, encode(replace(file, accepted=list(entries.values()))))
    return list(added.values())
