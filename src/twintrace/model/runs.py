"""The files of a run folder that describe the run (`trace.run/1`) and its reduction (`trace.reduction/1`)."""

from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, field

from twintrace.core.shrink import Outcome
from twintrace.core.words import counted
from twintrace.model.base import Saved
from twintrace.model.results import Comparison, Film, Recording, Side
from twintrace.model.scenario import FixtureIdentity, Mode, Scenario, Viewport

CaseName = Literal["original", "reduced"]
BrowserName = Literal["chromium", "firefox", "webkit"]
Stopped = Literal["minimal", "attempts", "time", "cancelled"]
SystemName = Annotated[str, Meta(pattern=r"^[^\x00]*$")]
"""What is handed to the system, as a path or an argument."""


class Source(Saved):
    commit: str | None
    dirty: bool | None


class BrowserIdentity(Saved):
    name: BrowserName
    version: str


class Environment(Saved):
    os: str
    hardware: str
    browser: BrowserIdentity
    power: str | None = None
    node: str | None = None


class ScenarioIdentity(Saved):
    id: str
    path: str
    sha256: str
    seed: int
    viewport: Viewport


class FixtureUsed(Saved):
    id: str | None
    version: str | None
    state_allowlist: list[str]


class BuildIdentity(Saved):
    ref: SystemName
    url: str
    sha256: str | None
    called: SystemName = ""
    """As `ref`, but a folder within the working one is relative to it."""
    relative: SystemName = ""
    """The path from the run folder to a folder that `ref` names, by which it is found when both have moved."""


class Manifest(Saved, kw_only=True):
    schema: Literal["trace.run/1"]
    command: str
    reproduce: str = ""
    """A command that does this run alone, whatever made it."""
    source: Source
    dependencies: dict[str, str]
    environment: Environment
    scenario: ScenarioIdentity
    fixture: FixtureUsed
    baseline: BuildIdentity | None
    candidate: BuildIdentity
    mode: Mode
    warmup: int = 0
    repetitions: int = 1
    exclusions: list[str] = []
    recorder_sha256: str
    adapter: bool
    login: bool = False
    har: bool = False
    screenshots: bool = True
    avoid: list[str] | None = None
    files: dict[SystemName, str] = {}

    @property
    def builds(self) -> dict[Side, BuildIdentity]:
        builds: dict[Side, BuildIdentity | None] = {"baseline": self.baseline, "candidate": self.candidate}
        return {side: build for side, build in builds.items() if build}


class Kept(NamedTuple):
    """One action of the original scenario in a smaller one: its place there, its new time, and how much it types."""

    position: int
    at: int
    characters: int | None


class Attempt(Saved):
    kept: tuple[Kept, ...]
    outcome: Outcome


class Progress(Saved, kw_only=True):
    schema: Literal["twintrace.reduction-progress/1"] = "twintrace.reduction-progress/1"
    scenario_hash: str
    fingerprint: str
    attempts: list[Attempt]


class Reproduction(Saved):
    reproduced: int
    runs: int

    @property
    def is_certain(self) -> bool:
        return 0 < self.runs == self.reproduced


@dataclass(frozen=True)
class Budget:
    """The first two bound the search. The runs before and after it are not counted."""

    max_attempts: int = 60
    max_seconds: float = 120
    confirm_runs: int = 3
    reproduction_runs: int = 10


class Reduction(Saved, kw_only=True):
    schema: Literal["trace.reduction/1"] = "trace.reduction/1"
    status: Literal["reduced", "unstable", "not-reproduced"]
    fingerprint: str
    fixture: FixtureIdentity | None
    seed: int
    original_actions: int
    reduced_actions: int
    attempts: int
    outcomes: dict[Outcome, int]
    stopped: Stopped | None
    one_minimal: bool
    elapsed_ms: int
    kept_indices: list[int]
    needs_no_action: bool
    distinct_behaviors: int
    original_reproduction: Reproduction
    reduced_reproduction: Reproduction
    baseline_reproduction: Reproduction

    @property
    def sentence(self) -> str:
        original, reduced, baseline = self.original_reproduction, self.reduced_reproduction, self.baseline_reproduction
        if not reduced.runs:
            return f"The whole scenario reproduced {original.reproduced} of {original.runs}, so it was not reduced."
        early = {"attempts": " (out of attempts)", "time": " (out of time)", "cancelled": " (cancelled)"}
        return (
            ("The page fails with no action at all. " if self.needs_no_action else "")
            + f"From {counted(self.original_actions, 'action')} to {self.reduced_actions} "
            f"in {counted(self.attempts, 'attempt')}{early.get(str(self.stopped), '')}: "
            f"reproduced {reduced.reproduced} of {reduced.runs}"
            + (f", baseline {baseline.reproduced} of {baseline.runs}" if baseline.runs else "")
        )


class Case(Saved):
    """A scenario with its recordings and their verdict."""

    scenario: Scenario
    recordings: dict[Side, Recording]
    comparison: Comparison
    film: Film = field(default_factory=Film)

    @property
    def is_consistent(self) -> bool:
        """Whether all that the verdict points at is there. Each part has a file of its own, which may be edited."""
        comparison, scenario = self.comparison, self.scenario
        judgements, actions = comparison.judgements, len(scenario.all_actions)
        stops = [each.invalid.action_index for each in judgements.values() if each.invalid]
        results = [result for each in judgements.values() for result in each.requirements]
        return (
            judgements.keys() == self.recordings.keys()
            and len({(len(each.requirements), len(each.spans)) for each in judgements.values()}) == 1
            and (comparison.exit_code != 1 or bool(comparison.introduced or comparison.shared))
            and all(stop is None or 0 <= stop < actions for stop in stops)
            and all(each.index < len(scenario.requirements) for each in results)
            and all(
                side in self.recordings
                and 0 <= each.at.seq < len(self.recordings[side].timeline)
                and 0 <= each.actions_done <= actions
                and each.index < len(scenario.requirements)
                for side, each in comparison.findings
            )
        )
