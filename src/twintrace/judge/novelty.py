"""Whether a violation is new. `run`, `reduce` and `explore` all ask here, so that they cannot disagree."""

from collections.abc import Mapping
from enum import Enum, auto
from types import MappingProxyType

from twintrace.model.results import Judgement, Violation

Accepted = Mapping[str, int | None]
"""The fingerprints of the built-in findings that are known, each with the amount that is accepted if it is a leak."""
NONE_ACCEPTED: Accepted = MappingProxyType({})


class Novelty(Enum):
    NEW = auto()
    """The baseline lacks it or has less of it, or there is no baseline."""
    SHARED = auto()
    """Both builds break a requirement that the scenario states."""
    KNOWN = auto()
    """A built-in finding that the baseline has too, or that was accepted."""
    TOLERATED = auto()
    """An advisory or a doubtful error, with no baseline that did better."""
    UNDECIDED = auto()
    """The baseline stopped before it could show whether it has this."""


def classify(
    violation: Violation, candidate: Judgement, baseline: Judgement | None, accepted: Accepted = NONE_ACCEPTED
) -> Novelty:
    """Sets one of the candidate's violations against the baseline's judgement of the same scenario."""
    old = find_counterpart(violation, candidate, baseline) if baseline else None
    if violation in candidate.advisories and (old or not _was_sound(violation, baseline)):
        return Novelty.TOLERATED
    has_grown = old is not None and _exceeds(violation, old.amount)
    if entry := find_acceptance(violation, accepted):
        limit = accepted[entry]
        if not (has_grown if limit is None else _exceeds(violation, limit)):
            return Novelty.KNOWN
    if old and not has_grown:
        return Novelty.KNOWN if violation.built_in or violation.doubtful else Novelty.SHARED
    if violation.doubtful and not baseline:
        return Novelty.TOLERATED
    return Novelty.UNDECIDED if baseline and baseline.invalid and not old else Novelty.NEW


def find_acceptance(violation: Violation, accepted: Accepted) -> str | None:
    """The fingerprint under which a built-in finding is accepted, if it is."""
    names = (violation.fingerprint, violation.former_fingerprint) if violation.built_in else ()
    return next((name for name in names if name in accepted), None)


def may_explain_stop(violation: Violation, judgement: Judgement) -> bool:
    """Whether a replay stopped after an error, as it does when a crash takes the next target off the page."""
    return violation.requirement == "no-errors" and judgement.invalid is not None and not judgement.invalid.whole_run


def find_counterpart(violation: Violation, own: Judgement, other: Judgement) -> Violation | None:
    """The same fault in the other build: it has the same fingerprint, or would have if its element were not renamed."""
    theirs = list(other.violations)
    # An element's reference that dangles while it is closed is not the fault of one that dangles while it is open.
    if violation in own.advisories or not violation.element:
        theirs += other.advisories
    if same := next((each for each in theirs if each.fingerprint == violation.fingerprint), None):
        return same
    pairs = zip(_on_lone_elements(violation, own, other), _on_lone_elements(violation, other, own), strict=False)
    return next((counterpart for each, counterpart in pairs if each == violation), None)


def is_control_gone(violation: Violation, own: Judgement, other: Judgement) -> bool:
    """Whether the other build lacks the control that a violation is about, and has none that may be it, renamed."""
    token = violation.element.token if violation.element else ""
    if not own.present.get(token) or token in other.present:
        return False
    return all(_role(added) != _role(token) for added in other.present.keys() - own.present.keys())


def _exceeds(violation: Violation, amount: int | None) -> bool:
    return violation.amount is not None and amount is not None and violation.amount > amount


def _was_sound(violation: Violation, baseline: Judgement | None) -> bool:
    """Whether a baseline that lacks an advisory had the chance to show it."""
    if not baseline or baseline.invalid:
        return False
    return not violation.element or violation.element.token in baseline.present


def _role(token: str) -> str:
    return token.partition(" ")[0]


def _on_lone_elements(like: Violation, own: Judgement, other: Judgement) -> list[Violation]:
    """One build's violations that differ from `like` in a name at most, on elements that the other build lacks."""
    return [
        each
        for each in own.violations
        if each.element
        and each.pattern == like.pattern
        and each.element.token not in other.present
        and not other.violation(each.fingerprint)
    ]
