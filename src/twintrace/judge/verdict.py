"""From the judgement of each build to one verdict and one sentence."""

from msgspec.structs import replace

from twintrace.core.display import one_line
from twintrace.core.words import listed
from twintrace.judge.checks import CHECKS
from twintrace.judge.novelty import (
    NONE_ACCEPTED,
    Accepted,
    Novelty,
    classify,
    find_acceptance,
    find_counterpart,
    is_control_gone,
    may_explain_stop,
)
from twintrace.model.results import (
    EXIT_CODES,
    Comparison,
    Interruption,
    Judgement,
    RequirementResult,
    Side,
    Verdict,
    Violation,
)
from twintrace.model.scenario import Scenario


def compare(
    scenario: Scenario,
    judgements: dict[Side, Judgement],
    accepted: Accepted = NONE_ACCEPTED,
    *,
    has_failed: bool = False,
) -> Comparison:
    """The first case below that applies decides.

    A scenario that exercises none of its requirements proves nothing, unless its steps are known to bring a failure
    out: on the baseline, or in an earlier run, as `has_failed` says. A fix may well leave nothing to judge.
    """
    baseline, candidate = judgements.get("baseline"), judgements["candidate"]
    by_novelty: dict[Novelty, list[Violation]] = {novelty: [] for novelty in Novelty}
    for violation in candidate.violations + candidate.advisories:
        by_novelty[classify(violation, candidate, baseline, accepted)].append(violation)
    introduced, shared, present = by_novelty[Novelty.NEW], by_novelty[Novelty.SHARED], by_novelty[Novelty.KNOWN]
    # A candidate that stopped early has not shown that anything is gone.
    resolved, vanished = _gone(baseline, candidate, accepted) if baseline and not candidate.invalid else ([], [])

    notes = [note_doubtful(each) for each in by_novelty[Novelty.TOLERATED] if each.doubtful]
    crash = next((each for each in introduced if baseline and may_explain_stop(each, candidate)), None)

    concluded: dict[Side, Judgement] = {}
    if baseline:
        tolerated = [each for each in baseline.advisories if each not in resolved + vanished]
        concluded["baseline"] = _concluded(baseline, tolerated)
    concluded["candidate"] = _concluded(candidate, by_novelty[Novelty.TOLERATED])

    verdict: Verdict
    if baseline and baseline.invalid:
        verdict, sentence = "invalid", _stopped("The baseline", baseline.invalid, scenario)
        introduced = shared = resolved = present = vanished = []
    elif candidate.invalid and crash:
        verdict, sentence = "regression", crash.sentence
        introduced.sort(key=lambda each: each is not crash)
        notes.append(_stopped("The candidate", candidate.invalid, scenario))
    elif candidate.invalid:
        verdict = "diverged" if baseline and not candidate.invalid.whole_run else "invalid"
        sentence = _stopped("The candidate", candidate.invalid, scenario)
    elif introduced:
        verdict, sentence = "regression" if baseline else "fail", _failure(introduced[0], candidate, baseline)
    elif shared:
        verdict, sentence = "shared-failure", f"{shared[0].sentence} The baseline breaks this too."
    elif lost := [name for name in candidate.unseen if baseline and name not in baseline.unseen]:
        verdict, sentence = "diverged", f"A requirement is about {lost[0]}, which only the baseline ever showed."
    elif vanished and vanished[0].element:
        gone = f"The baseline's finding is not fixed but gone with {vanished[0].element.called}"
        verdict, sentence = "diverged", f"{gone}, which the candidate never showed. {vanished[0].sentence}"
    elif doubt := _deciding_doubt(candidate, baseline):
        verdict, sentence = "invalid", f"{doubt.kind} could not be judged, since {doubt.not_judged}."
    elif candidate.unseen and not _exercised(candidate):
        verdict, sentence = "invalid", f"No requirement could be judged: {candidate.unseen[0]} was never on the page."
    elif resolved:
        verdict, sentence = "fixed", f"Only the baseline fails. {resolved[0].sentence}"
    elif candidate.stated and not _exercised(candidate) and not has_failed:
        kinds = listed(dict.fromkeys(result.kind for result in candidate.stated))
        verdict, sentence = "invalid", f"No requirement was exercised: the actions gave {kinds} nothing to judge."
    else:
        verdict, sentence = "pass", _reached(scenario, concluded["candidate"])
    if not EXIT_CODES[verdict]:
        sentence = " ".join([sentence, *_not_judged(candidate)])
    return Comparison(
        verdict=verdict,
        sentence=one_line(sentence),
        introduced=introduced,
        resolved=resolved,
        shared=shared,
        already_present=present,
        vanished=vanished,
        judgements=concluded,
        notes=notes,
    )


def note_doubtful(violation: Violation) -> str:
    return f"With no baseline, this is no failure: {violation.sentence}"


def _gone(baseline: Judgement, candidate: Judgement, accepted: Accepted) -> tuple[list[Violation], list[Violation]]:
    """The baseline's violations that the candidate has mended, and those whose control it has merely lost."""
    not_judged = {result.kind for result in candidate.requirements if result.not_judged}
    resolved, vanished = [], []
    for violation in baseline.violations + baseline.advisories:
        if (
            find_counterpart(violation, baseline, candidate)
            or classify(violation, baseline, candidate) is not Novelty.NEW
        ):
            continue
        if is_control_gone(violation, baseline, candidate):
            if not find_acceptance(violation, accepted):
                vanished.append(violation)
        elif violation.requirement not in not_judged:
            resolved.append(violation)
    return resolved, vanished


def _failure(violation: Violation, candidate: Judgement, baseline: Judgement | None) -> str:
    smaller = find_counterpart(violation, candidate, baseline) if baseline else None
    if not smaller:
        return violation.sentence
    return f"{violation.sentence} The leak has grown from {smaller.amount} to {violation.amount}."


def _deciding_doubt(candidate: Judgement, baseline: Judgement | None) -> RequirementResult | None:
    """A check that was not judged, if the scenario states it, or if it saw signs of a fault in the candidate alone.

    Any other is only mentioned. Sound pages give such checks, and no change to the page would help.
    """
    earlier = baseline.requirements if baseline else []
    clear = {result.kind for result in earlier if not result.in_doubt and result.status != "broken"}
    for result in candidate.requirements:
        if result.not_judged and (not result.built_in or (result.in_doubt and result.kind in clear)):
            return result
    return None


def _not_judged(judgement: Judgement) -> list[str]:
    kinds_by_reason: dict[str, list[str]] = {}
    for result in judgement.requirements:
        if result.not_judged:
            kinds_by_reason.setdefault(result.not_judged, []).append(result.kind)
    return [f"Not judged: {listed(kinds)}, since {reason}." for reason, kinds in kinds_by_reason.items()]


def _concluded(judgement: Judgement, tolerated: list[Violation]) -> Judgement:
    """The judgement as it is saved: with the violations and advisories that count, and nothing else of either."""
    everything = judgement.violations + judgement.advisories
    violations = [each for each in everything if each not in tolerated]
    affected, broken = ({(each.requirement, each.index) for each in group} for group in (tolerated, violations))

    def restate(result: RequirementResult) -> RequirementResult:
        if result.kind in CHECKS and (result.kind, result.index) in broken:
            return replace(result, status="broken")
        is_cleared = result.status == "broken" and (result.kind, result.index) in affected
        return replace(result, status="held") if is_cleared else result

    results = [restate(result) for result in judgement.requirements]
    return replace(judgement, violations=violations, requirements=results, advisories=[], present={})


def _stopped(build: str, interruption: Interruption, scenario: Scenario) -> str:
    index = interruption.action_index
    if index is None:
        return f"{build} could not be judged: {interruption.reason}."
    return f"{build} stopped at action {index + 1} ({scenario.all_actions[index].label}): {interruption.reason}."


def _exercised(judgement: Judgement) -> int:
    return sum(result.status in ("held", "broken") for result in judgement.stated)


def _reached(scenario: Scenario, judgement: Judgement) -> str:
    count = len(scenario.all_actions)
    done = "The one action was done" if count == 1 else f"All {count} actions were done"
    if not judgement.stated:
        checked = f"the built-in checks found {'nothing new' if judgement.violations else 'nothing'}"
        return f"{done}, and {checked if judgement.requirements else 'nothing was checked'}."
    share = f"{_exercised(judgement)} of {len(judgement.stated)}"
    return f"{done}, and nothing broke; {share} requirements were exercised."
