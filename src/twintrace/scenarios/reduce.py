"""Shrinking the failure of a saved run."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from twintrace.builds.resolve import notes_of
from twintrace.model.base import encode
from twintrace.model.errors import InvalidError
from twintrace.model.results import Verdict
from twintrace.model.runs import Attempt, Budget, Case, Progress, Reduction
from twintrace.scenarios.config import Access
from twintrace.scenarios.folders import save_case, write_report
from twintrace.scenarios.reducer import Reducer
from twintrace.scenarios.saved_builds import find_builds
from twintrace.scenarios.setup import reopen_runner
from twintrace.store.run_folder import PROGRESS, REDUCED_SCENARIO, REDUCTION, RunFolder
from twintrace.store.run_record import record_run


@dataclass(frozen=True)
class ReduceResult:
    """`reduction` is missing if the run had no failure, and `case` if that failure did not come back every time."""

    verdict: Verdict
    reduction: Reduction | None = None
    case: Case | None = None
    scenario: Path | None = None
    report: Path | None = None
    notes: tuple[str, ...] = ()

    @property
    def exit_code(self) -> int:
        return int(self.reduction is not None and self.reduction.status != "reduced")

    @property
    def sentence(self) -> str:
        return self.reduction.sentence if self.reduction else f"Nothing to reduce: the verdict was {self.verdict}."


def reduce(
    run_folder: Path,
    *,
    budget: Budget = Budget(),
    resume: bool = False,
    baseline: str | None = None,
    candidate: str | None = None,
    access: Access = Access(),
    cancelled: Callable[[], bool] = lambda: False,
    on_progress: Callable[[list[Attempt], int], None] = lambda attempts, actions_left: None,
) -> ReduceResult:
    """Once `cancelled` says so, the search ends with the current attempt, and the closing runs still follow.

    `baseline` and `candidate` take the place of the run's own builds.
    """
    with (
        RunFolder(run_folder).locked() as folder,
        record_run("reduce", out=str(run_folder.absolute())) as record,
    ):
        manifest, comparison = folder.manifest, folder.comparison("original")
        result = ReduceResult(comparison.verdict)
        if failure := comparison.failure:
            scenario = folder.scenario("raw/original.scenario.json")
            progress = Progress(scenario_hash=scenario.sha256(), fingerprint=failure.fingerprint, attempts=[])
            if resume and (saved := folder.progress()):
                if (saved.scenario_hash, saved.fingerprint) != (progress.scenario_hash, progress.fingerprint):
                    raise InvalidError(
                        f"{run_folder / PROGRESS} is for another scenario or failure; leave out --resume"
                    )
                progress = saved

            def save_progress(attempts: list[Attempt], actions_left: int) -> None:
                progress.attempts = attempts
                folder.write({PROGRESS: encode(progress, indent=0)})
                record.progress = f"attempt {len(attempts)}, actions left: {actions_left}"
                on_progress(attempts, actions_left)

            builds = find_builds(folder, access, {"baseline": baseline, "candidate": candidate})
            with reopen_runner(manifest, access, builds) as runner:
                regression = comparison.verdict == "regression"
                reducer = Reducer(runner, scenario, failure.fingerprint, regression, budget, cancelled, save_progress)
                reduction, reduced = reducer.reduce(progress.attempts)
                played = (
                    runner.play(reduced, screenshots=manifest.screenshots, about=failure.fingerprint)
                    if reduced
                    else None
                )
            if played:
                save_case(folder, "reduced", played.case, played.pictures)
                folder.write({REDUCED_SCENARIO: encode(played.case.scenario)})
            folder.write({REDUCTION: encode(reduction)})
            report = write_report(folder, {"reduced": played.case} if played else None)
            case, path = (played.case, run_folder / REDUCED_SCENARIO) if played else (None, None)
            result = ReduceResult(comparison.verdict, reduction, case, path, report, (*notes_of(builds), *folder.notes))
        record.git_sha = manifest.source.commit
        record.conclude(result.exit_code, sentence=result.sentence)
        return result
