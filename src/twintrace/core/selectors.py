"""Picks events out of a timeline by `key` or `key[data.field=value,occurrence=2]`."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import compress
from operator import attrgetter
from typing import Any, NamedTuple

from twintrace.core.limits import LARGEST_EXACT_NUMBER, LONGEST_TEXT
from twintrace.core.timeline import Event

time_of = attrgetter("t_ms")
_ABSENT = object()
_QUOTED = r'"(?:[^"\\]|\\.)*"'
# A quote or a brace that is left open, a second pair of brackets, or a term that an open one has swallowed.
_SLIP = re.compile(r"""^["'“{]|^[^\[]*\]|,\s*(data\.|occurrence|last$)""")


class SelectorError(ValueError):
    pass


class Selector(NamedTuple):
    key: str
    filters: tuple[tuple[tuple[str, ...], Any], ...] = ()
    occurrence: int | None = None
    """From 1, or -1 for the last."""


def split_outside(text: str, separator: str) -> list[str]:
    """Splits at a character, except within brackets, braces or quotes."""
    if len(text) > LONGEST_TEXT:
        raise SelectorError(f"`{text[:40]}…` is longer than the limit of {LONGEST_TEXT:,} characters")
    parts, depth = [""], 0
    for token in re.findall(rf"{_QUOTED}|.", text, re.DOTALL):
        depth = max(0, depth + (token in "[{") - (token in "]}"))
        if token == separator and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


def parse_selector(text: str) -> Selector:
    key, bracket, terms = text.strip().partition("[")
    if not bracket:
        return Selector(key)
    if not terms.endswith("]") or not key:
        raise SelectorError(f"`{text}` must look like key[term]")
    filters, occurrences = [], []
    for term in _terms(terms[:-1]):
        name, equals, value = (part.strip() for part in term.partition("="))
        if term == "last" or (name, value) == ("occurrence", "last"):
            occurrences.append(-1)
        elif name == "occurrence" and (number := re.fullmatch(r"0*([1-9][0-9]{0,17})(\.0+)?", value)):
            occurrences.append(int(number[1]))
        elif name.startswith("data.") and equals and all(name.split(".")):
            if name[-1] in "!<>~^$*" or re.match(r"=|~(?!/)", value):
                raise SelectorError(f"`{term}` in `{text}`: the only operator is =; quote a value that starts with one")
            filters.append((tuple(name.split(".")[1:]), _value(value, text)))
        else:
            raise SelectorError(f"`{term}` in `{text}` is not data.FIELD=value, occurrence=N or last")
    if len(occurrences) > 1:
        raise SelectorError(f"`{text}` has more than one occurrence")
    return Selector(key.strip(), tuple(filters), occurrences[0] if occurrences else None)


def _terms(text: str) -> list[str]:
    """A comma that starts no term belongs to the plain text before it."""
    terms: list[str] = []
    place = 0
    for piece in split_outside(text, ","):
        start, end = text.index(piece, place), place
        place = start + len(piece)
        is_term = not piece or "=" in piece or piece == "last" or piece.startswith(("data.", "occurrence"))
        if not is_term and terms and terms[-1].startswith("data.") and _json(terms[-1].partition("=")[2]) is _ABSENT:
            terms[-1] += text[end:place]
        else:
            terms.append(piece)
    return terms


def _json(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return _ABSENT


def _value(text: str, selector: str) -> Any:
    """What is not JSON is plain text, unless it looks like a slip: that would match nothing, and so pass a check."""
    if (value := _json(text)) is not _ABSENT:
        return value
    if _SLIP.search(text) or text.count("[") != text.count("]"):
        raise SelectorError(f"`{text}` in `{selector}` is not one value; write it as JSON, with text in double quotes")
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
    return named and type(item.get("t")) in (int, float) and 0 <= item["t"] <= LARGEST_EXACT_NUMBER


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
        self._places: dict[str, list[int]] = {}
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
                # JSON has one kind of number, so 200.0 is 200. True is not 1, though Python holds them equal.
                is_flag = type(wanted) is bool
                matches = [value == wanted and (type(value) is bool) is is_flag for value in values]
                events = list(compress(events, matches))
            if occurrence:
                events = events[-1:] if occurrence < 0 else events[occurrence - 1 : occurrence]
            self._selected[text] = events
        return self._selected[text]

    def times(self, text: str) -> list[float]:
        if text not in self._times:
            self._times[text] = list(map(time_of, self.select(text)))
        return self._times[text]

    def places(self, text: str) -> list[int]:
        """Where the selected events stand in `events`, which settles the order of those with equal times."""
        if text not in self._places:
            selected = self.select(text)
            key = selected[0].key if selected else ""
            places = self._places_by_key.get(key, [])
            if len(selected) < len(places):
                wanted = set(map(id, selected))
                places = list(compress(places, map(wanted.__contains__, map(id, self.by_key[key]))))
            self._places[text] = places
        return self._places[text]

    @cached_property
    def _places_by_key(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = defaultdict(list)
        for place, event in enumerate(self.events):
            places[f"{event.source}.{event.event}"].append(place)
        return places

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
