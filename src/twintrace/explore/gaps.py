"""What a search did not test, so that its result can say so."""

from collections import Counter
from collections.abc import Iterable

from twintrace.browser.destructive import DESTRUCTIVE_CONTROL
from twintrace.core.words import counted, listed
from twintrace.explore.session import VisitedState
from twintrace.judge.obstacles import explain_untested
from twintrace.model.results import Judgement, Recording
from twintrace.model.scenario import Scenario

_MAX_NAMED = 10
_RECORDINGS_KEPT = 8


class Gaps:
    def __init__(self, start: Scenario) -> None:
        self._start = start
        self._recordings: list[Recording] = []
        self._visits = 0
        self._escaped: set[str] = set()
        self._blocked: set[str] = set()
        self._left_alone: dict[str, None] = {}
        self._not_judged: Counter[str] = Counter()
        self._in_doubt: Counter[str] = Counter()
        self._reasons: dict[str, str] = {}
        self._is_exercised: dict[str, bool] = {}

    def add(self, judgement: Judgement, recording: Recording) -> None:
        # The first few show whether the page is dead. If they do, a later one may yet show that it is not.
        if len(self._recordings) < _RECORDINGS_KEPT:
            self._recordings.append(recording)
        elif explain_untested(self._start, self._recordings):
            self._recordings[-1] = recording
        self._escaped.update(recording.escaped)
        self._blocked.update(recording.blocked)
        self._visits += not judgement.invalid
        for result in judgement.requirements:
            if result.not_judged:
                self._not_judged[result.kind] += 1
                self._in_doubt[result.kind] += result.in_doubt
                self._reasons.setdefault(result.kind, result.not_judged)
        for result in judgement.stated:
            self._is_exercised[result.kind] = self._is_exercised.get(result.kind) or result.status in ("held", "broken")

    def add_looks(self, looks: Iterable[VisitedState]) -> None:
        avoided = (each for seen in looks for each in seen.look.avoided)
        self._left_alone |= {each.called: None for each in avoided if each.pattern == DESTRUCTIVE_CONTROL}

    def reason_for_no_verdict(self) -> str | None:
        """Some session always gives a check more than it can judge. That all do, or none gives it anything, counts."""
        if reason := explain_untested(self._start, self._recordings):
            return f"The candidate was not tested: {reason}."
        for kind, count in self._in_doubt.items():
            if 1 < self._visits <= count:
                return f"{kind} could not be judged in any session, since {self._reasons[kind]}."
        if self._is_exercised and not any(self._is_exercised.values()):
            return f"No requirement was exercised: the search gave {listed(self._is_exercised)} nothing to judge."
        return None

    def notes(self) -> list[str]:
        notes = [
            f"Not judged in {counted(count, 'session')}: {kind}. In the first, {self._reasons[kind]}."
            for kind, count in self._not_judged.items()
        ]
        if self._left_alone:
            names = list(self._left_alone)
            if len(names) > _MAX_NAMED:
                names[_MAX_NAMED:] = [f"{len(names) - _MAX_NAMED} more"]
            notes.append(
                f"Left alone, as destructive on a server that twintrace did not start: {listed(names)}. "
                "--allow-writes permits that."
            )
        if self._escaped:
            notes.append(f"Escaped the clock: {', '.join(sorted(self._escaped))}")
        if self._blocked:
            notes.append(f"Requests that would leave this machine were blocked: {', '.join(sorted(self._blocked))}.")
        return notes
