"""What a cook is judged by. A gate is shown a commit, so that what passes is exactly what the user is given."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Protocol

from twintrace.model.errors import InvalidError
from twintrace.model.tasks import GateResult, TaskPlan
from twintrace.system.files import tail
from twintrace.system.git import remove_abandoned_worktrees, worktree
from twintrace.system.processes import KILLED
from twintrace.tasks.cancellation import Cancellation
from twintrace.tasks.commits import has_path
from twintrace.tasks.launch import CANNOT_RUN, launch
from twintrace.tasks.paths import GATE_LOG
from twintrace.tasks.protected_tests import is_test

_OUTPUT_BYTES = 4000
_SEPARATORS = (";", "&&", "||", "|")
_NAME_OF_A_TEST = re.compile(r"(?<![a-z])(test|spec|check|scenario|gate)s?(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class GateRequest:
    commit: str
    folder: Path
    """For the gate's evidence."""
    cancellation: Cancellation
    progress: Callable[[str], None]
    is_first: bool = False
    """No attempt has been made, and the failure must show."""


class Gate(Protocol):
    def judge(self, trial: GateRequest) -> GateResult: ...

    def brief(self, folder: Path) -> str:
        """Writes what the agent may read into its folder, and gives the prompt's words about the gate."""


@dataclass(frozen=True)
class CommandGate:
    command: str
    plan: TaskPlan

    def judge(self, trial: GateRequest) -> GateResult:
        log, limit = trial.folder / GATE_LOG, self.plan.timeout_seconds
        earlier = log.stat().st_size if log.exists() else 0
        remove_abandoned_worktrees()
        # In the agent's worktree, an ignored file could make it pass, and its own output would count as an edit.
        with ExitStack() as stack:
            with trial.cancellation.interrupting():
                top = stack.enter_context(worktree(Path(self.plan.repository), trial.commit, hooks=False))
            cwd = top / Path(self.plan.origin).relative_to(self.plan.repository)
            shell = ["/bin/sh", "-c", self.command]
            code = launch(shell, cwd=cwd, log=log, cancellation=trial.cancellation, timeout_seconds=limit)
        output = tail(log, min(_OUTPUT_BYTES, log.stat().st_size - earlier))
        if code is None:
            return GateResult("invalid", f"`{self.command}` did not end within {limit:g} s.", output)
        if code in KILLED:
            return GateResult("invalid", f"`{self.command}` was killed.", output)
        if code in CANNOT_RUN:
            sentence = f"`{self.command}` is no run folder, nor a command that runs in a fresh checkout (exit {code})."
            return GateResult("invalid", sentence, output)
        return GateResult("failed" if code else "passed", f"`{self.command}` exited with {code}.", output)

    def brief(self, folder: Path) -> str:
        return f"When you exit, this command runs in a fresh checkout of your work, and must succeed: {self.command}"


def protected_paths(plan: TaskPlan, given: Sequence[str], command: str = "") -> tuple[list[str], list[str]]:
    """The paths that may not change at all, and the tests that the command names, which may be added to.

    The first are those that the user gave, and the scripts that the command runs or that are named like checks.
    """
    top = Path(plan.repository)

    def tracked(word: str) -> str | None:
        path = os.path.relpath(Path(plan.origin, word), top)
        return path if word and os.pardir not in Path(path).parts and has_path(top, plan.base, path) else None

    for word in given:
        if not tracked(word):
            raise InvalidError(f"--protect {word} matches no file that the task starts with")
    try:
        lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        words = [word.partition("::")[0] for word in lexer]
    except ValueError as error:
        raise InvalidError(f"the gate `{command}` is not a shell command: {error}") from None
    fixed = {tracked(word) for word in given}
    tests: set[str | None] = set()
    for before, word in pairwise([";", *words]):
        # Git would read a word that starts with a colon as a pathspec's magic.
        if word.startswith(":"):
            continue
        if before in ("sh", "bash") or (before in _SEPARATORS and "/" in word):
            fixed.add(tracked(word))
        elif before not in _SEPARATORS and _NAME_OF_A_TEST.search(word):
            holds_tests = is_test(PurePosixPath(word)) or Path(plan.origin, word).is_dir()
            (tests if holds_tests else fixed).add(tracked(word))
    return sorted(filter(None, fixed)), sorted(filter(None, tests))
