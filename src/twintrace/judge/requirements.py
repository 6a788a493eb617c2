"""Judges one build's recording against a scenario."""

from collections.abc import Callable
from typing import Any

from twintrace.judge import focus, geometry, state, structure
from twintrace.judge.history import Breach, Findings, History
from twintrace.model.errors import known
from twintrace.model.results import Interruption, Judgement, Moment, Recording, RequirementResult, Status, Violation
from twintrace.model.scenario import Scenario
from twintrace.model.targets import describe

IMPLICIT = -1
"""The index of the requirements that come with `ack` and `waitFor`."""

_RULES: dict[str, tuple[str, Callable[[Any, History], Findings]]] = {
    "latest-request-wins": ("stale-final-state", state.latest_request_wins),
    "focus-stays-on": ("lost-focus", focus.focus_stays_on),
    "focus-restored": ("lost-focus", focus.focus_restored),
    "focus-valid": ("lost-focus", focus.focus_valid),
    "geometry-continuous": ("geometry-discontinuity", geometry.geometry_continuous),
    "geometry-origin": ("geometry-discontinuity", geometry.geometry_origin),
    "geometry-fits": ("geometry-discontinuity", geometry.geometry_fits),
    "single-interactive": ("duplicate-interactive", structure.single_interactive),
    "relationship-resolves": ("duplicate-interactive", structure.relationship_resolves),
    "transient-cleared": ("incomplete-cleanup", state.transient_cleared),
    "resources-released": ("incomplete-cleanup", state.resources_released),
    "expression": ("broken-expression", state.expression),
}


def judge(scenario: Scenario, recording: Recording) -> Judgement:
    history = History(scenario, recording.timeline)
    checks = [
        (index, requirement.kind, category, rule(requirement, history))
        for index, requirement in enumerate(scenario.requirements)
        for category, rule in [_RULES[requirement.kind]]
    ]
    if any(action.ack for action in scenario.actions):
        checks.append((IMPLICIT, "action-acknowledged", "missed-ack", state.action_acknowledged(history)))
    if any(action.type == "waitFor" for action in scenario.all_actions):
        checks.append((IMPLICIT, "wait-condition", "missed-ack", state.wait_condition(history)))

    unpublished = _unpublished_key(history) if history.end else None
    results, violations = [], []
    for index, kind, category, findings in checks:
        found = [] if unpublished else list(findings)
        breach = min(filter(None, found), key=lambda breach: breach.at.seq, default=None)
        status: Status = "broken" if breach else "held" if found else "not-exercised"
        results.append(RequirementResult(index=index, kind=kind, status=status))
        if breach:
            violations.append(_violation(breach, index, kind, category, history))
    required = dict.fromkeys(describe(target) for each in scenario.requirements for target in each.targets)
    return Judgement(
        invalid=recording.invalid or unpublished,
        violations=sorted(violations, key=lambda violation: violation.at.seq),
        requirements=results,
        unseen=[name for name in required if not any(entry.data["count"] for entry in history[f"geometry.{name}"])],
    )


def _unpublished_key(history: History) -> Interruption | None:
    """A misspelt key would make every requirement on it an empty pass, or a failure of the wrong party."""
    for key in history.scenario.state_keys:
        if not history[f"state.{key}"]:
            published = known(history.published_keys)
            return Interruption(
                reason=f'the state key "{key}" was never published, or is not allowlisted (seen: {published})'
            )
    return None


def _violation(breach: Breach, index: int, kind: str, category: str, history: History) -> Violation:
    step = history.step_at(breach.at.seq)
    occasion = f"after action {step.index + 1} ({step.action.label})" if step else "before any action"
    return Violation(
        requirement=kind,
        index=index,
        category=category,
        sentence=f"At {breach.at.t:.10g} ms, {occasion}, {breach.what}.",
        at=Moment(seq=breach.at.seq, t=breach.at.t, tick=breach.at.tick),
        actions_done=step.index + 1 if step else 0,
        target=breach.subject if history[f"geometry.{breach.subject}"] else None,
        fingerprint=f"{category}/{kind}/{breach.subject}",
    )
