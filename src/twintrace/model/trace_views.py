"""What the viewer shows of a workload. A page has whichever parts its result has."""

from typing import Literal

from twintrace.model.base import Saved
from twintrace.model.views import Fact, Tone, View

Shade = Tone | Literal["quiet"]


class EventKey(Saved):
    source: str
    event: str
    lane: int


class EventColumns(Saved):
    """A timeline in order of time. All bytes are deflated, and numbers are little-endian."""

    lanes: list[str]
    keys: list[EventKey]
    times: bytes
    """64-bit floats."""
    key_numbers: bytes
    """32-bit places in `keys`."""
    data: list[bytes]
    """A line of JSON for each event, in chunks that are unpacked only when the cursor reaches them."""
    chunk_size: int


class Stretch(Saved):
    start: float
    end: float


class SpanBar(Saved):
    id: str
    stretch: Stretch | None
    """None if it was skipped."""
    note: str
    is_regression: bool


class Evidence(Saved):
    """Where an assertion shows in the timeline."""

    places: list[int]
    """Of its events. The first is the one to look at."""
    stretches: list[Stretch]
    caption: str


class AssertionRow(Saved):
    id: str
    status: str
    tone: Shade
    message: str
    evidence: Evidence


class Waterfall(Saved):
    title: str
    events: EventColumns
    spans: list[SpanBar]
    assertions: list[AssertionRow]
    """Failures first, and of those the earliest first."""
    stopped_early: bool
    """The run went wrong, so its last event is the place to look."""


class Distribution(Saved):
    name: str
    samples: list[float]
    median: float | None


class Ratio(Saved):
    median: float
    interval: Stretch | None
    margin: Stretch | None
    """Below it is faster, and above it slower."""


class Measurement(Saved):
    id: str
    unit: str
    status: str
    tone: Shade
    note: str
    distributions: list[Distribution]
    ratio: Ratio | None = None


class Item(Saved):
    name: str
    detail: str = ""
    status: str = ""
    tone: Shade = "quiet"
    link: str | None = None


class ItemList(Saved):
    title: str
    items: list[Item]


class Excerpt(Saved):
    title: str
    text: str


class TraceView(View):
    sides: list[Fact]
    """What was compared with what."""
    excerpts: list[Excerpt]
    overview: list[ItemList]
    """Those that explain the verdict, and so come first."""
    measures: list[Measurement]
    waterfall: Waterfall | None
    listings: list[ItemList]
    facts: list[Fact]
    command: str | None
