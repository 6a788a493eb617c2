"""Judges one build's recording against a scenario."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from twintrace.core.assertions import AssertionResult
from twintrace.core.display import one_line
from twintrace.core.selectors import Index
from twintrace.core.spans import find_slip, measure_spans
from twintrace.judge import focus, geometry, state, structure
from twintrace.judge.checks import CHECKS, enabled_checks
from twintrace.judge.checks.context import CheckContext
from twintrace.judge.history import Findings, History, NotJudged, RawViolation
from twintrace.model.errors import known
from twintrace.model.results import Interruption, Judgement, Moment, Recording, RequirementResult, Status, Violation
from twintrace.model.scenario import Scenario
from twintrace.model.survey import Subject
from twintrace.model.targets import describe

IMPLICIT = -1
"""The index of the requirements that the scenario does not list: those of `ack` and `waitFor`, and built-in ones."""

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


@dataclass(frozen=True)
class _Check:
    index: int
    kind: str
    category: str
    findings: Findings
    built_in: bool = False


def judge(scenario: Scenario, recording: Recording) -> Judgement:
    # What follows the scenario's end is for the built-in checks alone.
    end = next((seq for seq, event in enumerate(recording.timeline) if event.key == "run.end"), len(recording.timeline))
    history = History(scenario, recording.timeline[: end + 1])
    unjudgeable = _unpublished_key(history) if history.end else None
    timed = Index(recording.timeline[: end + 1] if scenario.span_definitions or scenario.temporal_assertions else [])
    assertions = [assertion.evaluate(timed) for assertion in scenario.temporal_assertions] if history.end else []
    unjudgeable = unjudgeable or next(
        (Interruption(reason=f"{each.id}: {each.message}") for each in assertions if each.status == "error"), None
    )
    for span in scenario.span_definitions:
        if slip := find_slip(timed, span):
            unjudgeable = unjudgeable or Interruption(reason=f"{span.id}: {slip}")
    context = CheckContext.of(scenario, recording)
    results: list[RequirementResult] = []
    violations: list[Violation] = []
    advisories: list[Violation] = []
    for check in [*_checks(history, context), *_temporal(history, assertions)]:
        # An error needs no state to be judged by, and may be why there is none.
        found = [] if unjudgeable and check.kind != "no-errors" else list(check.findings)
        results.append(_result(check, found))
        for raw in _reported(check, found):
            (advisories if raw.is_advisory else violations).append(_violation(raw, check, history, context))
    required = dict.fromkeys(describe(target) for each in scenario.requirements for target in each.targets)
    return Judgement(
        invalid=recording.invalid or unjudgeable,
        violations=sorted(violations, key=lambda violation: (violation.built_in, violation.at.seq)),
        requirements=results,
        unseen=[name for name in required if not any(entry.data["count"] for entry in history[f"geometry.{name}"])],
        spans=measure_spans(timed, scenario.span_definitions),
        assertions=assertions,
        advisories=advisories,
        present={each.token: each.is_control for stop in context.stops for each in stop.page.appeared},
    )


def _result(check: _Check, found: list[RawViolation | NotJudged | None]) -> RequirementResult:
    gaps = [each for each in found if isinstance(each, NotJudged)]
    gap = max(gaps, key=lambda each: each.in_doubt, default=None)
    is_broken = any(isinstance(each, RawViolation) and not each.is_advisory for each in found)
    status: Status = "broken" if is_broken else "not-judged" if gap else "held" if found else "not-exercised"
    return RequirementResult(
        index=check.index,
        kind=check.kind,
        status=status,
        built_in=check.built_in,
        not_judged=gap.reason if gap else None,
        in_doubt=bool(gap and gap.in_doubt),
    )


def _reported(check: _Check, found: list[RawViolation | NotJudged | None]) -> list[RawViolation]:
    """The first violation. A built-in check gives the first of each fault, or an old one would hide a new one."""
    raws = [each for each in found if isinstance(each, RawViolation)]
    firsts: dict[str, RawViolation] = {}
    for raw in sorted(raws, key=lambda raw: (raw.is_advisory, raw.at.seq)):
        firsts.setdefault(raw.subject, raw)
    return list(firsts.values())[: None if check.kind in CHECKS else 1]


def _checks(history: History, context: CheckContext) -> Iterator[_Check]:
    scenario = history.scenario
    enabled = enabled_checks(scenario)
    for index, requirement in enumerate(scenario.requirements):
        if requirement.kind in enabled:
            category, check = CHECKS[requirement.kind]
            yield _Check(index, requirement.kind, category, check(context))
        elif requirement.kind in _RULES:
            category, rule = _RULES[requirement.kind]
            yield _Check(index, requirement.kind, category, rule(requirement, history))
    if any(action.ack for action in scenario.actions):
        yield _Check(IMPLICIT, "action-acknowledged", "missed-ack", state.action_acknowledged(history))
    if any(action.type == "waitFor" for action in scenario.all_actions):
        yield _Check(IMPLICIT, "wait-condition", "missed-ack", state.wait_condition(history))
    for kind, (category, check) in CHECKS.items():
        if kind in enabled and all(requirement.kind != kind for requirement in scenario.requirements):
            yield _Check(IMPLICIT, kind, category, check(context), built_in=True)


def _temporal(history: History, results: list[AssertionResult]) -> Iterator[_Check]:
    """They are about the whole timeline, so they are judged at its end."""
    for assertion, result in zip_longest(history.scenario.temporal_assertions, results):
        findings: list[RawViolation | None] = []
        if result and history.end and result.details.get("exercised", True):
            findings.append(
                None
                if result.status == "pass"
                else RawViolation(history.end, result.id, f"{result.id} failed: {result.message}")
            )
        yield _Check(IMPLICIT, str(assertion.__struct_config__.tag), "temporal", iter(findings))


def _unpublished_key(history: History) -> Interruption | None:
    """A misspelt key would make every requirement on it an empty pass, or a failure of the wrong party."""
    for key in history.scenario.state_keys:
        if not history[f"state.{key}"]:
            published = known(history.published_keys)
            return Interruption(
                reason=f'the state key "{key}" was never published, or is not allowlisted (seen: {published})'
            )
    return None


def _violation(raw: RawViolation, check: _Check, history: History, context: CheckContext) -> Violation:
    step = history.step_at(raw.at.seq)
    occasion = f"after action {step.index + 1} ({step.action.label})" if step else "before any action"
    # An error may be named after the control that set it off.
    trigger = context.landing_of(raw.at.data.get("cause", -1))
    element = raw.element or (trigger if trigger and raw.subject.endswith(trigger.key) else None)
    return Violation(
        requirement=check.kind,
        index=check.index,
        category=check.category,
        sentence=one_line(f"At {raw.at.t:.10g} ms, {occasion}, {raw.what}."),
        at=Moment(seq=raw.at.seq, t=raw.at.t, tick=raw.at.tick),
        actions_done=step.index + 1 if step else 0,
        target=raw.subject if history[f"geometry.{raw.subject}"] else None,
        fingerprint=f"{check.category}/{check.kind}/{raw.subject}",
        built_in=check.built_in,
        drawing=raw.drawing,
        element=element and Subject(key=element.key, called=element.called, token=element.token),
        amount=raw.amount,
        doubtful=raw.doubtful,
        former_fingerprint=raw.former_subject and f"{check.category}/{check.kind}/{raw.former_subject}",
    )
