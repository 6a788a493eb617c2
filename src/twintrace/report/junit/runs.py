"""JUnit suites for browser runs and explorations."""

from twintrace.model.exploration import Exploration
from twintrace.model.runs import Case
from twintrace.model.suites import SuiteEntry
from twintrace.report.junit.traces import span_check
from twintrace.report.junit.writer import JUnitCase, JUnitSuite, Outcome, conclude_suite
from twintrace.report.standings import Standing, standings

_BY_EXIT_CODE: tuple[Outcome, ...] = ("passed", "failure", "error")


def _requirement(standing: Standing, case: Case) -> JUnitCase:
    comparison = case.comparison
    if counting := [each for each in standing.violations if each not in comparison.already_present]:
        sentences = [each.sentence for each in counting]
        return JUnitCase(standing.name, "failure", sentences[0], "\n".join(sentences[1:]))
    if standing.violations:
        return JUnitCase(standing.name, "skipped", f"Already present: {standing.violations[0].sentence}")
    if standing.not_judged:
        return JUnitCase(standing.name, "skipped", f"Not judged, since {standing.not_judged}.")
    if standing.statuses["candidate"] == "not-exercised":
        return JUnitCase(standing.name, "skipped", "Not exercised.")
    if comparison.judgements["candidate"].invalid:
        return JUnitCase(standing.name, "skipped", "It held until the replay stopped.")
    return JUnitCase(standing.name)


def run_suite(case: Case) -> JUnitSuite:
    comparison = case.comparison
    checks = [_requirement(each, case) for each in standings(case)]
    checks += map(span_check, comparison.judgements["candidate"].spans)
    return conclude_suite(case.scenario.id, checks, _BY_EXIT_CODE[comparison.exit_code], comparison.sentence)


def entry_suite(entry: SuiteEntry, case: Case | None) -> JUnitSuite:
    """Named for the scenario's place, since ids may repeat. What is red says where its report is."""
    if not case:
        return conclude_suite(entry.name, [], "error", entry.sentence)
    checks = [
        each._replace(details=f"{each.details}\nReport: {entry.report}".lstrip())
        if each.outcome in ("failure", "error")
        else each
        for each in run_suite(case).checks
    ]
    return JUnitSuite(entry.name, checks)


def exploration_suite(result: Exploration) -> JUnitSuite:
    checks = [
        JUnitCase(
            each.fingerprint,
            "error" if each.standing == "unconfirmed" else "failure",
            each.in_full,
            f"Scenario: {each.scenario}\nReport: {each.report}",
        )
        for each in result.findings
    ]
    checks += [
        JUnitCase(each.fingerprint, "skipped", f"Already present: {each.sentence}") for each in result.already_present
    ]
    sentence = "\n".join([result.sentence, *result.divergences])
    return conclude_suite("explore", checks, _BY_EXIT_CODE[result.exit_code], sentence)
