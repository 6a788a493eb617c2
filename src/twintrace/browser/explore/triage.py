"""Decides what a violation that a session met amounts to: a finding, an old fault, a divergence, or nothing."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from msgspec import structs

from twintrace.browser.reduce import Reducer
from twintrace.browser.replay import Replay
from twintrace.browser.stage import Stage
from twintrace.judge.checks.errors import error_kind
from twintrace.judge.checks.trail import Trail
from twintrace.judge.requirements import judge
from twintrace.model.exploration import Sighting
from twintrace.model.results import Judgement, Violation
from twintrace.model.runs import Budget, Reduction
from twintrace.model.scenario import Scenario

_BUDGET = Budget(max_attempts=60, max_seconds=30, confirm_runs=2, reproduction_runs=3)
_MOST_TRIES = 3
_OTHER_PACES = (0.25, 0.5, 2, 4)


@dataclass(frozen=True)
class Confirmed:
    scenario: Scenario
    reduction: Reduction


@dataclass
class Triage:
    stage: Stage
    cancelled: Callable[[], bool]
    already_present: list[Sighting] = field(default_factory=list)
    divergences: list[str] = field(default_factory=list)
    unconfirmed: dict[str, str] = field(default_factory=dict)
    _settled: set[str] = field(default_factory=set)
    _tries: Counter[str] = field(default_factory=Counter)
    _faults: list[tuple[str, frozenset[str]]] = field(default_factory=list)

    def is_news(self, session: Replay, violation: Violation) -> bool:
        if violation.fingerprint in self._settled or self._tries[violation.fingerprint] >= _MOST_TRIES:
            return False
        nature, controls = _fault(session, violation)
        return not any(nature == known and needed <= controls for known, needed in self._faults)

    def investigate(self, session: Replay, violation: Violation) -> Confirmed | None:
        fingerprint, scenario = violation.fingerprint, session.scenario
        self._tries[fingerprint] += 1
        if session.recording.invalid:
            scenario = structs.replace(scenario, actions=scenario.actions[: max(1, violation.actions_done)])
        baseline = self._on_baseline(scenario, violation)
        is_old = bool(baseline and baseline.violation(fingerprint))
        if violation.built_in and (is_old or fingerprint in self.stage.accepted):
            self._is_old(violation)
            return None
        regression = bool(baseline and not baseline.invalid and not is_old)
        # One race leaves different things behind after different actions, and any of them will do to show it.
        is_loose = violation.requirement == "pace-independent" and self._tries[fingerprint] == 1
        sought = _nature(violation) if is_loose else fingerprint
        reduction, reduced = Reducer(self.stage, scenario, sought, regression, _BUDGET, self.cancelled).reduce([])
        replay = self.stage.start("candidate", reduced, only=violation.requirement).result() if reduced else None
        shown = judge(replay.scenario, replay.recording).violation(sought) if replay else None
        if not reduced or not replay or not shown or reduction.status != "reduced":
            self.unconfirmed[fingerprint] = violation.sentence
            return None
        self.unconfirmed.pop(fingerprint, None)
        if shown.fingerprint != fingerprint and not self.is_news(replay, shown):
            return None
        violation, fingerprint, reduction.fingerprint = shown, shown.fingerprint, shown.fingerprint
        self._settled.add(fingerprint)
        self._faults.append(_fault(replay, violation))
        baseline = self._on_baseline(reduced, violation)
        if violation.built_in and fingerprint in self.stage.accepted:
            self._is_old(violation)
        elif baseline and baseline.invalid:
            way = f"The baseline cannot follow ({baseline.invalid.reason})"
            self.divergences.append(f"{way} to where the candidate showed this: {violation.sentence}")
        elif (
            violation.built_in
            and baseline
            and (baseline.violation(fingerprint) or self._is_old_at_another_pace(replay, violation))
        ):
            self._is_old(violation)
        else:
            return Confirmed(reduced, reduction)
        return None

    def _is_old(self, violation: Violation) -> None:
        self._settled.add(violation.fingerprint)
        self.already_present.append(Sighting(violation.requirement, violation.fingerprint, violation.sentence))

    def _on_baseline(self, scenario: Scenario, violation: Violation) -> Judgement | None:
        if "baseline" not in self.stage.sites:
            return None
        return judge(scenario, self.stage.start("baseline", scenario, only=violation.requirement).result().recording)

    def _is_old_at_another_pace(self, replay: Replay, violation: Violation) -> bool:
        """A race that a slower or faster animation has only moved to another moment is not new."""
        judgements = (self._on_baseline(scenario, violation) for scenario in _at_other_paces(replay))
        return any(judgement and judgement.violation(violation.fingerprint) for judgement in judgements)


def _at_other_paces(replay: Replay) -> Iterator[Scenario]:
    scenario = replay.scenario
    hurried = [not stop.page.settled for stop in Trail.of(scenario, replay.recording).stops[: len(scenario.actions)]]
    gaps = [after - before for before, after in pairwise([0, *(action.at for action in scenario.actions)])]
    for factor in _OTHER_PACES if any(hurried) else ():
        times = accumulate(
            round(gap * (factor if cut else max(1, factor))) for gap, cut in zip(gaps, hurried, strict=False)
        )
        yield structs.replace(
            scenario,
            actions=[structs.replace(action, at=at) for action, at in zip(scenario.actions, times, strict=False)],
        )


def _nature(violation: Violation) -> str:
    """The fingerprint as far as its last slash that comes before any element's name."""
    depth = 3 if violation.requirement == "pace-independent" else 2
    return "/".join([*violation.fingerprint.split("/")[:depth], ""])


def _fault(replay: Replay, violation: Violation) -> tuple[str, frozenset[str]]:
    """One fault can show under several fingerprints. This is what they have in common within one build.

    An error is known by where it is thrown, and a race, a leak or a lock by the controls that it takes.
    """
    if violation.requirement == "no-errors":
        error = replay.recording.timeline[violation.at.seq].data
        return f"{error_kind(error['message'])} {error['site']}", frozenset()
    controls = frozenset(act.landed.key for act in Trail.of(replay.scenario, replay.recording).acts if act.landed)
    if violation.requirement in ("pace-independent", "close-undoes-open", "page-usable") and controls:
        return _nature(violation), controls
    return violation.fingerprint, frozenset()
