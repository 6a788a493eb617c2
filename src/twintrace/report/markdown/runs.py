"""Markdown for browser runs and explorations."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from twintrace.core.display import command_on
from twintrace.model.exploration import Exploration
from twintrace.model.runs import Case
from twintrace.model.suites import SuiteResult
from twintrace.report.markdown.traces import ms
from twintrace.report.markdown.writer import MAX_ROWS, bullets, code, commands, page, table, text
from twintrace.report.standings import standings


class SavedRun(NamedTuple):
    folder: str
    command: str
    original: Case
    reduced: Case | None = None

    @property
    def shortest(self) -> Case:
        return self.reduced if self.reduced and self.reduced.comparison.failure else self.original

    @property
    def replay_command(self) -> str:
        return command_on("replay", self.folder)


def _actions(title: str, case: Case) -> list[str]:
    """Those up to the failure, or up to the one that could not be done. Of very many, the last."""
    comparison, scenario = case.comparison, case.scenario
    stops = [each.invalid.action_index for each in comparison.judgements.values() if each.invalid]
    if comparison.failure:
        done = comparison.failure.actions_done
    else:
        done = stops[0] + 1 if stops and stops[0] is not None else 0
    rows = [
        [number, ms(action.at) + (" into cleanup" if number > len(scenario.actions) else ""), text(action.label)]
        for number, action in enumerate(scenario.all_actions[:done], 1)
    ]
    return table(title, ["Action", "At", "What"], rows[-MAX_ROWS:])


def run_sections(run: SavedRun) -> list[list[str]]:
    """All but the heading, so that one page can hold several runs."""
    case, comparison = run.original, run.original.comparison
    is_reduced = run.shortest is not case
    lists = {
        "Also": comparison.introduced,
        "In both builds": comparison.shared,
        "Already present": comparison.already_present,
        "Gone": comparison.resolved,
        "Gone with its control": comparison.vanished,
    }
    others = (
        f"{label}: {text(each.sentence)}"
        for label, violations in lists.items()
        for each in violations
        if each.sentence not in comparison.sentence
    )
    requirements = (
        [text(each.name) + (" (built in)" if each.built_in else "")]
        + ["**broken**" if status == "broken" else status.replace("-", " ") for status in each.statuses.values()]
        for each in standings(case)
    )
    spans = (
        [code(sides[0].id), *(text(span.message) if span.message else ms(span.typical_ms) for span in sides)]
        for sides in zip(*(judgement.spans for judgement in comparison.judgements.values()), strict=True)
    )
    builds = [side.title() for side in comparison.judgements]
    escaped = sorted({channel for recording in case.recordings.values() for channel in recording.escaped})
    title = f"Actions, reduced from {len(case.scenario.all_actions)}" if is_reduced else "Actions"
    return [
        [f"\n{text(comparison.sentence)}"],
        _actions(title, run.shortest),
        [f"\n{text(run.shortest.comparison.sentence)}"] if is_reduced else [],
        bullets("Other findings", others),
        table("Requirements", ["Requirement", *builds], requirements),
        table("Spans", ["Span", *builds], spans),
        bullets("Escaped the clock", map(code, escaped)),
        bullets("Notes", map(text, comparison.notes)),
        commands("Reproduce", [run.command, *([run.replay_command] if is_reduced else [])]),
    ]


def render_run(run: SavedRun) -> str:
    return page(f"Run: {code(run.original.scenario.id)}", run.original.comparison.verdict, *run_sections(run))


def render_suite(result: SuiteResult, runs: Mapping[str, SavedRun]) -> str:
    """`runs` has, by name, those that did not pass and are to be shown in full."""
    rows = ([code(each.name), f"**{each.verdict}**", text(each.sentence)] for each in result.entries if each.exit_code)
    passed = (
        code(each.name) + (" (fixed)" if each.verdict == "fixed" else "")
        for each in result.entries
        if not each.exit_code
    )
    return page(
        "Suite",
        result.verdict,
        [f"\n{text(result.sentence)}"],
        table("Did not pass", ["Scenario", "Verdict", "What happened"], rows),
        [line for name, run in runs.items() for line in _actions(f"Actions of {code(name)}", run.shortest)],
        bullets("Passed", passed),
        bullets("Notes", map(text, result.notes)),
        commands("Reproduce", [result.command, *(run.command for run in runs.values())]),
    )


def render_exploration(result: Exploration, runs: Sequence[SavedRun]) -> str:
    """`runs` has one for each finding."""
    findings = []
    for number, (finding, run) in enumerate(zip(result.findings, runs, strict=True), 1):
        heading = f"\n## {number}. {text(finding.in_full)}"
        findings += [heading, *_actions(f"Actions of finding {number}", run.shortest)]
    return page(
        "Exploration",
        result.verdict,
        [f"\n{text(result.sentence)}"],
        findings,
        bullets("Already present", (text(each.sentence) for each in result.already_present)),
        bullets("Divergences", map(text, result.divergences)),
        bullets("Notes", map(text, result.notes)),
        commands("Reproduce", [result.command, *(run.replay_command for run in runs[:MAX_ROWS])]),
    )
