"""From the judgement of each build to one verdict and one sentence."""

from collections.abc import Collection

from twintrace.core.display import one_line
from twintrace.core.words import listed
from twintrace.model.results import Comparison, Interruption, Judgement, Side, Verdict
from twintrace.model.scenario import Scenario


def compare(
    scenario: Scenario, judgements: dict[Side, Judgement], accepted: Collection[str] = (), *, has_failed: bool = False
) -> Comparison:
    """`accepted` holds the fingerprints of built-in findings that are known.

    A scenario that exercises none of its requirements proves nothing, unless its steps are known to bring a failure
    out: on the baseline, or in an earlier run, as `has_failed` says. A fix may well leave nothing to judge.
    """
    baseline, candidate = judgements.get("baseline"), judgements["candidate"]
    before = baseline.violations if baseline else []
    old = {each.fingerprint for each in before}
    present = [each for each in candidate.violations if each.built_in and each.fingerprint in old.union(accepted)]
    introduced = [each for each in candidate.violations if each.fingerprint not in old and each not in present]
    shared = [each for each in candidate.violations if each.fingerprint in old and each not in present]
    # A candidate that stopped early has not shown that anything is gone.
    resolved = [each for each in before if not candidate.invalid and not candidate.violation(each.fingerprint)]

    verdict: Verdict
    if baseline and baseline.invalid:
        verdict, sentence = "invalid", _stopped("The baseline", baseline.invalid, scenario)
        introduced = shared = resolved = present = []
    elif candidate.invalid:
        verdict = "diverged" if baseline and not candidate.invalid.whole_run else "invalid"
        sentence = _stopped("The candidate", candidate.invalid, scenario)
    elif introduced:
        verdict, sentence = "regression" if baseline else "fail", introduced[0].sentence
    elif shared:
        verdict, sentence = "shared-failure", f"{shared[0].sentence} The baseline breaks this too."
    elif lost := [name for name in candidate.unseen if baseline and name not in baseline.unseen]:
        verdict, sentence = "diverged", f"A requirement is about {lost[0]}, which only the baseline ever showed."
    elif candidate.unseen and not _exercised(candidate):
        verdict, sentence = "invalid", f"No requirement could be judged: {candidate.unseen[0]} was never on the page."
    elif resolved:
        verdict, sentence = "fixed", f"Only the baseline fails. {resolved[0].sentence}"
    elif candidate.stated and not _exercised(candidate) and not has_failed:
        kinds = listed(dict.fromkeys(result.kind for result in candidate.stated))
        verdict, sentence = "invalid", f"No requirement was exercised: the actions gave {kinds} nothing to judge."
    else:
        verdict, sentence = "pass", _reached(scenario, candidate)
    return Comparison(
        verdict=verdict,
        sentence=one_line(sentence),
        introduced=introduced,
        resolved=resolved,
        shared=shared,
        already_present=present,
        judgements=judgements,
    )


def _stopped(build: str, interruption: Interruption, scenario: Scenario) -> str:
    index = interruption.action_index
    if index is None:
        return f"{build} could not be judged: {interruption.reason}."
    return f"{build} stopped at action {index + 1} ({scenario.all_actions[index].label}): {interruption.reason}."


def _exercised(judgement: Judgement) -> int:
    return sum(result.status != "not-exercised" for result in judgement.stated)


def _reached(scenario: Scenario, judgement: Judgement) -> str:
    count = len(scenario.all_actions)
    done = "The one action was done" if count == 1 else f"All {count} actions were done"
    if not judgement.stated:
        checked = f"the built-in checks found nothing{' new' * bool(judgement.violations)}"
        return f"{done}, and {checked if judgement.requirements else 'nothing was checked'}."
    share = f"{_exercised(judgement)} of {len(judgement.stated)}"
    return f"{done}, and nothing broke; {share} requirements were exercised."
