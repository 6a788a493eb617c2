"""Shrinks a failing scenario, and proves the result by repeating it."""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from twintrace.browser.replay import ReplayResult
from twintrace.core.shrink import Outcome, Shrinker
from twintrace.judge.history import History
from twintrace.judge.novelty import Novelty, classify, may_explain_stop
from twintrace.judge.requirements import judge
from twintrace.model.results import Judgement, Recording, Side
from twintrace.model.runs import Attempt, Budget, Kept, Reduction, Reproduction, Stopped
from twintrace.model.scenario import Scenario
from twintrace.scenarios.runner import ReplayRunner
from twintrace.scenarios.shrink_passes import Cut, FailingReplay, Passes, apply_cut, whole

BASELINE_RUNS = 3


class ReplayOracle:
    """Says whether a cut shows the one failure that is being shrunk."""

    def __init__(
        self, runner: ReplayRunner, scenario: Scenario, fingerprint: str, *, regression: bool, confirm_runs: int
    ) -> None:
        """A `regression` must stay one: the baseline has to complete each cut without the failure."""
        self.width = runner.pool.width
        self.evidence: dict[Cut, FailingReplay] = {}
        self._runner = runner
        self._scenario = scenario
        self._fingerprint = fingerprint
        self._kind = fingerprint.split("/")[1]
        self._regression = regression
        self._confirm_runs = confirm_runs
        self._prepared: dict[Cut, Future[ReplayResult]] = {}

    def prepare(self, case: Cut) -> None:
        scenario = apply_cut(self._scenario, case)
        if case not in self._prepared and not any(scenario.problems()):
            self._prepared[case] = self._runner.start("candidate", scenario, only=self._kind)

    def attempt(self, case: Cut) -> Outcome:
        self.prepare(case)
        if case not in self._prepared:
            return Outcome.INVALID
        first = self._outcome(case, self._prepared.pop(case).result().recording)
        if first is not Outcome.FAILS:
            return first
        for speculation in self._prepared.values():
            speculation.cancel()
        self._prepared.clear()
        repeats = self.start(case, "candidate", self._confirm_runs - 1)
        control = self.start(case, "baseline", int(self._regression))
        if self.count(case, repeats).reproduced < len(repeats):
            return Outcome.UNSTABLE
        baselines = self._judge_all(case, control)
        if any(baseline.invalid for baseline in baselines):
            return Outcome.INVALID
        is_new = all(self._classify(case, baseline) is Novelty.NEW for baseline in baselines)
        return Outcome.FAILS if is_new else Outcome.OTHER_FAILURE

    def start(self, cut: Cut, side: Side, runs: int) -> list[Future[ReplayResult]]:
        return [self._runner.start(side, apply_cut(self._scenario, cut), only=self._kind) for _ in range(runs)]

    def count(self, cut: Cut, replays: list[Future[ReplayResult]]) -> Reproduction:
        outcomes = [self._outcome(cut, replay.result().recording) for replay in replays]
        return Reproduction(reproduced=outcomes.count(Outcome.FAILS), runs=len(outcomes))

    def count_on_baseline(self, cut: Cut, replays: list[Future[ReplayResult]]) -> Reproduction:
        """How many of the baseline's replays have the failure that the candidate showed with this cut."""
        novelties = [self._classify(cut, baseline) for baseline in self._judge_all(cut, replays)]
        return Reproduction(
            reproduced=novelties.count(Novelty.KNOWN) + novelties.count(Novelty.SHARED), runs=len(novelties)
        )

    def _judge_all(self, cut: Cut, replays: list[Future[ReplayResult]]) -> list[Judgement]:
        return [judge(apply_cut(self._scenario, cut), replay.result().recording) for replay in replays]

    def _classify(self, cut: Cut, baseline: Judgement) -> Novelty:
        if cut not in self.evidence:
            return Novelty.UNDECIDED
        evidence = self.evidence[cut]
        return classify(evidence.violation, evidence.judgement, baseline)

    def _outcome(self, cut: Cut, recording: Recording) -> Outcome:
        scenario = apply_cut(self._scenario, cut)
        judgement = judge(scenario, recording)
        violation = judgement.violation(self._fingerprint)
        if judgement.invalid and not (self._regression and violation and may_explain_stop(violation, judgement)):
            return Outcome.INVALID
        if violation:
            self.evidence[cut] = FailingReplay(History(scenario, recording.timeline), judgement, violation)
        return Outcome.FAILS if violation else Outcome.OTHER_FAILURE if judgement.violations else Outcome.PASSES


@dataclass(frozen=True)
class Reducer:
    runner: ReplayRunner
    scenario: Scenario
    fingerprint: str
    regression: bool
    budget: Budget
    cancelled: Callable[[], bool]
    on_progress: Callable[[list[Attempt], int], None] = lambda attempts, actions_left: None
    """Gets the attempts so far, and how many actions are left."""

    def reduce(self, earlier: list[Attempt]) -> tuple[Reduction, Scenario | None]:
        began = time.monotonic()
        scenario, budget, nothing = self.scenario, self.budget, Reproduction(reproduced=0, runs=0)
        oracle = ReplayOracle(
            self.runner, scenario, self.fingerprint, regression=self.regression, confirm_runs=budget.confirm_runs
        )
        best = whole(scenario)
        original = oracle.count(best, oracle.start(best, "candidate", budget.confirm_runs))
        attempts: dict[Cut, Outcome] = {}
        stopped, reduced, baseline, behaviours = None, nothing, nothing, 0
        needs_no_action = False
        if original.is_certain:
            shrinker, stopped = self._search(oracle, earlier)
            best, attempts = shrinker.best, shrinker.attempts
            closing = oracle.start(best, "candidate", budget.reproduction_runs)
            control_runs = min(BASELINE_RUNS, budget.reproduction_runs) if "baseline" in self.runner.sites else 0
            control = oracle.start(best, "baseline", control_runs)
            reduced, baseline = oracle.count(best, closing), oracle.count_on_baseline(best, control)
            if len(best) == 1:
                needs_no_action = oracle.count((), oracle.start((), "candidate", 1)).is_certain
            behaviours = len({_behaviour(replay.result().recording) for replay in closing})
        reduction = Reduction(
            status="reduced" if reduced.is_certain else "unstable" if original.reproduced else "not-reproduced",
            fingerprint=self.fingerprint,
            fixture=scenario.fixture or None,
            seed=scenario.seed,
            original_actions=len(scenario.actions),
            reduced_actions=len(best),
            attempts=len(attempts),
            outcomes=dict.fromkeys(Outcome, 0) | Counter(attempts.values()),
            stopped=stopped,
            one_minimal=stopped == "minimal" and Outcome.UNSTABLE not in attempts.values(),
            elapsed_ms=round((time.monotonic() - began) * 1000),
            kept_indices=[kept.position for kept in best],
            needs_no_action=needs_no_action,
            distinct_behaviors=behaviours,
            original_reproduction=original,
            reduced_reproduction=reduced,
            baseline_reproduction=baseline,
        )
        identifier = f"{scenario.id.removesuffix('-reduced')}-reduced"
        return reduction, replace(apply_cut(scenario, best), id=identifier) if stopped else None

    def _search(self, oracle: ReplayOracle, earlier: list[Attempt]) -> tuple[Shrinker[Kept], Stopped]:
        deadline = time.monotonic() + self.budget.max_seconds

        def reason_to_stop() -> Stopped | None:
            if self.cancelled():
                return "cancelled"
            if len(shrinker.attempts) >= self.budget.max_attempts:
                return "attempts"
            return "time" if time.monotonic() >= deadline else None

        def report() -> None:
            attempts = [Attempt(kept=cut, outcome=outcome) for cut, outcome in shrinker.attempts.items()]
            self.on_progress(attempts, len(shrinker.best))

        shrinker = Shrinker(
            whole(self.scenario),
            oracle,
            earlier=[(attempt.kept, attempt.outcome) for attempt in earlier],
            should_stop=lambda: reason_to_stop() is not None,
            after_attempt=report,
        )
        if shrinker.best not in oracle.evidence:
            oracle.count(shrinker.best, oracle.start(shrinker.best, "candidate", 1))
        shrinker.run(Passes(self.scenario, oracle.evidence.get).in_order())
        return shrinker, (shrinker.stopped and reason_to_stop()) or "minimal"


def _behaviour(recording: Recording) -> bytes:
    telling = [
        event for event in recording.timeline if event.source in ("state", "focus") or event.key == "action.start"
    ]
    return msgspec.json.encode(telling)
