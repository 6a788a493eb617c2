"""Turns the documents, scripts and styles that did not load into events of the timeline.

The engine knows each one's status, but not the time on the page's clock. The page knows which of its elements failed,
but not why. They meet whenever the page asks `Failures`.
"""

from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote, urldefrag, urlsplit

from twintrace.browser.engines import FailedLoad
from twintrace.core.credentials import mask_url
from twintrace.core.timeline import Event
from twintrace.model.agent import FailedElement, Failures
from twintrace.system.file_server import LOOPBACK_HOSTS

_CALLED = {"document": "the page", "script": "the script", "style": "the style sheet"}
# A server answers a form that it refuses, or a page that needs a login, with a page that says so.
_GONE = (404, 410)


class FailedLoadLog:
    def __init__(self, mask: Callable[[str], str]) -> None:
        self.arrivals: list[FailedLoad] = []
        """The engine appends to this, from any thread."""
        self.start_status: int | None = None
        """The status of the scenario's first document, if that failed."""
        self._mask = mask
        self._taken = 0
        self._has_started = False
        self._placed: list[tuple[int, Event]] = []

    @property
    def blocked_scripts(self) -> list[str]:
        return sorted({self._name(load.url) for load in self.arrivals if load.kind == "script" and not load.status})

    def place(self, question: Failures, now: float) -> None:
        """Gives what has failed since the last question a place in the timeline."""
        loads = self._take()
        if not self._has_started:
            address = urldefrag(question.address).url
            self.start_status = next((load.status for load in loads if urldefrag(load.url).url == address), None)
        self._has_started = True
        for name, data in [*self._describe_loads(loads), *self._describe_elements(question.elements)]:
            event = Event(now, "page", name, data | {"cause": question.action, "tick": question.tick})
            self._placed.append((question.position, event))

    def merge_into(self, timeline: list[Event]) -> list[Event]:
        """The timeline with these events in it. What failed after the last question, as the page died, comes last."""
        merged = list(timeline)
        for position, event in reversed(self._placed):
            merged.insert(min(position, len(timeline)), event)
        if not any(event.key == "run.end" for event in timeline):
            now, tick = (merged[-1].t_ms, merged[-1].data["tick"]) if merged else (0, 0)
            for name, data in self._describe_loads(self.arrivals[self._taken :]):
                merged.append(Event(now, "page", name, data | {"cause": -1, "tick": tick}))
        return merged

    def _take(self) -> list[FailedLoad]:
        loads = self.arrivals[self._taken :]
        self._taken += len(loads)
        return loads

    def _name(self, url: str) -> str:
        """An address without its query, which may hold a token, or its port, which differs between the builds."""
        parts = urlsplit(url)
        host = "" if parts.hostname in LOOPBACK_HOSTS else parts.hostname or ""
        return self._mask(host + unquote(parts.path))

    def _describe_loads(self, loads: list[FailedLoad]) -> Iterator[tuple[str, dict[str, Any]]]:
        """In a fixed order, since the order in which they arrive is a race."""
        # A page's path may hold a token. What looks like one in a script's is the hash of its content.
        named = {
            (each.kind, self._name(mask_url(each.url) if each.kind == "document" else each.url), each.status or 0)
            for each in loads
        }
        for kind, name, status in sorted(named):
            if status:
                is_doubtful = kind == "document" and status < 500 and status not in _GONE
                yield "error", _error(f"{_CALLED[kind]} {name} answered {status}", is_doubtful) | {"status": status}

    def _describe_elements(self, elements: list[FailedElement]) -> Iterator[tuple[str, dict[str, Any]]]:
        """Those that no status accounts for: they were blocked, their server is down, or their type is wrong."""
        statuses = {urldefrag(load.url).url: load.status for load in self.arrivals}
        # A module fails with any of its imports, and the browser does not say which.
        element_urls = {element.url for element in elements}
        imports = [load for load in self.arrivals if load.kind == "script" and load.url not in element_urls]
        for element in sorted(elements, key=lambda each: each.url):
            url = urldefrag(element.url).url
            if url in statuses:
                if not statuses[url] and element.kind == "script" and not element.is_async:
                    yield "blocked", {"script": self._name(url), "imported": False}
            elif not element.is_module or not imports:
                if url.startswith("http"):
                    yield "error", _error(f"{_CALLED[element.kind]} {self._name(url)} could not be loaded", False)
            elif not any(load.status for load in imports):
                yield "blocked", {"script": min(self._name(load.url) for load in imports), "imported": True}


def _error(message: str, is_doubtful: bool) -> dict[str, Any]:
    return {"kind": "response", "message": message, "rejection": False, "site": "", "doubtful": is_doubtful}
