"""Probes watch the machine while a workload runs. Each is a context manager, loaded only if it is used."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Protocol

from twintrace.core.assertions import AssertionResult
from twintrace.core.limits import KEPT_OF_A_FLOOD
from twintrace.model import rigs
from twintrace.model.errors import InvalidError
from twintrace.system.event_recorder import Recorder


class Emit(Protocol):
    def __call__(self, event: str, /, **data: object) -> None: ...


def pattern_of(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise InvalidError(f"a probe's pattern `{text}` is not a regular expression: {error}") from None


@contextmanager
def running(
    probes: list[rigs.Probe],
    recorder: Recorder,
    expand: Callable[[str], str],
    artifacts: Path,
    timeout: float,
    cwd: Path | None,
) -> Iterator[list[AssertionResult]]:
    """Relative paths start at `cwd`, if there is one."""
    verdicts: list[AssertionResult] = []

    def start(probe: rigs.Probe) -> AbstractContextManager[object]:
        emit = partial(recorder.emit, str(probe.__struct_config__.tag))
        if isinstance(probe, rigs.LogTail | rigs.FileWatch):
            from twintrace.workload.probes import files

            if isinstance(probe, rigs.FileWatch):
                return files.watch_file(expand(probe.path), cwd, emit)
            return files.tail_log(expand(probe.path), cwd, probe.grep or probe.match, recorder, emit, verdicts)
        if isinstance(probe, rigs.HttpEgress):
            from twintrace.workload.probes.egress import proxy

            return proxy(probe, artifacts, emit)
        if isinstance(probe, rigs.CommandRun):
            from twintrace.workload.probes.command import run_command

            return run_command(
                expand(probe.command), list(map(expand, probe.args)), cwd, timeout, recorder, emit, verdicts
            )
        from twintrace.workload.probes import polling

        interval = probe.interval_ms or probe.interval
        if isinstance(probe, rigs.ProcessSnapshot):
            return polling.polled(polling.process_poller(expand(probe.pattern), emit), interval or 1000)
        if isinstance(probe, rigs.PortSnapshot):
            return polling.polled(polling.port_poller(probe, emit), interval or 500)
        return polling.poll_http(
            expand(probe.url), probe.assert_status or probe.dashed_assert_status, interval or 1000, emit, verdicts
        )

    with ExitStack() as stack:
        for probe in probes:
            stack.enter_context(start(probe))
        yield verdicts
    if recorder.excess:
        del recorder.events[KEPT_OF_A_FLOOD:]
