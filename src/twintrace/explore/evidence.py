"""A violation on its way through triage: as it was seen, as a suspect, and as a finding."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from twintrace.browser.replay import ReplayResult
from twintrace.explore.lead_up import cut_after
from twintrace.explore.session import SessionJob
from twintrace.explore.suspects import Tally, read_trial
from twintrace.model.exploration import Standing
from twintrace.model.results import Judgement, Violation
from twintrace.model.runs import Reduction
from twintrace.model.scenario import Scenario
from twintrace.scenarios.runner import ReplayRunner


class ObservedViolation(NamedTuple):
    """A violation, and the replay of the candidate that showed it. If that was a session, `job` made it."""

    replay: ReplayResult
    judgement: Judgement
    violation: Violation
    touch: bool = False
    job: SessionJob | None = None

    @property
    def key(self) -> str:
        """Its fingerprint. An advisory must not stand for a violation that has the same one."""
        fingerprint = self.violation.fingerprint
        return f"advisory {fingerprint}" if self.violation in self.judgement.advisories else fingerprint

    @property
    def scenario(self) -> Scenario:
        """What a session did afterwards could make the baseline show the same, for reasons of its own."""
        if self.violation.built_in or self.judgement.invalid:
            return cut_after(self.replay.scenario, self.violation, touch=self.touch)
        return self.replay.scenario


class Found(NamedTuple):
    evidence: ObservedViolation
    scenario: Scenario
    standing: Standing
    remark: str = ""
    reduction: Reduction | None = None


@dataclass(eq=False)
class Suspect:
    """A violation that replays did not bring back every time."""

    evidence: ObservedViolation
    tally: Tally
    tries: int = 0
    has_recurred: bool = False
    can_be_replayed: bool = True

    def try_on_both(self, runner: ReplayRunner) -> None:
        """Replays the scenario. If a server's data has moved on, each build is explored as that session was."""
        evidence, check = self.evidence, self.evidence.violation.requirement
        if self.can_be_replayed or not evidence.job:
            futures = {side: runner.start(side, evidence.scenario, only=check) for side in runner.sites}
        else:
            # The same choices are likeliest to lead there again, unless they need data that has gone.
            seed = f"{evidence.job.seed} {self.tally.trials}" if self.tally.trials % 2 else evidence.job.seed
            job = replace(evidence.job, seed=seed, path=(), cleared=frozenset(), only=check)
            futures = {side: runner.pool.submit(replace(job, site=site)) for side, site in runner.sites.items()}
        replays = {side: future.result() for side, future in futures.items()}
        if any(replay.recording.invalid for replay in replays.values()):
            self.can_be_replayed = False
        trials = {side: read_trial(replay.scenario, replay.recording) for side, replay in replays.items()}
        self.tally.add(trials["candidate"], trials["baseline"])
