"""A saved run as the viewer shows it."""

import json
from collections.abc import Iterator

import msgspec

from twintrace.core.shrink import Outcome
from twintrace.model.base import encode
from twintrace.model.results import Comparison, Side, Track, Violation
from twintrace.model.run_views import CaseShown, Change, Exhibit, Outcomes, ReductionShown, RunView, Step, Tried
from twintrace.model.runs import Attempt, Case, CaseName, Manifest, Reduction
from twintrace.model.views import TONES, Fact, Headline
from twintrace.report.alignment import Alignment
from twintrace.report.reels import changes, lanes, reels

_LATEST_VALUES = 4


def run_view(
    manifest: Manifest,
    cases: dict[CaseName, Case],
    reduction: Reduction | None,
    attempts: list[Attempt],
    commands: list[Fact],
) -> RunView:
    pictures: dict[str, int] = {}
    shown = [_case(name, case, manifest, pictures) for name, case in cases.items()]
    return RunView(
        headline=shown[-1].headline,
        cases=shown,
        pictures=list(pictures),
        reduction=_reduction(reduction, cases, attempts) if reduction else None,
        environment=environment(manifest),
        commands=commands,
    )


def _case(name: CaseName, case: Case, manifest: Manifest, pictures: dict[str, int]) -> CaseShown:
    comparison, alignment = case.comparison, Alignment(case)
    refs: dict[Track, str] = {side: build.called or build.ref for side, build in manifest.builds.items()}
    refs |= {"calm": refs[comparison.hurried[0]]} if comparison.hurried else {}
    histories = {side: changes(case, alignment, side) for side in case.recordings}
    stops = list(_stops(case, alignment))
    exhibits = [_exhibit(side, each, comparison, alignment, histories[side]) for side, each in comparison.findings]
    done = [count for count, _ in alignment.moments]
    firsts = {count: moment for moment, count in reversed(list(enumerate(done)))}
    sides = {side: recording.escaped for side, recording in case.recordings.items()}
    return CaseShown(
        name=name,
        headline=Headline(
            subject=manifest.scenario.id,
            verdict=comparison.verdict,
            tone=TONES[comparison.exit_code],
            sentence=comparison.sentence,
        ),
        positions=alignment.positions(),
        actions_done=done,
        reels=list(reels(case, alignment, refs, pictures)),
        steps=[
            Step(label=action.label, at=action.at, cleanup=count > len(case.scenario.actions), moment=firsts.get(count))
            for count, action in enumerate(case.scenario.all_actions, 1)
        ],
        exhibits=stops + exhibits,
        opens_on_exhibit=bool(stops)
        or comparison.exit_code == 1
        or comparison.verdict == "fixed"
        or bool(comparison.vanished),
        requirements=list(_requirements(case, len(stops))),
        lanes=lanes(histories),
        spans=[
            Fact(name=f"{span.id}, {side}", value=span.message or f"{span.typical_ms:g} ms")
            for side, judgement in comparison.judgements.items()
            for span in judgement.spans
        ],
        escaped=[Fact(name=side, value=", ".join(channels)) for side, channels in sides.items() if channels]
        if manifest.mode == "controlled"
        else None,
        notes=comparison.notes,
    )


def _stops(case: Case, alignment: Alignment) -> Iterator[Exhibit]:
    for side, judgement in case.comparison.judgements.items():
        if judgement.invalid:
            reason, moment = judgement.invalid.reason, alignment.last_moment(side)
            sentence = f"The {side} could not be judged: {reason}."
            yield Exhibit(side=side, standing="stopped", sentence=sentence, moment=moment, caption=reason)


def _exhibit(
    side: Side, violation: Violation, comparison: Comparison, alignment: Alignment, history: dict[str, list[Change]]
) -> Exhibit:
    drawing, moment = violation.drawing, alignment.moment(side, violation.shown_at)
    beside_calm = comparison.hurried == (side, drawing.calm)
    standings = {
        "new" if "baseline" in comparison.judgements else "broken": comparison.introduced,
        "in both builds": comparison.shared,
        "fixed": comparison.resolved,
        "control gone": comparison.vanished,
        "already present": comparison.already_present,
    }
    values = [change for change in history.get(f"state.{drawing.state_key}", ()) if change.moment <= moment]
    return Exhibit(
        side=side,
        standing=next(words for words, violations in standings.items() if violation in violations),
        sentence=violation.sentence,
        moment=max(moment, alignment.moment("calm", violation.shown_at)) if beside_calm else moment,
        marks=drawing.marks,
        calm_marks=drawing.calm_marks if beside_calm else None,
        measure=drawing.measure,
        caption=drawing.caption,
        counts=drawing.counts,
        values=values[-_LATEST_VALUES:] if drawing.state_key else [],
        whole_window=drawing.whole_window,
    )


def _requirements(case: Case, first_exhibit: int) -> Iterator[Outcomes]:
    findings = [(each.requirement, each.index) for _, each in case.comparison.findings]
    for results in zip(*(each.requirements for each in case.comparison.judgements.values()), strict=True):
        kind, index = results[0].kind, results[0].index
        fields = msgspec.to_builtins(case.scenario.requirements[index]) if index >= 0 else {}
        words = [f"{name} {json.dumps(value, ensure_ascii=False)}" for name, value in fields.items() if name != "kind"]
        is_broken = (kind, index) in findings and any(result.status == "broken" for result in results)
        yield Outcomes(
            kind=kind,
            detail="built in" if results[0].built_in else ", ".join(word.removesuffix(".0") for word in words),
            statuses=[result.status for result in results],
            exhibit=first_exhibit + findings.index((kind, index)) if is_broken else None,
        )


def _reduction(reduction: Reduction, cases: dict[CaseName, Case], attempts: list[Attempt]) -> ReductionShown:
    original = cases["original"].scenario
    # What `explore` saves is already reduced, and the long visit that it came from is not kept.
    is_whole = len(original.actions) == reduction.original_actions
    reduced = cases["reduced"].scenario if "reduced" in cases else original if reduction.stopped else None
    kept = reduction.kept_indices if is_whole else list(range(len(original.actions)))
    is_as_left = reduced is not None and len(reduced.actions) == len(kept)
    return ReductionShown(
        sentence=reduction.sentence,
        labels=[action.label for action in original.actions],
        attempts=[
            Tried(outcome=each.outcome, kept=[one.position for one in each.kept], times=[one.at for one in each.kept])
            for each in attempts
        ],
        result=Tried(outcome=Outcome.FAILS, kept=kept, times=[action.at for action in reduced.actions])
        if reduced and is_as_left
        else None,
        scenario=encode(reduced).decode() if reduced else None,
    )


def environment(manifest: Manifest) -> list[Fact]:
    machine, scenario, source = manifest.environment, manifest.scenario, manifest.source
    viewport = scenario.viewport
    facts = {
        **{side.title(): build.called or build.ref for side, build in manifest.builds.items()},
        "Scenario": f"{scenario.path}, seed {scenario.seed}",
        "Window": f"{viewport.width} x {viewport.height} at {viewport.device_scale_factor:g}x",
        "Browser": f"{machine.browser.name} {machine.browser.version}",
        "Time": "held" if manifest.mode == "controlled" else "real",
        "Machine": f"{machine.os}, {machine.hardware}",
        "Commit": source.commit and source.commit + (" with uncommitted changes" if source.dirty else ""),
        "Made with": ", ".join(f"{name} {version}" for name, version in manifest.dependencies.items()),
    }
    return [Fact(name=name, value=value) for name, value in facts.items() if value]
