"""The built-in checks, which need no knowledge of the app. `docs/checks.md` gives their rules."""

from collections.abc import Callable

from twintrace.judge.checks import aria, closing, errors, focus, pace, placement, usable
from twintrace.judge.checks.context import CheckContext
from twintrace.judge.history import Findings
from twintrace.model.requirements import BuiltIn
from twintrace.model.scenario import Scenario

CHECKS: dict[str, tuple[str, Callable[[CheckContext], Findings]]] = {
    "no-errors": ("uncaught-error", errors.no_errors),
    "pace-independent": ("pace-dependent", pace.pace_independent),
    "page-usable": ("page-unusable", usable.page_usable),
    "focus-sound": ("lost-focus", focus.focus_sound),
    "aria-truthful": ("untrue-aria", aria.aria_truthful),
    "close-undoes-open": ("incomplete-cleanup", closing.close_undoes_open),
    "in-place": ("misplaced", placement.in_place),
}


def enabled_checks(scenario: Scenario) -> frozenset[str]:
    return frozenset(CHECKS) - {
        each.kind for each in scenario.requirements if isinstance(each, BuiltIn) and not each.enabled
    }
