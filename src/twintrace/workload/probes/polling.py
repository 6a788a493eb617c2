"""Probes that sample: at the start, at each interval, and once more at the end."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil

from twintrace.core.assertions import AssertionResult
from twintrace.core.credentials import mask_url
from twintrace.model.errors import InvalidError
from twintrace.model.rigs import PortSnapshot
from twintrace.workload.probes import Emit, pattern_of

_REACHED_FROM_LOOPBACK = ("127.0.0.1", "0.0.0.0", "::", "::ffff:127.0.0.1")


@contextmanager
def polled(sample: Callable[[], None], interval_ms: int, *, wait_for_first: bool = True) -> Iterator[None]:
    stopped = threading.Event()

    def loop() -> None:
        if not wait_for_first:
            sample()
        while not stopped.wait(interval_ms / 1000):
            sample()

    # What the workload starts must not already be in the first sample.
    if wait_for_first:
        sample()
    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
    sample()


def matching_processes(pattern: re.Pattern[str]) -> dict[tuple[int, float], str]:
    """Command lines by pid and start time. We and our callers are left out, since ours hold the pattern."""
    ourselves = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    found = {}
    for process in psutil.process_iter(["cmdline", "create_time"]):
        command = " ".join(process.info["cmdline"] or ()).encode(errors="replace").decode()
        if process.pid not in ourselves and command and pattern.search(command):
            found[process.pid, process.info["create_time"]] = command
    return found


def process_poller(text: str, emit: Emit) -> Callable[[], None]:
    pattern = pattern_of(text)
    before: dict[tuple[int, float], str] | None = None

    def sample() -> None:
        nonlocal before
        now = matching_processes(pattern)
        emit(
            "proc.list", pattern=text, processes=[{"pid": pid, "command": command} for (pid, _), command in now.items()]
        )
        for event, these, those in (("proc.spawn", now, before), ("proc.exit", before, now)):
            for key in these.keys() - those.keys() if these is not None and those is not None else ():
                emit(event, pid=key[0], command=(these or {})[key])
        before = now

    return sample


def port_poller(probe: PortSnapshot, emit: Emit) -> Callable[[], None]:
    """Reads the system's table of sockets, so a port is neither bound nor connected to."""
    ports = {probe.port} if probe.port else set()
    if text := probe.port_range or probe.dashed_port_range:
        match = re.fullmatch(r"\s*([0-9]{1,5})\s*-\s*([0-9]{1,5})\s*", text)
        if not match or not 0 < int(match[1]) <= int(match[2]) <= 65535:
            raise InvalidError(f"port.snapshot: the range `{text}` must look like 8000-8010")
        ports |= set(range(int(match[1]), int(match[2]) + 1))
    if not ports:
        raise InvalidError("port.snapshot needs a port or a port-range")
    before: set[int] | None = None

    def sample() -> None:
        nonlocal before
        try:
            addresses = [each.laddr for each in psutil.net_connections("tcp") if each.status == psutil.CONN_LISTEN]
        except psutil.AccessDenied:
            raise InvalidError("port.snapshot: this system shows its sockets only to root") from None
        now = {address.port for address in addresses if address and address.ip in _REACHED_FROM_LOOPBACK} & ports
        emit("net.listening", ports=sorted(now))
        for port in sorted(now ^ before) if before is not None else ():
            emit("net.bind" if port in now else "net.unbind", port=port)
        before = now

    return sample


@contextmanager
def poll_http(
    address: str, expected: int | None, interval_ms: int, emit: Emit, verdicts: list[AssertionResult]
) -> Iterator[None]:
    """A server may still be starting, or have stopped. But each answer must be the expected one, and one must come."""
    from twintrace.system.http_client import status_of

    url = mask_url(address)
    if not address.startswith(("http://", "https://")):
        raise InvalidError(f"http.poll: `{url}` must start with http:// or https://")
    statuses: list[int] = []

    def sample() -> None:
        began = time.perf_counter()
        try:
            statuses.append(status := status_of(address, 5))
        except OSError as error:
            emit("http.error", url=url, error=str(error))
            return
        latency = round((time.perf_counter() - began) * 1000, 3)
        emit(
            "http.response",
            url=url,
            status=status,
            latency_ms=latency,
            assert_status=expected,
            ok=status == expected if expected else None,
        )

    with polled(sample, interval_ms, wait_for_first=False):
        yield
    if expected:
        wrong = [status for status in statuses if status != expected]
        message = (
            f"{len(wrong)} of {len(statuses)} answers from {url} were not {expected}"
            if statuses
            else f"{url} never answered"
        )
        details = {"assert_status": expected, "responses": len(statuses), "wrong": sorted(set(wrong))}
        verdicts.append(
            AssertionResult(f"http.poll:{url}", "fail" if wrong or not statuses else "pass", message, details)
        )
