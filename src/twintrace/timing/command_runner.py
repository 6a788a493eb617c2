"""Times two commands in pairs."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple

import msgspec

from twintrace.core.selectors import Index
from twintrace.core.spans import SpanDefinition, SpanResult, measure_spans
from twintrace.core.timeline import Event
from twintrace.model.errors import InvalidError
from twintrace.system.event_lines import event_pipe
from twintrace.system.event_recorder import Recorder
from twintrace.system.execution import Execution, execute
from twintrace.system.processes import KILLED
from twintrace.workload.checks import shell
from twintrace.workload.sides import Side, describe_reach


class Contender(msgspec.Struct, frozen=True):
    """One of the two commands, and what goes with it."""

    command: str
    prepare: str | None = None
    build: str | None = None
    side: Side | None = None

    @property
    def cwd(self) -> Path:
        return self.side.folder if self.side else Path.cwd()

    @property
    def environment(self) -> dict[str, str]:
        return self.side.redirect(os.environ) if self.side else dict(os.environ)

    @property
    def name(self) -> str:
        return f"{self.command} at {self.side.target}" if self.side else self.command

    def watch_change(self) -> AbstractContextManager[list[Path]]:
        return self.side.watch_change() if self.side else nullcontext([])

    def run_step(self, option: str, command: str | None) -> None:
        if command:
            code, output = shell(command, self.cwd, self.environment)
            if code:
                raise InvalidError(f"{option} `{command}` exited with {code}: {output}")

    def plain_words(self) -> list[str]:
        """Its arguments, or none if it needs a shell."""
        words = [] if re.search(r"[^\w\s./:,@%+=-]|\n|^\s*\w+=", self.command) else shlex.split(self.command)
        if not words:
            return []
        program = str(self.cwd / words[0]) if os.sep in words[0] else words[0]
        return words if shutil.which(program, path=self.environment.get("PATH")) else []


class Measured(NamedTuple):
    execution: Execution
    spans: list[SpanResult]


class Bench:
    def __init__(
        self,
        contenders: Sequence[Contender],
        spans: list[SpanDefinition],
        scratch: Path,
        *,
        timeout: float,
        ignore_failure: bool,
    ) -> None:
        """Builds them."""
        self._opened: list[Path] = []
        for contender in {(each.cwd, each.build): each for each in contenders}.values():
            with contender.watch_change() as opened:
                contender.run_step("--build", contender.build)
            self._opened += opened
        self._contenders = contenders
        self._spans = spans
        self._scratch = scratch
        self._timeout = timeout
        self._ignore_failure = ignore_failure
        self._unverified = {number for number, each in enumerate(contenders) if each.side}
        self._environments = [each.environment for each in contenders]
        # Plain commands are started directly, to keep a shell's own time out. If one needs a shell, both get one.
        plain = [each.plain_words() for each in contenders]
        self._arguments = plain if all(plain) else [["/bin/sh", "-c", each.command] for each in contenders]

    def measure(self, number: int) -> Measured:
        """One run of that contender."""
        side = self._contenders[number].side
        if side and number in self._unverified:
            self._unverified.remove(number)
            with side.watch_change() as opened:
                measured = side.run_verified(lambda variables: self._measure(number, variables))
            self._opened += opened
            return measured
        return self._measure(number, {})

    @property
    def caveats(self) -> list[str]:
        side = self._contenders[1].side
        return describe_reach(side, self._opened) if side else []

    def _measure(self, number: int, variables: dict[str, str]) -> Measured:
        contender, pipe = self._contenders[number], self._scratch / "events"
        contender.run_step("--prepare", contender.prepare)
        recorder, faults = Recorder(), list[str]()
        ours = {"TWINTRACE_EVENTS": str(pipe), "TWINTRACE_EPOCH_NS": str(recorder.epoch_ns)}
        with event_pipe(pipe, recorder, faults.append) as events:
            run = execute(
                self._arguments[number],
                contender.cwd,
                self._environments[number] | variables | ours,
                self._scratch,
                self._timeout,
                recorder=recorder,
                own_memory=True,
            )
        if recorder.excess:
            raise InvalidError(f"`{contender.name}` was stopped: {recorder.excess}")
        if fate := self._fate(run, faults):
            raise InvalidError("\n".join([f"`{contender.name}` {fate}", *run.stderr.splitlines()[-10:]]))
        began = recorder.since(run.began)
        index = Index([Event(began, "process", "start"), *events, Event(began + run.wall_ms, "process", "exit")])
        spans = measure_spans(index, self._spans)
        for span in (span for span in spans if span.duration_ms is None):
            seen = ", ".join(list(index.by_key)[:20])
            raise InvalidError(
                f"the span {span.id} was not measured in `{contender.name}`: {span.message} (seen: {seen})"
            )
        return Measured(run, spans)

    def _fate(self, run: Execution, faults: list[str]) -> str | None:
        """Why the run is no sample, if it is none. One that was killed did not do its work, whatever is ignored."""
        if run.timed_out:
            return f"ran for {self._timeout:g} s"
        if run.exit_code in KILLED:
            return "was killed, as by a user or for lack of memory"
        if run.exit_code and not self._ignore_failure:
            return f"exited with {run.exit_code}; --ignore-failure times it all the same"
        return f"went wrong: {faults[0]}" if faults else None
