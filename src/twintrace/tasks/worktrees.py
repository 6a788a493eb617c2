"""The worktree and the branch that a task works on, and their record."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from twintrace.model.errors import InvalidError
from twintrace.model.records import Context, Record, Source, State
from twintrace.model.tasks import TaskPlan
from twintrace.store import database
from twintrace.system.git import SUBMODULE_MODE, is_ancestor, try_git
from twintrace.tasks import commits
from twintrace.tasks.commits import find_commit, say
from twintrace.tasks.paths import branch_of, worktree_home

SOURCE: Source = "worktree.provider"
ID_PREFIX = "worktree:native:"


@dataclass(frozen=True)
class Worktree:
    series: str
    repository: Path
    base: str
    task_url: str | None = None

    @classmethod
    def planned(cls, plan: TaskPlan) -> "Worktree":
        return cls(plan.series, Path(plan.repository), plan.base, plan.task_url)

    @classmethod
    def recorded(cls, record: Record) -> "Worktree | None":
        """Nothing, if the record is damaged."""
        match record.details:
            case {"series": str(series), "repository": str(repository), "base": str(base)}:
                return cls(series, Path(repository), base, (record.context or Context()).task_url)
        return None

    @classmethod
    def of_series(cls, series: str) -> "Worktree | None":
        found = (cls.recorded(record) for record in database.latest(SOURCE, active=True))
        return next((each for each in found if each and each.series == series), None)

    @property
    def branch(self) -> str:
        return branch_of(self.series)

    @property
    def handle(self) -> str:
        return f"{self.repository.name}@{self.branch}"

    @property
    def path(self) -> Path:
        # Tools name things after the folder that they run in.
        return worktree_home(self.series) / self.repository.name

    @property
    def context(self) -> Context:
        return Context(self.task_url, str(self.repository), self.handle)

    @property
    def tip(self) -> str | None:
        return find_commit(self.repository, self._ref)

    @property
    def _ref(self) -> str:
        return f"refs/heads/{self.branch}"

    def open(self) -> None:
        """One that was closed, or whose folder has gone, is made again from its branch."""
        # The record comes first, so that no kill leaves a worktree that is not listed.
        database.put(
            Record(
                source=SOURCE,
                id=ID_PREFIX + self.handle,
                kind="worktree",
                state="running",
                created_at=database.timestamp(),
                cwd=str(self.path),
                context=self.context,
                details={"series": self.series, "repository": str(self.repository), "base": self.base},
            )
        )
        if not self.path.exists():
            self._unregister()
            start = (self.branch,) if self.tip else ("--no-track", "-b", self.branch, self.base)
            say(self.repository, "worktree", "add", "--quiet", str(self.path), *start)

    def _check_link(self) -> None:
        """Without it, git would act on whichever repository lies above the folder."""
        if not (self.path / ".git").is_file() or try_git(self.path, "rev-parse", "--git-dir").returncode:
            raise InvalidError(f"{self.path} is no longer a worktree of {self.repository}; its files are left there")

    def save(self, message: str) -> str:
        """Commits all that is there to the task's branch, and to no other, wherever the agent has moved HEAD."""
        if not self.path.exists():
            return self.tip or self.base
        self._check_link()
        tip = self.tip or self.base
        head = find_commit(self.path, "HEAD") or tip
        parents = [head] if is_ancestor(self.path, tip, head) else [tip, head]
        commit = commits.snapshot(self.path, parents, message)
        say(self.path, "update-ref", "-m", message, self._ref, commit)
        say(self.path, "symbolic-ref", "HEAD", self._ref)
        # A git that was killed with the agent leaves its lock, and nothing of the task's runs now.
        (self.path / say(self.path, "rev-parse", "--git-path", "index.lock")).unlink(missing_ok=True)
        say(self.path, "reset", "--quiet")
        return commit

    def unsaved(self) -> list[str]:
        """What would be lost with the folder."""
        if not self.path.exists():
            return []
        self._check_link()
        found = commits.uncommitted(self.path)
        if find_commit(self.path, "HEAD") and say(self.path, "rev-list", "-1", "HEAD", "--not", "--glob=refs/*"):
            found.append("commits that are on no branch")
        for entry in commits.entries(self.path, "ls-files", "-z", "--stage"):
            name = entry.partition("\t")[2]
            is_repository = entry.startswith(SUBMODULE_MODE) and (self.path / name / ".git").exists()
            if is_repository and say(self.path / name, "rev-list", "-1", "--all", "--not", "--remotes"):
                found.append(f"the commits of the repository in {name}")
        return found

    def close(self, disposition: State) -> None:
        """Drops the folder, whatever is in it. The branch stays, unless it has nothing."""
        self._unregister()
        with suppress(FileNotFoundError):
            shutil.rmtree(self.path.parent)
        # If the folder was damaged, git lets go of it only now.
        self._unregister()
        if self.tip == self.base:
            # Git refuses if the user has checked it out since.
            with suppress(InvalidError):
                say(self.repository, "branch", "--delete", "--force", self.branch)
        database.change(SOURCE, ID_PREFIX + self.handle, lambda record: replace(record, state=disposition))

    def _unregister(self) -> None:
        try_git(self.repository, "worktree", "remove", "--force", "--force", str(self.path))
