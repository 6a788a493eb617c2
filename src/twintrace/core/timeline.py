"""The one event type that every recording is made of."""

from typing import Annotated, Any

import msgspec

from twintrace.core.limits import LARGEST_EXACT_NUMBER

_BOUNDS = msgspec.Meta(ge=0, le=LARGEST_EXACT_NUMBER)
Time = Annotated[int, _BOUNDS] | Annotated[float, _BOUNDS]


class Event(msgspec.Struct, gc=False):
    """Something that happened. A timeline is a list of these, in the order in which they happened."""

    t_ms: Time
    source: str
    event: str
    data: dict[str, Any] = {}

    @property
    def key(self) -> str:
        return f"{self.source}.{self.event}"
