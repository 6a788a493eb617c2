"""What many scenarios came to (`twintrace.suite/1`)."""

from collections import Counter
from typing import Literal

from twintrace.core.words import counted, listed
from twintrace.model.base import Saved
from twintrace.model.results import EXIT_CODES, Side, Verdict
from twintrace.model.runs import BrowserName

GRAVEST_FIRST: tuple[Verdict, ...] = ("regression", "fail", "shared-failure", "invalid", "diverged", "fixed", "pass")
"""A failure outranks no verdict: it stands whatever the rest would say, and must not hide behind a retry on 2."""


class SuiteEntry(Saved, kw_only=True):
    """One scenario on one engine."""

    name: str
    scenario: str
    browser: BrowserName
    verdict: Verdict = "invalid"
    sentence: str = "The suite ended before this scenario did."
    actions: int = 0
    seconds: float = 0
    folder: str
    report: str | None = None
    """Missing if no run was saved, as for a file that cannot be read."""
    notes: list[str] = []

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]


class SuiteResult(Saved, kw_only=True):
    schema: Literal["twintrace.suite/1"]
    id: str
    verdict: Verdict = "invalid"
    sentence: str = "The suite did not finish."
    counts: dict[Verdict, int] = {}
    command: str
    builds: dict[Side, str]
    browsers: list[BrowserName]
    shard: str | None = None
    seconds: float = 0
    folder: str
    report: str
    entries: list[SuiteEntry]
    passed_over: list[str] = []
    """JSON files that are no scenarios."""
    notes: list[str] = []

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def conclude(self, scenarios_in_all_shards: int) -> None:
        self.entries.sort(key=lambda entry: (GRAVEST_FIRST.index(entry.verdict), entry.name))
        self.counts = dict(Counter(entry.verdict for entry in self.entries))
        if not self.entries:
            self.verdict = "pass"
            self.sentence = (
                f"Shard {self.shard} is empty: the suite has {counted(scenarios_in_all_shards, 'scenario')}."
            )
            return
        by_exit_code = Counter(entry.exit_code for entry in self.entries)
        fates = {1: "failed", 2: "had no verdict", 0: "passed"}
        tally = listed(f"{by_exit_code[code]} {fate}" for code, fate in fates.items() if by_exit_code[code])
        subject = counted(len({entry.scenario for entry in self.entries}), "scenario")
        subject += f" on {len(self.browsers)} engines" if len(self.browsers) > 1 else ""
        subject += f" in shard {self.shard}" if self.shard else ""
        self.verdict, self.sentence = self.entries[0].verdict, f"Of {subject}, {tally}."
