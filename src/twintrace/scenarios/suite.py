"""Many scenarios on the same builds, with one verdict."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from twintrace.builds.resolve import Build
from twintrace.model.base import encode
from twintrace.model.errors import InvalidError
from twintrace.model.results import Side
from twintrace.model.runs import BrowserName
from twintrace.model.scenario import Mode
from twintrace.model.suites import SuiteEntry, SuiteResult
from twintrace.scenarios.collect import Member, select
from twintrace.scenarios.config import Access, resolve_builds
from twintrace.scenarios.folders import (
    EXPLORATION,
    INDEX,
    RUNS,
    SUITE,
    check_out_folder,
    check_page,
    remove_suite,
    write_index,
)
from twintrace.scenarios.run import RunOptions, parse_browsers
from twintrace.scenarios.shared_runner import SharedRunner, open_shared_runner, plan_entry
from twintrace.store.run_folder import RunFolder
from twintrace.store.run_record import command_line, note_progress, record_run
from twintrace.system.files import write_atomically
from twintrace.system.git import checkout_state

DEFAULT_OUT = Path(".trace/suite")

OnProgress = Callable[[SuiteEntry, int, int], None]
"""Is given an entry that has just ended, how many have, and how many there are to run."""
_Work = list[tuple[Member, SuiteEntry]]


@dataclass(frozen=True)
class Suite:
    """What is to be run, and how."""

    paths: Sequence[Path]
    candidate: str
    baseline: str | None
    out: Path
    browsers: Sequence[str]
    keyword: str
    shard: str | None
    options: RunOptions
    access: Access

    def resolve_builds(self) -> dict[Side, Build]:
        return resolve_builds(self.baseline, self.candidate, self.access)

    def run(
        self, on_progress: OnProgress, builds: dict[Side, Build] | None = None, current: Sequence[SuiteEntry] = ()
    ) -> SuiteResult:
        """Entries that are still `current`, from the last run into this folder, are kept and not run again."""
        began, out = time.monotonic(), self.out
        browsers = parse_browsers(self.browsers) or [self.access.browser]
        selection = select(self.paths, self.keyword, self.shard)
        self.options.span_definitions()
        check_out_folder(out, "a suite")
        # An empty shard need not wait for a build.
        builds = builds or (self.resolve_builds() if selection.members else {})
        every = [
            (each, plan_entry(each, browser, browsers, out / RUNS))
            for browser in browsers
            for each in selection.members
        ]
        kept = {entry.folder: entry for entry in current}
        work = [(member, entry) for member, entry in every if entry.folder not in kept]
        with RunFolder(out).locked(create=True) as folder, record_run("suite", out=str(out.absolute())) as record:
            result = SuiteResult(
                schema="twintrace.suite/1",
                id=record.id,
                command=command_line(),
                builds={side: build.ref for side, build in builds.items()},
                browsers=browsers,
                shard=self.shard,
                folder=str(out.absolute()),
                report=str(out.absolute() / INDEX),
                entries=[kept.get(entry.folder, entry) for _, entry in every],
                passed_over=[str(path) for path in selection.passed_over],
            )
            # The threads are waited for last, since closing the browsers is what ends them after Ctrl-C.
            with ExitStack() as threads, open_shared_runner(builds, self.options, self.access) as shared:
                groups = _grouped(work, shared)
                _begin(folder, result, {Path(entry.folder).name for member, entry in every if shared.mode_of(member)})
                _play(groups, shared, threads, on_progress)
            result.conclude(selection.in_all_shards)
            result.seconds = round(time.monotonic() - began, 3)
            result.notes = list(dict.fromkeys(result.notes + [note for each in result.entries for note in each.notes]))
            write_atomically(out / SUITE, encode(result))
            write_index(out)
            sentence = result.sentence
            if result.exit_code:
                sentence += f" {result.entries[0].name}: {result.entries[0].sentence}"
            record.conclude(result.exit_code, verdict=result.verdict, sentence=sentence, counts=result.counts)
            record.git_sha = checkout_state(Path.cwd()).get("sha")
        return result


def _grouped(work: _Work, shared: SharedRunner) -> list[tuple[int, _Work]]:
    """What may run side by side, and how many at once. A missing engine or a dead server is found here."""
    groups: dict[tuple[BrowserName, Mode | None], _Work] = {}
    for member, entry in work:
        groups.setdefault((entry.browser, shared.mode_of(member)), []).append((member, entry))

    def width(browser: BrowserName, mode: Mode | None) -> int:
        browsers = shared.runner_for(browser, mode).pool.width if mode else 0
        # One more than there are browsers, so that none is idle while a run is judged and saved.
        return 1 if mode == "wall" else browsers + 1

    return [(width(*key), group) for key, group in groups.items()]


def _begin(folder: RunFolder, result: SuiteResult, playable: set[str]) -> None:
    """Lists the run folders before they are made, so that the next suite can clear up after one that is killed.

    The earlier run of a `playable` scenario stays until the new one replaces it.
    """
    out = folder.path
    # With any file of this name, the folder would later be read as an exploration's.
    if (out / EXPLORATION).exists():
        raise InvalidError(f"{out} has its own {EXPLORATION}; choose another --out")
    check_page(out / INDEX)
    result.notes += remove_suite(out, result, playable)
    # A manifest that is not a run's is somebody else's, and in nobody's way.
    with suppress(InvalidError):
        if folder.manifest:
            folder.remove()
    result.notes += folder.notes


def _play(groups: list[tuple[int, _Work]], shared: SharedRunner, threads: ExitStack, on_progress: OnProgress) -> None:
    done, total = 0, sum(len(group) for _, group in groups)
    for width, group in groups:
        executor = threads.enter_context(ThreadPoolExecutor(width))
        try:
            playing = {executor.submit(shared.play, member, entry): entry for member, entry in group}
            for future in as_completed(playing):
                future.result()
                done += 1
                note_progress(f"{done} of {total} scenarios")
                on_progress(playing[future], done, total)
        finally:
            executor.shutdown(wait=False, cancel_futures=True)


def run_suite(
    paths: Sequence[Path],
    *,
    candidate: str,
    baseline: str | None = None,
    out: Path = DEFAULT_OUT,
    browsers: Sequence[str] = (),
    keyword: str = "",
    shard: str | None = None,
    mode: Mode | None = None,
    allowlist: list[str] | None = None,
    spans: Sequence[str] = (),
    phases: Sequence[str] = (),
    screenshots: bool = True,
    access: Access = Access(),
    on_progress: OnProgress = lambda entry, done, total: None,
) -> SuiteResult:
    """`paths` are scenario files and folders of them. Without `browsers`, the engine is that of `access`."""
    options = RunOptions(mode, allowlist, spans, phases, screenshots)
    return Suite(paths, candidate, baseline, out, browsers, keyword, shard, options, access).run(on_progress)
