"""What a scenario's user does."""

from typing import Annotated

from msgspec import Meta

from twintrace.core.limits import FARTHEST_PIXEL, NARROWEST_VIEWPORT, WIDEST_VIEWPORT
from twintrace.model.base import Ms, Name, Primitive, State, Written
from twintrace.model.keys import parse_chord
from twintrace.model.targets import Offset, Point, TargetPoint, TargetReference, describe

Pixels = Annotated[int, Meta(ge=NARROWEST_VIEWPORT, le=WIDEST_VIEWPORT)]


class Acknowledgement(Written):
    """The action must be answered by a change of a state key."""

    key: Name
    within_ms: Ms
    one_of: Annotated[list[Primitive], Meta(min_length=1)] | None = None


class BaseAction(Written, tag_field="type", tag=lambda name: name[0].lower() + name[1:], kw_only=True):
    at: Ms
    note: Annotated[str, Meta(max_length=120)] | None = None
    setup: bool = False
    requests: State = {}
    requires: State = {}
    ack: Acknowledgement | None = None

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def aimed_at(self) -> TargetReference | None:
        point = getattr(self, "point", None)
        return point.target if isinstance(point, TargetPoint) else getattr(self, "target", None)

    @property
    def label(self) -> str:
        """A few words for sentences and reports. Typed text is left out."""
        target = self.aimed_at
        return self.note or " ".join(filter(None, [self.type, self._detail(), describe(target) if target else ""]))

    def _detail(self) -> str:
        return ""


class MouseAction(BaseAction, kw_only=True):
    target: TargetReference | None = None
    point: Point | None = None

    def __post_init__(self) -> None:
        if (self.target is None) == (self.point is None):
            raise ValueError(f"{self.type} needs either a target or a point")


class Focus(BaseAction):
    target: TargetReference


class Activate(BaseAction):
    target: TargetReference


class Type(BaseAction):
    target: TargetReference
    text: Annotated[str, Meta(max_length=200)]

    def _detail(self) -> str:
        return f"{len(self.text)} character{'' if len(self.text) == 1 else 's'} into"


class Press(BaseAction):
    key: Annotated[str, Meta(min_length=1, max_length=32)]
    target: TargetReference | None = None

    def __post_init__(self) -> None:
        parse_chord(self.key)

    def _detail(self) -> str:
        key = "a key" if len(self.key) == 1 else self.key
        return f"{key} on" if self.target else key


class PointerDown(BaseAction):
    point: Point


class PointerMove(BaseAction):
    point: Point


class PointerUp(BaseAction):
    pass


class PointerCancel(BaseAction):
    pass


class Resize(BaseAction):
    width: Pixels
    height: Pixels

    def _detail(self) -> str:
        return f"to {self.width} x {self.height}"


class Scroll(BaseAction):
    target: TargetReference
    top: Annotated[float, Meta(ge=0, le=FARTHEST_PIXEL)]


class RequestState(BaseAction):
    state: State


class WaitFor(BaseAction):
    state: State
    timeout_ms: Ms


class Hover(MouseAction):
    pass


class DoubleClick(MouseAction):
    pass


class Wheel(MouseAction):
    delta_x: Offset = 0
    delta_y: Offset = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.delta_x or self.delta_y):
            raise ValueError("wheel needs a deltaX or a deltaY")


class Select(BaseAction):
    """Chooses the option of a `<select>` that has this value, or else this label."""

    target: TargetReference
    value: str


class Back(BaseAction):
    pass


Action = (
    Focus
    | Activate
    | Type
    | Press
    | PointerDown
    | PointerMove
    | PointerUp
    | PointerCancel
    | Resize
    | Scroll
    | RequestState
    | WaitFor
    | Hover
    | DoubleClick
    | Wheel
    | Select
    | Back
)
