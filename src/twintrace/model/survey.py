"""What the agent sees of a page that it knows nothing about. The built-in checks and `explore` work from this."""

from typing import Literal

from twintrace.model.base import Saved


class Position(Saved):
    x: float
    y: float


class Box(Saved):
    x: float
    y: float
    w: float
    h: float


class Named(Saved):
    """`key` tells an element from others, and stays the same across replays and restyling. `called` is for people."""

    key: str
    called: str


class Subject(Named, kw_only=True):
    """An element that a finding may be about."""

    token: str = ""
    """Its role and the hash of its key, by which to look for it on the other build's page."""


class Present(Saved):
    """An element that was on the page. Its name is hashed, since nothing may ever be said about it."""

    token: str
    is_control: bool


class Item(Named):
    """Something that a user can see. Its text is in the key as a hash. `parent` is a place in the outline, or -1."""

    state: str
    box: Box
    parent: int


class Layer(Subject):
    """Something that has come up over the page. Its `role` is empty if it only floats."""

    node: int
    role: str
    modal: bool
    box: Box
    share: float
    """How much of it is in the window, or is above or below it on a page that scrolls."""
    transparent: bool
    within_reach: Box | None = None
    """The part that some scrolling, in any direction, brings into the window."""


class Placed(Subject, kw_only=True):
    box: Box | None = None
    """For drawing. Nothing is judged by it."""


class FocusPlace(Placed):
    hidden: bool
    shows: bool
    layer: int | None


class Landing(Subject):
    """The control that an action landed on."""

    action: int
    focusable: bool
    layer: int | None


class Whereabouts(Saved):
    """Where a control that an action landed on is now. One that has gone is not listed."""

    key: str
    box: Box
    reachable: bool
    on_screen: bool
    expanded: bool | None


class BrokenReference(Placed):
    """An attribute with an id that names no element, or several. The rest describes the element that has it."""

    attribute: str
    matches: int
    has_other_target: bool = False
    """Another id in the attribute names an element."""
    has_name: bool = False
    has_popup: bool = False
    expanded: bool | None = None
    selected: bool | None = None


class Disclosure(Placed):
    """A control that says whether what it controls is showing."""

    attribute: Literal["aria-expanded", "aria-selected"]
    claims: bool
    shows: bool


class Lock(Saved):
    kind: Literal["pointer", "scroll", "inert", "aria-hidden", "veil"]
    on: str


class Owned(Saved):
    """Resources that came from one action."""

    resource: str
    action: int
    count: int


class Survey(Saved):
    settled: bool
    view: str
    """A hash of the outline, without its boxes."""
    address: str
    window: Box
    """The scroll position and the size."""
    layers: list[Layer]
    locks: list[Lock]
    focus: FocusPlace | None
    controls: list[Whereabouts]
    references: list[BrokenReference]
    disclosures: list[Disclosure]
    pointer: Position | None
    pressed: bool
    held: list[Box | None]
    """The element that was last pressed, and its moving parts."""
    resources: list[Owned]
    elements: int
    top_level: int
    outline: list[Item] | None
    appeared: list[Present] = []
    """The controls, and the elements with id references, that no earlier survey of this document listed."""
    steady_views: dict[str, str] = {}
    """Once the page has been left alone: each earlier `view`, as it is without what keeps changing by itself."""


class Shape(Saved):
    kind: Literal["layer", "control", "copy", "focus"]
    called: str
    box: Box


class Glimpse(Saved, omit_defaults=True):
    """Where things are in one frame, beyond the targets that the timeline follows. Without any, controls stand in."""

    width: int
    height: int
    shapes: list[Shape]
    pointer: Position | None = None
    pressed: bool = False


class Control(Named):
    """Something that `explore` can act on, and how."""

    node: int
    role: str | None
    name: str
    focusable: bool
    uses: list[Literal["click", "hover", "type", "drag", "choose", "scroll"]]
    box: Box
    in_layer: bool
    options: list[str]


class Avoided(Saved):
    called: str
    pattern: str


class Look(Saved):
    """`state` is a hash of the controls and their states. `blank` is a place with no control."""

    controls: list[Control]
    layers: int
    state: str
    focus_role: str | None
    blank: Position
    avoided: list[Avoided] = []
