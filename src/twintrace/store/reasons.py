"""Saying in one sentence why recorded work failed."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from twintrace.model.errors import InvalidError
from twintrace.model.records import Record
from twintrace.system.files import read_bytes

# A row of a table, and not a log.
_MAX_CHARACTERS = 300


class _Envelope(msgspec.Struct):
    """What a kept run of a workload says about itself."""

    status: str
    failure: str | None = None
    summary: str | None = None


def as_sentence(text: str) -> str:
    line = text.strip().partition("\n")[0].strip()
    if len(line) > _MAX_CHARACTERS:
        return f"{line[:_MAX_CHARACTERS]}…"
    return line if line.endswith((".", "!", "?")) else f"{line.rstrip(':')}."


def stated_reason(record: Record) -> str | None:
    """What the record itself says. An error comes first, since it may have followed the verdict."""
    for text in (record.details.get("error"), record.details.get("sentence")):
        if isinstance(text, str) and text.strip():
            return as_sentence(text)
    # That of a job which has ended is its last word, but that of a run is only where it had got to.
    if record.progress and record.source in ("daemon.jobs-json", "runner.session"):
        return as_sentence(record.progress)
    return None


def kept_runs(artifacts: Path) -> Iterator[tuple[Path, str | None]]:
    """The folder of each kept run of a workload, in order, and why it did not pass, if it did not."""
    files = (Path(parent, "trace.json") for parent, _, names in os.walk(artifacts) if "trace.json" in names)
    for file in sorted(files, key=lambda path: (len(str(path)), path)):
        reason = None
        # One that is too large to read in passing, or is damaged, says nothing.
        with suppress(InvalidError, msgspec.DecodeError):
            reason = _failure_of(msgspec.json.decode(read_bytes(file), type=_Envelope))
        yield file.parent, reason


def _failure_of(envelope: _Envelope) -> str | None:
    if envelope.status == "pass":
        return None
    cause = envelope.failure or envelope.summary
    return f"The workload did not pass: {cause}" if cause else f"The workload's status was {envelope.status}"


def workload_reason(artifacts: Path) -> str | None:
    """Why a command that ran workloads failed, as far as its kept runs show."""
    runs = 0
    for _, reason in kept_runs(artifacts):
        if reason:
            return reason
        runs += 1
    return "No run of the workload failed, but a comparison or a guardrail did" if runs else None
