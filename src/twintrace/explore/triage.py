"""Decides what a violation that a session met amounts to: a finding, an old fault, a divergence, or a suspect."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise

from msgspec import structs

from twintrace.browser.replay import ReplayResult
from twintrace.core.words import counted
from twintrace.explore.evidence import Found, ObservedViolation, Suspect
from twintrace.explore.suspects import Tally, nature_of, symptom_of
from twintrace.judge.checks.context import LOADING, NO_CONTROL, CheckContext
from twintrace.judge.novelty import Novelty, classify, find_acceptance
from twintrace.judge.requirements import judge
from twintrace.judge.verdict import note_doubtful
from twintrace.model.exploration import Sighting, Standing
from twintrace.model.results import Judgement
from twintrace.model.runs import Budget, Reduction
from twintrace.model.scenario import Scenario
from twintrace.scenarios.reducer import Reducer
from twintrace.scenarios.runner import ReplayRunner

_BUDGET = Budget(max_attempts=60, max_seconds=30, confirm_runs=2, reproduction_runs=3)
_MAX_TRIES = 3
_MAX_LOOKS_AT_AN_OLD_SYMPTOM = 10
_MAX_SECOND_LOOKS_AT_AN_OLD_ERROR = 3
"""For all the controls that set it off together. Real apps log old errors at every turn."""
_OTHER_PACES = (0.25, 0.5, 0.75, 1.5, 2, 4)
_MAX_TRIALS_OF_A_SUSPECT = 30
"""Enough to settle, nine times in ten, a fault that shows in one replay of three."""
_MAX_TRIALS = 90
_BOTH_BREAK_IT = "The baseline breaks this too."


class Triage:
    def __init__(self, runner: ReplayRunner, cancelled: Callable[[], bool], already_present: list[Sighting]) -> None:
        """It keeps `already_present` up to date."""
        self.divergences: list[str] = []
        self.notes: list[str] = []
        self._runner = runner
        self._cancelled = cancelled
        self._already_present = already_present
        self._suspects: list[Suspect] = []
        self._settled: set[str] = set()
        self._tries: Counter[str] = Counter()
        self._old: Counter[str] = Counter()
        self._second_looks: Counter[str] = Counter()
        self._faults: list[tuple[str, frozenset[str]]] = []
        self._baselines: dict[tuple[str, str], Judgement] = {}

    def is_news(self, evidence: ObservedViolation) -> bool:
        """Whether a violation is worth a replay. That needs none."""
        violation, key = evidence.violation, evidence.key
        if self._is_explained(evidence) or self._tries[key] >= _MAX_TRIES:
            return False
        if key in self._old and violation.requirement == "no-errors":
            return self._second_looks[_fault(evidence)[0]] < _MAX_SECOND_LOOKS_AT_AN_OLD_ERROR
        if suspect := self._suspect_like(evidence):
            suspect.tally.note_variant(symptom_of(violation, evidence.replay.recording))
            return suspect.tries < _MAX_TRIES
        return True

    def set_aside_old_errors(self, news: list[ObservedViolation]) -> list[ObservedViolation]:
        """Gives what is left of one session's violations after a single replay of the baseline for all its errors."""
        self._baselines.clear()
        errors = [each for each in news if each.violation.requirement == "no-errors" and each.violation.built_in]
        last = max(errors, key=lambda each: each.violation.actions_done, default=None)
        baseline = self._on_baseline(last.scenario, "no-errors") if last else None
        if not baseline:
            return news
        old = []
        for each in errors:
            so_far = [one for one in baseline.violations if one.actions_done <= each.violation.actions_done]
            if self._classify(each, structs.replace(baseline, violations=so_far)) is Novelty.KNOWN:
                self._note_old(each)
                old.append(each.violation)
        return [each for each in news if each.violation not in old]

    def investigate(self, evidence: ObservedViolation) -> Found | None:
        """Tries a violation on the baseline, reduces it, and tries what is left on the baseline again.

        One that cannot be reduced, since it does not come back every time, becomes a suspect for `settle_suspects`.
        """
        violation, scenario, fingerprint = evidence.violation, evidence.scenario, evidence.violation.fingerprint
        baseline = self._on_baseline(scenario, violation.requirement)
        novelty = self._classify(evidence, baseline)
        if novelty in (Novelty.KNOWN, Novelty.TOLERATED):
            self._note_old(evidence, novelty)
            return None
        # One race leaves different things behind after different actions, and any of them will do to show it.
        is_loose = violation.requirement == "pace-independent" and not self._tries[evidence.key]
        sought = nature_of(violation) if is_loose else fingerprint
        regression = baseline is not None and novelty is Novelty.NEW
        reduction, reduced = Reducer(self._runner, scenario, sought, regression, _BUDGET, self._cancelled).reduce([])
        shown = (
            self._show(reduced, violation.requirement, sought) if reduced and reduction.status == "reduced" else None
        )
        self._tries[evidence.key] += 1
        if not shown:
            self._note_unsteady(evidence, reduction)
            return None
        if shown.violation.fingerprint != fingerprint and not self.is_news(shown):
            return None
        reduction.fingerprint = shown.violation.fingerprint
        return self._judge_reduced(shown, reduction)

    def _show(self, scenario: Scenario, check: str, fingerprint: str) -> ObservedViolation | None:
        replay = self._runner.start("candidate", scenario, only=check).result()
        judgement = judge(scenario, replay.recording)
        violation = judgement.violation(fingerprint)
        return ObservedViolation(replay, judgement, violation) if violation else None

    def _judge_reduced(self, evidence: ObservedViolation, reduction: Reduction) -> Found | None:
        violation, scenario = evidence.violation, evidence.replay.scenario
        baseline = self._on_baseline(scenario, violation.requirement)
        novelty = self._classify(evidence, baseline)
        # The baseline may have the fault too, but not in every replay.
        if novelty is Novelty.NEW and reduction.baseline_reproduction.reproduced:
            novelty = Novelty.KNOWN if violation.built_in else Novelty.SHARED
        if novelty is Novelty.NEW and violation.built_in and self._is_old_at_another_pace(evidence):
            novelty = Novelty.KNOWN
        if novelty in (Novelty.KNOWN, Novelty.TOLERATED):
            self._note_old(evidence, novelty)
            return None
        self._settled.add(evidence.key)
        if novelty is Novelty.SHARED:
            return Found(evidence, scenario, "shared", _BOTH_BREAK_IT, reduction)
        self._faults.append(_fault(evidence))
        if baseline and baseline.invalid:
            way = f"The baseline cannot follow ({baseline.invalid.reason})"
            self.divergences.append(f"{way} to where the candidate showed this: {violation.sentence}")
            return None
        self._already_present[:] = [each for each in self._already_present if each.fingerprint != violation.fingerprint]
        return Found(evidence, scenario, "new", reduction=reduction)

    def _note_unsteady(self, evidence: ObservedViolation, reduction: Reduction) -> None:
        suspect = self._suspect(evidence)
        suspect.tries += 1
        suspect.has_recurred |= bool(reduction.original_reproduction.reproduced)
        if evidence.violation.built_in and reduction.baseline_reproduction.reproduced:
            self._note_old(evidence)

    def note_unexamined(self, evidence: ObservedViolation) -> None:
        """Keeps a violation that there is no time to look into."""
        if self._classify(evidence, None) is Novelty.NEW:
            self._suspect(evidence)

    def settle_suspects(self) -> Iterator[Found]:
        """Gives both builds the same trials, until each suspect is known to be old or new, or the trials run out."""
        sites, trials = self._runner.sites, 0
        while suspects := self._open_suspects():
            suspect = suspects[0]
            evidence, tally = suspect.evidence, suspect.tally
            is_race = evidence.violation.requirement == "pace-independent"
            # A race is a difference between two replays, which means nothing on a page that does not replay alike.
            if is_race and not suspect.has_recurred:
                self.notes.append(f"Seen once, on a page that does not replay alike: {evidence.violation.sentence}")
            elif "baseline" not in sites:
                remark = "It did not come back in every replay, so its scenario is not reduced."
                yield Found(evidence, evidence.scenario, self._standing_as_seen(evidence), remark)
            elif sites["baseline"].url == sites["candidate"].url:
                yield from self._conclude_old(evidence)
            else:
                while tally.outcome == "unknown" and tally.trials < _MAX_TRIALS_OF_A_SUSPECT and trials < _MAX_TRIALS:
                    suspect.try_on_both(self._runner)
                    trials += 1
                yield from self._conclude(suspect)
            self._suspects.remove(suspect)

    def unsettled(self) -> list[Found]:
        """The suspects of a search that was cut short."""
        remark = "The search was cut short before it could look into this."
        evidence = [suspect.evidence for suspect in self._open_suspects()]
        return [Found(each, each.scenario, self._standing_as_seen(each), remark) for each in evidence]

    def _standing_as_seen(self, evidence: ObservedViolation) -> Standing:
        """With one build, to have seen a fault is enough. A race is not seen, but inferred from two replays."""
        is_proof = "baseline" not in self._runner.sites and evidence.violation.requirement != "pace-independent"
        return "new" if is_proof else "unconfirmed"

    def _conclude(self, suspect: Suspect) -> Iterator[Found]:
        evidence, tally = suspect.evidence, suspect.tally
        if tally.outcome == "old":
            yield from self._conclude_old(evidence)
            return
        self._settled.add(evidence.key)
        self._faults.append(_fault(evidence))
        counts = f"In {counted(tally.trials, 'more visit')} to each build, the candidate showed it in {tally.sightings}"
        remark = f"It does not replay alike, so its scenario is not reduced. {counts} and the baseline in none."
        yield Found(evidence, evidence.scenario, "new" if tally.outcome == "new" else "unconfirmed", remark)

    def _conclude_old(self, evidence: ObservedViolation) -> Iterator[Found]:
        if evidence.violation.built_in:
            self._note_old(evidence)
        else:
            yield Found(evidence, evidence.scenario, "shared", _BOTH_BREAK_IT)

    def _open_suspects(self) -> list[Suspect]:
        """Those that nothing has explained since. If the baseline ever showed one, it merely does not do so always."""
        return [
            each
            for each in self._suspects
            if not self._is_explained(each.evidence) and each.evidence.key not in self._old
        ]

    def _suspect_like(self, evidence: ObservedViolation) -> Suspect | None:
        symptom = symptom_of(evidence.violation, evidence.replay.recording)
        return next((each for each in self._open_suspects() if each.tally.symptom.is_same_fault(symptom)), None)

    def _suspect(self, evidence: ObservedViolation) -> Suspect:
        if suspect := self._suspect_like(evidence):
            return suspect
        self._suspects.append(Suspect(evidence, Tally(symptom_of(evidence.violation, evidence.replay.recording))))
        return self._suspects[-1]

    def _is_explained(self, evidence: ObservedViolation) -> bool:
        if evidence.key in self._settled:
            return True
        nature, controls = _fault(evidence)
        return any(nature == known and needed <= controls for known, needed in self._faults)

    def _note_old(self, evidence: ObservedViolation, novelty: Novelty = Novelty.KNOWN) -> None:
        """A new fault can have the same symptom as an old one, so later ways to that symptom are tried as well."""
        violation, fingerprint = evidence.violation, evidence.violation.fingerprint
        if novelty is Novelty.TOLERATED and violation.doubtful:
            self.notes.append(note_doubtful(violation))
        elif novelty is Novelty.KNOWN and all(each.fingerprint != fingerprint for each in self._already_present):
            self._already_present.append(Sighting(violation.requirement, fingerprint, violation.sentence))
        if evidence.key in self._old and violation.requirement == "no-errors":
            self._second_looks[_fault(evidence)[0]] += 1
        self._old[evidence.key] += 1
        # Only a baseline, or the size of a leak, can make another way to it come out differently.
        is_final = "baseline" not in self._runner.sites or find_acceptance(violation, self._runner.accepted)
        is_certain = not violation.actions_done or (is_final and violation.amount is None)
        if is_certain or self._old[evidence.key] >= _MAX_LOOKS_AT_AN_OLD_SYMPTOM:
            self._settled.add(evidence.key)

    def _classify(self, evidence: ObservedViolation, baseline: Judgement | None) -> Novelty:
        return classify(evidence.violation, evidence.judgement, baseline, self._runner.accepted)

    def _on_baseline(self, scenario: Scenario, check: str) -> Judgement | None:
        """The violations of one session that come at the same action share a replay."""
        if "baseline" not in self._runner.sites:
            return None
        key = (scenario.sha256(), check)
        if key not in self._baselines:
            self._baselines[key] = judge(
                scenario, self._runner.start("baseline", scenario, only=check).result().recording
            )
        return self._baselines[key]

    def _is_old_at_another_pace(self, evidence: ObservedViolation) -> bool:
        """A race that a slower or faster animation has only moved to another moment is not new."""
        check = evidence.violation.requirement
        baselines = (self._on_baseline(scenario, check) for scenario in _at_other_paces(evidence.replay))
        return any(self._classify(evidence, baseline) is Novelty.KNOWN for baseline in baselines)


def _at_other_paces(replay: ReplayResult) -> Iterator[Scenario]:
    scenario = replay.scenario
    hurried = [
        not stop.page.settled for stop in CheckContext.of(scenario, replay.recording).stops[: len(scenario.actions)]
    ]
    gaps = [after - before for before, after in pairwise([0, *(action.at for action in scenario.actions)])]
    for factor in _OTHER_PACES if any(hurried) else ():
        times = accumulate(
            round(gap * (factor if cut else max(1, factor))) for gap, cut in zip(gaps, hurried, strict=False)
        )
        yield structs.replace(
            scenario,
            actions=[structs.replace(action, at=at) for action, at in zip(scenario.actions, times, strict=False)],
        )


def _fault(evidence: ObservedViolation) -> tuple[str, frozenset[str]]:
    """One fault can show under several fingerprints. This is what they have in common within one build.

    An error is known by where it is thrown, and a race, a leak or a lock by the controls that it takes.
    """
    replay, violation = evidence.replay, evidence.violation
    if violation.requirement == "no-errors":
        error = replay.recording.timeline[violation.at.seq].data
        place = violation.element.key if violation.element else LOADING if error["cause"] < 0 else NO_CONTROL
        return f"{violation.fingerprint.removesuffix(place)} {error['site']}", frozenset()
    if violation.requirement in ("pace-independent", "close-undoes-open", "page-usable"):
        controls = frozenset(
            act.landed.key for act in CheckContext.of(replay.scenario, replay.recording).acts if act.landed
        )
        if controls:
            return nature_of(violation), controls
    return violation.fingerprint, frozenset()
