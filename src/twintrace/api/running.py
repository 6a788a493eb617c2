"""Replaying a scenario on two builds, or one, and saving the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from twintrace.api.folders import save_case, write_report
from twintrace.api.inputs import load_scenario
from twintrace.api.staging import (
    Access,
    allowlist_for,
    as_run,
    resolve_builds,
    save_run,
    staged,
    staged_again,
)
from twintrace.browser.stage import Played
from twintrace.core.spans import merged, parse_span, phase_spans
from twintrace.host.run_folder import REDUCED_SCENARIO, RunFolder
from twintrace.host.store import RunRecord, recorded
from twintrace.model.errors import InvalidError
from twintrace.model.results import Comparison
from twintrace.model.runs import Case, CaseName
from twintrace.model.scenario import Mode


@dataclass(frozen=True)
class RunResult:
    id: str
    case: Case
    folder: Path
    report: Path
    notes: list[str]

    @property
    def comparison(self) -> Comparison:
        return self.case.comparison


def run(
    scenario_path: Path,
    *,
    candidate: str,
    baseline: str | None = None,
    out: Path | None = None,
    mode: Mode | None = None,
    allowlist: list[str] | None = None,
    spans: Sequence[str] = (),
    phases: Sequence[str] = (),
    screenshots: bool = True,
    access: Access = Access(),
) -> RunResult:
    scenario = as_run(load_scenario(scenario_path), mode)
    try:
        scenario.span_definitions = merged([*scenario.span_definitions, *map(parse_span, spans), *phase_spans(phases)])
    except ValueError as error:
        raise InvalidError(str(error)) from None
    builds = resolve_builds(baseline, candidate, access)
    options = [("--mode", mode), ("--allowlist", allowlist and ",".join(allowlist))]
    options += [("--span", span) for span in spans] + [("--phase", phase) for phase in phases]
    words = [word for name, value in options if value for word in (name, value)]
    allowlist = allowlist_for(scenario, builds, allowlist)
    out = out or Path(".trace", scenario.id)
    with (
        RunFolder(out).locked(create=True) as folder,
        recorded("run", scenario=scenario.id, out=str(out.absolute())) as record,
    ):
        folder.check_usable()
        with staged(builds, scenario.timing.mode, allowlist, access) as stage:
            played = stage.play(scenario, screenshots=screenshots)
        save_run(folder, played, stage, builds, scenario_path, [*words, *access.words()])
        return _conclude(record, folder, "original", played)


def replay(run_folder: Path, access: Access = Access()) -> RunResult:
    """Runs the reduced scenario again, on the builds as they are now."""
    with (
        RunFolder(run_folder).locked() as folder,
        recorded("replay", out=str(run_folder.absolute())) as record,
    ):
        if not folder.has(REDUCED_SCENARIO):
            raise InvalidError(f"{run_folder} has no {REDUCED_SCENARIO}; run `twintrace reduce` first")
        scenario = as_run(folder.scenario(REDUCED_SCENARIO), folder.manifest.mode)
        with staged_again(folder.manifest, access) as stage:
            played = stage.play(scenario, screenshots=folder.manifest.screenshots)
        save_case(folder, "reduced", played.case, played.pictures)
        return _conclude(record, folder, "reduced", played)


def _conclude(record: RunRecord, folder: RunFolder, name: CaseName, played: Played) -> RunResult:
    comparison = played.case.comparison
    report = write_report(folder, {name: played.case})
    record.conclude(comparison.exit_code, verdict=comparison.verdict, sentence=comparison.sentence)
    record.git_sha = folder.manifest.source.commit
    return RunResult(record.id, played.case, folder.path, report, comparison.notes + folder.notes)
