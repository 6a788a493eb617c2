"""From what an exploration found to one verdict and one sentence."""

from twintrace.core.words import counted
from twintrace.model.exploration import Exploration
from twintrace.model.results import Verdict


def conclude(result: Exploration, stopped_by: str | None) -> tuple[Verdict, str]:
    """`stopped_by` says why the search did not get to its end. What it had found by then stands."""
    standings = [finding.standing for finding in result.findings]
    found = f"{counted(len(standings), 'finding')} from {result.effort}"
    if "new" in standings:
        return "regression" if "baseline" in result.builds else "fail", f"{found}."
    if "shared" in standings:
        return "shared-failure", f"{found}. The baseline breaks the same requirement."
    if standings:
        return "invalid", f"{found} could not be confirmed. {stopped_by or ''}".rstrip()
    if stopped_by or not result.actions:
        return "invalid", stopped_by or "The search ended before any action was done."
    if result.divergences:
        return "diverged", f"No finding from {result.effort}, but the builds have different controls."
    return "pass", f"No {'new finding' if result.already_present else 'finding'} from {result.effort}."
