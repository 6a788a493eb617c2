"""Everything that one command runs: its record, its locks, and its runs, alone or in pairs."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec
from msgspec.structs import replace

from twintrace.core.paired import PairedResult, Rules, run_pairs
from twintrace.host.git import remove_abandoned_worktrees
from twintrace.host.store import RunRecord, recorded
from twintrace.model.base import encode
from twintrace.model.errors import InvalidError
from twintrace.model.workload import Aggregate, AppliedOverlay, Guardrail, Json, Results
from twintrace.workload.aggregate import aggregate
from twintrace.workload.checks import run_checks
from twintrace.workload.leases import leased
from twintrace.workload.overlays import held, journals, patched
from twintrace.workload.plan import Plan, check_ready
from twintrace.workload.run import Run, run_once

Progress = Callable[[str], None]
VARIANT_GROUPS = ("baseline", "variant")


def toss() -> bool:
    return os.urandom(1) < b"\x80"


class Paired(msgspec.Struct, frozen=True):
    sides: tuple[Aggregate, Aggregate]
    results: list[PairedResult]
    order: list[Json]


class Series:
    def __init__(self, record: RunRecord, ports: dict[str, str], progress: Progress) -> None:
        self.record = record
        self.progress = progress
        self.ports = ports
        self.runs = 0

    def next_place(self, plan: Plan) -> Path:
        self.runs += 1
        return plan.artifact_root / self.record.id / str(self.runs)

    def run(self, plan: Plan) -> Run:
        """Each run is kept as soon as it ends, so a later crash loses nothing."""
        kept = self.next_place(plan)
        title = self.record.progress = f"run {self.runs}"

        def follow(events: Callable[[], str]) -> None:
            self.record.progress = lambda: f"{title}: {events()}"

        return run_once(replace(plan, extra_environment=plan.extra_environment | self.ports), kept, follow)

    def attempt(self, plan: Plan, *, with_envelope: bool = False) -> Run:
        """A run whose results cannot be read does not end the series."""
        try:
            run = self.run(plan)
            return run if with_envelope else replace(run, envelope=b"")
        except InvalidError as error:
            if error.code != "internal.json_error":
                raise
            failure = plan.secrets.text(str(error))
            results = Results(
                component_id=plan.component.id, scenario_id=plan.scenario, status="error", failure=failure
            )
            return Run(results, encode(results), 1)

    def perform(self, plan: Plan, variant: Plan | None = None) -> Run | Paired:
        """One part of a matrix: a cell, or a whole comparison."""
        return self.pairs((plan, variant), VARIANT_GROUPS) if variant else self.attempt(plan, with_envelope=True)

    def pairs(self, plans: tuple[Plan, Plan], groups: tuple[str, str]) -> Paired:
        request = plans[1].request
        runs: tuple[list[Run], list[Run]] = ([], [])
        applied: list[list[AppliedOverlay]] = [[], []]
        order: list[Json] = []

        def run(side: int, is_warmup: bool) -> dict[str, float]:
            self.progress(f"{groups[side]}: {'warming up' if is_warmup else f'run {len(runs[side]) + 1}'}")
            with patched(plans[side].overlays) as applied[side]:
                done = self.attempt(plans[side])
            if done.was_killed:
                raise InvalidError(
                    f"a run of the {groups[side]} was killed, as by a user or for lack of memory, "
                    f"so there is no verdict; it is kept as {done.path}"
                )
            if not is_warmup:
                runs[side].append(done)
                place = {"index": len(order) + 1, "group": groups[side], "iteration": len(runs[side])}
                order.append(
                    place | {"status": done.results.status, "exit_code": done.exit_code, "artifact_path": done.path}
                )
            return done.results.durations | {
                name: value for name, value in done.results.numbers.items() if name in request.focus_metrics
            }

        rules = Rules(
            request.threshold_percent, request.min_delta_ms, request.repeat, 1, request.max_seconds, request.schedule
        )
        focus = [*request.focus_spans, *request.focus_metrics]
        results = run_pairs(
            run, rules, toss=toss, clock=time.monotonic, focus=focus, min_deltas=dict.fromkeys(request.focus_metrics, 0)
        )
        sides = []
        for plan, done, overlays, group in zip(plans, runs, applied, groups, strict=True):
            with patched(plan.overlays if plan.variants else []):
                of_variants = variant_guardrails(plan)
            # A failure among the extra pairs is as real as any, so it is saved with them.
            saved = done[: request.repeat] + [each for each in done[request.repeat or len(done) :] if each.exit_code]
            sides.append(aggregate(plan, saved, rig_guardrails(plan) + of_variants, group))
            sides[-1].overlays = overlays
        return Paired((sides[0], sides[1]), results, order)


def rig_guardrails(plan: Plan) -> list[Guardrail]:
    if not (rig := plan.rig):
        return []
    found = run_checks(rig, rig.file.trace_guardrails, f"rig:{rig.id}")
    return _masked(plan, found + run_checks(rig, plan.workload.trace_guardrails, f"workload:{plan.workload.path}"))


def variant_guardrails(plan: Plan) -> list[Guardrail]:
    """To be run while the variants' patches are on."""
    named = plan.variants.items()
    return _masked(
        plan,
        [
            each
            for name, variant in named
            if plan.rig
            for each in run_checks(plan.rig, variant.trace_guardrails, f"variant:{name}")
        ],
    )


def _masked(plan: Plan, guardrails: list[Guardrail]) -> list[Guardrail]:
    for guardrail in guardrails:
        guardrail.failure = guardrail.failure and plan.secrets.text(guardrail.failure)
    return guardrails


def recover() -> None:
    """Puts back what a command that was killed left behind."""
    journals(undo=True)
    remove_abandoned_worktrees()


@contextmanager
def series(kind: str, plans: Sequence[Plan], progress: Progress, *, patches: bool = False) -> Iterator[Series]:
    """With `patches`, the checkouts will be patched even if the plans have no overlay yet."""
    first = plans[0]
    facts = {"component_id": first.component.id, "scenario": first.scenario, "rig_id": first.request.rig}
    with ExitStack() as stack:
        record = stack.enter_context(recorded(kind, first.secrets.text, **facts, secret_env=first.secrets.record()))
        record.metadata["artifacts"] = str(first.artifact_root / record.id)
        try:
            measured = [plan.component.path for plan in plans]
            stack.enter_context(
                held(
                    measured, measured if patches else [each.component_path for plan in plans for each in plan.overlays]
                )
            )
            ports = stack.enter_context(leased(first))
            check_ready(first)
            yield Series(record, ports, progress)
        except InvalidError as error:
            raise InvalidError(first.secrets.text(str(error)), error.code) from None
