"""Times two commands in pairs."""

import os
import re
import shlex
import shutil
from pathlib import Path

from twintrace.core.selectors import Index
from twintrace.core.spans import SpanDefinition, measure_spans
from twintrace.core.timeline import Event
from twintrace.host.event_lines import event_pipe
from twintrace.host.execution import execute
from twintrace.host.recorder import Recorder
from twintrace.model.errors import InvalidError
from twintrace.workload.checks import shell

WALL, CPU, MEMORY = "wall_ms", "cpu_ms", "peak_memory_mb"
RESOLUTIONS = {WALL: 0.001, CPU: 0.001, MEMORY: 0.004}


def _arguments(command: str) -> list[str]:
    """A plain command is started directly, so that a shell's own time is not in the measure."""
    words = [] if re.search(r"[^\w\s./:,@%+=-]|\n|^\s*\w+=", command) else shlex.split(command)
    return words if words and shutil.which(words[0]) else ["/bin/sh", "-c", command]


def measure_command(
    command: str, prepare: str | None, spans: list[SpanDefinition], scratch: Path, timeout: float
) -> dict[str, float]:
    if prepare and (outcome := shell(prepare))[0]:
        raise InvalidError(f"--prepare `{prepare}` exited with {outcome[0]}: {outcome[1]}")
    recorder, faults = Recorder(), list[str]()
    environment = {
        **os.environ,
        "TWINTRACE_EVENTS": str(scratch / "events"),
        "TWINTRACE_EPOCH_NS": str(recorder.epoch_ns),
    }
    with event_pipe(scratch / "events", recorder, faults.append) as events:
        run = execute(
            _arguments(command), Path.cwd(), environment, scratch, timeout, recorder=recorder, own_memory=True
        )
    if recorder.excess:
        raise InvalidError(f"`{command}` was stopped: {recorder.excess}")
    if run.exit_code or run.timed_out or faults:
        fate = (
            f"ran for {timeout:g} s"
            if run.timed_out
            else f"exited with {run.exit_code}"
            if run.exit_code
            else f"went wrong: {faults[0]}"
        )
        raise InvalidError("\n".join([f"`{command}` {fate}", *run.stderr.splitlines()[-10:]]))
    began = recorder.since(run.began)
    index = Index([Event(began, "process", "start"), *events, Event(began + run.wall_ms, "process", "exit")])
    results = measure_spans(index, spans)
    for span in (span for span in results if span.duration_ms is None):
        seen = ", ".join(list(index.by_key)[:20])
        raise InvalidError(f"the span {span.id} was not measured in `{command}`: {span.message} (seen: {seen})")
    return {WALL: run.wall_ms, CPU: run.cpu_ms, MEMORY: run.peak_megabytes} | {
        span.id: span.duration_ms or 0 for span in results
    }
