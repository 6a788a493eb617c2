"""What Python and the agent in the page say to each other. The agent's TypeScript types are generated from this."""

from typing import Literal

from twintrace.core.limits import MOST_PAGE_EVENTS
from twintrace.core.timeline import Event
from twintrace.model.base import Saved, State
from twintrace.model.requirements import Expression, RelationAttribute
from twintrace.model.scenario import FixtureIdentity, Mode
from twintrace.model.setting import Order
from twintrace.model.survey import Glimpse, Look, Position
from twintrace.model.targets import Target

HOT_RELOAD = r"vite-(hmr|ping)|[/_-]hmr\b|(hot|live)[_-]?reload|sockjs-node|storybook-server-channel"
"""The addresses and protocols of the sockets over which dev servers tell a page of an edit."""

SurveyMoment = Literal["rested", "horizon", "later", "parked", "parked-later"]


class Relation(Saved):
    origin: str
    attribute: RelationAttribute


class Settings(Saved):
    """Set before any script of the page runs."""

    mode: Mode
    step_ms: int
    start_ms: int
    seed: int
    initial_state: State
    fixture: FixtureIdentity | None
    allowlist: list[str]
    observed: dict[str, Target]
    counted: list[str]
    relations: list[Relation]
    expressions: dict[str, Expression]
    typed: list[str]
    touch: bool
    surveying: bool
    avoid: list[str] | None
    """Set while exploring: patterns for the names of controls that must not be touched."""
    timing_only: bool
    """Input latency is being measured, so nothing else is recorded."""
    filming: bool
    """The page stops for a picture whenever it may look different."""
    awaits_loads: bool
    """Whenever the page has worked, it asks whether that made it load anything."""
    routing: Literal["routed", "recorded"] | None
    """Python is asked about each request. If they are `recorded`, it is told of each response too."""
    latency_ms: int
    order: Order
    local_storage: dict[str, str]
    session_storage: dict[str, str]
    capturing: bool
    """A person is at the page, and what they do is to be written down."""
    most_events: int = MOST_PAGE_EVENTS
    hot_reload: str = HOT_RELOAD


class Sought(Saved):
    """A target, and what to call it if it cannot be found."""

    target: Target
    called: str


class BaseCommand(Saved, tag_field="do", tag=str.lower):
    pass


class Start(BaseCommand):
    """Waits for the page, proves that the clock holds, and begins recording at time 0."""


class Advance(BaseCommand):
    """Steps the clock to `to`."""

    to: float


class Rest(BaseCommand):
    """Steps the clock until nothing is in flight."""


class Idle(BaseCommand):
    """Lets a long time pass, in long steps."""

    to: float


class Observe(BaseCommand):
    """Records a survey as `survey.<moment>`."""

    moment: SurveyMoment
    outline: bool


class Sense(BaseCommand):
    """Answers with how much longer the page is expected to be busy."""


class LookAround(BaseCommand):
    """Answers with what can be acted on."""


class Identify(BaseCommand):
    """Answers with a target for one of the controls that were last seen."""

    node: int


class Begin(BaseCommand):
    index: int
    cleanup: bool
    type: str
    label: str
    requires: State


class Located(BaseCommand):
    target: Sought


class Focus(Located):
    pass


class AwaitTarget(Located):
    """Steps the clock until the target can be acted on, or up to `until`."""

    for_pointer: bool
    until: float


class DescribeEntrance(BaseCommand):
    """Records `page.entered`: where the page is, and whether it asks the user to sign in."""


class FindPicker(BaseCommand):
    """Answers with whether one of the browser's own pickers is open."""


class Reveal(Located):
    """Scrolls the target into view, if it is not."""


class Aim(Located):
    """Answers with where the pointer should go: at `fraction` of the box, or else wherever the target shows."""

    fraction: Position | None
    purpose: Literal["click", "press", "point"]


class Scroll(Located):
    top: float


class Select(Located):
    value: str


class Request(BaseCommand):
    state: State


class Back(BaseCommand):
    pass


class Wait(BaseCommand):
    state: State
    until: float


class Settle(BaseCommand):
    """Lets the page finish reacting to input. `scrolling` waits for the compositor too."""

    scrolling: bool


class Resized(BaseCommand):
    """Waits until the page has this size."""

    width: int
    height: int


class End(BaseCommand):
    """Ends the action. If it pressed, the press must have landed at `pressed`."""

    pressed: Position | None


class Mark(BaseCommand):
    phase: Literal["cleanup", "end"]


Command = (
    Start
    | Advance
    | Rest
    | Idle
    | Observe
    | Sense
    | LookAround
    | Identify
    | Begin
    | Focus
    | AwaitTarget
    | DescribeEntrance
    | FindPicker
    | Reveal
    | Aim
    | Scroll
    | Select
    | Request
    | Back
    | Wait
    | Settle
    | Resized
    | End
    | Mark
)


class BaseQuestion(Saved, tag_field="about", tag=str.lower):
    """The page holds still until it is called again, with the answer."""


class Loading(BaseQuestion):
    """Answered, once no script, style, image or font is on its way, with whether any was."""


class FailedElement(Saved):
    """A script or a style sheet for which the browser fired `error`."""

    kind: Literal["script", "style"]
    url: str
    is_module: bool
    is_async: bool


class Failures(BaseQuestion):
    """The loads that have failed since it was last asked belong at this `position` in the timeline.

    Answered with the `Refresh` header of the document at `address`, which the page cannot read.
    """

    position: int
    tick: int
    action: int
    address: str
    elements: list[FailedElement]


class Outgoing(Saved):
    method: str
    url: str
    body: str


class Stub(Saved):
    status: int
    headers: dict[str, str]
    body: str
    """In base64."""


class Handling(Saved):
    number: int
    delay_ms: int | None = None
    fails: bool = False
    stub: Stub | None = None


class Sending(BaseQuestion):
    """Answered with the handling of each."""

    requests: list[Outgoing]


class Receiving(BaseQuestion):
    number: int
    stub: Stub


class Pose(BaseQuestion):
    """It is ready for a picture."""

    actions_done: int
    changed: bool
    """It may look different from the last pose."""
    in_passing: bool
    """It is between two steps, and not just before or after an action."""
    glimpse: Glimpse


Question = Loading | Failures | Sending | Receiving | Pose


class Reply(Saved):
    """`busy` is a sign of life or a question: call again. `refused` says why the scenario cannot go on."""

    busy: bool
    refused: str | None
    now: float
    progress: int
    """It changes whenever the page has taken a step or begun a command."""
    aim: Position | None
    has_open_picker: bool
    in_flight_ms: float
    look: Look | None
    target: Target | None
    question: Question | None
    events: list[Event]
