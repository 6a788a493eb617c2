"""Everything that one command runs: its record, its locks, and its runs, alone or in pairs."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

import msgspec
from msgspec.structs import replace

from twintrace.core.paired import PairedResult, Rules, run_pairs
from twintrace.model.base import encode
from twintrace.model.errors import InvalidError
from twintrace.model.workload import Aggregate, AppliedOverlay, Guardrail, Json, Results
from twintrace.store.run_record import RunRecord, record_run
from twintrace.system.cleanup import scratch_folder
from twintrace.system.files import hash_file
from twintrace.system.git import remove_abandoned_worktrees, top_of
from twintrace.workload.aggregate import aggregate
from twintrace.workload.bytecode import CacheLeveller
from twintrace.workload.checks import HERE, Place, mask_failures, run_checks, shell
from twintrace.workload.leases import leased
from twintrace.workload.measures import MEMORY, JudgedMeasures, Sampler
from twintrace.workload.overlays import apply_overlays, journals, lock_checkouts
from twintrace.workload.plan import Plan, check_ready
from twintrace.workload.run import Run, run_once
from twintrace.workload.sides import Side, describe_reach

Progress = Callable[[str], None]
_State = tuple[Path, tuple[str, ...]]
"""A checkout, and the hashes of the patches that are on it."""
VARIANT_GROUPS = ("baseline", "variant")


def toss() -> bool:
    return os.urandom(1) < b"\x80"


class Paired(msgspec.Struct, frozen=True):
    sides: tuple[Aggregate, Aggregate]
    results: list[PairedResult]
    """Of the measures that were judged."""
    order: list[Json]
    span_ids: dict[str, str]
    """For each of those that comes from a span, the span."""
    caveats: list[str]


class Series:
    def __init__(self, record: RunRecord, ports: dict[str, str], progress: Progress) -> None:
        self.record = record
        self.progress = progress
        self.ports = ports
        self.runs = 0
        self._built: dict[Path, tuple[str, ...]] = {}
        """For each checkout that has been built, the hashes of the patches that were on it."""
        self._verified: set[_State] = set()
        """Those that have been seen to run their own code."""
        self._opened: dict[_State, list[Path]] = defaultdict(list)
        """The changed files that the build and the first run of each used."""

    def next_place(self, plan: Plan) -> Path:
        self.runs += 1
        return plan.artifact_root / self.record.id / str(self.runs)

    def build(self, plan: Plan) -> None:
        """Once for each checkout, and again whenever other patches are on it. The plan's must be on."""
        if plan.request.build and not self._is_built(plan):
            checkout, patches = _state(plan)
            # A build that fails leaves the checkout in no known state.
            self._built.pop(checkout, None)
            self.record.progress = "building"
            with self._watching(plan):
                _run_step(plan, plan.request.build)
            self._built[checkout] = patches

    def _is_built(self, plan: Plan) -> bool:
        return _state(plan) in self._built.items()

    def run(self, plan: Plan) -> Run:
        """Each run is kept as soon as it ends, so a later crash loses nothing."""
        self.build(plan)
        if not plan.side or _state(plan) in self._verified:
            return self._run(plan, {})
        with self._watching(plan):
            run = plan.side.run_verified(lambda variables: self._run(plan, variables))
        self._verified.add(_state(plan))
        return run

    @contextmanager
    def _watching(self, plan: Plan) -> Iterator[None]:
        with plan.side.watch_change() if plan.side else nullcontext([]) as opened:
            yield
        self._opened[_state(plan)] += opened

    def _run(self, plan: Plan, variables: dict[str, str]) -> Run:
        if plan.request.prepare:
            _run_step(plan, plan.request.prepare)
        kept = self.next_place(plan)
        title = self.record.progress = f"run {self.runs}"

        def follow(events: Callable[[], str]) -> None:
            self.record.progress = lambda: f"{title}: {events()}"

        return run_once(replace(plan, extra_environment=plan.extra_environment | self.ports | variables), kept, follow)

    def attempt(self, plan: Plan, *, in_full: bool = False) -> Run:
        """A run whose results cannot be read does not end the series. Unless `in_full`, what is large is dropped."""
        try:
            run = self.run(plan)
            return run if in_full else replace(run, envelope=b"", stdout="", stderr="")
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
        return self.pairs((plan, variant), VARIANT_GROUPS) if variant else self.attempt(plan, in_full=True)

    def pairs(
        self,
        plans: tuple[Plan, Plan],
        groups: tuple[str, str],
        focus: JudgedMeasures | None = None,
        only: str | None = None,
    ) -> Paired:
        """Runs the paired test on the request's focus or another, or on `only` one of the measures in it."""
        focus, files = focus or JudgedMeasures.of(plans[1].request), _files_that_alternate(plans)
        if plans[0].component.path != plans[1].component.path and plans[1].request.build:
            # Both come before either side is checked, since one build may install its code over the other's.
            for plan in plans:
                with apply_overlays(plan.overlays):
                    self.build(plan)
        if plans[0].side:
            return self._pairs(plans, groups, focus, only, files)
        with scratch_folder() as scratch:
            folder = plans[0].component.path.resolve()
            root = top_of(folder) or folder
            changed = [os.path.relpath(file.resolve(), root) for file in files]
            side = Side(str(folder), root, folder, [], changed, scratch)
            return self._pairs((replace(plans[0], side=side), replace(plans[1], side=side)), groups, focus, only, files)

    def _pairs(
        self,
        plans: tuple[Plan, Plan],
        groups: tuple[str, str],
        focus: JudgedMeasures,
        only: str | None,
        alternating: list[Path],
    ) -> Paired:
        request = plans[1].request
        sampler, leveller = Sampler(focus, request.min_delta_ms), CacheLeveller(alternating)
        measured = [replace(plan, measures_memory=MEMORY in focus.process) for plan in plans]
        runs: tuple[list[Run], list[Run]] = ([], [])
        applied: list[list[AppliedOverlay]] = [[], []]
        order: list[Json] = []

        def run(side: int, is_warmup: bool) -> dict[str, float]:
            self.progress(f"{groups[side]}: {'warming up' if is_warmup else f'run {len(runs[side]) + 1}'}")
            with (
                apply_overlays(plans[side].overlays) as applied[side],
                leveller.around_run(is_built=self._is_built(plans[side])),
            ):
                done = self.attempt(measured[side])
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
            if done.results.status == "error":
                return {}
            values = sampler.sample_spans(side, done.results.span_results, is_stamped=done.is_stamped)
            values |= sampler.sample_metrics(done.results.numbers)
            values |= sampler.sample_process({name: done.usage[name] for name in focus.process})
            return {name: value for name, value in values.items() if only in (None, name)}

        rules = Rules(
            request.threshold_percent,
            request.min_delta_ms or 0,
            request.repeat,
            1,
            request.max_seconds,
            request.schedule,
        )
        results = run_pairs(run, rules, toss=toss, clock=time.monotonic, describe=sampler.describe)
        sides = []
        for plan, done, overlays, group in zip(plans, runs, applied, groups, strict=True):
            # A failure among the extra pairs is as real as any, so it is saved with them.
            saved = done[: request.repeat] + [each for each in done[request.repeat or len(done) :] if each.exit_code]
            sides.append(aggregate(plan, saved, self._guard(plan), group))
            sides[-1].overlays = overlays
        opened = [file for plan in plans for file in self._opened[_state(plan)]]
        caveats = describe_reach(plans[1].side, opened) if plans[1].side else []
        return Paired((sides[0], sides[1]), results, order, sampler.span_ids, caveats)

    def _guard(self, plan: Plan) -> list[Guardrail]:
        """Runs every guardrail on the code that the side measured."""
        if not plan.rig:
            return []
        of_variants = [check for variant in plan.variants.values() for check in variant.trace_guardrails]
        if not (plan.rig.file.trace_guardrails or plan.workload.trace_guardrails or of_variants):
            return []
        with apply_overlays(plan.overlays):
            self.build(plan)
            return rig_guardrails(plan) + variant_guardrails(plan)


def _state(plan: Plan) -> _State:
    return plan.component.path, tuple(hash_file(each.patch) for each in plan.overlays)


def _run_step(plan: Plan, command: str) -> None:
    code, output = shell(command, plan.component.path, plan.redirect(os.environ))
    if code:
        raise InvalidError(plan.secrets.text(f"`{command}` exited with {code}: {output}"), "validation.build")


def _files_that_alternate(plans: tuple[Plan, Plan]) -> list[Path]:
    """Those that are patched for the second side, in a checkout that the first shares."""
    if plans[0].overlays:
        return []
    with apply_overlays(plans[1].overlays) as applied:
        return [Path(each.component_path, name) for each in applied for name in each.touched_files]


def _guardrail_place(plan: Plan) -> Place:
    """It must look at the side's own checkout, even if the command was started outside the repository."""
    if not plan.side or not plan.side.foreign:
        return HERE
    return Place(plan.cwd or plan.component.path, plan.redirect(os.environ))


def rig_guardrails(plan: Plan) -> list[Guardrail]:
    if not (rig := plan.rig):
        return []
    place = _guardrail_place(plan)
    found = run_checks(rig, rig.file.trace_guardrails, f"rig:{rig.id}", place=place)
    found += run_checks(rig, plan.workload.trace_guardrails, f"workload:{plan.workload.path}", place=place)
    return mask_failures(found, plan.secrets)


def variant_guardrails(plan: Plan) -> list[Guardrail]:
    """To be run while the variants' patches are on."""
    if not plan.rig:
        return []
    found = []
    for name, variant in plan.variants.items():
        found += run_checks(plan.rig, variant.trace_guardrails, f"variant:{name}", place=_guardrail_place(plan))
    return mask_failures(found, plan.secrets)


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
        record = stack.enter_context(record_run(kind, first.secrets.text, **facts, secret_env=first.secrets.record()))
        record.metadata["artifacts"] = str(first.artifact_root / record.id)
        try:
            measured = [plan.component.path for plan in plans]
            stack.enter_context(
                lock_checkouts(
                    measured, measured if patches else [each.component_path for plan in plans for each in plan.overlays]
                )
            )
            ports = stack.enter_context(leased(first))
            check_ready(first)
            yield Series(record, ports, progress)
        except InvalidError as error:
            raise InvalidError(first.secrets.text(str(error)), error.code) from None
