"""Picks events out of a timeline by `key` or `key[data.field=value,occurrence=2]`."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import compress
from operator import attrgetter
from typing import Any, NamedTuple

from twintrace.core.timeline import Event

time_of = attrgetter("t_ms")
_ABSENT = object()
_QUOTED = r'"(?:[^"\\]|\\.)*"'


class SelectorError(ValueError):
    pass


class Selector(NamedTuple):
    key: str
    filters: tuple[tuple[tuple[str, ...], Any], ...] = ()
    occurrence: int | None = None
    """From 1, or -1 for the last."""


def split_outside(text: str, separator: str) -> list[str]:
    """Splits at a character, except within brackets or quotes."""
    parts, depth = [""], 0
    for token in re.findall(rf"{_QUOTED}|.", text, re.DOTALL):
        depth = max(0, depth + (token == "[") - (token == "]"))
        if token == separator and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


def parse_selector(text: str) -> Selector:
    key, bracket, terms = text.partition("[")
    if not bracket:
        return Selector(text)
    if not terms.endswith("]") or not key:
        raise SelectorError(f"`{text}` must look like key[term]")
    filters, occurrences = [], []
    # A comma that starts no term belongs to the value before it.
    pieces: list[str] = []
    for piece in split_outside(terms[:-1], ","):
        if pieces and piece and pieces[-1].startswith("data.") and "=" not in piece and piece != "last":
            pieces[-1] += f",{piece}"
        else:
            pieces.append(piece)
    for term in pieces:
        name, equals, value = (part.strip() for part in term.partition("="))
        if term == "last" or (name, value) == ("occurrence", "last"):
            occurrences.append(-1)
        elif name == "occurrence" and re.fullmatch(r"0*[1-9][0-9]{0,17}", value):
            occurrences.append(int(value))
        elif name.startswith("data.") and equals and all(name.split(".")):
            filters.append((tuple(name.split(".")[1:]), _value(value)))
        else:
            raise SelectorError(f"`{term}` in `{text}` is not data.FIELD=value, occurrence=N or last")
    if len(occurrences) > 1:
        raise SelectorError(f"`{text}` has more than one occurrence")
    return Selector(key.strip(), tuple(filters), occurrences[0] if occurrences else None)


def _value(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text


def with_nested(events: list[Event]) -> Iterator[Event]:
    """Each event, followed by those that its `data.events` holds at an offset."""
    for event in events:
        yield event
        if isinstance(items := event.data.get("events"), list):
            yield from with_nested([_nested(event, item) for item in items if _is_nested_event(item)])


def _is_nested_event(item: Any) -> bool:
    if not isinstance(item, dict) or not isinstance(item.get("data", {}), dict):
        return False
    named = isinstance(item.get("source"), str) and isinstance(item.get("event"), str)
    return named and type(item.get("t")) in (int, float) and item["t"] >= 0


def _nested(parent: Event, item: dict[str, Any]) -> Event:
    return Event(parent.t_ms + math.floor(item["t"] + 0.5), item["source"], item["event"], item.get("data", {}))


class Index:
    """A timeline in order of time, by key. Each selection is worked out once."""

    def __init__(self, events: list[Event]) -> None:
        self.events = sorted(events, key=time_of)
        self.by_key: dict[str, list[Event]] = defaultdict(list)
        for event in self.events:
            self.by_key[f"{event.source}.{event.event}"].append(event)
        self._selected: dict[str, list[Event]] = {}
        self._times: dict[str, list[float]] = {}
        self._columns: dict[tuple[str, tuple[str, ...]], list[Any]] = {}

    def select(self, text: str) -> list[Event]:
        # A key may itself have a bracket in it.
        if text in self.by_key:
            return self.by_key[text]
        if text not in self._selected:
            key, filters, occurrence = parse_selector(text)
            events = self.by_key.get(key, [])
            for number, (path, wanted) in enumerate(filters):
                values = self.column(key, path) if number == 0 else _column(events, path)
                events = list(compress(events, [value == wanted and type(value) is type(wanted) for value in values]))
            if occurrence:
                events = events[-1:] if occurrence < 0 else events[occurrence - 1 : occurrence]
            self._selected[text] = events
        return self._selected[text]

    def times(self, text: str) -> list[float]:
        if text not in self._times:
            self._times[text] = list(map(time_of, self.select(text)))
        return self._times[text]

    def column(self, text: str, path: tuple[str, ...]) -> list[Any]:
        if (text, path) not in self._columns:
            self._columns[text, path] = _column(self.select(text), path)
        return self._columns[text, path]

    def any_of(self, texts: list[str]) -> list[Event]:
        """In order of time, each once."""
        selections = [self.select(text) for text in dict.fromkeys(texts)]
        events = [event for selection in selections for event in selection]
        if any("[" in text for text in texts):
            events = list({id(event): event for event in events}.values())
        return sorted(events, key=time_of) if len(selections) > 1 else events

    def nearest_keys(self, texts: list[str]) -> list[str]:
        import difflib

        keys = list(self.by_key)[:2000]
        close = (difflib.get_close_matches(text.partition("[")[0], keys, 3, 0.4) for text in texts)
        return list(dict.fromkeys(key for found in close for key in found))


def _column(events: list[Event], path: tuple[str, ...]) -> list[Any]:
    values = [event.data.get(path[0], _ABSENT) for event in events]
    for name in path[1:]:
        values = [value.get(name, _ABSENT) if isinstance(value, dict) else _ABSENT for value in values]
    return values
