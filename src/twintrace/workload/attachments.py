"""Looks at things that are already running, before and after a scenario. It never touches them."""

import os
import shutil
import subprocess
from typing import Any, NamedTuple

from twintrace.core.credentials import mask_url
from twintrace.model.errors import InvalidError, known
from twintrace.system.files import at_home

Observation = tuple[str, dict[str, Any]]

_UNIT_FACTS = "Id,LoadState,ActiveState,SubState,MainPID,ExecMainStatus,Result,FragmentPath"


class Attachment(NamedTuple):
    kind: str
    target: str

    @property
    def shown(self) -> str:
        """The target, without any login or token in it."""
        return mask_url(self.target) if self.kind == "http" else self.target

    def observe(self) -> Observation:
        status, data = _OBSERVERS[self.kind](self.target)
        return status, {"kind": self.kind, "target": self.shown, "status": status, **data}


def parse_attachment(text: str) -> Attachment:
    is_url = text.startswith(("http://", "https://"))
    kind, _, target = (part.strip() for part in (("http", "", text) if is_url else text.partition(":")))
    if kind not in _OBSERVERS or not target or "\0" in target:
        raise InvalidError(f"--attach `{text}` must be KIND:TARGET (kinds: {known(_OBSERVERS)})")
    limit = {"pid": 2**31 - 1, "port": 65535}.get(kind)
    if limit and not (target.isascii() and target.isdigit() and len(target) < 11 and 0 < int(target) <= limit):
        raise InvalidError(f"--attach `{text}`: a {kind} is a number from 1 to {limit}")
    if kind == "http" and not target.startswith(("http://", "https://")):
        raise InvalidError(f"--attach `{text}`: the URL must start with http:// or https://")
    return Attachment(kind, target)


def is_running(pid: int) -> bool:
    import psutil

    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.Error as error:
        return isinstance(error, psutil.AccessDenied)


def _file(target: str) -> Observation:
    try:
        facts = at_home(target).stat()
    except OSError as error:
        return "missing", {"path": target, "error": error.strerror}
    return "present", {"path": target, "bytes": facts.st_size, "modified_unix_ms": facts.st_mtime_ns // 10**6}


def _pid(target: str) -> Observation:
    running = is_running(int(target))
    return "running" if running else "missing", {"pid": target, "running": running}


def _port(target: str) -> Observation:
    import socket

    with socket.socket() as connection:
        connection.settimeout(0.2)
        listening = connection.connect_ex(("127.0.0.1", int(target))) == 0
    return "listening" if listening else "closed", {"port": target, "listening": listening}


def _http(target: str) -> Observation:
    from twintrace.system.http_client import status_of

    try:
        return "reachable", {"url": mask_url(target), "status_code": status_of(target, 1)}
    except OSError as error:
        return "unreachable", {"url": mask_url(target), "error": str(error)}


def _systemd(target: str) -> Observation:
    if not shutil.which("systemctl"):
        return "unavailable", {"unit": target, "error": "there is no systemctl"}
    command = ["systemctl", "show", "--no-pager", f"--property={_UNIT_FACTS}", "--", target]
    result = subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, "LC_ALL": "C", "SYSTEMD_BUS_TIMEOUT": "5"}
    )
    if result.returncode:
        is_absent = "not been booted" in result.stderr or "Failed to connect" in result.stderr
        return "unavailable" if is_absent else "error", {
            "unit": target,
            "error": result.stderr.strip(),
            "exit_code": result.returncode,
        }
    facts: dict[str, Any] = dict(line.split("=", 1) for line in result.stdout.splitlines() if "=" in line)
    facts["main_pid"] = int(facts.get("MainPID") or 0)
    facts |= {"main_pid_running": is_running(facts["main_pid"])} if facts["main_pid"] else {}
    return "missing" if facts.get("LoadState") == "not-found" else facts.get("ActiveState") or "observed", {
        "unit": target,
        **facts,
    }


_OBSERVERS = {"logfile": _file, "fswatch": _file, "pid": _pid, "port": _port, "http": _http, "systemd": _systemd}
