"""Running a suite again whenever something that it depends on changes."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from watchdog.events import FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer

from twintrace.builds.resolve import Build
from twintrace.model.errors import InvalidError
from twintrace.model.project import MANIFEST
from twintrace.model.results import Side
from twintrace.model.suites import SuiteResult
from twintrace.scenarios.collect import files_in, find_scenarios
from twintrace.scenarios.folders import INDEX, RUNS, SUITE
from twintrace.scenarios.inputs import DEFAULT_ACCEPTED
from twintrace.scenarios.suite import OnProgress, Suite
from twintrace.store.run_record import data_folder
from twintrace.system.git import git, top_of

QUIET_SECONDS = 0.2
"""A bundler writes many files, and a run in between would judge half a build."""
POLL_SECONDS = 1

_Stamps = dict[Path, tuple[int, int, int]]


@dataclass(frozen=True)
class _Snapshot:
    """Events only say when to look. Comparing snapshots also finds what changed during a run."""

    scenarios: _Stamps
    shared: _Stamps
    """What every scenario depends on."""


class _Alarm(FileSystemEventHandler):
    def __init__(self) -> None:
        self.rung = threading.Event()

    def on_any_event(self, event: FileSystemEvent) -> None:
        if event.event_type not in ("opened", "closed_no_write"):
            self.rung.set()


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


class _Sources:
    """The files that a suite's result depends on."""

    def __init__(self, suite: Suite, builds: dict[Side, Build], outputs: Sequence[Path]) -> None:
        access, build_config = suite.access, suite.access.build_config()
        inputs = [
            access.registry,
            access.adapter,
            access.accepted or DEFAULT_ACCEPTED,
            access.storage_state,
            access.har,
        ]
        inputs += [access.project, build_config.folder / MANIFEST]
        inputs += [
            build_config.folder / name
            for name in (build_config.project.storage_state, build_config.project.har)
            if name
        ]
        inputs += [build.fixture.path for build in builds.values() if build.fixture]
        self._paths = suite.paths
        self._files = [_real(path) for path in inputs if path]
        self._folders = [_real(build.folder) for build in builds.values() if build.folder]
        self._tree = top_of(build_config.folder) if "git:." in (suite.baseline, suite.candidate) else None
        ours = (*outputs, data_folder(), Path(".trace"), *(suite.out / name for name in (RUNS, SUITE, INDEX)))
        self._outputs = [f"{_real(path)}{os.sep}" for path in ours]

    def _tree_files(self) -> list[Path]:
        if not self._tree:
            return []
        names = git(self._tree, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split(b"\0")
        return [self._tree / os.fsdecode(name) for name in names if name]

    def _stamps(self, files: Sequence[Path]) -> _Stamps:
        # What is printed may be going to a file in the working tree.
        logs = [os.fstat(descriptor) for descriptor in (1, 2)]
        stamps = {}
        for file in files:
            with suppress(OSError):
                status = file.stat()
                is_log = any(os.path.samestat(status, log) for log in logs)
                if not is_log and not f"{file}{os.sep}".startswith(tuple(self._outputs)):
                    stamps[file] = (status.st_mtime_ns, status.st_size, status.st_ino)
        return stamps

    def snapshot(self) -> _Snapshot:
        """What is missing just now is left out. The run that follows says so."""
        scenarios: list[Path] = []
        shared = [*self._files, *self._tree_files()]
        for path in self._paths:
            with suppress(InvalidError):
                scenarios += map(_real, find_scenarios([path])[0])
        for folder in self._folders:
            with suppress(InvalidError):
                shared += files_in(folder)
        return _Snapshot(self._stamps(scenarios), self._stamps(list(set(shared) - set(scenarios))))

    def _places(self) -> set[tuple[Path, bool]]:
        """Folders, and whether to watch below them. A parent tells when a folder is replaced as a whole."""
        roots = {*map(_real, self._paths), *self._folders, *self._files}
        if self._tree:
            # Not the whole tree, since node_modules alone can use up the system's watches.
            roots |= {self._tree / file.relative_to(self._tree).parts[0] for file in self._tree_files()}
        parents = {next(filter(Path.is_dir, root.parents), root) for root in roots}
        return {(root, True) for root in roots if root.is_dir()} | {(parent, False) for parent in parents}

    @contextmanager
    def _watched(self) -> Iterator[Callable[[], bool]]:
        """Gives a function that waits until it is worth looking again."""
        alarm, observer = _Alarm(), Observer()
        timeout = None
        observer.start()
        try:
            for folder, recursive in self._places():
                try:
                    observer.schedule(alarm, str(folder), recursive=recursive)
                except OSError:
                    timeout = POLL_SECONDS
            yield lambda: alarm.rung.wait(timeout)
        finally:
            observer.stop()
            observer.join()

    def wait_for_change(self, since: _Snapshot) -> _Snapshot:
        latest = since
        while latest == since:
            with self._watched() as wait:
                if (latest := self.snapshot()) == since:
                    wait()
            earlier = None
            while latest != earlier:
                time.sleep(QUIET_SECONDS)
                earlier, latest = latest, self.snapshot()
        return latest


def watch_suite(
    suite: Suite,
    *,
    on_result: Callable[[SuiteResult | InvalidError], None],
    on_progress: OnProgress = lambda entry, done, total: None,
    on_waiting: Callable[[], None] = lambda: None,
    outputs: Sequence[Path] = (),
) -> SuiteResult | InvalidError:
    """Goes on until Ctrl-C, and gives the last outcome. `outputs` are files that `on_result` writes.

    Bad input is raised the first time. Later it is an outcome, since the next edit may put it right.
    """
    builds = suite.resolve_builds()
    sources = _Sources(suite, builds, outputs)
    seen = sources.snapshot()
    outcome: SuiteResult | InvalidError = suite.run(on_progress, builds)
    while True:
        on_result(outcome)
        try:
            on_waiting()
            before, seen = seen, sources.wait_for_change(seen)
        except KeyboardInterrupt:
            return outcome
        unchanged = {path for path, stamp in seen.scenarios.items() if before.scenarios.get(path) == stamp}
        try:
            if isinstance(outcome, SuiteResult) and seen.shared == before.shared:
                current = [entry for entry in outcome.entries if _real(Path(entry.scenario)) in unchanged]
            else:
                builds, current = suite.resolve_builds(), []
                sources = _Sources(suite, builds, outputs)
            outcome = suite.run(on_progress, builds, current)
        except InvalidError as error:
            outcome = error
