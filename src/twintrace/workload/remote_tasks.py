"""A matrix cell or a whole paired comparison, as a task that another machine can do on a copy of the component."""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from twintrace.model.errors import InvalidError
from twintrace.system.archives import pack, unpack
from twintrace.system.cleanup import guarded_folder
from twintrace.system.git import top_of
from twintrace.system.pool import NotHereError, Worker
from twintrace.system.processes import Child
from twintrace.workload.plan import Plan
from twintrace.workload.relocation import relocated
from twintrace.workload.run import Run
from twintrace.workload.series import Paired, Series

_SECONDS_TO_UNPATCH = 10


class RemoteTask(msgspec.Struct, frozen=True):
    plans: tuple[Plan, ...]
    """One for a cell, and two for a comparison."""
    variables: dict[str, str]
    """Those of the command's environment that go along."""
    cwd: Path

    def __repr__(self) -> str:
        return f"RemoteTask({self.plans[0].scenario})"


class Done(msgspec.Struct, frozen=True):
    outcome: Run | Paired
    machine: str
    runs: int
    artifacts: bytes
    """An archive, with a numbered folder for each run that was kept."""
    artifacts_were_at: Path
    originals: dict[Path, Path] = {}
    """By the place of each copy."""


def _rig_components(plan: Plan) -> Iterator[tuple[str, Path]]:
    for name in plan.rig.file.components if plan.rig else ():
        with suppress(InvalidError):
            if plan.rig and (path := plan.rig.component_path(name)).is_dir():
                yield name, path


def _checkout(folder: Path) -> Path:
    """Spelt as the plan spells it. Patches and workloads may reach from a component to the top of its repository."""
    top = top_of(folder)
    return next((each for each in (folder, *folder.parents) if each.resolve() == top), folder)


def _places(plans: Sequence[Plan]) -> list[Path]:
    found: set[Path] = set()
    for plan in plans:
        found.update(map(_checkout, [plan.component.path, *dict(_rig_components(plan)).values()]))
        found.update(filter(None, [plan.rig.package_root if plan.rig else None, plan.runner.folder]))
        found.update(filter(Path.exists, [*plan.runner.files, *(each.patch for each in plan.overlays)]))
    return sorted(path for path in found if found.isdisjoint(path.parents))


def obstacle(plan: Plan) -> str | None:
    """Why the plan holds only on this machine, if it does."""
    if plan.attachments or plan.probes:
        return "its probes and attachments look at this machine"
    if plan.rig and any(plan.rig.file.resources.values()):
        return f"the rig {plan.rig.id} has resources"
    linked = [path for path in _places([plan]) if (path / ".git").is_file()]
    return f"{linked[0]} has its git repository elsewhere" if linked else None


def remote_task_for(*plans: Plan) -> RemoteTask:
    """A rig's components are fixed now, since another machine would look for them by its own settings."""
    first = plans[0]
    named = first.rig.variables() if first.rig else []
    wanted = {*first.secrets.names, *named}
    variables = {name: value for name, value in os.environ.items() if name in wanted or name.startswith("HOMEBOY_")}
    rig = first.rig and replace(first.rig, overrides=dict(_rig_components(first)))
    return RemoteTask(tuple(replace(plan, rig=rig) for plan in plans), variables, Path.cwd())


def brought_back(done: Done, plan: Plan, runner: Series) -> Run | Paired:
    """Keeps its runs as the next ones of the series, as if they had been done here."""
    parent = plan.artifact_root / runner.record.id
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent, prefix=".") as scratch:
        unpack(done.artifacts, arrived := Path(scratch, "runs"))
        runs = {number: runner.next_place(plan) for number in range(1, done.runs + 1)}
        moves = done.originals | {done.artifacts_were_at / str(number): place for number, place in runs.items()}
        for number, place in runs.items():
            if (results := arrived / str(number) / "trace.json").exists():
                results.write_bytes(relocated(results.read_bytes(), moves))
                results.parent.rename(place)
    return relocated(done.outcome, moves)


@dataclass(frozen=True)
class RemoteTaskSpec:
    is_timed: bool = True

    def environment_fingerprint(self) -> dict[str, str]:
        return {}

    def needs(self, task: RemoteTask) -> Sequence[Path]:
        return _places(task.plans)

    def pack(self, path: Path) -> bytes:
        return pack(path, left_out=(".trace",))

    def worker(self, copies: Mapping[Path, Path] | None) -> Worker[RemoteTask, Done]:
        return _RemoteTaskRunner(copies)


class _RemoteTaskRunner:
    """Each task gets a process, since it has an environment and a working folder of its own, and may be stopped."""

    def __init__(self, copies: Mapping[Path, Path] | None) -> None:
        self._copies = copies
        self._child: Child | None = None
        self._closed = False
        self._lock = threading.Lock()

    def __call__(self, task: RemoteTask) -> Done:
        if self._copies is None:
            return self._perform(task)
        copied = relocated(task, self._copies)
        cwd = copied.plans[0].component.path if copied.cwd == task.cwd or not copied.cwd.is_dir() else copied.cwd
        # A secret that happens to hold a path must stay as it is.
        secrets = {name: task.variables[name] for name in task.plans[0].secrets.names}
        try:
            done = self._perform(replace(copied, cwd=cwd, variables=copied.variables | secrets))
        except InvalidError as error:
            raise NotHereError(f"on a worker, {error}") from None
        return replace(done, originals={copy: original for original, copy in self._copies.items()})

    def _perform(self, task: RemoteTask) -> Done:
        with self._lock:
            if self._closed:
                raise InvalidError("the command has ended")
            folder, guard = guarded_folder()
            scratch = folder.resolve()
            child = self._child = Child(
                [sys.executable, "-P", "-m", "twintrace.workload.remote_task_process"],
                cwd=task.cwd,
                environment=os.environ | task.variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                guard=guard,
            )
        try:
            answer, complaint = child.process.communicate(pickle.dumps((task, scratch, self._copies is not None)))
        finally:
            with self._lock:
                child.stop()
        if code := child.process.returncode:
            last_words = task.plans[0].secrets.text(complaint.decode(errors="replace")).strip()[-500:]
            raise InvalidError(f"the process that ran {task.plans[0].scenario} exited with {code}: {last_words}")
        done: Done | Exception = pickle.loads(answer)
        if isinstance(done, Exception):
            raise done
        return done

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._child:
                self._child.stop(_SECONDS_TO_UNPATCH)
