"""Which scripts, styles, images and fonts a page is waiting for, and which of them are being held back."""

from twintrace.browser.engines.devtools import Parameters

_KINDS = ("Script", "Stylesheet", "Image", "Font")


class Loads:
    def __init__(self) -> None:
        self.count = 0
        self.is_holding = False
        self.unfinished: dict[str, None] = {}
        """By the id that the page knows them under, in the order in which it asked."""
        self.held: dict[str, str] = {}
        """From that id to the one that lets the request go on."""

    def asked(self, event: Parameters, main_frame: str) -> None:
        is_frame = event.get("type") == "Document" and event.get("frameId") != main_frame
        # A worker's script has no loader, and its end is reported to the worker alone.
        if (
            (event.get("type") in _KINDS or is_frame)
            and event["loaderId"]
            and event["request"]["url"].startswith("http")
        ):
            self.count += 1
            self.unfinished[event["requestId"]] = None

    def holds(self, paused: Parameters) -> bool:
        if is_held := self.is_holding and paused["resourceType"] in _KINDS and "networkId" in paused:
            self.held[paused["networkId"]] = paused["requestId"]
        return is_held

    def let_all_go(self) -> list[str]:
        held, self.held = list(self.held.values()), {}
        return held
