"""Finds the fewest hunks of a patch that fail or slow a scenario."""

import re
from pathlib import Path

from msgspec.structs import replace

from twintrace.core.patches import Hunk, join_patch
from twintrace.core.shrink import Outcome
from twintrace.host.files import write_atomically
from twintrace.model.errors import InvalidError
from twintrace.workload.overlays import Overlay, patched
from twintrace.workload.plan import Plan
from twintrace.workload.run import Run
from twintrace.workload.series import Series

_CONFIRMING_RUNS = 2


def _symptom(run: Run) -> tuple[object, ...]:
    """What makes two failures the same one. A crash is known by its exit code and its last words."""
    failed = sorted(each.id for each in run.results.assertions if each.status != "pass")
    last_words = str((run.failure or {}).get("stderr_excerpt", "")).strip().rpartition("\n")[2]
    return run.results.status, run.exit_code, failed, re.sub(r"\S*/\S+|\d+", "", last_words)


class HunkOracle:
    """A timed pair cannot share the machine, and a checkout holds one patch at a time, so its width is 1."""

    width = 1

    def __init__(self, series: Series, plan: Plan, hunks: list[Hunk], scratch: Path) -> None:
        self._series = series
        self._plan = plan
        self._hunks = hunks
        self._scratch = scratch
        self._symptom: tuple[object, ...] | None = None
        self._slower: list[str] = []

    def _with(self, case: tuple[int, ...]) -> Plan:
        write_atomically(self._scratch, join_patch(self._hunks[place] for place in case))
        return replace(
            self._plan, overlays=[Overlay(self._scratch, self._plan.component.path, self._plan.component.id)]
        )

    def _run(self, plan: Plan) -> Run:
        """A kill is held against the patch only if it comes twice."""
        with patched(plan.overlays):
            run = self._series.attempt(plan)
            return self._series.attempt(plan) if run.was_killed else run

    def diagnose(self) -> str | None:
        """What the whole patch does to the scenario, if anything. That is then the one thing looked for."""
        if (baseline := self._run(self._plan)).exit_code:
            raise InvalidError(
                f"the scenario fails without the patch: {baseline.results.failure or baseline.results.status}"
            )
        whole = self._with(tuple(range(len(self._hunks))))
        if (run := self._run(whole)).exit_code:
            self._symptom = _symptom(run)
            if self._fails(whole) is not Outcome.FAILS:
                raise InvalidError("the patch does not fail the scenario in the same way each time")
            return f"fail it ({run.results.failure or run.results.status})"
        results = self._series.pairs((self._plan, whole), ("baseline", "patched")).results
        self._slower = [each.id for each in results if each.verdict == "slower"][:1]
        return f"slow {self._slower[0]}" if self._slower else None

    def prepare(self, case: tuple[int, ...]) -> None:
        pass

    def attempt(self, case: tuple[int, ...]) -> Outcome:
        try:
            plan = self._with(case)
            return self._fails(plan) if self._symptom else self._slows(plan)
        except InvalidError as error:
            if error.code not in ("validation.overlay", "validation.build"):
                raise
            return Outcome.INVALID

    def _fails(self, plan: Plan) -> Outcome:
        run = self._run(plan)
        if _symptom(run) != self._symptom:
            return (
                Outcome.PASSES
                if not run.exit_code
                else Outcome.INVALID
                if run.results.status == "error"
                else Outcome.OTHER_FAILURE
            )
        is_stable = all(_symptom(self._run(plan)) == self._symptom for _ in range(_CONFIRMING_RUNS - 1))
        return Outcome.FAILS if is_stable else Outcome.UNSTABLE

    def _slows(self, plan: Plan) -> Outcome:
        if self._run(plan).exit_code:
            return Outcome.INVALID
        metrics = [name for name in self._slower if name in plan.request.focus_metrics]
        # Few pairs clear an innocent cut, and a guilty one goes on until it is settled.
        request = replace(
            plan.request,
            focus_spans=[] if metrics else self._slower,
            focus_metrics=metrics,
            repeat=plan.request.repeat or 3,
        )
        results = self._series.pairs((self._plan, replace(plan, request=request)), ("baseline", "patched")).results
        if any(each.verdict == "slower" for each in results):
            return Outcome.FAILS
        return Outcome.UNSTABLE if any(each.suspected for each in results) else Outcome.PASSES
