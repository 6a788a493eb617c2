"""The gate that replays a run's reduced scenario on a build of the agent's commit.

The scenario and the project's commands are read before the agent starts, and not from its worktree.
"""

import dataclasses
import hashlib
from pathlib import Path

import msgspec
from msgspec.structs import replace

from twintrace.builds.project import BuildConfig
from twintrace.builds.resolve import Build
from twintrace.core.credentials import MASK, mask_url
from twintrace.core.display import command_on
from twintrace.core.limits import SAVED_LIMIT
from twintrace.judge.requirements import IMPLICIT
from twintrace.model.base import decode, encode
from twintrace.model.errors import InvalidError
from twintrace.model.results import Comparison, Judgement, Side
from twintrace.model.runs import BuildIdentity, Manifest
from twintrace.model.scenario import parse_scenario
from twintrace.model.tasks import GatePlan, GateResult
from twintrace.scenarios.config import Access, resolve_reference
from twintrace.scenarios.folders import runs_in, save_case, write_report
from twintrace.scenarios.runner import JudgedCase
from twintrace.scenarios.save import path_from
from twintrace.scenarios.saved_builds import find_builds
from twintrace.scenarios.setup import as_run, reopen_runner
from twintrace.store.run_folder import REDUCED_SCENARIO, RunFolder
from twintrace.system.files import read_bytes, write_atomically
from twintrace.tasks.briefing import fenced
from twintrace.tasks.gates import GateRequest
from twintrace.tasks.paths import REPLAY, SCENARIO, task_path

_PASSES_NEEDED = 3
_MAX_QUOTED_CHARACTERS = 8000


class _Kept(msgspec.Struct):
    """All that is needed of the run folder, which the user may go on to overwrite."""

    manifest: Manifest
    scenario: str
    fingerprint: str
    requirement: int | None
    """The place in the scenario of the one that failed, if it is listed there."""


@dataclasses.dataclass(frozen=True)
class _PinnedAccess(Access):
    pinned: BuildConfig | None = None

    def build_config(self) -> BuildConfig:
        return self.pinned or super().build_config()


def _kept_path(series: str) -> Path:
    return task_path(f"{series}.gate.json")


def keep_replay(series: str, path: Path, access: Access, baseline: str | None) -> GatePlan:
    """Copies what the gate needs of a run folder. `baseline` takes the place of the run's own."""
    runs = runs_in(path)
    if [run.path for run in runs] != [path]:
        example = f", such as {runs[0].path}" if runs else ""
        raise InvalidError(f"{path} holds many runs, and a gate is one of them{example}")
    with RunFolder(path).locked() as folder:
        if not (failure := folder.comparison("original").failure):
            raise InvalidError(f"{path} has no failure to fix: its verdict is {folder.comparison('original').verdict}")
        if not folder.has(REDUCED_SCENARIO):
            raise InvalidError(f"{path} has no {REDUCED_SCENARIO}; run `twintrace reduce` first")
        scenario = as_run(folder.scenario(REDUCED_SCENARIO), folder.manifest.mode)
        manifest, requirement = replace(folder.manifest, files={}), None if failure.index == IMPLICIT else failure.index
        for build in find_builds(folder, access, {"baseline": baseline}).values():
            called = build.git.name if build.git else build.ref
            manifest.baseline = BuildIdentity(
                ref=build.ref, url=mask_url(build.url), sha256=build.sha256, called=called
            )
    content = encode(_Kept(manifest, encode(scenario).decode(), failure.fingerprint, requirement))
    write_atomically(_kept_path(series), content)
    options = {name: value for name, value in vars(access).items() if not callable(value)}
    return GatePlan(
        name=str(path),
        replay_sha256=hashlib.sha256(content).hexdigest(),
        access=msgspec.to_builtins(options, enc_hook=str),
    )


class ReplayGate:
    def __init__(self, series: str, plan: GatePlan, baseline_url: str | None = None) -> None:
        """`baseline_url` is the baseline's with its password or token, which is never kept."""
        path = _kept_path(series)
        content = read_bytes(path, SAVED_LIMIT)
        if hashlib.sha256(content).hexdigest() != plan.replay_sha256:
            raise InvalidError(f"{path} has been changed since {series} began; start a new cook")
        self._kept = decode(content, _Kept, str(path))
        self._scenario = parse_scenario(self._kept.scenario.encode(), path)
        access = msgspec.convert(plan.access, Access, dec_hook=lambda kind, value: kind(value))
        self._access = _PinnedAccess(**vars(access), pinned=access.build_config())
        kept = self._kept.manifest.baseline.ref if self._kept.manifest.baseline else "none"
        if (baseline_url or MASK in kept) and mask_url(baseline_url or "") != kept:
            raise InvalidError(
                f"the baseline of {series} is {kept}; --baseline must give that URL, with any secret in it"
            )
        self._found: dict[Side, Build] = {"baseline": resolve_reference(baseline_url, access)} if baseline_url else {}

    def brief(self, folder: Path) -> str:
        (folder / SCENARIO).write_text(self._kept.scenario, encoding="utf-8")
        is_short = len(self._kept.scenario) <= _MAX_QUOTED_CHARACTERS
        quoted = f"\n\n{fenced(encode(self._scenario, indent=0).decode())}" if is_short else ""
        return (
            f"The steps in {folder / SCENARIO} show it in a browser. Times are in milliseconds.{quoted}\n\n"
            "When you exit, your work is built and those steps are replayed. Every step must still be possible, "
            "and editing the scenario has no effect. To try it yourself:\n\n"
            + fenced(self._command(folder / SCENARIO, "git:.", dataclasses.replace(self._access, project=None)))
        )

    def _command(self, scenario: Path, candidate: str, access: Access) -> str:
        baseline = self._kept.manifest.baseline
        sides = [*(("--baseline", baseline.ref) if baseline else ()), "--candidate", candidate]
        return command_on("run", scenario, *sides, *access.to_argv())

    def judge(self, trial: GateRequest) -> GateResult:
        kept, reference = self._kept, f"git:{trial.commit}"
        called = "the starting point" if trial.is_first else "the agent's work"
        manifest = replace(kept.manifest, candidate=BuildIdentity(ref=reference, url="", sha256=None, called=called))
        access = dataclasses.replace(self._access, on_build=trial.progress)
        try:
            with trial.cancellation.interrupting(), reopen_runner(manifest, access, self._found) as runner:
                trial.progress("replaying the scenario")
                # In real time, or with a live server, a failure can stay away once by chance.
                for _ in range(1 if trial.is_first else _PASSES_NEEDED):
                    filmed = manifest.screenshots and not trial.is_first
                    played = runner.play(self._scenario, screenshots=filmed, about=kept.fingerprint, film_passes=False)
                    if (result := self._result(played.case.comparison, trial.is_first)).status != "passed":
                        break
        except InvalidError as error:
            sentence, _, output = str(error).partition("\n")
            return GateResult("invalid", f"{sentence.rstrip('.')}.", output)
        if not trial.is_first:
            self._save(RunFolder(trial.folder / REPLAY), manifest, played)
        return result

    def _result(self, comparison: Comparison, is_first: bool) -> GateResult:
        if comparison.exit_code not in (0, 1):
            return GateResult("invalid", f"{comparison.verdict.upper()}: {comparison.sentence}")
        # Whatever the verdict, since accepting a finding hides it from that.
        if remaining := comparison.judgements["candidate"].violation(self._kept.fingerprint):
            return GateResult("failed", remaining.sentence)
        if comparison.failure and is_first:
            return GateResult("invalid", f"The run's failure does not show, but another does. {comparison.sentence}")
        if comparison.failure:
            return GateResult("failed", f"That failure is gone, but there is another. {comparison.sentence}")
        if not is_first and (evaded := self._evaded(comparison)):
            return GateResult("invalid", evaded)
        return GateResult("passed", comparison.sentence)

    def _evaded(self, comparison: Comparison) -> str | None:
        """Taking away what a requirement is about ends its failure too."""
        stated, baseline = self._kept.requirement, comparison.judgements.get("baseline")

        def is_idle(judgement: Judgement) -> bool:
            return any(each.index == stated and each.status == "not-exercised" for each in judgement.stated)

        if stated is not None and is_idle(comparison.judgements["candidate"]) and not (baseline and is_idle(baseline)):
            return f"Requirement {stated + 1}, which failed, is no longer exercised: what it is about never happens."
        return None

    def _save(self, folder: RunFolder, manifest: Manifest, played: JudgedCase) -> None:
        """As a run folder of the task's own, with a report."""
        command = self._command(folder.path / "raw/original.scenario.json", manifest.candidate.ref, self._access)
        identity = replace(manifest.scenario, sha256=self._scenario.sha256())
        baseline = manifest.baseline and replace(manifest.baseline, relative=path_from(folder, manifest.baseline.ref))
        folder.remove()
        folder.begin(
            replace(manifest, files={}, command=command, reproduce=command, scenario=identity, baseline=baseline)
        )
        save_case(folder, "original", played.case, played.pictures)
        write_report(folder, {"original": played.case})
