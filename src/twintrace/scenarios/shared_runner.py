"""Playing many scenarios on builds that are served once, in browsers that are started once."""

import time
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

from twintrace.builds.resolve import Build
from twintrace.model.errors import InvalidError
from twintrace.model.results import Side
from twintrace.model.runs import BrowserName
from twintrace.model.scenario import Mode
from twintrace.model.suites import SuiteEntry
from twintrace.scenarios.collect import Member
from twintrace.scenarios.config import Access
from twintrace.scenarios.folders import write_report
from twintrace.scenarios.run import RunOptions
from twintrace.scenarios.runner import ReplayRunner
from twintrace.scenarios.save import checkout_source, save_run
from twintrace.scenarios.setup import allowlist_for, open_runner
from twintrace.store.run_folder import RunFolder


def plan_entry(member: Member, browser: BrowserName, browsers: Sequence[BrowserName], parent: Path) -> SuiteEntry:
    """The entry of a scenario that has yet to run, with a folder in `parent`."""
    is_one_of_many = len(browsers) > 1
    return SuiteEntry(
        name=member.name + (f"[{browser}]" if is_one_of_many else ""),
        scenario=str(member.path),
        browser=browser,
        folder=str(parent.absolute() / (member.folder_name + (f"@{browser}" if is_one_of_many else ""))),
    )


@dataclass
class SharedRunner:
    builds: dict[Side, Build]
    options: RunOptions
    access: Access
    _stack: ExitStack
    _runners: dict[tuple[BrowserName, Mode], ReplayRunner] = field(default_factory=dict)

    def mode_of(self, member: Member) -> Mode | None:
        """None for a file that cannot be played."""
        return None if isinstance(member.content, InvalidError) else self.options.mode or member.content.timing.mode

    def runner_for(self, browser: BrowserName, mode: Mode) -> ReplayRunner:
        """Each engine and mode has browsers of its own, and all use the servers of the first. For one thread only."""
        if (browser, mode) not in self._runners:
            access = replace(self.access, browser=browser)
            if first := next(iter(self._runners.values()), None):
                # Only the pool is wanted, so no ref may be built and no command started again.
                running = {
                    side: build if build.folder else Build(build.ref, url=first.sites[side].url)
                    for side, build in self.builds.items()
                }
                pool = self._stack.enter_context(open_runner(running, mode, [], access)).pool
                self._runners[browser, mode] = replace(first, pool=pool)
            else:
                self._runners[browser, mode] = self._stack.enter_context(open_runner(self.builds, mode, [], access))
            # Asked here, since Ctrl-C could not stop a slow git on the threads that play.
            checkout_source(cast(Hashable, self._runners[browser, mode].pool))
        return self._runners[browser, mode]

    def play(self, member: Member, entry: SuiteEntry) -> None:
        """Fills in the entry. Several threads may play at once, on runners that are already open."""
        began = time.monotonic()
        try:
            self._play(member, entry)
        except InvalidError as error:
            entry.sentence = str(error)
            with suppress(OSError):
                Path(entry.folder).rmdir()
        entry.seconds = round(time.monotonic() - began, 3)

    def _play(self, member: Member, entry: SuiteEntry) -> None:
        if isinstance(member.content, InvalidError):
            raise member.content
        scenario = self.options.applied_to(member.content)
        allowlist = tuple(allowlist_for(scenario, self.builds, self.options.allowlist))
        runner = self.runner_for(entry.browser, scenario.timing.mode)
        sites = {
            side: replace(site, options=replace(site.options, allowlist=allowlist))
            for side, site in runner.sites.items()
        }
        runner = replace(runner, sites=sites)
        words = [*self.options.to_argv(), *replace(self.access, browser=entry.browser).to_argv()]
        with RunFolder(Path(entry.folder)).locked(create=True) as folder:
            folder.check_usable()
            screenshots, every_frame = self.options.screenshots, self.options.every_frame
            played = runner.play(scenario, screenshots=screenshots, film_passes=False, every_frame=every_frame)
            save_run(folder, played, runner, self.builds, member.path, words)
            entry.report = str(write_report(folder, {"original": played.case}))
        comparison = played.case.comparison
        entry.verdict, entry.sentence = comparison.verdict, comparison.sentence
        entry.actions, entry.notes = len(scenario.all_actions), comparison.notes + folder.notes


@contextmanager
def open_shared_runner(builds: dict[Side, Build], options: RunOptions, access: Access) -> Iterator[SharedRunner]:
    with ExitStack() as stack:
        yield SharedRunner(builds, options, access, stack)
