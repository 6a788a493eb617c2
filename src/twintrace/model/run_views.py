"""What the viewer shows of browser runs. A `moment` is a place in a case's list of moments, which all tracks share."""

from twintrace.core.shrink import Outcome
from twintrace.model.base import Saved
from twintrace.model.results import Count, Mark, Measure, Side, Status, Track
from twintrace.model.survey import Box, Glimpse
from twintrace.model.views import Fact, Headline, View


class Shot(Saved):
    moment: int
    picture: int | None
    """A place in the run's pictures."""
    glimpse: Glimpse


class Sighted(Saved):
    moment: int
    box: Box | None


class Followed(Saved):
    """A target's boxes, from the recording that was judged."""

    name: str
    boxes: list[Sighted]


class Reel(Saved):
    track: Track
    ref: str
    times: list[float]
    """At each moment."""
    shots: list[Shot]
    targets: list[Followed]
    stopped_at: int | None


class Change(Saved):
    moment: int
    t_ms: float
    value: str


class Lane(Saved):
    name: str
    side: Side
    changes: list[Change]


class Step(Saved):
    label: str
    at: float
    cleanup: bool
    moment: int | None
    """Missing if no build got that far."""


class Exhibit(Saved, kw_only=True):
    """A violation, or where a replay stopped, with what is drawn there."""

    side: Side
    standing: str
    sentence: str
    moment: int
    marks: list[Mark] = []
    calm_marks: list[Mark] | None = None
    measure: Measure | None = None
    caption: str | None = None
    counts: list[Count] = []
    values: list[Change] = []
    whole_window: bool = False


class Outcomes(Saved):
    kind: str
    detail: str
    statuses: list[Status]
    """One for each build."""
    exhibit: int | None


class CaseShown(Saved):
    name: str
    headline: Headline
    positions: list[float]
    """Of each moment on the transport: time, but with long waits cut short."""
    actions_done: list[int]
    reels: list[Reel]
    steps: list[Step]
    exhibits: list[Exhibit]
    opens_on_exhibit: bool
    requirements: list[Outcomes]
    lanes: list[Lane]
    spans: list[Fact]
    escaped: list[Fact] | None
    """Missing if the clock was not held."""
    notes: list[str]


class Tried(Saved):
    outcome: Outcome
    kept: list[int]
    times: list[int]


class ReductionShown(Saved):
    sentence: str
    labels: list[str]
    """Of the actions that `attempts` count in."""
    attempts: list[Tried]
    result: Tried | None
    scenario: str | None


class RunView(View):
    cases: list[CaseShown]
    pictures: list[str]
    reduction: ReductionShown | None
    environment: list[Fact]
    commands: list[Fact]


class Still(Saved):
    """The picture of a failure, with its drawing."""

    picture: str | None
    glimpse: Glimpse
    exhibit: Exhibit


class Entry(Saved):
    headline: Headline
    detail: str
    link: str | None
    still: Still | None = None
    run: RunView | None = None
    """In a single file, which has nothing to link to."""


class Listing(Saved):
    title: str
    lines: list[str]


class IndexView(View):
    entries: list[Entry]
    listings: list[Listing]
    facts: list[Fact]
    commands: list[Fact]
