"""What replay needs from a browser. An engine moves real input and bytes; the agent in the page does the rest."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from twintrace.browser.guard import RequestGuard
from twintrace.model.keys import Key
from twintrace.model.runs import BrowserIdentity
from twintrace.model.scenario import Viewport
from twintrace.model.survey import Position

OUTSIDE = Position(x=-1, y=-1)
"""Where the mouse is when it is not over the page."""

TouchPhase = Literal["start", "move", "end", "cancel"]


class Image(NamedTuple):
    format: Literal["png", "jpeg"]
    content: bytes


class PageError(Exception):
    """The page hung, crashed, or went where it cannot be followed."""


@dataclass(frozen=True)
class Visit:
    url: str
    scripts: list[str]
    viewport: Viewport
    touch: bool
    guard: RequestGuard


class Engine(Protocol):
    @property
    def identity(self) -> BrowserIdentity: ...

    @property
    def usable(self) -> bool:
        """False once a page has hung or crashed."""

    def visit(self, visit: Visit) -> None:
        """Loads the page with no trace of any earlier visit. Its scripts run first in every document."""

    def evaluate(self, script: str) -> str:
        """Waits for the text that the script promises. If the page navigates first, it runs again there."""

    def move_mouse(self, position: Position) -> None: ...

    def press_mouse(self, clicks: int = 1) -> None: ...

    def release_mouse(self, clicks: int = 1) -> None: ...

    def wheel(self, delta_x: float, delta_y: float) -> None: ...

    def touch(self, phase: TouchPhase, position: Position | None = None) -> None: ...

    def press_keys(self, chord: list[Key]) -> None:
        """Presses the keys in order, and releases them in reverse."""

    def resize(self, width: int, height: int) -> None: ...

    def work_done(self) -> dict[str, float]:
        """Running totals of the time that the page's main thread has been busy."""

    def screenshot(self, *, compact: bool = False) -> Image:
        """A `compact` one may be lossy."""

    def close(self) -> None: ...
