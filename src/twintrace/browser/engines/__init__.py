"""What replay needs from a browser. An engine moves real input and bytes; the agent in the page does the rest."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from twintrace.browser.guard import RequestGuard
from twintrace.model.keys import Key
from twintrace.model.runs import BrowserIdentity
from twintrace.model.scenario import Viewport
from twintrace.model.setting import Cookie, Preferences
from twintrace.model.survey import Position

OUTSIDE = Position(x=-1, y=-1)
"""Where the mouse is when it is not over the page."""

LOAD_SECONDS = 30
"""How long a page may take to load, and a browser to carry out a command."""
SILENCE_SECONDS = 10
"""The agent gives a sign of life every second, so a page that is silent for this long has hung."""

TouchPhase = Literal["start", "move", "end", "cancel"]


class Image(NamedTuple):
    format: Literal["png", "jpeg"]
    content: bytes


class PageError(Exception):
    """The page hung, crashed, or went where it cannot be followed."""


class EndlessNavigationError(PageError):
    def __init__(self) -> None:
        super().__init__(f"the page went from one document to the next for {LOAD_SECONDS} s; it may reload in a loop")


class FailedLoad(NamedTuple):
    """A document, script or style sheet that was answered with a status of 400 or more, or that the guard blocked."""

    kind: Literal["document", "script", "style"]
    url: str
    status: int | None
    """None if it was blocked."""


@dataclass(frozen=True)
class Visit:
    url: str
    scripts: list[str]
    viewport: Viewport
    touch: bool
    guard: RequestGuard
    preferences: Preferences = field(default_factory=Preferences)
    cookies: tuple[Cookie, ...] = ()
    caveats: set[str] = field(default_factory=set)
    """The engine adds a sentence for each thing that it only imitated, or could not do."""
    failed_loads: list[FailedLoad] = field(default_factory=list)
    """The engine adds each as it happens, also for frames and for the tabs that the page opens."""
    tab_script: str = ""
    """Runs first in every document of a tab that the page opens."""
    refreshes: dict[str, str] = field(default_factory=dict)
    """The engine keeps here the `Refresh` header, or none, with which each document's address was last answered."""


class Engine(Protocol):
    @property
    def identity(self) -> BrowserIdentity: ...

    @property
    def usable(self) -> bool:
        """False once a page has hung or crashed."""

    @property
    def crashed(self) -> bool:
        """Whether the process that ran a page has died."""

    def visit(self, visit: Visit) -> None:
        """Loads the page with no trace of any earlier visit. Its scripts run first in every document."""

    def evaluate(self, script: str) -> str:
        """Waits for the text that the script promises. If the page navigates first, it runs again there."""

    @property
    def loads(self) -> int:
        """How many scripts, styles, images and fonts pages have asked for so far. `fetch` and XHR do not count."""

    def hold_loads(self) -> None:
        """Until the next document, such a request waits for `await_loads`, and no cache may answer it."""

    def await_loads(self) -> bool:
        """Lets some or all that are held through, in a fixed order, and waits for them. False if there was none."""

    def move_mouse(self, position: Position) -> None: ...

    def press_mouse(self, clicks: int = 1) -> None: ...

    def release_mouse(self, clicks: int = 1) -> None: ...

    def wheel(self, delta_x: float, delta_y: float) -> None: ...

    def touch(self, phase: TouchPhase, position: Position | None = None) -> None: ...

    def press_keys(self, chord: list[Key]) -> None:
        """Presses the keys in order, and releases them in reverse."""

    def close_picker(self) -> None:
        """Closes the browser's open picker for a colour or a date, without a key that the page would see."""

    def resize(self, width: int, height: int) -> None: ...

    def work_done(self) -> dict[str, float]:
        """Running totals of the time that the page's main thread has been busy."""

    def screenshot(self, *, compact: bool = False) -> Image:
        """A `compact` one may be lossy."""

    def close(self) -> None: ...
