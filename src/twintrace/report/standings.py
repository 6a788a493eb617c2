"""How each requirement of a run ended, with a name that tells it from the others."""

from typing import NamedTuple

from twintrace.model.requirements import Expression, Requirement
from twintrace.model.results import Side, Status, Violation
from twintrace.model.runs import Case
from twintrace.model.targets import describe


class Standing(NamedTuple):
    name: str
    built_in: bool
    statuses: dict[Side, Status]
    violations: list[Violation]
    """The candidate's, as is the reason why it was `not_judged`."""
    not_judged: str | None


def _about(requirement: Requirement) -> str:
    if isinstance(requirement, Expression):
        return requirement.says or requirement.js[:80]
    return ", ".join(map(describe, requirement.targets)) or ", ".join(requirement.state_keys)


def standings(case: Case) -> list[Standing]:
    scenario, judgements = case.scenario, case.comparison.judgements
    results = judgements["candidate"].requirements
    # Temporal assertions come last, and have no index to tell them apart.
    assertions = dict(enumerate(scenario.temporal_assertions, len(results) - len(scenario.temporal_assertions)))
    found = []
    for place, result in enumerate(results):
        violations = [
            each
            for each in judgements["candidate"].violations
            if (each.index, each.requirement) == (result.index, result.kind)
        ]
        about = _about(scenario.requirements[result.index]) if result.index >= 0 else ""
        if assertion := assertions.get(place):
            about = assertion.id
            violations = [each for each in violations if each.fingerprint.split("/", 2)[2] == about]
        statuses = {side: judgement.requirements[place].status for side, judgement in judgements.items()}
        name = f"{result.kind}: {about}" if about else result.kind
        found.append(Standing(name, result.built_in, statuses, violations, result.not_judged))
    return found
