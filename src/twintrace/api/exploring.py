"""Finding failures with no scenario, and accepting the ones that are known."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from twintrace.api.access import Access, resolve_builds
from twintrace.api.folders import EXPLORATION, INDEX, check_page, findings_of, runs_in, write_index, write_report
from twintrace.api.inputs import DEFAULT_ACCEPTED, load_accepted, load_scenario
from twintrace.api.saving import save_run
from twintrace.api.staging import allowlist_for, as_run, staged
from twintrace.browser.builds import Build, notes_of
from twintrace.browser.explore.search import Bounds, Search
from twintrace.browser.explore.triage import Confirmed
from twintrace.browser.stage import Stage
from twintrace.core.words import counted
from twintrace.host.files import read_json, write_atomically
from twintrace.host.run_folder import REDUCED_SCENARIO, REDUCTION, RunFolder
from twintrace.host.store import command_line, recorded
from twintrace.model.actions import RequestState
from twintrace.model.base import encode
from twintrace.model.errors import InvalidError
from twintrace.model.exploration import Acceptance, Accepted, Exploration, Finding
from twintrace.model.requirements import LatestRequestWins, TransientCleared
from twintrace.model.results import Side
from twintrace.model.scenario import Scenario, starting_at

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
    """`avoid` holds parts of the names of controls that are never to be touched."""
    given = as_run(load_scenario(start_from), "controlled") if start_from else None
    if given and (path or story):
        raise InvalidError("a scenario says where it starts, so --from goes with neither --path nor --story")
    start = _start_from(given) if given else as_run(starting_at(Scenario(id="found", actions=[]), path, story))
    builds = resolve_builds(baseline, candidate, access)
    patterns = [SIGN_OUT, *(re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", " ".join(name.split())) for name in avoid)]
    if "" in patterns:
        raise InvalidError("--avoid needs part of a control's name")
    result = Exploration(schema="twintrace.exploration/1", seed=seed, command=command_line())
    result.notes += notes_of(builds)
    result.builds = {side: build.ref for side, build in builds.items()}
    with RunFolder(out).locked(create=True), recorded("explore", out=str(out.absolute())) as record:
        check_page(out / INDEX)
        earlier = _earlier_findings(out)
        with staged(builds, "controlled", allowlist_for(start, builds, None), access, patterns) as stage:

            def keep(confirmed: Confirmed) -> None:
                result.findings += _saved(confirmed, stage, builds, access, out, result)
                _publish(out, result, earlier)

            record.progress = lambda: f"{result.effort}, {len(result.findings)} found"
            search = Search(stage, start, result, cancelled, keep, lambda: on_progress(result))
            if given:
                search.follow_up(stage.start("candidate", given).result())
            search.run(Bounds(DEFAULT_SECONDS if seconds is None and sessions is None else seconds, sessions))
        _conclude(result, search.stopped_by, compared=baseline is not None)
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


def _saved(
    confirmed: Confirmed, stage: Stage, builds: dict[Side, Build], access: Access, out: Path, result: Exploration
) -> list[Finding]:
    """Each finding is a run folder of its own."""
    fingerprint = confirmed.reduction.fingerprint
    check = fingerprint.split("/")[1]
    name = f"{len(result.findings) + 1}-{check}"
    scenario = replace(confirmed.scenario, id=name)
    played = stage.play(scenario, screenshots=True, about=fingerprint)
    violation = played.case.comparison.judgements["candidate"].violation(fingerprint)
    if not violation:
        return []
    path = out.absolute() / "findings" / name / REDUCED_SCENARIO
    with RunFolder(path.parent).locked(create=True) as folder:
        folder.check_usable()
        save_run(folder, played, stage, builds, path, access.words())
        folder.write({REDUCED_SCENARIO: encode(scenario), REDUCTION: encode(confirmed.reduction)})
        report = write_report(folder, {"original": played.case})
    return [
        Finding(check, fingerprint, violation.sentence, str(path), len(scenario.actions), str(report), result.seconds)
    ]


def _conclude(result: Exploration, stopped_by: str | None, *, compared: bool) -> None:
    effort, count = result.effort, len(result.findings)
    if count:
        result.verdict = "regression" if compared else "fail"
        result.sentence = f"{counted(count, 'finding')} from {effort}."
        result.notes += [stopped_by] if stopped_by else []
    elif stopped_by or not result.actions:
        result.verdict, result.sentence = "invalid", stopped_by or "The search ended before any action was done."
    elif result.divergences:
        result.verdict, result.sentence = (
            "diverged",
            f"No finding from {effort}, but the builds have different controls.",
        )
    else:
        result.verdict, result.sentence = "pass", f"No {'new ' * bool(result.already_present)}finding from {effort}."


def accept(folder: Path, path: Path = DEFAULT_ACCEPTED) -> list[Acceptance]:
    """Adds the built-in findings of an exploration or a run to the file of accepted ones, and returns those."""
    runs = runs_in(folder)
    accepted = load_accepted(path) if path.exists() else Accepted(schema="twintrace.accepted/1", accepted=[])
    known = {each.fingerprint for each in accepted.accepted}
    found = {each.fingerprint: each for run in runs for each in run.comparison("original").introduced if each.built_in}
    added = [Acceptance(fingerprint=key, note=each.sentence) for key, each in found.items() if key not in known]
    write_atomically(path, encode(replace(accepted, accepted=accepted.accepted + added)))
    return added
