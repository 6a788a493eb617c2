"""What an agent is told: a prompt, its command line and its environment."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from twintrace.core.words import listed
from twintrace.model.errors import InvalidError
from twintrace.model.tasks import Details, GateResult, TaskPlan
from twintrace.tasks.gates import Gate
from twintrace.tasks.launch import TASK_VARIABLES
from twintrace.tasks.paths import PROMPT, SCENARIO

# They stand for whole arguments only. Within one, a page's words could become a shell's code.
_TEXT, _FILE = "{prompt}", "{prompt_file}"
_ABOUT_TESTS = (
    "You may add tests. Changing, removing or skipping one that is there fails the attempt, "
    "and so does adding to or changing the test runner's configuration."
)


@dataclass(frozen=True)
class Briefing:
    command: list[str]
    variables: dict[str, str]
    given: Path | None
    """For standard input."""


def check_command(plan: TaskPlan, *, has_prompt: bool) -> None:
    if not plan.command:
        raise InvalidError("name the agent's command after --")
    if not shutil.which(plan.command[0]):
        raise InvalidError(f"cannot start {plan.command[0]}: there is no such program, or it is not executable")
    for word in plan.command:
        if word in (_TEXT, _FILE) and not has_prompt:
            raise InvalidError(f"the command has {word}, but there is no prompt; give --prompt")
        if word not in (_TEXT, _FILE) and re.search(r"(?<!\$)\{prompt(_file)?\}", word):
            raise InvalidError(
                f"{_TEXT} and {_FILE} must be whole arguments; within a script, use ${TASK_VARIABLES}PROMPT_FILE"
            )


def fenced(text: str) -> str:
    """So that a program's output cannot pass for our instructions."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.strip()}\n{fence}"


def _without_nulls(text: str) -> str:
    """No argument or variable can hold one."""
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}")


def _prompt(details: Details, folder: Path, gate: Gate | None, last: GateResult | None) -> str:
    plan, failure = details.plan, details.failure
    if not (gate and plan.gate and failure):
        return plan.prompt
    parts = [
        "Fix this failure by editing the files in the working folder, which is a git worktree made for you.",
        fenced(f"{failure.sentence}\n{failure.output}"),
        gate.brief(folder),
        "Fix the cause. Do not remove the feature or weaken the check. Your edits are committed for you.",
        f"Any change to {listed(plan.gate.protected)} fails the attempt." if plan.gate.protected else "",
        _ABOUT_TESTS if plan.gate.protects_tests else "",
        plan.prompt,
    ]
    if last:
        parts.append(f"This is attempt {details.attempt}. The edits of earlier ones are still here, and they got this:")
        parts.append(fenced(f"{last.sentence}\n{last.output}"))
    return "\n\n".join(filter(None, parts)) + "\n"


def brief(
    identifier: str, details: Details, folder: Path, cwd: Path, gate: Gate | None, last: GateResult | None
) -> Briefing:
    plan, prompt = details.plan, _without_nulls(_prompt(details, folder, gate, last))
    if prompt:
        (folder / PROMPT).write_text(prompt, encoding="utf-8")
    facts = {
        "ID": identifier,
        "ATTEMPT": details.attempt,
        "PROMPT_FILE": prompt and folder / PROMPT,
        "FAILURE": details.failure and details.failure.sentence,
        "SCENARIO": (folder / SCENARIO).exists() and folder / SCENARIO,
        "LAST_RESULT": last and last.sentence,
    }
    program, *arguments = plan.command
    # The worktree's own copy is preferred, since a script may edit the files beside itself.
    if "/" in program and not (cwd / program).exists():
        program = str(Path(plan.origin, program))
    meanings = {_TEXT: prompt, _FILE: str(folder / PROMPT)}
    return Briefing(
        [program, *(meanings.get(word, word) for word in arguments)],
        {TASK_VARIABLES + name: _without_nulls(str(value)) for name, value in facts.items() if value},
        folder / PROMPT if prompt and meanings.keys().isdisjoint(arguments) else None,
    )
