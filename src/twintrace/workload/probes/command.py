"""A probe that runs one command beside the workload, and stamps its lines as they come."""

import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from twintrace.host.processes import Child
from twintrace.host.recorder import Lines, Recorder
from twintrace.workload.probes import Emit


@contextmanager
def run_command(command: str, arguments: list[str], timeout: float, recorder: Recorder, emit: Emit) -> Iterator[None]:
    began = time.perf_counter()

    def elapsed() -> float:
        return round((time.perf_counter() - began) * 1000, 3)

    emit("cmd.start", command=command, args=arguments)
    try:
        child = Child([command, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    except OSError as error:
        emit("cmd.error", error=f"{command}: {error.strerror}", duration_ms=elapsed())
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
