"""Printing what a job printed, and how it stands."""

import codecs
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

import click

from twintrace.cli.output import echo, echo_json
from twintrace.core.display import harmless
from twintrace.model.cluster_requests import Stream
from twintrace.model.errors import InvalidError
from twintrace.model.records import ACTIVE, Record

follow_option = click.option("--follow", "-f", is_flag=True, help="Go on until the job has ended.")


def _sink(stream: TextIO) -> Callable[[bytes], None]:
    """A pipe gets the very bytes. A terminal gets nothing that could steer it."""
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def write(content: bytes) -> None:
        if stream.isatty():
            content = harmless(decoder.decode(content)).encode()
        stream.buffer.write(content)
        stream.buffer.flush()

    return write


def sinks() -> dict[Stream, Callable[[bytes], object]]:
    """Progress comes before the result."""
    return {"stderr": _sink(sys.stderr), "stdout": _sink(sys.stdout)}


def standing(job: Record) -> str:
    code = job.details.get("exit_code")
    words = f"is {job.state}" if job.state in (*ACTIVE, "stale", "cancelled") else job.state
    return f"Job {job.id} {words}" + (f" with exit code {code}." if code else ".") + f" {job.progress or ''}".rstrip()


def exit_as(job: Record) -> None:
    """As the command did. One that never came to its end gave no verdict."""
    if not isinstance(code := job.details.get("exit_code"), int):
        raise InvalidError(standing(job))
    sys.exit(code)


def print_cancelled(job: Record) -> None:
    echo(standing(job))
    sys.exit(job.state in ACTIVE)


def print_started(job: str, runner: str | None, next_step: str, *, as_json: bool) -> None:
    """Only the id goes to standard output, for a script to take."""
    group, target = ("runner job", f"{runner} {job}") if runner else ("daemon", job)
    commands = {
        "watch": f"twintrace activity watch {job}",
        next_step: f"twintrace {group} {next_step} {target}" + (" --follow" if next_step == "logs" else ""),
        "cancel": f"twintrace {group} cancel {target}",
    }
    if as_json:
        actions = [{"label": label, "command": command} for label, command in commands.items()]
        echo_json({"schema": "twintrace.detached/1", "job_id": job, "runner_id": runner, "next_actions": actions})
        return
    echo(job)
    for label, command in commands.items():
        echo(f"{label}: {command}", error=True)


@contextmanager
def cancelling(cancel: Callable[[], Record], afterwards: str = "") -> Iterator[None]:
    """Ctrl-C ends the job that is being waited for. A lost terminal does not."""
    try:
        yield
    except KeyboardInterrupt:
        echo(standing(cancel()) + (afterwards and f" `{afterwards}` brings what it has made."), error=True)
        raise
