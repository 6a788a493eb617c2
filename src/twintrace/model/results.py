"""Recordings, and what the judges make of them."""

from typing import Literal

from msgspec import field

from twintrace.core.assertions import AssertionResult
from twintrace.core.spans import SpanResult
from twintrace.core.timeline import Event
from twintrace.model.base import Saved

Side = Literal["baseline", "candidate"]
Status = Literal["held", "broken", "not-exercised"]
Verdict = Literal["pass", "fixed", "regression", "shared-failure", "fail", "invalid", "diverged"]

EXIT_CODES: dict[Verdict, int] = {
    "pass": 0,
    "fixed": 0,
    "regression": 1,
    "shared-failure": 1,
    "fail": 1,
    "invalid": 2,
    "diverged": 2,
}


class Interruption(Saved):
    """Why a replay could not go on, and in which action. With `whole_run`, it is no difference between builds."""

    reason: str
    action_index: int | None = None
    whole_run: bool = False


class Picture(Saved):
    """The page at a time, once `actions_done` actions had been done."""

    t_ms: int | float
    actions_done: int
    path: str


class Variation(Saved, kw_only=True):
    """Another way through a scenario's actions, which a built-in check wants to compare with.

    `steps` are indices of actions, each keeping the gap that it had before it. The two lists hold places in `steps`.
    """

    purpose: Literal["calm", "repeat", "fresh"]
    topics: list[str] = []
    """What is suspected, so that an exploration need not look into the same thing again and again."""
    steps: list[int]
    rest_before: list[int] = []
    idle_before: list[int] = []
    extra_ms: int = 0
    reseeded: bool = False
    size: tuple[int, int] | None = None
    interruptions: int = 0
    horizon: int | float | None = None


class Companion(Saved):
    """A variation, with its actions and surveys."""

    variation: Variation
    timeline: list[Event]


class Recording(Saved, kw_only=True):
    schema: Literal["twintrace.recording/1"] = "twintrace.recording/1"
    invalid: Interruption | None = None
    blocked: list[str] = []
    timeline: list[Event]
    companions: list[Companion] = []

    @property
    def escaped(self) -> list[str]:
        """What the page used that the clock does not hold."""
        return sorted({event.data["channel"] for event in self.timeline if event.key == "clock.escaped"})


class Moment(Saved):
    """`seq` is a place in the timeline. `tick` counts steps of the clock and starts of actions."""

    seq: int
    t: int | float
    tick: int


class Violation(Saved):
    requirement: str
    index: int
    category: str
    sentence: str
    at: Moment
    actions_done: int
    target: str | None
    fingerprint: str
    built_in: bool = False
    """The scenario did not state the requirement."""


class RequirementResult(Saved):
    index: int
    kind: str
    status: Status
    built_in: bool = False


class Judgement(Saved):
    """One build against the scenario. `unseen` names the required targets that never matched an element."""

    invalid: Interruption | None
    violations: list[Violation]
    requirements: list[RequirementResult]
    unseen: list[str]
    spans: list[SpanResult] = []
    assertions: list[AssertionResult] = []

    @property
    def stated(self) -> list[RequirementResult]:
        return [result for result in self.requirements if not result.built_in]

    def violation(self, fingerprint: str) -> Violation | None:
        """A fingerprint that is cut short at a slash stands for all that begin so."""
        matches = str.startswith if fingerprint.endswith("/") else str.__eq__
        return next((violation for violation in self.violations if matches(violation.fingerprint, fingerprint)), None)


class Comparison(Saved, kw_only=True):
    schema: Literal["twintrace.comparison/1"] = "twintrace.comparison/1"
    verdict: Verdict
    sentence: str
    introduced: list[Violation] = []
    resolved: list[Violation] = []
    shared: list[Violation] = []
    already_present: list[Violation] = field(default=[], name="already_present")
    """Built-in findings that the baseline has too, or that were accepted."""
    judgements: dict[Side, Judgement]
    notes: list[str] = []
    pictures: dict[Side, list[Picture]] = {}

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    @property
    def failure(self) -> Violation | None:
        """The violation that a failing verdict rests on."""
        return (self.introduced + self.shared)[0] if self.exit_code == 1 else None
