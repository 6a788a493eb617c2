"""Recordings, and what the judges make of them."""

from typing import Annotated, Literal

from msgspec import Meta, field

from twintrace.core.assertions import AssertionResult
from twintrace.core.spans import SpanResult
from twintrace.core.timeline import Event
from twintrace.model.base import Saved
from twintrace.model.survey import Box, Glimpse, Position, Subject

Side = Literal["baseline", "candidate"]
Track = Literal[Side, "calm"]
"""A filmed replay. The calm one is the failing build, with each hurried action waiting for the page."""
Status = Literal["held", "broken", "not-exercised", "not-judged"]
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
    path: Annotated[str, Meta(pattern=r"^pictures/[A-Za-z0-9_-]+\.(png|jpeg|webp)$")]
    glimpse: Glimpse


class Film(Saved, kw_only=True):
    schema: Literal["twintrace.film/1"] = "twintrace.film/1"
    tracks: dict[Track, list[Picture]] = {}

    @property
    def paths(self) -> set[str]:
        return {picture.path for pictures in self.tracks.values() for picture in pictures}


class ControlSpec(Saved, kw_only=True):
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
    in_order: bool = False
    """Responses arrive in the order of their requests."""
    size: tuple[int, int] | None = None
    interruptions: int = 0
    horizon: int | float | None = None


class ControlRun(Saved):
    """A variation, with its actions and surveys."""

    variation: ControlSpec
    timeline: list[Event]


class Recording(Saved, kw_only=True):
    schema: Literal["twintrace.recording/1"] = "twintrace.recording/1"
    invalid: Interruption | None = None
    blocked: list[str] = []
    notes: list[str] = []
    timeline: list[Event]
    companions: list[ControlRun] = []

    @property
    def escaped(self) -> list[str]:
        """What the page used that the clock does not hold."""
        return sorted({event.data["channel"] for event in self.timeline if event.key == "clock.escaped"})


class Moment(Saved):
    """`seq` is a place in the timeline. `tick` counts steps of the clock and starts of actions."""

    seq: int
    t: int | float
    tick: int


class Mark(Saved):
    role: Literal["fault", "expected", "context"]
    label: str
    box: Box


class Measure(Saved):
    start: Position
    end: Position
    label: str


class Count(Saved):
    label: str
    count: int


class Drawing(Saved, omit_defaults=True):
    """What explains a violation over the picture of its moment, in the very figures that it was judged by."""

    marks: list[Mark] = []
    measure: Measure | None = None
    caption: str | None = None
    """For what has no place on the page."""
    counts: list[Count] = []
    state_key: str | None = None
    """The key whose latest values tell the story."""
    whole_window: bool = False
    t_ms: int | float | None = None
    """When it shows, if that is after the violation's own moment."""
    calm: ControlSpec | None = None
    calm_marks: list[Mark] = []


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
    drawing: Drawing = field(default_factory=Drawing)
    element: Subject | None = None
    """The one that the fingerprint names."""
    amount: int | None = None
    """For a leak, how much each repeat leaves behind."""
    doubtful: bool = False
    """An error that a sound page may give too, such as a logged warning. It counts only if a baseline lacks it."""
    former_fingerprint: str | None = None
    """What an earlier release called it, and so what a file of accepted findings may have."""

    @property
    def pattern(self) -> str:
        """The fingerprint without the name of its element."""
        return (
            self.fingerprint.replace(self.element.key, self.element.key.split()[0])
            if self.element
            else self.fingerprint
        )

    @property
    def shown_at(self) -> tuple[int, float]:
        """How many actions had been done, and the time."""
        return self.actions_done, self.at.t if self.drawing.t_ms is None else self.drawing.t_ms


class RequirementResult(Saved):
    index: int
    kind: str
    status: Status
    built_in: bool = False
    not_judged: str | None = None
    """Why a check could not judge something that it should have."""
    in_doubt: bool = False
    """What it could not judge looked like a fault."""


class Judgement(Saved):
    """One build against the scenario. `unseen` names the required targets that never matched an element."""

    invalid: Interruption | None
    violations: list[Violation]
    requirements: list[RequirementResult]
    unseen: list[str]
    spans: list[SpanResult] = []
    assertions: list[AssertionResult] = []
    advisories: list[Violation] = []
    """What a sound page may do too. It counts only where the other build shows that it need not be so."""
    present: dict[str, bool] = {}
    """The tokens of the elements that showed, and whether each is a control. A comparison empties these two."""

    @property
    def stated(self) -> list[RequirementResult]:
        return [result for result in self.requirements if not result.built_in]

    def violation(self, fingerprint: str) -> Violation | None:
        """A fingerprint that is cut short at a slash stands for all that begin so."""
        matches = str.startswith if fingerprint.endswith("/") else str.__eq__
        return next(
            (each for each in self.violations + self.advisories if matches(each.fingerprint, fingerprint)), None
        )


class Comparison(Saved, kw_only=True):
    schema: Literal["twintrace.comparison/1"] = "twintrace.comparison/1"
    verdict: Verdict
    sentence: str
    introduced: list[Violation] = []
    resolved: list[Violation] = []
    shared: list[Violation] = []
    already_present: list[Violation] = field(default=[], name="already_present")
    """Built-in findings that the baseline has too, or that were accepted."""
    vanished: list[Violation] = []
    """The baseline's findings about controls that the candidate never showed."""
    judgements: dict[Side, Judgement]
    notes: list[str] = []

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    @property
    def failure(self) -> Violation | None:
        """The violation that a failing verdict rests on."""
        return (self.introduced + self.shared)[0] if self.exit_code == 1 else None

    @property
    def findings(self) -> list[tuple[Side, Violation]]:
        """Every violation with the build that it is in, starting with the one that the verdict speaks of."""
        sides: list[tuple[Side, list[Violation]]] = [
            ("candidate", self.introduced + self.shared),
            ("baseline", self.vanished + self.resolved),
            ("candidate", self.already_present),
        ]
        return [(side, violation) for side, violations in sides for violation in violations]

    @property
    def hurried(self) -> tuple[Side, ControlSpec] | None:
        """The build whose calm replay is worth a film, and that replay."""
        return next(((side, each.drawing.calm) for side, each in self.findings if each.drawing.calm), None)
