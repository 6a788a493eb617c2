"""Finds the fewest hunks of a patch that fail or slow a scenario."""

from pathlib import Path

from msgspec.structs import replace

from twintrace.core.paired import PairedResult
from twintrace.core.patches import Hunk, join_patch
from twintrace.core.shrink import Outcome
from twintrace.model.errors import InvalidError
from twintrace.system.files import write_atomically
from twintrace.workload.failures import FailureSignature
from twintrace.workload.measures import WALL, JudgedMeasures
from twintrace.workload.overlays import Overlay, apply_overlays
from twintrace.workload.plan import Plan
from twintrace.workload.run import Run
from twintrace.workload.series import Series

_GROUPS = ("baseline", "patched")
# Few pairs clear an innocent cut, and a guilty one goes on until it is settled.
_PAIRS_TO_CLEAR = 3


class HunkOracle:
    """A timed pair cannot share the machine, and a checkout holds one patch at a time, so its width is 1."""

    width = 1

    def __init__(self, series: Series, plan: Plan, hunks: list[Hunk], scratch: Path) -> None:
        self._series = series
        # A script that has only an exit code says all that is needed here.
        self._plan = replace(plan, needs_evidence=False)
        self._hunks = hunks
        self._scratch = scratch
        self._failure: FailureSignature | None = None
        self._focus = JudgedMeasures.of(plan.request)
        self._slower: PairedResult | None = None

    def _with(self, case: tuple[int, ...]) -> Plan:
        write_atomically(self._scratch, join_patch(self._hunks[place] for place in case))
        return replace(
            self._plan, overlays=[Overlay(self._scratch, self._plan.component.path, self._plan.component.id)]
        )

    def _run(self, plan: Plan) -> Run:
        """A kill is held against the patch only if it comes twice."""
        with apply_overlays(plan.overlays):
            run = self._series.attempt(plan, in_full=True)
            return self._series.attempt(plan, in_full=True) if run.was_killed else run

    def diagnose(self) -> str | None:
        """What the whole patch does to the scenario, if anything. That is then the one thing looked for."""
        if (baseline := self._run(self._plan)).exit_code:
            raise InvalidError(
                f"the scenario fails without the patch: {baseline.results.failure or baseline.results.status}"
            )
        whole = self._with(tuple(range(len(self._hunks))))
        run = self._run(whole)
        if run.exit_code:
            again = self._run(whole)
            self._failure = FailureSignature.of(baseline, [run, again])
            if not self._failure.matches(again):
                raise InvalidError("the patch does not fail the scenario in the same way each time")
            return f"fail it ({run.results.failure or run.results.status})"
        if not (baseline.results.measured_spans or self._plan.request.measures):
            self._focus = replace(self._focus, process=[WALL, *self._focus.process])
        results = self._series.pairs((self._plan, whole), _GROUPS, self._focus).results
        self._slower = next((each for each in results if each.verdict == "slower"), None)
        if self._slower:
            return f"{'slow' if self._slower.unit == 'ms' else 'worsen'} {self._slower.id}"
        for suspect in (each for each in results if each.suspected):
            raise InvalidError(f"the change may worsen {suspect.id}, but the pairs ran out; raise --max-seconds")
        return None

    def prepare(self, case: tuple[int, ...]) -> None:
        pass

    def attempt(self, case: tuple[int, ...]) -> Outcome:
        try:
            plan = self._with(case)
            return self._fails(plan, self._failure) if self._failure else self._slows(plan)
        except InvalidError as error:
            if error.code not in ("validation.overlay", "validation.build"):
                raise
            return Outcome.INVALID

    def _fails(self, plan: Plan, failure: FailureSignature) -> Outcome:
        run = self._run(plan)
        if failure.matches(run):
            return Outcome.FAILS if failure.matches(self._run(plan)) else Outcome.UNSTABLE
        if not run.exit_code:
            return Outcome.PASSES
        return Outcome.INVALID if run.results.status == "error" else Outcome.OTHER_FAILURE

    def _slows(self, plan: Plan) -> Outcome:
        assert self._slower
        if self._run(plan).exit_code:
            return Outcome.INVALID
        # A slow minority of runs does not show in so few.
        repeat = None if self._slower.tail else plan.request.repeat or _PAIRS_TO_CLEAR
        patched_plan = replace(plan, request=replace(plan.request, repeat=repeat))
        results = self._series.pairs((self._plan, patched_plan), _GROUPS, self._focus, self._slower.id).results
        if any(each.verdict == "slower" for each in results):
            return Outcome.FAILS
        return Outcome.UNSTABLE if any(each.suspected for each in results) else Outcome.PASSES
