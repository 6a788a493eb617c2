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
_MOST_LOOKS_AT_AN_OLD_SYMPTOM = 10
_OTHER_PACES = (0.25, 0.5, 0.75, 1.5, 2, 4)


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
    _old: Counter[str] = field(default_factory=Counter)
    _faults: list[tuple[str, frozenset[str]]] = field(default_factory=list)

    def is_news(self, session: Replay, violation: Violation) -> bool:
        if violation.fingerprint in self._settled or self._tries[violation.fingerprint] >= _MOST_TRIES:
            return False
        nature, controls = _fault(session, violation)
        return not any(nature == known and needed <= controls for known, needed in self._faults)

    def investigate(self, session: Replay, violation: Violation) -> Confirmed | None:
        fingerprint, scenario = violation.fingerprint, session.scenario
        # What a session did afterwards could make the baseline show the same, for reasons of its own.
        if session.recording.invalid or violation.built_in:
            fixed = sum(action.setup for action in scenario.actions)
            scenario = structs.replace(scenario, actions=scenario.actions[: max(1, fixed, violation.actions_done)])
        baseline = self._on_baseline(scenario, violation)
        is_old = bool(baseline and baseline.violation(fingerprint))
        if violation.built_in and (is_old or fingerprint in self.stage.accepted):
            self._is_old(violation)
            return None
        self._tries[fingerprint] += 1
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
        baseline = self._on_baseline(reduced, violation)
        if violation.built_in and fingerprint in self.stage.accepted:
            self._is_old(violation)
        elif baseline and baseline.invalid:
            way = f"The baseline cannot follow ({baseline.invalid.reason})"
            self._explain(replay, violation)
            self.divergences.append(f"{way} to where the candidate showed this: {violation.sentence}")
        elif (
            violation.built_in
            and baseline
            and (baseline.violation(fingerprint) or self._is_old_at_another_pace(replay, violation))
        ):
            self._is_old(violation)
        else:
            self._explain(replay, violation)
            self.already_present[:] = [each for each in self.already_present if each.fingerprint != fingerprint]
            return Confirmed(reduced, reduction)
        return None

    def _explain(self, replay: Replay, violation: Violation) -> None:
        self._settled.add(violation.fingerprint)
        self._faults.append(_fault(replay, violation))

    def _is_old(self, violation: Violation) -> None:
        """A new fault can have the same symptom as an old one, so later ways to that symptom are tried as well."""
        fingerprint = violation.fingerprint
        self._old[fingerprint] += 1
        if self._old[fingerprint] == 1:
            self.already_present.append(Sighting(violation.requirement, fingerprint, violation.sentence))
        is_certain = not violation.actions_done or fingerprint in self.stage.accepted
        if is_certain or self._old[fingerprint] >= _MOST_LOOKS_AT_AN_OLD_SYMPTOM:
            self._settled.add(fingerprint)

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
