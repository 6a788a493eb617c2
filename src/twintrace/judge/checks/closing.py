"""Closing undoes opening: no ghost stays, and repeating the round trip piles nothing up."""

import math
from collections import Counter
from collections.abc import Iterator

from twintrace.judge.checks.context import CheckContext, Checkpoint
from twintrace.judge.drawings import marked
from twintrace.judge.history import Findings, NotJudged, RawViolation
from twintrace.judge.state import resource_words
from twintrace.model.actions import Focus, Hover
from twintrace.model.results import ControlSpec, Count, Drawing
from twintrace.model.survey import Survey

_LAPS = 3


def close_undoes_open(context: CheckContext) -> Findings:
    yield from context.unsettled_end()
    yield from _ghosts(context)
    for start, end, topics in _suspect_round_trips(context):
        yield from _repeat(context, start, end, topics)


def _ghosts(context: CheckContext) -> Findings:
    was_seen: set[int] = set()
    for stop, openings in zip(context.stops, context.openings, strict=False):
        for opening in openings if stop.page.settled else ():
            layer, opener = opening.layer, opening.opener
            if layer.transparent and layer.share and layer.node in was_seen:
                what = f"{layer.called} had faded out, but was still there and taking clicks"
                drawing = marked(("invisible, but taking clicks", layer.box))
                yield RawViolation(stop.entry, f"ghost from {opener.key}", what, drawing, opener)
            elif (
                layer.role == "tooltip"
                and isinstance(opening.act.action, Hover | Focus)
                and not stop.control(opener.key)
            ):
                what = f"the tooltip of {opener.called} outlived it"
                drawing = marked(("its control has gone", layer.box))
                yield RawViolation(stop.entry, f"ghost from {opener.key}", what, drawing, opener)
            elif not layer.transparent:
                was_seen.add(layer.node)
        if was_seen and stop.page.settled and not stop.page.layers:
            yield None


def _suspect_round_trips(context: CheckContext) -> Iterator[tuple[Checkpoint, Checkpoint, list[str]]]:
    """The shortest stretches after which the page looks as it did before, but holds more."""
    latest: dict[str, Checkpoint] = {}
    raised: set[str] = set()
    for end in context.at_rest:
        view = context.steady_view(end)
        start, latest[view] = latest.get(view), end
        if not start or start.done == end.done:
            continue
        kept = {" from ".join(suspect) for suspect in _resources(context, end.page) - _resources(context, start.page)}
        kept |= (
            {f"elements from {context.place_of(start.done)}"} if end.page.top_level > start.page.top_level else set()
        )
        # What is left behind may depend on the way of closing.
        topics = sorted(f"{suspect} by {context.acts[end.done - 1].action.type}" for suspect in kept)
        if not raised.issuperset(topics):
            raised.update(topics)
            yield start, end, topics


def _repeat(context: CheckContext, start: Checkpoint, end: Checkpoint, topics: list[str]) -> Findings:
    """The first lap may set things up for good, so only what grows in both later laps is a leak."""
    lap = list(range(start.done, end.done))
    ends = [start.done + len(lap) * number for number in range(1, _LAPS + 1)]
    steps = list(range(start.done)) + lap * _LAPS
    again = context.vary(ControlSpec(purpose="repeat", topics=topics, steps=steps, idle_before=ends[:-1]))
    actions = f"action {end.done}" if len(lap) == 1 else f"actions {start.done + 1} to {end.done}"
    if not again:
        yield from context.missing_variation(in_doubt=True)
        return
    if "horizon" not in again.last:
        yield NotJudged(f"the page held more after {actions}, which could not be repeated", in_doubt=True)
        return
    stops = [*(again.stops[done] for done in ends[:-1]), again.last["horizon"]]
    # A page that looks different after each lap is adding something on purpose.
    if len({again.steady_view(stop) for stop in stops}) > 1:
        return
    yield None
    pages = [stop.page for stop in stops]
    if pages[0].top_level < pages[1].top_level < pages[2].top_level:
        what = f"another hidden element was left in the body with each repeat of {actions}"
        drawing = _piling_up("Elements in the body", [page.top_level for page in pages])
        place = context.place_of(start.done)
        amount = _per_round_trip(context, lap, place, pages[2].top_level - pages[1].top_level)
        yield RawViolation(end.entry, f"elements from {place}", what, drawing, context.landing_of(start.done), amount)
    # New elements that are merely out of sight are entitled to listeners of their own.
    elif pages[0].elements < pages[2].elements:
        return
    counts = [_resources(again, page) for page in pages]
    for resource, place in counts[2]:
        first, second, third = (count[resource, place] for count in counts)
        if first < second < third:
            what = f"{resource_words(resource, third - second)} left behind with each repeat of {actions}"
            drawing = _piling_up(resource, [first, second, third])
            control = next((act.landed for act in context.acts if act.landed and act.landed.key == place), None)
            amount = _per_round_trip(context, lap, place, third - second)
            yield RawViolation(end.entry, f"{resource} from {place}", what, drawing, control, amount)


def _per_round_trip(context: CheckContext, lap: list[int], place: str, growth: int) -> int:
    """A hurried lap may hold several round trips, which a build with quicker animations would have one by one."""
    if all(context.stops[index].page.settled for index in lap):
        return growth
    return math.ceil(growth / max(1, sum(context.place_of(index) == place for index in lap)))


def _piling_up(name: str, counts: list[int]) -> Drawing:
    laps = [Count(label=f"after lap {lap}", count=count) for lap, count in enumerate(counts, 1)]
    return Drawing(caption=name, counts=laps)


def _resources(context: CheckContext, page: Survey) -> Counter[tuple[str, str]]:
    """Counted by kind, and by the control that they came from."""
    counts: Counter[tuple[str, str]] = Counter()
    for owned in page.resources:
        counts[owned.resource, context.place_of(owned.action)] += owned.count
    return counts
