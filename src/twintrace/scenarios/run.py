"""Replaying a scenario on two builds, or one, and saving the verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from twintrace.core.spans import SpanDefinition, merged, parse_span, phase_spans
from twintrace.model.errors import InvalidError, known
from twintrace.model.results import Comparison
from twintrace.model.runs import BrowserName, Case, CaseName
from twintrace.model.scenario import Mode, Scenario
from twintrace.scenarios.config import Access, resolve_builds
from twintrace.scenarios.folders import check_out_folder, holds_suite, remove_suite, save_case, write_report
from twintrace.scenarios.inputs import load_scenario
from twintrace.scenarios.runner import JudgedCase
from twintrace.scenarios.save import save_run
from twintrace.scenarios.saved_builds import find_builds
from twintrace.scenarios.setup import allowlist_for, as_run, open_runner, reopen_runner
from twintrace.store.run_folder import REDUCED_SCENARIO, RunFolder
from twintrace.store.run_record import RunRecord, record_run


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


@dataclass(frozen=True)
class RunOptions:
    """What a command changes about each scenario that it runs."""

    mode: Mode | None = None
    allowlist: list[str] | None = None
    spans: Sequence[str] = ()
    phases: Sequence[str] = ()
    screenshots: bool = True
    every_frame: bool = False

    def span_definitions(self, stated: Sequence[SpanDefinition] = ()) -> list[SpanDefinition]:
        try:
            return merged([*stated, *map(parse_span, self.spans), *phase_spans(self.phases)])
        except ValueError as error:
            raise InvalidError(str(error)) from None

    def applied_to(self, scenario: Scenario) -> Scenario:
        return replace(as_run(scenario, self.mode), span_definitions=self.span_definitions(scenario.span_definitions))

    def to_argv(self) -> list[str]:
        options = [("--mode", self.mode), ("--allowlist", self.allowlist and ",".join(self.allowlist))]
        options += [("--span", span) for span in self.spans] + [("--phase", phase) for phase in self.phases]
        return [word for name, value in options if value for word in (name, value)]


def parse_browsers(given: Iterable[str]) -> list[BrowserName]:
    """Each may hold several names, with commas between them."""
    engines: dict[str, BrowserName] = {name: name for name in get_args(BrowserName)}
    names = dict.fromkeys(name.strip() for each in given for name in each.split(","))
    for name in names:
        if name not in engines:
            raise InvalidError(f'unknown browser "{name}" (known: {known(engines)})')
    return [engines[name] for name in names]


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
    every_frame: bool = False,
    access: Access = Access(),
) -> RunResult:
    options = RunOptions(mode, allowlist, spans, phases, screenshots, every_frame)
    scenario = options.applied_to(load_scenario(scenario_path))
    builds = resolve_builds(baseline, candidate, access)
    allowlist = allowlist_for(scenario, builds, allowlist)
    out = out or Path(".trace", scenario.id)
    check_out_folder(out, "a run")
    with (
        RunFolder(out).locked(create=True) as folder,
        record_run("run", scenario=scenario.id, out=str(out.absolute())) as record,
    ):
        folder.check_usable()
        record.progress = "starting the builds"
        with open_runner(builds, scenario.timing.mode, allowlist, access) as runner:
            record.progress = f"replaying {scenario.id}"
            played = runner.play(scenario, screenshots=screenshots, every_frame=every_frame)
        if holds_suite(out):
            folder.notes += remove_suite(out)
        save_run(folder, played, runner, builds, scenario_path, [*options.to_argv(), *access.to_argv()])
        return _conclude(record, folder, "original", played)


def replay(
    run_folder: Path, access: Access = Access(), *, baseline: str | None = None, candidate: str | None = None
) -> RunResult:
    """Runs the reduced scenario again, on the run's builds as they are now, or on those that are named."""
    with (
        RunFolder(run_folder).locked() as folder,
        record_run("replay", out=str(run_folder.absolute())) as record,
    ):
        if not folder.has(REDUCED_SCENARIO):
            raise InvalidError(f"{run_folder} has no {REDUCED_SCENARIO}; run `twintrace reduce` first")
        scenario = as_run(folder.scenario(REDUCED_SCENARIO), folder.manifest.mode)
        about = reduction.fingerprint if (reduction := folder.reduction()) else ""
        builds = find_builds(folder, access, {"baseline": baseline, "candidate": candidate}, latest=True)
        with reopen_runner(folder.manifest, access, builds) as runner:
            played = runner.play(scenario, screenshots=folder.manifest.screenshots, about=about)
        save_case(folder, "reduced", played.case, played.pictures)
        return _conclude(record, folder, "reduced", played)


def _conclude(record: RunRecord, folder: RunFolder, name: CaseName, played: JudgedCase) -> RunResult:
    comparison = played.case.comparison
    report = write_report(folder, {name: played.case})
    record.conclude(comparison.exit_code, verdict=comparison.verdict, sentence=comparison.sentence)
    record.git_sha = folder.manifest.source.commit
    return RunResult(record.id, played.case, folder.path, report, comparison.notes + folder.notes)
