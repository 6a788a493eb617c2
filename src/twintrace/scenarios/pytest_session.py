"""Scenarios one at a time, as a test runner asks for them, on one `ReplayRunner` for its whole session."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from twintrace.model.errors import InvalidError
from twintrace.model.runs import BrowserName
from twintrace.model.suites import GRAVEST_FIRST, SuiteEntry
from twintrace.scenarios.collect import Member
from twintrace.scenarios.config import Access, resolve_builds
from twintrace.scenarios.folders import check_out_folder
from twintrace.scenarios.run import RunOptions
from twintrace.scenarios.shared_runner import SharedRunner, open_shared_runner, plan_entry
from twintrace.store.run_record import record_run
from twintrace.system.locks import lock


class PytestSession:
    """Builds nothing and starts nothing until the first scenario is played."""

    def __init__(
        self, candidate: str, baseline: str | None, out: Path, browsers: Sequence[BrowserName], access: Access
    ) -> None:
        self._candidate, self._baseline, self._out = candidate, baseline, out
        self._browsers, self._access = browsers, access
        self._stack = ExitStack()
        self._shared: SharedRunner | None = None
        self._faults: dict[BrowserName | None, InvalidError] = {}
        self._entries: list[SuiteEntry] = []

    @contextmanager
    def _once(self, browser: BrowserName | None) -> Iterator[None]:
        """A build that failed, or a server that never answered, is not waited for again by every test."""
        if browser in self._faults:
            raise self._faults[browser]
        try:
            yield
        except InvalidError as error:
            self._faults[browser] = error
            raise

    @contextmanager
    def _opened(self) -> Iterator[SharedRunner]:
        with record_run("suite", out=str(self._out)) as record:
            builds = resolve_builds(self._baseline, self._candidate, self._access)
            with open_shared_runner(builds, RunOptions(), self._access) as shared:
                yield shared
            if self._entries:
                gravest = min(self._entries, key=lambda entry: GRAVEST_FIRST.index(entry.verdict))
                counts = Counter(entry.verdict for entry in self._entries)
                sentence = f"{gravest.name}: {gravest.sentence}"
                record.conclude(gravest.exit_code, verdict=gravest.verdict, sentence=sentence, counts=counts)

    def play(self, member: Member, browser: BrowserName) -> SuiteEntry:
        entry = plan_entry(member, browser, self._browsers, self._out)
        try:
            check_out_folder(Path(entry.folder), "a run")
            with self._once(None):
                shared = self._shared = self._shared or self._stack.enter_context(self._opened())
            if mode := shared.mode_of(member):
                with self._once(browser):
                    shared.runner_for(browser, mode)
        except InvalidError as error:
            entry.sentence = str(error)
        else:
            # A replay in real time runs alone, also when the tests are spread over processes.
            with lock(self._out / ".turn", shared=mode != "wall", wait=True):
                shared.play(member, entry)
        self._entries.append(entry)
        return entry

    def close(self) -> None:
        self._stack.close()
