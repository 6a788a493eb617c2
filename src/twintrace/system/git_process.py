"""Running one git command, which neither waits for ever nor outlasts a request to end."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from twintrace.core.credentials import mask_argument
from twintrace.model.errors import InvalidError
from twintrace.system.cleanup import Guard, unmarked
from twintrace.system.signals import is_signal_held, is_uninterrupted, is_unwinding, uninterrupted

HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")

_DEADLINE_VARIABLE = "TWINTRACE_GIT_SECONDS"
# Enough for a checkout that downloads some gigabytes from LFS.
_DEFAULT_SECONDS = 600
# Git finishes a change to local files well within this. One that takes longer is waiting for a server or a filter.
_GRACE_SECONDS = 3
_POLL_SECONDS = 0.1


def outside_git() -> dict[str, str]:
    """The environment, less what git tells its hooks, which would aim any git command at the user's checkout."""
    return {name: value for name, value in os.environ.items() if name not in HOOK_VARIABLES}


def try_git(
    folder: Path,
    *arguments: str,
    given: bytes = b"",
    index: Path | None = None,
    guard: Guard | None = None,
    check: Callable[[], None] | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Runs git until it ends, passes its deadline, or has had a few seconds since we were told to end.

    A git that had to be stopped is an error, since its exit code would be taken for an answer. Only within
    `uninterrupted` is it returned as a failure, so that the caller can put right what git left half done.

    A `guard` that is given waits for git if we are killed. `check` is for work that may be dropped at any moment: it is
    called during the wait and ends it by raising, and git then does not outlive us either.
    """
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    environment = unmarked(outside_git()) | ({"GIT_INDEX_FILE": str(index)} if index else {})
    seconds, was_unwinding = _deadline_seconds(), is_unwinding()
    with uninterrupted(), ExitStack() as stack:
        killer = stack.enter_context(Guard()) if check else None
        try:
            process = subprocess.Popen(
                command,
                stdin=stack.enter_context(_file_holding(given)) if given else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=environment,
                pass_fds=[guard.pipe.fileno()] if guard else [],
                start_new_session=True,
            )
        except FileNotFoundError:
            return subprocess.CompletedProcess(command, 127, b"", b"git is not installed")
        stack.enter_context(process)
        stack.callback(_stop, process)
        if killer:
            killer.watch(process.pid)
        output = _wait(process, seconds, check, was_unwinding)
        if output:
            return subprocess.CompletedProcess(command, process.returncode, *output)
        was_signalled = is_signal_held()
    if was_signalled or was_unwinding:
        cause = "it was stopped, since twintrace was told to end"
    else:
        cause = f"it did not end within {seconds} s; {_DEADLINE_VARIABLE} gives it longer"
    if is_uninterrupted():
        return subprocess.CompletedProcess(command, process.returncode or 1, b"", cause.encode())
    if was_signalled:
        # The signal's handler has returned, as one does that only asks a search to finish.
        raise KeyboardInterrupt
    raise _failure(folder, arguments, cause)


def _deadline_seconds() -> int:
    given = os.environ.get(_DEADLINE_VARIABLE) or str(_DEFAULT_SECONDS)
    if not given.isdecimal() or not int(given):
        raise InvalidError(f'{_DEADLINE_VARIABLE} is "{given}", but must be a whole number of seconds, 1 or more')
    return int(given)


@contextmanager
def _file_holding(content: bytes) -> Iterator[IO[bytes]]:
    """`communicate` does not go on writing to a pipe after a timeout."""
    import tempfile

    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        yield file


def _wait(
    process: subprocess.Popen[bytes], seconds: float, check: Callable[[], None] | None, was_unwinding: bool
) -> tuple[bytes, bytes] | None:
    """Gives git's output, or nothing if its time is up."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=_POLL_SECONDS)
        if check:
            check()
        if was_unwinding or is_signal_held():
            deadline = min(deadline, time.monotonic() + _GRACE_SECONDS)
    return None


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Ends an unfinished git and its filters. It is asked first, so that it removes its lock files."""
    if process.returncode is not None:
        return
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(1)


def _failure(folder: Path, arguments: Sequence[str], cause: str) -> InvalidError:
    shown = " ".join(map(mask_argument, arguments))
    return InvalidError(f"`git {shown}` failed in {folder}: {cause}", "git.command_failed")


def git(
    folder: Path,
    *arguments: str,
    given: bytes = b"",
    index: Path | None = None,
    guard: Guard | None = None,
    check: Callable[[], None] | None = None,
) -> bytes:
    result = try_git(folder, *arguments, given=given, index=index, guard=guard, check=check)
    if result.returncode:
        raise _failure(folder, arguments, result.stderr.decode(errors="replace").strip())
    return result.stdout
