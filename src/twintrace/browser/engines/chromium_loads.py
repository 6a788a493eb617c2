"""Which scripts, styles, images and fonts a page is waiting for, and which of them are being held back."""

import time
from collections.abc import Callable
from functools import partial

from twintrace.browser.engines import PageError
from twintrace.browser.engines.devtools import Parameters

_KINDS = ("Script", "Stylesheet", "Image", "Font")


class Loads:
    def __init__(self, let_go: Callable[[str], None]) -> None:
        self.count = 0
        self.is_holding = False
        self._let_go = let_go
        self._awaited = 0
        self._unfinished: dict[str, None] = {}
        """By the id that the page knows them under, in the order in which it asked."""
        self._held: dict[str, str] = {}
        """From that id to the one that lets the request go on."""

    def asked(self, event: Parameters, main_frame: str) -> None:
        is_frame = event.get("type") == "Document" and event.get("frameId") != main_frame
        # A worker's script has no loader, and its end is reported to the worker alone.
        is_the_pages = event["loaderId"] and event["request"]["url"].startswith("http")
        if is_the_pages and (event.get("type") in _KINDS or is_frame):
            self.count += 1
            self._unfinished[event["requestId"]] = None

    def ended(self, event: Parameters) -> None:
        self._unfinished.pop(event["requestId"], None)

    def holds(self, paused: Parameters) -> bool:
        if is_held := self.is_holding and paused["resourceType"] in _KINDS and "networkId" in paused:
            self._held[paused["networkId"]] = paused["requestId"]
        return is_held

    def begin_document(self) -> None:
        self.is_holding = False
        self._unfinished.clear()
        self._let_strays_go()

    def finish(self, wait: Callable[[Callable[[], bool]], bool], seconds: float) -> bool:
        """Only the first of those that are held. What it leads the page to ask for would else race with the rest."""
        deadline = time.monotonic() + seconds
        were_any = bool(self._unfinished) or self.count != self._awaited
        released = None
        while (first := next(iter(self._unfinished), None)) and released in (None, first):
            if first in self._held:
                self._let_go(self._held.pop(first))
                released, deadline = first, time.monotonic() + seconds
            if not wait(partial(self._has_moved, first)):
                self._let_strays_go()
                if time.monotonic() > deadline:
                    raise PageError(f"a script, style, image or font did not load in {seconds:g} s")
        if not were_any:
            self._let_strays_go()
        self._awaited = self.count
        return were_any

    def _has_moved(self, request: str) -> bool:
        return request not in self._unfinished or request in self._held

    def _let_strays_go(self) -> None:
        """What is held under no id that the page knows is a worker's, and the page may be waiting for that."""
        for stray in [each for each in self._held if each not in self._unfinished]:
            self._let_go(self._held.pop(stray))
