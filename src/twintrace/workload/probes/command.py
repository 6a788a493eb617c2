"""A probe that runs one command beside the workload, and stamps its lines as they come."""

import os
import re
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from twintrace.core.assertions import AssertionResult
from twintrace.system.event_recorder import Lines, Recorder
from twintrace.system.processes import Child
from twintrace.workload.checks import hide_script
from twintrace.workload.probes import Emit

_SHELLS = ("sh", "bash", "dash", "ksh", "zsh")


def _hide_scripts(words: list[str]) -> tuple[list[str], dict[str, str]]:
    """Takes the script of a shell's `-c` out of its arguments."""
    if Path(words[0]).name not in _SHELLS:
        return words, {}
    for place, word in enumerate(words[1:-1], 1):
        if re.fullmatch(r"-[a-z]*c", word):
            stand_in, variables = hide_script(words[place + 1])
            return [*words[: place + 1], stand_in, *words[place + 2 :]], variables
    return words, {}


@contextmanager
def run_command(
    command: str,
    arguments: list[str],
    cwd: Path | None,
    timeout: float,
    recorder: Recorder,
    emit: Emit,
    verdicts: list[AssertionResult],
) -> Iterator[None]:
    began = time.perf_counter()

    def elapsed() -> float:
        return round((time.perf_counter() - began) * 1000, 3)

    emit("cmd.start", command=command, args=arguments)
    words, variables = _hide_scripts([command, *arguments])
    try:
        child = Child(
            words, cwd=cwd, environment=os.environ | variables, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
    except OSError as error:
        emit("cmd.error", error=f"{command}: {error.strerror}", duration_ms=elapsed())
        message = f"{command} could not be started, so nothing was watched: {error.strerror}"
        verdicts.append(AssertionResult(f"cmd.run:{command}", "error", message))
        yield
        return

    def read(event: str, stream: IO[bytes]) -> None:
        lines = Lines(recorder, f"the output of {command}")
        with stream:
            while not recorder.excess:
                chunk = stream.read(1 << 16)
                for line in lines.feed(chunk) if chunk else lines.finish():
                    emit(event, line=line.decode(errors="replace").rstrip("\r"))
                if not chunk:
                    return
            child.process.kill()

    def wait() -> None:
        with suppress(subprocess.TimeoutExpired):
            child.process.wait(timeout)
        child.stop()
        duration = elapsed()
        for reader in readers:
            reader.join(1)
        emit(
            "cmd.exit", exit_code=child.process.returncode, success=child.process.returncode == 0, duration_ms=duration
        )

    streams = {"cmd.stdout": child.process.stdout, "cmd.stderr": child.process.stderr}
    readers = [threading.Thread(target=read, args=each, daemon=True) for each in streams.items()]
    waiter = threading.Thread(target=wait, daemon=True)
    for thread in (*readers, waiter):
        thread.start()
    try:
        yield
    except BaseException:
        child.process.kill()
        raise
    finally:
        if recorder.excess:
            child.process.kill()
        waiter.join()
