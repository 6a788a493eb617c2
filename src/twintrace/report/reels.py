"""Each replay of a case as the viewer plays it: shots, boxes, and the history of focus and state."""

import json
from collections import defaultdict
from collections.abc import Iterator

import msgspec

from twintrace.core.timeline import Event
from twintrace.model.results import Side, Track
from twintrace.model.run_views import Change, Followed, Lane, Reel, Shot, Sighted
from twintrace.model.runs import Case
from twintrace.model.survey import Box, Glimpse, Shape, Survey
from twintrace.report.alignment import Alignment, timelines_of, with_instants


def reels(case: Case, alignment: Alignment, refs: dict[Track, str], pictures: dict[str, int]) -> Iterator[Reel]:
    """`pictures` numbers the paths, and gets those that it lacks."""
    for track, timeline in timelines_of(case).items():
        shots = [
            Shot(
                moment=alignment.moment(track, (each.actions_done, each.t_ms)),
                picture=pictures.setdefault(each.path, len(pictures)),
                glimpse=each.glimpse,
            )
            for each in case.film.tracks.get(track, ())
        ]
        boxes: dict[str, list[Sighted]] = defaultdict(list)
        for instant, event in with_instants(timeline):
            if event.source == "geometry":
                box = Box(**event.data["rect"]) if event.data["rect"] else None
                boxes[event.event].append(Sighted(moment=alignment.moment(track, instant), box=box))
        yield Reel(
            track=track,
            ref=refs[track],
            times=alignment.times(track),
            shots=shots or list(_sketches(case, alignment, track, timeline)),
            targets=[Followed(name=name, boxes=sightings) for name, sightings in boxes.items()],
            stopped_at=alignment.last_moment(track) if track != "calm" and case.recordings[track].invalid else None,
        )


def _sketches(case: Case, alignment: Alignment, track: Track, timeline: list[Event]) -> Iterator[Shot]:
    """Without a film, the surveys between actions still say where things were."""
    viewport = case.scenario.viewport
    glimpse = Glimpse(width=viewport.width, height=viewport.height, shapes=[], pointer=None, pressed=False)
    yield Shot(moment=0, picture=None, glimpse=glimpse)
    for instant, event in with_instants(timeline):
        if event.key == "viewport.resized":
            glimpse = msgspec.structs.replace(glimpse, width=event.data["width"], height=event.data["height"])
        elif event.key in ("survey.before", "survey.rested"):
            page = msgspec.convert(event.data, Survey)
            shapes = [Shape(kind="control", called="", box=each.box) for each in page.controls]
            shapes += [Shape(kind="layer", called=each.called, box=each.box) for each in page.layers]
            if page.focus and page.focus.box:
                shapes.append(Shape(kind="focus", called=page.focus.called, box=page.focus.box))
            glimpse = msgspec.structs.replace(glimpse, shapes=shapes, pointer=page.pointer, pressed=page.pressed)
        else:
            continue
        yield Shot(moment=alignment.moment(track, instant), picture=None, glimpse=glimpse)


def changes(case: Case, alignment: Alignment, side: Side) -> dict[str, list[Change]]:
    """By the key of their events."""
    found: dict[str, list[Change]] = defaultdict(list)
    names = _focus_names(case, side)
    for instant, event in with_instants(case.recordings[side].timeline):
        if event.source not in ("state", "focus"):
            continue
        moment = alignment.moment(side, instant)
        if event.source == "state":
            value = json.dumps(event.data["value"], ensure_ascii=False) if "value" in event.data else "unset"
        elif focused := event.data["ref"]:
            name = next(iter(focused["targets"]), None) or focused["traceId"] or names.get(focused["node"])
            value = (name or f"<{focused['role'] or focused['tag']}>") + (" (hidden)" if focused["hidden"] else "")
        else:
            value = "the body"
        found[event.key].append(Change(moment=moment, t_ms=event.t_ms, value=value))
    return found


def _focus_names(case: Case, side: Side) -> dict[int, str]:
    """A survey calls the focused element by its name, which the events of focus leave out."""
    names: dict[int, str] = {}
    node = None
    for event in case.recordings[side].timeline:
        if event.key == "focus.moved":
            node = event.data["ref"] and event.data["ref"]["node"]
        elif event.key in ("survey.before", "survey.rested") and node is not None and event.data["focus"]:
            names.setdefault(node, event.data["focus"]["called"])
    return names


def lanes(histories: dict[Side, dict[str, list[Change]]]) -> list[Lane]:
    keys = sorted({key for history in histories.values() for key in history})
    return [
        Lane(name="focus" if key == "focus.moved" else key, side=side, changes=history.get(key, []))
        for key in keys
        for side, history in histories.items()
    ]
