"""A rig's checks and guardrails: small questions about the machine, each answered with what is wrong, if anything."""

import os
import re
import shutil
import subprocess
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from twintrace.core.limits import MOST_OUTPUT, megabytes
from twintrace.model.base import convert
from twintrace.model.errors import InvalidError
from twintrace.model.rigs import Check, Json
from twintrace.model.workload import Guardrail
from twintrace.system.cleanup import Guard
from twintrace.system.secrets import Secrets
from twintrace.system.signals import uninterrupted
from twintrace.workload.rigs import Rig

_CONNECTING_SECONDS = 10
_SECONDS_BETWEEN_LOOKS = 0.1
_SCRIPT_VARIABLE = "TWINTRACE_SCRIPT"


def hide_script(script: str) -> tuple[str, dict[str, str]]:
    """What to give `sh -c` in place of a script, and the variable that carries it.

    A script may have a rig's `${env.TOKEN}` written into it, and `ps` shows a process's arguments to every user.
    """
    return f'eval "unset {_SCRIPT_VARIABLE}; ${_SCRIPT_VARIABLE}"', {_SCRIPT_VARIABLE: script}


class Place(NamedTuple):
    """Where a check's command runs and its relative paths start, and with what variables."""

    cwd: Path | None = None
    environment: Mapping[str, str] | None = None

    def path(self, text: str) -> Path:
        return Path(self.cwd or "", text)


HERE = Place()


def shell(command: str, cwd: Path | None = None, environment: Mapping[str, str] | None = None) -> tuple[int, str]:
    """The exit code and the last lines. What it leaves running stays unless it is cut short: set-up starts servers."""
    import tempfile

    # It stays in our session, since `sudo` needs the terminal.
    with tempfile.TemporaryFile() as log, Guard() as guard:
        stand_in, script = hide_script(command)
        variables, ended = {**os.environ, **(environment or {}), **guard.mark, **script}, threading.Event()

        def stop_a_flood() -> None:
            while not ended.wait(_SECONDS_BETWEEN_LOOKS):
                if os.fstat(log.fileno()).st_size > MOST_OUTPUT:
                    process.kill()

        def finish() -> None:
            ended.set()
            watcher.join()
            if process.returncode is None or process.returncode < 0:
                process.kill()
                guard.act()

        watcher = threading.Thread(target=stop_a_flood, daemon=True)
        with ExitStack() as stack:
            with uninterrupted():
                process = subprocess.Popen(
                    ["/bin/sh", "-c", stand_in],
                    cwd=cwd,
                    env=variables,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                )
                watcher.start()
                stack.callback(finish)
            code = process.wait()
        if log.tell() > MOST_OUTPUT:
            raise InvalidError(f"`{command}` was stopped: it printed more than the limit of {megabytes(MOST_OUTPUT)}")
        log.seek(max(0, log.tell() - 2000))
        return code, "\n".join(log.read().decode(errors="replace").splitlines()[-10:])


def run_checks(
    rig: Rig, checks: Iterable[Check], source: str, unnamed: str = "guardrail", place: Place = HERE
) -> list[Guardrail]:
    results = []
    for number, check in enumerate(checks, 1):
        failure = _failure(rig, check, place)
        failure = f"{failure}; {check.remediation}" if failure and check.remediation else failure
        label = check.label or f"{unnamed}-{number}"
        results.append(Guardrail(label, source, not failure, "fail" if failure else "pass", failure))
    return results


def mask_failures(results: list[Guardrail], secrets: Secrets) -> list[Guardrail]:
    for result in results:
        result.failure = result.failure and secrets.text(result.failure)
    return results


def check_rig(rig: Rig, groups: set[str] | None = None) -> list[Guardrail]:
    requirements = rig.file.requirements
    entries: list[Json] = [{"executable": each} if isinstance(each, str) else each for each in requirements.executables]
    for entry in requirements.filesystem_assertions:
        kind = {"file": "file", "dir": "dir", "directory": "dir"}.get(str(entry.get("kind")), "path")
        entries.append({"label": entry.get("label"), "remediation": entry.get("remediation"), kind: entry.get("path")})
    steps = [convert(entry | {"kind": "requirement"}, Check, f"requirements of the rig {rig.id}") for entry in entries]
    steps += [step for step in rig.file.pipeline.check if groups is None or groups.intersection(step.groups)]
    return run_checks(rig, steps, f"rig:{rig.id}", "check")


def _failure(rig: Rig, check: Check, place: Place) -> str | None:
    if check.kind == "requirement":
        return _unmet(rig, check, place)
    asked = [check.http, check.command, check.file, check.any_file_exists, check.newer_than]
    if sum(map(bool, asked)) != 1:
        raise InvalidError(
            f"in the rig {rig.id}, {check.label or 'a check'} needs exactly one of "
            "http, command, file, any_file_exists and newer_than"
        )
    if check.http:
        return _wrong_answer(rig.expand(check.http), check.expect_status)
    if check.command:
        code, output = shell(rig.expand(check.command), *place)
        return (
            None
            if code == check.expect_exit
            else f"`{check.command}` exited with {code}, not {check.expect_exit}: {output}".rstrip(": ")
        )
    if check.newer_than:
        left, right = (_time_of(rig, check.newer_than.get(side, {}), place) for side in ("left", "right"))
        # With no such process running, nothing is stale.
        is_idle = left is None and "process_start" in check.newer_than.get("left", {})
        return (
            None
            if is_idle or (left and right and left > right)
            else f"left is not newer than right in {check.newer_than}"
        )
    paths = [place.path(rig.expand(name)) for name in check.any_file_exists or [str(check.file)]]
    if not any(path.exists() for path in paths):
        return f"{' and '.join(map(str, paths))} does not exist"
    lacks = check.contains and not (paths[0].is_file() and check.contains.encode() in paths[0].read_bytes())
    return f'{paths[0]} does not contain "{check.contains}"' if lacks else None


def _unmet(rig: Rig, check: Check, place: Place) -> str | None:
    for name, noun, test in (
        (check.path, "path", Path.exists),
        (check.file, "file", Path.is_file),
        (check.dir, "folder", Path.is_dir),
    ):
        if name and not test(place.path(rig.expand(name))):
            return f"there is no {noun} {rig.expand(name)}"
    if check.executable and not shutil.which(rig.expand(check.executable)):
        return f"there is no program {check.executable}"
    if check.component:
        path = rig.component_path(check.component)
        if not path.is_dir() or (check.component_path_contains or "") not in str(path):
            wanted = f' with "{check.component_path_contains}" in its path' if check.component_path_contains else ""
            return f"{check.component} is at {path}, which is not a folder{wanted}"
    if not any((check.path, check.file, check.dir, check.executable, check.component)):
        raise InvalidError(f"in the rig {rig.id}, a requirement needs one of path, file, dir, executable and component")
    return None


def _wrong_answer(url: str, expected: int) -> str | None:
    from twintrace.core.credentials import mask_url
    from twintrace.system.http_client import status_of

    deadline, shown = time.monotonic() + _CONNECTING_SECONDS, mask_url(url)
    while True:
        try:
            status = status_of(url, 5)
            return None if status == expected else f"{shown} answered {status}, not {expected}"
        except OSError as error:
            if time.monotonic() > deadline:
                return f"{shown} could not be reached: {error}"
            time.sleep(0.1)


def _time_of(rig: Rig, side: Json, place: Place) -> float | None:
    if "file_mtime" in side:
        path = place.path(rig.expand(str(side["file_mtime"])))
        return path.stat().st_mtime if path.exists() else None
    from twintrace.workload.probes.polling import matching_processes

    pattern = (
        convert(side, dict[str, dict[str, str]], f"newer_than in the rig {rig.id}")
        .get("process_start", {})
        .get("pattern")
    )
    if not pattern:
        raise InvalidError(f"in the rig {rig.id}, each side of newer_than needs file_mtime or process_start")
    return max((started for _, started in matching_processes(re.compile(re.escape(rig.expand(pattern))))), default=None)
