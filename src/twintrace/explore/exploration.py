"""Finding failures with no scenario."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from twintrace.browser.destructive import DESTRUCTIVE_CONTROL
from twintrace.builds.resolve import Build, notes_of
from twintrace.explore.cancellation import SearchCancelledError
from twintrace.explore.evidence import Found
from twintrace.explore.search import Bounds, Search
from twintrace.judge.exploration import conclude
from twintrace.judge.verdict import compare
from twintrace.model.actions import RequestState
from twintrace.model.base import encode
from twintrace.model.errors import InvalidError
from twintrace.model.exploration import Exploration, Finding
from twintrace.model.requirements import LatestRequestWins, TransientCleared
from twintrace.model.results import Side
from twintrace.model.runs import Case
from twintrace.model.scenario import Scenario, starting_at
from twintrace.scenarios.config import Access, resolve_builds
from twintrace.scenarios.folders import (
    EXPLORATION,
    FINDINGS,
    INDEX,
    check_out_folder,
    check_page,
    findings_of,
    write_index,
    write_report,
)
from twintrace.scenarios.inputs import load_scenario
from twintrace.scenarios.runner import JudgedCase, ReplayRunner
from twintrace.scenarios.save import save_run
from twintrace.scenarios.setup import allowlist_for, as_run, open_runner
from twintrace.store.run_folder import REDUCED_SCENARIO, REDUCTION, RunFolder
from twintrace.store.run_record import command_line, record_run
from twintrace.system.files import read_json, write_atomically

DEFAULT_SECONDS = 30
SIGN_OUT = r"\b(sign|log)[\s_-]?(me )?(out|off)\b"


def explore(
    *,
    candidate: str,
    baseline: str | None = None,
    out: Path = Path(".trace/found"),
    seed: int = 1,
    seconds: float | None = None,
    sessions: int | None = None,
    start_from: Path | None = None,
    path: str | None = None,
    story: str | None = None,
    avoid: Sequence[str] = (),
    access: Access = Access(),
    cancelled: Callable[[], bool] = lambda: False,
    on_progress: Callable[[Exploration], None] = lambda result: None,
) -> Exploration:
    """`avoid` holds parts of the names of controls that are never to be touched.

    Once `cancelled` says so, it saves what it has seen and returns within seconds. The verdict is then never a pass.
    """
    given = as_run(load_scenario(start_from), "controlled") if start_from else None
    if given and (path or story):
        raise InvalidError("a scenario says where it starts, so --from goes with neither --path nor --story")
    start = _start_from(given) if given else as_run(starting_at(Scenario(id="found", actions=[]), path, story))
    check_out_folder(out, "an exploration")
    builds = resolve_builds(baseline, candidate, access)
    patterns = [SIGN_OUT, *(re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", " ".join(name.split())) for name in avoid)]
    if "" in patterns:
        raise InvalidError("--avoid needs part of a control's name")
    if not access.allow_writes and not all(build.is_ours for build in builds.values()):
        patterns.append(DESTRUCTIVE_CONTROL)
    result = Exploration(schema="twintrace.exploration/1", seed=seed, command=command_line())
    result.notes += notes_of(builds)
    result.builds = {side: build.ref for side, build in builds.items()}
    with RunFolder(out).locked(create=True), record_run("explore", out=str(out.absolute())) as record:
        check_page(out / INDEX)
        earlier = _earlier_findings(out)
        with open_runner(builds, "controlled", allowlist_for(start, builds, None), access, patterns) as runner:

            def keep(found: Found, cancellable: ReplayRunner) -> None:
                result.findings.append(_save(found, cancellable, builds, access, out, result))
                _publish(out, result, earlier)

            record.progress = lambda: f"{result.effort}, {len(result.findings)} found"
            search = Search(runner, start, result, cancelled, keep, lambda: on_progress(result))
            search.run(Bounds(DEFAULT_SECONDS if seconds is None and sessions is None else seconds, sessions), given)
        result.verdict, result.sentence = conclude(result, search.stopped_by)
        if search.stopped_by and result.exit_code == 1:
            result.notes.append(search.stopped_by)
        _publish(out, result, earlier)
        write_index(out)
        record.conclude(result.exit_code, verdict=result.verdict, sentence=result.sentence)
    return result


def _start_from(scenario: Scenario) -> Scenario:
    """Two kinds of requirement speak of what the scenario's own actions asked for, which later actions may undo."""
    lasting = [each for each in scenario.requirements if not isinstance(each, LatestRequestWins | TransientCleared)]
    always_possible = all(isinstance(action, RequestState) for action in scenario.cleanup)
    return replace(
        scenario,
        requirements=lasting,
        actions=[replace(action, setup=True) for action in scenario.actions],
        cleanup=scenario.cleanup if always_possible else [],
    )


def _earlier_findings(out: Path) -> list[RunFolder]:
    if not (out / EXPLORATION).exists():
        return []
    try:
        return findings_of(out, read_json(out / EXPLORATION, Exploration))
    except InvalidError:
        raise InvalidError(f"{out} has its own {EXPLORATION}; choose another --out") from None


def _publish(out: Path, result: Exploration, earlier: list[RunFolder]) -> None:
    """An earlier exploration stays until there is something to put in its place."""
    write_atomically(out / EXPLORATION, encode(result))
    (out / INDEX).unlink(missing_ok=True)
    current = {finding.path for finding in findings_of(out, result)}
    while earlier:
        if (finding := earlier.pop()).path not in current:
            finding.remove()


def _save(
    found: Found, runner: ReplayRunner, builds: dict[Side, Build], access: Access, out: Path, result: Exploration
) -> Finding:
    """Each finding is a run folder of its own."""
    violation = found.evidence.violation
    check, fingerprint = violation.requirement, violation.fingerprint
    name = f"{len(result.findings) + 1}-{check}"
    scenario = replace(found.scenario, id=name)
    played = _film(scenario, fingerprint, runner) if found.reduction else None
    if not played:
        played, builds = _as_seen(found, name), {"candidate": builds["candidate"]}
    violation = played.case.comparison.judgements["candidate"].violation(fingerprint) or violation
    path = out.absolute() / FINDINGS / name / REDUCED_SCENARIO
    with RunFolder(path.parent).locked(create=True) as folder:
        folder.check_usable()
        save_run(folder, played, runner, builds, path, access.to_argv())
        folder.write({REDUCED_SCENARIO: encode(scenario)})
        if found.reduction:
            folder.write({REDUCTION: encode(found.reduction)})
        report = write_report(folder, {"original": played.case})
    return Finding(
        check=check,
        fingerprint=fingerprint,
        sentence=violation.sentence,
        scenario=str(path),
        actions=len(scenario.actions),
        report=str(report),
        found_after_seconds=result.seconds,
        standing=found.standing,
        remark=found.remark,
    )


def _film(scenario: Scenario, fingerprint: str, runner: ReplayRunner) -> JudgedCase | None:
    """A run of a reduced scenario, unless the search is cut short or this one replay fails to show the fault."""
    try:
        played = runner.play(scenario, screenshots=True, about=fingerprint)
    except SearchCancelledError:
        return None
    comparison = played.case.comparison
    return (
        played if any(each.fingerprint == fingerprint for each in comparison.introduced + comparison.shared) else None
    )


def _as_seen(found: Found, name: str) -> JudgedCase:
    """The very replay that showed a finding, as a run of the candidate alone that is about nothing else."""
    replay, violation = found.evidence.replay, found.evidence.violation
    scenario = replace(replay.scenario, id=name)
    judgement = replace(
        found.evidence.judgement, invalid=None, violations=[replace(violation, doubtful=False)], advisories=[]
    )
    comparison = compare(scenario, {"candidate": judgement})
    comparison.notes.append(f"This is the recording of the visit that showed it. {found.remark}".rstrip())
    case = Case(scenario=scenario, recordings={"candidate": replay.recording}, comparison=comparison)
    return JudgedCase(case, {}, replay.browser)
