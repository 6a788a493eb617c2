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


class Item(Named):
    """Something that a user can see. Its text is in the key as a hash. `parent` is a place in the outline, or -1."""

    state: str
    box: Box
    parent: int


class Layer(Named):
    """Something that has come up over the page. Its `role` is empty if it only floats."""

    node: int
    role: str
    modal: bool
    box: Box
    share: float
    """How much of it is in the window, or can be scrolled there."""
    transparent: bool


class Placed(Named, kw_only=True):
    box: Box | None = None
    """For drawing. Nothing is judged by it."""


class FocusPlace(Placed):
    hidden: bool
    shows: bool
    layer: int | None


class Landing(Named):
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
    attribute: str
    matches: int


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


class Look(Saved):
    """`state` is a hash of the controls and their states. `blank` is a place with no control."""

    controls: list[Control]
    layers: int
    state: str
    focus_role: str | None
    blank: Position
