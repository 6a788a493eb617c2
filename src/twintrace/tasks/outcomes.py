"""Keeping what an agent did, and naming the state that it leaves the task in."""

from twintrace.core.words import counted
from twintrace.model.records import State
from twintrace.model.tasks import Details
from twintrace.system.files import write_atomically
from twintrace.tasks import commits
from twintrace.tasks.paths import PATCH, task_path
from twintrace.tasks.worktrees import Worktree


def save_work(identifier: str, worktree: Worktree) -> tuple[str, int]:
    """Puts it on the branch and in a patch. Gives the commit, and how many files differ from the start."""
    commit = worktree.save(f"Work of {identifier}")
    patch = task_path(identifier) / PATCH
    if files := commits.changed(worktree.repository, worktree.base, commit):
        write_atomically(patch, commits.patch(worktree.repository, worktree.base, commit))
    else:
        patch.unlink(missing_ok=True)
    return commit, len(files)


def state_of(details: Details) -> State:
    """Of a task that has stopped, at whatever point."""
    has_finished, result = details.agent_exit_code == 0, details.result
    if (result and result.status == "passed") or (has_finished and details.commit and not details.plan.gate):
        return "succeeded"
    if not details.changed_files:
        return "failed"
    if not has_finished:
        return "partial_recoverable"
    return "partial_failure" if result else "candidate_recoverable"


def about_edits(count: int) -> str:
    return f"Edits to {counted(count, 'file')} are saved." if count else "Nothing was changed."


def sentence_of(details: Details) -> str:
    agent = gate = ""
    if details.timed_out:
        agent = f"The agent was stopped after {details.plan.timeout_seconds:g} s."
    elif details.agent_exit_code or (details.agent_exit_code == 0 and not details.result):
        agent = f"The agent exited with {details.agent_exit_code}."
    if result := details.result:
        gate = f"The gate {'passed' if result.status == 'passed' else 'did not pass'}: {result.sentence}"
    return " ".join(filter(None, [agent, gate, about_edits(details.changed_files)]))
