"""Carrying out a plan: one run of an agent, or attempts until the gate passes."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from twintrace.core.words import listed
from twintrace.model.errors import InvalidError
from twintrace.model.records import Record, State
from twintrace.model.tasks import Details, GateResult
from twintrace.store import database
from twintrace.system.owners import owning
from twintrace.tasks import commits
from twintrace.tasks.briefing import brief
from twintrace.tasks.cancellation import Cancellation, Cancelled
from twintrace.tasks.gates import Gate, GateRequest
from twintrace.tasks.journal import Task, as_text
from twintrace.tasks.launch import launch
from twintrace.tasks.outcomes import about_edits, save_work, sentence_of, state_of
from twintrace.tasks.paths import AGENT_LOG, GATE_LOG
from twintrace.tasks.protected_tests import Review, review_tests
from twintrace.tasks.worktrees import Worktree


@dataclass(frozen=True)
class Observer:
    on_progress: Callable[[str], None] = lambda message: None
    """Is told each step, from any thread."""
    on_output: Callable[[list[str]], None] | None = None
    """Is given the lines that the agent writes, as many at a time as have come."""


UNOBSERVED = Observer()


def following(details: Details) -> Details:
    """For the attempt after this one."""
    return Details(
        schema=details.schema,
        plan=details.plan,
        attempt=details.attempt + 1,
        failure=details.failure,
        refused=dict(details.refused),
    )


def carry_out(details: Details, gate: Gate | None, observer: Observer) -> Record:
    """The caller holds the series. Gives the last attempt's record."""
    with owning() as owner:
        supervisor = _Supervisor(Task.queue(details, owner), owner, gate, observer)
        try:
            supervisor.work()
        except Cancelled:
            supervisor.stop("cancelled", "It was cancelled.")
        except (KeyboardInterrupt, SystemExit):
            supervisor.stop("cancelled", "It was interrupted.")
            raise
        except Exception as error:
            supervisor.stop(None, f"It could not go on: {str(error).rstrip('.')}.")
            raise
        finally:
            supervisor.cancellation.forget()
        return supervisor.task.record


class _Supervisor:
    def __init__(self, task: Task, owner: str, gate: Gate | None, observer: Observer) -> None:
        self.task, self.owner, self.gate, self.observer = task, owner, gate, observer
        self.plan, self.cancellation = task.details.plan, Cancellation(owner)
        self.worktree = Worktree.planned(self.plan)
        self._noting = threading.Lock()

    def work(self) -> None:
        is_resumed = self.task.details.failure is not None
        if self.gate and not is_resumed:
            self._see_it_fail()
        self._note(f"opening {self.worktree.path}")
        with self.cancellation.interrupting():
            self.worktree.open()
        # What was left unjudged, or has been edited by hand since, may need no agent.
        last = self._judge(self._save()) if is_resumed else None
        if last and last.status == "passed":
            self.task.details.result = last
        else:
            self._make_attempts(last)
        self._conclude()
        database.put(self.task.stamped())

    def stop(self, state: State | None, cause: str) -> None:
        details = self.task.details
        try:
            self._save()
            edits = about_edits(details.changed_files)
        except (InvalidError, OSError) as error:
            edits = f"Its edits are not committed: {error}."
        self.task.end(state or state_of(details), f"{cause} {edits}")
        database.put(self.task.stamped())

    def _make_attempts(self, last: GateResult | None) -> None:
        for remaining in reversed(range(self.plan.attempts)):
            self._run_agent(last)
            commit = self._save()
            if not self.gate:
                return
            last = self.task.details.result = self._judge(commit)
            if last.status == "passed" or not remaining:
                return
            self._conclude()
            ended, self.task = self.task, Task.queue(following(self.task.details), self.owner, after=self.task)
            self.observer.on_progress(f"{ended.record.id}: {ended.details.sentence}")

    def _conclude(self) -> None:
        self.task.end(state_of(self.task.details), sentence_of(self.task.details))

    def _note(self, progress: str) -> None:
        with self._noting:
            self.task.note(progress)
        self.observer.on_progress(f"{self.task.record.id}: {as_text(progress)}")

    def _save(self) -> str:
        details = self.task.details
        details.commit, details.changed_files = save_work(self.task.record.id, self.worktree)
        return details.commit

    def _run_agent(self, last: GateResult | None) -> None:
        task, details = self.task, self.task.details
        cwd = self.worktree.path / Path(self.plan.origin).relative_to(self.plan.repository)
        briefing = brief(task.record.id, details, task.folder, cwd, self.gate, last)
        (task.folder / AGENT_LOG).touch()
        task.record.state = "running"
        self._note(f"attempt {details.attempt}: the agent is at work" if self.gate else "the agent is at work")
        details.agent_exit_code = launch(
            briefing.command,
            cwd=cwd,
            log=task.folder / AGENT_LOG,
            cancellation=self.cancellation,
            timeout_seconds=self.plan.timeout_seconds,
            variables=briefing.variables,
            given=briefing.given,
            on_lines=self.observer.on_output,
        )
        details.timed_out = details.agent_exit_code is None
        self._note("saving the agent's work")

    def _see_it_fail(self) -> None:
        result = self._judge(self.plan.base, is_first=True)
        if result.status == "passed":
            raise InvalidError(
                f"the gate passes before any attempt, so it could not tell a fix: {result.sentence} "
                "Use --from to start where it fails"
            )
        if result.status == "invalid":
            raise InvalidError(
                f"the gate must fail before the first attempt: {result.sentence}\n{result.output}".strip()
            )
        self.task.details.failure = result

    def _judge(self, commit: str, *, is_first: bool = False) -> GateResult:
        self._note("running the gate" + (" before any attempt" if is_first else ""))
        result = self._ask_gate(commit, is_first)
        result.sentence = as_text(result.sentence)
        with (self.task.folder / GATE_LOG).open("a", encoding="utf-8") as log:
            log.write(f"{commit[:7]} {result.status}: {result.sentence}\n")
        return result

    def _ask_gate(self, commit: str, is_first: bool) -> GateResult:
        assert self.gate and self.plan.gate
        top, protected, refused = self.worktree.repository, self.plan.gate.protected, self.task.details.refused
        if protected and (touched := commits.changed(top, self.plan.base, commit, protected)):
            names, base = listed(touched[:10]), self.plan.base[:12]
            return GateResult("invalid", f"The gate's own files were changed: {names}. Put them back as in {base}.")
        gate, review = self.plan.gate, Review()
        if gate.protects_tests:
            review = review_tests(top, self.plan.base, commit, gate.name, gate.tests)
        if review.weakened:
            names, base = listed(review.weakened[:10]), self.plan.base[:12]
            return GateResult(
                "invalid",
                f"Tests or their configuration were changed: {names}. Put them back as in {base}. "
                "Only a cook with --allow-test-changes may do more than add tests.",
            )
        # Asking again would let a flaky gate pass work that it has failed.
        if (tree := commits.tree_of(top, commit)) in refused:
            return GateResult("failed", f"These very files have failed before. {refused[tree]}")
        result = self.gate.judge(GateRequest(commit, self.task.folder, self.cancellation, self._note, is_first))
        if result.status == "passed" and review.additions:
            result = self._judge_without(review.additions, commit) or result
        self.cancellation.check()
        if result.status == "failed":
            refused[tree] = result.sentence
        return result

    def _judge_without(self, additions: list[commits.FileChange], commit: str) -> GateResult | None:
        """Gives the gate's objection to the work with only the old tests, which a new one may have silenced."""
        assert self.gate
        self._note("running the gate without the new tests")
        plain = commits.revert(self.worktree.repository, commit, additions)
        result = self.gate.judge(GateRequest(plain, self.task.folder, self.cancellation, self._note))
        if result.status == "passed":
            return None
        names = listed(change.path for change in additions[:10])
        result.sentence = f"It passes only with the additions to {names}. Without them, {result.sentence}"
        return result
