"""What a cook is judged by. A gate is shown a commit, so that what passes is exactly what the user is given."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Protocol

from twintrace.host.git import remove_abandoned_worktrees, worktree
from twintrace.host.processes import KILLED
from twintrace.model.errors import InvalidError
from twintrace.model.tasks import GateResult, Plan
from twintrace.tasks.cancelling import Cancellation
from twintrace.tasks.commits import has_path
from twintrace.tasks.launching import CANNOT_RUN, launch, tail
from twintrace.tasks.places import GATE_LOG

_OUTPUT_BYTES = 4000
_NAME_OF_A_TEST = re.compile(r"(?<![a-z])(test|spec|check|scenario|gate)s?(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class Trial:
    commit: str
    folder: Path
    """For the gate's evidence."""
    cancellation: Cancellation
    progress: Callable[[str], None]
    is_first: bool = False
    """No attempt has been made, and the failure must show."""


class Gate(Protocol):
    def judge(self, trial: Trial) -> GateResult: ...

    def brief(self, folder: Path) -> str:
        """Writes what the agent may read into its folder, and gives the prompt's words about the gate."""


@dataclass(frozen=True)
class CommandGate:
    command: str
    plan: Plan

    def judge(self, trial: Trial) -> GateResult:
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


def protected_paths(plan: Plan, given: Sequence[str], command: str = "") -> list[str]:
    """Those that the user gave, and those of the command's words that are its program or are named like tests."""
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
    named = [word for before, word in pairwise([";", *words]) if _is_part_of_gate(before, word)]
    return sorted({path for word in (*given, *named) if (path := tracked(word))})


def _is_part_of_gate(before: str, word: str) -> bool:
    if word.startswith(":"):
        # Git would read it as a pathspec's magic.
        return False
    if before in (";", "&&", "||", "|"):
        return "/" in word
    return before in ("sh", "bash") or bool(_NAME_OF_A_TEST.search(word))
